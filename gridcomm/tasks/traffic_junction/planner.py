"""Who may move, given where every car is and where it goes next."""

import functools
from typing import NamedTuple

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.common.jit import kernel
from gridcomm.tasks.traffic_junction.roads import OFF, RoadMap, roads_of

_UNDECIDED, _PUSHED, _GOES, _WAITS = range(4)


class Edges(NamedTuple):
    """An edge is a cell and the next one. Edges are numbered outwards from the entries.

    Attributes:
        ends: (edges, 2) cells.
        of: (routes, steps) the edge at each step of each route, and `none` past its end.
        none: The number after the last edge, which stands for no car.
    """

    ends: Array
    of: Array
    none: int

    def right_of_way(self, cars: Array) -> Array:
        """(batch, n) bool: the most urgent cars that can move together, from their edges.

        The car nearest to an entry is the most urgent, since a new car could arrive on its cell.
        """
        status = np.zeros(cars.shape, np.int8)
        scratch = np.zeros((2, self.ends.max() + 2), np.int64)
        _plan(cars, cars.argsort(axis=1, kind="stable"), self.ends, scratch, status)
        return status == _GOES


@functools.cache
def edges_of(name: RoadMap) -> Edges:
    routes = roads_of(name).routes
    numbers: dict[tuple[int, int], int] = {}
    of = np.full(routes.shape, -1)
    for step, route in np.argwhere(routes.T != OFF):
        of[route, step] = numbers.setdefault(tuple(routes[route, step : step + 2]), len(numbers))
    return Edges(np.array(list(numbers)), np.where(of < 0, len(numbers), of), len(numbers))


@kernel
def _plan(cars: Array, order: Array, ends: Array, scratch: Array, status: Array) -> None:
    """Each car in turn pushes the queue ahead of it, which moves as a whole or not at all."""
    occupant, claimed = scratch[0], scratch[1]
    for row in range(len(cars)):
        edges, states = cars[row], status[row]
        for cell in range(len(occupant)):
            occupant[cell], claimed[cell] = -1, False
        for car in range(len(edges)):
            if edges[car] < len(ends):
                occupant[ends[edges[car], 0]] = car
        for tail in order[row]:
            if edges[tail] >= len(ends):
                break
            car, decision = tail, _GOES
            while car >= 0 and states[car] == _UNDECIDED:
                states[car], ahead = _PUSHED, ends[edges[car], 1]
                if claimed[ahead]:
                    decision, car = _WAITS, -1
                else:
                    car = occupant[ahead]
            # A circular queue is a full junction, and all of its cars move together.
            if car >= 0 and (states[car] == _WAITS or (states[car] == _PUSHED and car != tail)):
                decision = _WAITS if states[car] == _WAITS else _UNDECIDED
            car = tail
            while car >= 0 and states[car] == _PUSHED:
                states[car], ahead = decision, ends[edges[car], 1]
                claimed[ahead] |= decision == _GOES and ahead != OFF
                car = occupant[ahead]
