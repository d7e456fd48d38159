"""The options and the state that every grid task has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

import numpy as np
from annotated_types import Interval

from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.tasks.grid import kernels
from gridcomm.worlds.base import MAX_AGENTS, MAX_STEPS, Column, Moves, Rules

MAX_SIZE = 1024


def check_cells(size: int, agents: Array, goals: Array) -> None:
    cells = np.concatenate([agents, goals])
    for x, y in cells:
        if not (x % 1 == y % 1 == 0 and 0 <= x < size and 0 <= y < size):
            raise ValueError(f"({x:g}, {y:g}) is not a cell of a {size}×{size} grid")
    if len(np.unique(cells, axis=0)) < len(cells):
        raise ValueError("agents and goals must start on distinct cells")


@dataclass(frozen=True, kw_only=True)
class GridRules(Rules):
    size: Annotated[int, Interval(ge=2, le=MAX_SIZE)] = 10
    n_agents: Annotated[int, Interval(ge=2, le=MAX_AGENTS)] = 2
    max_steps: Annotated[int, Interval(ge=1, le=MAX_STEPS)] = 200
    slip: Annotated[float, Interval(ge=0, le=1)] = 0.0
    shaping: Annotated[float, Interval(ge=0, le=1000)] = 0.0

    moves: ClassVar[Moves] = Moves(("stay", "up", "down", "left", "right"), discrete=True)
    compared_by = ("return",)  # success alone does not show the steps that messages save
    aids_off: ClassVar[Mapping[str, Any]] = {"shaping": 0.0}
    worst_reward: ClassVar[float] = kernels.STEP_REWARD

    def __post_init__(self) -> None:
        checks.fields(self)
        if 2 * self.n_agents > self.size**2:
            raise ValueError(
                f"n_agents={self.n_agents} needs {2 * self.n_agents} distinct cells for agents and "
                f"goals, but size={self.size} has {self.size**2}"
            )

    @abstractmethod
    def build(self, num_envs: int) -> "GridWorld": ...

    def state_columns(self) -> list[Column]:
        things = [f"{kind}_{i}" for kind in ("agent", "goal") for i in range(self.n_agents)]
        return [column for thing in things for column in self._cell(thing)]

    def check_start(self, agents: Array, goals: Array) -> None:
        check_cells(self.size, agents, goals)

    def return_range(self) -> tuple[float, float] | None:
        if self.shaping:
            return None
        return self.max_steps * self.worst_reward, kernels.SUCCESS_REWARD + kernels.STEP_REWARD

    def _cell(self, group: str) -> list[Column]:
        return [Column(group, axis, 0, self.size - 1) for axis in "xy"]


class GridWorld(ABC):
    """What the grid tasks share. `agents` and `goals` are (batch, n, 2) cells, as (x, y)."""

    assigned: ClassVar[bool]
    """Whether agent i must stand on goal i. Otherwise any agent may cover any goal."""

    def __init__(self, rules: GridRules, num_envs: int) -> None:
        self.rules = rules
        self.agents = np.zeros((num_envs, rules.n_agents, 2), np.int32)
        self.goals = np.zeros_like(self.agents)
        self._matched = np.zeros((2, rules.n_agents), np.bool_)

    def reset(self, rows: Array, keys: Array) -> None:
        kernels.place(rows, keys, self.rules.size, self.agents, self.goals)

    def step(
        self, actions: Array, keys: Array, steps: Array, rewards: Array, success: Array
    ) -> None:
        rules, agents, goals = self.rules, self.agents, self.goals
        if rules.shaping:  # progress is the distance before the move less the distance after it
            self._reward_distance(rules.shaping, rewards)
        kernels.move(actions, keys, steps, rules.size, rules.slip, agents)
        if rules.shaping:
            self._reward_distance(-rules.shaping, rewards)
        kernels.judge(agents, goals, self.assigned, self._judged(steps), rewards, success)

    @abstractmethod
    def observe(self, rows: Array, obs: Array) -> None: ...

    def state(self) -> Array:
        cells = np.concatenate([self.agents, self.goals], axis=1, dtype=np.float32)
        return cells.reshape(len(cells), -1)

    def _judged(self, steps: Array) -> Array | None:
        """The rows that can succeed on this step, if not all can."""
        return None

    def _reward_distance(self, rate: float, rewards: Array) -> None:
        kernels.reward_distance(
            self.agents, self.goals, self.assigned, rate, self._matched, rewards
        )
