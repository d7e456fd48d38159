"""Skipped steps, large teams, and interventions that share a batch."""

import numpy as np
import pytest

import gridcomm
from gridcomm import Channel
from gridcomm.analysis import group_effects, influence_of_messages, swap_effects, what_is_said
from gridcomm.analysis.explanation import OPTIONAL_STEPS
from gridcomm.analysis.interventions import trial
from gridcomm.analysis.recording.playback import Playback
from gridcomm.common import forking
from gridcomm.teams import find_team
from tests.analysis import planted
from tests.analysis.planted import SMALL, STAY, UP, goal, heard, team_of

pytestmark = pytest.mark.slow


def stateless(team):
    team.stateless = True
    return team


def only(*steps):
    return [step for step in OPTIONAL_STEPS if step not in steps]


@pytest.mark.parametrize("method", [swap_effects, group_effects])
def test_sharing_a_batch_changes_no_move_of_a_deterministic_team(method):
    options = {"episodes": 40, "size": 4, "channel": Channel(7, 4)}
    alone = method(planted.majority(3), **options)
    shared = method(stateless(planted.majority(3)), **options)
    assert {each.heeded for each in alone} == {True, False}
    for one, other in zip(alone, shared, strict=True):
        assert (one.heeded, one.move_changes) == (other.heeded, other.move_changes)
        assert (one.with_others, one.move_change) == (other.with_others, other.move_change)
        assert one.return_loss == pytest.approx(other.return_loss, abs=0.35)


def test_each_copy_of_the_episodes_keeps_its_own_random_numbers():
    team = stateless(planted.reader(lambda agent, rows: agent.rng.random(rows)))
    effects = swap_effects(team, episodes=60, **SMALL)
    assert [(each.heeded, each.exact) for each in effects] == [(True, True), (False, True)] * 2
    assert effects[1].move_change == effects[1].return_loss == 0


def test_a_team_whose_draws_depend_on_the_rows_in_play_is_shown_them_all():
    def noise(agent, obs):
        draws, playing = np.ones(len(obs)), obs.any(axis=1)
        draws[playing] = agent.rng.random(playing.sum())
        return draws

    def act(agent, obs):
        move = planted.towards(heard(agent, obs, 0), obs)
        return np.where(noise(agent, obs) < 0.3, UP, move), goal(obs)

    effects = swap_effects(stateless(team_of(act)), episodes=30, **SMALL)
    assert [(each.heeded, each.exact) for each in effects] == [(True, True), (False, True)] * 2
    assert effects[1].move_changes["swapped"] == 0


def test_leaving_rows_out_changes_no_move_of_a_trained_team_with_empty_seats():
    team = find_team("traffic-easy-tarmac")
    playback, episodes = Playback(team, gridcomm.record(team, episodes=12)), np.arange(12)
    whole = np.array(list(playback.steps(episodes, 0, np.full((12, 5), 40))))[..., 0]
    lengths = np.zeros((12, 5), int)
    lengths[3:6], lengths[7, :2] = 40, 9
    part = np.array(list(playback.steps(episodes, 0, lengths)))[..., 0]
    np.testing.assert_array_equal(part, whole * (np.arange(40)[:, None, None] < lengths))
    assert part.any()


def test_a_rare_effect_is_found_in_the_few_rows_that_show_it():
    def act(agent, obs):  # only from one corner, and only on one step
        obeys = (obs[:, :2] == 0).all(axis=1) & (agent.step == 3)
        return heard(agent, obs, 0).clip(0) % 5 * obeys, agent.rng.integers(6, size=(len(obs), 2))

    effects = swap_effects(stateless(team_of(act)), episodes=100, max_steps=6, **SMALL)
    assert [each.heeded for each in effects] == [True, False] * 2
    assert 0 < effects[0].move_change < 0.02


def test_influence_is_the_same_without_the_repeated_messages():
    recording = gridcomm.record(planted.reader(), episodes=30, **SMALL)
    every, distinct = (
        influence_of_messages(team, recording, states=8)
        for team in (planted.reader(), stateless(planted.reader()))
    )
    assert every == distinct
    assert every[0].across_episodes > 0.5


def test_the_page_of_a_large_team_stays_short(page, tmp_path):
    options = {"episodes": 20, "max_steps": 12, "skip": only("heard", "attribution")}
    found = gridcomm.explain("traffic-medium-tarmac", **options)
    page.goto(found.save(tmp_path).as_uri())
    assert page.locator("#heard details").count() == 16
    labels = page.locator("#attribution .bars").first.locator("span").all_inner_texts()
    assert sum(label.endswith("'s message") for label in labels) == 9
    assert len(labels) < 20
    assert "from agents " in page.text_content("#replay")
    # Seats are often empty. Independent components can only make more distinct messages.
    assert all(each.entropy.null > each.entropy.value - 0.1 > 1 for each in found.said.senders)


def test_of_a_large_team_the_sender_that_says_the_most_is_examined():
    def act(agent, obs):  # only agent_6 says anything, and only agent_0 listens
        move = np.where((heard(agent, obs, 0, teammate=5) == 1) & (agent.seat == 0), UP, STAY)
        return move, goal(obs)[:, :1] % 2 * (agent.seat == 6)

    options = {"n_agents": 9, "size": 6, "max_steps": 3, "channel": Channel()}
    found = gridcomm.explain(team_of(act), episodes=60, skip=only("swaps", "heard"), **options)
    assert found.to_dict()["senders_in_detail"] == ["agent_6"]
    assert [part.heeded for part in found.components] == [None] * 6 + [True, None, None]
    assert [group.name for group in found.groups] == ["all messages", "agent_6's message"]
    assert "messages: 0 of 8" in found.in_words()[2]
    assert "never arrived" not in found.to_html()
    every = gridcomm.explain(team_of(act), episodes=20, skip=only("swaps"), senders=9, **options)
    assert [part.heeded for part in every.components] == [False] * 6 + [True, False, False]


@pytest.mark.parametrize(
    ("steps", "ending"),
    [
        (["swaps"], "of the listeners' moves. Whether they help was not evaluated."),
        (["evaluation"], "and what they say was not shown to help."),
        ([], "Whether listeners react to the messages could not be tested."),
    ],
)
def test_the_headline_claims_nothing_that_a_skipped_step_would_have_shown(steps, ending):
    begun, bars = [], []

    def progress(names):
        begun.extend(names)
        return names

    def bar(episodes):
        bars.append(len(episodes))
        return episodes

    options = {"progress": progress, "episode_progress": bar, **SMALL}
    found = gridcomm.explain(planted.reader(), episodes=40, skip=only(*steps), **options)
    assert found.headline.endswith(ending)
    assert len(begun) == 2 + len(bars) == 2 + len(steps)
    assert found.skipped["causal discovery"] == "it was skipped on request"
    assert found.graph is None
    assert "never arrived" not in found.to_html()


def test_seats_that_are_seldom_active_do_not_hide_what_the_team_says():
    """Their first messages rest on a few episodes, where one coincidence reads a whole bit."""
    recording = gridcomm.record(
        "talker", "TrafficJunction-Medium-v0", episodes=40, max_steps=12, channel=Channel(1, None)
    )
    said = what_is_said(recording)
    assert sum("car.progress" in each.about for each in said.components) >= 8


def test_the_number_of_processes_changes_nothing(monkeypatch):
    monkeypatch.setattr(forking, "_SECONDS_ALONE", 0)
    monkeypatch.setattr(trial, "_MOST_ROWS", 200)  # several rounds of swaps
    options = {"episodes": 40, "skip": only("swaps", "influence", "graph"), **SMALL}
    one, two = (gridcomm.explain("talker", jobs=jobs, **options).to_dict() for jobs in (1, 2))
    assert one == two
    assert one["influence"]
    assert one["components"][0]["heeded"]
