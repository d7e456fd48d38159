"""A game as the engine's rules, and a batch of games as their world."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from gridcomm.adapters.games.survey import Game
from gridcomm.adapters.games.wrapper import ChannelWrapper
from gridcomm.common.arrays import Array
from gridcomm.teams.protocol import blame
from gridcomm.worlds.base import Column, Moves, Rules, Seat


@dataclasses.dataclass(frozen=True, kw_only=True)
class GameRules(Rules):
    """Seat i is `agents[i]`.

    Attributes:
        arguments: The factory's keyword arguments, as JSON data.
        span: The declared `return_range`, which includes any message costs.
        must_end: Whether it is an error for an episode to outlast `max_steps`. That is true unless
            the user chose the limit.
    """

    agents: tuple[Any, ...]
    arguments: Mapping[str, Any] = dataclasses.field(hash=False)
    span: tuple[float, float] | None
    game: Game = dataclasses.field(repr=False, compare=False)
    must_end: bool = dataclasses.field(repr=False, compare=False)
    evaluated_together: int = dataclasses.field(repr=False, compare=False)

    provides: ClassVar = ("terminated", "truncated", "active", "moving")

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("arguments", ()):
            raise AttributeError(f"a game has no option {name!r}")
        return self.arguments[name]

    @property
    def moves(self) -> Moves:  # type: ignore[override]
        return self.game.moves

    @property
    def has_success(self) -> bool:  # type: ignore[override]
        """Some games set `is_success` only on a win, so this can become true during play."""
        return bool(self.game.reporters)

    def frame_columns(self) -> list[Column]:
        return list(self.game.frame_columns)

    def state_columns(self) -> list[Column]:
        return list(self.game.state_columns)

    def seat_spaces(self) -> Sequence[Seat]:
        return [Seat(seat.frame_columns, seat.moves) for seat in self.game.seats]

    def conventions(self) -> dict[str, Any]:
        return super().conventions() | {"game": self.game.name}

    def build(self, num_envs: int) -> "GameWorld":
        return GameWorld(self, num_envs)

    def return_range(self) -> tuple[float, float] | None:
        return self.span


class GameWorld:
    """One game for each row. The engine provides the channel, so the wrapper's own is bypassed.

    Many games silently lose their state when they are copied. So a copy of the world gets new
    games, and plays each episode's seed and moves again.
    """

    def __init__(self, rules: GameRules, num_envs: int) -> None:
        self.rules = rules
        self._game, self._seats = rules.game, rules.game.seats
        self._envs: list[ChannelWrapper] = rules.game.build(num_envs)
        self._seat_of = {seat.agent: index for index, seat in enumerate(self._seats)}
        self._move_width = rules.moves.width
        shape = (num_envs, rules.n_agents)
        self._frames = np.zeros((*shape, len(rules.frame_columns())), np.float32)
        self._seat_frames = [list(frames) for frames in self._frames]  # views, made once
        self._keys = np.zeros(num_envs, np.uint64)
        self._played: list[list[Any]] = [[] for _ in range(num_envs)]
        self.active = np.zeros(shape, np.bool_)
        self.terminated, self.truncated = np.zeros((2, num_envs), np.bool_)
        self.moving = np.ones(num_envs, np.bool_)
        if rules.game.has_positions:
            self.agents = np.zeros((*shape, 2))

    def __reduce__(self) -> tuple[Any, ...]:
        return GameWorld, (self.rules, len(self._envs)), (self._keys, self._played, self._frames)

    def __setstate__(self, state: tuple[Array, list[list[Any]], Array]) -> None:
        keys, played, frames = state
        self.reset(np.arange(len(keys)), keys)
        with blame("the game"):
            for row, episode in enumerate(played):
                for moves in episode:
                    if self._envs[row].agents:
                        self._play(row, moves)
            if self._played != played or (frames.any() and (self._frames != frames).any()):
                raise ValueError("it cannot be copied, since it does not follow its seed")

    def reset(self, rows: Array, keys: Array) -> None:
        self._keys[rows], self.terminated[rows], self.truncated[rows] = keys[rows], False, False
        with blame("the game"):
            for row in rows.tolist():
                game = self._envs[row].checked
                # Every library accepts a seed of 31 bits.
                obs, infos = game.reset(seed=int(keys[row]) >> 33)
                self._played[row], self._frames[row] = [], 0
                self._store_frames(row, obs, infos, game.agents)
            self._game.check_frames(self._frames[rows], self.active[rows])

    def step(
        self, actions: Array, keys: Array, steps: Array, rewards: Array, success: Array
    ) -> None:
        """A game that has ended is not stepped again, and its seats become inactive."""
        moves, ended = actions[..., : self._move_width].tolist(), self.terminated | self.truncated
        playing, self.active[ended] = self.moving & ~ended, False
        with blame("the game"):
            for row in playing.nonzero()[0].tolist():
                rewards[row], success[row] = self._play(row, moves[row])
            # A terminal observation is never acted on or valued, and often lies out of bounds.
            self._game.check_frames(self._frames, self.active & ~self.terminated[:, None])
        if self.rules.must_end:
            going_on = playing & ~(self.terminated | self.truncated)
            if (going_on & (steps + 1 >= self.rules.max_steps)).any():
                raise ValueError(
                    f"an episode is still going after {self.rules.max_steps:,} steps: pass "
                    "max_steps to say where to cut it off"
                )

    def observe(self, rows: Array, obs: Array) -> None:
        obs[rows, :, : self._frames.shape[2]] = self._frames[rows]

    def state(self) -> Array:
        if self._game.has_state:
            with blame("the game"):
                return np.array([np.ravel(env.env.state()) for env in self._envs], np.float32)
        frames = self._frames * self.active[..., None]
        widths = enumerate(len(seat.frame_columns) for seat in self._seats)
        return np.hstack([frames[:, index, :width] for index, width in widths])

    def _play(self, row: int, moves: list[list[float]]) -> tuple[list[float], bool]:
        """Step one game, and return each seat's reward and whether the team has succeeded."""
        game, seats, seat_of = self._envs[row].checked, self._seats, self._seat_of
        actions = {
            agent: seats[seat_of[agent]].game_action(moves[seat_of[agent]]) for agent in game.agents
        }
        obs, rewards, terminations, truncations, infos = game.step(actions)
        self._played[row].append(moves)
        in_play = game.agents
        if not in_play:  # the last observations stay, since values are bootstrapped from them
            in_play = [a for a in seat_of if truncations.get(a) and not terminations.get(a)]
            self.truncated[row], self.terminated[row] = bool(in_play), not in_play
        self._store_frames(row, obs, infos, in_play or obs)
        succeeded = self._game.succeeded(seat_of.keys() & {*actions, *obs}, infos)
        return [rewards.get(agent, 0) for agent in seat_of], succeeded

    def _store_frames(self, row: int, obs: Any, infos: Any, in_play: Any) -> None:
        for index, frame in enumerate(self._seat_frames[row]):
            seat = self._seats[index]
            if seat.agent in obs:
                seat.write_frame(obs[seat.agent], infos[seat.agent], frame)
            elif seat.agent not in in_play:  # a game may omit its last observations
                frame[:] = 0
            self.active[row, index] = seat.agent in in_play
        if self._game.has_positions:
            self._envs[row].locate(self.agents[row])
