"""What the agents share: a body, a move head and a value head (Hill et al., §3.2)."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor, nn

from gridcomm.baselines.agents.input_code import InputCode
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
    inputs: Literal["raw", "scaled", "thermometer"] = "scaled"


class Network(nn.Module):
    """A whole team's networks, stacked. Each agent's outputs depend on its own inputs alone.

    An agent's inputs are its observation and, if it is recurrent, its own last move, one-hot.
    """

    talks = True
    dice_per_step = 0
    """Uniform draws that `speak` takes."""
    speech: Speech

    def __init__(self, layout: Layout, options: AgentOptions) -> None:
        super().__init__()
        self.layout, self.options = layout, options
        self.stack = stack = 1 if options.shared else layout.n_agents
        self.n_moves = len(layout.moves.names)
        self.input_width = layout.observation_width + options.recurrent * self.n_moves
        width = options.hidden

        self.code = InputCode(layout, options.inputs)
        rest = self.input_width - layout.frames.stop
        self.encoder = Linear(stack, self.code.width + rest, width)
        with torch.no_grad():
            # The inbox's one-hot columns are many and mostly zero: they must not drown the frames.
            self.encoder.weight.normal_(std=RELU_GAIN / self.code.width**0.5)
            inbox_end = self.code.width + layout.inbox.stop - layout.inbox.start
            self.encoder.weight[:, :, self.code.width : inbox_end] *= 0.1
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
        x = self.encoder(self.code(inputs).permute(1, 2, 0)).relu_()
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
