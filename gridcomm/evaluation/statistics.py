"""Intervals and tests. Intervals are two-sided at 95%; tests and bounds are one-sided at 99.9%."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import fft, optimize, special

from gridcomm.common.arrays import Array

ALPHA = 0.001
"""How often a test may reject a true null, or a one-sided bound may fail."""
FEWEST_EPISODES = math.ceil(-math.log2(ALPHA))
"""No test can pass with fewer pairs: even a gain in all of them has a p-value above `ALPHA`."""

Span: TypeAlias = tuple[float, float]
"""The lowest and the highest possible value."""

ROUNDING = 1e-9
_WEIGHTS = 128
_SIGMAS = 8  # a sum of random signs is further from 0 with a probability under 1e-13
_NEGLIGIBLE = 1e-22
_BETS = 8
_GRID = 2**16


class Effect(NamedTuple):
    """A mean paired difference, with its one-sided bounds at the level of the tests."""

    mean: float
    low: float
    high: float

    @property
    def positive(self) -> bool:
        return self.low > ROUNDING


def success_interval(success: Array) -> tuple[float, float]:
    """The Clopper–Pearson interval."""
    wins, losses = int(success.sum()), int((success == 0).sum())
    return (
        float(special.betaincinv(wins, losses + 1, 0.025)) if wins else 0.0,
        float(special.betaincinv(wins + 1, losses, 0.975)) if losses else 1.0,
    )


def above(success: Array, ceiling: float, alpha: float = ALPHA) -> bool:
    """Is the Clopper–Pearson lower bound of the success rate above `ceiling`?"""
    return bool(special.bdtrc(int(success.sum()) - 1, len(success), ceiling) < alpha)


def mean_above(values: Array, span: Span, ceiling: float, alpha: float = ALPHA) -> bool:
    """Is the distribution-free lower bound of the mean above `ceiling`?"""
    return _bounds(values, span, alpha)[0] > ceiling


def mean_interval(values: Array, span: Span | None = None) -> tuple[float, float]:
    """With `span` it holds for any distribution. Without, it is Student's t, and approximate."""
    return _bounds(values, span, 0.025)


def paired_effect(returns: Array, baseline: Array, span: Span | None = None) -> Effect:
    """By how much `returns` beat `baseline`. The bounds are approximate without their `span`."""
    gains = returns - baseline
    low, high = _bounds(gains, span and (span[0] - span[1], span[1] - span[0]), ALPHA)
    if span is None and (abs(gains) > ROUNDING).sum() < FEWEST_EPISODES:
        low, high = min(low, 0.0), max(high, 0.0)
    return Effect(float(gains.mean()), low, high)


def p_value(gains: Array) -> float:
    """The probability of so large a total gain, if the two halves of each pair were exchangeable.

    This is Fisher's randomisation test, which is exact for any values. The sizes of the gains are
    rounded up to whole weights, so that the total's distribution under all flips of the signs
    follows from one Fourier transform. The result is 1 unless the mean gain is positive.
    """
    gains = gains[abs(gains) > ROUNDING]
    if gains.sum() <= 0:
        return 1.0
    sizes = np.ceil(_WEIGHTS * abs(gains) / abs(gains).max() - ROUNDING).astype(np.int64).clip(1)
    sizes //= np.gcd.reduce(sizes)
    total, sigma = int(sizes @ np.sign(gains)), math.sqrt(sizes @ sizes)
    if abs(total) > (_SIGMAS - 1) * sigma:
        # The tail is too small to compute, so this is Hoeffding's bound on it.
        return math.exp(-(total**2) / (2 * sigma**2)) if total > 0 else 1.0
    reach = min(int(sizes.sum()), math.ceil(_SIGMAS * sigma))
    length = fft.next_fast_len(2 * reach + 1, real=True)
    angles = 2 * np.pi * fft.rfftfreq(length)
    values, kept = np.ones(len(angles)), np.arange(len(angles))
    for size, count in zip(*np.unique(sizes, return_counts=True), strict=True):
        values *= np.cos(size * angles[kept]) ** count
        matters = abs(values) > _NEGLIGIBLE  # later factors can only shrink these
        values, kept = values[matters], kept[matters]
    transform = np.zeros(len(angles))
    transform[kept] = values
    probabilities = fft.irfft(transform, length)
    return float(probabilities[np.arange(total, reach + 1)].sum().clip(0, 1))


def _bounds(values: Array, span: Span | None, alpha: float) -> tuple[float, float]:
    """A lower and an upper bound on the mean, each of which fails with probability `alpha`."""
    if span is None:
        count, mean = len(values), values.mean()
        margin = special.stdtrit(count - 1, 1 - alpha) * values.std(ddof=1) / math.sqrt(count)
        return float(mean - margin), float(mean + margin)
    low, high = span
    if low == high:
        return low, high
    shares = (values - low) / (high - low)
    return (
        low + (high - low) * _betting_bound(shares, alpha),
        high - (high - low) * _betting_bound(1 - shares, alpha),
    )


def _betting_bound(shares: Array, alpha: float) -> float:
    """A lower bound on the mean of independent values in [0, 1], which need not be alike.

    Bet a fixed fraction of the capital that each value exceeds m. If the true mean is at most m,
    the expected capital cannot grow. So by Markov's inequality, m is rejected when the capital,
    averaged over a few such fractions, reaches 1 / alpha.
    """
    # Rounding down keeps the bound valid, and limits the number of distinct values.
    levels, counts = np.unique(np.floor(shares.clip(0, 1) * _GRID) / _GRID, return_counts=True)
    stakes = np.geomspace(min(2 / math.sqrt(len(shares)), 0.5), 0.99, _BETS)[:, None]

    def surplus(mean: float) -> float:
        log_capitals = np.log1p(stakes * (levels / mean - 1)) @ counts
        return float(np.logaddexp.reduce(log_capitals) + math.log(alpha / _BETS))

    if surplus(ROUNDING) <= 0:
        return 0.0
    return float(optimize.brentq(surplus, ROUNDING, 1, xtol=ROUNDING))
