"""The channel's kernels. `ChannelState` describes their arrays."""

import enum
import math
from typing import Any

import numpy as np

from gridcomm.channel import slots
from gridcomm.common import streams
from gridcomm.common.arrays import Array
from gridcomm.common.jit import inline, kernel

TEXT = -1
"""The `vocab` of a text channel, in a kernel. That of a real-valued channel is 0."""
_SPACE, _PRINTABLE = 32, 95  # the printable ASCII characters are 32 to 126
_seat_in, _slot_of = inline(slots.seat_in), inline(slots.slot_of)


class Delivery(enum.IntEnum):
    """The status of one message to one listener."""

    QUIET = 0
    DELIVERED = 1
    DROPPED = 2
    OUT_OF_RANGE = 3


@kernel
def send(
    rows: Array,
    ticks: Array,
    keys: Array,
    actions: Array,
    positions: Array,
    settings: tuple[int, int, float],
    faults: tuple[int, float, float, float],
    spoke: Array | None,
    senders: Array | None,
    statuses: Array,
    payloads: Array,
    rewards: Array,
) -> None:
    """Charge for this tick's messages, and store each with its status and its noise.

    numba compiles away the branches for an argument that is None.
    """
    (gated, targeted, cost), (vocab, noise, drop, reach) = settings, faults
    faulty = noise > 0 or drop > 0 or reach < math.inf
    _, ring, n, teammates, length = payloads.shape
    stride = length + gated if targeted else 0  # from one teammate's message to the next
    outbox = actions.shape[2] - (length + gated) - stride * (teammates - 1)
    for row in rows:
        now = _ring_index(ticks[row], ring)
        for sender in range(n):
            for teammate in range(teammates):
                origin, start = sender, outbox + teammate * stride
                sent = not gated or actions[row, sender, _index(start + length)] > 0
                if spoke is not None:
                    sent &= spoke[row, sender]
                if cost and sent and (targeted or teammate == 0):  # a broadcast is charged once
                    for agent in range(n):
                        rewards[row, agent] -= cost
                listener = _seat_in(sender, teammate)
                if senders is not None and senders[row, listener, _slot_of(listener, sender)] >= 0:
                    # The world has put another seat's message in this slot.
                    origin = senders[row, listener, _slot_of(listener, sender)]
                    start = outbox + stride * _slot_of(origin, listener) * (origin != listener)
                    sent = not gated or actions[row, origin, start + length] > 0
                status = Delivery.DELIVERED if sent else Delivery.QUIET
                for part in range(length):
                    value = actions[row, _index(origin), _index(start + part)]
                    payloads[row, now, sender, teammate, part] = value
                if faulty and sent:
                    delivery = (ticks[row] * n + sender) * n + listener
                    if reach < math.inf and _distance(positions, row, origin, listener) > reach:
                        status = Delivery.OUT_OF_RANGE
                    elif _is_dropped(keys[row], delivery, drop):
                        status = Delivery.DROPPED
                    for part in range(length if noise else 0):
                        value = actions[row, _index(origin), _index(start + part)]
                        value = _add_noise(value, vocab, noise, keys[row], delivery * length + part)
                        payloads[row, now, sender, teammate, part] = value
                statuses[row, now, sender, teammate] = status


@kernel
def deliver(
    rows: Array,
    ticks: Array,
    statuses: Array,
    payloads: Array,
    opened: Array | None,
    one_hot: int,
    obs: Array,
) -> None:
    """Write the messages that are due into the inboxes, which are the last columns of `obs`."""
    _, ring, n, teammates, length = payloads.shape
    slot_width = 1 + length * max(one_hot, 1)
    inbox = obs.shape[2] - teammates * slot_width
    for row in rows:
        if ticks[row] + 1 < ring:  # the first messages are still in flight
            continue
        due = _ring_index(ticks[row] + 1, ring)
        for sender in range(n):
            for teammate in range(teammates):
                listener = _seat_in(sender, teammate)
                slot = _slot_of(listener, sender)
                if statuses[row, due, sender, teammate] != Delivery.DELIVERED:
                    continue
                if opened is not None and not opened[row, due, _index(listener), _index(slot)]:
                    continue
                flag = inbox + slot * slot_width
                obs[row, _index(listener), _index(flag)] = 1
                for part in range(length):
                    value = payloads[row, due, sender, teammate, part]
                    column = flag + 1 + (part * one_hot + int(value) if one_hot else part)
                    obs[row, _index(listener), _index(column)] = 1 if one_hot else value


@kernel
def open_links(
    ticks: Array,
    window: float,
    spoke: Array | None,
    stayed: Array | None,
    hears: Array | None,
    senders: Array | None,
    opened: Array,
    origins: Array | None,
) -> None:
    """Record which links are open on this tick, and close those to an agent that has left."""
    batch, ring, n, teammates = opened.shape
    for row in range(batch):
        now = _ring_index(ticks[row], ring)
        for listener in range(n):
            for slot in range(teammates):
                sender = _seat_in(listener, slot)
                is_open = ticks[row] < window
                if senders is not None:
                    is_open &= senders[row, listener, slot] >= 0
                    sender = max(senders[row, listener, slot], 0)
                if origins is not None:
                    origins[row, now, listener, slot] = sender
                if spoke is not None:
                    is_open &= spoke[row, sender]
                if hears is not None:
                    is_open &= hears[row, listener, sender]
                opened[row, now, listener, slot] = is_open
                if stayed is not None and not stayed[row, listener]:
                    for index in range(ring):
                        opened[row, index, listener, slot] = False


@inline
def _is_dropped(episode_key: Any, delivery: int, drop: float) -> bool:
    return streams.uniform(streams.branch(episode_key, streams.DROP), delivery) < drop


@inline
def _add_noise(value: float, vocab: int, noise: float, episode_key: Any, draw: int) -> float:
    key = streams.branch(episode_key, streams.NOISE)
    if not vocab:
        value = min(max(value + noise * streams.normal(key, draw), -1.0), 1.0)
    elif vocab == TEXT:
        if value and streams.uniform(key, 2 * draw) < noise:  # the padding stays
            shift = 1 + streams.below(key, 2 * draw + 1, _PRINTABLE - 1)
            value = float(_SPACE + (int(value) - _SPACE + shift) % _PRINTABLE)
    elif streams.uniform(key, 2 * draw) < noise:
        value = float((int(value) + 1 + streams.below(key, 2 * draw + 1, vocab - 1)) % vocab)
    return value


@inline
def _distance(positions: Array, row: int, one: int, other: int) -> float:
    dx = positions[row, one, 0] - positions[row, other, 0]
    dy = positions[row, one, 1] - positions[row, other, 1]
    return math.sqrt(dx * dx + dy * dy)


@inline
def _ring_index(tick: int, ring: int) -> int:
    return _index(tick % ring if ring > 1 else 0)


@inline
def _index(value: int) -> Any:
    """An unsigned index, which is faster because numba need not check whether it is negative."""
    return np.uint64(value)
