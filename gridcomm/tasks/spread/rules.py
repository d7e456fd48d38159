"""Spread, which is MPE's simple_spread with continuous moves: its options and its state."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Interval

from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.tasks.spread import kernels
from gridcomm.worlds.base import MAX_AGENTS, MAX_STEPS, Column, Moves, Rules

MAX_START = 100


@dataclass(frozen=True, kw_only=True)
class SpreadRules(Rules):
    """Put an agent on every landmark, without colliding. The landmarks are the world's goals.

    Attributes:
        local_ratio: The weight of an agent's own collisions; the goals' distances get the rest.
        see_teammates: Whether a frame ends with where the teammates are.
        blind_agents: How many agents, the last ones, see zeros in place of the goals.
    """

    n_agents: Annotated[int, Interval(ge=2, le=MAX_AGENTS)] = 3
    max_steps: Annotated[int, Interval(ge=1, le=MAX_STEPS)] = 25
    local_ratio: Annotated[float, Interval(ge=0, le=1)] = 0.5
    see_teammates: bool = True
    blind_agents: Annotated[int, Interval(ge=0)] = 0

    moves: ClassVar[Moves] = Moves(("left", "right", "down", "up"), discrete=False)
    has_success: ClassVar[bool] = False
    highest_return = 0.0
    observation_options: ClassVar[tuple[str, ...]] = ("see_teammates", "blind_agents")

    def __post_init__(self) -> None:
        checks.fields(self)
        checks.whole("blind_agents", self.blind_agents, 0, self.n_agents - 1)

    @property
    def sighted(self) -> int:
        """How many agents, the first ones, see the goals."""
        return self.n_agents - self.blind_agents

    def frame_columns(self) -> list[Column]:
        speed, reach = self._limits()
        things = [f"goal_{i}" for i in range(self.n_agents)]
        if self.see_teammates:
            things += [f"teammate_{i}" for i in range(self.n_agents - 1)]
        offsets = [column for thing in things for column in xy(thing, 2 * reach, "d")]
        return xy("velocity", speed) + xy("position", reach) + offsets

    def state_columns(self) -> list[Column]:
        speed, reach = self._limits()
        columns = []
        for i in range(self.n_agents):
            columns += xy(f"agent_{i}", reach) + xy(f"agent_{i}", speed, "v")
        for i in range(self.n_agents):
            columns += xy(f"goal_{i}", MAX_START)
        return columns

    def check_start(self, agents: Array, goals: Array) -> None:
        for x, y in np.concatenate([agents, goals]):
            if max(abs(x), abs(y)) > MAX_START:
                raise ValueError(f"a start lies within ±{MAX_START} on each axis, got ({x}, {y})")

    def why_unheard(self, *, delay: int, talk_rounds: int, window: float) -> str | None:
        return too_late_to_steer(self.max_steps, delay, talk_rounds)

    def build(self, num_envs: int) -> "SpreadWorld":
        return SpreadWorld(self, num_envs)

    def _limits(self) -> tuple[float, float]:
        """Bounds on a velocity and on a position. There are no walls, so they are very loose.

        They hold for any `max_steps`, which may be changed after the spaces have been built.
        """
        deepest = 2 * kernels.AGENT_RADIUS + kernels.CONTACT_MARGIN
        force = kernels.THRUST + (self.n_agents - 1) * kernels.CONTACT_FORCE * deepest
        speed = kernels.TIME_STEP * force / kernels.DAMPING
        return speed, MAX_START + MAX_STEPS * kernels.TIME_STEP * speed


def too_late_to_steer(max_steps: int, delay: int, talk_rounds: int) -> str | None:
    """A force first moves an agent one step later, so an episode's last move has no effect."""
    if delay + 2 > (max_steps - 1) * (talk_rounds + 1):
        return f"with delay {delay} and max_steps {max_steps}, a message comes too late to steer by"
    return None


def xy(group: str, limit: float, prefix: str = "") -> list[Column]:
    return [Column(group, prefix + axis, -limit, limit) for axis in "xy"]


class SpreadWorld:
    """`agents`, `goals` and `velocities` are (batch, n, 2) float64, as (x, y) with y upward."""

    def __init__(self, rules: SpreadRules, num_envs: int) -> None:
        self.rules = rules
        self.agents = np.zeros((num_envs, rules.n_agents, 2))
        self.goals = np.zeros_like(self.agents)
        self.velocities = np.zeros_like(self.agents)
        self._collisions = np.zeros(num_envs, np.int64)
        self._forces = np.zeros((rules.n_agents, 2))
        self._view = (rules.sighted, rules.see_teammates)

    def reset(self, rows: Array, keys: Array) -> None:
        kernels.place(rows, keys, self.agents, self.goals, self.velocities, self._collisions)

    def step(
        self, actions: Array, keys: Array, steps: Array, rewards: Array, success: Array
    ) -> None:
        kernels.move(actions, self._forces, self.agents, self.velocities)
        kernels.score(self.agents, self.goals, self.rules.local_ratio, self._collisions, rewards)

    def observe(self, rows: Array, obs: Array) -> None:
        kernels.observe(rows, self.agents, self.velocities, self.goals, *self._view, obs)

    def state(self) -> Array:
        parts = (np.concatenate([self.agents, self.velocities], axis=2), self.goals)
        return np.concatenate([part.reshape(len(part), -1) for part in parts], 1, dtype=np.float32)

    def metrics(self) -> dict[str, Array]:
        """The share of goals now covered, and the mean number of collisions so far per agent."""
        covered = np.zeros(self.goals.shape[:2], np.bool_)
        kernels.find_covered(self.agents, self.goals, covered)
        return {
            "coverage": covered.mean(axis=1),
            "collisions": self._collisions / self.rules.n_agents,
        }
