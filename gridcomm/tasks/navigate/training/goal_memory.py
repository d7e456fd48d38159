"""A hand-made memory: where an agent can be, and where the goals lie that it has seen."""

import numpy as np

from gridcomm.common.arrays import Array, select_rows
from gridcomm.common.jit import kernel
from gridcomm.engine import Config
from gridcomm.tasks.grid.walking import offset_of
from gridcomm.tasks.navigate.beliefs import BeliefTracker
from gridcomm.tasks.navigate.rules import NavigateRules
from gridcomm.teams import spec_of
from gridcomm.worlds.base import Column

_PER_GOAL = [(0, 1), (-1, 1), (-1, 1), (-1, 1), (-1, 1)]


def goal_columns(config: Config) -> list[Column]:
    """The columns of `GoalMemory.readings`."""
    rules = config.rules_as(NavigateRules)
    blind = all(column.group != "position" for column in rules.frame_columns())
    bounds = _PER_GOAL * rules.n_agents
    if blind:
        bounds += [(0, rules.size - 1)] * 4
    return [Column("reckoning", "reading", *pair) for pair in bounds]


class GoalMemory:
    """A `BeliefTracker`'s estimates from an agent's own frames and moves, as a network's inputs.

    Attributes:
        bounds: (batch, agents, 2, 2): the least and the most that x and y can be after the move.
        learned: (batch, agents): the number of rows and columns that the last step ruled out.
        readings: (batch, agents, ...). For each goal: whether it is known, the signs of dx and dy,
            and both as shares of the grid. Then, if the frame has no position, the bounds.
            A move that a wall may have stopped counts as made, until the next frame is in.
    """

    def __init__(self, batch: int, agents: int, config: Config) -> None:
        self.size = config.rules_as(NavigateRules).size
        self.beliefs = BeliefTracker(spec_of(config))
        self.beliefs.allocate(batch * agents)
        self.moves = np.zeros(batch * agents, np.int64)
        self.fresh = np.ones((batch, agents), np.bool_)
        self.bounds = np.zeros((batch, agents, 2, 2), np.int64)
        self.learned = np.zeros((batch, agents), np.int64)
        self.readings = np.zeros((batch, agents, len(goal_columns(config))), np.float32)
        self.read(np.ones(batch, np.bool_))

    def select(self, rows: Array) -> None:
        each = np.arange(len(self.moves)).reshape(self.fresh.shape)[rows].ravel()
        self.beliefs.select(each)
        self.moves = self.moves[each]
        select_rows(self, rows, "fresh", "bounds", "learned", "readings")

    def read(self, first: Array) -> Array:
        if first.any():
            self.fresh[first], self.readings[first] = True, 0
            self.bounds[first] = 0, self.size - 1
            if self.beliefs.blind:
                self.readings[first, :, -4:] = (0, self.size - 1) * 2
        return self.readings

    def update(self, frames: Array, moves: Array) -> None:
        """Take in `frames` (batch, agents, D), then follow the `moves` chosen on it."""
        beliefs, seats = self.beliefs, len(self.moves)
        beliefs.update(frames.reshape(seats, -1), self.fresh.ravel(), self.moves)
        self.moves[:], self.fresh[:] = moves.ravel(), False
        bounds, readings = self.bounds.reshape(seats, 2, 2), self.readings.reshape(seats, -1)
        known = beliefs.bounds, beliefs.offsets, beliefs.counts
        _follow(self.moves, self.size, *known, bounds, readings, self.learned.reshape(seats))

    def uncertainty(self) -> Array:
        """(batch, agents): 0 once an agent knows where it is."""
        spans = self.bounds[..., 1] - self.bounds[..., 0]
        return spans[..., 0] + spans[..., 1]


@kernel
def _follow(
    moves: Array,
    size: int,
    before: Array,
    offsets: Array,
    counts: Array,
    bounds: Array,
    readings: Array,
    learned: Array,
) -> None:
    """Apply the chosen moves to the beliefs, and fill `bounds`, `readings` and `learned`."""
    goals = counts.shape[1]
    for seat in range(len(moves)):
        step, own = offset_of(moves[seat]), readings[seat]
        learned[seat] = 0
        for axis in range(2):
            moved, span = 0, bounds[seat, axis, 1] - bounds[seat, axis, 0]
            for end in range(2):
                bounds[seat, axis, end] = min(
                    max(before[seat, axis, end] + step[axis], 0), size - 1
                )
                if bounds[seat, axis, end] != before[seat, axis, end]:
                    moved = step[axis]
                if len(own) > 5 * goals:
                    own[5 * goals + 2 * axis + end] = bounds[seat, axis, end]
            learned[seat] += span - (bounds[seat, axis, 1] - bounds[seat, axis, 0])
            for goal in range(goals):
                known = counts[seat, goal] == 1
                away = (offsets[seat, goal, 0, axis] - moved) * known
                own[5 * goal] = known
                own[5 * goal + 1 + axis] = min(max(away, -1), 1)
                own[5 * goal + 3 + axis] = min(max(away / (size - 1), -1), 1)
