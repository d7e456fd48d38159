"""Does a result hold on episodes that nobody has seen? This runs the submission's code.

The rerun draws fresh worlds, but gives each seat the same random numbers. For an honest entry, an
episode of the result and its fresh counterpart are then exchangeable, even if one random number
steers a whole batch. So their difference is as likely to have either sign, and Hoeffding's
inequality bounds the probability of a large sum for every distribution of outcomes. It needs no
estimate of a variance, which rare failures would spoil.

For differences d, the bound is P(|Σ d| > t √(Σ d²)) ≤ 2 exp(−t² / 2). An honest entry's risk is
0.0006 for scores, alone and pooled, 0.0002 for other outcomes, and 0.0001 for `leak`. So a team
right at a ceiling can be shown as `leak` by chance, and still pass.
"""

import math
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gridcomm.benchmark.entries.remote import STEP_SECONDS, SeatPool
from gridcomm.benchmark.entries.submission import Submission, read_submission
from gridcomm.benchmark.scoring.results import Play, Result, read_result
from gridcomm.benchmark.scoring.runner import Progress, play_all
from gridcomm.benchmark.snapshot import changes, hash_of, snapshot
from gridcomm.common.arrays import Array
from gridcomm.evaluation.verdict import ReturnCeiling, beats_ceiling

# The probability that an honest entry fails each family of tests. Their sum is under 1 in 1,000.
SCORES_RISK = 6e-4
OTHER_OUTCOMES_RISK = 2e-4
LEAK_RISK = 1e-4


class Rerun(NamedTuple):
    """One outcome of each episode, as the result claims it and on fresh episodes."""

    what: str
    claimed: Array
    fresh: Array


def verify(
    folder: Path,
    path: Path,
    *,
    step_seconds: float = STEP_SECONDS,
    progress: Progress = iter,
    log: Callable[[str], None] = print,
) -> list[str]:
    """Every reason why the result at `path` does not hold for the submission in `folder`."""
    submission = read_submission(folder)
    with snapshot(folder) as code, closing(SeatPool(submission, code, step_seconds)) as pool:
        try:
            pool.check_checkpoints()
        except ValueError as error:
            return [str(error)]
        result = read_result(path)
        claimed = [play for play in result.plays if not play.error]
        if changed := changes(result.files, code.hashes):
            return [f"the code has changed since it was scored: {changed}"]
        if edits := list(_edits(result, submission)):
            return [f"the result has been edited: {edit}" for edit in edits]
        if not claimed:
            return ["every task failed, so there is no score to verify"]
        keys = [play.key for play in claimed]
        fresh = list(play_all(pool, progress(keys), secrets.randbits(128), log))
    reasons = compare(submission, claimed, fresh)
    if reasons and any(play.in_turn for play in claimed):
        reasons.append(
            "the result's conditions were played in turn and are now mixed, so a team that "
            "changes from batch to batch plays otherwise now: run it again with --overwrite"
        )
    for old, new in zip(claimed, fresh, strict=True):
        if new.unfinished and not old.unfinished:
            reasons.append(
                f"{_name(new)}: the result omits that its training is unfinished: {new.unfinished}"
            )
        has_record = old.training or submission.suite > 2  # version 0.2.0 stored none
        if has_record and not new.error and old.training != new.training:
            reasons.append(f"{_name(new)}: the result misstates how its team was trained")
    return reasons


def compare(submission: Submission, claimed: Sequence[Play], fresh: Sequence[Play]) -> list[str]:
    """Every way in which the same plays on fresh episodes contradict the claimed ones."""
    failures = [f"{_name(play)} failed when rerun: {play.error}" for play in fresh if play.error]
    pairs = [(old, new) for old, new in zip(claimed, fresh, strict=True) if not new.error]
    misstated = [old for old, new in pairs if old.rules != new.rules]
    pairs = [(old, new) for old, new in pairs if old.rules == new.rules]
    return [
        *failures,
        *(f"{_name(old)}: the result misstates the task's rules" for old in misstated),
        *_leaks(submission, pairs),
        *_outside_sampling_error(list(_scores(submission, pairs)), SCORES_RISK),
        *_outside_sampling_error(list(_other_outcomes(submission, pairs)), OTHER_OUTCOMES_RISK),
    ]


def allowed_gap(differences: Array, risk: float) -> float:
    """The mean of randomly signed differences is beyond ± this with probability ≤ `risk`."""
    return math.sqrt(2 * math.log(2 / risk) * np.square(differences).sum()) / len(differences)


def _edits(result: Result, submission: Submission) -> Iterator[str]:
    if result.edited() or result.hash != hash_of(result.files):
        yield "it does not match its checksum"
    if result.submission != submission:
        yield "it describes the entry otherwise than submission.toml does"
    for play in result.plays:
        judged = play.judged(result.submission)
        # Format 1 stored the verdict of a different test. No output shows that verdict.
        other_verdict = not play.in_turn and judged.verdict != play.verdict
        if other_verdict and submission.suite < 3:  # version 0.2.0 may have stored it
            other_verdict = play.judged(result.submission, by_return=True).verdict != play.verdict
        if other_verdict or not np.isclose(judged.score or 0, play.score or 0):
            yield f"the score or verdict of {_name(play)} is not that of its episodes"


def _scores(submission: Submission, pairs: list[tuple[Play, Play]]) -> Iterator[Rerun]:
    """Each play's measure, and pooled scores, which reveal a small gain forged in many plays."""
    scored_tasks = submission.the_suite.scored_tasks
    for old, new in pairs:
        listed = submission.listed(old.task)
        values = [listed.values(play.conditions["normal"].episodes()) for play in (old, new)]
        yield Rerun(f"{_name(old)}: the mean {listed.measure_name}", *values)
    pools = {f"the {track} track": scored_tasks(track) for track in submission.tracks}
    pools |= {f"{task}, all training seeds": [task] for task in scored_tasks()}
    pools["all tasks"] = scored_tasks()
    for name, tasks in pools.items():
        members = [pair for pair in pairs if pair[0].task in tasks]
        if len(members) > 1:
            sides = [
                np.concatenate([play.episode_scores(submission) for play in side])
                for side in zip(*members, strict=True)
            ]
            yield Rerun(f"{name}: the mean score", *sides)


def _other_outcomes(submission: Submission, pairs: list[tuple[Play, Play]]) -> Iterator[Rerun]:
    """The other outcomes that the board shows, or that a verdict depends on."""
    for old, new in pairs:
        by_return = submission.listed(old.task).measure == "return"
        for condition, outcomes in old.conditions.items():
            for column, values in outcomes.columns().items():
                if values and not (by_return and (condition, column) == ("normal", "returns")):
                    yield Rerun(
                        f"{_name(old)}: the mean of {column} under {condition}",
                        np.array(values),
                        np.array(new.conditions[condition].columns()[column]),
                    )


def _outside_sampling_error(family: list[Rerun], risk: float) -> Iterator[str]:
    for what, claimed, fresh in family:
        differences = claimed - fresh
        allowed = allowed_gap(differences, risk / len(family))
        if abs(differences.mean()) > allowed:
            yield (
                f"{what} is {claimed.mean():.4f} in the result but {fresh.mean():.4f} on fresh "
                f"episodes; sampling error allows a gap of {allowed:.4f}"
            )


def _leaks(submission: Submission, pairs: list[tuple[Play, Play]]) -> Iterator[str]:
    """The verdict's test for `leak`, with a Bonferroni correction for all of its uses here."""
    trials: list[tuple[Play, str, str, float | ReturnCeiling, bool]] = []
    for pair in pairs:
        rules = pair[0].rules_in(submission)
        if ceiling := rules.ceiling:
            for play, where in zip(pair, ("in the result", "on fresh episodes"), strict=True):
                for condition in ("cut", "shuffled") if rules.has_channel else ("normal",):
                    trials.append((play, condition, where, ceiling, False))
                if rules.has_channel and (most := rules.channel_ceiling or 1) < 1:
                    trials.append((play, "normal", where, most, True))
    for play, condition, where, ceiling, of_channel in trials:
        outcomes = play.conditions[condition]
        if beats_ceiling(outcomes.episodes(), ceiling, LEAK_RISK / len(trials)):
            heard = "no channel" if condition == "normal" else f"its messages {condition}"
            heard, kind = ("its messages", "channel's") if of_channel else (heard, "silent")
            if isinstance(ceiling, ReturnCeiling):
                did, bound = f"returns {np.mean(outcomes.returns):.3f}", f"{ceiling.value:.3f}"
            else:
                did, bound = f"wins {np.mean(outcomes.success or 0):.1%}", f"{ceiling:.1%}"
            yield (
                f"{_name(play)}: leak: with {heard} the team {did} {where}, above the {kind} "
                f"ceiling of {bound}"
            )


def _name(play: Play) -> str:
    return f"{play.task} (training seed {play.training_seed})"
