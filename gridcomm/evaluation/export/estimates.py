"""A number with its 95% interval."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.evaluation.score import Score
from gridcomm.evaluation.statistics import mean_interval


class IntervalEstimate(NamedTuple):
    """`low` and `high` are None where there is no interval, as with one seed."""

    value: float
    low: float | None = None
    high: float | None = None
    share: bool = False
    """Whether it is a fraction, which is printed in percent."""

    @classmethod
    def within(
        cls, value: float, low: float, high: float, share: bool = False
    ) -> "IntervalEstimate":
        """A share's interval is clipped to [0, 1], which does not lower its coverage."""
        if share:
            low, high = max(low, 0), min(high, 1)
        return cls(float(value), float(low), float(high), share)

    @classmethod
    def over_seeds(cls, values: Sequence[float] | Array, share: bool = False) -> "IntervalEstimate":
        """The mean, with Student's t interval, which is approximate."""
        each = np.asarray(values, float)
        if len(each) == 1:
            return cls(float(each[0]), share=share)
        return cls.within(each.mean(), *mean_interval(each), share)

    @classmethod
    def of_runs(
        cls, runs: Sequence["IntervalEstimate"], span: tuple[float, float] = (-math.inf, math.inf)
    ) -> "IntervalEstimate":
        """The mean of several seeds' estimates, with the error of the seeds and of the episodes.

        All seeds are evaluated on the same episodes, so more seeds do not reduce the episodes'
        error. The two margins are added in quadrature, and the interval is clipped to `span`. One
        seed gets no interval, since it says nothing about other seeds.
        """
        mean, low, high, _ = cls.over_seeds([run.value for run in runs])
        share = runs[0].share
        if low is None or high is None:
            return cls(mean, share=share)
        below = np.mean([0 if run.low is None else run.value - run.low for run in runs])
        above = np.mean([0 if run.high is None else run.high - run.value for run in runs])
        low, high = mean - math.hypot(mean - low, below), mean + math.hypot(high - mean, above)
        return cls.within(mean, max(low, span[0]), min(high, span[1]), share)

    def __str__(self) -> str:
        scale, digits, unit = (100, 1, "%") if self.share else (1, 2, "")
        value, *ends = (f"{scale * x:z.{digits}f}" for x in self[:3] if x is not None)
        return value + unit + (" ({} to {})".format(*ends) if ends else "")


def success_and_return(score: Score) -> tuple[IntervalEstimate | None, IntervalEstimate]:
    success = None
    if score.success is not None and score.success_ci:
        success = IntervalEstimate(score.success, *score.success_ci, share=True)
    return success, IntervalEstimate(score.mean_return, *score.return_ci)
