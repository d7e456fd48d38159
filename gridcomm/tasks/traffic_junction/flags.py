"""Blind cars that hear only the `received` flags. scripts/traffic_flags.py fitted their rules."""

from typing import Any

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.common.jit import inline, kernel
from gridcomm.tasks.traffic_junction.kernels import BRAKE, GAS
from gridcomm.tasks.traffic_junction.planner import edges_of
from gridcomm.tasks.traffic_junction.roads import roads_of
from gridcomm.tasks.traffic_junction.rules import TrafficJunctionRules
from gridcomm.teams.protocol import Spec

# The index at which each group of one-hot features starts. CARS counts the flags, and OLDER those
# that have been on since this car arrived. A wave is a step on which a new flag appeared: WAVES
# counts them, and WAVE_AGO marks how long ago each was. RECENT crosses OLDER, AGE and WAVE_AGO.
BIAS, ROUTE, AGE, CARS, OLDER, WAVES, WAVE_AGO, RECENT, FEATURES = np.cumsum(
    [0, 1, 56, 32, 20, 20, 12, 16, 1024]
).tolist()
MOST_ACTIVE, MEMORY = 23, 4


@inline
def _count(bits: int) -> int:
    count = 0
    while bits:
        bits, count = bits & (bits - 1), count + 1
    return count


@inline
def features(route: int, flags: int, memory: Array, found: Array) -> int:
    """List a car's active features in `found`, and count them. `flags` is a set of bits."""
    age, before, older, waves = memory[0], memory[1], memory[2], memory[3]
    older = flags if age == 1 else older & flags  # a car's first inbox is empty
    waves = 2 * (waves % 2**60) + ((age > 1) & ((flags & ~before) != 0))
    found[0], found[1], found[2] = BIAS, ROUTE + route, AGE + min(age, 31)
    found[3], found[4] = CARS + _count(flags), OLDER + _count(older)
    found[5] = WAVES + min(_count(waves), 11)
    memory[0], memory[1], memory[2], memory[3] = age + 1, flags, older, waves
    found[6], count = RECENT + (min(_count(older), 3) * 16 + min(age, 15)) * 16 + waves % 16, 7
    for ago in range(RECENT - WAVE_AGO):
        found[count] = WAVE_AGO + ago
        count += waves >> ago & 1
    return count


class FlagReader:
    """Brakes if the `weights` (edges, features) of its place sum to more than 0.

    Its message is constant. It has no clock, and remembers only what its own car has heard.
    """

    def __init__(self, spec: Spec, weights: Array) -> None:
        name = spec.config.rules_as(TrafficJunctionRules).roads
        self.layout, self.roads, self.edges = spec.layout, roads_of(name), edges_of(name)
        where = self.layout.observation
        self.flags = [part.start for key, part in where.items() if key.startswith("received")]
        self.weights, self.memory = weights, np.zeros(0, np.int64)

    def act(self, obs: Array, first: Array) -> Any:
        if len(self.memory) != len(obs):
            self.memory = np.zeros((len(obs), MEMORY), np.int64)
        self.memory[first] = 0
        route, progress = self.roads.locate(obs)
        flags = (obs[:, self.flags] > 0) @ (1 << np.arange(len(self.flags)))
        scores, found = np.zeros(len(obs)), np.zeros(MOST_ACTIVE, np.int64)
        edges = self.edges.of[route, progress]
        _score(route, edges, flags, self.weights, self.memory, found, scores)
        return self.layout.pack(np.where(scores > 0, BRAKE, GAS))


@kernel
def _score(
    routes: Array,
    edges: Array,
    flags: Array,
    weights: Array,
    memory: Array,
    found: Array,
    scores: Array,
) -> None:
    for row in range(len(scores)):
        for index in range(features(routes[row], flags[row], memory[row], found)):
            scores[row] += weights[edges[row], found[index]]
