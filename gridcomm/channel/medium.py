"""Messages on their way, for a batch of episodes."""

import enum
import math
from typing import Any

import numpy as np

from gridcomm.channel.options import Channel
from gridcomm.common import streams
from gridcomm.common.arrays import Array
from gridcomm.common.jit import inline, kernel

_BLOCK = 128  # rows that stay in the cache while every link is served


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
            reach,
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
    reach: float,
    cost: float,
    gated: bool,
    targeted: bool,
    fates: Array,
    payloads: Array,
    rewards: Array,
    obs: Array,
) -> None:
    """Serve one link, from a sender to a receiver, at a time.

    Rows are the inner loop, as a loop of two turns costs more to set up than to run.
    """
    batch, ring, n, teammates, length = payloads.shape
    stride = length + gated
    outbox = actions.shape[2] - stride * (teammates if targeted else 1)
    slot_width = 1 + length * max(vocab, 1)
    inbox = obs.shape[2] - teammates * slot_width
    for start in range(0, batch, _BLOCK):
        rows = range(_index(start), _index(min(start + _BLOCK, batch)))
        for sender in range(n):
            for teammate in range(teammates):
                receiver = teammate + (teammate >= sender)
                said = actions[:, sender, outbox + (teammate * stride if targeted else 0) :]
                heard = obs[:, receiver, inbox + (sender - (sender > receiver)) * slot_width :]
                fate, payload = fates[:, :, sender, teammate], payloads[:, :, sender, teammate]

                _send(rows, steps, said, gated, fate, payload)
                if cost > 0 and (targeted or teammate == 0):  # a broadcast is paid for once
                    _charge(rows, steps, fate, cost, rewards)
                if reach < math.inf or drop > 0 or noise > 0:
                    for row in rows:
                        now = _ring_index(steps[row], ring)
                        if fate[row, now] == Fate.QUIET:
                            continue
                        delivery = (steps[row] * n + sender) * n + receiver
                        if _distance(positions, row, sender, receiver) > reach:
                            fate[row, now] = Fate.OUT_OF_RANGE
                        elif _is_dropped(keys[row], delivery, drop):
                            fate[row, now] = Fate.DROPPED
                        if noise > 0:
                            for part in range(length):
                                draw = delivery * length + part
                                value = _garble(said[row, part], vocab, noise, keys[row], draw)
                                payload[row, now, part] = value
                _deliver(rows, steps, fate, payload, vocab, heard)


# Kernels of their own: compiled apart, the compiler lifts the options out of their loops.
@kernel
def _send(rows: range, steps: Array, said: Array, gated: bool, fate: Array, payload: Array) -> None:
    _, ring, length = payload.shape
    for row in rows:
        quiet = gated and said[row, _index(length)] <= 0
        fate[row, _ring_index(steps[row], ring)] = Fate.QUIET if quiet else Fate.DELIVERED
    for part in range(length):
        for row in rows:
            payload[row, _ring_index(steps[row], ring), part] = said[row, part]


@inline
def _charge(rows: range, steps: Array, fate: Array, cost: float, rewards: Array) -> None:
    for row in rows:
        if fate[row, _ring_index(steps[row], fate.shape[1])] != Fate.QUIET:
            for agent in range(rewards.shape[1]):
                rewards[row, agent] -= cost


@kernel
def _deliver(
    rows: range, steps: Array, fate: Array, payload: Array, vocab: int, heard: Array
) -> None:
    _, ring, length = payload.shape
    for row in rows:
        due = _ring_index(steps[row] + 1, ring)
        heard[row, 0] = (steps[row] + 1 >= ring) & (fate[row, due] == Fate.DELIVERED)
    for part in range(length):
        for row in rows:
            if heard[row, 0]:
                value = payload[row, _ring_index(steps[row] + 1, ring), part]
                if vocab:
                    heard[row, _index(1 + part * vocab + int(value))] = 1
                else:
                    heard[row, _index(1 + part)] = value


@inline
def _is_dropped(episode_key: Any, delivery: int, drop: float) -> bool:
    return streams.uniform(streams.branch(episode_key, streams.DROP), delivery) < drop


@inline
def _garble(value: float, vocab: int, noise: float, episode_key: Any, draw: int) -> float:
    key = streams.branch(episode_key, streams.NOISE)
    if not vocab:
        value = min(max(value + noise * streams.normal(key, draw), -1.0), 1.0)
    elif streams.uniform(key, 2 * draw) < noise:
        value = float((int(value) + 1 + streams.below(key, 2 * draw + 1, vocab - 1)) % vocab)
    return value


@inline
def _distance(positions: Array, row: int, one: int, other: int) -> float:
    dx = positions[row, one, 0] - positions[row, other, 0]
    dy = positions[row, one, 1] - positions[row, other, 1]
    return math.sqrt(dx * dx + dy * dy)


@inline
def _ring_index(step: int, ring: int) -> int:
    return _index(step % ring if ring > 1 else 0)


@inline
def _index(value: int) -> Any:
    """Unsigned, so that numba does not test it for counting from the end."""
    return np.uint64(value)
