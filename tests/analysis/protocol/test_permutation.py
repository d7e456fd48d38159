"""The permutation tests, beside the plain functions of `measures`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridcomm.analysis import measures
from gridcomm.analysis.protocol.permutation import EpisodeShuffle, Estimate, family_p

triples = st.lists(
    st.tuples(st.integers(-1, 3), st.integers(-1, 2), st.integers(0, 1)), min_size=2, max_size=40
)


@given(triples)
def test_each_draw_is_the_conditional_information_of_its_permutation(samples):
    messages, fact, strata = np.transpose(samples)  # -1 is ABSENT
    shuffle = EpisodeShuffle(np.ones(len(samples), int), permutations=3)
    bits = shuffle.information(messages[None], fact, strata=strata)[:, 0]
    for found, order in zip(bits, shuffle.orders, strict=True):
        known = np.flatnonzero((messages[order] >= 0) & (fact >= 0))
        expected = 0
        if len(known):
            said, both = messages[order][known], np.transpose([fact, strata])[known]
            expected = measures.mutual_information(said, both)
            expected -= measures.mutual_information(said, strata[known])
        assert found == pytest.approx(expected, abs=1e-9)


@given(triples)
def test_a_permutation_within_strata_takes_each_message_from_its_own_stratum(samples):
    _, fact, strata = np.transpose(samples)
    shuffle = EpisodeShuffle(np.ones(len(samples), int), permutations=3)
    bits = shuffle.information(strata[None], fact, strata=strata, within_strata=True)
    assert bits == pytest.approx(0, abs=1e-9)


@given(st.lists(st.integers(1, 90), min_size=2, max_size=60))
def test_a_permutation_moves_whole_episodes_and_keeps_the_step(lengths):
    episode = np.repeat(np.arange(len(lengths)), lengths)
    step = np.concatenate([np.arange(length) for length in lengths])
    shuffle = EpisodeShuffle(np.array(lengths), permutations=2)
    played, *permuted = shuffle.counts(episode[None], episode)
    for (table,) in permuted:
        assert ((table > 0).sum(axis=0) == 1).all()
        assert (table.sum(axis=1) == played[0].diagonal()).all()
    for (table,) in shuffle.counts(step[None], step):
        assert np.trace(table) == table.sum() == len(shuffle.rows)


def test_estimate_and_family():
    assert Estimate.of(np.array([3.0, 1, 1, 4])) == pytest.approx((3, 2, 4, 0.5))
    draws = np.random.default_rng(0).normal(size=(200, 50))
    draws[0, :2] = 10, 2.5
    p = family_p(draws, episodes=100)
    assert p[0] == 1 / 200
    assert Estimate.of(draws[:, 1]).p < 0.03 < 0.2 < p[1]
