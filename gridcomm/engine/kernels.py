"""The engine's own kernels: actions, symbols, the clock, episode keys and the frame stack."""

from typing import Any

import numpy as np

from gridcomm.common import streams
from gridcomm.common.arrays import Array
from gridcomm.common.jit import kernel


@kernel
def first_illegal(actions: Array, low: Array, high: Array, whole: Array) -> int:
    """The flat index of the first entry outside its space, or -1."""
    batch, n, width = actions.shape
    for row in range(batch):
        for agent in range(n):
            for column in range(width):
                value = actions[row, agent, column]
                inside = (low[column] <= value) & (value <= high[column])  # false for NaN
                if not inside or (whole[column] and value != np.floor(value)):
                    return (row * n + agent) * width + column
    return -1


@kernel
def read_symbols(inboxes: Array, symbols: Array) -> None:
    """The argmax of each one-hot. numpy's own takes several times as long on rows so short."""
    batch, teammates, length = symbols.shape
    vocab = (inboxes.shape[2] - 1) // length
    for row in range(batch):
        for slot in range(teammates):
            for part in range(length):
                start = 1 + part * vocab
                symbol, most = 0, inboxes[row, slot, np.uint64(start)]
                for value in range(1, vocab):
                    unit = inboxes[row, slot, np.uint64(start + value)]
                    symbol = value if unit > most else symbol
                    most = max(most, unit)
                symbols[row, slot, part] = symbol


@kernel
def tick(
    max_steps: int, terminated: Array, steps: Array, truncated: Array, ended: Array, rows: Array
) -> int:
    """Count a step. Write the rows that have ended at the start of `rows`, and count them."""
    for row in range(len(steps)):
        steps[row] += 1
        truncated[row] = (truncated[row] | (steps[row] >= max_steps)) & (not terminated[row])
        ended[row] = terminated[row] | truncated[row]
    return list_rows(ended, rows)


@kernel
def list_rows(chosen: Array, rows: Array) -> int:
    count = 0
    for row in range(len(chosen)):
        if chosen[row]:
            rows[count] = row
            count += 1
    return count


@kernel
def begin(
    rows: Array,
    seed_key: Any,
    numbers: Array,
    episodes: Array,
    keys: Array,
    steps: Array,
    ended: Array,
    history: Array,
    obs: Array,
) -> None:
    """Give `rows` the key of their next episode, and clear their clock and frames."""
    for row in rows:
        keys[row] = streams.branch(streams.branch(seed_key, numbers[row]), episodes[row])
        episodes[row] += 1
        steps[row] = 0
        ended[row] = False
        for agent in range(obs.shape[1]):
            for column in range(obs.shape[2]):
                obs[row, agent, column] = 0
            for column in range(history.shape[2]):
                history[row, agent, column] = 0


@kernel
def mark_seats(
    rows: Array,
    active: Array,
    first: Array,
    frame_width: int,
    column: int,
    history: Array,
    obs: Array,
) -> None:
    """Zero the inactive seats' frames, flag the active ones, and clear new occupants' history."""
    for row in rows:
        for seat in range(active.shape[1]):
            if not active[row, seat]:
                for index in range(frame_width):
                    obs[row, seat, index] = 0
            elif column >= 0:
                obs[row, seat, column] = 1
            if first[row, seat] or not active[row, seat]:
                for index in range(history.shape[2]):
                    history[row, seat, index] = 0


@kernel
def stack_frames(rows: Array, frame_width: int, history: Array, obs: Array) -> None:
    """Put the older frames after the newest one in `obs`, and keep all but the oldest."""
    _, n, older = history.shape
    after_newest = obs[:, :, frame_width:]
    for row in rows:
        for agent in range(n):
            for column in range(older):
                after_newest[row, agent, column] = history[row, agent, column]
            for column in range(older):
                history[row, agent, column] = obs[row, agent, column]
