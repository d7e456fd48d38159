"""The batched environment: a world, a channel, a frame stack, a clock and seeding."""

import os
import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from gridcomm.channel import ChannelState, Links
from gridcomm.common import checks, streams
from gridcomm.common.arrays import Array
from gridcomm.engine import kernels
from gridcomm.engine.config import Config, configure
from gridcomm.engine.layout import Layout, with_column
from gridcomm.engine.padding import PaddedLayout
from gridcomm.engine.rounds import TalkRounds
from gridcomm.engine.seats import Seats
from gridcomm.engine.world import build_world
from gridcomm.worlds.base import ACTIVE, Column

MAX_BATCH_BYTES = 2 * 2**30
AUTORESET_MODES = ("same_step", "next_step", "disabled")

_BOOL, _FLOAT32 = np.dtype(np.bool_), np.dtype(np.float32)  # looked up once, not on each step
_NO_POSITIONS = np.zeros((0, 0, 2))
_ALL_OPEN = Links()


def make_batch(
    task: str | Config, /, num_envs: int = 1, *, autoreset: str = "same_step", **options: Any
) -> "BatchEnv":
    """Make `num_envs` episodes of a task that step together, as native arrays."""
    return BatchEnv(configure(task, **options), num_envs, autoreset)


def layout_of(config: Config, seat: int | None = None) -> Layout:
    """The layout of a batch's arrays, or of one `seat`. They differ only in a wrapped game."""
    rules, frame, seats = config.rules, config.rules.frame_columns(), config.rules.seat_spaces()
    shared = rules.n_agents, config.channel, config.frame_stack
    if seats is None:
        if "active" in rules.provides:
            frame = with_column(frame, Column(ACTIVE, "flag", 0, 1))
    elif seat is not None:
        return Layout(seats[seat].frame_columns, seats[seat].moves, *shared)
    elif any((own.frame_columns, own.moves) != (frame, rules.moves) for own in seats):
        layouts = [Layout(own.frame_columns, own.moves, *shared) for own in seats]
        return PaddedLayout(frame, rules.moves, layouts)
    return Layout(frame, rules.moves, *shared)


def row_bytes(layout: Layout) -> int:
    """An upper estimate of the memory that one environment of a batch takes during a step."""
    n, channel = layout.n_agents, layout.channel
    # Three float32 arrays of an observation's size, and two float64 arrays of an action's.
    each_agent = 12 * layout.observation_width + 16 * layout.action_width + n + 64
    if channel:
        each_agent += (channel.delay + 1) * (n - 1) * (4 * channel.length + 1)
    return n * each_agent


def keep_freed_memory(size: int) -> None:
    """Make glibc reuse freed arrays of up to `size` bytes, which avoids slow page faults.

    glibc returns a large freed block to the system, unless it has already seen a larger one freed
    (up to 32 MiB). So this allocates such a block and frees it, without touching its pages.
    """
    np.empty(min(2 * size, 31 * 2**20), np.uint8)


class _Seeding(NamedTuple):
    """The source of a batch's future episodes. A copy of the batch does not inherit it."""

    seed: int
    key: np.uint64
    rows: Array
    process: int


class BatchEnv:
    """`num_envs` episodes that step together. Every array that it returns is fresh.

    Observations are (num_envs, n_agents, D) float32 and rewards (num_envs, n_agents). Actions are
    one agent's actions after two leading dimensions, (num_envs, n_agents, ...); a Dict action is a
    dict of two such arrays. `observation_space` and `action_space` are one agent's.

    `autoreset` says what follows the end of a row's episode:

    - "same_step": that step already returns the next episode's first observation, and
      `info["final_obs"]` holds every row's observation from before any reset.
    - "next_step": the next step ignores the row's action and returns the first observation.
    - "disabled": stepping is an error until `reset` has been called.

    `first`, `active`, `talking`, `links` and `senders` describe the latest observation.
    `info["is_success"]` is true only on the last step of an episode that succeeded.

    A copy, whether pickled, deep or forked, finishes the episodes in play as the original does.
    Its later episodes come from a seed of its own.
    """

    def __init__(self, config: Config, num_envs: int = 1, autoreset: str = "same_step") -> None:
        self.config = config
        self.num_envs = checks.whole("num_envs", num_envs, 1)
        self.autoreset = checks.one_of("autoreset", autoreset, AUTORESET_MODES)
        self.n_agents = n = config.rules.n_agents
        self.layout = layout = layout_of(config)
        self._padded = layout if isinstance(layout, PaddedLayout) else None
        self.layouts = self._padded.seats if self._padded else (layout,) * n
        """Each seat's own layout. Where they differ, `layout` is padded to hold any of them."""
        if (needed := self.num_envs * row_bytes(layout)) > MAX_BATCH_BYTES:
            raise ValueError(
                f"num_envs={self.num_envs:,} would take {needed // 2**20:,} MiB, past the limit of "
                f"{MAX_BATCH_BYTES // 2**20:,} MiB for a batch: with these options at most "
                f"{MAX_BATCH_BYTES // row_bytes(layout):,} fit"
            )
        keep_freed_memory(needed)
        self.observation_space = layout.observation_space()
        self.action_space = layout.action_space()
        low, high = np.array([(c.low, c.high) for c in config.rules.state_columns()], np.float32).T
        self.state_space = spaces.Box(low, high, dtype=np.float32)

        self.world = build_world(config, self.num_envs)
        self._provides = provides = frozenset(config.rules.provides)
        self.seats = Seats(self.num_envs, layout) if "active" in provides else None
        self.channel_state = self.rounds = None
        if channel := config.channel:
            restricted, rerouted = bool(provides & {"active", "hears"}), "senders" in provides
            self.channel_state = ChannelState(channel, n, self.num_envs, restricted, rerouted)
            if channel.talk_rounds:
                self.rounds = TalkRounds(self.num_envs, layout, "moving" in provides)
        self.steps = np.zeros(self.num_envs, np.int64)
        """The world steps that each row's episode has taken. Talk rounds do not count."""
        self._max_steps = config.rules.max_steps
        self._episodes = np.zeros(self.num_envs, np.int64)
        self._keys = np.zeros(self.num_envs, np.uint64)
        # Unsigned indices are faster in kernels, since numba need not check for negative ones.
        self._all_rows = np.arange(self.num_envs, dtype=np.uint32)
        self._ended_rows = np.zeros_like(self._all_rows)
        self.ended = np.zeros(self.num_envs, np.bool_)
        """The rows whose episode is over, and has not been followed by another yet."""
        self.ended_count = 0
        older_frames = (config.frame_stack - 1) * layout.frame_width
        self._history = np.zeros((self.num_envs, n, older_frames), np.float32)
        seats = (self.num_envs, n)
        self._shapes = seats, (*seats, layout.action_width), (*seats, layout.observation_width)
        self._seeding: _Seeding | None = None
        self.started = False
        """Whether `reset` has been called."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_seeding": None}

    @property
    def seed(self) -> int:
        """The seed of the episodes to come. If none was given, one is drawn."""
        return self._own_seeding().seed

    @property
    def max_steps(self) -> int:
        return self._max_steps

    @max_steps.setter
    def max_steps(self, limit: int) -> None:
        self.config = self.config.replace(max_steps=limit)
        self._max_steps = self.config.rules.max_steps
        if type(getattr(self.world, "rules", None)) is type(self.config.rules):
            self.world.rules = self.config.rules

    @property
    def ticks(self) -> Array:
        """(num_envs,): the steps that each row's episode has taken, talk rounds included."""
        return (self.steps if self.rounds is None else self.rounds.ticks).copy()

    @property
    def first(self) -> Array:
        """(num_envs, n_agents) bool: whether this is the occupant's first observation."""
        if self.seats is None:
            return (self.ticks == 0)[:, None].repeat(self.n_agents, axis=1)
        return self.seats.first.copy()

    @property
    def active(self) -> Array:
        """(num_envs, n_agents) bool: the seats that have an occupant."""
        return np.ones(self._shapes[0], _BOOL) if self.seats is None else self.seats.active.copy()

    @property
    def talking(self) -> Array:
        """(num_envs,) bool: whether the next step is a talk round. Rows may be out of phase."""
        return np.zeros(self.num_envs, _BOOL) if self.rounds is None else self.rounds.talking()

    @property
    def links(self) -> Array | None:
        """(num_envs, n_agents, teammates) bool: the slots that a message could have reached.

        It is None if neither the world nor a `window` can close a link.
        """
        return self.channel_state.links(self.ticks) if self.channel_state else None

    @property
    def senders(self) -> Array | None:
        """(num_envs, n_agents, teammates): the seat whose message each inbox slot holds.

        It is None if slots are in the usual order. An empty slot names any seat.
        """
        return self.channel_state.senders(self.ticks) if self.channel_state else None

    def reset(
        self,
        seed: int | None = None,
        options: Mapping[str, Any] | None = None,
        *,
        domain: str = "play",
        rows: Array | None = None,
        mask: Array | None = None,
    ) -> tuple[Array, dict[str, Any]]:
        """Start a new episode in every row.

        Args:
            seed: Restarts the sequence of episodes. Without one the sequence goes on.
            options: `agents` and `goals` choose the start of every row, as lists of (x, y).
                Other keys are ignored.
            domain: With `seed`: seeds of different domains share no episodes.
            rows: With `seed`: row i plays the episodes of row `rows[i]` of a larger batch.
            mask: (num_envs,) bool: reset only these rows. The others' observations are zeros.
        """
        start, chosen = self._checked_start(options), self._checked_rows(mask)
        if seed is not None:
            self.reseed(seed, domain, rows)
        obs = np.zeros(self._shapes[-1], np.float32)
        self._begin(chosen, obs, start)
        self.started = True
        self._recount()
        return obs, {"is_success": np.zeros(self.num_envs, np.bool_)}

    def reseed(self, seed: int, domain: str = "play", rows: Array | None = None) -> None:
        """Restart the sequence of episodes, as `reset` does, but let those in play finish."""
        seed = checks.whole("seed", seed, 0)
        given = self._all_rows if rows is None else np.asarray(rows)
        if given.shape != (self.num_envs,) or given.dtype.kind not in "iu" or given.min() < 0:
            raise ValueError(f"rows must be {self.num_envs} whole numbers from 0 up, got {rows!r}")
        key = np.uint64(streams.hashed("world", domain, seed))
        self._seeding = _Seeding(seed, key, given.astype(np.int64), os.getpid())
        self._episodes[:] = 0

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        """Return (obs, rewards, terminated, truncated, info). A bad action changes nothing."""
        return self.step_flat(self.layout.flatten(actions, self._shapes[0]))

    def step_flat(self, flat: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        """`step`, for actions as `Layout.flatten` gives them."""
        waiting = None
        if self.ended_count and self.autoreset != "same_step":
            if self.autoreset == "disabled":
                raise ValueError("the episode has ended: call reset() before the next step")
            waiting = self._ended_rows[: self.ended_count].copy()
        obs, rewards, terminated, truncated, success = self.transition(flat)
        info = {}
        if waiting is not None:
            self._begin(waiting, obs)
            rewards[waiting] = terminated[waiting] = truncated[waiting] = success[waiting] = 0
            self._recount()
        elif self.autoreset == "same_step":
            info["final_obs"] = obs.copy()
            if self.ended_count:
                self._begin(self._ended_rows[: self.ended_count], obs)
                self.ended_count = 0
        info["is_success"] = success.copy()
        return obs, rewards, terminated, truncated, info

    def advance(self, flat: Array) -> tuple[Array, Array, Array, Array]:
        """`transition`, without the success."""
        return self.transition(flat)[:4]

    def transition(
        self, flat: Array, wanted: Array | None = None
    ) -> tuple[Array, Array, Array, Array, Array]:
        """Play flat actions with no reset: (obs, rewards, terminated, truncated, success).

        An episode that has ended plays on, which is how the evaluator records donors. Rows outside
        the mask `wanted` are skipped, and their results are meaningless until they are reset.
        """
        if not self.started:
            raise ValueError("call reset() before the first step")
        seats_shape, flat_shape, obs_shape = self._shapes
        if flat.shape != flat_shape:
            raise ValueError(f"flat actions have shape (num_envs, n_agents, A), got {flat.shape}")
        self.layout.check(flat)
        obs = np.zeros(obs_shape, _FLOAT32)
        rewards = np.zeros(seats_shape)
        terminated = success = np.zeros(self.num_envs, _BOOL)
        truncated = np.zeros(self.num_envs, _BOOL)
        world, rounds, links = self.world, self.rounds, _ALL_OPEN
        rows = self._all_rows if wanted is None else self._all_rows.compress(wanted)
        if rounds is None:
            moved, ticks = rows, self.steps
            world.step(flat, self._keys, ticks, rewards, success)
        else:
            moved, ticks = rows[~rounds.talking()[rows]], rounds.ticks
            rounds.step_world(world, flat, self._keys, self.steps, rewards, success)
        if self._provides:
            terminated, links = self._read_world(success, truncated)
        if rounds is None or len(moved):
            self._observe(moved, obs)
        if self.channel_state is not None:
            positions = getattr(world, "agents", _NO_POSITIONS)
            self.channel_state.exchange(
                flat, positions, self._keys, ticks, rewards, obs, links, rows
            )
        if rounds is not None:
            self.steps -= rounds.talking()  # cancels what `tick` adds in a talk round
            rounds.advance(obs, self.active)
        if self._padded is not None:
            self._padded.close_gaps(self._all_rows, obs)
        self.ended_count = kernels.tick(
            self._max_steps, terminated, self.steps, truncated, self.ended, self._ended_rows
        )
        if self._provides:
            success &= self.ended
            if self.seats is not None and links.spoke is not None:
                rewards[~(links.spoke | self.seats.active)] = 0
        return obs, rewards, terminated, truncated, success

    def state(self) -> Array:
        """(num_envs, S) float32: the whole world, for critics and analysis. No agent sees it."""
        if not self.started:
            raise ValueError("call reset() before state()")
        return self.world.state()

    def _read_world(self, success: Array, truncated: Array) -> tuple[Array, Links]:
        """Fill `truncated` from the world's optional arrays. Return `terminated` and the links."""
        given = {name: getattr(self.world, name) for name in self._provides}
        moved, spoke, stayed = ~self.talking, None, None
        truncated |= given.get("truncated", False) & moved
        if self.seats is not None:
            replaced = given.get("replaced", False) & moved[:, None]
            spoke, stayed = self.seats.advance(given["active"], replaced)
        senders = given.get("senders")
        if senders is not None and senders.max() >= self.n_agents:  # kernels check no bounds
            raise ValueError(f"the world's senders must be seats or -1, got {senders.max()}")
        links = Links(spoke, stayed, given.get("hears"), senders)
        return given.get("terminated", success) & moved, links

    def _recount(self) -> None:
        self.ended_count = kernels.list_rows(self.ended, self._ended_rows)

    def _own_seeding(self) -> _Seeding:
        if self._seeding is None or self._seeding.process != os.getpid():
            self.reseed(secrets.randbits(128))
        assert self._seeding is not None
        return self._seeding

    def _begin(self, rows: Array, obs: Array, start: tuple[Array, Array] | None = None) -> None:
        seeding = self._own_seeding()
        kernels.begin(
            rows,
            seeding.key,
            seeding.rows,
            self._episodes,
            self._keys,
            self.steps,
            self.ended,
            self._history,
            obs,
        )
        self.world.reset(rows, self._keys)
        if start is not None:
            self.world.agents[rows], self.world.goals[rows] = start
        if self.seats is not None:
            self.seats.begin(rows, self.world.active)
        self._observe(rows, obs)
        if self.rounds is not None:
            self.rounds.begin(rows, obs, self.active)
        if self._padded is not None:
            self._padded.close_gaps(rows, obs)

    def _observe(self, rows: Array, obs: Array) -> None:
        self.world.observe(rows, obs)
        if self.seats is not None:
            self.seats.mark(rows, self._history, obs)
        if self._history.size:
            kernels.stack_frames(rows, self.layout.frame_width, self._history, obs)

    def _checked_rows(self, mask: Array | None) -> Array:
        if mask is None:
            return self._all_rows
        given = np.asarray(mask)
        if given.shape != (self.num_envs,) or given.dtype != _BOOL:
            raise ValueError(f"a reset's mask must be {self.num_envs} booleans, got {mask!r}")
        if not (self.started or given.all()):
            raise ValueError("the first reset() must start every row, so it takes no mask")
        return self._all_rows[given]

    def _checked_start(self, options: Mapping[str, Any] | None) -> tuple[Array, Array] | None:
        if options is not None and not isinstance(options, Mapping):
            raise ValueError(f"reset options must be a dict, got {options!r}")
        if not options or not {"agents", "goals"} & set(options):
            return None
        if not (hasattr(self.world, "agents") and hasattr(self.world, "goals")):
            raise ValueError(f"{self.config.task.id} has no agents and goals to choose a start for")
        places = []
        for name, like in (("agents", self.world.agents), ("goals", self.world.goals)):
            try:
                chosen = np.asarray(options[name])
                valid = chosen.shape == like.shape[1:] and chosen.dtype.kind in "iuf"
            except (KeyError, ValueError):
                valid = False
            if not (valid and np.isfinite(chosen).all()):
                raise ValueError(
                    f"a chosen start needs {name!r} as {like.shape[1]} (x, y) pairs, "
                    f"got {options.get(name)!r}"
                )
            places.append(chosen.astype(np.float64))
        self.config.rules.check_start(*places)
        return places[0], places[1]
