"""Messages on their way, for a batch of episodes."""

import enum
import math

import numpy as np

from gridcomm.channel.options import Channel
from gridcomm.common import streams
from gridcomm.common.arrays import Array
from gridcomm.common.jit import inline, kernel


class Fate(enum.IntEnum):
    """What became of one delivery."""

    QUIET = 0
    DELIVERED = 1
    DROPPED = 2
    OUT_OF_RANGE = 3


class Medium:
    """Carries each agent's messages to its teammates.

    What was sent on step t (from 0) lies at index t mod (delay + 1) of a ring. An index is read
    only after the same episode has written it, so a new episode needs no clearing.

    Attributes:
        fates: (batch, ring, sender, teammate) `Fate` values; a sender's teammates in agent order.
        payloads: (batch, ring, sender, teammate, length) as they will arrive, noise included.
            Meaningful only where the fate is DELIVERED.
    """

    def __init__(self, channel: Channel, n_agents: int, num_envs: int) -> None:
        self.channel = channel
        self.fates = np.zeros((num_envs, channel.delay + 1, n_agents, n_agents - 1), np.int8)
        self.payloads = np.zeros((*self.fates.shape, channel.length), np.float32)
        reach = math.inf if channel.range is None else channel.range
        self._settings = (
            channel.vocab or 0,
            channel.noise,
            channel.drop,
            reach**2,
            channel.cost,
            channel.gated,
            channel.targeted,
        )

    def exchange(
        self,
        actions: Array,
        positions: Array,
        keys: Array,
        steps: Array,
        rewards: Array,
        obs: Array,
    ) -> None:
        """Send, charge the cost, and deliver what is due.

        Messages are the last columns of `actions` (batch, n, A), float64 and already checked.
        The inbox is the last columns of `obs` (batch, n, D), which must hold zeros.
        """
        _exchange(
            actions,
            positions,
            keys,
            steps,
            *self._settings,
            self.fates,
            self.payloads,
            rewards,
            obs,
        )


@kernel
def _exchange(
    actions: Array,
    positions: Array,
    keys: Array,
    steps: Array,
    vocab: int,
    noise: float,
    drop: float,
    reach_squared: float,
    cost: float,
    gated: bool,
    targeted: bool,
    fates: Array,
    payloads: Array,
    rewards: Array,
    obs: Array,
) -> None:
    batch, ring, n, teammates, length = payloads.shape
    stride = length + gated
    outbox = actions.shape[2] - stride * (teammates if targeted else 1)
    slot_width = 1 + length * max(vocab, 1)
    inbox = obs.shape[2] - teammates * slot_width
    for row in range(batch):
        step = steps[row]
        now = step % ring if ring > 1 else 0
        due = now + 1 if now + 1 < ring else 0
        sent = 0
        for sender in range(n):
            for teammate in range(teammates):
                receiver = teammate + (teammate >= sender)
                message = outbox + (teammate * stride if targeted else 0)
                delivery = (step * n + sender) * n + receiver

                fate = Fate.DELIVERED
                if gated and actions[row, sender, message + length] <= 0:
                    fate = Fate.QUIET
                else:
                    sent += targeted or teammate == 0
                    if reach_squared < math.inf and (
                        _distance_squared(positions, row, sender, receiver) > reach_squared
                    ):
                        fate = Fate.OUT_OF_RANGE
                    elif drop > 0 and (
                        streams.uniform(streams.branch(keys[row], streams.DROP), delivery) < drop
                    ):
                        fate = Fate.DROPPED
                fates[row, now, sender, teammate] = fate
                for index in range(length):
                    value = actions[row, sender, message + index]
                    if noise > 0:
                        value = _garble(value, vocab, noise, keys, row, delivery * length + index)
                    payloads[row, now, sender, teammate, index] = value

                if step >= ring - 1 and fates[row, due, sender, teammate] == Fate.DELIVERED:
                    slot = inbox + (sender - (sender > receiver)) * slot_width
                    obs[row, receiver, slot] = 1
                    for index in range(length):
                        arrived = payloads[row, due, sender, teammate, index]
                        if vocab:
                            obs[row, receiver, slot + 1 + index * vocab + int(arrived)] = 1
                        else:
                            obs[row, receiver, slot + 1 + index] = arrived
        if cost > 0:
            for agent in range(n):
                rewards[row, agent] -= cost * sent


@inline
def _garble(value: float, vocab: int, noise: float, keys: Array, row: int, draw: int) -> float:
    key = streams.branch(keys[row], streams.NOISE)
    if not vocab:
        value = min(max(value + noise * streams.normal(key, draw), -1.0), 1.0)
    elif streams.uniform(key, 2 * draw) < noise:
        value = float((int(value) + 1 + streams.below(key, 2 * draw + 1, vocab - 1)) % vocab)
    return value


@inline
def _distance_squared(positions: Array, row: int, one: int, other: int) -> float:
    dx = positions[row, one, 0] - positions[row, other, 0]
    dy = positions[row, one, 1] - positions[row, other, 1]
    return dx * dx + dy * dy
