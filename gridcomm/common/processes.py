"""Running work in a pool of processes, which is replaced if one of them is killed."""

import itertools
import multiprocessing.connection
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import loky

MAX_JOBS = 1024

_TRIES = 3

Item = TypeVar("Item")


def usable_cores() -> int:
    """The cores that this process may use under its CPU affinity, cgroup quota and Slurm job."""
    cores: int = loky.cpu_count()
    # Not every cluster binds a job to the cores that it was granted.
    for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"):
        granted = os.environ.get(name, "")
        if granted.isdecimal() and int(granted) > 0:
            cores = min(cores, int(granted))
    return cores


def run_in_pool(
    items: Iterable[Item],
    open_pool: Callable[[], AbstractContextManager[Callable[[Item], Future[Any]]]],
    slots: Callable[[], int],
) -> Generator[tuple[Item, Future[Any]], None, None]:
    """Yield each item with its future as it finishes.

    A killed worker breaks its pool. The unfinished items then go to a new pool, up to three times.

    Args:
        items: The work. The next item is taken when a slot is free, so it may depend on results.
        open_pool: Starts a pool, and gives the function that submits an item to it.
        slots: How many items may be in the pool at once.
    """
    waiting: Iterator[tuple[Item, int]] = ((item, 1) for item in items)
    is_broken = True
    while is_broken:
        running: dict[Future[Any], tuple[Item, int]] = {}
        is_broken = False
        with open_pool() as submit:
            while True:
                free = 0 if is_broken else max(0, slots() - len(running))
                for item, attempt in itertools.islice(waiting, free):
                    running[_submitted(submit, item)] = item, attempt
                if not running:
                    break
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    item, attempt = running.pop(future)
                    is_broken |= is_lost(future)
                    if is_lost(future) and attempt < _TRIES:
                        waiting = itertools.chain([(item, attempt + 1)], waiting)
                    else:
                        yield item, future


def is_lost(future: Future[Any]) -> bool:
    """Whether it failed because a worker of its pool was killed."""
    return isinstance(future.exception(), BrokenExecutor)


def exit_when_closed(pipe: Any) -> None:
    """End this process when the other end of `pipe` closes, as it does if its owner is killed."""

    def wait_and_exit() -> None:
        multiprocessing.connection.wait([pipe])
        os._exit(1)

    threading.Thread(target=wait_and_exit, daemon=True).start()


def _submitted(submit: Callable[[Item], Future[Any]], item: Item) -> Future[Any]:
    try:
        return submit(item)
    except BrokenExecutor as error:
        failed: Future[Any] = Future()
        failed.set_exception(error)
        return failed
