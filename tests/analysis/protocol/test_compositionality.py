"""Topographic similarity and disentanglement, beside emlangkit and on planted codes."""

import math

import numpy as np
import pytest
from emlangkit import metrics
from hypothesis import given, settings
from hypothesis import strategies as st

from gridcomm import Channel
from gridcomm.analysis import measures, record, what_is_said
from gridcomm.analysis.facts import facts_of
from tests.analysis.planted import goal, team_of

GOAL = ["teammate_goal.x", "teammate_goal.y"]
WORDS = np.random.default_rng(0).permutation(36)


def recording_of(code, channel=None, task="Forced-v0", episodes=150, **options):
    team = team_of(lambda agent, obs: (agent.rng.integers(5, size=len(obs)), *code(agent, obs)))
    channel = channel or Channel(2, 6)
    return record(team, task, episodes=episodes, size=6, max_steps=3, channel=channel, **options)


def exact(agent, obs):
    return (goal(obs),)


def holistic(agent, obs):
    return (np.transpose(np.divmod(WORDS[goal(obs) @ [6, 1]], 6)),)


def scores(sender):
    return [
        sender.topographic_similarity.value,
        sender.positional_disentanglement.value,
        sender.bag_of_symbols_disentanglement.value,
    ]


def by_emlangkit(messages, meanings):
    return [
        metrics.compute_topographic_similarity(messages, meanings)[0],
        metrics.compute_posdis(messages, meanings),
        metrics.compute_bosdis(messages, meanings),
    ]


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 2**32), st.integers(1, 6), st.integers(2, 5), st.integers(2, 4))
def test_the_measures_equal_emlangkits(seed, length, vocab, attributes):
    rng = np.random.default_rng(seed)
    meanings = rng.integers(3, size=(30, attributes))
    messages = (meanings[:, :1] + rng.integers(2, size=(30, length)) * np.arange(length)) % vocab
    ours = [
        measures.topographic_similarity(messages, meanings),
        measures.positional_disentanglement(messages, meanings),
        measures.bag_of_symbols_disentanglement(messages, meanings),
    ]
    assert ours == pytest.approx(by_emlangkit(messages, meanings), nan_ok=True)


@pytest.mark.parametrize("metric", ["hamming", "euclidean"])
@pytest.mark.parametrize("meaning_metric", ["cityblock", "euclidean"])
def test_other_metrics_equal_emlangkits(metric, meaning_metric):
    messages, meanings = np.random.default_rng(0).integers(4, size=(2, 40, 3))
    theirs = metrics.compute_topographic_similarity(messages, meanings, meaning_metric, metric)[0]
    ours = measures.topographic_similarity(messages, meanings, metric, meaning_metric)
    assert ours == pytest.approx(theirs)


def test_an_exact_code_ranks_above_a_holistic_one_as_in_emlangkit():
    found = []
    for recording in map(recording_of, (exact, holistic)):
        sender = what_is_said(recording).senders[0]
        assert sender.attributes == GOAL
        assert (sender.message_metric, sender.meaning_metric) == ("edit", "hamming")
        rows = sender.sample_rows
        messages, meanings = recording.sent[rows, 0, 0], recording.observations[rows, 0, 2:4]
        assert scores(sender) == pytest.approx(by_emlangkit(messages.astype(int), meanings))
        found.append(scores(sender))
    assert found[0][:2] == [pytest.approx(1), pytest.approx(1, abs=0.08)]
    assert max(found[1][:2]) < 0.3


def test_added_facts_move_nothing_unless_they_are_named():
    def facts(recording, seat):
        noise = np.random.default_rng(0).integers(6, size=len(recording.step))
        return {"noise": noise, "cell": recording.observations[:, seat, 2:4] @ [6, 1]}

    recording = recording_of(exact)
    plain, added = (what_is_said(recording, facts=each).senders[0] for each in (None, facts))
    assert plain.topographic_similarity == added.topographic_similarity
    assert scores(plain) == scores(added)
    named = what_is_said(recording, facts=facts, attributes=["noise", GOAL[0]]).senders[0]
    assert named.attributes == ["noise", GOAL[0]]
    assert 0.3 < named.topographic_similarity.value < 0.7
    with pytest.raises(ValueError, match="did you mean 'noise'"):
        what_is_said(recording, facts=facts, attributes=["nois"], permutations=1)


@pytest.mark.parametrize(
    ("code", "channel", "attributes"),
    [
        (lambda agent, obs: (obs[:, :2],), None, ["position.x", "position.y"]),
        (lambda agent, obs: (obs[:, :4],), Channel(4, 6), ["position.x", "position.y", *GOAL]),
        (lambda agent, obs: (goal(obs) / 8,), Channel(2, None), GOAL),
        (lambda agent, obs: (goal(obs), agent.step == 0), Channel(2, 6, gated=True), GOAL),
    ],
)
def test_other_exact_codes(code, channel, attributes):
    sender = what_is_said(recording_of(code, channel), permutations=19).senders[0]
    assert sender.attributes == attributes
    # Longer codes fall short of 1, since a shift can make two of their messages close.
    assert sender.topographic_similarity.value > (0.85 if len(attributes) > 2 else 0.99)
    assert math.isnan(sender.bag_of_symbols_disentanglement.value) == (channel == Channel(2, None))


def test_an_exact_code_for_a_goal_that_is_not_always_known():
    def code(agent, obs):
        place = np.where(obs[:, 4:5] > 0, obs[:, :2] + obs[:, 2:4], np.nan)
        agent.memory.append(np.where(np.isnan(place), agent.memory[-1] if agent.step else 0, place))
        return (agent.memory[-1],)

    recording = recording_of(code, task="Navigate-v0", episodes=400)
    sender = what_is_said(recording, permutations=19).senders[0]
    assert sender.attributes == ["goal_0.x", "goal_0.y"]
    assert not np.isnan(facts_of(recording, 0)["goal_0.x"][sender.sample_rows]).any()
    assert sender.topographic_similarity.value == pytest.approx(1)
