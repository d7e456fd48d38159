"""Layers that hold one set of weights for each agent and apply them all in one call.

Tensors are (agents, features, samples). With samples last, a softmax over a few symbols runs
along long rows, which is several times faster on a CPU. No layer mixes agents or samples.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

from gridcomm.baselines.nn.layers import RELU_GAIN


class StackedLinear(nn.Module):
    """`stack` linear maps. A stack of 1 is shared by all agents."""

    def __init__(self, stack: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(stack, outputs, inputs) * gain / math.sqrt(inputs))
        self.bias = nn.Parameter(torch.zeros(stack, outputs, 1))

    def forward(self, x: Tensor) -> Tensor:
        weight: Tensor = self.weight
        if weight.shape[0] != x.shape[0]:
            weight = weight.expand(x.shape[0], -1, -1)
        return torch.baddbmm(self.bias, weight, x)


class StackedMLP(nn.ModuleList):
    """Linear maps through the given widths, each followed by a ReLU."""

    def __init__(self, stack: int, *widths: int) -> None:
        super().__init__(StackedLinear(stack, *pair, gain=RELU_GAIN) for pair in pairwise(widths))

    def forward(self, x: Tensor) -> Tensor:
        for layer in self:
            x = layer(x).relu_()
        return x
