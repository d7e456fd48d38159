"""Covering the goals without messages or a position, on a grid hardly wider than the view."""

from typing import Any

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.common.jit import kernel
from gridcomm.tasks.navigate.scripts.exploring import SearchMap, best_move, mark_seen, search_map
from gridcomm.tasks.navigate.scripts.sweeper import Sweeper

_DISCOUNT = 0.6


class Looker(Sweeper):
    """Look for every goal before spending steps on finding a wall; sweep only if that fails.

    The agent does not know where it started, so its map is centred on that cell and is twice as
    wide as the grid. An unseen cell's worth is proportional to its chance of lying on the grid.
    """

    per_row = (*Sweeper.per_row, "on_map")

    def allocate(self, batch: int) -> None:
        super().allocate(batch)
        self.search = search_map(self.rules, batch, 2 * self.rules.size - 1)
        self.on_map = np.zeros((batch, 2), np.int64)

    def select(self, rows: Array) -> None:
        super().select(rows)
        self.search = self.search.select(rows)

    def act(self, obs: Array, first: Array) -> Any:
        self.observe(obs, first)
        beliefs, size = self.beliefs, self.rules.size
        moves = self.walk(beliefs.goals, beliefs.counts == 1)
        self.search.unseen[first] = True
        self.on_map = np.where(first[:, None], size - 1, self.on_map + beliefs.moved)
        looking = (self.steps < 2 * size) & (self.chosen < 0) & (beliefs.counts < 2).all(axis=1)
        _look(looking.nonzero()[0], self.on_map, beliefs.bounds, self.search, moves)
        return self.layout.pack(moves)


@kernel
def _look(rows: Array, on_map: Array, bounds: Array, search: SearchMap, moves: Array) -> None:
    unseen, worth = search.unseen, search.worth
    size = (len(worth) + 1) // 2
    for row in rows:
        at_x, at_y = on_map[row, 0], on_map[row, 1]
        mark_seen(search, row, at_x, at_y)
        for x in range(len(worth)):
            ways = _ways_onto_grid(bounds[row, 0], x - at_x, size)
            for y in range(len(worth)):
                ways_y = _ways_onto_grid(bounds[row, 1], y - at_y, size)
                worth[x, y] = unseen[row, x, y] * ways * ways_y
        moves[row] = best_move(search, at_x, at_y, _DISCOUNT) or moves[row]


@kernel
def _ways_onto_grid(span: Array, offset: int, size: int) -> int:
    """The number of coordinates in `span` from which `offset` stays on the grid."""
    return max(min(span[1], size - 1 - offset) - max(span[0], -offset) + 1, 0)
