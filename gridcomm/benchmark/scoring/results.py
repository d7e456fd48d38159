"""The result file: every episode's outcome, and what produced it."""

import importlib.metadata
import lzma
import platform
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

import numpy as np
import pydantic_core
from pydantic import Field, model_validator

from gridcomm.benchmark.entries.provenance import Curve
from gridcomm.benchmark.entries.submission import Count, Line, Name, Submission
from gridcomm.benchmark.snapshot import MAX_FILES, RESULT_KIND, hash_of
from gridcomm.benchmark.suites.suite import NEWEST, VERSIONS
from gridcomm.common import files
from gridcomm.common.arrays import Array
from gridcomm.common.files import Document
from gridcomm.engine import Config
from gridcomm.evaluation.episodes import Episodes
from gridcomm.evaluation.measures import measure_of
from gridcomm.evaluation.verdict import ReturnCeiling, ceiling_of, channel_ceiling_of, verdict

RESULT_FORMAT = 5
"""Format 2 assigned conditions at random, and added a play's `in_turn` and `unfinished`. Format 3
added own tasks, format 4 divisions and metrics, and format 5 a play's `training`."""

_DECIMALS = 4
_LARGEST = 1_000_000
_ERROR_CHARACTERS = 500
_CONDITIONS = ("normal", "cut", "shuffled")

Number = TypeVar("Number")
_PerEpisode = Annotated[list[Number], Field(fail_fast=True)]
_Count = Annotated[int, Field(ge=0, le=_LARGEST)]


class Outcomes(Document):
    """How each episode went under one condition."""

    returns: _PerEpisode[Annotated[float, Field(ge=-_LARGEST, le=_LARGEST)]]
    steps: _PerEpisode[Annotated[int, Field(ge=1, le=_LARGEST)]]
    success: _PerEpisode[Annotated[int, Field(ge=0, le=1)]] | None
    metrics: dict[Name, _PerEpisode[_Count]] = Field(default={}, max_length=1)
    """A count that the task is scored by, such as the cars delivered."""

    @classmethod
    def of(cls, played: Episodes, metric: str | None = None) -> Self:
        return cls(
            returns=played.returns.round(_DECIMALS).tolist(),
            steps=played.steps.tolist(),
            success=None if played.success is None else played.success.astype(int).tolist(),
            metrics={metric: played.metrics[metric].astype(int).tolist()} if metric else {},
        )

    def columns(self) -> dict[str, Any]:
        usual = {"returns": self.returns, "steps": self.steps, "success": self.success}
        return usual | self.metrics

    def episodes(self) -> Episodes:
        success = None if self.success is None else np.array(self.success, np.bool_)
        metrics = {name: np.array(values) for name, values in self.metrics.items()}
        return Episodes(success, np.array(self.returns), np.array(self.steps), metrics)


class TaskRules(Document):
    """What a play's verdict needs to know. An own task's is stored, so its code need not run."""

    title: Line
    has_channel: bool
    has_success: bool
    silent_ceiling: float | None
    return_range: Annotated[list[float], Field(min_length=2, max_length=2)] | None
    """Given if the ceiling is on the mean return, and not on the success rate."""
    channel_ceiling: float | None = None
    """From suite 2 on."""

    @property
    def ceiling(self) -> float | ReturnCeiling | None:
        if self.silent_ceiling is None or self.return_range is None:
            return self.silent_ceiling
        low, high = self.return_range
        return ReturnCeiling(self.silent_ceiling, (low, high))

    @classmethod
    def of(cls, config: Config, suite: int) -> Self:
        ceiling, span = ceiling_of(config), None
        if isinstance(ceiling, ReturnCeiling):
            span, ceiling = list(ceiling.span), ceiling.value
        return cls(
            title=_one_line(config),
            has_channel=config.channel is not None,
            has_success=config.rules.has_success,
            silent_ceiling=ceiling,
            return_range=span,
            channel_ceiling=channel_ceiling_of(config) if suite > 1 else None,
        )


class TrainingRecord(Document):
    """How the team of a play was trained, according to its checkpoint."""

    steps: Count
    parameters: Count
    """Of the whole team's policies and value heads. Shared weights count once."""
    gradients_across_agents: bool
    weights: Name
    curve: Curve | None


class Play(Document):
    """One task, played by the team of one training seed: its outcomes, or why there are none.

    `score` and `verdict` are for whoever reads the file. gridcomm works them out afresh.
    """

    task: Name
    training_seed: int
    error: Line | None = None
    in_turn: bool = False
    """In format 1, conditions were played one after another, so drift can sway the verdict."""
    unfinished: Line | None = None
    """Such as "trained for 0 of 200,000 steps", from a team whose training was cut short."""
    score: float | None = None
    verdict: Name | None = None
    rules: TaskRules | None = None
    training: TrainingRecord | None = None
    conditions: dict[str, Outcomes] = Field(default={}, max_length=3)

    @property
    def key(self) -> tuple[str, int]:
        return self.task, self.training_seed

    @classmethod
    def failed(cls, task: str, training_seed: int, error: Exception) -> Self:
        return cls(task=task, training_seed=training_seed, error=_one_line(error))

    def rules_in(self, submission: Submission) -> TaskRules:
        """The rules of a play that did not fail."""
        if self.task not in submission.own_tasks:
            return TaskRules.of(submission.config(self.task), submission.suite)
        if self.rules is None:
            raise ValueError(f"{self.task} is an own task, so its play must hold its rules")
        return self.rules

    def judged(self, submission: Submission, by_return: bool = False) -> Self:
        """This play with the score and the verdict that its episodes give.

        With `by_return`, the verdict tests the return alone, as version 0.2.0 did.
        """
        if self.error:
            return self.model_copy(update={"score": None, "verdict": None})
        played = {name: outcomes.episodes() for name, outcomes in self.conditions.items()}
        rules = self.rules_in(submission)
        if by_return:
            measure = "return"
        elif self.task in submission.own_tasks:
            measure = "success" if rules.has_success and not rules.return_range else "return"
        else:
            measure = measure_of(submission.config(self.task))
        found, score = verdict(played, rules.ceiling, rules.channel_ceiling, measure), None
        if submission.the_suite.is_scored(self.task):
            score = float(self.episode_scores(submission).mean())
        return self.model_copy(update={"score": score, "verdict": found})

    def episode_scores(self, submission: Submission) -> Array:
        return submission.the_suite.scores(self.task, self.conditions["normal"].episodes())

    def check(self, submission: Submission) -> None:
        """Refuse a play whose conditions or episodes are not those of its task."""
        rules = None if self.error else self.rules_in(submission)
        wanted = _CONDITIONS[: 3 if rules.has_channel else 1] if rules else ()
        if set(self.conditions) != set(wanted):
            raise ValueError(f"{self.task} must hold the conditions {list(wanted)}")
        metric = submission.listed(self.task).metric
        for name, outcomes in self.conditions.items():
            if list(outcomes.metrics) != (metrics := [metric] if metric else []):
                raise ValueError(f"{self.task}, {name}: metrics must hold {metrics}")
            for column, values in outcomes.columns().items():
                kept = column != "success" or (rules and rules.has_success)
                count = submission.episodes(self.task) if kept else 0
                if len(values or []) != count or values == []:
                    raise ValueError(
                        f"{self.task}, {name}: {column} must list {count:,} episodes, "
                        f"got {len(values or []):,}"
                    )


class Result(Document):
    kind: str = RESULT_KIND
    format: int = RESULT_FORMAT
    suite: int = 1
    versions: Annotated[dict[Name, Name], Field(max_length=20)]
    submission: Submission
    hash: Name
    """The hash of `files`, and so of the whole submission."""
    files: Annotated[dict[str, Name], Field(max_length=MAX_FILES)]
    checksum: Name | None = None
    """The hash of all the rest, which shows a careless edit. None until the run has finished."""
    plays: Annotated[list[Play], Field(fail_fast=True)]

    @model_validator(mode="after")
    def _fits_the_suite(self) -> Self:
        if self.suite != self.submission.suite:
            raise ValueError(f"it is of suite {self.suite}, but its submission is not")
        unplayed = set(self.submission.plays())
        for play in self.plays:
            if play.key not in unplayed:
                raise ValueError(
                    f"{play.task} with training seed {play.training_seed} is listed twice, or "
                    "was not entered"
                )
            unplayed.remove(play.key)
            play.check(self.submission)
        return self

    def with_plays(self, plays: Iterable[Play]) -> Self:
        return self.model_copy(update={"plays": list(plays)})

    def content(self) -> dict[str, Any]:
        """As plain data. A result of an older format has only the keys that its file had."""
        return {"kind": self.kind} | self.model_dump(exclude_unset=self.format < RESULT_FORMAT)

    def sealed(self) -> Self:
        """With its checksum, which marks it as finished."""
        content = self.content()
        content.pop("checksum", None)
        for play in content["plays"] if self.format == 1 else ():
            play.pop("in_turn", None)  # `read_result` adds it
        return self.model_copy(update={"checksum": hash_of(content)})

    def edited(self) -> bool:
        return self.checksum not in (None, self.sealed().checksum)


def conditions_of(config: Config) -> tuple[str, ...]:
    return _CONDITIONS if config.channel else _CONDITIONS[:1]


def current_versions() -> dict[str, str]:
    versions = {name: importlib.metadata.version(name) for name in ("gridcomm", "numpy", "numba")}
    return {**versions, "python": platform.python_version()}


def read_result(path: Path, finished: bool = True) -> Result:
    """Read and check a result file. It runs no submitted code."""
    data = files.read_json(path)
    if not isinstance(data, Mapping) or data.get("kind") != RESULT_KIND:
        raise ValueError(f"{path} is not a result of `gridcomm bench run`")
    files.check_format(path, data.get("format"), RESULT_FORMAT)
    if data.get("suite") not in VERSIONS:
        raise ValueError(
            f"{path} was scored on version {data.get('suite')!r:.20} of the suite, and this "
            f"gridcomm has versions up to {NEWEST}"
        )
    result = files.validate(Result, data, path)
    if finished and result.checksum is None:
        raise ValueError(f"{path} is unfinished: repeat its `gridcomm bench run` to resume it")
    if result.format > 1:
        return result
    plays = [p.model_copy(update={"in_turn": len(p.conditions) > 1}) for p in result.plays]
    return result.model_copy(update={"plays": plays})


def write_result(path: Path, result: Result) -> None:
    content = pydantic_core.to_json(result.content()) + b"\n"
    files.write_bytes(path, lzma.compress(content) if files.is_compressed(path) else content)


def _one_line(value: object) -> str:
    return " ".join(str(value).split())[:_ERROR_CHARACTERS]
