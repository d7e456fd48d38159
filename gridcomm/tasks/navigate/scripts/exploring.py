"""Where to look next, given what has been seen."""

from typing import NamedTuple

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.common.jit import inline, kernel
from gridcomm.tasks.grid.kernels import DOWN, LEFT, RIGHT, STAY, UP
from gridcomm.tasks.grid.sight import widths
from gridcomm.tasks.grid.walking import offset_of
from gridcomm.tasks.navigate.rules import NavigateRules

_RUN = 32  # loops cover a multiple of this many cells, so that they vectorise fully


class SearchMap(NamedTuple):
    """What an agent has not seen yet, and scratch space for `best_move`.

    Attributes:
        reach: The `widths` of the field of view.
        unseen: (batch, side, side) bool.
        worth: (side, side): the value of seeing each cell, in the row that is being planned.
        padded: `worth` with a margin of zeros as wide as the view, flattened.
        revealed: (moves, padded cells): the worth that comes into sight if a move ends there.
    """

    reach: Array
    unseen: Array
    worth: Array
    padded: Array
    revealed: Array

    def select(self, rows: Array) -> "SearchMap":
        return self._replace(unseen=self.unseen.take(rows, axis=0))


def search_map(rules: NavigateRules, batch: int, side: int) -> SearchMap:
    unseen = np.zeros((batch, side, side), np.bool_)
    view = widths(rules.size, rules.sight)
    cells = (side + 2 * len(view)) ** 2 + _RUN if side else 0
    return SearchMap(view, unseen, np.zeros((side, side)), np.zeros(cells), np.zeros((5, cells)))


@kernel
def mark_seen(search: SearchMap, row: int, at_x: int, at_y: int) -> None:
    view, unseen = search.reach, search.unseen
    for x in range(max(at_x - len(view) + 1, 0), min(at_x + len(view), unseen.shape[1])):
        half = view[abs(x - at_x)]
        unseen[row, x, max(at_y - half, 0) : at_y + half + 1] = False


@kernel
def best_move(search: SearchMap, at_x: int, at_y: int, discount: float) -> int:
    """The first move of the walk that reveals the most discounted worth, with at most one turn."""
    side, revealed = len(search.worth), search.revealed
    width = side + 2 * len(search.reach)
    _reveal(search, at_x)
    best, chosen = 0.0, STAY
    for move, left, right in (
        (UP, LEFT, RIGHT),
        (DOWN, LEFT, RIGHT),
        (LEFT, UP, DOWN),
        (RIGHT, UP, DOWN),
    ):
        dx, dy = offset_of(move)
        # After its turn, the walk runs along the other axis.
        across, stride = (at_x, width) if dy else (at_y, 1)
        x, y, gain, weight = at_x + dx, at_y + dy, 0.0, 1.0
        while 0 <= x < side and 0 <= y < side:
            cell = (x + len(search.reach)) * width + y + len(search.reach)
            gain += weight * revealed[move, cell]
            weight *= discount
            turn = max(
                _straight_on(revealed[left], cell, -stride, across, discount),
                _straight_on(revealed[right], cell, stride, side - 1 - across, discount),
            )
            if gain + weight * turn > best:
                best, chosen = gain + weight * turn, move
            x, y = x + dx, y + dy
    return chosen


@inline
def _straight_on(revealed: Array, cell: int, stride: int, steps: int, discount: float) -> float:
    gain, weight = 0.0, 1.0
    for step in range(1, steps + 1):
        gain += weight * revealed[np.uint64(cell + step * stride)]
        weight *= discount
    return gain


@kernel
def _reveal(search: SearchMap, at_x: int) -> None:
    """Fill `revealed` by adding shifted copies of the whole map, which the compiler vectorises."""
    view, _, worth, padded, revealed = search
    side, margin = len(worth), len(view)
    width = side + 2 * margin
    for x in range(side):
        line = padded[(x + margin) * width + margin :]
        for y in range(side):
            line[y] = worth[x, y]
    for move in (UP, DOWN, LEFT, RIGHT):
        dx, dy = offset_of(move)
        low, high = at_x + 1 if dx > 0 else 0, at_x if dx < 0 else side  # no walk turns back
        start, count = (low + margin) * width, (high - low) * width
        total = revealed[move, start : start + count + -count % _RUN]
        edge = padded[start + _offset(view, 1 - margin, dx, dy, width) :]
        for cell in range(len(total)):
            total[cell] = edge[cell]
        for beside in range(2 - margin, margin, 2):
            one = padded[start + _offset(view, beside, dx, dy, width) :]
            other = padded[start + _offset(view, beside + 1, dx, dy, width) :]
            for cell in range(len(total)):
                total[cell] = total[cell] + one[cell] + other[cell]


@inline
def _offset(view: Array, beside: int, dx: int, dy: int, width: int) -> int:
    """The offset in `padded` of the farthest cell in sight along (dx, dy), `beside` to one side."""
    ahead = view[abs(beside)]
    return (ahead * dx + beside * dy) * width + ahead * dy + beside * dx
