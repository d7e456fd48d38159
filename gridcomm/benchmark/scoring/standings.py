"""From a result's episodes to an entry's scores. Nothing here depends on any other entry."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gridcomm.benchmark.entries.submission import Submission
from gridcomm.benchmark.scoring.aggregation import episode_error, over_seeds, over_tasks
from gridcomm.benchmark.scoring.results import Play, Result, TrainingRecord, read_result
from gridcomm.benchmark.suites.suite import Suite
from gridcomm.common import shipped
from gridcomm.common.arrays import Array
from gridcomm.evaluation.export.estimates import IntervalEstimate

MAX_ENTRIES = 200

_REFERENCE = " (reference)"
_TIE_DECIMALS = 9  # the same scores, summed in another order, still tie


@dataclass(frozen=True, eq=False)
class Standing:
    """One entry's scores. `plays` has a list for each task, by seed. A missing play is None."""

    submission: Submission
    hash: str
    edited: bool
    plays: dict[str, list[Play | None]]
    suite: Suite
    is_reference: bool = False
    """Whether it is one of the results that ship with gridcomm, put beside a user's."""

    @classmethod
    def of(cls, result: Result) -> "Standing":
        submission = result.submission
        found = {play.key: play.judged(submission) for play in result.plays}
        plays: dict[str, list[Play | None]] = {}
        for task, seed in submission.plays():
            plays.setdefault(task, []).append(found.get((task, seed)))
        return cls(submission, result.hash, result.edited(), plays, submission.the_suite)

    def on(self, tasks: Sequence[str]) -> "Standing":
        """The standing in a suite that had only these tasks."""
        plays = {task: self.plays[task] for task in tasks if task in self.plays}
        return replace(self, plays=plays, suite=self.suite.only(tasks))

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

    def unfinished(self, tasks: Iterable[str]) -> list[str]:
        """How far training got, for each team on these tasks whose run was cut short."""
        notes = (play.unfinished for task in tasks for play in self.finished(task))
        return list(dict.fromkeys(filter(None, notes)))

    def records(self, tasks: Iterable[str]) -> list[TrainingRecord]:
        return [play.training for task in tasks for play in self.finished(task) if play.training]

    def steps_on(self, task: str) -> int:
        """As declared, or as the checkpoints show if their last rollout took them further."""
        taken = [record.steps for record in self.records([task])]
        return max([self.submission.training.steps_on(task), *taken])

    def parameters(self, tasks: Iterable[str]) -> str:
        """Such as "12k–48k"; empty for a team that has no checkpoint."""
        counts = [record.parameters for record in self.records(tasks)]
        ends = [min(counts), max(counts)] if counts else []
        return "–".join(dict.fromkeys(f"{n / 1000:,.0f}k" if n >= 1000 else str(n) for n in ends))

    def messages_used(self, tasks: Iterable[str]) -> str:
        """Such as "9 of 10": the teams with a channel whose verdict is `used` or `certified`."""
        plays = [play for task in tasks for play in self.finished(task) if "cut" in play.conditions]
        used = sum(play.verdict in ("used", "certified") for play in plays)
        return f"{used} of {len(plays)}" if plays else ""

    def in_turn(self, tasks: Iterable[str]) -> bool:
        return any(play.in_turn for task in tasks for play in self.finished(task))

    def coverage(self, track: str | None) -> str:
        """Such as "2 of 8 played"; empty if every scored task was."""
        tasks = self.suite.scored_tasks(track)
        played = sum(any(self.by_seed(task)) for task in tasks)
        return f"{played} of {len(tasks)} played" if played < len(tasks) else ""

    def mean(self, task: str, column: str) -> float | None:
        """Of "returns", "steps", "success" or a metric, with messages and over all seeds."""
        values = [play.conditions["normal"].columns()[column] for play in self.finished(task)]
        return float(np.mean(values)) if values and values[0] else None

    def task_score(self, task: str) -> IntervalEstimate | None:
        """The interquartile mean over the seeds that finished. It is negative below silence."""
        plays = self.finished(task)
        if not plays or not self.suite.is_scored(task):
            return None
        scores, errors = self._scores_and_errors(plays)
        return over_seeds(scores, errors, span=self.suite.score_range(task))

    def track_score(self, track: str | None) -> IntervalEstimate | None:
        """The mean over a track's scored tasks; None for a track not entered.

        With no track named it is the overall score, in which each task of the suite counts once.
        """
        if not self.submission.tracks or (track and track not in self.submission.tracks):
            return None
        tasks = self.suite.scored_tasks(track)
        counted = [[play if is_valid(play) else None for play in self.by_seed(t)] for t in tasks]
        scores, errors = np.stack(list(map(self._scores_and_errors, counted)), axis=1)
        noise_floors = np.array([self.suite.noise_floor(task) for task in tasks])
        tops = np.array([self.suite.score_range(task)[1] for task in tasks])
        return over_tasks(scores, errors, noise_floors, tops)

    def _scores_and_errors(self, plays: Sequence[Play | None]) -> Array:
        """(2, seeds): each play's score and the standard error of its episodes, or zeros."""
        figures = np.zeros((2, len(plays)))
        for seed, play in enumerate(plays):
            if play:
                scores = play.episode_scores(self.submission)
                figures[:, seed] = scores.mean(), episode_error(scores)
        return figures


def ranked(standings: Sequence[Standing], track: str | None = None) -> list[tuple[str, Standing]]:
    """A track's entries, or all by their overall score, best first and each with its rank.

    Each division is ranked apart, and they follow in the suite's order. Entries with the same
    score share a rank, such as "=3", and stay in the order given.
    """
    scored = [
        (round(score.value, _TIE_DECIMALS), standing)
        for standing in standings
        if (score := standing.track_score(track))
    ]
    scored.sort(key=lambda pair: -pair[0])
    rows = []
    divisions = dict.fromkeys(name for each in standings for name in each.suite.divisions)
    for division in [*divisions, None]:
        rivals = [pair for pair in scored if pair[1].submission.training.division == division]
        values = [value for value, _ in rivals]
        rows += [
            ("=" * (values.count(value) > 1) + str(values.index(value) + 1), standing)
            for value, standing in rivals
        ]
    return rows


def same_teams(standings: Sequence[Standing]) -> dict[tuple[str, str], list[str]]:
    """For an entry's name and a task, the other entries that play it with the same team.

    Teams are the same if their weights are. Where a result does not record those, they are the
    same if they were trained, and played every episode alike with and without their messages.
    An entry lists itself if two of its own seeds are the same.
    """
    groups = defaultdict(list)
    for standing in standings:
        entry = standing.submission
        for play in (play for task in standing.suite.tasks for play in standing.finished(task)):
            if play.training:
                groups[play.task, play.training.weights].append(entry.name)
            elif entry.training.steps and "cut" in play.conditions:
                episodes = [each.model_dump_json() for each in play.conditions.values()]
                groups[play.task, "".join(episodes)].append(entry.name)
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (task, _), names in groups.items():
        for name, other in itertools.permutations(names, 2):
            if other not in found[name, task]:
                found[name, task].append(other)
    return dict(found)


def missing_baselines(suite: Suite, standings: Sequence[Standing]) -> str:
    """A sentence that names the suite's baselines which lack a result; empty if none does."""
    played = {
        (each.submission.name.removesuffix(_REFERENCE), task)
        for each in standings
        for task in suite.tasks
        if each.is_reference and each.finished(task)
    }
    names_by_tasks = defaultdict(list)
    for name in suite.baselines.values():
        if lacking := [task for task in suite.tasks if (name, task) not in played]:
            names_by_tasks[", ".join(lacking)].append(name)
    parts = [f"{', '.join(names)} on {tasks}" for tasks, names in names_by_tasks.items()]
    return f"This version of gridcomm ships no results for {'; '.join(parts)}." if parts else ""


def is_valid(play: Play | None) -> bool:
    """A play that is missing, failed or leaked is not valid, and scores 0."""
    return play is not None and not play.error and play.verdict != "leak"


def status(play: Play | None) -> str:
    if play is None:
        return "unplayed"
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
        if (version := standings[-1].submission.suite) != standings[0].submission.suite:
            raise ValueError(
                f"{paths[0]} is of suite {standings[0].submission.suite} and {path} of suite "
                f"{version}, whose scores do not compare: give the results of one suite"
            )
        sources[name] = path
    return standings


def with_references(standings: Sequence[Standing], version: int) -> list[Standing]:
    """These, and then the shipped results of the suite that are not among them."""
    names, hashes = {s.submission.name for s in standings}, {s.hash for s in standings}
    every = list(standings)
    for reference in read_standings(shipped.results(version)):
        if reference.hash not in hashes:
            entry = reference.submission
            if entry.name in names:
                entry = entry.model_copy(update={"name": entry.name + _REFERENCE})
            every.append(replace(reference, submission=entry, is_reference=True))
    return every
