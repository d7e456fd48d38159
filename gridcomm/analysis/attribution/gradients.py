"""Integrated Gradients in torch. A policy maps (rows, D) to (rows, M), each row separately."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import torch

from gridcomm.analysis.errors import NotApplicableError
from gridcomm.common.arrays import Array

Policy: TypeAlias = Callable[[torch.Tensor], torch.Tensor]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(25)
_CUTS = 4
# The error that ends each round of refinement. It is relaxed for a path that converges slowly.
_COMPLETE_ENOUGH = [0.03] * 15 + [0.045] * 16 + [np.inf]
_ROUNDING = 1e-4

_JITTERS = 8
_SEARCH_STEPS = 40
_LONGEST_STEP = 2.0
_NEUTRAL_ENOUGH = 1e-3
_LEAST_OUTPUT = 1e-30


class PathIntegrals(NamedTuple):
    attributions: Array
    """(rows, D, M), signed."""
    outputs: Array
    at_baseline: Array
    missed: Array
    """(rows,) the change in the outputs that the gradients miss, summed over a path's pieces."""

    @property
    def completeness_error(self) -> float:
        return self._of_change(self.attributions.sum(axis=1) - self.outputs + self.at_baseline)

    @property
    def piecewise_error(self) -> float:
        """A bound on the completeness error, in which a jump up and a jump down do not cancel."""
        return self._of_change(self.missed)

    def _of_change(self, errors: Array) -> float:
        change = abs(self.outputs - self.at_baseline).sum()
        # A policy that hardly changes would otherwise be judged on float32's rounding errors.
        return float(abs(errors).sum() / (max(change, _ROUNDING * abs(self.outputs).sum()) or 1))


def policy_of(agent: Any, obs: Array, outputs: int) -> Policy:
    """The agent's policy around `obs`, checked and ready for autograd.

    The message of a NotApplicableError completes the sentence "The policy …". If the policy fails
    on the observations themselves it has a bug, so its own error is raised.
    """
    seen = torch.tensor(obs, dtype=torch.float32)
    policy: Policy = agent.policy
    once = policy(seen.clone())
    if not isinstance(once, torch.Tensor):
        raise NotApplicableError(f"returns a {type(once).__name__}, not a torch tensor")
    if once.shape != (len(obs), outputs):
        raise NotApplicableError(
            f"must give one output for each move, of shape {(len(obs), outputs)}, "
            f"got {tuple(once.shape)}"
        )
    if not torch.allclose(policy(seen.clone()), once, atol=1e-5, equal_nan=True):
        raise NotApplicableError("gives different outputs for the same input, as dropout does")
    if hasattr(agent, "policy_around"):
        policy = agent.policy_around(seen.clone())
        if not torch.allclose(policy(seen.clone()), once, atol=1e-5, equal_nan=True):
            raise NotApplicableError("differs from policy_around(obs) at obs itself")

    def traced(points: torch.Tensor) -> torch.Tensor:
        try:
            # The copy allows in-place changes, and adding 0 gives a detached output a gradient.
            return policy(points.clone()).to(points) + 0 * points[:, :1]
        except (RuntimeError, IndexError, ValueError) as error:
            raise NotApplicableError(
                f"runs on observations, but not with gradients on the path to them: {error}"
            ) from error

    probe = seen.requires_grad_()
    with torch.enable_grad():
        total = traced(probe).sum()
    try:
        torch.autograd.grad(total, probe)
    except RuntimeError as error:
        raise NotApplicableError(f"cannot be differentiated: {error}") from error
    return traced


def holding_flags(policy: Policy, obs: Array, groups: Iterable[slice]) -> Policy:
    """`policy`, with each group of flags that it reads as booleans fixed at its value in `obs`.

    Such a flag has no gradient, and would make the outputs jump where a path crosses it.
    """
    seen = torch.tensor(obs, dtype=torch.float32, requires_grad=True)
    with torch.enable_grad():
        outputs = policy(seen)
        slopes = torch.autograd.grad(outputs.square().sum(), seen)[0]
    held = torch.zeros(obs.shape[1], dtype=torch.bool)
    for group in groups:
        held[group] = not slopes[:, group].any()
    values = seen.detach()
    return lambda points: policy(
        torch.where(held, values.repeat(len(points) // len(values), 1), points)
    )


def integrated_gradients(policy: Policy, inputs: Array, baselines: Array) -> PathIntegrals:
    """Attribute every output of `policy`, along the straight path from `baselines` to `inputs`.

    The quadrature is adaptive: each round subdivides the piece of each row's path that has the
    largest error. A steep slope converges in a few rounds, and a discontinuity never does.
    """
    ends = np.stack(np.broadcast_arrays(baselines, inputs)).astype(np.float32)
    at_baseline, outputs = (outputs_at(policy, end) for end in ends)
    rows, fractions = np.arange(len(inputs)), np.linspace(0, 1, _CUTS + 1)[:, None, None]
    pieces = _integrate(policy, ends[0] + fractions * (ends[1] - ends[0]))
    for enough in _COMPLETE_ENOUGH:
        found = PathIntegrals(
            pieces.attributions.sum(0), outputs, at_baseline, pieces.missed.sum(0)
        )
        if not found.piecewise_error > enough:
            break
        worst = pieces.missed.argmax(axis=0), rows
        start, end = pieces.starts[worst], pieces.ends[worst]
        pieces.attributions[worst] = pieces.missed[worst] = 0
        finer = _integrate(policy, start + fractions * (end - start))
        pieces = _Pieces(*map(np.concatenate, zip(pieces, finer, strict=True)))
    return found


class _Pieces(NamedTuple):
    """Pieces of the paths. The first two axes of every field are (pieces, rows)."""

    starts: Array
    ends: Array
    attributions: Array
    missed: Array


@torch.enable_grad()
def _integrate(policy: Policy, knots: Array) -> _Pieces:
    """Integrated Gradients between consecutive `knots` (pieces + 1, rows, D), by Gauss–Legendre.

    All outputs share one forward pass, which makes it about four times as fast as captum.
    """
    values = outputs_at(policy, np.concatenate(knots)).reshape(*knots.shape[:2], -1)
    start, span = knots[:-1].astype(np.float32), np.diff(knots.astype(np.float32), axis=0)
    path = start + np.multiply.outer((_NODES.astype(np.float32) + 1) / 2, span)
    points = torch.from_numpy(path).flatten(0, 2).requires_grad_()
    weights = torch.tensor(_WEIGHTS / 2, dtype=torch.float32)
    means = [weights @ slope.reshape(len(path), -1) for slope in _slopes(policy(points), points)]
    attributions = torch.stack(means, dim=-1).numpy().reshape(*span.shape, -1)
    with np.errstate(invalid="ignore"):  # infinite outputs give NaN, which the caller reports
        attributions *= span[..., None]
        missed = abs(attributions.sum(axis=2) - np.diff(values, axis=0)).sum(axis=2)
    return _Pieces(knots[:-1], knots[1:], attributions, missed)


def _slopes(outputs: torch.Tensor, points: torch.Tensor) -> list[torch.Tensor]:
    """The gradient of each output."""
    return [torch.autograd.grad(each.sum(), points, retain_graph=True)[0] for each in outputs.T]


def outputs_at(policy: Policy, inputs: Array) -> Array:
    return policy(torch.tensor(inputs, dtype=torch.float32)).detach().numpy()


@torch.enable_grad()
def neutral_baseline(
    policy: Policy, start: Array, scale: Array, needed: Array | slice = slice(None)
) -> Array:
    """Inputs (rows, D) at which the policy's outputs are all equal, or the closest found.

    Many inputs are neutral. Searches start from `start`, from zeros and from points around both,
    and the first to converge is kept. Steps are measured in units of `scale` (D,), so a constant
    input does not move and gets no attribution. It stops when the `needed` rows have converged.
    """
    best, unit = torch.tensor(start, dtype=torch.float32), torch.tensor(scale, dtype=torch.float32)
    jitter = torch.randn(_JITTERS, 1, 1, len(unit), generator=torch.Generator().manual_seed(0))
    jitter[0] = 0
    origins = torch.stack([best, best * (unit == 0)]) + 0.3 * jitter * unit
    rows, least = torch.arange(len(best)), torch.full((len(best),), torch.inf)
    for points, outputs in _newton_path(policy, origins.flatten(end_dim=-2), unit):
        misses = _centred(outputs).abs().amax(dim=1).nan_to_num(torch.inf).view(-1, len(best))
        miss, origin = misses.clamp(min=_NEUTRAL_ENOUGH).min(dim=0)
        best = torch.where((miss < least)[:, None], points[origin * len(best) + rows], best)
        least = torch.minimum(miss, least)
        if (least.numpy()[needed] <= _NEUTRAL_ENOUGH).all():
            break
    return best.numpy()


def _centred(outputs: torch.Tensor) -> torch.Tensor:
    return outputs - outputs.mean(dim=1, keepdim=True)


def _newton_path(
    policy: Policy, point: torch.Tensor, unit: torch.Tensor
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Gauss–Newton's iterates and their outputs. No step is rejected, so it can cross kinks."""
    for reach in torch.linspace(_LONGEST_STEP, 0.1, _SEARCH_STEPS):
        probe = point.clone().requires_grad_()
        outputs = policy(probe)
        yield point, outputs.detach()
        # A saturated softmax or sigmoid has no gradient, but its logarithm does.
        miss = _centred(outputs.clamp(min=_LEAST_OUTPUT).log() if outputs.min() >= 0 else outputs)
        jacobian = torch.stack(_slopes(miss, probe), dim=1).nan_to_num(0, 0, 0) * unit
        inverse = torch.linalg.pinv(jacobian.double(), rtol=1e-4).float()
        step = -(inverse @ miss.detach()[..., None])[..., 0]
        point = point + step * (reach / step.norm(dim=1, keepdim=True)).clamp(max=1) * unit
