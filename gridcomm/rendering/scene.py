"""What there is to draw, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gridcomm.channel import Delivery, slots, text
from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv, Config

_MOST_VALUES = 32  # of one message; no line has room for more
_STATUS = {
    Delivery.DELIVERED: "delivered",
    Delivery.DROPPED: "lost",
    Delivery.OUT_OF_RANGE: "out of range",
}


class SceneMessage(NamedTuple):
    """One delivery, sent `age` steps before the scene's last step."""

    sender: int
    receiver: int
    age: int
    status: str
    """"delivered", "in flight", "lost" or "out of range"."""
    content: str

    @property
    def failed(self) -> bool:
        return self.status in ("lost", "out of range")


@dataclass(frozen=True)
class Scene:
    """One moment of one episode.

    Attributes:
        agents: (n_agents, 2) positions, or (0, 2) if the world has none.
        goals: (n_goals, 2) positions.
        step: Steps taken so far, talk rounds included.
        fates: (ages, sender, teammate) `Delivery` values of what was sent, newest first: age 0 on
            the step just taken, and age `delay`, the last, arriving now. None if nothing was sent.
        payloads: (ages, sender, teammate, length), as they arrive.
        note: A few words to show beside the step, such as "success".
        state: The world's state, by the names of its columns, such as "walker.x".
        active: (n_agents,) bool, the occupied seats. None means all of them.
    """

    config: Config
    agents: Array
    goals: Array
    step: int = 0
    fates: Array | None = None
    payloads: Array | None = None
    note: str = ""
    state: Mapping[str, float] = field(default_factory=dict)
    active: Array | None = None

    @classmethod
    def of(cls, env: BatchEnv, row: int = 0, note: str = "") -> "Scene":
        """A copy of one row of a batch, as it is now."""
        row = checks.whole("row", row, 0, env.num_envs - 1)
        if not env.started:
            raise ValueError("call reset() before render()")
        step = int(env.ticks[row])
        fates = payloads = None
        if env.channel_state:
            fates, payloads = env.channel_state.recent(row, step)
        agents, goals = (
            np.zeros((0, 2)) if places is None else places[row].copy()
            for places in (getattr(env.world, name, None) for name in ("agents", "goals"))
        )
        names = [column.name for column in env.config.rules.state_columns()]
        state = dict(zip(names, env.state()[row].tolist(), strict=True))
        active = env.active[row].copy()
        return cls(env.config, agents, goals, step, fates, payloads, note, state, active)

    @property
    def world_step(self) -> int:
        """Steps taken so far, as the time limit counts them."""
        return self.step // (self._talk_rounds + 1)

    @property
    def clock(self) -> str:
        clock = f"step {self.world_step} of {self.config.max_steps}"
        talked = self.step % (self._talk_rounds + 1)
        return f"{clock}, talk {talked} of {self._talk_rounds}" if talked else clock

    @property
    def inactive(self) -> list[int]:
        """The seats that are empty."""
        return [] if self.active is None else np.flatnonzero(~self.active).tolist()

    def messages(self, limit: int) -> list[SceneMessage]:
        """Up to `limit` deliveries, oldest first. Senders alternate, so that all are shown."""
        if self.fates is None or self.payloads is None:
            return []
        found = []
        by_turn = self.fates[::-1].swapaxes(1, 2)
        for index, turn, sender in np.argwhere(by_turn != Delivery.QUIET)[:limit].tolist():
            age = len(self.fates) - 1 - index
            content = self._content(self.payloads[age, sender, turn])
            status = self._status(self.fates[age, sender, turn], age)
            found.append(SceneMessage(sender, slots.seat_in(sender, turn), age, status, content))
        return found

    def tally(self) -> dict[str, int]:
        """How many deliveries have each status."""
        counts: dict[str, int] = {}
        for age, fates in enumerate([] if self.fates is None else self.fates):
            for fate in _STATUS:
                if count := int(np.count_nonzero(fates == fate)):
                    status = self._status(fate, age)
                    counts[status] = counts.get(status, 0) + count
        return counts

    @property
    def delay(self) -> int:
        return self.config.channel.delay if self.config.channel else 0

    @property
    def _talk_rounds(self) -> int:
        return self.config.channel.talk_rounds if self.config.channel else 0

    @property
    def has_text(self) -> bool:
        return bool(self.config.channel and self.config.channel.is_text)

    def _content(self, payload: Array) -> str:
        if self.has_text:
            return text.printable(text.decode(payload))
        style = ".0f" if self.config.channel and self.config.channel.vocab else "+.2f"
        return " ".join(format(value, style) for value in payload[:_MOST_VALUES])

    def _status(self, fate: int, age: int) -> str:
        in_flight = fate == Delivery.DELIVERED and age < self.delay
        return "in flight" if in_flight else _STATUS[Delivery(fate)]


def ending(success: bool | None, config: Config | None = None) -> str:
    """The note on an episode's last scene. `success` is None where a task has none."""
    if success is None:
        return "the end"
    if success:
        return "success"
    return "failure" if config and "terminated" in config.rules.provides else "out of time"


class View(NamedTuple):
    """The square of the world to show, in its own units. With y upwards, top > bottom."""

    left: float
    top: float
    right: float
    bottom: float
