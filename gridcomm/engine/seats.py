"""Which seats have an occupant, in a world whose agents come and go."""

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.engine import kernels
from gridcomm.engine.layout import Layout
from gridcomm.worlds.base import ACTIVE


class Seats:
    """`active` and `first`, both (batch, n) bool, as of the latest observation."""

    def __init__(self, num_envs: int, layout: Layout) -> None:
        self.active = np.zeros((num_envs, layout.n_agents), np.bool_)
        self.first = np.zeros_like(self.active)
        flag = layout.observation.get(ACTIVE)
        self._columns = layout.frame_width, flag.start if flag else -1

    def begin(self, rows: Array, active: Array) -> None:
        self.first[rows] = self.active[rows] = active[rows]

    def advance(self, active: Array, replaced: Array) -> tuple[Array, Array]:
        """After a step, return the seats that acted on it, and those that kept their occupant."""
        acted = self.active.copy()
        stayed = acted & active & ~replaced
        self.active[:], self.first[:] = active, active & ~stayed
        return acted, stayed

    def mark(self, rows: Array, history: Array, obs: Array) -> None:
        kernels.mark_seats(rows, self.active, self.first, *self._columns, history, obs)
