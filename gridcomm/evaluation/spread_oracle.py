"""Spread's all-seeing reference: the scripts' controller, fed from the state."""

from typing import Any

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv
from gridcomm.teams.spread import about_to_be, match, steer
from gridcomm.worlds.particles import SpreadWorld


class SpreadOracle:
    def __init__(self, env: BatchEnv, seat: int) -> None:
        assert isinstance(env.world, SpreadWorld)
        self.world, self.layout, self.seat = env.world, env.layout, seat
        self.target = match(self.world.agents, self.world.goals)[:, seat]
        self.last_seen = self._to_teammates()

    def act(self, obs: Array, first: Array) -> Any:
        seen = self._to_teammates()
        ahead, self.last_seen = about_to_be(seen, self.last_seen), seen
        to_target = self.target - self.world.agents[:, self.seat]
        return self.layout.pack(steer(to_target, self.world.velocities[:, self.seat], ahead))

    def _to_teammates(self) -> Array:
        agents = self.world.agents
        return np.delete(agents, self.seat, axis=1) - agents[:, self.seat, None]
