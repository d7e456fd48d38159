"""Scripts for Switch Riddle."""

from typing import Any

import numpy as np

from gridcomm.channel import Channel
from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv
from gridcomm.tasks.scripting import Oracle, in_talk_round
from gridcomm.teams.protocol import Agent, Spec

_SURE, _EVEN = 0.99, 0.5 + 1e-9


def silent(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    return VisitorCounter(spec, None)


def talker(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    channel = spec.config.channel
    # A delayed message would arrive after its listener has left the room.
    in_time = channel and channel.delay <= channel.talk_rounds
    return VisitorCounter(spec, channel if in_time else None)


def oracle(env: BatchEnv, seat: int) -> Agent:
    """Tells as soon as all have been in the room, which is optimal."""
    return Oracle(env, lambda world: world.visited.all(axis=1).astype(np.int64))


class VisitorCounter:
    """Tracks, by Bayes' rule, how many teammates have been in the room.

    It tells when it is sure of all, or on the last day if that is more likely than not. With a
    channel, each occupant passes on the number of visitors, modulo the values of one symbol.
    In talk rounds it only repeats its last message.
    """

    def __init__(self, spec: Spec, channel: Channel | None) -> None:
        self.layout, self.channel, self.days = spec.layout, channel, spec.config.max_steps
        self.n = n = spec.config.n_agents
        self.values = min(channel.symbols or n, n) if channel else 1
        self.error_rate = min(channel.noise + channel.drop, 0.5) + 1e-9 if channel else 0
        # On a day spent outside, the count of teammates that have visited stays or grows by one.
        repeat = np.arange(n) / (n - 1)
        self.transition = np.diag(repeat) + np.diag(1 - repeat[:-1], 1)
        self.belief: Any = 0
        self.day: Any = 0
        self.visited: Any = False
        self.speaks: Any = False

    def act(self, obs: Array, first: Array) -> Any:
        inside, others = obs[:, 0] > 0, np.arange(self.n)
        moving = ~in_talk_round(self.layout, obs)
        self.day = np.where(first, 0, self.day) + moving
        returning = ~first & self.visited
        belief = np.where(first[:, None], others == 0, self.belief).astype(np.float64)
        belief[moving & ~inside] = belief[moving & ~inside] @ self.transition
        if self.channel:
            received, heard = self._read(obs)
            received = received & moving
            fits = (others + returning[:, None]) % self.values == heard[:, None]
            belief[received] *= np.where(fits, 1 - self.error_rate, self.error_rate)[received]
            belief /= belief.sum(axis=1, keepdims=True)
        self.belief, self.visited = belief, returning | (inside & moving)

        needed = np.where(self.day < self.days, _SURE, _EVEN)
        if self.n == 3 and not self.channel:  # the optimal silent team may tell a day early
            needed[(self.day == self.days - 1) & ~returning] = _EVEN
        tell = (inside & (belief[:, -1] > needed)).astype(np.int64)
        if not self.channel:
            return self.layout.pack(tell)
        count = (belief.argmax(axis=1) + 1) % self.values
        symbol = count if self.channel.vocab else 2 * count / (self.values - 1) - 1
        self.speaks = np.where(moving, inside, ~first & self.speaks)
        message = symbol[:, None].repeat(self.channel.length, axis=1)
        return self.layout.pack(tell, message, self.speaks)

    def _read(self, obs: Array) -> tuple[Array, Array]:
        received, messages = self.layout.read(obs)
        heard = messages[:, 0, 0]
        if self.channel and not self.channel.vocab:
            heard = np.rint((messages[:, 0].mean(axis=1) + 1) / 2 * (self.values - 1))
        return received[:, 0], heard
