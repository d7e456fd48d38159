"""The all-seeing reference. It reads the state, so it is no team."""

from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.play import Episodes, play_episodes
from gridcomm.teams import Agent, Spec
from gridcomm.worlds.grid import ForcedRules
from gridcomm.worlds.grid_kernels import DOWN, LEFT, RIGHT, STAY, UP


def play_oracle(arena: TaskArena, episodes: int, seed: int) -> Episodes:
    """A task's `oracle` hook is `oracle(env, seat) -> Agent`, called once the batch has started."""
    oracle = arena.config.task.hook("oracle")

    def seated(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
        return oracle(arena.env, seat)

    return play_episodes(seated, arena, episodes, seed)


class GridOracle:
    def __init__(self, env: BatchEnv, seat: int) -> None:
        self.env, self.seat = env, seat
        agents, goals = env.world.agents, env.world.goals
        if isinstance(env.config.rules, ForcedRules):
            self.target = goals[:, seat].copy()
        else:
            distances = np.abs(agents[:, :, None] - goals[:, None]).sum(-1)
            mine = [linear_sum_assignment(d.astype(float) ** 16)[1][seat] for d in distances]
            self.target = goals[np.arange(len(goals)), mine]

    def act(self, obs: Array, first: Array) -> Any:
        dx, dy = (self.target - self.env.world.agents[:, self.seat]).T
        return self.env.layout.pack(
            np.select([dx < 0, dx > 0, dy < 0, dy > 0], [LEFT, RIGHT, UP, DOWN], STAY)
        )


def grid_oracle(env: BatchEnv, seat: int) -> Agent:
    return GridOracle(env, seat)
