"""The agreed walk that sees every cell, and the order of cells that follows from it."""

import functools
import math
import warnings
from typing import NamedTuple

import numba
import numpy as np

from gridcomm.common import streams
from gridcomm.common.arrays import Array
from gridcomm.common.jit import kernel
from gridcomm.tasks.grid.sight import widths

_CELL_VISITS = 150_000_000
_MOST_TRIALS = 120_000
_LARGEST_ANNEALED = 40
_TEMPERATURE = 0.08


class Sweep(NamedTuple):
    """One direction of the walk.

    Attributes:
        path: (steps, 2) cells, each beside the last.
        rank: (size, size): each cell's place in the order, from this end.
        settled: (size, size): the index in `path` at which all cells of lower rank have been seen.
    """

    path: Array
    rank: Array
    settled: Array


def one_lane(size: int, sight: float) -> bool:
    """Whether one straight walk across the grid can see all of it."""
    return 2 * len(widths(size, sight)) - 1 >= size


@functools.lru_cache(maxsize=8)
def sweeps(size: int, sight: float, blind: bool) -> tuple[Sweep, Sweep]:
    """The walk from its two ends: straight lanes, improved by simulated annealing on small grids.

    Cells are ranked by when the walk sees them. If the agents are `blind` to their position and one
    lane is enough, cells are ranked by x and then y, which needs only offsets. It is deterministic.
    """
    view = widths(size, sight)
    turns = _lanes(size, len(view) - 1)
    if size <= _LARGEST_ANNEALED:
        turns = np.repeat(turns, 2, axis=0)  # spare turns, for the annealing to move
        turns = np.concatenate([turns[:1], turns, turns[-1:]])
    cells = np.arange(size)
    # `lead` is the mean number of steps to each row or column. A blind agent goes via a corner.
    if blind:
        lead = size - 1.0 + np.minimum(cells, size - 1 - cells)
    else:
        lead = np.abs(cells[:, None] - cells).mean(axis=1)
    by_column = blind and one_lane(size, sight)
    path = np.zeros((2 * size * len(turns), 2), np.int64)
    seen = np.zeros((3, size, size), np.int64)
    tally = np.zeros((3, max(2 * len(path), size)), np.int64)
    work = (view, lead, by_column, path, seen, tally)
    if size <= _LARGEST_ANNEALED:
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            warnings.warn("with NUMBA_DISABLE_JIT, planning this sweep takes minutes", stacklevel=2)
        trials = min(_MOST_TRIALS, _CELL_VISITS // (size**2 * (4 + len(view))))
        _anneal(turns.copy(), turns, trials, work)
    length = _trace(turns, path)
    _cost(turns, work)

    order = np.argsort(seen[2], axis=None, kind="stable")
    both = []
    for way, times in ((1, seen[0]), (-1, length - 1 - seen[1])):
        rank, settled = np.zeros((2, size**2), np.int64)
        rank[order[::way]] = np.arange(size**2)
        settled[order[::way]] = np.maximum.accumulate(np.r_[0, times.ravel()[order[::way]][:-1]])
        walk = path[:length][::way].copy()
        both.append(Sweep(walk, rank.reshape(size, size), settled.reshape(size, size)))
    return both[0], both[1]


def _lanes(size: int, reach: int) -> Array:
    """The turns of a walk to and fro, in lanes as wide as the view."""
    count = math.ceil(size / (2 * reach + 1))
    rows = [(2 * lane + 1) * size // (2 * count) for lane in range(count)]
    ends = (0, size - 1)
    return np.array([(x, y) for lane, y in enumerate(rows) for x in ends[:: -1 if lane % 2 else 1]])


@kernel
def _trace(turns: Array, path: Array) -> int:
    """Join the turns, along x and then y, and return the number of cells."""
    x, y = turns[0, 0], turns[0, 1]
    path[0, 0], path[0, 1], length = x, y, 1
    for turn in range(1, len(turns)):
        while x != turns[turn, 0] or y != turns[turn, 1]:
            if x != turns[turn, 0]:
                x += 1 if x < turns[turn, 0] else -1
            else:
                y += 1 if y < turns[turn, 1] else -1
            path[length, 0], path[length, 1] = x, y
            length += 1
    return length


@kernel
def _cost(turns: Array, work: tuple) -> tuple[float, int]:
    """Return the time that two agents take from the two ends, and the number of unseen cells.

    The time is a root mean square, since the slower agent decides an episode's length. For each
    cell, `seen` gets the first and the last step of the walk that sees it, and its sort key.
    """
    view, lead, by_column, path, seen, tally = work
    size, length = len(lead), _trace(turns, path)
    first, last, key = seen[0], seen[1], seen[2]
    first[:], last[:] = length - 1, -1
    for index in range(length):
        at_x, at_y = path[index, 0], path[index, 1]
        for x in range(max(at_x - len(view) + 1, 0), min(at_x + len(view), size)):
            half = view[abs(x - at_x)]
            for y in range(max(at_y - half, 0), min(at_y + half + 1, size)):
                first[x, y], last[x, y] = min(first[x, y], index), index

    keys, missed = size if by_column else 2 * length, 0
    # For each key: the cells up to it, and the step from which all those on each side are seen.
    below, forward, backward = tally[0], tally[1], tally[2]
    below[:keys], forward[:keys], backward[:keys] = 0, 0, length - 1
    for x in range(size):
        for y in range(size):
            missed += last[x, y] < 0
            last[x, y] = max(last[x, y], 0)
            key[x, y] = k = x if by_column else first[x, y] + last[x, y]
            below[k] += 1
            forward[k] = max(forward[k], first[x, y])
            backward[k] = min(backward[k], last[x, y])
    for k in range(1, keys):
        below[k] += below[k - 1]
        forward[k] = max(forward[k], forward[k - 1])
        backward[keys - 1 - k] = min(backward[keys - 1 - k], backward[keys - k])

    total = 0.0
    front_lead = lead[path[0, 0]] + lead[path[0, 1]]
    back_lead = lead[path[length - 1, 0]] + lead[path[length - 1, 1]] + length - 1
    for x in range(size):
        for y in range(size):
            k = key[x, y]
            ahead, behind = forward[k], backward[k]
            from_front = front_lead + ahead + abs(path[ahead, 0] - x) + abs(path[ahead, 1] - y)
            from_back = back_lead - behind + abs(path[behind, 0] - x) + abs(path[behind, 1] - y)
            # A goal here is the back agent's if the other goal ranks lower.
            lower = (below[k] + (below[k - 1] if k else 0)) / (2 * size**2)
            total += (1 - lower) * from_front**2 + lower * from_back**2
    return math.sqrt(total) / size + 0.01 * length, missed  # long walks lose ties


@kernel
def _anneal(turns: Array, best: Array, trials: int, work: tuple) -> None:
    """Shift a few consecutive turns at a time. Keep the `best` walk that sees every cell."""
    size, key = len(work[1]), np.uint64(1)
    least, _ = _cost(turns, work)
    now, scale = least, least
    for trial in range(trials):
        start = streams.below(key, 5 * trial, len(turns))
        stop = min(start + 1 + streams.below(key, 5 * trial + 1, 4), len(turns))
        axis = streams.below(key, 5 * trial + 2, 2)
        shift = (-2, -1, -1, 1, 1, 2)[streams.below(key, 5 * trial + 3, 6)]
        inside = True
        for turn in range(start, stop):
            turns[turn, axis] += shift
            inside &= 0 <= turns[turn, axis] < size
        time, missed = _cost(turns, work) if inside else (math.inf, 0)
        progress = trial / trials
        cost = time + missed * scale * (1 + 4 * progress) / size**2
        temperature = _TEMPERATURE * scale * (1 - progress)
        if cost - now < temperature * streams.uniform(key, 5 * trial + 4):
            now = cost
            if time < least and not missed:
                least = time
                for turn in range(len(turns)):
                    best[turn, 0], best[turn, 1] = turns[turn, 0], turns[turn, 1]
        else:
            for turn in range(start, stop):
                turns[turn, axis] -= shift
