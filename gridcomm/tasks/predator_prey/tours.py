"""The silent script for the three sizes. scripts/prey_tours.py planned its tours."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.common.jit import inline, kernel
from gridcomm.tasks.grid.kernels import STAY
from gridcomm.tasks.grid.walking import offset_of, toward
from gridcomm.tasks.predator_prey.rules import PredatorPreyRules
from gridcomm.tasks.scripting import in_talk_round
from gridcomm.teams.protocol import Spec

_STEP, _START, _ROLE, _PREY_X, _PREY_Y = range(5)  # the columns of a predator's memory
_SEARCHING, _RETURNING, _GOING_TO_PREY, _FOLLOWING = range(4)


def path_of(rules: PredatorPreyRules) -> Path:
    name = f"{rules.size}-{rules.n_agents}-{rules.max_steps}-{rules.vision}.npz"
    return Path(__file__).with_name("plans") / name


@functools.cache
def _load(path: Path) -> tuple[Array, Array]:
    """The moves (seats, starts, steps), and the steps on which the predators meet."""
    with np.load(path) as plan:
        return plan["tours"], plan["meetings"]


class TouringPredator:
    """Walks the tour for its seat and start. With vision, the tours meet in the middle.

    A predator that has seen the prey comes to the next meeting, and stands one cell from the middle
    towards the prey. The others see it there, and follow it.
    """

    reuses_rows = True

    def __init__(self, spec: Spec, seat: int) -> None:
        self.layout, self.rules = spec.layout, spec.config.rules_as(PredatorPreyRules)
        tours, self.meetings = _load(path_of(self.rules))
        self.tours = tours[seat]
        self.memory = np.zeros(0, np.int64)

    def act(self, obs: Array, first: Array) -> Any:
        if len(self.memory) != len(obs):
            self.memory = np.zeros((len(obs), 5), np.int64)
        self.memory[first] = 0
        where, moves = self.layout.observation, np.full(len(obs), STAY)
        rows = np.flatnonzero(~in_talk_round(self.layout, obs))
        at, prey, others = (
            obs[:, where[key]].astype(np.int64) for key in ("position", "prey", "predators")
        )
        _act(rows, at, prey, others, self.rules.size, self.tours, self.meetings, self.memory, moves)
        return self.layout.pack(moves)


@inline
def _steps_around(x: int, y: int, u: int, v: int) -> int:
    """The steps from (x, y) to (u, v) without stepping on the prey, which is at (0, 0)."""
    blocked = ((x == 0) & (u == 0) & (y * v < 0)) | ((y == 0) & (v == 0) & (x * u < 0))
    return abs(x - u) + abs(y - v) + 2 * blocked


@kernel
def _act(
    rows: Array,
    at: Array,
    prey: Array,
    predators: Array,
    size: int,
    tours: Array,
    meetings: Array,
    memory: Array,
    moves: Array,
) -> None:
    for row in rows:
        state, x, y, middle = memory[row], at[row, 0], at[row, 1], size // 2
        step, to_meeting = min(state[_STEP], tours.shape[1] - 1), -1
        state[_STEP] += 1
        if step == 0:
            state[_START] = x * size + y
        moves[row] = tours[state[_START], step]
        for meeting in meetings[::-1]:
            to_meeting = meeting - step if meeting >= step else to_meeting
        if prey.shape[1] > 1 and prey[row, 0] and state[_ROLE] != _GOING_TO_PREY:
            state[_ROLE] = _GOING_TO_PREY if state[_ROLE] == _FOLLOWING else _RETURNING
            state[_PREY_X], state[_PREY_Y] = x + prey[row, 1], y + prey[row, 2]
        x, y = x - state[_PREY_X], y - state[_PREY_Y]  # from here on, the prey is at (0, 0)
        if state[_ROLE] == _RETURNING:  # head for the cell beside the middle, towards the prey
            u, v = middle - state[_PREY_X], middle - state[_PREY_Y]
            seen_from_middle = max(abs(u), abs(v)) <= 1
            dx, dy = offset_of(toward(-u, -v))
            u, v, best = u + dx, v + dy, to_meeting
            for move in range(5):
                dx, dy = offset_of(move)
                steps = _steps_around(x + dx, y + dy, u, v)
                if steps < best and (x + dx, y + dy) != (0, 0):
                    moves[row], best = move, steps
            if seen_from_middle or best == to_meeting:  # or it cannot get there any sooner
                state[_ROLE] = _GOING_TO_PREY
        if state[_ROLE] == _GOING_TO_PREY:
            moves[row] = toward(-x, -y)
        elif state[_ROLE] == _FOLLOWING or to_meeting == 0:
            for move in range(1, 5):
                dx, dy = offset_of(move)
                if predators[row, 4 + 3 * dy + dx]:
                    moves[row], state[_ROLE] = move, _FOLLOWING
