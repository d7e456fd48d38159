"""Talk rounds: steps on which messages cross the channel while the world stands still."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.engine.layout import Layout
from gridcomm.worlds.base import TALK_ROUND, World


class TalkRounds:
    """Tracks each row's cycle of talk rounds and a move. Rows differ if they reset separately.

    Attributes:
        ticks: (batch,) the steps that each episode has taken, talk rounds included.
        frames: (batch, n, F) the frames after the last move, which talk rounds show again.
    """

    def __init__(self, num_envs: int, layout: Layout, world_can_pause: bool) -> None:
        assert layout.channel is not None
        self.ticks = np.zeros(num_envs, np.int64)
        self.frames = np.zeros((num_envs, layout.n_agents, layout.frames.stop), np.float32)
        self._period = layout.channel.ticks(1)
        self._column = layout.observation[TALK_ROUND].start
        self._world_can_pause = world_can_pause

    def talking(self) -> Array:
        return self._next_round() > 0

    def begin(self, rows: Array, obs: Array, active: Array) -> None:
        self.ticks[rows] = 0
        self.frames[rows] = obs[rows, :, : self.frames.shape[2]]
        obs[rows, :, self._column] = active[rows]

    def step_world(
        self, world: Any, actions: Array, keys: Array, steps: Array, rewards: Array, success: Array
    ) -> None:
        """`World.step`, for the rows whose move counts."""
        talking = self.talking()
        if talking.all():
            return
        if self._world_can_pause:
            world.moving[:] = ~talking
        if self._world_can_pause or not talking.any():
            world.step(actions, keys, steps, rewards, success)
        else:
            with _restored(world, talking):
                world.step(actions, keys, steps, rewards, success)
        rewards[talking], success[talking] = 0, False

    def advance(self, obs: Array, active: Array) -> None:
        """Count a step, and repeat the last frames in `obs` for the rows that only talked."""
        frames = obs[:, :, : self.frames.shape[2]]
        np.copyto(self.frames, frames, where=~self.talking()[:, None, None])
        frames[:] = self.frames
        self.ticks += 1
        obs[:, :, self._column] = self._next_round()[:, None] * active

    def _next_round(self) -> Array:
        return (self.ticks + 1) % self._period


@contextmanager
def _restored(world: World, rows: Array) -> Iterator[None]:
    """Undo what happens to the masked rows of a world whose `step` moves every row."""
    state = world.state()[rows]
    saved = {
        name: value[rows]
        for name, value in getattr(world, "__dict__", {}).items()
        if isinstance(value, np.ndarray) and value.shape[:1] == rows.shape and value.flags.writeable
    }
    yield
    for name, value in saved.items():
        getattr(world, name)[rows] = value
    if not np.array_equal(world.state()[rows], state, equal_nan=True):
        raise ValueError(
            f"{type(world).__name__} cannot stand still for a talk round: keep its state in array "
            "attributes whose first axis is the batch, or let its rules provide 'moving'"
        )
