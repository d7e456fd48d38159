"""The torch half of attribution. A policy maps (rows, D) to (rows, M), each row by itself."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import torch
from captum.attr import IntegratedGradients

from gridcomm.common.arrays import Array

Policy: TypeAlias = Callable[[torch.Tensor], torch.Tensor]

_JITTERS = 8
_SEARCH_STEPS = 40
_LONGEST_STEP = 2.0
_NEUTRAL_ENOUGH = 1e-3
_LEAST_OUTPUT = 1e-30


class Gradients(NamedTuple):
    attributions: Array
    """(rows, D, M), signed."""
    outputs: Array
    at_baseline: Array

    @property
    def completeness_error(self) -> float:
        change = self.outputs - self.at_baseline
        return float(abs(self.attributions.sum(axis=1) - change).sum() / (abs(change).sum() or 1))


def integrated_gradients(
    policy: Policy, inputs: Array, baselines: Array, steps: int = 50
) -> Gradients:
    """Attribute every output of `policy`, along the straight path from `baselines` to `inputs`."""
    end = torch.tensor(inputs, dtype=torch.float32)
    start = torch.tensor(baselines, dtype=torch.float32).expand_as(end)
    outputs, method = outputs_at(policy, inputs), IntegratedGradients(policy)
    attributions = [method.attribute(end, start, m, n_steps=steps) for m in range(outputs.shape[1])]
    stacked = torch.stack(attributions, dim=-1).detach()
    return Gradients(stacked.numpy(), outputs, outputs_at(policy, start.numpy()))


def outputs_at(policy: Policy, inputs: Array) -> Array:
    return policy(torch.tensor(inputs, dtype=torch.float32)).detach().numpy()


def neutral_baseline(policy: Policy, start: Array, scale: Array) -> Array:
    """Inputs (rows, D) at which the policy's outputs are all equal, or the closest found.

    Many inputs are neutral. The search sets out at once from `start`, from zeros and from points
    around those two, and keeps the first to arrive. It takes the shortest steps in units of
    `scale` (D,), so an input that never varies stays put, and is credited with nothing.
    """
    best, unit = torch.tensor(start, dtype=torch.float32), torch.tensor(scale, dtype=torch.float32)
    jitter = torch.randn(_JITTERS, 1, 1, len(unit), generator=torch.Generator().manual_seed(0))
    jitter[0] = 0
    origins = torch.stack([best, best * (unit == 0)]) + 0.3 * jitter * unit
    rows, least = torch.arange(len(best)), torch.full((len(best),), torch.inf)
    for points, outputs in _newton_path(policy, origins.flatten(end_dim=-2), unit):
        misses = _uneven(outputs).abs().amax(dim=1).nan_to_num(torch.inf).view(-1, len(best))
        miss, origin = misses.clamp(min=_NEUTRAL_ENOUGH).min(dim=0)
        best = torch.where((miss < least)[:, None], points[origin * len(best) + rows], best)
        least = torch.minimum(miss, least)
        if (least <= _NEUTRAL_ENOUGH).all():
            break
    return best.numpy()


def _uneven(outputs: torch.Tensor) -> torch.Tensor:
    return outputs - outputs.mean(dim=1, keepdim=True)


def _newton_path(
    policy: Policy, point: torch.Tensor, unit: torch.Tensor
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Gauss–Newton's points and their outputs. It takes every step, to get over ReLUs' kinks."""
    for reach in torch.linspace(_LONGEST_STEP, 0.1, _SEARCH_STEPS):
        probe = point.clone().requires_grad_()
        outputs = policy(probe)
        yield point, outputs.detach()
        # A saturated softmax or sigmoid is flat, and its logarithm is not.
        miss = _uneven(outputs.clamp(min=_LEAST_OUTPUT).log() if outputs.min() >= 0 else outputs)
        slopes = [torch.autograd.grad(m.sum(), probe, retain_graph=True)[0] for m in miss.T]
        inverse = torch.linalg.pinv(torch.stack(slopes, dim=1).nan_to_num() * unit, rtol=1e-4)
        step = -(inverse @ miss.detach()[..., None])[..., 0]
        point = point + step * (reach / step.norm(dim=1, keepdim=True)).clamp(max=1) * unit
