"""What is said and heard, on teams whose protocol is planted."""

import dataclasses
import math

import numpy as np
import pytest
from scipy import stats

from gridcomm import Channel
from gridcomm.analysis import measures, record, what_is_heard, what_is_said
from gridcomm.analysis.facts import facts_of
from gridcomm.analysis.recording.moves import move_labels
from gridcomm.analysis.report.dictionary import dictionary
from gridcomm.engine import find_task
from tests.analysis.planted import LEFT, RIGHT, SMALL, UP, goal, heard, lagged, reader, team_of

pytestmark = pytest.mark.slow


def said_by(act, episodes=300, **options):
    return what_is_said(record(team_of(act), episodes=episodes, max_steps=6, **(SMALL | options)))


def wander(agent, obs):
    return agent.rng.integers(5, size=len(obs))


def test_a_coordinate_code_is_read():
    said = said_by(lambda agent, obs: (wander(agent, obs), goal(obs)), episodes=500)
    x, y, sender = *said.components[:2], said.senders[0]
    assert (x.about, y.about) == (["teammate_goal.x"], ["teammate_goal.y"])
    assert x.information["teammate_goal.x"].value == pytest.approx(math.log2(6), abs=0.02)
    assert 0 < x.information["teammate_goal.y"].null < 0.1
    assert sender.capacity == pytest.approx(math.log2(36))
    assert sender.capacity - 0.4 < sender.bits_used < sender.entropy.value < sender.capacity
    assert sender.positional_disentanglement.value > 0.95
    assert (
        sender.topographic_similarity.value > 0.99 > 0.1 > sender.topographic_similarity.null_high
    )


def test_a_sender_that_announces_its_move():
    def act(agent, obs):
        move = wander(agent, obs)
        return move, np.stack([move, np.zeros_like(move)], axis=1)

    announced, constant = said_by(act).components[:2]
    assert announced.about == ["move"]
    assert announced.speaker_consistency.value == pytest.approx(math.log2(5), abs=0.01)
    assert announced.context_independence.value == 1
    assert announced.context_independence.null == pytest.approx(1 / 25, abs=0.015)
    assert (constant.informative, constant.entropy) == (False, 0)


def test_a_meaning_spread_over_two_steps_shows_in_the_first_messages_alone():
    def act(agent, obs):  # a key, then the goal's x under that key
        agent.memory.append(agent.rng.integers(2, size=len(obs)))
        bit = agent.memory[0] ^ (goal(obs)[:, 0] < 3) if agent.step == 1 else agent.memory[-1]
        return wander(agent, obs), bit[:, None]

    bit = said_by(act, channel=Channel()).components[0]
    assert bit.information["teammate_goal.x"].excess < 0.01
    assert (bit.topics[0].fact, bit.topics[0].first) == ("teammate_goal.x", 2)
    assert bit.topics[0].bits.value == pytest.approx(1, abs=0.05)


def test_a_meaning_spread_over_two_components_shows_in_the_whole_message_alone():
    def act(agent, obs):
        key = agent.rng.integers(6, size=len(obs))
        return wander(agent, obs), np.stack([key, (key + goal(obs)[:, 0]) % 6], axis=1)

    said = said_by(act)
    assert not any(part.informative for part in said.components)
    assert said.senders[0].about == ["teammate_goal.x"]
    assert said.senders[0].information["teammate_goal.x"].value > 2.5


def test_a_gate_that_speaks_does_not_make_its_noise_informative():
    def act(agent, obs):
        return wander(agent, obs), agent.rng.integers(2, size=(len(obs), 1)), goal(obs)[:, 1] < 3

    symbol, gate = said_by(act, channel=Channel(gated=True)).components[:2]
    assert (symbol.about, gate.about, gate.component.kind) == ([], ["teammate_goal.y"], "gate")


def test_a_clock_says_nothing_even_when_the_walk_follows_it():
    said = said_by(
        lambda agent, obs: (np.full(len(obs), RIGHT), np.full((len(obs), 2), agent.step))
    )
    assert said.components[0].information["position.x"].value > 0.05
    assert not any(each.informative for each in said.components + said.senders)


def test_reals_on_spread():
    def act(agent, obs):
        noise = agent.rng.uniform(-1, 1, len(obs))
        x = (obs[:, 2] + obs[:, agent.layout.observation["goal_1"]][:, 0]).clip(-1, 1)
        return agent.rng.random((len(obs), 4)), np.stack([np.abs(x), noise], axis=1)

    said = what_is_said(record(team_of(act), "Spread-Blind-v0", episodes=200, max_steps=1))
    assert said.components[0].about[0] == "goal_1.x"
    assert not said.components[1].informative
    assert said.components[4].about == ["position.x"]  # the blind agent's offsets are zeros
    assert "goal_1.x" not in said.senders[2].information


@pytest.mark.parametrize("task", ["Navigate-v0", "Paper-v0"])
def test_a_goal_is_known_from_when_it_is_seen(task):
    recording = record("random", task, episodes=30, size=6, max_steps=15)
    facts = facts_of(recording, 1)
    np.testing.assert_array_equal(facts["position.y"], recording.states[:, 3])
    for start, length in zip(recording.starts, recording.lengths, strict=True):
        rows = slice(start, start + length)
        known = np.logical_or.accumulate(facts["goal_0.seen"][rows] > 0)
        places = np.stack([facts["goal_0.x"][rows], facts["goal_0.y"][rows]], axis=1)
        assert np.isnan(places[~known]).all()
        goals = recording.states[start, 4:].reshape(2, 2).tolist()
        assert all(place in goals for place in places[known].tolist())
    assert 0 < np.isnan(facts["goal_0.x"]).mean() < np.isnan(facts["goal_0.dx"]).mean()


def test_a_task_without_the_hook_gets_its_frame_and_users_add_facts():
    config = record("random", "Navigate-v0", episodes=1, max_steps=1).config
    bare = dataclasses.replace(config, task=dataclasses.replace(config.task, hooks={}))
    recording = record("random", bare, episodes=2)
    facts = facts_of(recording, 0, lambda recording, seat: {"clock": recording.step})
    assert list(facts) == [*(c.name for c in recording.layout.frame_columns), "clock", "move"]
    with pytest.raises(ValueError, match="'clock' must be one number for each step"):
        facts_of(recording, 0, lambda recording, seat: {"clock": [1]})


def test_forces_count_as_their_net_direction():
    forces = np.array([[1, 0.9, 0, 0.3], [0, 0.2, 0.1, 0]])
    assert move_labels(find_task("Spread-v0").rules.moves, forces).tolist() == [3, 1]


def test_the_move_table_and_coordination():
    recording = record(lagged(0), episodes=200, channel=Channel(2, 3))
    read, ignored = what_is_heard(recording)[:2]
    assert (read.listener, read.symbols) == (1, ["0", "1", "2", "nothing"])
    assert read.counts[3] == 200
    np.testing.assert_allclose(read.table[:3, UP], [0.2, 0.84, 0.2], atol=0.04)
    assert read.coordination.value > 0.25
    assert ignored.coordination.value < ignored.coordination.null_high < 0.01


def test_the_reported_values_are_those_of_the_plain_functions():
    recording = record(lagged(0), episodes=30, size=30, max_steps=6, channel=Channel(2, 3))
    said, moves = what_is_said(recording).components[0], recording.moves
    sent, later = recording.sent[:, 0, 0, 0], recording.step > 0
    assert [
        said.speaker_consistency.value,
        said.context_independence.value,
        what_is_heard(recording)[0].coordination.value,
    ] == pytest.approx(
        [
            measures.speaker_consistency(sent, moves[:, 0]),
            measures.context_independence(sent, moves[:, 0]),
            measures.instantaneous_coordination(
                recording.received[later, 1, 0, 0], moves[later, 1]
            ),
        ]
    )


def test_the_table_of_reals_has_ranges():
    def act(agent, obs):
        move = np.where(heard(agent, obs, 0) > 0, RIGHT, LEFT)
        return move, agent.rng.uniform(-1, 1, (len(obs), 1))

    response = what_is_heard(record(team_of(act), episodes=50, channel=Channel(vocab=None)))[0]
    assert response.symbols[0].startswith("-1.00 to -0.7")
    assert response.table[[0, 1, 2, 5, 6, 7], RIGHT].tolist() == [0, 0, 0, 1, 1, 1]


def test_the_dictionary_maps_a_symbol_to_its_column():
    recording = record(reader(), episodes=400, max_steps=3, **SMALL)
    meaning = what_is_said(recording, permutations=9).components[0]
    entries = dictionary(recording, meaning, facts_of(recording, 0), what_is_heard(recording))
    assert list(entries[4].maps) == ["teammate_goal", "position"]
    np.testing.assert_array_equal(entries[4].maps["teammate_goal"], [[0, 0, 0, 0, 1, 0]] * 6)
    assert entries[0].moves[RIGHT] == entries[5].moves[LEFT] == 0


def on_navigate(speak, task="Navigate-v0", **options):
    """`speak(agent, seen, offset, obs)` sees goal 0."""

    def act(agent, obs):
        frame = obs[:, agent.layout.observation["goal_0"]].astype(int)
        return wander(agent, obs), speak(agent, frame.any(axis=1), frame[:, :2], obs)[:, None]

    options = {"episodes": 300, "size": 5, "max_steps": 6, "channel": Channel(1, 5)} | options
    return record(team_of(act), task, **options)


@pytest.mark.parametrize("task", ["Navigate-v0", "Paper-v0"])
def test_a_flag_that_a_goal_is_seen_says_nothing_of_where_it_is(task):
    said = what_is_said(on_navigate(lambda agent, seen, *_: seen, task))
    for meaning in (said.components[0], said.senders[0]):
        assert meaning.about[0] == "goal_0.seen"
        assert meaning.information["goal_0.seen"].value > 0.85
        for part in ("x", "y", "dx", "dy"):
            assert meaning.information[f"goal_0.{part}"].value == 0
    assert said.senders[0].attributes == ["goal_0.seen"]
    assert said.senders[0].bits_used < 1.05


def test_a_history_of_flags_says_nothing_of_a_goal_that_is_seldom_seen():
    recording = on_navigate(lambda agent, seen, *_: seen, size=10, max_steps=8)
    assert what_is_said(recording).components[0].about == ["goal_0.seen"]


def test_noise_that_is_sent_only_while_a_goal_is_seen_says_nothing_of_where_it_is():
    def speak(agent, seen, offset, obs):
        agent.memory.append(agent.rng.integers(1, 5, size=len(obs)))
        return seen * agent.memory[0]

    about = what_is_said(on_navigate(speak)).components[0].about
    assert about[0] == "goal_0.seen"
    assert not {"goal_0.x", "goal_0.y"} & set(about)


def test_an_offset_is_measured_on_the_steps_on_which_it_is_known():
    recording = on_navigate(lambda agent, seen, offset, obs: offset[:, 0] + 2)
    said, dx = what_is_said(recording), facts_of(recording, 0)["goal_0.dx"]
    bits = said.components[0].information["goal_0.dx"].value
    assert bits == pytest.approx(said.senders[0].fact_entropy["goal_0.dx"])
    counts = np.unique(dx[~np.isnan(dx)], return_counts=True)[1]
    assert bits == pytest.approx(stats.entropy(counts, base=2), abs=0.02)


def test_placeholders_of_a_task_without_the_hook_and_of_a_user_say_nothing():
    recording = on_navigate(lambda agent, seen, *_: seen)
    config = recording.config
    bare = dataclasses.replace(config, task=dataclasses.replace(config.task, hooks={}))

    def facts(recording, seat):
        x, seen = recording.observations[:, seat, [0, 4]].T
        return {"gap": np.where(seen, x, np.nan), "never": x * np.nan}

    said = what_is_said(dataclasses.replace(recording, config=bare), facts=facts)
    for fact in ("goal_0.dx", "gap", "never"):
        assert said.components[0].information[fact].value == 0
        assert said.senders[0].information[fact].value == 0
