"""From a result's episodes to an entry's scores. Nothing here depends on any other entry."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import stats

from gridcomm.benchmark.results import Play, Result, plan, read_result
from gridcomm.benchmark.submission import Submission
from gridcomm.benchmark.suite import anchor, load_suite, scored_tasks
from gridcomm.common import streams
from gridcomm.common.arrays import Array

RESAMPLES = 2000
MAX_ENTRIES = 200


class Estimate(NamedTuple):
    """A score with its 95% bootstrap interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:z.2f} ({self.low:z.2f} to {self.high:z.2f})"


@dataclass(frozen=True)
class Standing:
    """One entry's scores. `plays` holds each entered task's, by training seed; None if missing."""

    submission: Submission
    hash: str
    edited: bool
    plays: dict[str, list[Play | None]]

    @classmethod
    def of(cls, result: Result) -> "Standing":
        submission = result.submission
        found = {play.key: play.judged(submission.config(play.task)) for play in result.plays}
        plays: dict[str, list[Play | None]] = {}
        for task, seed in plan(submission):
            plays.setdefault(task, []).append(found.get((task, seed)))
        return cls(submission, result.hash, result.edited(), plays)

    def by_seed(self, task: str) -> list[Play | None]:
        return self.plays.get(task, [None] * len(self.submission.training.seeds))

    def finished(self, task: str) -> list[Play]:
        return [play for play in self.by_seed(task) if play and not play.error]

    def verdicts(self, task: str) -> str:
        """Such as "certified", or where training seeds differ, "used ×2, unused ×1"."""
        tally = Counter(status(play) for play in self.by_seed(task))
        if len(tally) == 1:
            return next(iter(tally))
        return ", ".join(f"{word} ×{count}" for word, count in tally.most_common())

    def mean_return(self, task: str) -> float | None:
        returns = [play.conditions["normal"].returns for play in self.finished(task)]
        return float(np.mean(returns)) if returns else None

    def success_rate(self, task: str) -> float | None:
        wins = [play.conditions["normal"].success for play in self.finished(task)]
        return float(np.mean(np.array(wins))) if wins and wins[0] else None

    def task_score(self, task: str) -> Estimate | None:
        """The mean over the training seeds that finished. It is negative below silence."""
        plays = self.finished(task)
        if not plays or not anchor(task).scored:
            return None
        scores = np.array([play.score for play in plays], np.float64)
        return _estimate(scores.mean(), _resampled(task, scores, plays).mean(axis=1))

    def track_score(self, track: str | None) -> Estimate | None:
        """The interquartile mean over tasks and training seeds; None for a track not entered.

        With no track named it covers the whole suite, for an entry that entered every track.
        """
        tasks = scored_tasks(track)
        needed = {track} if track else set(load_suite().tracks)
        if not tasks or not needed <= set(self.submission.tracks):
            return None
        scores, resamples = [], []
        for task in tasks:
            plays = [play if counts(play) else None for play in self.by_seed(task)]
            scores.append(np.array([play.score if play else 0 for play in plays], np.float64))
            resamples.append(_resampled(task, scores[-1], plays))
        return _estimate(_aggregate(np.hstack(scores)), _aggregate(np.hstack(resamples)))


def counts(play: Play | None) -> bool:
    """A play that is missing, failed or leaked scores 0."""
    return play is not None and not play.error and play.verdict != "leak"


def status(play: Play | None) -> str:
    if play is None:
        return "missing"
    return "failed" if play.error else play.verdict or "no channel"


def read_standings(paths: Sequence[Path]) -> list[Standing]:
    if len(paths) > MAX_ENTRIES:
        raise ValueError(f"{len(paths)} results are past the limit of {MAX_ENTRIES}")
    standings, sources = [], dict[str, Path]()
    for path in paths:
        standings.append(Standing.of(read_result(path)))
        name = standings[-1].submission.name
        if name in sources:
            raise ValueError(f"{sources[name]} and {path} are both named {name!r}: rename one")
        sources[name] = path
    return standings


def _aggregate(scores: Array) -> Array:
    # Floored, or an entry would gain by leaving out the tasks on which it is below silence.
    return stats.trim_mean(np.maximum(scores, 0), 0.25, axis=-1)


def _resampled(task: str, scores: Array, plays: Sequence[Play | None]) -> Array:
    """(RESAMPLES, seeds): one task's stratum of the bootstrap.

    Training seeds are drawn with replacement, and each draw moves by the sampling error of its
    episodes, without which an entry with one seed would have an interval of no width.
    """
    rng = np.random.default_rng(streams.hashed("bootstrap", task))
    errors = np.array([stats.sem(p.conditions["normal"].returns) if p else 0 for p in plays])
    drawn = rng.integers(len(plays), size=(RESAMPLES, len(plays)))
    return rng.normal(scores[drawn], errors[drawn] / anchor(task).room)


def _estimate(value: float | Array, resamples: Array) -> Estimate:
    low, high = np.quantile(resamples, [0.025, 0.975])
    return Estimate(float(value), float(low), float(high))
