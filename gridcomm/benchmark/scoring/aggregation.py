"""From the scores of training seeds to those of tasks and tracks, with approximate intervals.

The interquartile mean is taken over seeds, which repeat one experiment. Over tasks it would discard
an entry's best tasks, so those get a plain mean. Arrays are (tasks, seeds).

An interval is the percentiles of 2,000 simulated scores. Each adds two errors to a task's score: a
Gaussian one for its episodes, and one from Tukey and McLaughlin's t distribution for its seeds. The
sum is clipped to the measure's range. A task's noise floor is the score that silence can reach by
luck, and a task within three standard errors of it raises only the upper end. Anchors count as
constants, and a task is scored only if they are at least 0.02 apart.
"""

import math

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.evaluation.export.estimates import IntervalEstimate
from gridcomm.evaluation.statistics import Span

DRAWS = 2000
_TRIMMED = 0.25
_CLEAR = 3  # standard errors


def episode_error(scores: Array) -> float:
    """The standard error of a mean score, allowing for an outcome too rare to have been seen.

    If n episodes all score alike, about 4 in n could still score 1 less, at 95% confidence.
    """
    return math.hypot(scores.std(ddof=1) / math.sqrt(len(scores)), 2 / len(scores))


def over_seeds(
    scores: Array, errors: Array, span: Span = (-math.inf, math.inf)
) -> IntervalEstimate:
    """One task's interquartile mean, from each seed's score and the standard error of that.

    The interval stays within `span`, the range of a true score.
    """
    (value,), (draws,) = _interquartile_means(scores[None], errors[None])
    return _estimate(value, draws.clip(*span), draws.clip(*span))


def over_tasks(
    scores: Array, errors: Array, noise_floors: Array, tops: Array | None = None
) -> IntervalEstimate:
    """The mean of the tasks' interquartile means. One under its noise floor counts as 0.

    The floors must not depend on the scores, so that a better score never lowers the result.
    `tops` holds the most that each task's true score can be.
    """
    # Scores are floored at 0, or an entry would gain by leaving out its worst tasks.
    errors = errors * (scores > -_CLEAR * errors)
    values, draws = _interquartile_means(np.maximum(scores, 0), errors)
    # A task near its floor may truly lie on either side, so it raises only the upper end.
    clear = values > noise_floors + _CLEAR * _error_of_mean(errors)
    highs = draws.clip(0, None if tops is None else tops[:, None])
    lows = highs * clear[:, None]
    return _estimate(
        (values * (values > noise_floors)).mean(), lows.mean(axis=0), highs.mean(axis=0)
    )


def _interquartile_means(scores: Array, errors: Array) -> tuple[Array, Array]:
    """Each task's mean, and (tasks, DRAWS) values that it might have with other seeds and episodes.

    The seeds' part is Tukey and McLaughlin's t distribution for a trimmed mean. It is drawn for all
    tasks together, since one trained team may play several of them.
    """
    rng = np.random.default_rng(0)
    tasks, seeds = scores.shape
    cut = int(_TRIMMED * seeds)
    kept = seeds - 2 * cut
    middle = np.sort(scores)[:, cut : seeds - cut]
    values = middle.mean(axis=1)
    draws = values[:, None] + _error_of_mean(errors)[:, None] * rng.standard_normal((tasks, DRAWS))
    if kept > 1:
        winsorised = scores.clip(middle[:, :1], middle[:, -1:])
        deviations = winsorised - winsorised.mean(axis=1, keepdims=True)
        t = rng.standard_normal((seeds, DRAWS)) / np.sqrt(rng.chisquare(kept - 1, DRAWS))
        draws += deviations @ t / math.sqrt(kept)
    return values, draws


def _error_of_mean(errors: Array) -> Array:
    return np.sqrt(np.square(errors).sum(axis=1)) / errors.shape[1]


def _estimate(value: float, lows: Array, highs: Array) -> IntervalEstimate:
    low, high = np.quantile(lows, 0.025), np.quantile(highs, 0.975)
    return IntervalEstimate(float(value), float(min(low, value)), float(max(high, value)))
