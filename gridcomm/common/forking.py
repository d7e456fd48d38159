"""A parallel `map` in forked processes.

A spawned worker would take seconds to import torch, and would lack the state of a user's modules.
"""

import functools
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from gridcomm.common import checks, processes

Item = TypeVar("Item")
Result = TypeVar("Result")

_SECONDS_ALONE = 1.0
_work: Callable[[int], Any]
"""What a worker does with an item's index. It is inherited in the fork, so it needs no pickling."""


def spread(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    jobs: int | None = None,
    alone: float | None = None,
) -> Iterator[Result]:
    """`map`, in up to `jobs` forked processes. No call may depend on the effects of another.

    This process does the first `alone` seconds of work, by default one, so short work is not forked
    and workers inherit compiled kernels. By default `jobs` is OMP_NUM_THREADS, or else the number
    of usable cores. An item whose worker is killed three times is done in this process.
    """
    jobs = _default_jobs() if jobs is None else checks.whole("jobs", jobs, 1, processes.MAX_JOBS)
    left = list(items)
    fork_at = time.monotonic() + (_SECONDS_ALONE if alone is None else alone)
    while left and not (time.monotonic() >= fork_at and min(jobs, len(left)) > 1 and _may_fork()):
        yield function(left.pop(0))
    open_pool = functools.partial(_pool, min(jobs, len(left)), lambda index: function(left[index]))
    finished: dict[int, Future[Result]] = {}
    with closing(processes.run_in_pool(range(len(left)), open_pool, lambda: 2 * jobs)) as futures:
        for index, item in enumerate(left):
            while index not in finished:
                finished.update([next(futures)])
            future = finished.pop(index)
            yield function(item) if processes.is_lost(future) else future.result()


def _default_jobs() -> int:
    threads, cores = os.environ.get("OMP_NUM_THREADS", ""), processes.usable_cores()
    return min(cores, int(threads)) if threads.isdecimal() and int(threads) else cores


def _may_fork() -> bool:
    """Forking is unsafe with CUDA, or beside a thread, whose locks the child would never get.

    A progress bar's thread is safe, since workers write to streams of their own. A worker does not
    fork again, because its pool already uses the cores.
    """
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        return False
    others = set(threading.enumerate()) - {threading.current_thread()}
    only_bars = all(type(thread).__module__.startswith(("rich.", "tqdm.")) for thread in others)
    return sys.platform == "linux" and only_bars and multiprocessing.parent_process() is None


@contextmanager
def _pool(size: int, work: Callable[[int], Any]) -> Iterator[Callable[[int], Future[Any]]]:
    pool = ProcessPoolExecutor(size, multiprocessing.get_context("fork"), _start_worker, (work,))
    try:
        yield lambda index: pool.submit(_do_work, index)
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(work: Callable[[int], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, with no traceback
    # The parent's progress bar may have held the locks of the old streams.
    sys.stdout = sys.stderr = open(2, "w", buffering=1, closefd=False)  # noqa: SIM115
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # OpenMP's threads do not survive a fork
    parent: Any = multiprocessing.parent_process()
    processes.exit_when_closed(parent.sentinel)


def _do_work(index: int) -> Any:
    return _work(index)
