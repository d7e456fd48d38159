"""The one search path that all silent predators follow."""

import functools

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.tasks.grid.sight import offsets

_BEAM, _LONGEST = 200, 150


@functools.cache
def sweep(size: int, vision: int, max_steps: int) -> tuple[Array, Array]:
    """Every cell in the order to look at it, and the cell to see it from: each (cells, 2).

    The path starts in the middle, which the farthest predator reaches soonest. A beam search makes
    it see the most cells the earliest. Sets of cells are bits of an integer.
    """

    @functools.cache
    def in_view(x: int, y: int) -> int:
        cells = [(x + dx, y + dy) for dx, dy in offsets(vision)]
        return sum(1 << j * size + i for i, j in cells if 0 <= i < size and 0 <= j < size)

    middle, everything = (size // 2, size // 2), (1 << size * size) - 1
    beam: list[tuple[int, int, list[tuple[int, int]]]] = [(0, in_view(*middle), [middle])]
    for _ in range(min(max_steps, _LONGEST)):
        if beam[0][1] == everything:
            break
        found: dict[tuple[int, int, int], tuple[int, int, list[tuple[int, int]]]] = {}
        for score, seen, path in beam:
            x, y = path[-1]
            for i, j in ((x + 1, y), (x, y + 1), (x - 1, y), (x, y - 1)):
                if 0 <= i < size and 0 <= j < size:
                    more = seen | in_view(i, j)
                    found.setdefault(
                        (i, j, more), (score + more.bit_count(), more, [*path, (i, j)])
                    )
        beam = sorted(found.values(), key=lambda each: -each[0])[:_BEAM]

    viewpoints: dict[tuple[int, int], tuple[int, int]] = {}
    for x, y in beam[0][2]:
        for dx, dy in offsets(vision):
            if 0 <= x + dx < size and 0 <= y + dy < size:
                viewpoints.setdefault((x + dx, y + dy), (x, y))
    side = 2 * vision + 1
    for top in range(0, size, side):  # cover the remaining cells in strips
        for x in range(size)[:: -1 if top // side % 2 else 1]:
            for y in range(top, min(top + side, size)):
                viewpoints.setdefault((x, y), (x, min(top + vision, size - 1)))
    return np.array(list(viewpoints)), np.array(list(viewpoints.values()))
