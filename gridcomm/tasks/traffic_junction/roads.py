"""The three road maps. Entries and routes are numbered as in the code of Singh et al."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.tasks.grid.sight import offsets

RoadMap: TypeAlias = Literal["easy", "medium", "hard"]
Point: TypeAlias = tuple[int, int]

OFF = -1
"""The cell number of any place off the road."""

# The grid's size, and the (x, y) of each entry. A lane runs from its entry to the far edge.
_MAPS: dict[RoadMap, tuple[int, list[Point]]] = {
    "easy": (7, [(3, 0), (0, 3)]),
    "medium": (14, [(6, 0), (7, 13), (0, 7), (13, 6)]),
    "hard": (18, [(4, 0), (12, 0), (0, 5), (0, 13), (5, 17), (13, 17), (17, 4), (17, 12)]),
}


class Roads(NamedTuple):
    """Cells of road are numbered row by row from the top left.

    Attributes:
        points: (cells, 2) the (x, y) of each cell.
        routes: (routes, steps) the cells of each route, then `OFF`. An entry's routes are adjacent.
        crossing: (cells,) bool: the cells that two lanes share.
    """

    size: int
    entries: int
    points: Array
    routes: Array
    crossing: Array

    def locate(self, obs: Array) -> tuple[Array, Array]:
        """The route of each of one seat's observations, and the cells driven along it."""
        route = obs[:, 0].astype(np.int64)
        return route, (self.routes[route] == obs[:, 1:2]).argmax(axis=1)

    def windows(self, vision: int) -> Array:
        """(cells, cells in view): what is in view from each cell, with `OFF` beside the road."""
        cell_at = {(x, y): cell for cell, (x, y) in enumerate(self.points.tolist())}
        view = offsets(vision)
        return np.array([[cell_at.get((x + i, y + j), OFF) for i, j in view] for x, y in cell_at])


@functools.cache
def roads_of(name: RoadMap) -> Roads:
    size, entries = _MAPS[name]
    lanes: dict[Point, list[Point]] = defaultdict(list)  # the headings through each point
    for x, y in entries:
        dx, dy = (x == 0) - (x == size - 1), (y == 0) - (y == size - 1)
        for step in range(size):
            lanes[x + step * dx, y + step * dy].append((dx, dy))
    choices = 0 if name == "easy" else 2
    paths = [path for at in entries for path in _paths(lanes, at, lanes[at][0], choices)]
    points = sorted(lanes, key=lambda point: point[::-1])
    routes = np.full((len(paths), max(map(len, paths)) + 1), OFF)
    for route, path in zip(routes, paths, strict=True):
        route[: len(path)] = [points.index(point) for point in path]
    arrays = np.array(points), routes, np.array([len(lanes[point]) > 1 for point in points])
    for array in arrays:
        array.flags.writeable = False  # every world and script shares them
    return Roads(size, len(entries), *arrays)


def _paths(
    lanes: dict[Point, list[Point]], at: Point, heading: Point, choices: int
) -> Iterator[list[Point]]:
    """The ways off the grid: straight on, right or left at each of the next `choices` junctions."""
    (x, y), (dx, dy) = at, heading
    if at not in lanes:
        yield []
    elif len(lanes[at]) == 1 or not choices:
        yield from ([at, *rest] for rest in _paths(lanes, (x + dx, y + dy), heading, choices))
    else:
        # Cars keep right, so a right turn is made on a junction's near cell, a left on its far one.
        far, right, left = (x + dx, y + dy), (-dy, dx), (dy, -dx)
        after_left = far[0] + left[0], far[1] + left[1]
        for cells, out in (([at, far], heading), ([at], right), ([at, far, after_left], left)):
            beyond = cells[-1][0] + out[0], cells[-1][1] + out[1]
            yield from (cells + rest for rest in _paths(lanes, beyond, out, choices - 1))
