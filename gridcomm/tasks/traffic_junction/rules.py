"""The options and the world of Traffic Junction."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Interval

from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.tasks.grid.sight import MAX_VISION, count_columns
from gridcomm.tasks.traffic_junction import kernels
from gridcomm.tasks.traffic_junction.kernels import AGE, BRAKED, CELL, ROUTE
from gridcomm.tasks.traffic_junction.roads import RoadMap, roads_of
from gridcomm.worlds.base import MAX_AGENTS, MAX_STEPS, Column, Moves, Rules


@dataclass(frozen=True, kw_only=True)
class TrafficJunctionRules(Rules):
    """Cars come and go in `n_agents` seats. The episode succeeds if no two ever share a cell."""

    roads: RoadMap = "medium"
    n_agents: Annotated[int, Interval(ge=2, le=MAX_AGENTS)] = 10
    max_steps: Annotated[int, Interval(ge=1, le=MAX_STEPS)] = 40
    arrival_rate: Annotated[float, Interval(ge=0, le=1)] = 0.2
    vision: Annotated[int, Interval(ge=0, le=MAX_VISION)] = 0

    moves: ClassVar[Moves] = Moves(("gas", "brake"), discrete=True)
    provides = ("terminated", "active", "replaced")
    observation_options = ("roads",)
    # Success alone favours parked cars, and the return favours cars that never brake.
    compared_by = ("success", "delivered")
    other_silent_teams: ClassVar[Mapping[str, str]] = {
        name: f"gridcomm.tasks.traffic_junction.scripts:{name}"
        for name in ("never_brake", "silent_moving")
    }

    def __post_init__(self) -> None:
        checks.fields(self)

    def frame_columns(self) -> list[Column]:
        return [*self._car("car"), *count_columns("cars", self.vision, self.n_agents)]

    def state_columns(self) -> list[Column]:
        columns = []
        for car in (f"car_{seat}" for seat in range(self.n_agents)):
            columns += self._car(car)
            columns += [Column(car, "age", 0, self.max_steps), Column(car, "active", 0, 1)]
        return [*columns, Column("traffic", "safe", 0, 1)]

    def why_unheard(self, *, delay: int, talk_rounds: int, window: float) -> str | None:
        if not self.arrival_rate:
            return "with arrival_rate 0, there are no cars"
        first_step = talk_rounds + 1
        if window <= first_step or delay + 2 > (self.max_steps - 1) * first_step:
            return "the road is empty on the first step, and no later message arrives in time"
        return None

    def return_range(self) -> tuple[float, float]:
        steps = self.max_steps
        return steps * (kernels.COLLISION_REWARD + kernels.AGE_REWARD * (steps - 1) / 2), 0

    def build(self, num_envs: int) -> "TrafficJunctionWorld":
        return TrafficJunctionWorld(self, num_envs)

    def _car(self, group: str) -> list[Column]:
        roads = roads_of(self.roads)
        return [
            Column(group, "route", 0, len(roads.routes) - 1, categorical=True),
            Column(group, "cell", 0, len(roads.points) - 1, categorical=True),
            Column(group, "braked", 0, 1),
        ]


class TrafficJunctionWorld:
    """`cars` is (batch, n, 5), with the columns in `kernels`. `counts` is the cars on each cell."""

    def __init__(self, rules: TrafficJunctionRules, num_envs: int) -> None:
        self.rules = rules
        roads, seats = roads_of(rules.roads), (num_envs, rules.n_agents)
        self._roads, self._windows = roads, roads.windows(rules.vision)
        self.cars = np.zeros((*seats, 5), np.uint32)
        self.active = np.zeros(seats, np.bool_)
        self.replaced = np.zeros(seats, np.bool_)
        self.counts = np.zeros((num_envs, len(roads.points) + 1), np.uint8)
        self.delivered = np.zeros(num_envs, np.int64)
        self.collisions = np.zeros(num_envs, np.int64)
        self.terminated = np.zeros(num_envs, np.bool_)

    @property
    def agents(self) -> Array:
        return self._roads.points.take(self.cars[:, :, CELL], axis=0)

    def reset(self, rows: Array, keys: Array) -> None:
        self.cars[rows] = self.counts[rows] = self.delivered[rows] = self.collisions[rows] = 0
        self.active[rows] = self.replaced[rows] = False

    def step(
        self, actions: Array, keys: Array, steps: Array, rewards: Array, success: Array
    ) -> None:
        roads, cars, active, counts = self._roads, self.cars, self.active, self.counts
        rate = self.rules.arrival_rate
        kernels.drive(actions, roads.routes, cars, active, self.replaced, counts, self.delivered)
        kernels.arrive(keys, steps, rate, roads.entries, roads.routes, cars, active, counts)
        kernels.judge(cars, active, self.replaced, counts, self.collisions, rewards, success)

    def observe(self, rows: Array, obs: Array) -> None:
        kernels.observe(rows, self._windows, self.cars, self.counts, obs)

    def state(self) -> Array:
        cars = np.dstack([self.cars[:, :, [ROUTE, CELL, BRAKED, AGE]], self.active])
        parts = [cars.reshape(len(cars), -1), self.collisions[:, None] == 0]
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def metrics(self) -> dict[str, Array]:
        """The cars that have finished their routes, and the collision penalties so far."""
        return {"delivered": self.delivered.copy(), "collisions": self.collisions.copy()}
