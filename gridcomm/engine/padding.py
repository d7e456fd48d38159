"""One layout for the arrays of a batch whose seats differ in their spaces."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from gridcomm.common.arrays import Array
from gridcomm.engine.layout import Layout
from gridcomm.worlds.base import TALK_ROUND, Column, Moves


class PaddedLayout(Layout):
    """An observation is the seat's frames, zeros and the inbox. An action is padded likewise.

    Attributes:
        seats: Each seat's own layout.
    """

    def __init__(self, frame: Sequence[Column], moves: Moves, seats: Sequence[Layout]) -> None:
        super().__init__(frame, moves, len(seats), seats[0].channel, seats[0].frame_stack)
        self.seats = tuple(seats)
        added = [self.frame_width - 1] if TALK_ROUND in self.observation else []
        # For each narrower seat, the columns of the padded frames that hold its own.
        starts = self.frame_width * np.arange(self.frame_stack)[:, None]
        self._sources = {
            seat: (starts + np.r_[: own.frame_width - len(added), added].astype(int)).ravel()
            for seat, own in enumerate(seats)
            if own.frame_width < self.frame_width and (added or self.frame_stack > 1)
        }

    def observation_space(self) -> spaces.Box:
        space = super().observation_space()
        low, high = space.low.copy(), space.high.copy()
        for own in self.seats:
            bounds, part = own.observation_space(), own.frames
            low[part] = np.minimum(low[part], bounds.low[part])
            high[part] = np.maximum(high[part], bounds.high[part])
        return spaces.Box(low, high, dtype=np.float32)

    def check_seats(self, flat: Array) -> None:
        """`check` each seat's actions against its own space. All zeros stand for no action."""
        for seat, own in enumerate(self.seats):
            actions = np.delete(flat[:, [seat]], slice(own.moves.width, self.moves.width), axis=-1)
            actions = np.where(actions.any(axis=-1, keepdims=True), actions, own.action_low)
            own.check(np.ascontiguousarray(actions), seat)

    def close_gaps(self, rows: Array, obs: Array) -> None:
        """In `obs` (batch, n, D), move the padding from inside each frame to after the last."""
        for seat, sources in self._sources.items():
            obs[rows, seat, : len(sources)] = obs[rows, seat][:, sources]
            obs[rows, seat, len(sources) : self.frames.stop] = 0
