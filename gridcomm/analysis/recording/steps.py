"""Recorded episodes as plain arrays, which every measure reads."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from gridcomm.analysis.errors import NotApplicableError
from gridcomm.channel import Channel, slots
from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.engine import Config, Layout
from gridcomm.engine.batch import layout_of

REQUIRED = ("observations", "actions", "rewards", "lengths")
_PER_EPISODE = ("lengths", "final_states", "success", "final_places")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class RecordedSteps:
    """The arrays of a `Recording`, checked against its task, and views of them."""

    config: Config
    observations: Array
    actions: Array
    rewards: Array
    lengths: Array
    states: Array | None = None
    final_states: Array | None = None
    success: Array | None = None
    occupied: Array | None = None
    first: Array | None = None
    links: Array | None = None
    senders: Array | None = None
    places: Array | None = None
    final_places: Array | None = None

    def __post_init__(self) -> None:
        if not np.size(self.lengths) or not np.size(self.observations):
            raise ValueError("the recording is empty: it needs at least one whole episode")
        episodes, layout, n = np.size(self.lengths), self.layout, self.config.n_agents
        self._check_array("lengths", (episodes,), np.int64)
        if not 1 <= self.lengths.min() <= self.lengths.max() <= self.config.max_ticks:
            raise ValueError(
                f"an episode of {self.config.task.id} has 1 to {self.config.max_ticks} steps "
                f"(max_steps), but these have {self.lengths.min()} to {self.lengths.max()}"
            )
        steps = int(self.lengths.sum())
        things = () if self.places is None else np.shape(self.places)[1:2]
        self._check_array("observations", (steps, n, layout.observation_width), np.float32)
        self._check_array("actions", (steps, n, layout.action_width), np.float32)
        self._check_array("rewards", (steps, n), np.float64)
        self._check_array("states", (steps, len(self.state_names)), np.float32)
        self._check_array("final_states", (episodes, len(self.state_names)), np.float32)
        self._check_array("success", (episodes,), np.bool_)
        self._check_array("occupied", (steps, n), np.bool_)
        self._check_array("first", (steps, n), np.bool_)
        self._check_array("links", (steps, n, n - 1), np.bool_)
        self._check_array("senders", (steps, n, n - 1), np.int8)
        self._check_array("places", (steps, *things, 2), np.float32)
        self._check_array("final_places", (episodes, *things, 2), np.float32)
        layout.check(self.actions.astype(np.float64))
        self._check_observations()
        self._check_links()

    def __repr__(self) -> str:
        return f"Recording({self.config}; {self.episodes:,} episodes, {len(self.step):,} steps)"

    @property
    def episodes(self) -> int:
        return len(self.lengths)

    @property
    def channel(self) -> Channel:
        """The task's channel. Without one, no analysis of messages applies, so this raises."""
        if self.config.channel is None:
            raise NotApplicableError("there is no channel, so there are no messages")
        return self.config.channel

    @functools.cached_property
    def layout(self) -> Layout:
        """The arrays' layout. If the seats' spaces differ, it is padded to fit them all."""
        return layout_of(self.config)

    @functools.cached_property
    def layouts(self) -> list[Layout]:
        """Each seat's own layout."""
        return [layout_of(self.config, seat) for seat in range(self.config.n_agents)]

    @property
    def state_names(self) -> list[str]:
        return [column.name for column in self.config.rules.state_columns()]

    @functools.cached_property
    def starts(self) -> Array:
        """(episodes,) the first row of each episode."""
        return np.cumsum(self.lengths) - self.lengths

    @functools.cached_property
    def episode(self) -> Array:
        """(steps,) the episode of each row."""
        return np.repeat(np.arange(self.episodes), self.lengths)

    @functools.cached_property
    def step(self) -> Array:
        """(steps,) the steps that the episode had taken before each row, talk rounds included."""
        return np.arange(len(self.episode)) - self.starts[self.episode]

    @property
    def returns(self) -> Array:
        """(episodes,) the sum of the team's mean reward."""
        return np.add.reduceat(self.rewards.mean(axis=1), self.starts)

    @functools.cached_property
    def active(self) -> Array:
        """(steps, n_agents) bool: the seats that had an occupant."""
        return np.ones(self.rewards.shape, np.bool_) if self.occupied is None else self.occupied

    @functools.cached_property
    def rounds_left(self) -> Array:
        """(steps,) the talk rounds until the next move that counts; 0 on that move."""
        rounds = self.config.channel.talk_rounds if self.config.channel else 0
        return rounds - self.step % (rounds + 1)

    @functools.cached_property
    def moved(self) -> Array:
        """(steps, n_agents) bool: false where a move was ignored: a talk round, an empty seat."""
        return self.active & (self.rounds_left == 0)[:, None]

    @property
    def moves(self) -> Array:
        """(steps, n_agents) moves, or (steps, n_agents, forces)."""
        moves = self.actions[..., self.layout.action["move"]]
        return moves[..., 0].astype(np.int64) if self.layout.moves.discrete else moves

    @property
    def sent(self) -> Array:
        """(steps, sender, outbox, length): one outbox, or one for each teammate if targeted."""
        return self._outboxes()[..., : self.channel.length]

    @functools.cached_property
    def spoke(self) -> Array:
        """(steps, sender, outbox) bool: false behind a shut gate, and for an empty seat."""
        is_open = np.min(self._outboxes()[..., self.channel.length :], axis=-1, initial=1) > 0
        return is_open & self.active[..., None]

    @property
    def received(self) -> Array:
        """(steps, listener, teammate, length): zeros where nothing arrived."""
        return self._inboxes[1]

    @property
    def arrived(self) -> Array:
        """(steps, listener, teammate) bool."""
        return self._inboxes[0]

    @functools.cached_property
    def audible(self) -> Array:
        """(steps, sender) bool: whether the task and the window let anyone hear the message."""
        if self.links is None or self.config.channel is None:
            return self.active
        lag, audible = 1 + self.config.channel.delay, np.zeros_like(self.active)
        due = np.flatnonzero(self.step >= lag)
        for sender in range(self.config.n_agents):
            audible[due - lag, sender] = self.links_from(sender)[due].any(axis=(1, 2))
        return audible

    def seats(self, chosen: Sequence[int] | None) -> list[int]:
        """The chosen seats, checked and in order. None chooses all."""
        n = self.config.n_agents
        if chosen is None:
            return list(range(n))
        return sorted({checks.whole("a seat", seat, 0, n - 1) for seat in chosen})

    def links_from(self, sender: int, listener: int | slice = slice(None)) -> Array:
        """(steps, listener, teammate) bool: the inbox slots that were open to this sender."""
        usual = slots.teammates(self.config.n_agents)[None]
        linked = (usual if self.senders is None else self.senders)[:, listener] == sender
        linked = np.broadcast_to(linked, (len(self.step), *linked.shape[1:]))
        return linked if self.links is None else linked & self.links[:, listener]

    def listeners(self, sender: int) -> list[int]:
        """The seats that ever had a link from it. A task that reroutes may include the sender."""
        return np.flatnonzero(self._ever_linked[sender]).tolist() or self.layout.teammates(sender)

    def frame(self, seat: int) -> dict[str, Array]:
        """Each named column of a seat's newest frame, (steps,)."""
        columns = enumerate(self.layouts[seat].frame_columns)
        return {column.name: self.observations[:, seat, index] for index, column in columns}

    def arrays(self) -> dict[str, Array]:
        """Every array that it holds, by name."""
        every = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)[1:]}
        return {name: array for name, array in every.items() if array is not None}

    def select(self, chosen: Array) -> Self:
        """The episodes at which `chosen` (episodes,) is true."""
        kept = {
            name: array[chosen if name in _PER_EPISODE else chosen[self.episode]]
            for name, array in self.arrays().items()
        }
        return type(self)(self.config, **kept)

    @functools.cached_property
    def _ever_linked(self) -> Array:
        """(sender, listener) bool."""
        return np.array([self.links_from(seat).any(axis=(0, 2)) for seat in self.seats(None)])

    @functools.cached_property
    def _inboxes(self) -> tuple[Array, Array]:
        arrived, received = self.layout.read(self.observations)
        return arrived, received.astype(np.float32, copy=False)

    def _outboxes(self) -> Array:
        talk = self.actions[..., self.layout.moves.width :]
        return talk.reshape(*talk.shape[:2], -1, self.channel.length + self.channel.gated)

    def _check_array(self, name: str, shape: tuple[int, ...], dtype: Any) -> None:
        if getattr(self, name) is None and name not in REQUIRED:
            return
        array = np.asarray(getattr(self, name))
        if array.shape != shape:
            raise ValueError(
                f"{name} must have shape {shape} for these episodes of {self.config}, "
                f"got {array.shape}"
            )
        if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
            raise ValueError(f"{name} must be finite numbers")
        object.__setattr__(self, name, array.astype(dtype, copy=False))

    def _check_observations(self) -> None:
        space = self.layout.observation_space()
        low, high = self.observations.min(axis=0), self.observations.max(axis=0)
        for seat, column in np.argwhere((low < space.low) | (high > space.high))[:1]:
            raise ValueError(
                f"the observations do not fit {self.config}: agent_{seat}'s "
                f"{self.layout.observation_names(seat)[column]} runs from {low[seat, column]:g} to "
                f"{high[seat, column]:g}, outside {space.low[column]:g} to {space.high[column]:g}"
            )

    def _check_links(self) -> None:
        if self.senders is None:
            if self.config.channel and "senders" in self.config.rules.provides:
                raise ValueError(
                    f"{self.config.task.id} chooses whose message goes in each slot, so its "
                    "recording needs senders and links, from env.senders and env.links"
                )
        elif not 0 <= self.senders.min() <= self.senders.max() < self.config.n_agents:
            raise ValueError(f"senders must be seats, from 0 to {self.config.n_agents - 1}")
