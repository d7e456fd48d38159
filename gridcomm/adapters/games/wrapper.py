"""gridcomm's channel, for other people's PettingZoo games."""

import secrets
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pettingzoo
from gymnasium import spaces
from pettingzoo.utils import BaseParallelWrapper

from gridcomm.adapters.games.checked import CheckedGame
from gridcomm.adapters.games.seat import GameSeat, has_mask
from gridcomm.channel import Channel, ChannelState, Links, as_channel
from gridcomm.common import checks, streams
from gridcomm.common.arrays import Array, as_reals
from gridcomm.engine import Layout
from gridcomm.engine.batch import MAX_BATCH_BYTES, row_bytes
from gridcomm.worlds.base import MASK, MAX_AGENTS, TALK_ROUND

Positions: TypeAlias = Callable[[Any], Mapping[Any, Any]]


def with_channel(
    env: pettingzoo.ParallelEnv,
    channel: Channel | Mapping[str, Any] | None,
    *,
    positions: Positions | None = None,
    action_masks: bool | None = None,
) -> "ChannelWrapper":
    """Add a channel to a PettingZoo parallel environment with flat observations.

    Each observation gains an inbox and each action a message, laid out as in gridcomm's tasks.
    `gridcomm.evaluate` takes the result in place of a task id, and `gridcomm.register` makes a task
    of a function that returns one.

    - The action is one `MultiDiscrete` or one `Box` if the move and the message are of one kind,
      and otherwise `Dict(move, message)`. Infos, `state()` and rendering pass through, and
      `reset(seed=...)` also seeds the channel.
    - An `action_mask` of a discrete move, from the infos or from a `Dict` observation, follows the
      game's observation as the slice `action_mask`. The `random` team obeys it.
    - An agent speaks on every step on which it acts, and a delayed message still arrives after it
      has left. One that joins starts with an empty inbox. A message's `cost` is taken from every
      agent that the game rewards on that step.
    - In a talk round the game is not stepped: its observations and infos repeat, and the only
      reward is the `cost`. The slice `talk_round` lies just before the inbox.

    Args:
        env: The game. Its agents may differ in their spaces, and may leave or join.
        channel: A `Channel`, a dict of its fields, or None for silence.
        positions: Needed for a channel with a `range`: `positions(env)` maps each agent in play
            to its (x, y).
        action_masks: Whether observations gain the game's `action_mask`. By default they do if the
            game has masks, and it is reset once to find that out.
    """
    return ChannelWrapper(env, as_channel(channel), positions, action_masks)


class ChannelWrapper(BaseParallelWrapper):
    """What `with_channel` returns.

    Attributes:
        layouts: Each agent's `Layout`. Teammates are in the order of `possible_agents`.
        checked: The game without the channel.
    """

    def __init__(
        self,
        env: pettingzoo.ParallelEnv,
        channel: Channel | None,
        positions: Positions | None,
        action_masks: bool | None = None,
    ) -> None:
        _check_wrappable(env, channel, positions)
        super().__init__(env)
        self.channel, self._positions = channel, positions
        self._index = {agent: index for index, agent in enumerate(env.possible_agents)}
        n = len(self._index)
        masked = _has_masks(env) if action_masks is None else action_masks
        masked = checks.flag("action_masks", masked)
        self.game_seats = {
            agent: GameSeat(agent, env.observation_space(agent), env.action_space(agent), masked)
            for agent in self._index
        }
        self.checked = CheckedGame(env, self.game_seats)
        self.layouts = {
            agent: Layout(seat.frame_columns, seat.moves, n, channel)
            for agent, seat in self.game_seats.items()
        }
        if max(map(row_bytes, self.layouts.values())) > MAX_BATCH_BYTES:
            raise ValueError(
                f"this channel would take more than {MAX_BATCH_BYTES // 2**20:,} MiB for {n} "
                "agents: lower its delay or length"
            )
        layouts = self.layouts.items()
        self.observation_spaces = {agent: own.observation_space() for agent, own in layouts}
        self.action_spaces = {agent: own.action_space() for agent, own in layouts}
        self._channel_state = channel and ChannelState(channel, n, 1, restricted=True)
        self._inbox_width = channel.inbox_width(n) if channel else 0
        self._places = np.zeros((1, n, 2))
        self._key, self._ticks = np.zeros(1, np.uint64), np.zeros(1, np.int64)
        self._seed: int | None = None
        self._episode = 0
        self._latest: tuple[dict[Any, Any], dict[Any, Any]] | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A copy finishes this episode identically, and then draws its own noise and loss."""
        return {**vars(self), "_seed": None}

    @property
    def agents(self) -> list[Any]:
        return self.checked.agents

    @property
    def has_positions(self) -> bool:
        return self._positions is not None

    def observation_space(self, agent: Any) -> spaces.Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: Any) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[Any, Array], dict[Any, dict[str, Any]]]:
        if seed is not None:
            self._seed, self._episode = checks.whole("seed", seed, 0), 0
        self._latest = obs, infos = self.checked.reset(seed, options)
        source = secrets.randbits(128) if self._seed is None else self._seed
        self._key[0], self._ticks[0] = streams.hashed("channel", source, self._episode), 0
        self._episode += 1
        self.locate(self._places[0])
        return self._observations(obs, infos, self._empty_inboxes()), infos

    def step(self, actions: dict[Any, Any]) -> tuple[dict[Any, Any], ...]:
        """A bad action changes nothing. Actions of agents that have left are ignored."""
        if not (self._latest and self.agents):
            raise ValueError("no episode is in play: call reset() first")
        if not isinstance(actions, Mapping):
            raise ValueError(f"actions must be a dict by agent, got {actions!r:.80}")
        checks.all_known("agent", actions, self._index)
        flat = {agent: self._checked(agent, actions) for agent in self.agents}
        if self._talk_round():
            obs, infos = ({a: each[a] for a in flat if a in each} for each in self._latest)
            rewards = dict.fromkeys(flat, 0.0)
            terminations, truncations = dict.fromkeys(flat, False), dict.fromkeys(flat, False)
        else:
            moves = {agent: self.game_seats[agent].game_action(flat[agent]) for agent in flat}
            obs, rewards, terminations, truncations, infos = self.checked.step(moves)
            self._latest = obs, infos
        inboxes = self._empty_inboxes()
        if self._channel_state:
            charge = self._exchange(self._channel_state, flat, obs, inboxes)
            rewards = rewards | {a: rewards[a] + charge for a in self._index if a in rewards}
        return self._observations(obs, infos, inboxes), rewards, terminations, truncations, infos

    def locate(self, places: Array) -> None:
        """Update `places` (n_agents, 2). An agent that has left stays where it was last known."""
        if self._positions is None:
            return
        given = self._positions(self.env)
        for agent, index in self._index.items():
            if agent in given:
                places[index] = as_reals(f"{agent}'s position", given[agent], (2,))
            elif agent in self.agents:
                raise ValueError(f"positions(env) left out {agent}, which is in play")
        if not np.isfinite(places).all():
            raise ValueError(f"positions(env) must be finite, got {given!r:.120}")

    def _checked(self, agent: Any, actions: Mapping[Any, Any]) -> Array:
        if agent not in actions:
            raise ValueError(f"there is no action for {agent}")
        layout = self.layouts[agent]
        try:
            flat = layout.flatten(actions[agent])
            layout.check(flat[None, None])
        except ValueError as error:
            cause = str(error).removeprefix("agent_0's ")
            raise ValueError(f"{agent}'s {cause}") from None
        return flat

    def _talk_round(self) -> int:
        """The number of the next talk round, or 0 if the next step's moves count."""
        return (self._ticks.item() + 1) % self.channel.ticks(1) if self.channel else 0

    def _exchange(
        self, state: ChannelState, flat: Mapping[Any, Array], obs: Mapping[Any, Any], inboxes: Array
    ) -> float:
        """Send the acting agents' messages into `inboxes`. Return their cost, as a reward."""
        n = len(self._index)
        outboxes, charges = np.zeros((1, n, state.channel.action_width(n))), np.zeros((1, n))
        for agent, action in flat.items():
            outboxes[0, self._index[agent]] = action[self.layouts[agent].moves.width :]
        spoke, shown = (
            np.array([[agent in these for agent in self._index]]) for these in (flat, obs)
        )
        self.locate(self._places[0])
        links = Links(spoke, spoke & shown)
        state.exchange(outboxes, self._places, self._key, self._ticks, charges, inboxes, links)
        self._ticks += 1
        return charges.item(0)

    def _empty_inboxes(self) -> Array:
        return np.zeros((1, len(self._index), self._inbox_width), np.float32)

    def _observations(
        self, obs: Mapping[Any, Any], infos: Mapping[Any, Any], inboxes: Array
    ) -> dict[Any, Array]:
        joined, talk_round = dict(obs), self._talk_round()
        for agent, seen in obs.items():
            if agent not in self._index:  # PettingZoo allows other keys, such as "common"
                continue
            layout = self.layouts[agent]
            joined[agent] = whole = np.zeros(layout.observation_width, np.float32)
            self.game_seats[agent].write_frame(seen, infos.get(agent, {}), whole)
            if talk_round:
                whole[layout.observation[TALK_ROUND]] = talk_round
            whole[layout.inbox] = inboxes[0, self._index[agent]]
        return joined


def _has_masks(env: pettingzoo.ParallelEnv) -> bool:
    if any(has_mask(env.observation_space(agent)) for agent in env.possible_agents):
        return True
    seats = {
        agent: GameSeat(agent, env.observation_space(agent), env.action_space(agent), masked=False)
        for agent in env.possible_agents
    }
    obs, infos = CheckedGame(env, seats).reset()
    given = [part.get(agent) for part in (obs, infos) for agent in seats]
    return any(isinstance(each, Mapping) and MASK in each for each in given)


def _check_wrappable(env: Any, channel: Channel | None, positions: Positions | None) -> None:
    if isinstance(env, pettingzoo.AECEnv):
        raise ValueError(
            "with_channel needs a parallel environment, and this one is turn-based (AEC): use the "
            "game's parallel_env(), or pettingzoo.utils.aec_to_parallel"
        )
    if not isinstance(env, pettingzoo.ParallelEnv):
        raise ValueError(f"with_channel needs a PettingZoo ParallelEnv, got {env!r:.80}")
    if not hasattr(env, "possible_agents"):
        raise ValueError("with_channel needs possible_agents, to give each a slot in the inbox")
    checks.whole("the number of possible_agents", len(env.possible_agents), 2, MAX_AGENTS)
    if len(set(env.possible_agents)) < len(env.possible_agents):
        raise ValueError(f"possible_agents names an agent twice: {env.possible_agents}")
    for method in ("observation_space", "action_space"):
        if not callable(getattr(env, method)):
            raise ValueError(f"the game's {method} must be a method that takes an agent")
        for agent in env.possible_agents:
            if not isinstance(space := getattr(env, method)(agent), spaces.Space):
                raise ValueError(
                    f"the game's {method}({agent!r}) must be one of Gymnasium's spaces, got a "
                    f"{type(space).__module__}.{type(space).__name__}"
                )
    if positions is not None and not callable(positions):
        raise ValueError(f"positions must be a function of the game, got {positions!r:.80}")
    if channel and channel.range is not None and positions is None:
        raise ValueError(
            "a channel with a range must know where the agents are: pass "
            "positions=lambda env: {agent: (x, y), ...}"
        )
