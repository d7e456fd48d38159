"""What the engine needs from a task's rules."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol

from gridcomm.common.arrays import Array

MAX_AGENTS = 64
MAX_STEPS = 100_000

MASK = "action_mask"
"""The group of a frame's columns that holds 1 for each move that is allowed."""
ACTIVE = "active"
"""The group that the engine adds where seats can be inactive: 1 for an active seat."""
TALK_ROUND = "talk_round"
"""The group that the engine adds for talk rounds: the next one, from 1, or 0 before a move."""


class Column(NamedTuple):
    """One number of a frame or of the state, such as part "dx" of group "goal_0".

    A `categorical` column holds whole numbers that are labels, with no order or distance.
    """

    group: str
    part: str
    low: float
    high: float
    categorical: bool = False

    @property
    def name(self) -> str:
        return f"{self.group}.{self.part}"


class Moves(NamedTuple):
    """An agent picks one of `names` if `discrete`, and otherwise a number for each.

    The numbers are forces in [0, 1], unless `bounds` gives each its (low, high). With `whole`, they
    are whole numbers from 0.
    """

    names: tuple[str, ...]
    discrete: bool
    bounds: tuple[tuple[float, float], ...] = ()
    whole: bool = False

    @property
    def width(self) -> int:
        return 1 if self.discrete else len(self.names)


class Seat(NamedTuple):
    """What one seat sees and does, in a task whose seats have spaces of their own."""

    frame_columns: Sequence[Column]
    moves: Moves


class World(Protocol):
    """A batch of episodes under one set of rules. Methods work in place.

    `keys` (batch,) uint64 holds each row's random key for its episode, and `steps` (batch,) the
    steps that the episode has taken. `rows` lists the rows to work on.

    A world may have `agents`, (batch, n_agents, 2) positions that a channel's `range` is measured
    between, and `goals`, (batch, n_goals, 2). If it has `rules`, they follow a change of
    `max_steps`. It also has the arrays that `Rules.provides` names, which `reset` and `step` keep
    current:

    - `terminated` (batch,) bool: the episodes that end. `success` then ends nothing, and counts
      only on an episode's last step.
    - `truncated` (batch,) bool: the episodes that the world cuts short.
    - `active` (batch, n) bool: the occupied seats. `step` must ignore the others' moves.
    - `replaced` (batch, n) bool: the active seats whose occupant changed within the last step.
    - `hears` (batch, listener, speaker) bool: who hears the messages of the last step.
    - `senders` (batch, listener, n - 1) int: whose message goes in each inbox slot, or -1.
    - `moving` (batch,) bool, which the engine writes: `step` must leave the other rows alone, as
      they are in a talk round. Without it, the engine restores them in the world's arrays.

    A world may have a method `metrics()`, which returns a dict of (batch,) arrays. A report
    averages their values on each episode's last step.
    """

    def reset(self, rows: Array, keys: Array) -> None:
        """Draw new starts."""

    def step(
        self, actions: Array, keys: Array, steps: Array, rewards: Array, success: Array
    ) -> None:
        """Play the moves that lead `actions` (batch, n, A). A discrete move is `actions[..., 0]`.

        Fill `rewards` (batch, n) and `success` (batch,) bool.
        """

    def observe(self, rows: Array, obs: Array) -> None:
        """Write each agent's frame at the start of `obs` (batch, n, D), which holds zeros."""

    def state(self) -> Array:
        """A fresh (batch, S) float32 array, in the order of `Rules.state_columns`."""


@dataclass(frozen=True, kw_only=True)
class Rules(ABC):
    """A task's options, checked when built. Its fields are the option names."""

    n_agents: int
    max_steps: int

    moves: ClassVar[Moves]
    """The same for every seat. Like `has_success` and `provides`, it may be a property."""
    provides: ClassVar[Collection[str]] = ()
    """The names of the optional arrays that the `World` has."""
    has_success: ClassVar[bool] = True
    judged_by_steps: ClassVar[bool] = False
    """Whether tables compare teams by mean episode length, fewer steps being better."""
    compared_by: ClassVar[tuple[str, ...]] = ()
    """A report compares a team with silence by the product of these, each "success", "return" or
    a metric for which more is better. If it is empty, the report uses the measure of the tables."""
    other_silent_teams: ClassVar[Mapping[str, str]] = {}
    """Further silent scripts for that comparison, as {name: "module:factory"}."""
    highest_return: ClassVar[float] = math.inf
    """No return is higher. It limits the intervals of a task that has no `return_range`."""
    aids_off: ClassVar[Mapping[str, Any]] = {}
    """The values that switch the training aids off. Evaluation sets them."""
    observation_options: ClassVar[tuple[str, ...]] = ()
    """The options that change what a frame means. A trained team refuses other values of them."""
    stable_labels: ClassVar[bool] = False
    """Whether a categorical column's labels mean the same when an option changes their number.
    If not, a trained team refuses such a change."""

    @abstractmethod
    def frame_columns(self) -> list[Column]:
        """What one agent sees on one step."""

    @abstractmethod
    def state_columns(self) -> list[Column]:
        """Everything that there is to see."""

    @abstractmethod
    def build(self, num_envs: int) -> World: ...

    def seat_spaces(self) -> Sequence[Seat] | None:
        """A wrapped game's own spaces, which `frame_columns` and `moves` are padded to hold.

        The engine then adds no `active` column.
        """
        return None

    def conventions(self) -> dict[str, Any]:
        """The settings that give frames and moves their meaning. A trained team needs the same."""
        found = {name: getattr(self, name) for name in self.observation_options}
        found["set of moves"] = self.moves.names
        if self.moves.bounds:
            found["range of moves"] = self.moves.bounds
        for column in self.frame_columns():
            if column.categorical and not self.stable_labels:
                found[f"range of the labels in {column.name}"] = column.low, column.high
        return found

    def why_unheard(self, *, delay: int, talk_rounds: int, window: float) -> str | None:
        """Why these rules make every message useless on a channel with this timing, if they do.

        The trainer then refuses the channel. `window` is infinite if the channel has none.
        """
        return None

    def check_start(self, agents: Array, goals: Array) -> None:
        """Raise ValueError unless these finite (n_agents, 2) positions are a legal start."""
        raise ValueError("this task takes no chosen start")

    def splits(self) -> dict[str, dict[str, Any]]:
        """The options that play the "train" and the "held_out" episodes, if some are held out."""
        return {}

    def silent_ceiling(self) -> float | None:
        """A proven bound below 1 on the success rate of every silent team, if there is one."""
        return None

    def channel_ceiling(self, inbox_values: float) -> float | None:
        """A proven bound on the success rate of every team, if there is one. It may be 1.

        `inbox_values` counts the different things that one agent can hear in time to act on them,
        once the channel's random numbers are fixed. Links that the world closes are not counted.
        """
        return None

    def silent_return_ceiling(self) -> float | None:
        """A proven bound on the mean return of every silent team. It needs a `return_range`.

        The verdict rests on it where there is no `silent_ceiling`.
        """
        return None

    def return_range(self) -> tuple[float, float] | None:
        """The least and the most that an agent's rewards can sum to in an episode, if known.

        With it, a report's bounds on mean returns hold for any distribution.
        """
        return None
