"""The script for Forced-Final where the channel is too narrow to spell a goal, or absent."""

from typing import Any

import numpy as np

from gridcomm.channel import Channel
from gridcomm.common.arrays import Array
from gridcomm.tasks.coding import SymbolCodec
from gridcomm.tasks.forced.rules import ForcedRules
from gridcomm.tasks.grid.walking import walk_to_cell
from gridcomm.teams.protocol import Spec


class BinTeller:
    """Say which bin the next agent's goal is in, and guess your own goal's index in its bin.

    The cells are divided among as many bins as the messages can name. Each agent guesses that its
    goal has the same index in its bin as the goal that it sees, or the next index if the two share
    a bin. These guesses are correlated: two agents are either both right or both wrong.
    """

    reuses_rows = True

    def __init__(self, spec: Spec, seat: int, channel: Channel | None) -> None:
        rules = spec.config.rules_as(ForcedRules)
        self.layout, self.seat, self.size, self.channel = spec.layout, seat, rules.size, channel
        self.n_agents, self.messages, self.values = rules.n_agents, 0, 1
        if channel:
            self.codec = SymbolCodec(channel)
            self.weights = self.codec.size ** np.arange(channel.length)
            self.values = self.codec.size**channel.length + channel.gated  # plus a closed gate
            self.messages = channel.messages_in_time(rules.max_steps)
        self.bins = min(self.values**self.messages, self.size**2)
        self.ticks: Any = 0
        self.heard: Any = 0

    def act(self, obs: Array, first: Array) -> Any:
        self.ticks = np.where(first, 0, self.ticks + 1)
        x, y = obs[:, 2:4].astype(np.int64).T
        index, seen_bin = np.divmod(y * self.size + x, self.bins)
        told = np.zeros((len(obs), self.n_agents), np.int64)
        told[:, self.seat] = seen_bin
        if self.channel is None:
            return self.layout.pack(self._walk(obs, self._guess(told, index)))

        received, messages = self.layout.read(obs)
        digits = np.where(received, self.codec.read(messages) @ self.weights, self.values - 1)
        sent_on = self.ticks - 1 - self.channel.delay
        self.heard = self.heard * ~first[:, None] + digits * self._weight(sent_on)[:, None]
        told[:, self.layout.teammates(self.seat)] = self.heard % self.bins
        centre = (self.size - 1) // 2 * (self.size + 1)
        cell = np.where(sent_on + 1 < self.messages, centre, self._guess(told, index))

        weight = self._weight(self.ticks)
        digit = seen_bin // weight.clip(1) % self.values
        message = self.codec.write(digit[:, None] // self.weights % self.codec.size)
        send = (weight > 0) & (digit < self.values - 1)
        return self.layout.pack(self._walk(obs, cell), message, send)

    def _weight(self, tick: Array) -> Array:
        """The place value of this tick's message in a bin's number, or 0 if it comes too late."""
        return self.values ** tick.clip(0, self.messages) * ((tick >= 0) & (tick < self.messages))

    def _guess(self, told: Array, index: Array) -> Array:
        """This agent's cell, from the bin that each seat `told` and the seen goal's `index`."""
        bins = np.roll(told, 1, axis=1)  # a seat names the bin of the next seat's goal
        own, seen = self.seat, (self.seat + 1) % self.n_agents
        own_shift, seen_shift = ((bins[:, :i] == bins[:, [i]]).sum(axis=1) for i in (own, seen))
        cells_in = (self.size**2 - 1 - bins) // self.bins + 1
        common = (index - seen_shift) % cells_in[:, seen]
        return (common + own_shift) % cells_in[:, own] * self.bins + bins[:, own]

    def _walk(self, obs: Array, cell: Array) -> Array:
        target = np.stack([cell % self.size, cell // self.size], axis=1)
        return walk_to_cell(obs[:, :2], target)
