"""The batched environment in which a team is evaluated."""

import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from gridcomm.adapters.games.rules import GameRules
from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv, Config
from gridcomm.engine.batch import layout_of
from gridcomm.engine.padding import PaddedLayout
from gridcomm.evaluation.statistics import Span
from gridcomm.teams import Spec, spec_of
from gridcomm.worlds.base import ACTIVE

Numbers: TypeAlias = range | Array
"""The numbers of some episodes in a seed's sequence."""


class StepResult(NamedTuple):
    """The result of one step of a batch."""

    obs: list[Array] | Array
    """For each seat (batch, D), ending in its inbox. `play` applies conditions in place."""
    rewards: Array
    """(batch, n_agents)."""
    success: Array
    ended: Array
    metrics: Mapping[str, Array] = {}
    """The world's own measures, each (batch,). An episode reports those of its last step."""
    acted: Array | None = None
    """(batch, n_agents) bool: the seats that were active, if seats can be empty."""
    first: Array | None = None
    """(batch, n_agents) bool: the seats with a new occupant, if occupants can change."""
    links: Array | None = None
    """(batch, listener, slot) bool: where a message could have arrived, if links can close."""
    offered: Callable[[Array | slice], Array] | None = None
    """If links can close, it gives the inboxes that some rows would have with all links open."""


class TaskArena:
    """A task as the evaluator plays it. `env` is the batch in play.

    Attributes:
        agents: The name of each seat.
        layout: The batch's layout of observations and actions. Each seat's own is in `specs`.
        plays_on: Whether an episode that has ended can be played further.
        max_batch: The most episodes to play together.
        active_column: The column of an observation that is 0 for an inactive seat, if any.
    """

    env: BatchEnv

    def __init__(self, config: Config) -> None:
        self.config, self.layout, seats = config, layout_of(config), range(config.n_agents)
        # Each seat gets its own spec, so that seats cannot pass information through a shared one.
        self.specs: Sequence[Spec] = [spec_of(config.replace(), seat) for seat in seats]
        self.channel, self.max_steps = config.channel, config.max_steps
        self.agents = tuple(f"agent_{seat}" for seat in seats)
        self.return_range: Span | None = config.return_range()
        self.plays_on, self.max_batch = True, sys.maxsize
        marked = "active" in config.rules.provides and config.rules.seat_spaces() is None
        self.active_column = self.layout.observation[ACTIVE].start if marked else None
        if isinstance(game := config.rules, GameRules):
            self.agents, self.return_range = tuple(map(str, game.agents)), game.span
            self.plays_on, self.max_batch = False, game.evaluated_together

    @property
    def has_success(self) -> bool:
        return self.config.rules.has_success

    def start(self, episodes: Numbers, seed: int, domain: str) -> list[Array]:
        """Start these episodes of a seed's sequence, and return each seat's observations."""
        slow_to_build = isinstance(self.config.rules, GameRules)
        if not (slow_to_build and hasattr(self, "env") and self.env.num_envs == len(episodes)):
            self.env = BatchEnv(self.config, len(episodes), "disabled")
        obs, _ = self.env.reset(seed, domain=domain, rows=np.asarray(episodes))
        return list(obs.swapaxes(0, 1))

    def advance(self, flat: Array, active: Array) -> StepResult:
        """Play flat actions (batch, n_agents, A). Only the `active` rows' outcomes count."""
        env = self.env
        acted = env.active if env.seats else None
        if acted is not None:
            flat[~acted] = 0  # an inactive seat's action is ignored, so it need not be legal
        if isinstance(self.layout, PaddedLayout):
            self.layout.check_seats(flat)
        obs, rewards, terminated, truncated, success = env.transition(flat, active)
        links, offered = env.links, None
        if env.channel_state and links is not None:
            offered = functools.partial(env.channel_state.offered, env.ticks)
        return StepResult(
            obs.swapaxes(0, 1),
            rewards,
            success,
            terminated | truncated,
            getattr(env.world, "metrics", dict)(),
            acted,
            env.first if env.seats else None,
            links,
            offered,
        )
