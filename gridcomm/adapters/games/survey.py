"""What the engine must know about a game, found by making one and playing it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pettingzoo
from gymnasium import spaces

from gridcomm.adapters.games.seat import GameSeat, numbered, padded_frame, padded_moves
from gridcomm.adapters.games.wrapper import ChannelWrapper, with_channel
from gridcomm.adapters.pettingzoo_env import AECEnv, ParallelEnv
from gridcomm.common.arrays import Array
from gridcomm.teams.protocol import blame
from gridcomm.teams.scripted import random_actions
from gridcomm.worlds.base import MAX_STEPS, Column

TRIAL_EPISODES = 3
TRIAL_STEPS = 1000
_ROUNDING = 1e-6


class Game:
    """A game's fixed properties, and the function that makes it. It keeps no instance of it.

    Attributes:
        limit: The game's time limit, or None if none was found. It is the game's `max_cycles` or
            `max_steps`, or else the step on which every trial episode was truncated.
        reporters: The agents that have reported `is_success` so far.
    """

    def __init__(self, make: Callable[[], pettingzoo.ParallelEnv], trainable: bool) -> None:
        self._make = make
        (env,) = self.build(1)
        self.name = name_of(env)
        self.seats, self.channel = tuple(env.game_seats.values()), env.channel
        self.frame_columns, self.moves = padded_frame(self.seats), padded_moves(self.seats)
        self.has_positions = env.has_positions
        self.reporters: set[Any] = set()
        self.longest_trial = 0
        self._bounds = _allowed_values(self.seats, len(self.frame_columns), trainable)
        with blame("the game"):
            env.checked.reset(seed=0)
            self._state_space = _state_space(env.env)
            self.limit = self._find_limit(env)
        state = self._state_space
        self.has_state = state is not None
        columns = [] if state is None else numbered("state", state.low, state.high)
        self.state_columns = columns or [
            Column(seat.name, column.name, min(column.low, 0), max(column.high, 0))
            for seat in self.seats
            for column in seat.frame_columns
        ]

    def build(self, count: int) -> list[ChannelWrapper]:
        with blame("making the game"):
            games = [self._make() for _ in range(count)]
        envs = [_wrapped(game) for game in games]
        if len({id(env.unwrapped) for env in envs}) < count:
            raise ValueError("the function must make a new game on each call")
        return envs

    def succeeded(self, in_play: Iterable[Any], infos: Mapping[Any, Any]) -> bool:
        """Whether all report success. If an agent has ever reported it, a missing key is False."""
        said = []
        for agent in in_play:
            info = infos.get(agent, {})
            if "is_success" in info:
                self.reporters.add(agent)
            if agent in self.reporters:
                said.append(info.get("is_success"))
        return bool(said) and all(said)

    def check_frames(self, frames: Array, active: Array) -> None:
        """Refuse frames (rows, seats, F) that a network would misread, in the `active` seats."""
        low, high = self._bounds
        wrong = ~((low <= frames) & (frames <= high)) & active[..., None]
        if not wrong.any():
            return
        row, index, place = np.argwhere(wrong)[0]
        seat, value = self.seats[index], frames[row, index, place]
        column = seat.frame_columns[place]
        seen = f"{seat.agent} observed {value:g} at index {place}"
        if not np.isfinite(value):
            raise ValueError(f"{seen}, and an observation must be finite")
        raise ValueError(
            f"{seen}, outside its observation space's bounds [{column.low:g}, {column.high:g}], to "
            "which a network's inputs are clamped. Widen the game's Box; it may be infinite"
        )

    def _find_limit(self, env: ChannelWrapper) -> int | None:
        stated = (getattr(env.unwrapped, name, None) for name in ("max_cycles", "max_steps"))
        limit = next((int(n) for n in stated if isinstance(n, Integral) and int(n) > 0), None)
        endings = set()
        for seed in range(TRIAL_EPISODES):
            steps, truncated = self._trial(env, seed)
            self.longest_trial = max(self.longest_trial, steps)
            if limit and steps > limit:  # so the attribute means something else in this game
                limit = None
            endings.add(steps if truncated else None)
            if env.agents:
                break
        if limit is None and len(endings) == 1:
            limit = endings.pop()
        return limit if limit and limit <= MAX_STEPS else None

    def _trial(self, env: ChannelWrapper, seed: int) -> tuple[int, bool]:
        """Play random moves. Return the steps taken, and whether the game was truncated."""
        game, rng = env.checked, np.random.default_rng(seed)
        obs, infos = game.reset(seed=seed)
        steps, truncations = 0, {}
        while (agents := game.agents) and steps < TRIAL_STEPS:
            frames = np.zeros((1, len(self.seats), len(self.frame_columns)), np.float32)
            actions = {}
            for index, seat in enumerate(self.seats):
                if (agent := seat.agent) in agents:
                    seat.write_frame(obs[agent], infos[agent], frames[0, index])
                    move = random_actions(env.layouts[agent], frames[:, index], rng)[0]
                    actions[agent] = seat.game_action(move)
            self.check_frames(frames, np.array([[seat.agent in agents for seat in self.seats]]))
            obs, _, _, truncations, infos = game.step(actions)
            self._state_space = _fitted(self._state_space, env.env)
            self.succeeded(env.game_seats.keys() & {*actions, *obs}, infos)
            steps += 1
        return steps, not agents and any(truncations.values())


def name_of(game: Any) -> str:
    metadata = getattr(game, "metadata", None) or {}
    return str(metadata.get("name", type(getattr(game, "unwrapped", game)).__name__))


def _allowed_values(seats: Sequence[GameSeat], width: int, bounded: bool) -> tuple[Array, Array]:
    """Lower and upper limits, each (seats, F). Without `bounded`, any finite value passes."""
    largest = float(np.finfo(np.float32).max)
    low, high = np.full((len(seats), width), -largest), np.full((len(seats), width), largest)
    for index, seat in enumerate(seats if bounded else ()):
        for place, column in enumerate(seat.frame_columns):
            low[index, place] = max(-largest, column.low - _ROUNDING * (1 + abs(column.low)))
            high[index, place] = min(largest, column.high + _ROUNDING * (1 + abs(column.high)))
    return low, high


def _state(game: pettingzoo.ParallelEnv) -> Array | None:
    """The game's `state()`, flattened, or None if that fails or is not finite numbers."""
    try:
        state = np.ravel(game.state())
    except Exception:  # the method is optional, and games fail to provide it in many ways
        return None
    return state if state.dtype.kind in "biuf" and np.isfinite(state).all() else None


def _state_space(game: pettingzoo.ParallelEnv) -> spaces.Box | None:
    if (state := _state(game)) is None or not state.size:
        return None
    space = getattr(game, "state_space", None)
    if not (isinstance(space, spaces.Box) and space.low.size == state.size):
        space = spaces.Box(-np.inf, np.inf, state.shape)
    return _fitted(space, game)


def _fitted(space: spaces.Box | None, game: pettingzoo.ParallelEnv) -> spaces.Box | None:
    """A space wide enough for the current state, or None if the state's size is not fixed."""
    if space is None or (state := _state(game)) is None or state.size != space.low.size:
        return None
    if ((space.low.ravel() <= state) & (state <= space.high.ravel())).all():
        return space
    return spaces.Box(-np.inf, np.inf, state.shape)


def _wrapped(game: pettingzoo.ParallelEnv) -> ChannelWrapper:
    beneath = game.env if isinstance(game, ChannelWrapper) else game
    if any(_has_channel(inner) for inner in _layers(beneath)):
        raise ValueError(
            "this game has a gridcomm channel beneath another wrapper, which may change the "
            "inbox, so its messages cannot be cut. Add the channel last: "
            "with_channel(wrapper(game), channel), where one of gridcomm's tasks is made with "
            "channel=None"
        )
    return game if isinstance(game, ChannelWrapper) else with_channel(game, None)


def _layers(game: Any, depth: int = 32) -> Iterator[Any]:
    """A game and each environment inside it. Wrappers differ in the attribute that holds one."""
    yield game
    for inner in getattr(game, "__dict__", {}).values() if depth else ():
        if isinstance(inner, pettingzoo.ParallelEnv | pettingzoo.AECEnv) and inner is not game:
            yield from _layers(inner, depth - 1)


def _has_channel(env: Any) -> bool:
    if isinstance(env, ParallelEnv | AECEnv):
        return env.config.channel is not None
    return isinstance(env, ChannelWrapper) and env.channel is not None
