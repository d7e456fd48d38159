"""Scoring a submission. This runs its code.

A run is saved after each task and training seed. Repeating it resumes, and retries failed tasks, if
the files and the versions of gridcomm, numpy, numba and Python are the same. `--overwrite` starts
again. If a seat cannot import its team, the run stops and keeps its earlier scores. The last 300
characters that a seat prints are shown on stderr.

Seats run with OMP_NUM_THREADS=1 unless it is set. They end with the run, as do the processes that
they started within their process group. An entry's own tasks are played last, in a referee process,
and each play may take an hour, or 360 times `--timeout`.

Results of format 1 played their conditions one after another, so drift could pass for the use of
messages. They are marked "played in turn", and `verify` replays them with random assignment.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypeAlias

from gridcomm.benchmark.entries.remote import STEP_SECONDS, SeatPool
from gridcomm.benchmark.entries.submission import SUBMISSION_FILE, read_submission
from gridcomm.benchmark.scoring import playing
from gridcomm.benchmark.scoring.results import (
    Play,
    Result,
    current_versions,
    read_result,
    write_result,
)
from gridcomm.benchmark.snapshot import changes, hash_of, is_result, snapshot
from gridcomm.common import files, streams
from gridcomm.teams import TeamError

Keys: TypeAlias = Sequence[tuple[str, int]]
Progress: TypeAlias = Callable[[Keys], Iterable[tuple[str, int]]]

_WAY_OUT = "pass --overwrite to replace it, or another --out"


def run(
    folder: Path,
    out: Path,
    *,
    overwrite: bool = False,
    incremental: bool = False,
    step_seconds: float = STEP_SECONDS,
    progress: Progress = iter,
    log: Callable[[str], None] = lambda line: None,
) -> Result:
    """Score the submission in `folder` on the public episodes, saving to `out` after each play.

    If `out` is a result of the same code, only its missing and failed plays are played.

    Args:
        overwrite: Start again if `out` is a result. Any other file is never replaced.
        incremental: If the entry has changed since `out`, keep the plays whose teams have not.
        step_seconds: The time that one `act` may take.
        progress: Wraps the list of (task, training seed) to play.
        log: Gets a line when a seat fails or prints.
    """
    submission = read_submission(folder)
    check_out(out)
    with snapshot(folder) as code, closing(SeatPool(submission, code, step_seconds)) as pool:
        pool.check_checkpoints()
        result = Result(
            suite=submission.suite,
            versions=current_versions(),
            submission=submission,
            hash=hash_of(code.hashes),
            files=code.hashes,
            plays=[],
        )
        earlier = _resumable(out, result, incremental) if out.exists() and not overwrite else result
        plays = {play.key: play for play in earlier.plays if not play.error}
        keys = submission.plays()
        remaining = [key for key in keys if key not in plays]
        if any(play.in_turn for play in plays.values()):
            log(
                f"{out} keeps its plays of format 1, marked as played in turn. --overwrite would "
                "replay them with their conditions assigned at random"
            )
        if earlier.checksum and not remaining:
            return earlier
        if plays and remaining:
            log(f"resuming {out}: {len(plays)} of {len(keys)} plays are done")
        for play in play_all(pool, progress(remaining), submission.the_suite.seed, log):
            plays[play.key] = play
            write_result(out, result.with_plays(plays.values()))
    result = result.with_plays(plays[key] for key in keys).sealed()
    write_result(out, result)
    return result


def check_out(path: Path) -> None:
    """Refuse a path that cannot be written, or at which lies anything but a result."""
    if path.is_symlink():
        raise ValueError(f"{path} is a link, which writing would replace: choose another --out")
    if path.exists() and not is_result(path):
        raise ValueError(f"{path} exists and is not a result file: choose another --out")
    files.check_writable(path.parent)


def play_all(
    pool: SeatPool, keys: Iterable[tuple[str, int]], seed: int, log: Callable[[str], None]
) -> Iterator[Play]:
    """Play each (task, training seed). One that fails has an `error`, and the others go on."""
    several_seeds = len(pool.submission.training.seeds) > 1
    for task, training_seed in keys:
        label = f"{task}, training seed {training_seed}" if several_seeds else task
        try:
            play = _play(pool, task, training_seed, seed)
        except TeamError as error:  # a team that cannot be imported would fail on every task
            raise TeamError(f"{label}: {error}") from None
        finally:
            for line in pool.take_printed():
                log(f"{label}: {line}")
        if play.error:
            log(f"{label}: {play.error}")
        yield play


def world_seed(seed: int, task: str, replicate: int) -> int:
    """Each play has episodes of its own, so a team cannot remember them from an earlier play."""
    return streams.hashed("benchmark", seed, task, replicate)


def _play(pool: SeatPool, task: str, training_seed: int, seed: int) -> Play:
    submission = pool.submission
    # Episodes depend on the seed's place in the list, so no choice of seed picks lucky ones.
    seed = world_seed(seed, task, submission.training.seeds.index(training_seed))
    if task in submission.own_tasks:
        return playing.play_own_task(pool, task, training_seed, seed)
    return playing.play_task(pool, submission.config(task), task, training_seed, seed)


def _resumable(path: Path, started: Result, incremental: bool) -> Result:
    try:
        earlier = read_result(path, finished=False)
    except ValueError as error:
        raise ValueError(f"{error}; {_WAY_OUT}") from None
    obstacle = None
    if changed := changes(earlier.files, started.files):
        obstacle = f"comes from other code ({changed})"
    elif earlier.versions != started.versions:
        obstacle = f"comes from other versions ({earlier.versions})"
    elif earlier.edited():
        obstacle = "has been edited"
    if obstacle and not incremental:
        raise ValueError(f"{path} {obstacle}: {_WAY_OUT}")
    return started.with_plays(_unchanged_plays(earlier, started)) if obstacle else earlier


def _unchanged_plays(earlier: Result, now: Result) -> list[Play]:
    """The plays that would go the same way now, if the entry has only gained checkpoints."""
    old, new = earlier.submission, now.submission
    kept_files = earlier.files | {SUBMISSION_FILE: now.files[SUBMISSION_FILE]}
    if not (
        kept_files.items() <= now.files.items()
        and (old.suite, old.team, earlier.versions) == (new.suite, new.team, now.versions)
        and not earlier.edited()
    ):
        return []
    # A seed's place in the list picks its episodes.
    seeds = [a for a, b in zip(old.training.seeds, new.training.seeds, strict=False) if a == b]
    both = {*old.entered()} & {*new.entered()}
    tasks = [task for task in both if old.config(task) == new.config(task)]
    return [play for play in earlier.plays if play.task in tasks and play.training_seed in seeds]
