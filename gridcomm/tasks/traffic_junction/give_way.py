"""The silent script for cars that see their neighbours. It needs no memory."""

import functools
from itertools import pairwise
from typing import Any

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.tasks.grid.sight import offsets
from gridcomm.tasks.traffic_junction.kernels import BRAKE, GAS
from gridcomm.tasks.traffic_junction.roads import OFF, RoadMap, roads_of
from gridcomm.tasks.traffic_junction.rules import TrafficJunctionRules
from gridcomm.teams.protocol import Spec


class GiveWay:
    """Treats a junction as a roundabout: a car on it never brakes, and others wait for a gap.

    A car that may have to wait keeps one empty cell behind the car ahead. It does not brake where
    it could be hit from behind: on the first cell of a stretch, or with a car right behind it. So
    in a line of cars, the last one brakes first.
    """

    def __init__(self, spec: Spec) -> None:
        rules = spec.config.rules_as(TrafficJunctionRules)
        self.layout, self.roads = spec.layout, roads_of(rules.roads)
        self.watched = _watched(rules.roads, rules.vision)

    def act(self, obs: Array, first: Array) -> Any:
        columns = self.watched[self.roads.locate(obs)]
        counts = np.take_along_axis(obs[:, self.layout.observation["cars"]], columns, axis=1)
        rival, ahead, behind = ((counts > 0) & (columns >= 0)).T
        return self.layout.pack(np.where(rival | (ahead & ~behind), BRAKE, GAS))


@functools.cache
def _watched(name: RoadMap, vision: int) -> Array:
    """(routes, steps, 3): the view's index of a car with priority, one ahead and one behind.

    It is -1 where no such car matters.
    """
    roads, view = roads_of(name), offsets(vision)
    paths = [route[route != OFF] for route in roads.routes]
    edges = {edge for path in paths for edge in pairwise(path)}

    def priority(cell: int) -> tuple[bool, int]:
        return roads.crossing[cell], -cell  # where one-way roads cross, the upper car goes first

    watched = np.full((*roads.routes.shape, 3), -1)
    for route, path in enumerate(paths):
        queues = False
        for step in reversed(range(len(path) - 1)):
            cell, ahead = path[step : step + 2]
            rivals = [a for a, b in edges if b == ahead and priority(a) > priority(cell)]
            queues = not roads.crossing[cell] and (queues or bool(rivals))
            seen = {0: rivals[0]} if rivals else {}
            if queues and not rivals and step and not roads.crossing[path[step - 1]]:
                seen |= {1: ahead, 2: path[step - 1]}
            for role, other in seen.items():
                offset = roads.points[other] - roads.points[cell]
                watched[route, step, role] = view.index(tuple(offset))
    return watched
