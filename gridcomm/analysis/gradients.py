"""The torch half of attribution. A policy maps (rows, D) to (rows, M), each row by itself."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import torch
from captum.attr import IntegratedGradients

from gridcomm.common.arrays import Array

Policy: TypeAlias = Callable[[torch.Tensor], torch.Tensor]

_SEARCH_STEPS = 40
_NEUTRAL_ENOUGH = 1e-3


class Gradients(NamedTuple):
    attributions: Array
    """(rows, D, M), signed."""
    outputs: Array
    at_baseline: Array


def integrated_gradients(
    policy: Policy, inputs: Array, baselines: Array, steps: int = 32
) -> Gradients:
    """Attribute every output of `policy`, along the straight path from `baselines` to `inputs`."""
    end = torch.tensor(inputs, dtype=torch.float32)
    start = torch.tensor(baselines, dtype=torch.float32).expand_as(end)
    with torch.no_grad():
        outputs, at_baseline = policy(end), policy(start)
    method = IntegratedGradients(policy)
    attributions = [method.attribute(end, start, m, n_steps=steps) for m in range(outputs.shape[1])]
    stacked = torch.stack(attributions, dim=-1).detach()
    return Gradients(stacked.numpy(), outputs.numpy(), at_baseline.numpy())


def neutral_baseline(policy: Policy, start: Array, scale: Array) -> Array:
    """Inputs near `start` (rows, D) at which each of the policy's M outputs is 1/M, or nearly.

    Many inputs are neutral. Gauss–Newton takes the shortest steps, in units of `scale` (D,), so
    an input that never varies stays put and is credited with nothing.
    """
    point, unit = torch.tensor(start, dtype=torch.float32), torch.tensor(scale, dtype=torch.float32)
    reach = torch.ones(len(point), 1)
    for _ in range(_SEARCH_STEPS):
        with torch.enable_grad():
            probe = point.clone().requires_grad_()
            miss = _miss(policy, probe)
            if miss.abs().max() < _NEUTRAL_ENOUGH:
                break
            slopes = [torch.autograd.grad(m.sum(), probe, retain_graph=True)[0] for m in miss.T]
        with torch.no_grad():
            inverse = torch.linalg.pinv(torch.stack(slopes, dim=1) * unit, rtol=1e-4)
            step = -(inverse @ miss[..., None])[..., 0]
            length = step.norm(dim=1, keepdim=True).clamp(min=1e-12)
            tried = point + step * (reach / length).clamp(max=1) * unit
            better = (_miss(policy, tried).norm(dim=1) < miss.norm(dim=1))[:, None]
            point = torch.where(better, tried, point)
            reach = torch.where(better, 1.5 * reach, torch.minimum(reach, length) / 3)
    return point.numpy()


def _miss(policy: Policy, inputs: torch.Tensor) -> torch.Tensor:
    outputs = policy(inputs)
    return outputs - 1 / outputs.shape[1]
