"""A game's `reset` and `step`, with the usual departures from PettingZoo's API repaired or named.

The departures are those that `pettingzoo.test.parallel_api_test` looks for.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pettingzoo

from gridcomm.adapters.games.seat import GameSeat

_RESET = ("observations", "infos")
_STEP = ("observations", "rewards", "terminations", "truncations", "infos")
_ALL = "__all__"  # RLlib's key for every agent


class CheckedGame:
    """Every agent in play has an observation and an info, and every reward is a finite float."""

    def __init__(self, env: pettingzoo.ParallelEnv, seats: Mapping[Any, GameSeat]) -> None:
        self.env, self._seats = env, seats
        self._finished: set[Any] = set()

    @property
    def agents(self) -> list[Any]:
        """The agents in play. Many games keep a finished agent in their own list."""
        return [agent for agent in self.env.agents if agent not in self._finished]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[Any, Any], dict[Any, Any]]:
        given = {} if options is None else {"options": options}
        obs, infos = _dicts("reset", self.env.reset(seed=seed, **given), _RESET)
        self._finished = set()
        if set(self.env.possible_agents) != self._seats.keys():
            raise ValueError(
                f"possible_agents has changed to {self.env.possible_agents}: reset() must copy it, "
                "as in self.agents = list(self.possible_agents)"
            )
        if not self.agents:
            raise ValueError("the game has no agents after reset(), which must fill its `agents`")
        return self._completed(obs, infos)

    def step(self, actions: Mapping[Any, Any]) -> tuple[dict[Any, Any], ...]:
        """A finished agent that the game still lists gets a legal action, in case it is read."""
        idle = {a: self._seats[a].idle_action() for a in self._finished if a in self.env.agents}
        result = self.env.step({**idle, **actions})
        obs, rewards, terminations, truncations, infos = _dicts("step", result, _STEP)
        for agent in self._seats.keys() & terminations.keys() & truncations.keys():
            self._finished.discard(agent)
        for flags in (terminations, truncations):
            for_all = flags.pop(_ALL, False)
            flags.update({agent: bool(for_all or flags.get(agent)) for agent in actions})
            self._finished.update(agent for agent in self._seats if flags.get(agent))
        self._finished.intersection_update(self.env.agents)
        for agent in self._seats:
            if agent in rewards or agent in actions:
                rewards[agent] = _reward(agent, rewards.get(agent, 0))
        obs, infos = self._completed(obs, infos)
        return obs, rewards, terminations, truncations, infos

    def _completed(
        self, obs: dict[Any, Any], infos: dict[Any, Any]
    ) -> tuple[dict[Any, Any], dict[Any, Any]]:
        obs = {agent: seen for agent, seen in obs.items() if seen is not None}
        for agent in self.agents:
            if agent not in self._seats:
                raise ValueError(f"the game's agent {agent!r} is not in possible_agents")
            if agent not in obs:
                raise ValueError(f"the game gave no observation to {agent}, which is in play")
        for agent in self._seats:
            if (agent in obs or agent in infos) and not isinstance(infos.get(agent), Mapping):
                infos[agent] = {}
        return obs, infos


def _dicts(method: str, result: Any, names: tuple[str, ...]) -> list[dict[Any, Any]]:
    """Copies of the dicts that `method` returned, since a game may reuse its own."""
    is_sequence = isinstance(result, tuple | list)
    if not is_sequence or len(result) != len(names):
        found = f"{len(result)} values" if is_sequence else f"a {type(result).__name__}"
        raise ValueError(
            f"the game's {method}() must return ({', '.join(names)}), but it returned {found}"
        )
    for name, part in zip(names, result, strict=True):
        if not (isinstance(part, Mapping) or (name == "infos" and part is None)):
            raise ValueError(
                f"the game's {method}() must return its {name} as a dict by agent, got {part!r:.80}"
            )
    return [dict(part or {}) for part in result]


def _reward(agent: Any, reward: Any) -> float:
    try:
        number = float(reward if isinstance(reward, int | float) else np.asarray(reward).item())
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(
            f"the game gave {agent} a reward that is not a finite number: {reward!r:.80}"
        )
    return number
