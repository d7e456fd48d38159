import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gridcomm.evaluation.statistics import above, mean_interval, paired_effect, success_interval


def wins(count, of):
    return np.arange(of) < count


def test_intervals_by_hand():
    assert success_interval(wins(0, 10)) == pytest.approx((0, 1 - 0.025**0.1))
    assert success_interval(wins(10, 10)) == pytest.approx((0.025**0.1, 1))
    # Mean 2 and s = 1, with t = 4.303 at 2 degrees of freedom.
    margin = 4.303 / 3**0.5
    assert mean_interval(np.array([1.0, 2, 3])) == pytest.approx((2 - margin, 2 + margin), abs=1e-3)


@given(st.integers(1, 200), st.floats(0.01, 0.99))
def test_above_is_the_clopper_pearson_bound(count, ceiling):
    assert above(wins(count, 200), ceiling) == (stats.beta.ppf(0.001, count, 201 - count) > ceiling)


@given(st.integers(0, 1000), st.floats(0, 0.8))
def test_an_effect_is_scipys_paired_test(seed, gain):
    rng = np.random.default_rng(seed)
    baseline = 10 * rng.normal(size=50)
    returns = baseline + gain + rng.normal(size=50)
    test = stats.ttest_rel(returns, baseline, alternative="greater")
    effect = paired_effect(returns, baseline)
    assert effect.low == pytest.approx(test.confidence_interval(0.999).low)
    assert effect.positive == (test.pvalue < 0.001)


def test_equal_gains_need_ten_episodes_as_a_sign_test_does():
    assert not paired_effect(np.ones(9), np.zeros(9)).positive
    assert paired_effect(np.ones(10), np.zeros(10)).positive


def test_rounding_is_no_effect():
    assert not paired_effect(np.full(1000, 0.1 + 0.2), np.full(1000, 0.3)).positive
