"""A suite: its tracks, its tasks, and the two anchors that each task's score lies between."""

# ruff: noqa: RUF012

import dataclasses
import functools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

from gridcomm.channel import Channel, as_channel
from gridcomm.common import files
from gridcomm.common.arrays import Array
from gridcomm.common.files import Document
from gridcomm.engine import Config, configure
from gridcomm.evaluation.episodes import Episodes

VERSIONS = (1, 2, 3)
NEWEST = VERSIONS[-1]
ONE_RECIPE = "one-recipe"

_LAST_ROLLOUT = 0.1  # the share of a budget by which a run's last rollout may exceed it


class Track(Document):
    about: str
    tasks: list[str]


class ChannelClass(Document):
    """The limits within which an entry chooses its channel. It may be gated or not."""

    length: int
    vocab: int
    reals: bool = False
    talk_rounds: int = 0

    def admits(self, channel: Channel, usual: Channel) -> bool:
        """Fields outside the class, such as noise, must be as in the `usual` channel."""
        free = {name: getattr(usual, name) for name in ("length", "vocab", "gated", "talk_rounds")}
        return (
            channel.length <= self.length
            and (self.reals if channel.vocab is None else channel.vocab in range(self.vocab + 1))
            and channel.talk_rounds <= self.talk_rounds
            and dataclasses.asdict(channel) | free == dataclasses.asdict(usual)
        )

    def __str__(self) -> str:
        kinds = "reals or symbols" if self.reals else "symbols"
        rounds = f", with up to {self.talk_rounds} talk round" if self.talk_rounds else ""
        return (
            f"up to {self.length} {kinds} from a vocabulary of up to {self.vocab}, "
            f"gated or not{rounds}"
        )


class SuiteTask(Document):
    id: str
    settings: dict[str, Any] = {}
    other_channels: list[dict[str, Any]] = []
    """What an entry may use in place of the task's own channel."""
    channels: str | None = None
    """The class of channel from which an entry may choose."""
    gate: bool = False
    """Whether an entry may add a gate to the task's own channel."""
    budget: int | None = None
    """The most environment steps of training, for each seed."""
    episodes: int | None = None
    """If given, it replaces the suite's number of episodes."""
    measure: Literal["return", "success"] = "return"
    metric: str | None = None
    """If given, a success counts as this metric of the episode, such as the cars delivered."""
    silent: list[str] = ["silent"]
    """The silent teams. The best of them scores 0."""
    top: Literal["oracle", "ceiling"] = "oracle"
    """What scores 1: the oracle, or the proven ceiling of the task's channel."""
    show_steps: bool = False
    """Whether the board also gives the mean steps, because that is what papers report."""

    def config(self) -> Config:
        return configure(self.id).with_settings(self.settings)

    def values(self, played: Episodes) -> Array:
        """The task's measure in each episode."""
        if self.measure == "return":
            return played.returns
        assert played.success is not None
        return played.success * (played.metrics[self.metric] if self.metric else 1.0)

    def is_in_budget(self, planned: int, taken: int) -> bool:
        """A run that was `planned` within the budget may finish its last rollout."""
        if self.budget is None:
            return True
        return planned <= self.budget and taken <= self.budget * (1 + _LAST_ROLLOUT)

    @functools.cached_property
    def measure_range(self) -> tuple[float, float]:
        """The least and the most that the measure can be."""
        if self.measure == "return":
            return self.config().return_range() or (-math.inf, math.inf)
        return 0, math.inf if self.metric else 1

    @property
    def measure_name(self) -> str:
        return f"success × {self.metric}" if self.metric else self.measure


class Anchor(Document):
    """The means of a task's measure that score 0 and 1, and their standard errors."""

    silent: float
    silent_error: float
    oracle: float
    oracle_error: float

    @property
    def gap(self) -> float:
        return self.oracle - self.silent


class Anchors(Document):
    seed: int
    episodes: int
    """The episodes behind an anchor. A task with its own `episodes` played in proportion."""
    tasks: dict[str, Anchor]


class Suite(Document):
    version: int
    seed: int
    """Picks the public episodes."""
    episodes: int
    """For each task, training seed and condition."""
    min_room: float
    """The least gap between a scored task's anchors."""
    divisions: dict[str, str] = {}
    """The groups of entries that are ranked apart, the stricter first, and what each admits."""
    baselines: dict[str, str] = {}
    """The name on the board of each kind of reference agent."""
    classes: dict[str, ChannelClass] = {}
    tracks: dict[str, Track]
    tasks: dict[str, SuiteTask]

    def only(self, tasks: Sequence[str]) -> Self:
        """The part of the suite that holds these tasks."""
        tracks = {
            name: Track(about=track.about, tasks=kept)
            for name, track in self.tracks.items()
            if (kept := [task for task in track.tasks if task in tasks])
        }
        kept_tasks = {task: self.tasks[task] for task in tasks}
        return self.model_copy(update={"tracks": tracks, "tasks": kept_tasks})

    def episodes_of(self, task: str) -> int:
        return self.tasks[task].episodes or self.episodes

    def anchor(self, task: str) -> Anchor:
        return load_anchors(self.version).tasks[task]

    def is_scored(self, task: str) -> bool:
        return task in self.tasks and self.anchor(task).gap >= self.min_room

    def scored_tasks(self, track: str | None = None) -> list[str]:
        """The tasks of a track, or of the whole suite, whose anchors are far enough apart."""
        return list(filter(self.is_scored, self.tracks[track].tasks if track else self.tasks))

    def scores(self, task: str, played: Episodes) -> Array:
        """Each episode's score."""
        anchor = self.anchor(task)
        return (self.tasks[task].values(played) - anchor.silent) / anchor.gap

    def score_range(self, task: str) -> tuple[float, float]:
        """The least and the most that a team's true mean score can be."""
        listed, anchor = self.tasks[task], self.anchor(task)
        low, high = ((end - anchor.silent) / anchor.gap for end in listed.measure_range)
        return low, 1 if listed.top == "ceiling" else high

    def noise_floor(self, task: str) -> float:
        """The 97.5th percentile of the silent script's score, which is due to sampling alone."""
        # The anchor's variance plus that of a play, as a multiple of the anchor's.
        variances = 1 + load_anchors(self.version).episodes / self.episodes
        anchor = self.anchor(task)
        return 1.96 * anchor.silent_error * math.sqrt(variances) / anchor.gap

    def admits(self, task: str, channel: Channel | None) -> bool:
        listed = self.tasks[task]
        usual: Any = listed.config().channel
        if channel is None or channel in (usual, *map(as_channel, listed.other_channels)):
            return True
        if listed.gate:
            return channel == dataclasses.replace(usual, gated=True)
        return listed.channels is not None and self.classes[listed.channels].admits(channel, usual)

    def channels_of(self, task: str) -> str:
        """What `admits` allows beside no channel, in words."""
        listed = self.tasks[task]
        if listed.channels:
            return str(self.classes[listed.channels])
        channels = [listed.config().channel, *map(as_channel, listed.other_channels)]
        text = " or ".join(map(str, channels))
        return f"{text}, gated or not" if listed.gate else text


def anchors_file(version: int) -> Path:
    return Path(__file__).with_name(f"{version}-anchors.json")


@functools.cache
def load_suite(version: int) -> Suite:
    if version not in VERSIONS:
        raise ValueError(f"there is no version {version} of the suite: the newest here is {NEWEST}")
    path = Path(__file__).with_name(f"{version}.toml")
    table = files.read_toml(path)
    for task, budget in table.pop("budgets", {}).items():
        table["tasks"][task]["budget"] = budget
    return files.validate(Suite, table | {"version": version}, path)


@functools.cache
def load_anchors(version: int) -> Anchors:
    return files.validate(Anchors, files.read_json(anchors_file(version)), anchors_file(version))
