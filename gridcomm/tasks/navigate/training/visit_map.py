"""A hand-made memory for searching: where an agent has not looked lately."""

import functools

import numpy as np

from gridcomm.common.arrays import Array, select_rows
from gridcomm.common.jit import inline, summing_kernel
from gridcomm.tasks.grid.sight import in_sight

MAX_TRAIL_SIZE = 64
DIRECTIONS = 4


class VisitMap:
    """A map of how stale each cell is: the steps since it was in sight, up to the count of cells.

    A network reads it as four shares that sum to 1: how much of the stale area lies up, down, left
    and right, with nearer cells weighing more.
    """

    def __init__(self, batch: int, agents: int, size: int, sight: float) -> None:
        if size > MAX_TRAIL_SIZE:
            raise ValueError(f"an agent with a trail plays grids up to size {MAX_TRAIL_SIZE}")
        self.stale = np.full((batch, agents, size**2), size**2, np.uint16)
        self.shares = np.zeros((batch, agents, DIRECTIONS), np.float32)
        self._tables = _tables(size, sight)

    def select(self, rows: Array) -> None:
        select_rows(self, rows, "stale", "shares")

    def forget(self, rows: Array) -> None:
        self.stale[rows], self.shares[rows] = self.stale.shape[2], 0

    def read(self, first: Array) -> Array:
        self.forget(first)
        return self.shares

    def step(self, here: Array, there: Array) -> None:
        """Mark what is seen from `here`, and read the map from `there`. Both are (batch, n, 2)."""
        seats = self.shares[..., 0].size
        here, there = (np.ascontiguousarray(at, np.int64).reshape(seats, 2) for at in (here, there))
        maps, shares = self.stale.reshape(seats, -1), self.shares.reshape(seats, DIRECTIONS)
        _step(here, there, *self._tables, maps, shares)


@functools.lru_cache(maxsize=4)
def _tables(size: int, sight: float) -> tuple[Array, Array]:
    """Whether each cell is out of sight, and its pull in each direction.

    The first axis is the agent's y, and the last lists cells by dx and then y. For any position,
    the grid is then one contiguous slice, which makes the kernel's loops vectorise.
    """
    at_y, dx, y = np.mgrid[:size, 1 - size : size, :size]
    dy = y - at_y
    squared = dx**2 + dy**2
    unseen = ~in_sight(dx, dy, sight)
    pull = np.stack([-dy, dy, -dx, dx], axis=1).clip(0) * (unseen / squared.clip(1) ** 2.5)[:, None]
    return (
        unseen.astype(np.uint16).reshape(size, -1),
        pull.astype(np.float32).reshape(size, DIRECTIONS, -1),
    )


@summing_kernel
def _step(
    here: Array, there: Array, unseen: Array, pull: Array, stale: Array, shares: Array
) -> None:
    (seats, cells), size = stale.shape, len(unseen)
    short = np.uint16  # narrow integers vectorise best
    for seat in range(seats):
        y, start = _slice_start(here[seat], size)
        seen_from, own = unseen[y, start:], stale[seat]
        for cell in range(cells):
            own[cell] = min(short(own[cell] + 1), short(cells)) * seen_from[cell]
        y, start = _slice_start(there[seat], size)
        pulls = pull[y, 0, start:], pull[y, 1, start:], pull[y, 2, start:], pull[y, 3, start:]
        up = down = left = right = np.float32(1e-20)
        for cell in range(cells):
            age = np.float32(own[cell])
            weight = age * age * age
            up += weight * pulls[0][cell]
            down += weight * pulls[1][cell]
            left += weight * pulls[2][cell]
            right += weight * pulls[3][cell]
        total = up + down + left + right
        shares[seat, 0], shares[seat, 1] = up / total, down / total
        shares[seat, 2], shares[seat, 3] = left / total, right / total


@inline
def _slice_start(place: Array, size: int) -> tuple[int, int]:
    """Where a position's slice starts in the tables. An estimate may lie off the grid."""
    x, y = min(max(place[0], 0), size - 1), min(max(place[1], 0), size - 1)
    return y, (size - 1 - x) * size
