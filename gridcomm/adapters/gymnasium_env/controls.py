"""Gymnasium has one controller, which plays either the whole team or one seat beside partners.

Both classes here convert between the controller's arrays and a batch's. Their spaces are those of
one environment.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from gridcomm.common import checks
from gridcomm.common.arrays import Array, as_reals
from gridcomm.engine import BatchEnv
from gridcomm.teams import TeamLike, find_team
from gridcomm.teams.partners import Partners


def control_of(
    batch: BatchEnv, partner: TeamLike | None, seat: int | None
) -> "TeamControl | SeatControl":
    if partner is not None:
        return SeatControl(batch, partner, 0 if seat is None else seat)
    if seat is not None:
        raise ValueError("seat needs a partner, to play the other seats")
    return TeamControl(batch)


class TeamControl:
    """Observations are stacked, actions concatenated, and the reward is the agents' mean."""

    def __init__(self, batch: BatchEnv) -> None:
        self._layout, self._n = batch.layout, batch.n_agents
        self._shape = (batch.num_envs, batch.n_agents, -1)
        self._shares = np.full(self._n, 1 / self._n)
        one = batch.observation_space
        low, high = (np.tile(bound, (self._n, 1)) for bound in (one.low, one.high))
        self.observation_space: spaces.Box = spaces.Box(low, high, dtype=np.float32)
        self.action_space = _concatenated(batch.action_space, self._n)

    def note(self, obs: Array, seeded: bool = False) -> None:
        """There are no partners to show the observations to."""

    def seen(self, obs: Array) -> Array:
        return obs

    def reward(self, rewards: Array) -> Array:
        return rewards.dot(self._shares)

    def flatten(self, actions: Any, lead: tuple[int, ...]) -> Array:
        """All agents' flat actions, from the controller's `actions` of batch shape `lead`."""
        layout = self._layout
        if not layout.mixed:
            return self._by_agent("action", actions, lead, layout.action_width)
        if not isinstance(actions, Mapping) or set(actions) != {"move", "message"}:
            raise ValueError(f"an action has the keys 'move' and 'message', got {actions!r:.80}")
        widths = {"move": layout.moves.width, "message": layout.action_width - layout.moves.width}
        parts = [self._by_agent(key, actions[key], lead, width) for key, width in widths.items()]
        return np.concatenate(parts, axis=-1)

    def _by_agent(self, name: str, values: Any, lead: tuple[int, ...], width: int) -> Array:
        return as_reals(name, values, (*lead, self._n * width)).reshape(self._shape)


class SeatControl:
    """One seat's own observation, action and reward. A team plays the other seats."""

    def __init__(self, batch: BatchEnv, partner: TeamLike, seat: int) -> None:
        self._batch = batch
        self._seat = checks.whole("seat", seat, 0, batch.n_agents - 1)
        theirs = np.tile(np.arange(batch.n_agents) != self._seat, (batch.num_envs, 1))
        self._partners = Partners(find_team(partner), batch, theirs)
        self.observation_space = batch.observation_space
        self.action_space = batch.action_space

    def note(self, obs: Array, seeded: bool = False) -> None:
        """Show the partners the latest observations. `seeded` says that a reset took a seed."""
        if seeded:
            self._partners.restart()
        self._partners.note(obs)

    def seen(self, obs: Array) -> Array:
        return obs[:, self._seat].copy()  # a view's base would expose the partners' observations

    def reward(self, rewards: Array) -> Array:
        return rewards[:, self._seat].copy()

    def flatten(self, actions: Any, lead: tuple[int, ...]) -> Array:
        batch, layout = self._batch, self._batch.layout
        own = layout.flatten(actions, lead).reshape(batch.num_envs, 1, -1)
        layout.check(own, self._seat)  # before any partner acts, so a bad action changes nothing
        flat = np.zeros((batch.num_envs, batch.n_agents, layout.action_width))
        flat[:, self._seat] = own[:, 0]
        self._partners.act(flat)
        return flat


def _concatenated(space: spaces.Space[Any], n: int) -> spaces.Space[Any]:
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _concatenated(part, n)) for key, part in space.items()])
    if isinstance(space, spaces.Discrete):
        return spaces.MultiDiscrete([int(space.n)] * n)
    if isinstance(space, spaces.MultiDiscrete):
        return spaces.MultiDiscrete(np.tile(space.nvec, n))
    assert isinstance(space, spaces.Box)
    return spaces.Box(np.tile(space.low, n), np.tile(space.high, n), dtype=np.float32)
