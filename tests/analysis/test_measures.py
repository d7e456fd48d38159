"""The measures on cases small enough to work by hand."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from gridcomm.analysis import measures

H_QUARTER = 2 - 0.75 * math.log2(3)  # the entropy of (1/4, 3/4)
GRID = [(0, 0), (0, 1), (1, 0), (1, 1)]

pairs = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3)), min_size=2, max_size=40)


def test_entropy():
    assert measures.entropy(["a", "a", "b", "c"]) == pytest.approx(1.5)
    assert measures.entropy(GRID) == pytest.approx(2)
    assert measures.entropy([7, 7]) == 0


@pytest.mark.parametrize(
    "measure",
    [
        measures.mutual_information,
        measures.speaker_consistency,
        measures.instantaneous_coordination,
    ],
)
def test_information(measure):
    assert measure([0, 0, 1, 1], [5, 5, 9, 9]) == pytest.approx(1)
    assert measure([0, 0, 1, 1], [0, 1, 0, 1]) == pytest.approx(0)
    assert measure([0, 0, 1, 1], [0, 0, 0, 1]) == pytest.approx(H_QUARTER - 0.5)
    assert measure(GRID, [0, 1, 1, 0]) == pytest.approx(1)


@given(pairs)
def test_information_is_the_g_statistic(samples):
    first, second = np.transpose(samples)
    table = stats.contingency.crosstab(first, second).count
    g = stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    bits = g / (2 * len(samples) * math.log(2))
    assert measures.mutual_information(first, second) == pytest.approx(bits, abs=1e-9)


def test_unknown_samples_are_left_out():
    assert measures.mutual_information([0, 0, 1, 1], [np.nan, np.nan, 3, 4]) == 0
    assert measures.entropy([np.nan, 3, 4]) == 1
    with pytest.raises(ValueError, match="nothing is known"):
        measures.entropy([np.nan])


def test_move_table():
    table = measures.move_table([0, 0, 0, 0, 2], [0, 1, 1, 1, 0], n_symbols=3, n_moves=2)
    np.testing.assert_array_equal(table, [[0.25, 0.75], [np.nan, np.nan], [1, 0]])


def test_context_independence():
    assert measures.context_independence([0, 0, 1, 1], [3, 3, 4, 4]) == 1
    # Concept 0 has symbol 0: 1 · 2/3. Concept 1 has symbol 1: 1/2 · 1.
    assert measures.context_independence([0, 0, 1, 1], [0, 0, 0, 1]) == pytest.approx(7 / 12)


def test_topographic_similarity():
    assert measures.topographic_similarity(GRID, GRID) == pytest.approx(1)
    # Distances (1, 2, 1, 1, 2, 1) against (1, 1, 2, 2, 1, 1).
    twisted = [(0, 0), (0, 1), (1, 1), (1, 0)]
    assert measures.topographic_similarity(twisted, GRID) == pytest.approx(-0.5)
    assert math.isnan(measures.topographic_similarity([(0, 0)] * 4, GRID))


def test_positional_disentanglement():
    assert measures.positional_disentanglement(GRID, GRID) == pytest.approx(1)
    assert measures.positional_disentanglement([[0], [1], [2], [3]], GRID) == pytest.approx(0)
    # One position is an attribute, one is their XOR, and the constant one does not count.
    mixed = [(a, a ^ b, 5) for a, b in GRID]
    assert measures.positional_disentanglement(mixed, GRID) == pytest.approx(0.5)


def test_causal_influence():
    obeys, ignores = np.eye(2), [[0.3, 0.7]] * 2
    assert measures.causal_influence(obeys) == pytest.approx(1)
    assert measures.causal_influence(ignores) == 0
    assert measures.causal_influence(obeys, [0.25, 0.75]) == pytest.approx(H_QUARTER)
    assert measures.causal_influence(obeys, [1, 0]) == 0
    assert measures.causal_influence([[0.75, 0.25], [0.25, 0.75]]) == pytest.approx(1 - H_QUARTER)
    # Pooled over these two states the message would say nothing.
    assert measures.causal_influence([obeys, obeys[::-1]]) == pytest.approx(1)


def test_discretise():
    np.testing.assert_array_equal(measures.discretise([5, 2, np.nan, 5]), [1, 0, 2, 1])
    assert np.bincount(measures.discretise(np.arange(80) ** 2)).tolist() == [10] * 8


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="as many samples, got 2 and 3"):
        measures.mutual_information([0, 1], [0, 1, 2])
    with pytest.raises(ValueError, match=r"got shape \(0,\)"):
        measures.entropy([])
    with pytest.raises(ValueError, match="probabilities"):
        measures.causal_influence([[1, 1], [0, 1]])
