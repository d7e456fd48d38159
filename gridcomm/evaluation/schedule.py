"""Playing an evaluation's batches, and counting their episodes."""

import collections
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from gridcomm.common.forking import spread

Progress: TypeAlias = Callable[[Sequence[int]], Iterable[Any]]


class Work(NamedTuple):
    """A function that plays some episodes, and their number, for the progress bar."""

    episodes: int
    play: Callable[[], Any]


def run(batches: Sequence[Work], jobs: int | None, progress: Progress) -> list[Any]:
    """The results, in order. `progress` wraps a range with an item for each episode."""
    results, bar = [], iter(progress(range(sum(each.episodes for each in batches))))
    next(bar)  # a progress bar counts an item only when the next one is requested
    for work, played in zip(batches, spread(lambda each: each.play(), batches, jobs), strict=True):
        results.append(played)
        collections.deque(itertools.islice(bar, work.episodes), maxlen=0)
    return results
