"""The outcomes of episodes, with one row for each."""

from collections.abc import Sequence
from dataclasses import dataclass, field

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
        return Episodes(
            None if self.success is None else self.success[rows],
            self.returns[rows],
            self.steps[rows],
            {name: values[rows] for name, values in self.metrics.items()},
            None if self.agent_returns is None else self.agent_returns[rows],
            None if self.send_rates is None else self.send_rates[rows],
        )

    @classmethod
    def joined(cls, parts: Sequence["Episodes"]) -> "Episodes":
        def join(arrays: Sequence[Array | None]) -> Array | None:
            present = [array for array in arrays if array is not None]
            return np.concatenate(present) if present else None

        return cls(
            join([part.success for part in parts]),
            np.concatenate([part.returns for part in parts]),
            np.concatenate([part.steps for part in parts]),
            {key: np.concatenate([p.metrics[key] for p in parts]) for key in parts[0].metrics},
            join([part.agent_returns for part in parts]),
            join([part.send_rates for part in parts]),
        )
