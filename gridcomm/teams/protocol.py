"""What a team is. Scripts, trained baselines and submissions all have this shape."""

import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
from gymnasium import spaces

from gridcomm.common import streams
from gridcomm.common.arrays import Array
from gridcomm.common.extras import MissingExtraError
from gridcomm.engine import Config, Layout
from gridcomm.engine.batch import layout_of


@dataclass(frozen=True)
class Spec:
    """All that an agent may know before it plays. It holds no seed and no state."""

    config: Config
    observation_space: spaces.Box
    action_space: spaces.Space[Any]
    layout: Layout


class Agent(Protocol):
    def act(self, obs: Array, first: Array) -> Any:
        """Return (batch, ...) actions in the seat's action space.

        `obs` is (batch, D), this seat's alone; `first` is (batch,) bool, true on an episode's
        first observation. The batch size never changes, and a row is one episode throughout:
        a finished row is fed zeros, and its action is ignored.

        To skip rows, give the class a method `act_on(playing, obs, first)`, which the evaluator
        then calls instead. `playing` is (batch,) bool: the unfinished episodes in which this seat
        is active. `obs`, `first` and the result have only those rows, and there is at least one.
        """


Team: TypeAlias = Callable[[Spec, int, np.random.Generator], Agent]
"""`team(spec, seat, rng)` makes one seat's Agent.

A trained team also has `config`, what it was trained on, and `greedy()`, its deterministic policy.
A team with `stateless = True` promises that its play in one episode never depends on another.
"""


class TeamError(ValueError):
    """A team's own code failed, or broke the protocol."""


class ProviderError(ValueError):
    """A language model could not be called. That stops a run, and is no failure of the team."""


def spec_of(config: Config, seat: int = 0) -> Spec:
    layout = layout_of(config, seat)
    return Spec(config, layout.observation_space(), layout.action_space(), layout)


def seat_rng(seed: int | str, seat: int) -> np.random.Generator:
    """A seat's generator. The hash is one-way, so it tells nothing about the world's seed."""
    return np.random.default_rng(streams.hashed("seat", seed, seat))


@contextmanager
def blame(who: str) -> Iterator[None]:
    """Run a team's code; turn its failure into one line that says who failed and where."""
    try:
        yield
    except (TeamError, ProviderError, MissingExtraError):
        raise
    except (Exception, SystemExit) as error:  # an exit would look like a successful run
        place = traceback.extract_tb(error.__traceback__)[-1]
        ours = Path(__file__).parents[1] in Path(place.filename).parents
        if ours and isinstance(error, ValueError):
            raise TeamError(f"{who}: {error}") from error
        theirs = not (ours or place.filename.startswith("<frozen") or "pkgutil" in place.filename)
        where = f" ({place.filename}, line {place.lineno})" if theirs else ""
        raise TeamError(f"{who} raised {type(error).__name__}: {error}{where}") from error
