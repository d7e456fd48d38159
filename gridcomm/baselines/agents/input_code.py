"""How the numbers of the frames reach a network."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from gridcomm.engine import Layout

_MOST_LEVELS = 32


class InputCode(nn.Module):
    """A fixed code for the frames; the inputs after them pass as they are.

    `raw` keeps cell units. `scaled` maps each number's bounds to [-1, 1]. `thermometer` gives each
    number one unit for each step between its bounds, -1 below the step and 1 above it, so that
    neighbouring cells are told apart by one weight.
    """

    scale: Tensor
    shift: Tensor

    def __init__(self, layout: Layout, code: str) -> None:
        super().__init__()
        self.code, self.frames_end = code, layout.frames.stop
        space = layout.observation_space()
        units = []  # the column that each unit reads, and the values that it maps to -1 and 1
        for column in range(self.frames_end):
            low = float(space.low[column])
            high = max(float(space.high[column]), low + 1)
            levels = min(math.ceil(high - low), _MOST_LEVELS) if code == "thermometer" else 1
            edges = np.linspace(low, high, levels + 1)
            units += [(column, edges[level], edges[level + 1]) for level in range(levels)]
        self.width = len(units)
        scale, shift = torch.zeros(self.frames_end, self.width), torch.zeros(self.width)
        for unit, (column, low, high) in enumerate(units):
            scale[column, unit], shift[unit] = 2 / (high - low), -(high + low) / (high - low)
        self.register_buffer("scale", scale, persistent=False)
        self.register_buffer("shift", shift, persistent=False)

    def forward(self, inputs: Tensor) -> Tensor:
        if self.code == "raw":
            return inputs
        frames, rest = inputs.split([self.frames_end, inputs.shape[2] - self.frames_end], dim=2)
        units = torch.addmm(self.shift, frames.flatten(0, 1), self.scale)
        if self.code == "thermometer":
            units = units.clamp(-1, 1)
        return torch.cat([units.view(len(inputs), -1, self.width), rest], dim=2)
