"""Running a sweep's jobs, here or on a cluster."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed
from pathlib import Path
from typing import Any

import loky

from gridcomm.baselines.algorithms import DivergedError
from gridcomm.baselines.checkpoint import load_team
from gridcomm.baselines.run import CONFIG_FILE, EVALUATION_FILE, check_run, train
from gridcomm.baselines.sweeps.plan import Job, plan
from gridcomm.baselines.sweeps.summary import write_summary
from gridcomm.common import checks, files
from gridcomm.common.extras import needs
from gridcomm.evaluation import evaluate

Files = dict[str, bytes]
Finished = Iterator[tuple[Job, BaseException | None]]


def sweep(
    file: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[str], None] = lambda line: None,
) -> dict[str, Any]:
    """Train and evaluate every run of a sweep file that `out` does not hold yet.

    Writes `results.json`, `table.md` and `curves.png` in `out`, and returns the first.

    Args:
        file: The sweep file.
        out: The directory of the runs and their summary.
        jobs: Local processes. By default one for each core.
        scheduler: The address of a Dask scheduler, to use its workers instead.
        on_progress: Called with a line of text as each run ends.
    """
    if scheduler and jobs is not None:
        raise ValueError("a cluster decides its own number of jobs: give jobs or scheduler")
    processes = (os.cpu_count() or 1) if jobs is None else checks.whole("jobs", jobs, 1, 1024)
    planned, out = plan(Path(file)), Path(out)
    if out.exists() and not (out / "runs").is_dir() and any(out.iterdir()):
        raise ValueError(f"{out} holds other files than a sweep's: choose another directory")
    for job in planned:
        check_run(out / job.folder, job.recipe)
    left = [job for job in planned if not _is_done(job, out / job.folder)]
    on_progress(f"{len(planned) - len(left)} of {len(planned)} runs are done already")

    failures = []
    finished = _on_cluster(left, out, scheduler) if scheduler else _locally(left, out, processes)
    for count, (job, error) in enumerate(finished if left else (), 1):
        name = f"{job.cell}, seed {job.recipe.seed}"
        on_progress(f"[{count}/{len(left)}] {name}: {f'failed: {error}' if error else 'done'}")
        if error:
            failures.append(f"{name}: {error}")
    if failures:  # a table without them would pass for the whole
        raise ValueError(
            f"{len(failures)} of {len(planned)} runs failed; the rest are kept, and the same "
            f"command tries these again. The first: {failures[0]}"
        )
    return write_summary(planned, out)


def run_job(job: Job, folder: Path) -> None:
    """A run that diverges is no failure of the sweep: its last good checkpoint is its result."""
    diverged = None
    try:
        train(job.recipe, folder)
    except DivergedError as error:
        diverged = str(error).partition(". ")[0]
    report = evaluate(load_team(folder), episodes=job.episodes).to_dict()
    files.write_json(folder / EVALUATION_FILE, {**report, "diverged": diverged})


def run_job_elsewhere(job: Job, so_far: Files) -> Files:
    """Run on a worker that shares no disk with us: the run directory travels both ways."""
    with tempfile.TemporaryDirectory() as scratch:
        _unpack(so_far, Path(scratch))
        run_job(job, Path(scratch))
        return _pack(Path(scratch))


def _is_done(job: Job, folder: Path) -> bool:
    path = folder / EVALUATION_FILE
    return path.exists() and files.read_json(path)["episodes"] == job.episodes


def _locally(jobs: Sequence[Job], out: Path, processes: int) -> Finished:
    # Losing a worker breaks the pool. The runs that it leaves resume in a new one.
    for last_try in (False, False, True):
        broken = []
        pool = loky.ProcessPoolExecutor(min(processes, len(jobs)), env={"OMP_NUM_THREADS": "1"})
        try:
            futures = {pool.submit(run_job, job, out / job.folder): job for job in jobs}
            for future in as_completed(futures):
                if isinstance(future.exception(), loky.BrokenProcessPool) and not last_try:
                    broken.append(futures[future])
                else:
                    yield futures[future], future.exception()
        finally:
            pool.shutdown(kill_workers=True)
        if not (jobs := broken):
            return


def _on_cluster(jobs: Sequence[Job], out: Path, scheduler: str) -> Finished:
    with needs("cluster"):
        import distributed

    with distributed.Client(scheduler) as client:
        futures = {
            client.submit(run_job_elsewhere, job, _pack(out / job.folder), pure=False): job
            for job in jobs
        }
        for future in distributed.as_completed(list(futures)):
            job, failure = futures.pop(future), None
            try:
                _unpack(future.result(), out / job.folder)
            except Exception as error:
                failure = error
            future.release()
            yield job, failure


def _pack(folder: Path) -> Files:
    paths = [path for path in folder.rglob("[!.]*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _unpack(packed: Files, folder: Path) -> None:
    """The config goes first and the evaluation last, since they mark a run and a finished one."""
    for name in sorted(packed, key=lambda name: (name != CONFIG_FILE, name == EVALUATION_FILE)):
        path = folder / name
        if not path.resolve().is_relative_to(folder.resolve()):
            raise ValueError(f"a worker sent a file outside its run directory: {name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        files.write_bytes(path, packed[name])
    for name in _pack(folder).keys() - packed.keys():  # such as a resume file that is spent
        (folder / name).unlink()
