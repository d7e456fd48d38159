"""An arena for somebody else's PettingZoo game."""

import copy
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

import numpy as np
import pettingzoo

from gridcomm.adapters.channel_wrapper import ChannelWrapper, with_channel
from gridcomm.channel import Channel
from gridcomm.common import checks, streams
from gridcomm.common.arrays import Array
from gridcomm.engine import Config
from gridcomm.engine.batch import row_bytes
from gridcomm.evaluation.arena import Outcome
from gridcomm.evaluation.play import BATCH_BYTES, play, seat_rngs
from gridcomm.teams import SCRIPTED, Spec
from gridcomm.teams.protocol import blame
from gridcomm.worlds.base import MAX_STEPS

Game: TypeAlias = pettingzoo.ParallelEnv | Callable[[], pettingzoo.ParallelEnv]

_MOST_GAMES = 64
_UNSTATED_STEPS = 10_000


@dataclasses.dataclass(frozen=True)
class GameConfig:
    """`spec.config` in a wrapped game. Seat i is `agents[i]`."""

    name: str
    agents: tuple[Any, ...]
    max_steps: int
    channel: Channel | None

    @property
    def n_agents(self) -> int:
        return len(self.agents)

    def options(self) -> dict[str, Any]:
        channel = self.channel and dataclasses.asdict(self.channel)
        return {"n_agents": self.n_agents, "max_steps": self.max_steps, "channel": channel}

    def __str__(self) -> str:
        return f"{self.name}; channel: {self.channel or 'none'}"


class GameArena:
    """A seat that is not in play sees zeros and is paid nothing; its action is ignored.

    A finished game cannot play on, so its row keeps its last observations. A function that
    makes games fills a batch with them. A game itself plays one episode at a time: copies of
    many games silently lose what was set after they were built.
    """

    plays_on = False

    def __init__(self, game: Game, max_steps: int | None = None) -> None:
        self._game = game
        self._envs: list[ChannelWrapper] = []
        env = self._add_game()
        self.max_steps = (
            _UNSTATED_STEPS
            if max_steps is None
            else checks.whole("max_steps", max_steps, 1, MAX_STEPS)
        )
        self.channel = env.channel
        name = getattr(env, "metadata", {}).get("name", type(env.unwrapped).__name__)
        stated = max_steps or getattr(env.unwrapped, "max_cycles", None) or self.max_steps
        self.config = GameConfig(str(name), tuple(env.possible_agents), int(stated), env.channel)
        self.specs: Sequence[Spec] = [
            Spec(cast(Config, self.config), its.observation_space(), its.action_space(), its)
            for its in map(copy.deepcopy, env.layouts.values())
        ]
        widest = max(row_bytes(spec.layout) for spec in self.specs)
        self.episode_bytes = max(widest, BATCH_BYTES // (_MOST_GAMES if callable(game) else 1))
        # One episode at random shows whether the game reports `is_success`.
        self.has_success = self._must_end = False
        for _ in play(
            SCRIPTED["random"], self, self.start(range(1), 0, "probe"), seat_rngs(self, 0)
        ):
            pass
        self._must_end = max_steps is None

    def start(self, episodes: range, seed: int, domain: str) -> list[Array]:
        batch = len(episodes)
        while len(self._envs) < batch:
            self._add_game()
        self._obs = [
            np.zeros((batch, spec.layout.observation_width), np.float32) for spec in self.specs
        ]
        self._ended, self._steps = np.zeros(batch, np.bool_), 0
        for row, episode in enumerate(episodes):
            with blame("the game"):
                # 31 bits, which every library takes as a seed
                obs, _ = self._envs[row].reset(seed=streams.hashed(domain, seed, episode) >> 33)
            self._show(row, obs)
        return [seat_obs.copy() for seat_obs in self._obs]

    def advance(self, actions: Sequence[Array]) -> Outcome:
        rewards = np.zeros((len(self._ended), len(self.specs)))
        success = np.zeros(len(self._ended), np.bool_)
        for row in (~self._ended).nonzero()[0].tolist():
            env, moves = self._envs[row], {}
            for seat, agent in enumerate(self.config.agents):
                if agent in env.agents:
                    layout = self.specs[seat].layout
                    layout.check(actions[seat][row][None, None], seat)
                    moves[agent] = layout.unflatten(actions[seat][row])
            with blame("the game"):
                obs, paid, _, _, infos = env.step(moves)
                rewards[row] = [paid.get(agent, 0) for agent in self.config.agents]
                flags = [info["is_success"] for info in infos.values() if "is_success" in info]
            self.has_success |= bool(flags)
            success[row], self._ended[row] = any(flags), not env.agents
            self._show(row, obs)
        if not np.isfinite(rewards).all():
            raise ValueError("the game paid a reward that is not a finite number")
        self._steps += 1
        if self._must_end and self._steps == self.max_steps and not self._ended.all():
            raise ValueError(
                f"an episode is still going after {self.max_steps:,} steps: pass max_steps=… to "
                "say where to cut it off"
            )
        obs_by_seat = [seat_obs.copy() for seat_obs in self._obs]
        return Outcome(obs_by_seat, rewards, success, self._ended.copy())

    def _show(self, row: int, obs: dict[Any, Array]) -> None:
        for seat_obs, agent in zip(self._obs, self.config.agents, strict=True):
            shown = agent in obs and (self._ended[row] or agent in self._envs[row].agents)
            seat_obs[row] = obs[agent] if shown else 0

    def _add_game(self) -> ChannelWrapper:
        with blame("making the game"):
            env = self._game() if callable(self._game) else self._game
        env = env if isinstance(env, ChannelWrapper) else with_channel(env, None)
        if any(env.unwrapped is other.unwrapped for other in self._envs):
            raise ValueError("the function must make a new game on each call")
        self._envs.append(env)
        return env
