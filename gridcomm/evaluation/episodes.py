"""The outcomes of episodes, with one row for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gridcomm.common.arrays import Array

TIMES = " x "


@dataclass(frozen=True)
class Episodes:
    """Arrays whose first axis is the episode.

    Attributes:
        success: None where a task has none.
        returns: The mean of the agents' returns.
        agent_returns: (episodes, n_agents), or None where only the mean was kept.
        send_rates: The share of an episode's messages whose gate was open; None with no channel.
    """

    success: Array | None
    returns: Array
    steps: Array
    metrics: dict[str, Array] = field(default_factory=dict)
    agent_returns: Array | None = None
    send_rates: Array | None = None

    @property
    def shared_return(self) -> bool:
        """Whether all agents had the same return, or only their mean is known."""
        each = self.agent_returns
        return each is None or bool((each == each[:, :1]).all())

    def values(self, measure: str) -> Array:
        """Each episode's "success", "return", "steps" or metric, or a product of these."""
        known = {**self.metrics, "success": self.success, "return": self.returns}
        known["steps"] = self.steps
        factors = [np.asarray(known[name], float) for name in measure.split(TIMES)]
        return np.prod(factors, axis=0)

    def merit(self, measure: str) -> Array:
        """`values`, negated for steps so that higher is always better."""
        return -self.values(measure) if measure == "steps" else self.values(measure)

    def __getitem__(self, rows: Array) -> "Episodes":
        return Episodes(**_each_array(lambda array: array[rows], vars(self)))

    @classmethod
    def joined(cls, parts: Sequence["Episodes"]) -> "Episodes":
        return cls(**_each_array(lambda *arrays: np.concatenate(arrays), *map(vars, parts)))


def _each_array(function: Callable[..., Array], *parts: Any) -> Any:
    """Apply `function` to the arrays that have the same place in nested dicts."""
    if isinstance(parts[0], dict):
        return {key: _each_array(function, *(part[key] for part in parts)) for key in parts[0]}
    return None if parts[0] is None else function(*parts)
