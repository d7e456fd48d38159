"""The options and the world of the referential game."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Interval

from gridcomm.common import checks, streams
from gridcomm.common.arrays import Array
from gridcomm.common.jit import kernel
from gridcomm.worlds.base import MAX_STEPS, Column, Moves, Rules

SENDER, RECEIVER = range(2)
MAX_OBJECTS = 2**32


@dataclass(frozen=True, kw_only=True)
class ReferentialRules(Rules):
    """Only the receiver's move on the last step counts.

    An object's diagonal is the sum of its attributes, modulo `values`. Holding whole diagonals out
    leaves every value of every attribute equally common.

    Attributes:
        game: Name every attribute, or pick the object among `candidates`.
        held_out: How many diagonals, from 0, the split "train" leaves out.
    """

    n_agents: Annotated[int, Interval(ge=2, le=2)] = 2
    max_steps: Annotated[int, Interval(ge=1, le=MAX_STEPS)] = 2
    game: Literal["reconstruction", "discrimination"] = "reconstruction"
    attributes: Annotated[int, Interval(ge=1, le=32)] = 2
    values: Annotated[int, Interval(ge=2, le=128)] = 10
    candidates: Annotated[int, Interval(ge=2, le=64)] = 5
    split: Literal["train", "held_out", "all"] = "train"
    held_out: Annotated[int, Interval(ge=0)] = 1

    provides = ("terminated", "hears")
    stable_labels = True

    def __post_init__(self) -> None:
        checks.fields(self)
        least = 1 if self.split == "held_out" else 0
        checks.whole("held_out", self.held_out, least, self.values - 1)
        if self.values**self.attributes > MAX_OBJECTS:
            raise ValueError(
                f"{self.attributes} attributes of {self.values} values make more than "
                f"{MAX_OBJECTS:,} objects, which is the limit"
            )
        if self.shown > self.objects:
            raise ValueError(
                f"the split {self.split!r} has {self.objects} objects, too few for "
                f"{self.candidates} different candidates"
            )

    @property
    def shown(self) -> int:
        """The number of candidates that the receiver sees."""
        return self.candidates if self.game == "discrimination" else 0

    @property
    def diagonals(self) -> range:
        start = self.held_out if self.split == "train" else 0
        return range(start, self.held_out if self.split == "held_out" else self.values)

    @property
    def objects(self) -> int:
        """The number of objects in the split."""
        return len(self.diagonals) * self.values ** (self.attributes - 1)

    @property
    def moves(self) -> Moves:  # type: ignore[override]
        if self.shown:
            return Moves(tuple(f"candidate_{i}" for i in range(self.shown)), discrete=True)
        names = tuple(f"attribute_{i}" for i in range(self.attributes))
        return Moves(names, discrete=False, bounds=((0, self.values - 1),) * len(names), whole=True)

    def object_at(self, numbers: Array) -> Array:
        """(..., attributes): the split's objects, which are numbered from 0."""
        places = self.values ** np.arange(self.attributes)
        digits = np.asarray(numbers)[..., None] // places % self.values
        digits[..., -1] += self.diagonals.start - digits[..., :-1].sum(axis=-1)
        return digits % self.values

    def number_of(self, objects: Array) -> Array:
        """The inverse of `object_at`."""
        digits = objects.astype(np.int64)
        digits[..., -1] = digits.sum(axis=-1) % self.values - self.diagonals.start
        return digits @ self.values ** np.arange(self.attributes)

    def frame_columns(self) -> list[Column]:
        turn = [Column("role", "receiver", 0, 1), Column("step", "last", 0, 1)]
        return turn + self._object_columns()

    def state_columns(self) -> list[Column]:
        answer = [Column("answer", "given", 0, 1)]
        highs = [self.shown - 1] if self.shown else [self.values - 1] * self.attributes
        answer += [Column("answer", str(i), 0, high, True) for i, high in enumerate(highs)]
        return self._object_columns() + answer

    def splits(self) -> dict[str, dict[str, Any]]:
        names = ("train", "held_out") if self.held_out and self.split != "all" else ()
        return {name: {"split": name, "held_out": self.held_out} for name in names}

    def silent_ceiling(self) -> float | None:
        ceiling = self.channel_ceiling(1)
        return ceiling if ceiling < 1 else None

    def channel_ceiling(self, inbox_values: float) -> float:
        return min(1.0, inbox_values / (self.shown or self.objects))

    def return_range(self) -> tuple[float, float]:
        return 0, 1

    def build(self, num_envs: int) -> "ReferentialWorld":
        return ReferentialWorld(self, num_envs)

    def _object_columns(self) -> list[Column]:
        return [
            Column(group, str(attribute), 0, self.values - 1, categorical=True)
            for group in ["object", *(f"candidate_{i}" for i in range(self.shown))]
            for attribute in range(self.attributes)
        ]


class ReferentialWorld:
    """`solution` is the move that wins: the `object` itself, or its place among `candidates`."""

    def __init__(self, rules: ReferentialRules, num_envs: int) -> None:
        self.rules = rules
        self.object = np.zeros((num_envs, rules.attributes), np.int64)
        self.candidates = np.zeros((num_envs, rules.shown * rules.attributes), np.int64)
        self.solution = np.zeros((num_envs, rules.moves.width), np.int64)
        self.answer = np.zeros_like(self.solution)
        self.step_count = np.zeros(num_envs, np.int64)
        self.terminated = np.zeros(num_envs, np.bool_)
        self.hears = np.zeros((num_envs, 2, 2), np.bool_)
        self.hears[:, RECEIVER, SENDER] = True

    def reset(self, rows: Array, keys: Array) -> None:
        rules = self.rules
        numbers = np.zeros((len(rows), rules.shown or 1), np.int64)
        places = np.zeros(len(rows), np.int64)
        _draw(rows, keys, rules.objects, numbers, places)
        drawn = rules.object_at(numbers)
        self.object[rows] = drawn[np.arange(len(rows)), places]
        if rules.shown:
            self.candidates[rows] = drawn.reshape(len(rows), self.candidates.shape[1])
        self.solution[rows] = places[:, None] if rules.shown else self.object[rows]
        self.answer[rows] = self.step_count[rows] = self.terminated[rows] = 0

    def step(
        self, actions: Array, keys: Array, steps: Array, rewards: Array, success: Array
    ) -> None:
        np.add(steps, 1, out=self.step_count)
        np.greater_equal(self.step_count, self.rules.max_steps, out=self.terminated)
        _judge(actions, self.terminated, self.solution, self.answer, rewards, success)

    def observe(self, rows: Array, obs: Array) -> None:
        _observe(rows, self.step_count, self.rules.max_steps, self.object, self.candidates, obs)

    def state(self) -> Array:
        parts = self.object, self.candidates, self.terminated[:, None], self.answer
        return np.concatenate(parts, axis=1, dtype=np.float32)


@kernel
def _draw(rows: Array, keys: Array, objects: int, numbers: Array, places: Array) -> None:
    """Draw the `numbers` of distinct objects, and the place among them of the sender's object."""
    for index, row in enumerate(rows):
        key, drawn, draws = streams.branch(keys[row], streams.START), 0, 0
        places[index] = streams.below(key, 0, numbers.shape[1])
        while drawn < numbers.shape[1]:
            draws += 1
            numbers[index, drawn], new = streams.below(key, draws, objects), True
            for earlier in range(drawn):
                new = new and numbers[index, earlier] != numbers[index, drawn]
            drawn += new


@kernel
def _judge(
    actions: Array, last: Array, solution: Array, answer: Array, rewards: Array, success: Array
) -> None:
    batch, parts = solution.shape
    for row in range(batch):
        if last[row]:
            right = 0
            for part in range(parts):
                answer[row, part] = actions[row, RECEIVER, part]
                right += answer[row, part] == solution[row, part]
            rewards[row], success[row] = right / parts, right == parts


@kernel
def _observe(
    rows: Array, steps: Array, max_steps: int, object: Array, candidates: Array, obs: Array
) -> None:
    attributes = object.shape[1]
    for row in rows:
        obs[row, RECEIVER, 0] = 1
        obs[row, SENDER, 1] = obs[row, RECEIVER, 1] = steps[row] + 1 >= max_steps
        for column in range(attributes):
            obs[row, SENDER, 2 + column] = object[row, column]
        for column in range(candidates.shape[1]):
            obs[row, RECEIVER, 2 + attributes + column] = candidates[row, column]
