"""Which cells an agent can see: a disc of radius `sight`, or a square of radius `vision`."""

import functools
from typing import Any

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.common.jit import inline, kernel
from gridcomm.worlds.base import Column

MAX_VISION = 8


def offsets(vision: int) -> list[tuple[int, int]]:
    """The (dx, dy) of each cell of the square, row by row from the top left."""
    span = range(-vision, vision + 1)
    return [(dx, dy) for dy in span for dx in span]


def count_columns(group: str, vision: int, most: int) -> list[Column]:
    """A count for each cell of the square, named by its offset, such as "x-1y+0"."""
    return [Column(group, f"x{dx:+}y{dy:+}", 0, most) for dx, dy in offsets(vision)]


def in_sight(dx: Any, dy: Any, sight: float) -> Any:
    """Whether the cell at an offset is seen. It takes numbers or arrays."""
    return np.sqrt(dx * dx + dy * dy) <= sight


sees = inline(in_sight)
"""`in_sight`, for kernels."""


@functools.lru_cache
def widths(size: int, sight: float) -> Array:
    """For each dy from 0 that has a cell in sight, the largest such dx. Both are below `size`."""
    cells = np.arange(int(min(size - 1, sight)) + 1)
    return in_sight(cells[:, None], cells, sight).sum(axis=1) - 1


def farthest(size: int, sight: float) -> int:
    """The largest dx² + dy² of a cell in sight. Comparing with it saves a square root."""
    view = widths(size, sight)
    return int((view**2 + np.arange(len(view)) ** 2).max())


def mark_seen(maps: Array, centres: Array, levels: Array, view: Array) -> Array:
    """Raise each cell that is in sight of a centre to that centre's level.

    Args:
        maps: (batch, x, y) whole numbers, in which 0 means unseen.
        centres: (batch, k, 2) cells to look from, in turn.
        levels: (batch, k) numbers or booleans. A centre whose level is 0 sees nothing.
        view: The `widths` of the field of view.

    Returns:
        (batch, k): how many cells each centre raised.
    """
    raised = np.zeros(centres.shape[:2], np.int64)
    centres, levels = (np.ascontiguousarray(each, np.int64) for each in (centres, levels))
    _mark_seen(maps, centres, levels, view, raised)
    return raised


@kernel
def _mark_seen(maps: Array, centres: Array, levels: Array, view: Array, raised: Array) -> None:
    size = maps.shape[1]
    for row in range(len(maps)):
        for index in range(levels.shape[1]):
            level = levels[row, index]
            if not level:
                continue
            at_x, at_y = centres[row, index, 0], centres[row, index, 1]
            for x in range(max(at_x - len(view) + 1, 0), min(at_x + len(view), size)):
                width = view[abs(x - at_x)]
                for y in range(max(at_y - width, 0), min(at_y + width + 1, size)):
                    raised[row, index] += maps[row, x, y] < level
                    maps[row, x, y] = max(maps[row, x, y], level)
