"""The options and the world of Forced, and of Forced-Final."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Interval

from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.common.jit import kernel
from gridcomm.tasks.grid.kernels import SUCCESS_REWARD
from gridcomm.tasks.grid.rules import MAX_SIZE, GridRules, GridWorld
from gridcomm.worlds.base import MAX_STEPS, Column


@dataclass(frozen=True, kw_only=True)
class ForcedRules(GridRules):
    """Reach your own goal, which only a teammate sees. `max_steps` defaults to 2·size."""

    max_steps: Annotated[int, Interval(ge=1, le=MAX_STEPS)] = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.max_steps is None:
            checks.settle(self, max_steps=2 * checks.whole("size", self.size, 2, MAX_SIZE))
        super().__post_init__()

    def frame_columns(self) -> list[Column]:
        return self._cell("position") + self._cell("teammate_goal")

    def silent_ceiling(self) -> float | None:
        ceiling = self.channel_ceiling(1)
        return ceiling if ceiling < 1 else None

    def channel_ceiling(self, inbox_values: float) -> float:
        return min(1.0, inbox_values * self.judged_steps / (self.size**2 - 2 * self.n_agents + 1))

    @property
    def judged_steps(self) -> int:
        return self.max_steps

    def build(self, num_envs: int) -> GridWorld:
        return ForcedWorld(self, num_envs)


@dataclass(frozen=True, kw_only=True)
class ForcedFinalRules(ForcedRules):
    """Forced, judged on its last step alone."""

    provides = ("terminated",)

    @property
    def judged_steps(self) -> int:
        return 1

    def return_range(self) -> tuple[float, float] | None:
        span = super().return_range()
        return span and (span[0], span[0] + SUCCESS_REWARD)

    def build(self, num_envs: int) -> GridWorld:
        return ForcedFinalWorld(self, num_envs)


class ForcedWorld(GridWorld):
    assigned = True

    def observe(self, rows: Array, obs: Array) -> None:
        _observe(rows, self.agents, self.goals, obs)


class ForcedFinalWorld(ForcedWorld):
    def __init__(self, rules: GridRules, num_envs: int) -> None:
        super().__init__(rules, num_envs)
        self.terminated = np.zeros(num_envs, np.bool_)

    def reset(self, rows: Array, keys: Array) -> None:
        super().reset(rows, keys)
        self.terminated[rows] = False

    def _judged(self, steps: Array) -> Array:
        return np.greater_equal(steps, self.rules.max_steps - 1, out=self.terminated)


@kernel
def _observe(rows: Array, agents: Array, goals: Array, obs: Array) -> None:
    n = agents.shape[1]
    for row in rows:
        for agent in range(n):
            shown = agent + 1 if agent + 1 < n else 0
            obs[row, agent, 0], obs[row, agent, 1] = agents[row, agent, 0], agents[row, agent, 1]
            obs[row, agent, 2], obs[row, agent, 3] = goals[row, shown, 0], goals[row, shown, 1]
