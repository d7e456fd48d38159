"""Covering the goals of Navigate with messages."""

import math
from typing import Any

import numpy as np

from gridcomm.channel import Channel
from gridcomm.common.arrays import Array
from gridcomm.common.jit import inline, kernel
from gridcomm.tasks.grid.kernels import STAY, STEP_REWARD
from gridcomm.tasks.grid.walking import match, walk_to
from gridcomm.tasks.navigate.scripts.exploring import SearchMap, best_move, mark_seen, search_map
from gridcomm.tasks.navigate.scripts.packets import Packets
from gridcomm.tasks.navigate.scripts.sweeper import Sweeper, follow
from gridcomm.teams.protocol import Spec

_LARGEST_MAPPED = 40
_DISCOUNT = 0.85
_TEAMMATES_CELL = 0.3
"""The worth of an unseen cell to which a teammate is nearer. Any other is worth 1."""


class Reporter(Sweeper):
    """Sweep as the silent script does, and pass on the goals seen. A lost packet does no harm.

    A cell's code is its number from 1, and 0 means no cell. A packet holds the code of a goal, and
    for a `Scout` that of the sender's position too.

    Attributes:
        found: (batch, n) codes of the goals seen or heard of, in order of discovery.
        untold: (batch, n) bool: the goals that this agent found, and has not reported yet.
    """

    cells_per_packet = 1
    per_row = (*Sweeper.per_row, "found", "untold")

    def __init__(self, spec: Spec, seat: int, channel: Channel) -> None:
        super().__init__(spec, seat)
        self.codes = self.rules.size**2 + 1
        self.packets = Packets(spec.layout, channel, seat, self.codes**self.cells_per_packet)
        sends = self.packets.period * channel.messages_per_step(self.rules.n_agents)
        self.packet_price = channel.cost * sends / -STEP_REWARD
        """What a packet costs the team, counted in steps."""

    def allocate(self, batch: int) -> None:
        super().allocate(batch)
        self.packets.allocate(batch)
        self.found = np.zeros((batch, self.rules.n_agents), np.int64)
        self.untold = np.zeros(self.found.shape, np.bool_)

    def select(self, rows: Array) -> None:
        super().select(rows)
        self.packets.select(rows)

    def act(self, obs: Array, first: Array) -> Any:
        self.gather(obs, first)
        located = self.beliefs.located[:, None]
        goals = np.where(located[..., None], self.cell(self.found), self.beliefs.goals)
        moves = self.walk(goals, np.where(located, self.found > 0, self.beliefs.counts == 1))
        goal, news = self.next_goal()
        due = news | (self.packet_price == 0)
        return self.layout.pack(moves, *self.packets.speak(goal * due, self.ticks))

    def gather(self, obs: Array, first: Array) -> Array:
        """Add the goals seen and heard to `found`, and return the positions heard."""
        self.observe(obs, first)
        self.found[first] = self.untold[first] = 0
        heard, beliefs = self.packets.listen(obs, self.ticks), self.beliefs
        seen = (beliefs.located, beliefs.at, beliefs.offsets, beliefs.counts)
        positions = heard // self.codes
        _gather(self.rules.size, seen, heard - positions * self.codes, self.found, self.untold)
        return positions

    def next_goal(self) -> tuple[Array, Array]:
        """The goal to report, and whether it is news. Without news, goals are repeated in turn."""
        goals, news = np.zeros_like(self.ticks), np.zeros(len(self.ticks), np.bool_)
        _next_goal(self.ticks, self.packets.period, self.found, self.untold, goals, news)
        return goals, news

    def cell(self, codes: Array) -> Array:
        return np.stack(np.divmod(codes - 1, self.rules.size), axis=-1)


class Scout(Reporter):
    """Share out the search; once every goal is found, match goals to agents as the oracle does.

    On a small grid each agent maps what the team has seen, and walks to where it will see the
    most. On a large one each sweeps its own stretch of the agreed walk.

    Attributes:
        reported: (batch, n) codes of the latest position that each agent has reported.
        complete: (batch,) bool: this agent knows its position and every goal.
    """

    cells_per_packet = 2
    per_row = (*Reporter.per_row, "reported", "position", "complete", "goals", "matched")

    def __init__(self, spec: Spec, seat: int, channel: Channel) -> None:
        super().__init__(spec, seat, channel)
        self.mapped = self.rules.size <= _LARGEST_MAPPED
        # Without news, speak so rarely that messages cost a tenth of the step penalty.
        routine_price = self.packet_price * self.rules.n_agents / self.packets.period
        self.pause = self.packets.period * max(1, math.ceil(10 * routine_price))

    def allocate(self, batch: int) -> None:
        super().allocate(batch)
        self.search = search_map(self.rules, batch, self.rules.size if self.mapped else 0)
        self.reported = np.zeros_like(self.found)
        self.position = np.zeros(batch, np.int64)
        self.complete = np.zeros(batch, np.bool_)
        self.goals = np.zeros((*self.found.shape, 2), np.int64)
        self.matched = np.zeros(batch, np.int64)

    def select(self, rows: Array) -> None:
        super().select(rows)
        self.search = self.search.select(rows)

    def act(self, obs: Array, first: Array) -> Any:
        positions = self.gather(obs, first)
        at, located, n = self.beliefs.at, self.beliefs.located, self.rules.n_agents
        # Each agent uses its own position as reported too, so that all find the same matching.
        self.reported[first] = self.codes // 2
        moved = np.zeros_like(first)
        _keep_latest(positions, self.reported, moved)
        here = _codes(at[:, 0], at[:, 1], self.rules.size)
        complete, settled = located & (self.found[:, -1] > 0), self.complete & ~first
        # Once an agent knows every goal it repeats one position, so that the matching is stable.
        self.position, self.complete = np.where(settled, self.position, here), complete
        if self.mapped:
            self.search.unseen[first] = True
            positions[:, self.seat] = here * located
            team = (self.seat, at, self.reported, positions)
            _explore(located, complete, team, self.search, self.moves)
        else:
            self.progress[first] = self.seat // 2 * len(self.sweep.path) // n
            follow(self.sweep.path, at, located, self.progress, self.moves)
        if len(rows := (complete & (moved | ~settled)).nonzero()[0]):
            self.goals[rows] = goals = self.cell(np.sort(self.found[rows]))
            self.matched[rows] = match(self.cell(self.reported[rows]), goals)[:, self.seat]
        self.moves = np.where(complete, walk_to(at, self.goals, self.matched), self.moves)
        self.reduce_uncertainty(busy=complete)

        goal, news = self.next_goal()
        due = located & (news | (self.ticks % self.pause == 0))
        packet = (self.position * self.codes + goal) * due
        return self.layout.pack(self.moves, *self.packets.speak(packet, self.ticks))


def _codes(x: Any, y: Any, size: int) -> Any:
    """The cells' numbers. An estimated cell may lie off the grid, so it is clipped."""
    x, y = np.minimum(np.maximum(x, 0), size - 1), np.minimum(np.maximum(y, 0), size - 1)
    return 1 + x * size + y


_code = inline(_codes)


@kernel
def _gather(size: int, seen: tuple, heard: Array, found: Array, untold: Array) -> None:
    """Put each new goal, seen or heard of, in the first free slot of `found`."""
    located, at, offsets, counts = seen
    batch, n = found.shape
    for row in range(batch):
        if found[row, n - 1]:
            continue
        for goal in range(n):
            if located[row] and counts[row, goal] == 1:
                x, y = at[row, 0] + offsets[row, goal, 0, 0], at[row, 1] + offsets[row, goal, 0, 1]
                _note(_code(x, y, size), True, found[row], untold[row])
        for sender in range(n):
            _note(heard[row, sender], False, found[row], untold[row])


@inline
def _note(goal: int, news: bool, found: Array, untold: Array) -> None:
    for slot in range(len(found) if goal else 0):
        if not found[slot]:
            found[slot], untold[slot] = goal, news
        if found[slot] == goal:
            break


@kernel
def _next_goal(
    ticks: Array, period: int, found: Array, untold: Array, goals: Array, news: Array
) -> None:
    batch, n = found.shape
    for row in range(batch):
        known, slot = 0, -1
        for each in range(n - 1, -1, -1):
            known += found[row, each] > 0
            slot = each if untold[row, each] else slot
        news[row] = slot >= 0
        if news[row]:
            untold[row, slot] = ticks[row] % period > 0  # it waits for the next packet
        else:
            slot = ticks[row] // period % max(known, 1)
        goals[row] = found[row, slot]


@kernel
def _keep_latest(positions: Array, reported: Array, moved: Array) -> None:
    for row in range(len(reported)):
        for seat in range(reported.shape[1]):
            latest = positions[row, seat] or reported[row, seat]
            moved[row] |= latest != reported[row, seat]
            reported[row, seat] = latest


@kernel
def _explore(located: Array, complete: Array, team: tuple, search: SearchMap, moves: Array) -> None:
    """Mark what the team has just seen, and move to where the most is left to see."""
    (seat, at, reported, positions), size = team, len(search.worth)
    for row in range(len(moves)):
        if complete[row]:
            continue
        for code in positions[row]:
            if code:
                mark_seen(search, row, (code - 1) // size, (code - 1) % size)
        if located[row]:
            _fill_worth(seat, at[row], reported[row], search.unseen[row], search.worth)
            moves[row] = best_move(search, at[row, 0], at[row, 1], _DISCOUNT)
            if moves[row] == STAY:  # all is seen but a goal is missing, so a report was lost
                search.unseen[row] = True


@kernel
def _fill_worth(seat: int, at: Array, reported: Array, unseen: Array, worth: Array) -> None:
    """An unseen cell is worth less if a teammate is nearer to it."""
    for x in range(len(worth)):
        for y in range(len(worth)):
            worth[x, y] = unseen[x, y]
    for other in range(len(reported)):
        their_x, their_y = divmod(reported[other] - 1, len(worth))
        for x in range(len(worth) if other != seat else 0):
            lead = abs(x - their_x) - abs(x - at[0]) - (other < seat)
            my_y, line = at[1], worth[x]
            for y in range(len(line)):
                theirs = lead + abs(y - their_y) < abs(y - my_y)
                line[y] = min(line[y], _TEAMMATES_CELL if theirs else 1.0)
