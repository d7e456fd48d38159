"""What wrappers do to observations, as differentiable transforms that a seat can apply."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, cast

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.common.extras import needs

with needs("sb3"):
    import torch


Transformed: TypeAlias = tuple[torch.Tensor, torch.Tensor | None]


class Transform(Protocol):
    def __call__(self, obs: torch.Tensor, memory: torch.Tensor | None) -> Transformed:
        """Map flat observations (rows, D), and return the next memory, (rows, M) if it has one.

        `memory` is None on an episode's first step.
        """


@dataclass(frozen=True)
class Normalize:
    """A `VecNormalize`, with its statistics as they are at the time of the call."""

    source: Any

    def __call__(self, obs: torch.Tensor, memory: torch.Tensor | None) -> Transformed:
        moments, limit = self.source.obs_rms, self.source.clip_obs
        scale = obs.new_tensor(np.sqrt(moments.var.ravel() + self.source.epsilon))
        return ((obs - obs.new_tensor(moments.mean.ravel())) / scale).clamp(-limit, limit), None


@dataclass(frozen=True)
class Rescale:
    scale: Array
    shift: Array

    def __call__(self, obs: torch.Tensor, memory: torch.Tensor | None) -> Transformed:
        return obs * obs.new_tensor(self.scale) + obs.new_tensor(self.shift), None


@dataclass(frozen=True)
class Stack:
    """The last `frames` observations, oldest first, padded with zeros or with the first one."""

    frames: int
    pad_with_first: bool = False

    def __call__(self, obs: torch.Tensor, memory: torch.Tensor | None) -> Transformed:
        if memory is None:
            padding = obs if self.pad_with_first else torch.zeros_like(obs)
            memory = padding.repeat(1, self.frames - 1)
        stacked = torch.cat([memory, obs], dim=1)
        return stacked, stacked[:, obs.shape[1] :]


@dataclass(frozen=True)
class Append:
    """Extra columns that start at `start` and grow by `rate`: a seat's id, padding or a clock."""

    start: Array
    rate: Array

    def __call__(self, obs: torch.Tensor, memory: torch.Tensor | None) -> Transformed:
        steps = obs.new_zeros(len(obs), 1) if memory is None else memory
        extra = obs.new_tensor(self.start) + steps * obs.new_tensor(self.rate)
        return torch.cat([obs, extra], dim=1), steps + 1


def apply(
    transforms: Sequence[Transform],
    obs: torch.Tensor,
    memories: Sequence[torch.Tensor | None] | None,
    first: Array | None = None,
) -> tuple[torch.Tensor, list[torch.Tensor | None]]:
    """Apply each in turn. The rows in `first` are reset, as are all if `memories` is None."""
    after = []
    for transform, memory in zip(transforms, memories or [None] * len(transforms), strict=True):
        if memory is not None:  # attribution passes several inputs for each row
            memory = memory.repeat(len(obs) // len(memory), 1)
        output, remembered = transform(obs, memory)
        if remembered is not None and first is not None and first.any():
            output[first], remembered[first] = cast(Any, transform(obs[first], None))
        obs = output
        after.append(remembered)
    return obs, after
