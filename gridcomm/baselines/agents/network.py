"""What the agents share: a body, a move head and a value head (Hill et al., §3.2)."""

from typing import Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from gridcomm.baselines.agents.speech import Speech
from gridcomm.baselines.layers import GRU, MLP, RELU_GAIN, Linear, TransformerHead
from gridcomm.common.files import Document
from gridcomm.engine import Layout


class AgentOptions(Document):
    """A recipe's `[agent]` table. The defaults are those of Hill et al., Table 6."""

    kind: str = "ldc"
    hidden: int = Field(default=64, ge=1, le=1024)
    layers: int = Field(default=2, ge=1, le=8)
    shared: bool = False
    recurrent: bool = False
    message_head: Literal["linear", "transformer"] = "linear"
    horizon: int = Field(default=3, ge=1, le=32)
    scale_inputs: bool = True


class Network(nn.Module):
    """A whole team's networks, stacked. Each agent's outputs depend on its own inputs alone.

    An agent's inputs are its observation and, if it is recurrent, its own last move, one-hot.
    """

    talks = True
    dice_per_step = 0
    """Uniform draws that `speak` takes."""
    scale: Tensor
    shift: Tensor
    speech: Speech

    def __init__(self, layout: Layout, options: AgentOptions) -> None:
        super().__init__()
        self.layout, self.options = layout, options
        self.stack = stack = 1 if options.shared else layout.n_agents
        self.n_moves = len(layout.moves.names)
        self.input_width = layout.observation_width + options.recurrent * self.n_moves
        width = options.hidden

        scale, shift = self._input_scaling()
        self.register_buffer("scale", scale, persistent=False)
        self.register_buffer("shift", shift, persistent=False)
        # The inbox's one-hot columns are many and mostly zero: they must not drown the frames.
        self.encoder = Linear(stack, self.input_width, width)
        with torch.no_grad():
            self.encoder.weight.normal_(std=RELU_GAIN / layout.frames.stop**0.5)
            self.encoder.weight[:, :, layout.inbox] *= 0.1
        # A bias for each seat, so that agents who share weights can still take different roles.
        self.encoder.bias = nn.Parameter(torch.zeros(layout.n_agents, width, 1))
        self.gru = GRU(stack, width) if options.recurrent else None
        self.body = MLP(stack, *[width] * options.layers)
        self.move_head = Linear(stack, width, self.n_moves, gain=0.01)
        self.value_head = Linear(stack, width, 1, gain=0.1)
        if self.talks:
            self.speech = Speech(layout, stack)

    def encode(self, inputs: Tensor, memory: Tensor, first: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features and the memory after each step, both (agents, hidden, samples).

        Args:
            inputs: (samples, agents, input_width), where samples = steps × batch, step by step.
            memory: (agents, hidden, batch), from before the first step.
            first: (steps, batch) bool, true on an episode's first observation.
        """
        x = self.encoder(torch.addcmul(self.shift, inputs, self.scale).permute(1, 2, 0)).relu_()
        if self.gru:
            memory = self.gru(x, memory, first)
            x = x + memory
        return self.body(x), memory

    def speak(self, features: Tensor, dice: Tensor | None) -> Tensor:
        """The parameters of the message distribution, (agents, speech.width, samples).

        `dice` is (agents, dice_per_step, samples), or None to take no chances.
        """
        raise NotImplementedError

    def make_message_head(self) -> nn.Module:
        speech, width = self.speech, self.options.hidden
        if self.options.message_head == "transformer":
            return TransformerHead(self.stack, width, speech.parts, speech.values_each)
        return Linear(self.stack, width, speech.width)

    def _input_scaling(self) -> tuple[Tensor, Tensor]:
        """Map each number of a frame from its bounds to [-1, 1]."""
        scale, shift = np.ones(self.input_width), np.zeros(self.input_width)
        if self.options.scale_inputs:
            space, frames = self.layout.observation_space(), self.layout.frames
            low, high = space.low[frames], space.high[frames]
            scale[frames] = 2 / np.maximum(high - low, 1)
            shift[frames] = -scale[frames] * (high + low) / 2
        return torch.from_numpy(scale).float(), torch.from_numpy(shift).float()
