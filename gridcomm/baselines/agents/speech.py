"""The distribution of what an agent says, on any channel."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from gridcomm.baselines.agents.sampling import choose
from gridcomm.common.arrays import Array
from gridcomm.engine import Layout

_FIRST_SPREAD = 0.3


class Speech(nn.Module):
    """Reads a message head's output, (agents, width, samples).

    The output has `values_each` numbers for each part of the action after the move. A symbol's are
    its logits, and a gate's first two are the logits of keeping quiet and of sending. A real is a
    Gaussian around the tanh of its first number, with a learned spread, clipped when it is sent.
    """

    def __init__(self, layout: Layout, stack: int) -> None:
        super().__init__()
        if layout.channel is None:
            raise ValueError("this agent talks, so it needs a channel; or set agent.kind=silent")
        self.channel = channel = layout.channel
        self.messages = channel.messages_per_step(layout.n_agents)
        self.parts = channel.action_width(layout.n_agents)
        self.values_each = channel.vocab or 1 + channel.gated
        self.width = self.parts * self.values_each
        if channel.vocab is None:
            self.log_spread = nn.Parameter(torch.full((stack, 1, 1, 1), math.log(_FIRST_SPREAD)))

    def content(self, output: Tensor) -> Tensor:
        """(agents, messages, length, vocab or 1, samples): symbols' chances, or reals' means."""
        words, _ = self._split(output)
        return words.softmax(3) if self.channel.vocab else words.tanh()

    def sample(self, output: Tensor, rng: np.random.Generator | None) -> Array:
        """(batch, agents, parts), as in a flat action, reals not yet clipped. None is greedy."""
        words, gates = self._split(output)
        agents, *_, batch = words.shape
        if self.channel.vocab:
            said = choose(words.flatten(1, 2).cpu().numpy(), rng)
        else:
            reals = words[:, :, :, 0].tanh().cpu().numpy()
            if rng is not None:
                reals = reals + self.log_spread.exp().cpu().numpy() * rng.standard_normal(
                    reals.shape
                )
            said = np.nan_to_num(reals).reshape(agents, -1, batch).transpose(2, 0, 1)
        if gates is None:
            return said
        sends = choose(gates.cpu().numpy(), rng)[..., None]
        said = said.reshape(batch, agents, self.messages, -1)
        return np.concatenate([said, sends], axis=3).reshape(batch, agents, -1)

    def log_chance(self, output: Tensor, said: Tensor) -> Tensor:
        """(agents, samples): the log-probability of `said` (agents, parts, samples), summed."""
        words, gates = self._split(output)
        said = said.unflatten(1, (self.messages, -1))
        content = said[:, :, : self.channel.length, None]
        if self.channel.vocab:
            each = words.log_softmax(3).gather(3, content.long())[:, :, :, 0]
        else:
            error = (content - words.tanh())[:, :, :, 0] * (-self.log_spread).exp()
            each = -error.square() / 2 - self.log_spread - math.log(2 * math.pi) / 2
        total = each.sum(2)
        if gates is not None:  # what is not sent changes nothing, so it earns no credit
            sends = said[:, :, -1:]
            total = total * sends[:, :, 0] + gates.log_softmax(2).gather(2, sends.long())[:, :, 0]
        return total.sum(1)

    def _split(self, output: Tensor) -> tuple[Tensor, Tensor | None]:
        parts = output.view(len(output), self.messages, -1, self.values_each, output.shape[2])
        if not self.channel.gated:
            return parts, None
        return parts[:, :, :-1, : self.channel.vocab or 1], parts[:, :, -1, :2]
