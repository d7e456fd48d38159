"""A test between two methods: the probability of improvement (Agarwal et al. 2021)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from gridcomm.common.arrays import Array
from gridcomm.evaluation.export.estimates import IntervalEstimate

_DRAWS = 4999


class Improvement(NamedTuple):
    probability: IntervalEstimate
    """The probability that our seed beats theirs on a random task. A tie counts as half."""
    p_value: float
    """Two-sided, against the null that on each task the two methods' seeds are exchangeable."""


def improvement(ours: Sequence[Array], theirs: Sequence[Array]) -> Improvement:
    """Each argument has an array of its seeds' scores for each task. Higher is better.

    The interval is a percentile bootstrap over each task's seeds. With few seeds it is too narrow,
    so a permutation test is given too. An interval that would be a single point is left out.
    """
    rng, observed, resampled, permuted = np.random.default_rng(0), [], [], []
    for x, y in zip(ours, theirs, strict=True):
        n, m = len(x), len(y)
        wins = (np.sign(np.subtract.outer(x, y)) + 1) / 2
        observed.append(wins.mean())
        left, right = (rng.multinomial(size, [1 / size] * size, _DRAWS) / size for size in (n, m))
        resampled.append(np.einsum("di,ij,dj->d", left, wins, right))
        ranks = rng.permuted(np.tile(stats.rankdata([*x, *y]), (_DRAWS, 1)), axis=1)
        permuted.append((ranks[:, :n].sum(1) - n * (n + 1) / 2) / (n * m))
    value = float(np.mean(observed))
    as_extreme = abs(np.mean(permuted, axis=0) - 0.5) >= abs(value - 0.5) - 1e-9
    low, high = np.quantile(np.mean(resampled, axis=0), [0.025, 0.975])
    probability = IntervalEstimate(value, share=True)
    if min(map(len, [*ours, *theirs])) > 1 and high - low > 1e-9:
        probability = IntervalEstimate.within(value, low, high, share=True)
    return Improvement(probability, (1 + int(as_extreme.sum())) / (1 + _DRAWS))
