"""The batched environment in which a team is evaluated."""

import sys

import numpy as np

from gridcomm.adapters.games.rules import GameRules
from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv, Config
from gridcomm.engine.batch import layout_of
from gridcomm.teams import spec_of
from gridcomm.worlds.base import ACTIVE


class TaskArena:
    """A task as the evaluator plays it. `env` is the batch in play.

    Attributes:
        agents: The name of each seat.
        layout: The batch's layout of observations and actions. Each seat's own is in `specs`.
        is_game: Whether it is a wrapped game, whose episodes cannot be played past their end.
        max_batch: The most episodes to play together.
        active_column: The column of an observation that is 0 for an inactive seat, if any.
    """

    env: BatchEnv

    def __init__(self, config: Config) -> None:
        self.config, self.channel, self.layout = config, config.channel, layout_of(config)
        seats, rules = range(config.n_agents), config.rules
        # Each seat gets its own spec, so that seats cannot pass information through a shared one.
        self.specs = [spec_of(config.replace(), seat) for seat in seats]
        self.agents, self.return_range = tuple(f"agent_{s}" for s in seats), config.return_range()
        self.is_game, self.max_batch = False, sys.maxsize
        marked = "active" in rules.provides and rules.seat_spaces() is None
        self.active_column = self.layout.observation[ACTIVE].start if marked else None
        if isinstance(rules, GameRules):
            self.agents, self.return_range = tuple(map(str, rules.agents)), rules.span
            self.is_game, self.max_batch = True, rules.evaluated_together

    def start(self, episodes: range | Array, seed: int, domain: str) -> Array:
        """Start the episodes with these numbers, and return observations (n_agents, batch, D)."""
        # A wrapped game is slow to build, so its batch is reused.
        if not (self.is_game and hasattr(self, "env") and self.env.num_envs == len(episodes)):
            self.env = BatchEnv(self.config, len(episodes), "disabled")
        obs, _ = self.env.reset(seed, domain=domain, rows=np.asarray(episodes))
        return obs.swapaxes(0, 1)
