"""The options and the world of MPE's simple_speaker_listener, with discrete moves."""

import itertools
import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Interval

from gridcomm.common import checks, streams
from gridcomm.common.arrays import Array
from gridcomm.common.jit import kernel
from gridcomm.tasks.spread.kernels import DAMPING, THRUST, TIME_STEP
from gridcomm.tasks.spread.rules import too_late_to_steer, xy
from gridcomm.worlds.base import MAX_STEPS, Column, Moves, Rules

SPEAKER, LISTENER = range(2)
STAY, LEFT, RIGHT, DOWN, UP = range(5)
LANDMARKS = 3

_DIM, _BRIGHT = 0.15, 0.65
_TOP_SPEED = THRUST * TIME_STEP / DAMPING
_FAR = 1e6  # there are no walls, and the networks treat so wide a range as unbounded


@dataclass(frozen=True, kw_only=True)
class SpeakerListenerRules(Rules):
    """Both agents lose the listener's squared distance to the goal, on every step."""

    n_agents: Annotated[int, Interval(ge=2, le=2)] = 2
    max_steps: Annotated[int, Interval(ge=1, le=MAX_STEPS)] = 25

    moves: ClassVar[Moves] = Moves(("stay", "left", "right", "down", "up"), discrete=True)
    provides = ("hears",)
    has_success: ClassVar[bool] = False

    def __post_init__(self) -> None:
        checks.fields(self)

    def frame_columns(self) -> list[Column]:
        columns = [Column("goal", colour, 0, _BRIGHT) for colour in ("red", "green", "blue")]
        columns += xy("velocity", _TOP_SPEED)
        for landmark in range(LANDMARKS):
            columns += xy(f"landmark_{landmark}", _FAR, "d")
        return columns

    def state_columns(self) -> list[Column]:
        columns = xy("speaker", 1) + xy("listener", _FAR) + xy("listener", _TOP_SPEED, "v")
        for landmark in range(LANDMARKS):
            columns += xy(f"landmark_{landmark}", 1)
        return [*columns, Column("goal", "landmark", 0, LANDMARKS - 1, categorical=True)]

    def silent_return_ceiling(self) -> float:
        """Minus the landmarks' variance and the least cost of reaching their centroid."""
        variance = 2 / 3 * (1 - 1 / LANDMARKS)
        # On one axis, the start's offset from the centroid is a sum of uniforms of these widths.
        gaps = _mean_square_excess([2, *[2 / LANDMARKS] * LANDMARKS], self._reach())
        return -float((variance + 2 * gaps).sum())

    def return_range(self) -> tuple[float, float]:
        """At worst the listener starts in the goal's opposite corner, and flees along one axis."""
        return -float(((2 + self._reach()) ** 2 + 2**2).sum()), 0

    def why_unheard(self, *, delay: int, talk_rounds: int, window: float) -> str | None:
        return too_late_to_steer(self.max_steps, delay, talk_rounds)

    def build(self, num_envs: int) -> "SpeakerListenerWorld":
        return SpeakerListenerWorld(num_envs)

    def _reach(self) -> Array:
        """The furthest that the listener can have gone after each step."""
        return np.cumsum(TIME_STEP * _TOP_SPEED * (1 - (1 - DAMPING) ** np.arange(self.max_steps)))


def _mean_square_excess(widths: list[float], limits: Array) -> Array:
    """E max(|X| − limit, 0)² in closed form, where X is a sum of centred uniforms."""
    power, total = 2 + len(widths), np.zeros_like(limits)
    for signs in itertools.product((1, -1), repeat=len(widths)):
        total += math.prod(signs) * np.maximum(np.dot(signs, widths) / 2 - limits, 0) ** power
    return 2 * total * 2 / (math.factorial(power) * math.prod(widths))


class SpeakerListenerWorld:
    """`goals` holds the landmarks, and `target` which one counts. y points upward."""

    def __init__(self, num_envs: int) -> None:
        self.agents = np.zeros((num_envs, 2, 2))
        self.goals = np.zeros((num_envs, LANDMARKS, 2))
        self.velocity = np.zeros((num_envs, 2))
        self.target = np.zeros(num_envs, np.int64)
        self.hears = np.zeros((num_envs, 2, 2), np.bool_)
        self.hears[:, LISTENER, SPEAKER] = True

    def reset(self, rows: Array, keys: Array) -> None:
        _reset(rows, keys, self.agents, self.velocity, self.goals, self.target)

    def step(
        self, actions: Array, keys: Array, steps: Array, rewards: Array, success: Array
    ) -> None:
        _step(actions, self.agents, self.velocity, self.goals, self.target, rewards)

    def observe(self, rows: Array, obs: Array) -> None:
        _observe(rows, self.agents, self.velocity, self.goals, self.target, obs)

    def state(self) -> Array:
        parts = self.agents, self.velocity, self.goals, self.target
        return np.concatenate([part.reshape(len(part), -1) for part in parts], 1, dtype=np.float32)

    def metrics(self) -> dict[str, Array]:
        """How far the listener now is from the goal."""
        goal = self.goals[np.arange(len(self.target)), self.target]
        return {"distance": np.linalg.norm(self.agents[:, LISTENER] - goal, axis=1)}


@kernel
def _reset(
    rows: Array, keys: Array, agents: Array, velocity: Array, goals: Array, target: Array
) -> None:
    for row in rows:
        key = streams.branch(keys[row], streams.START)
        target[row] = streams.below(key, 0, LANDMARKS)
        for axis in range(2):
            velocity[row, axis] = 0
            for seat in range(2):
                agents[row, seat, axis] = 2 * streams.uniform(key, 1 + 2 * seat + axis) - 1
            for landmark in range(LANDMARKS):
                goals[row, landmark, axis] = 2 * streams.uniform(key, 5 + 2 * landmark + axis) - 1


@kernel
def _step(
    actions: Array, agents: Array, velocity: Array, goals: Array, target: Array, rewards: Array
) -> None:
    """The position advances by the old velocity, so a push first moves it one step later."""
    for row in range(len(agents)):
        move, squared = actions[row, LISTENER, 0], 0.0
        for axis in range(2):
            push = int(move == RIGHT + 2 * axis) - int(move == LEFT + 2 * axis)
            agents[row, LISTENER, axis] += TIME_STEP * velocity[row, axis]
            velocity[row, axis] = (1 - DAMPING) * velocity[row, axis] + TIME_STEP * THRUST * push
            squared += (agents[row, LISTENER, axis] - goals[row, target[row], axis]) ** 2
        rewards[row, SPEAKER] = rewards[row, LISTENER] = -squared


@kernel
def _observe(
    rows: Array, agents: Array, velocity: Array, goals: Array, target: Array, obs: Array
) -> None:
    for row in rows:
        for landmark in range(LANDMARKS):
            obs[row, SPEAKER, landmark] = _BRIGHT if landmark == target[row] else _DIM
        for axis in range(2):
            obs[row, LISTENER, LANDMARKS + axis] = velocity[row, axis]
            for landmark in range(LANDMARKS):
                offset = goals[row, landmark, axis] - agents[row, LISTENER, axis]
                obs[row, LISTENER, LANDMARKS + 2 + 2 * landmark + axis] = offset
