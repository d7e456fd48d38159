"""`submission.toml`: who made an entry, how it was trained, and what it enters."""

import itertools
import json
import re
import unicodedata
import urllib.parse
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, field_validator, model_validator

from gridcomm.benchmark.suites.suite import ONE_RECIPE, Suite, SuiteTask, load_suite
from gridcomm.channel import as_channel
from gridcomm.common import checks, files, importing
from gridcomm.common.files import Document
from gridcomm.common.settings import to_toml, with_nulls
from gridcomm.engine import Config, configure

SUBMISSION_FILE = "submission.toml"
SUBMISSION_FORMAT = 1
MAX_SEEDS = 20
AIDS = ("shaping", "privileged_state", "gradients_across_agents")

_TEMPLATE = Path(__file__).with_name("template")
_EVERY_TASK = "all"

Item = TypeVar("Item")


def _one_line(text: str) -> str:
    if any(unicodedata.category(c) in ("Cc", "Cs") or c in "\ufffe\uffff" for c in text):
        raise ValueError(f"must be one line with no control characters, got {text!r:.60}")
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def _distinct(items: list[Item]) -> list[Item]:
    if len(set(items)) < len(items):
        raise ValueError(f"lists something twice: {items}")
    return items


Line = Annotated[str, Field(max_length=500), AfterValidator(_one_line)]
Name = Annotated[str, Field(max_length=100), AfterValidator(_one_line), AfterValidator(_not_blank)]
Distinct = Annotated[list[Item], AfterValidator(_distinct)]
Names = Annotated[Distinct[Name], Field(min_length=1, max_length=100)]
Count = Annotated[int, Field(ge=0, lt=2**63)]


class DeclaredTraining(Document):
    steps: Count
    """Environment steps for one task and seed: the most, where they differ."""
    task_steps: dict[Name, Count] = Field(default={})
    """The steps of the tasks that were trained for fewer than `steps`."""
    seeds: Distinct[Count] = Field(min_length=1, max_length=MAX_SEEDS)
    shaping: bool
    privileged_state: bool
    gradients_across_agents: bool
    division: Name | None = None

    def steps_on(self, task: str) -> int:
        return self.task_steps.get(task, self.steps)

    def aids(self) -> list[str]:
        """The declared aids in words. In the division `general`, shaping must fit any task."""
        names = {"shaping": "general shaping"} if self.division == "general" else {}
        return [names.get(aid, aid).replace("_", " ") for aid in AIDS if getattr(self, aid)]


class TaskOptions(Document):
    """What an entry may choose about a task."""

    frame_stack: int | Literal["none"] | None = None
    channel: Literal["none"] | dict[str, Any] | None = None

    @field_validator("frame_stack", mode="before")
    @classmethod
    def _is_a_count(cls, frames: Any) -> Any:
        if with_nulls(frames) is None:
            return frames and "none"
        return checks.whole("frame_stack", frames, 1)

    @field_validator("channel", mode="before")
    @classmethod
    def _is_a_channel(cls, channel: Any) -> Any:
        if with_nulls(channel) is None:
            return channel and "none"
        if isinstance(channel, dict):
            return channel
        raise ValueError(f'must be "none" or a table of the channel\'s fields, got {channel!r:.60}')


class OwnTask(Document):
    """A task outside the suite. It is played and verified like the suite's, but not scored."""

    id: Name
    """Such as "my_module:Corridor-v0". Its module is imported only by `run` and `verify`."""
    settings: dict[Name, Any] = Field(default={})
    episodes: Annotated[int, Field(ge=2, le=10_000)] = 1000

    def config(self) -> Config:
        """As in a recipe, a table `channel` changes only the fields that it names."""
        settings = with_nulls(self.settings)
        if isinstance(settings.get("channel"), dict) and settings["channel"]:
            settings |= {f"channel.{key}": value for key, value in settings.pop("channel").items()}
        return configure(self.id).with_settings(settings).without_aids()


class Submission(Document):
    format: int = SUBMISSION_FORMAT
    suite: int = 1
    """The default is for the entries of version 0.1.0, which have no such key."""
    name: Name
    authors: Names
    link: Line = ""
    about: Line = ""
    team: Line
    tracks: Distinct[Name] = Field(default=[], max_length=100)
    tasks: Names | None = None
    """Those of the tracks' tasks that the team can play. By default all."""
    training: DeclaredTraining
    options: dict[str, TaskOptions] = Field(default={})
    own_tasks: dict[Name, OwnTask] = Field(default={}, max_length=100)

    @field_validator("link")
    @classmethod
    def _is_a_web_address(cls, link: str) -> str:
        link = with_nulls(link) or ""
        if link and not (
            re.fullmatch(r"https?://\S+", link, re.IGNORECASE | re.ASCII)
            and urllib.parse.urlsplit(link).hostname
        ):
            raise ValueError(f"must be an http:// or https:// address, got {link!r:.60}")
        return link

    @field_validator("team")
    @classmethod
    def _names_a_team(cls, team: str) -> str:
        is_factory = importing.is_reference(team)
        if not is_factory and not re.fullmatch(r"[^:]*(\.safetensors|/[^:.]*)", team):
            raise ValueError(
                "must read module:factory or file.py:factory, as in 'team:team', or name a "
                f"checkpoint or a run directory, as in 'runs/mine', got {team!r:.60}"
            )
        # A Windows path accepts both kinds of slash.
        source = PureWindowsPath(team.rpartition(":")[0] if is_factory else team)
        if source.anchor or ".." in source.parts or team.startswith("~"):
            raise ValueError(f"must lie in the entry's folder, which is hashed, got {team!r:.60}")
        return team

    @model_validator(mode="after")
    def _fits_the_suite(self) -> Self:
        suite = self.the_suite
        if not self.tracks and not self.own_tasks:
            raise ValueError("tracks: enter at least one, or list a task under [own_tasks]")
        if taken := set(self.own_tasks) & set(suite.tasks):
            raise ValueError(f"the own task {min(taken)} needs a name that the suite does not use")
        checks.all_known(f"track of suite {self.suite}", self.tracks, suite.tracks)
        checks.all_known("task", self.tasks or [], suite.tasks)
        checks.all_known("task under [options]", self.options, [_EVERY_TASK, *suite.tasks])
        if strays := set(self.tasks or []) - set(self.entered()):
            raise ValueError(f"the task {min(strays)} is in none of the tracks {self.tracks}")
        for task in self.entered():
            self.config(task)
        self._check_training()
        return self

    def _check_training(self) -> None:
        suite, training = self.the_suite, self.training
        if not suite.divisions:
            if training.division or training.task_steps:
                raise ValueError("training.division and training.task_steps need suite = 2 or 3")
            return
        if training.division not in suite.divisions:
            raise ValueError(
                f"training.division must be {' or '.join(map(json.dumps, suite.divisions))}, got "
                f"{training.division!r}"
            )
        checks.all_known("task under training.task_steps", training.task_steps, suite.tasks)
        if max(training.task_steps.values(), default=0) > training.steps:
            raise ValueError("training.steps must be the most of any task in training.task_steps")
        if training.division == ONE_RECIPE and (training.shaping or not self.is_checkpoints):
            raise ValueError(
                f'the division "{ONE_RECIPE}" allows no shaping, and its `team` must name '
                'checkpoints, whose headers show their recipe: set division = "open"'
            )
        for task in self.entered():
            listed, steps = suite.tasks[task], training.steps_on(task)
            # Checkpoints may pass the budget by their last rollout, as their headers are checked.
            if not listed.is_in_budget(0 if self.is_checkpoints else steps, steps):
                raise ValueError(
                    f"{task} has a budget of {listed.budget:,} training steps, and the entry "
                    f"declares {steps:,}: if it trained for fewer there, say so in "
                    f"training.task_steps.{task}"
                )

    @property
    def is_checkpoints(self) -> bool:
        """Whether `team` names checkpoints or run directories, and not a factory."""
        return not importing.is_reference(self.team)

    @property
    def the_suite(self) -> Suite:
        return load_suite(self.suite)

    def entered(self) -> list[str]:
        """The suite's tasks to play, in its order."""
        suite = self.the_suite
        in_tracks = {task for track in self.tracks for task in suite.tracks[track].tasks}
        return [task for task in suite.tasks if task in in_tracks & set(self.tasks or in_tracks)]

    def plays(self) -> list[tuple[str, int]]:
        """The task and the training seed of every play."""
        return list(itertools.product([*self.entered(), *self.own_tasks], self.training.seeds))

    def listed(self, task: str) -> SuiteTask:
        """The suite's terms for a task. An own task is measured by return, and has no budget."""
        own = self.own_tasks.get(task)
        return SuiteTask(id=own.id, episodes=own.episodes) if own else self.the_suite.tasks[task]

    def episodes(self, task: str) -> int:
        """For each training seed and condition."""
        return self.listed(task).episodes or self.the_suite.episodes

    def config(self, task: str) -> Config:
        """The suite's task with this entry's options."""
        chosen: dict[str, Any] = {}
        for key in (_EVERY_TASK, task):
            chosen |= self.options.get(key, TaskOptions()).model_dump(exclude_none=True)
        chosen = with_nulls(chosen)
        if "channel" in chosen:  # an entry's table is the whole channel
            chosen["channel"] = as_channel(chosen["channel"])
        if chosen.get("frame_stack", 1) is None:
            chosen["frame_stack"] = 1
        suite = self.the_suite
        config = suite.tasks[task].config().replace(**chosen)
        if not suite.admits(task, config.channel):
            raise ValueError(
                f'{task} is played with {suite.channels_of(task)} or with the channel "none", '
                f"not with {config.channel}"
            )
        return config


def read_submission(folder: Path) -> Submission:
    """Read and check a submission's description. It runs none of its code."""
    path = folder / SUBMISSION_FILE
    if not path.is_file():
        raise ValueError(f"{folder} holds no {SUBMISSION_FILE}: `gridcomm bench new` writes one")
    table = files.read_toml(path)
    files.check_format(path, table.get("format", SUBMISSION_FORMAT), SUBMISSION_FORMAT)
    return files.validate(Submission, table, path)


def new_submission(folder: Path, suite: int) -> None:
    """Write a working submission, named after its folder."""
    files.check_new_folder(folder)
    path = _TEMPLATE / f"suite-{load_suite(suite).version}.toml"
    template = files.read_toml(path)
    name = files.validate(Submission, {**template, "name": folder.resolve().name}, folder).name
    text = path.read_text("utf-8")
    text = text.replace(to_toml({"name": template["name"]}), to_toml({"name": name}))
    code = (_TEMPLATE / "team.py").read_bytes()
    files.write_all({folder / SUBMISSION_FILE: text.encode(), folder / "team.py": code})
