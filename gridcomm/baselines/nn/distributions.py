"""The distributions of moves and of messages, on any action space and channel.

Samples are numpy arrays, which is what the engine takes.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, distributions, nn

from gridcomm.baselines.nn import categorical
from gridcomm.baselines.nn.categorical import Generator, one_hot
from gridcomm.channel import Channel
from gridcomm.common.arrays import Array
from gridcomm.engine import Layout

_FIRST_MOVE_STD, _FIRST_MESSAGE_STD = 0.6, 0.3
_FORBIDDEN = -1e9


def move_size(layout: Layout) -> int:
    """A logit for each value of each discrete choice, or a mean for each continuous one."""
    move = layout.action["move"]
    return int((layout.action_high[move] + 1).sum()) if layout.action_whole[0] else move.stop


class MoveScores(NamedTuple):
    """Each is (rows,), summed over the columns of the move."""

    log_prob: Tensor
    entropy: Tensor
    log_barrier: Tensor
    """The mean log-probability of the allowed values. For reals, minus the squared means."""


class MoveDistribution(nn.Module):
    """Categorical choices; or a Gaussian with a learned deviation, whose ±1 are the bounds."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        move = layout.action["move"]
        self.low, self.high = layout.action_low[move], layout.action_high[move]
        self.sizes = [int(high) + 1 for high in self.high] if layout.action_whole[0] else []
        if not self.sizes:
            self.log_std = nn.Parameter(torch.full((move.stop,), math.log(_FIRST_MOVE_STD)))

    def masked(self, logits: Tensor, allowed: Tensor | None) -> Tensor:
        return logits if allowed is None else logits.masked_fill(~allowed, _FORBIDDEN)

    def sample(self, output: Tensor, rng: Generator) -> Array:
        """(rows, choices) whole numbers, or unclipped reals."""
        values = output.numpy(force=True)
        if not self.sizes:
            return values + self.log_std.exp().numpy(force=True) * _normal(values.shape, rng)
        if len(self.sizes) == 1:
            return categorical.sample(values, rng)[:, None]
        parts = np.split(values, np.cumsum(self.sizes[:-1]), axis=1)
        return np.stack([categorical.sample(part, rng) for part in parts], axis=1)

    def as_action(self, move: Array) -> Array:
        if self.sizes:
            return move
        return self.low + (self.high - self.low) * (np.nan_to_num(move).clip(-1, 1) + 1) / 2

    def as_input(self, move: Array) -> Array:
        """(rows, move_size): one-hots, or reals in [-1, 1]."""
        if not self.sizes:
            return move.clip(-1, 1)
        parts = [one_hot(move[:, index], size) for index, size in enumerate(self.sizes)]
        return np.concatenate(parts, axis=1)

    def expected(self, output: Tensor) -> Tensor:
        """Each value's probability, or each mean in the action's own units."""
        if self.sizes:
            return torch.cat([part.softmax(-1) for part in output.split(self.sizes, -1)], -1)
        low, high = output.new_tensor(self.low), output.new_tensor(self.high)
        return torch.lerp(low, high, (output.clamp(-1, 1) + 1) / 2)

    def scores(self, output: Tensor, move: Tensor) -> MoveScores:
        if not self.sizes:
            gaussian = distributions.Normal(output, self.log_std.exp(), validate_args=False)
            log_prob = gaussian.log_prob(move).sum(1)
            return MoveScores(log_prob, gaussian.entropy().sum(1), -output.square().sum(1))
        # A policy may forbid a move with −inf. On a CPU, a short softmax is quicker down columns.
        by_value, each = output.T.contiguous().clamp(min=_FORBIDDEN), []
        for logits, chosen in zip(by_value.split(self.sizes), move.T, strict=True):
            log_probs, allowed = logits.log_softmax(0), (logits > _FORBIDDEN / 2).float()
            scores = MoveScores(
                log_prob=log_probs.gather(0, chosen[None])[0],
                entropy=-(log_probs.exp() * log_probs).sum(0),
                log_barrier=(log_probs * allowed).sum(0) / allowed.sum(0).clamp(min=1),
            )
            each.append(scores)
        return MoveScores(*(sum(parts[1:], parts[0]) for parts in zip(*each, strict=True)))

    def frozen(self, output: Tensor) -> Tensor:
        """All that decides each row's distribution: its logits, or its means and log deviations."""
        parts = [output] if self.sizes else [output, self.log_std.expand_as(output)]
        return torch.cat(parts, dim=1).detach()

    def kl(self, old: Tensor, new: Tensor) -> Tensor:
        """(rows,) KL(old ‖ new), of what `frozen` gave. float32 would drown a small step."""
        pairs = zip(self._parts(old.double()), self._parts(new.double()), strict=True)
        return torch.stack([distributions.kl_divergence(*pair) for pair in pairs]).sum(0)

    def _parts(self, frozen: Tensor) -> list[distributions.Distribution]:
        if self.sizes:
            return [
                distributions.Categorical(logits=logits, validate_args=False)
                for logits in frozen.split(self.sizes, 1)
            ]
        means, log_stds = frozen.T.chunk(2)
        pairs = zip(means, log_stds.exp(), strict=True)
        return [distributions.Normal(*pair, validate_args=False) for pair in pairs]


class Message(NamedTuple):
    """What agents said on one step. The leading axes are (rows, messages)."""

    content: Array
    """(..., length) symbols, or unclipped reals."""
    gate: Array | None
    """1 sends."""
    noise: Array | None
    """What DIAL added to the outputs."""
    value: Array
    """(..., message_size), as a listener would read it if it were sent and arrived unchanged."""


class MessageDistribution(nn.Module):
    """Symbols are categorical, and gates Bernoulli. A real is the tanh of its output.

    A `temperature` below 1 makes sampled symbols less noisy. The straight-through gradient stays
    that of the plain softmax, which saturates later.

    For the score-function estimator, a real is a Gaussian around that, with a learned deviation.
    With `dial_noise`, the message in training is instead the softmax (or tanh) of the outputs plus
    noise, and in play its most probable symbol: the DRU of Foerster et al.
    """

    std: Tensor

    def __init__(
        self, channel: Channel, score_function: bool, temperature: float, dial_noise: float
    ) -> None:
        super().__init__()
        self.channel, self.temperature, self.dial_noise = channel, temperature, dial_noise
        self.gaussian = score_function and not channel.vocab and not dial_noise
        if self.gaussian:
            self.log_std = nn.Parameter(torch.tensor(math.log(_FIRST_MESSAGE_STD)))
        elif not channel.vocab:
            self.register_buffer("std", torch.tensor(0.0))

    def sample(self, output: Tensor, gate: Tensor | None, rng: Generator) -> Message:
        vocab, noise, sends = self.channel.vocab, None, None
        output = output.detach()
        if self.dial_noise and self.training:
            # Two logits then differ by noise of deviation `dial_noise`, as in a noisy sigmoid.
            noise = self.dial_noise / math.sqrt(2 if vocab else 1) * _normal(output.shape, rng)
            output = output + _like(output, noise)
        if vocab:
            logits = output.numpy(force=True).reshape(*output.shape[:-1], -1, vocab)
            content = categorical.sample(logits, None if self.dial_noise else rng, self.temperature)
            if noise is None:
                value = one_hot(content, vocab).reshape(output.shape)
            else:
                value = self.expected(output).numpy(force=True)
        else:
            content = output.tanh().nan_to_num_().numpy(force=True)
            if std := (self.log_std.exp() if self.gaussian else self.std).item():
                content += std * _normal(content.shape, rng)
            value = content.clip(-1, 1)
        if gate is not None:
            threshold = 0 if rng is None else rng.logistic(size=gate.shape)
            sends = (gate.numpy(force=True) > threshold).astype(np.float32)
        return Message(content, sends, noise, value)

    def expected(self, output: Tensor) -> Tensor:
        """The symbols' probabilities, or the reals' means."""
        if vocab := self.channel.vocab:
            # On a CPU, a short softmax is quicker down columns.
            return output.reshape(-1, vocab).T.softmax(0).T.reshape(output.shape)
        return output.tanh()

    def straight_through(self, output: Tensor, said: Message) -> Tensor:
        """The message's value, with the gradient of `expected`."""
        if said.noise is not None:
            output = output + _like(output, said.noise)
        value = _like(output, said.value)
        if vocab := self.channel.vocab:
            return categorical.straight_through(output, value, vocab)
        means = output.tanh()
        return value + (means - means.detach())

    def as_action(self, message: Message) -> Array:
        """(rows, the action's columns after the move)."""
        said = message.content if self.channel.vocab else message.value
        if self.channel.gated:
            gate = np.ones(said.shape[:2]) if message.gate is None else message.gate
            said = np.concatenate([said, gate[..., None]], axis=2)
        return said.reshape(len(said), -1)

    def log_prob(self, output: Tensor, gate: Tensor | None, said: Message) -> Tensor:
        """Summed over the last two axes, which are the messages and their parts."""
        if self.dial_noise:  # its content is not sampled
            total = output.new_zeros(output.shape[:-1])
        elif vocab := self.channel.vocab:
            log_probs = symbol_log_probs(output, vocab, self.temperature)
            chosen = log_probs.gather(0, _like(output, said.content).view(1, -1))
            total = chosen.view(said.content.shape).sum(-1)
        else:
            reals = distributions.Normal(output.tanh(), self.log_std.exp(), validate_args=False)
            total = reals.log_prob(_like(output, said.content)).sum(-1)
        if gate is not None and said.gate is not None:
            # What is not sent changes nothing, so it earns no credit.
            sent = _like(output, said.gate)
            sends = distributions.Bernoulli(logits=gate, validate_args=False)
            total = total * sent + sends.log_prob(sent)
        return total.sum(-1)


def symbol_log_probs(output: Tensor, vocab: int, temperature: float) -> Tensor:
    """(vocab, symbols), since on a CPU a short softmax is quicker down columns."""
    return (output.reshape(-1, vocab).T / temperature).log_softmax(0)


def _normal(shape: tuple[int, ...], rng: Generator) -> Array:
    return np.zeros(shape, np.float32) if rng is None else rng.standard_normal(shape, np.float32)


def _like(tensor: Tensor, array: Array) -> Tensor:
    return torch.from_numpy(array).to(tensor.device)
