"""Training in other processes, here or on a Dask cluster. They stop when the caller is gone."""

import functools
import multiprocessing
import signal
import tempfile
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import loky

from gridcomm.baselines.runs.checkpoint import CHECKPOINT_FILE, RESUME_FILE
from gridcomm.baselines.runs.logs import METRICS_FILE, Metrics
from gridcomm.baselines.runs.run import OnProgress
from gridcomm.baselines.runs.run_directory import CONFIG_FILE, EVALUATION_FILE, TESTS_FILE
from gridcomm.common import checks, files, importing, processes
from gridcomm.common.extras import needs

Files = dict[str, bytes]

# Files are written in this order: the config marks a run's start, and the evaluation its end.
_RUN_FILES = (CONFIG_FILE, METRICS_FILE, RESUME_FILE, CHECKPOINT_FILE, EVALUATION_FILE, TESTS_FILE)

# loky would take a large task's rollout for a leak, warn of it, and replace the worker.
_WORKER_ENVIRONMENT = {"OMP_NUM_THREADS": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}


class Call(NamedTuple):
    key: Any
    """Identifies the call to its caller. It is not sent to the worker."""
    function: Callable[[Path, OnProgress], Any]
    """It trains in a folder, passes each logged row on, and resumes if it is called again."""
    folder: Path


Results = Generator[tuple[Any, Any, BaseException | None], None, None]
"""Each call's key, with its result or its error, in the order of finishing."""


def check_workers(jobs: int | None, scheduler: str | None) -> None:
    if scheduler and jobs is not None:
        raise ValueError("a cluster decides its own number of jobs: give jobs or scheduler")
    if jobs is not None:
        checks.whole("jobs", jobs, 1, processes.MAX_JOBS)


def run_calls(
    calls: Iterable[Call], count: int, jobs: int | None, scheduler: str | None
) -> Results:
    """Run up to `count` calls in `jobs` local processes, or on the Dask cluster `scheduler`."""
    if count and scheduler:
        yield from _run_on_cluster(calls, scheduler)
    elif count:
        yield from _run_locally(calls, min(count, jobs or processes.usable_cores()))


def _run_locally(calls: Iterable[Call], size: int) -> Results:
    open_pool = functools.partial(_local_pool, size)
    # One more call waits in the pool if it is known already, so that no worker stands idle.
    slots = size + 1 if isinstance(calls, list) else size
    with closing(processes.run_in_pool(calls, open_pool, lambda: slots)) as futures:
        for call, future in futures:
            error = future.exception()
            yield call.key, None if error else future.result(), error


@contextmanager
def _local_pool(size: int) -> Iterator[Callable[[Call], Future[Any]]]:
    def submit(call: Call) -> Future[Any]:
        with importing.hiding_user_folders():  # submitting starts the workers
            return pool.submit(call.function, call.folder, lambda row: None)

    theirs, ours = multiprocessing.Pipe(duplex=False)
    with importing.hiding_user_folders():
        pool = loky.ProcessPoolExecutor(
            size, initializer=_start_worker, initargs=(theirs,), env=_WORKER_ENVIRONMENT
        )
    with theirs, ours, pool:
        try:
            yield submit
        except BaseException:
            pool.shutdown(kill_workers=True)
            raise


def _start_worker(pipe_to_caller: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller handles Ctrl-C
    processes.exit_when_closed(pipe_to_caller)


def _run_on_cluster(calls: Iterable[Call], scheduler: str) -> Results:
    with needs("cluster"):
        import distributed

    def submit(call: Call) -> Future[Any]:
        return executor.submit(_call_remotely, call.function, _read(call.folder, _RUN_FILES))

    def slots() -> int:
        # Calls that are known in advance are all queued, which lets an adaptive cluster grow.
        return len(calls) if isinstance(calls, list) else max(1, sum(client.nthreads().values()))

    with distributed.Client(scheduler) as client:
        executor = client.get_executor(pure=False)
        for call, future in processes.run_in_pool(calls, lambda: nullcontext(submit), slots):
            try:
                result, written = future.result()
                _write(written, call.folder)
            except Exception as error:
                yield call.key, None, error
            else:
                yield call.key, result, None


def _call_remotely(function: Callable[[Path, OnProgress], Any], given: Files) -> tuple[Any, Files]:
    """A cluster's worker may share no disk with the caller, so the files travel both ways."""
    with tempfile.TemporaryDirectory() as scratch:
        _write(given, Path(scratch))
        return function(Path(scratch), _stop_if_cancelled), _read(Path(scratch), ["[!.]*"])


def _stop_if_cancelled(row: Metrics) -> None:
    """Dask marks a task whose client has gone, but cannot stop its thread."""
    import distributed

    worker = distributed.get_worker()
    if worker.state.tasks[worker.get_current_task()].state == "cancelled":
        raise CancelledError


def _read(folder: Path, patterns: Iterable[str]) -> Files:
    paths = [path for pattern in patterns for path in folder.rglob(pattern) if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _write(contents: Files, folder: Path) -> None:
    def order(name: str) -> float:  # any other file follows the config
        return _RUN_FILES.index(Path(name).name) if Path(name).name in _RUN_FILES else 0.5

    for name in contents:
        if Path(name).anchor or ".." in Path(name).parts:
            raise ValueError(f"a worker sent a file that is not part of a run: {name}")
    for name in sorted(contents, key=order):
        files.write_bytes(folder / name, contents[name])
    for path in list(folder.rglob(RESUME_FILE)):
        if path.relative_to(folder).as_posix() not in contents:  # its run has finished
            path.unlink()
