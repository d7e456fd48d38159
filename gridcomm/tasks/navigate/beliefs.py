"""What an agent on Navigate can infer about its position and the goals, under any observation."""

import numpy as np

from gridcomm.common.arrays import Array, select_rows
from gridcomm.common.jit import kernel
from gridcomm.tasks.grid.sight import sees
from gridcomm.tasks.grid.walking import offset_of
from gridcomm.tasks.navigate.rules import NavigateRules
from gridcomm.teams.protocol import Spec


class BeliefTracker:
    """Remembers goals, and without a position in the frame keeps one by dead reckoning.

    Attributes:
        blind: The frame has no position.
        fallible: Beliefs may be wrong: moves slip unnoticed, or a goal at (0, 0) looks unseen.
        bounds: (batch, 2, 2): for x and for y, the least and the most that it can be.
        offsets: (batch, goal, 4, 2): where each goal may be, from the agent. An unsigned
            sighting leaves up to four places.
        counts: (batch, goal): how many of those are still possible; 0 for a goal not seen.
        moved: (batch, 2): how far the last move is thought to have gone.
    """

    def __init__(self, spec: Spec) -> None:
        self.rules, self.layout = spec.config.rules_as(NavigateRules), spec.layout
        self.blind = "position" not in spec.layout.observation
        self.absolute = self.rules.observation == "paper_absolute"
        self.fallible = self.blind and (self.rules.slip > 0 or self.absolute)

    def allocate(self, batch: int) -> None:
        n = self.rules.n_agents
        self.bounds = np.zeros((batch, 2, 2), np.int64)
        self.offsets = np.zeros((batch, n, 4, 2), np.int64)
        self.counts = np.zeros((batch, n), np.int64)
        self.moved = np.zeros((batch, 2), np.int64)
        self._last_goals = np.zeros((batch, n, 2), np.int64)
        self._slipped = np.zeros(batch)

    def select(self, rows: Array) -> None:
        select_rows(self, rows, "bounds", "offsets", "counts", "moved", "_last_goals", "_slipped")

    @property
    def at(self) -> Array:
        """(batch, 2): the position, once `located`."""
        return self.bounds[:, :, 0].copy()

    @property
    def located(self) -> Array:
        same = self.bounds[:, :, 0] == self.bounds[:, :, 1]
        return same[:, 0] & same[:, 1]

    @property
    def goals(self) -> Array:
        """(batch, goal, 2) cells, reckoned from `at`. Meaningful where the count is 1."""
        return self.at[:, None] + self.offsets[:, :, 0]

    def update(self, obs: Array, forget: Array, moves: Array) -> None:
        """Take in the observation that followed `moves`. Rows in `forget` start afresh."""
        rules, named = self.rules, self.layout.observation
        start, stop = named["goal_0"].start, named[f"goal_{rules.n_agents - 1}"].stop
        now = np.zeros((rules.n_agents, (stop - start) // rules.n_agents), np.int64)
        style = (self.blind, rules.observation == "paper_unsigned", self.absolute)
        world = (rules.size, rules.sight, rules.slip if self.blind else 0.0)
        beliefs = (self.bounds, self.offsets, self.counts, self.moved, self._last_goals)
        step = (np.ascontiguousarray(obs, np.float32), start, now, forget, moves)
        _update(step, style, world, beliefs, self._slipped)


@kernel
def _update(step: tuple, style: tuple, world: tuple, beliefs: tuple, slipped: Array) -> None:
    obs, start, now, forget, moves = step
    (blind, unsigned, absolute), (size, sight, slip) = style, world
    all_bounds, offsets, counts, moved, before = beliefs
    for row in range(len(moves)):
        bounds, count = all_bounds[row], counts[row]
        for index, value in enumerate(obs[row, start : start + now.size]):
            now.flat[index] = value
        dx = dy = 0
        if forget[row]:
            bounds[:, 0], bounds[:, 1], count[:], slipped[row] = 0, size - 1, 0, 0
        # First update the bounds on the agent's position, and find how far it moved.
        if not blind:
            x, y = int(obs[row, 0]), int(obs[row, 1])
            dx, dy = x - bounds[0, 0], y - bounds[1, 0]
            bounds[0, 0], bounds[0, 1], bounds[1, 0], bounds[1, 1] = x, x, y, y
        elif not forget[row] and slip == 0:
            dx, dy = _dead_reckon(moves[row], before[row], now, absolute, size, bounds, count)
        elif not forget[row]:
            slipped[row] += slip  # skip one move for each expected slip
            if slipped[row] < 1:
                dx, dy = offset_of(moves[row])
            slipped[row] %= 1
            intended = dx, dy
            for goal in range(0 if unsigned or absolute else len(count)):
                if count[goal] and (now[goal, 0] or now[goal, 1]):  # a seen goal shows the move
                    dx = offsets[row, goal, 0, 0] - now[goal, 0]
                    dy = offsets[row, goal, 0, 1] - now[goal, 1]
            # A move that failed may have hit a wall, so the bounds shift as if it had been made.
            _shift(bounds, (dx, dy) if dx or dy else intended, size)
        moved[row, 0], moved[row, 1] = dx, dy

        # Then shift each goal's candidate offsets by that move, and test them against the frame.
        for goal in range(len(count)):
            places = offsets[row, goal]
            for place in range(count[goal]):
                places[place, 0] -= dx
                places[place, 1] -= dy
            x, y = now[goal, 0], now[goal, 1]
            seen = x != 0 or y != 0 or now[goal, -1] != 0  # the last column may be `seen`
            if not absolute:
                was_seen = before[row, goal, 0] != 0 or before[row, goal, 1] != 0
                near = abs(places[0, 0]) + abs(places[0, 1]) <= 1
                if slip and count[goal] and was_seen and near and not seen:
                    places[0, :], count[goal] = 0, 1  # the agent now stands on it
                if blind:
                    count[goal] = _consistent(places, count[goal], x, y, unsigned, sight)
                if seen and not count[goal]:
                    count[goal] = _candidates(places, x, y, unsigned)
                if unsigned and not slip:
                    count[goal] = _on_grid(places, count[goal], bounds, size)
            elif seen and bounds[0, 0] == bounds[0, 1] and bounds[1, 0] == bounds[1, 1]:
                count[goal] = _candidates(places, x - bounds[0, 0], y - bounds[1, 0], False)
            before[row, goal, 0], before[row, goal, 1] = x, y
            if not (blind and count[goal] == 1):
                continue
            for axis in range(2):  # the goal lies on the grid, which bounds the agent's position
                least, most = max(-places[0, axis], 0), size - 1 - max(places[0, axis], 0)
                for end in range(2):
                    bounds[axis, end] = max(min(max(bounds[axis, end], least), most), 0)


@kernel
def _dead_reckon(
    move: int, before: Array, now: Array, absolute: bool, size: int, bounds: Array, count: Array
) -> tuple[int, int]:
    """Follow a move that a wall may have stopped, and return how far it went."""
    dx, dy = offset_of(move)
    if dx == dy == 0:
        return 0, 0
    # A goal that is in sight would have changed its offset if the move had succeeded.
    changed = goal_in_sight = False
    for goal in range(len(count)):
        changed |= before[goal, 0] != now[goal, 0] or before[goal, 1] != now[goal, 1]
        goal_in_sight |= not absolute and (before[goal, 0] != 0 or before[goal, 1] != 0)
    span, front = bounds[0 if dx else 1], int(dx + dy > 0)
    wall = front * (size - 1)
    if span[front] == wall and not changed:
        if goal_in_sight or span[0] == span[1]:
            span[:] = wall
            return 0, 0
        count[:] = 0  # the move may have failed, so the offsets are unknown
    _shift(bounds, (dx, dy), size)
    return dx, dy


@kernel
def _shift(bounds: Array, step: tuple[int, int], size: int) -> None:
    for axis in range(2):
        for end in range(2):
            bounds[axis, end] = min(max(bounds[axis, end] + step[axis], 0), size - 1)


@kernel
def _candidates(places: Array, x: int, y: int, unsigned: bool) -> int:
    """List the offsets that would be observed as (x, y), and count them."""
    count = 0
    for flip_x in range(1 + (unsigned and x != 0)):
        for flip_y in range(1 + (unsigned and y != 0)):
            places[count, 0], places[count, 1] = -x if flip_x else x, -y if flip_y else y
            count += 1
    return count


@kernel
def _consistent(places: Array, count: int, x: int, y: int, unsigned: bool, sight: float) -> int:
    """Keep the offsets that would be observed as (x, y), and count them."""
    kept = 0
    for place in range(count):
        dx, dy = places[place, 0], places[place, 1]
        if not sees(dx, dy, sight):
            fits = x == y == 0
        else:
            fits = (abs(dx) == x and abs(dy) == y) if unsigned else (dx == x and dy == y)
        if fits:
            places[kept, 0], places[kept, 1] = dx, dy
            kept += 1
    return kept


@kernel
def _on_grid(places: Array, count: int, bounds: Array, size: int) -> int:
    """Keep the offsets that may lie on the grid, and count them."""
    kept = 0
    for place in range(count):
        dx, dy = places[place, 0], places[place, 1]
        if -bounds[0, 1] <= dx < size - bounds[0, 0] and -bounds[1, 1] <= dy < size - bounds[1, 0]:
            places[kept, 0], places[kept, 1] = dx, dy
            kept += 1
    return kept
