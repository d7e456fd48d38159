"""The options and the world of Predator-Prey."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np
from annotated_types import Interval

from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.common.jit import inline, kernel
from gridcomm.tasks.grid.kernels import place
from gridcomm.tasks.grid.rules import GridRules, check_cells
from gridcomm.tasks.grid.sight import MAX_VISION, count_columns
from gridcomm.tasks.grid.walking import offset_of
from gridcomm.worlds.base import MAX_AGENTS, MAX_STEPS, Column, Moves, Rules

MAX_SIZE = 128
STEP_REWARD, PREY_REWARD = -0.05, 0.05


@dataclass(frozen=True, kw_only=True)
class PredatorPreyRules(Rules):
    """Only under the `mixed` rewards does an episode end when all are on the prey."""

    size: Annotated[int, Interval(ge=2, le=MAX_SIZE)] = 10
    n_agents: Annotated[int, Interval(ge=2, le=MAX_AGENTS)] = 5
    max_steps: Annotated[int, Interval(ge=1, le=MAX_STEPS)] = 40
    vision: Annotated[int, Interval(ge=0, le=MAX_VISION)] = 1
    mode: Literal["mixed", "cooperative", "competitive"] = "mixed"

    moves: ClassVar[Moves] = GridRules.moves
    stable_labels = True

    def __post_init__(self) -> None:
        checks.fields(self)
        if self.n_agents >= self.size**2:
            raise ValueError(
                f"n_agents={self.n_agents} needs {self.n_agents + 1} distinct cells for the "
                f"predators and the prey, but size={self.size} has {self.size**2}"
            )

    @property
    def provides(self) -> tuple[str, ...]:  # type: ignore[override]
        return () if self.mode == "mixed" else ("terminated",)

    @property
    def has_success(self) -> bool:  # type: ignore[override]
        return self.mode != "competitive"

    @property
    def judged_by_steps(self) -> bool:  # type: ignore[override]
        return self.mode == "mixed"

    def frame_columns(self) -> list[Column]:
        reach = self.vision
        return [
            *self._cell("position"),
            Column("prey", "seen", 0, 1),
            *(Column("prey", part, -reach, reach) for part in ("dx", "dy") if reach),
            *count_columns("predators", reach, self.n_agents),
        ]

    def state_columns(self) -> list[Column]:
        things = [*(f"predator_{seat}" for seat in range(self.n_agents)), "prey"]
        return [column for thing in things for column in self._cell(thing)]

    def check_start(self, agents: Array, goals: Array) -> None:
        check_cells(self.size, agents, goals)

    def return_range(self) -> tuple[float, float]:
        return self.max_steps * STEP_REWARD, self.max_steps * float(self.prey_rewards().max())

    def prey_rewards(self) -> Array:
        """What each predator on the prey gets, if there are 1, 2, … n_agents of them."""
        count = np.arange(1, self.n_agents + 1)
        shares = {"mixed": 0 * count, "cooperative": count, "competitive": 1 / count}
        return PREY_REWARD * shares[self.mode]

    def build(self, num_envs: int) -> "PredatorPreyWorld":
        return PredatorPreyWorld(self, num_envs)

    def _cell(self, group: str) -> list[Column]:
        return [Column(group, axis, 0, self.size - 1, categorical=True) for axis in "xy"]


class PredatorPreyWorld:
    """`agents` (batch, n, 2) and `goals` (batch, 1, 2), the prey, are cells as (x, y)."""

    def __init__(self, rules: PredatorPreyRules, num_envs: int) -> None:
        self.rules = rules
        self._prey_rewards = rules.prey_rewards()
        self.agents = np.zeros((num_envs, rules.n_agents, 2), np.int32)
        self.goals = np.zeros((num_envs, 1, 2), np.int32)
        self.terminated = np.zeros(num_envs, np.bool_)

    def reset(self, rows: Array, keys: Array) -> None:
        place(rows, keys, self.rules.size, self.agents, self.goals)

    def step(
        self, actions: Array, keys: Array, steps: Array, rewards: Array, success: Array
    ) -> None:
        size, prey_rewards = self.rules.size, self._prey_rewards
        _step(actions, size, prey_rewards, self.agents, self.goals, rewards, success)
        success &= self.rules.has_success

    def observe(self, rows: Array, obs: Array) -> None:
        _observe(rows, self.rules.vision, self.agents, self.goals, obs)

    def state(self) -> Array:
        cells = np.concatenate([self.agents, self.goals], axis=1, dtype=np.float32)
        return cells.reshape(len(cells), -1)

    def metrics(self) -> dict[str, Array]:
        """The share of the predators that are on the prey."""
        return {"on_prey": (self.agents == self.goals).all(axis=2).mean(axis=1)}


@inline
def _on_prey(at: Array, prey: Array) -> bool:
    return (at[0] == prey[0]) & (at[1] == prey[1])


@kernel
def _step(
    actions: Array,
    size: int,
    prey_rewards: Array,
    agents: Array,
    goals: Array,
    rewards: Array,
    success: Array,
) -> None:
    batch, n, _ = agents.shape
    for row in range(batch):
        prey, arrived = goals[row, 0], 0
        for seat in range(n):
            at = agents[row, seat]
            if not _on_prey(at, prey):
                dx, dy = offset_of(int(actions[row, seat, 0]))
                at[0], at[1] = min(max(at[0] + dx, 0), size - 1), min(max(at[1] + dy, 0), size - 1)
            arrived += _on_prey(at, prey)
        for seat in range(n):
            there = _on_prey(agents[row, seat], prey)
            rewards[row, seat] += prey_rewards[arrived - 1] if there else STEP_REWARD
        success[row] = arrived == n


@kernel
def _observe(rows: Array, vision: int, agents: Array, goals: Array, obs: Array) -> None:
    n, side = agents.shape[1], 2 * vision + 1
    centre = (5 if vision else 3) + side * side // 2
    for row in rows:
        for seat in range(n):
            frame, x, y = obs[row, seat], agents[row, seat, 0], agents[row, seat, 1]
            frame[0], frame[1] = x, y
            dx, dy = goals[row, 0, 0] - x, goals[row, 0, 1] - y
            if max(abs(dx), abs(dy)) <= vision:
                frame[2] = 1
                if vision:
                    frame[3], frame[4] = dx, dy
            for other in range(n):
                dx, dy = agents[row, other, 0] - x, agents[row, other, 1] - y
                if max(abs(dx), abs(dy)) <= vision:
                    frame[centre + dy * side + dx] += 1
