"""Intervals and tests. Intervals are two-sided at 95%; tests are one-sided at 99.9%."""

import math
from typing import NamedTuple

from scipy import stats

from gridcomm.common.arrays import Array

TEST_LEVEL = 0.999
_ROUNDING = 1e-9
# With fewer episodes that differ, even gains in all of them are likelier than 0.1% by chance.
_FEWEST_DIFFERENCES = 10


class Effect(NamedTuple):
    """A mean paired difference, with its one-sided bounds at the level of the tests."""

    mean: float
    low: float
    high: float

    @property
    def positive(self) -> bool:
        return self.low > _ROUNDING


def success_interval(success: Array) -> tuple[float, float]:
    """Clopper–Pearson."""
    interval = stats.binomtest(int(success.sum()), len(success)).proportion_ci(0.95, "exact")
    return float(interval.low), float(interval.high)


def mean_interval(values: Array) -> tuple[float, float]:
    """Student's t."""
    margin = _margin(values, 0.975)
    return float(values.mean() - margin), float(values.mean() + margin)


def above(success: Array, ceiling: float) -> bool:
    """Is the Clopper–Pearson lower bound of the success rate above `ceiling`?"""
    test = stats.binomtest(int(success.sum()), len(success), ceiling, alternative="greater")
    return bool(test.pvalue < 1 - TEST_LEVEL)


def paired_effect(returns: Array, baseline: Array) -> Effect:
    """By how much `returns` beat `baseline`, on the same episodes."""
    gains = returns - baseline
    mean, margin = float(gains.mean()), _margin(gains, TEST_LEVEL)
    low, high = mean - margin, mean + margin
    if (abs(gains) > _ROUNDING).sum() < _FEWEST_DIFFERENCES:
        low, high = min(low, 0.0), max(high, 0.0)
    return Effect(mean, low, high)


def _margin(values: Array, level: float) -> float:
    count = len(values)
    return float(stats.t.ppf(level, count - 1) * values.std(ddof=1) / math.sqrt(count))
