"""Covering the goals of Navigate without messages."""

import math
from typing import Any

import numpy as np

from gridcomm.common.arrays import Array, select_rows
from gridcomm.common.jit import inline, kernel
from gridcomm.tasks.grid.kernels import STAY
from gridcomm.tasks.grid.walking import approach, match, toward, walk_to
from gridcomm.tasks.navigate.beliefs import BeliefTracker
from gridcomm.tasks.navigate.rules import NavigateRules
from gridcomm.tasks.navigate.scripts.sweeps import Sweep, one_lane, sweeps
from gridcomm.teams.protocol import Spec


class Sweeper:
    """Even seats sweep from one end of an agreed walk, and odd seats from the other.

    The walk ranks the cells. Seats 0 and 1 take the first goal from their ends, seats 2 and 3 the
    second, and so on. So no two take the same goal, and none has to find them all.

    Attributes:
        ticks: (batch,) the episode's steps, talk rounds included. `steps` leaves those out.
        progress: (batch,) the number of cells of the walk that the agent has visited.
        chosen: (batch,) the goal that the agent is heading for, or -1.
        rejected: (batch,) a goal that the agent has given up to its teammate, or -1.
    """

    reuses_rows = True
    per_row: tuple[str, ...] = ("ticks", "moves", "progress", "chosen", "rejected")
    """The arrays from which `act_on` drops finished episodes."""

    def __init__(self, spec: Spec, seat: int) -> None:
        self.rules, self.layout, self.seat = spec.config.rules_as(NavigateRules), spec.layout, seat
        self.beliefs = BeliefTracker(spec)
        size, sight = self.rules.size, self.rules.sight
        self.sweep = sweeps(size, sight, self.beliefs.blind)[seat % 2]
        self.corner = np.where(2 * self.sweep.path[0] >= size, 1, -1)
        self.can_rank_unlocated = one_lane(size, sight)
        self.restart_after = math.ceil(
            (3 * size + len(self.sweep.path)) / (1 - min(self.rules.slip, 0.9))
        )
        self.ticks_per_step = spec.config.max_ticks // self.rules.max_steps
        self.ticks = np.zeros(0, np.int64)

    def allocate(self, batch: int) -> None:
        self.beliefs.allocate(batch)
        self.ticks, self.moves, self.progress = np.zeros((3, batch), np.int64)
        self.chosen, self.rejected = np.zeros((2, batch), np.int64)

    def select(self, rows: Array) -> None:
        self.beliefs.select(rows)
        select_rows(self, rows, *self.per_row)

    def act_on(self, playing: Array, obs: Array, first: Array) -> Any:
        if len(obs) < len(self.ticks):
            self.select(playing[self.playing].nonzero()[0])
        self.playing: Array = playing
        return self.act(obs, first)

    def act(self, obs: Array, first: Array) -> Any:
        self.observe(obs, first)
        return self.layout.pack(self.walk(self.beliefs.goals, self.beliefs.counts == 1))

    def observe(self, obs: Array, first: Array) -> None:
        if not len(self.ticks):
            self.allocate(len(obs))
        self.ticks = np.where(first, 0, self.ticks + 1)
        self.steps = self.ticks // self.ticks_per_step
        moved, restart = self.ticks == self.steps * self.ticks_per_step, self.ticks == 0
        if self.beliefs.fallible:
            # If the episode outlasts a whole sweep, a belief is wrong. Of two agents, one keeps its
            # goal and the other looks for another. A larger team starts again.
            restart |= moved & (self.steps % self.restart_after == 0)
            if self.rules.n_agents == 2 and self.seat == 0:
                restart &= first | (self.chosen < 0)
            elif self.rules.n_agents == 2:
                self.rejected = np.where(restart & (self.chosen >= 0), self.chosen, self.rejected)
        self.rejected[first] = -1
        self.progress[restart] = 0
        if self.beliefs.fallible:  # keep the choice, since the beliefs behind it may drift
            self.chosen[restart] = -1
        else:
            self.chosen[:] = -1
        self.beliefs.update(obs, restart, np.where(moved, self.moves, STAY))

    def walk(self, goals: Array, known: Array) -> Array:
        """Sweep on, or head for this seat's goal among the `known` (batch, n) of `goals`."""
        beliefs = self.beliefs
        if beliefs.absolute:  # a goal that a whole sweep has missed must be at (0, 0)
            missing = ~known & (self.progress >= len(self.sweep.path))[:, None]
            goals, known = goals * ~missing[..., None], known | missing
        # Trust a partial sweep unless a goal is ambiguous, or an earlier sweep may have missed one.
        trust_sweep = (self.steps < self.restart_after) | (not beliefs.absolute)
        trust_sweep &= (beliefs.counts < 2).all(axis=1)
        located = beliefs.located
        follow(self.sweep.path, beliefs.at, located, self.progress, self.moves)
        seen = (beliefs.at, goals, known, located | self.can_rank_unlocated, trust_sweep)
        plan = (self.rejected, self.progress, self.chosen)
        _choose(self.sweep, self.seat // 2, seen, plan, self.moves)
        self.reduce_uncertainty(busy=self.chosen >= 0)
        return self.moves

    def reduce_uncertainty(self, busy: Array) -> None:
        """Unless `busy`, approach a goal whose place is ambiguous, or else walk into a corner."""
        if self.beliefs.blind:
            # Under slip the bounds cannot rule out a candidate place, so try each in turn.
            turns = self.steps // 3 * (self.rules.slip > 0)
            beliefs = (self.beliefs.bounds, self.beliefs.offsets, self.beliefs.counts)
            _reduce_uncertainty((~busy).nonzero()[0], beliefs, self.corner, turns, self.moves)


class Matcher:
    """Agents that see all goals and teammates each compute the oracle's matching."""

    reuses_rows = True

    def __init__(self, spec: Spec, seat: int) -> None:
        self.layout, self.seat = spec.layout, seat

    def act(self, obs: Array, first: Array) -> Any:
        at = obs[:, :2]
        things = obs[:, 2 : 2 + 3 * (2 * self.layout.n_agents - 1)].reshape(len(obs), -1, 3)
        goals, teammates = np.split(at[:, None] + things[..., :2], [self.layout.n_agents], axis=1)
        agents = np.insert(teammates, self.seat, at, axis=1)
        order = np.lexsort((goals[..., 1], goals[..., 0]))  # all seats must list the goals alike
        goals = np.take_along_axis(goals, order[..., None], axis=1)
        return self.layout.pack(walk_to(at, goals, match(agents, goals)[:, self.seat]))


@kernel
def follow(path: Array, at: Array, located: Array, progress: Array, moves: Array) -> None:
    """Move to the next cell of `path`, in a loop. `progress` counts the cells visited."""
    for row in range(len(moves)):
        if located[row]:
            cell = path[progress[row] % len(path)]
            progress[row] += at[row, 0] == cell[0] and at[row, 1] == cell[1]
            cell = path[progress[row] % len(path)]
            moves[row] = toward(cell[0] - at[row, 0], cell[1] - at[row, 1])


@kernel
def _reduce_uncertainty(
    rows: Array, beliefs: tuple, corner: Array, turns: Array, moves: Array
) -> None:
    bounds, offsets, counts = beliefs
    for row in rows:
        x, y = bounds[row, 0], bounds[row, 1]
        moves[row] = toward(corner[0] * (x[1] - x[0]), corner[1] * (y[1] - y[0])) or moves[row]
        for goal in range(counts.shape[1]):
            if counts[row, goal] > 1:
                place = offsets[row, goal, turns[row] % counts[row, goal]]
                moves[row] = toward(place[0], place[1])


@kernel
def _choose(sweep: Sweep, place: int, seen: tuple, plan: tuple, moves: Array) -> None:
    """Once it is certain which goal has `place` others ranked before it, head for that goal."""
    (at, goals, known, can_rank, trust_sweep), (rejected, progress, chosen) = seen, plan
    batch, n = known.shape
    for row in range(batch):
        if chosen[row] >= 0 and not known[row, chosen[row]]:
            chosen[row] = -1
        if rejected[row] >= 0:
            chosen[row] = 1 - rejected[row] if known[row, 1 - rejected[row]] else -1
        elif chosen[row] < 0 and can_rank[row]:
            goal, count = _ranked(sweep.rank, goals[row], known[row], place)
            swept = trust_sweep[row] and progress[row] > _read(sweep.settled, goals[row, goal])
            if count == n or swept:
                chosen[row] = goal
        if chosen[row] >= 0:
            moves[row] = approach(at[row], goals[row, chosen[row]], goals[row])


@kernel
def _ranked(rank: Array, goals: Array, known: Array, place: int) -> tuple[int, int]:
    """The known goal with `place` known goals before it, or -1; and how many are known."""
    found, count = -1, 0
    for goal in range(len(known)):
        if known[goal]:
            count += 1
            before, own_rank = 0, _read(rank, goals[goal])
            for other in range(len(known)):
                before += known[other] and _read(rank, goals[other]) < own_rank
            if before == place:
                found = goal
    return found, count


@inline
def _read(table: Array, cell: Array) -> int:
    """Read the nearest cell of the table, since an estimated cell may lie off the grid."""
    last = len(table) - 1
    return table[min(max(cell[0], 0), last), min(max(cell[1], 0), last)]
