"""The options and the world of Switch Riddle."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Interval

from gridcomm.common import checks, streams
from gridcomm.common.arrays import Array
from gridcomm.common.jit import kernel
from gridcomm.worlds.base import MAX_AGENTS, MAX_STEPS, Column, Moves, Rules

NOTHING, TELL = range(2)

# For each n_agents, over 4n − 6 days. scripts/switch_riddle_ceiling.py proves them.
_BEST_SILENT_RETURNS = {3: 390 / 3**6, 4: 599_448 / 4**10}


@dataclass(frozen=True, kw_only=True)
class SwitchRiddleRules(Rules):
    """Tell once all have been in the room. `max_steps`, the days, defaults to 4·n_agents − 6."""

    n_agents: Annotated[int, Interval(ge=3, le=MAX_AGENTS)] = 3
    max_steps: Annotated[int, Interval(ge=1, le=MAX_STEPS)] = None  # type: ignore[assignment]

    moves: ClassVar[Moves] = Moves(("nothing", "tell"), discrete=True)
    provides = ("terminated", "senders")

    def __post_init__(self) -> None:
        if self.max_steps is None:
            n = checks.whole("n_agents", self.n_agents, 3, MAX_AGENTS)
            checks.settle(self, max_steps=4 * n - 6)
        checks.fields(self)

    def frame_columns(self) -> list[Column]:
        return [Column("room", "inside", 0, 1)]

    def state_columns(self) -> list[Column]:
        visited = [Column("visited", str(seat), 0, 1) for seat in range(self.n_agents)]
        return [Column("room", "occupant", 0, self.n_agents - 1, categorical=True), *visited]

    def why_unheard(self, *, delay: int, talk_rounds: int, window: float) -> str | None:
        if delay > talk_rounds:
            return f"with delay {delay}, a message arrives after its listener has left the room"
        if window <= talk_rounds or self.max_steps == 1:
            return "nobody listens before the first day ends, and no later message is delivered"
        return None

    def silent_return_ceiling(self) -> float | None:
        in_time = self.max_steps <= 4 * self.n_agents - 6
        return _BEST_SILENT_RETURNS.get(self.n_agents) if in_time else None

    def return_range(self) -> tuple[float, float]:
        return -1, 1

    def build(self, num_envs: int) -> "SwitchRiddleWorld":
        return SwitchRiddleWorld(self.n_agents, num_envs)


class SwitchRiddleWorld:
    """`occupant` is the agent in the room today, and `visited` includes it.

    The agent that was in the room yesterday is the sender in the occupant's inbox slot 0.
    """

    def __init__(self, n_agents: int, num_envs: int) -> None:
        self.occupant = np.zeros(num_envs, np.int64)
        self.visited = np.zeros((num_envs, n_agents), np.bool_)
        self.terminated = np.zeros(num_envs, np.bool_)
        self.senders = np.full((num_envs, n_agents, n_agents - 1), -1)

    def reset(self, rows: Array, keys: Array) -> None:
        _reset(rows, keys, self.occupant, self.visited, self.senders)

    def step(
        self, actions: Array, keys: Array, steps: Array, rewards: Array, success: Array
    ) -> None:
        arrays = self.occupant, self.visited, self.senders, self.terminated
        _step(actions, keys, steps, *arrays, rewards, success)

    def observe(self, rows: Array, obs: Array) -> None:
        obs[rows, self.occupant[rows], 0] = 1

    def state(self) -> Array:
        return np.concatenate([self.occupant[:, None], self.visited], axis=1, dtype=np.float32)


@kernel
def _enter(row: int, day: int, keys: Array, occupant: Array, visited: Array) -> None:
    occupant[row] = streams.below(streams.branch(keys[row], streams.START), day, visited.shape[1])
    visited[row, occupant[row]] = True


@kernel
def _reset(rows: Array, keys: Array, occupant: Array, visited: Array, senders: Array) -> None:
    for row in rows:
        for seat in range(visited.shape[1]):
            visited[row, seat], senders[row, seat, 0] = False, -1
        _enter(row, 0, keys, occupant, visited)


@kernel
def _step(
    actions: Array,
    keys: Array,
    steps: Array,
    occupant: Array,
    visited: Array,
    senders: Array,
    terminated: Array,
    rewards: Array,
    success: Array,
) -> None:
    for row in range(len(occupant)):
        leaving = occupant[row]
        senders[row, leaving, 0] = -1
        terminated[row] = actions[row, leaving, 0] == TELL
        if terminated[row]:
            success[row] = visited[row].all()
            rewards[row] = 1 if success[row] else -1
        else:
            _enter(row, steps[row] + 1, keys, occupant, visited)
            senders[row, occupant[row], 0] = leaving
