"""Who is called heeded, and the headline beside the verdict, on planted teams."""

import json

import numpy as np
import pytest

import gridcomm
from gridcomm import Channel
from gridcomm.analysis import group_effects, influence_of_messages, record, swap_effects
from tests.analysis import planted
from tests.analysis.planted import SMALL, STAY, UP, goal, heard, team_of, walk

pytestmark = pytest.mark.slow

ACTS = "The messages carry information, and listeners act on it."
DRIFTS = {
    "falling": lambda calls: 0.999**calls,
    "sudden": lambda calls: float(calls < 200),
    "periodic": lambda calls: float(calls // 37 % 2),
}


def test_a_repetition_code_read_by_majority_vote():
    found = gridcomm.explain(planted.majority(3), episodes=60, size=6, channel=Channel(7, 6))
    assert (found.evaluation.verdict, found.headline) == ("certified", ACTS)
    assert [part.heeded for part in found.components] == ([True] * 6 + [False]) * 2
    assert all(part.swap.with_others for part in found.components if part.heeded)
    assert not any(found.swaps[0].move_changes.values())
    groups = {group["name"]: group for group in found.to_dict()["groups"]}
    for name in ("all messages", "agent_0's message", "agent_1's components about teammate_goal.y"):
        assert groups[name]["heeded"]
        assert groups[name]["return_loss"] > 0.5
    assert not groups["every sender's message[6]"]["heeded"]
    assert "heeded: 6, of which 6 only together with others" in found.in_words()[1]


def test_a_long_repetition_code():
    effects = swap_effects(planted.majority(7), episodes=60, size=4, channel=Channel(15, 4))
    assert [effect.heeded for effect in effects] == ([True] * 14 + [False]) * 2


def test_copies_that_are_not_read_are_not_heeded():
    def act(agent, obs):
        return walk(heard(agent, obs, 0), heard(agent, obs, 2), obs), goal(obs).repeat(2, axis=1)

    effects = swap_effects(team_of(act), episodes=40, size=6, channel=Channel(4, 6))
    assert [effect.heeded for effect in effects] == [True, False] * 4


def test_a_vote_across_senders():
    def act(agent, obs):  # on Navigate all four see the same goals
        messages = agent.layout.read(obs)[1]
        places = obs[:, 2:14:3].T + obs[:, 0]
        return np.where(messages.sum(axis=(1, 2)) > 1, UP, STAY), (places.sum(0) % 2)[:, None]

    options = {"episodes": 40, "n_agents": 4, "vision_range": None, "max_steps": 3}
    effects = swap_effects(team_of(act), "Navigate-v0", channel=Channel(), **options)
    assert [(effect.heeded, effect.with_others) for effect in effects] == [(True, True)] * 4


def test_attention_keys():
    options = {"episodes": 40, "size": 5, "n_agents": 3, "channel": Channel(3, None)}
    for key in swap_effects(planted.attention, **options)[::3]:
        assert (key.heeded, key.move_changes["swapped"]) == (True, 0)
        assert min(key.move_changes["zeroed"], key.move_changes["crossed"]) > 0.2
        assert key.return_loss > 0.8
    groups = {group.name: group for group in group_effects(planted.attention, **options)}
    assert groups["every sender's message[0]"].heeded


def test_a_key_whose_zero_means_the_same_is_found_across_senders():
    def act(agent, obs):
        key = agent.rng.uniform(0.1, 0.2, (len(obs), 1)) + 0.5 * agent.seat
        return np.where(heard(agent, obs, 0) > 0.5, UP, STAY), key

    key = swap_effects(team_of(act), episodes=20, max_steps=3, channel=Channel(1, None))[0]
    assert (key.heeded, key.intervention) == (True, "crossed")


def test_a_message_that_is_only_passed_on_is_heeded():
    def act(agent, obs):  # a goal goes the long way round the ring of three
        after = agent.layout.teammates(agent.seat).index((agent.seat + 1) % 3)
        x, y = (heard(agent, obs, index, after) for index in (2, 3))
        passed = np.transpose([heard(agent, obs, index, after) for index in (0, 1)]).clip(0)
        return walk(x, y, obs) * (agent.step > 1), np.hstack([goal(obs), passed])

    relayed = swap_effects(team_of(act), episodes=60, size=4, n_agents=3, channel=Channel(4, 4))[0]
    assert (relayed.heeded, relayed.move_change) == (True, 0)
    assert relayed.return_loss > 0.4


def test_an_effect_in_one_episode_is_found():
    def act(agent, obs):
        move = heard(agent, obs, 0).clip(0) % 5 * (np.arange(len(obs)) == 7)
        return move, agent.rng.integers(6, size=(len(obs), 2))

    effects = swap_effects(team_of(act), episodes=30, max_steps=6, **SMALL)
    assert [effect.heeded for effect in effects] == [True, False] * 2


@pytest.mark.parametrize("kind", [*DRIFTS, "remembering"])
def test_a_team_that_ignores_its_inbox_is_not_heeded_however_it_changes(kind):
    team = planted.drifting(DRIFTS[kind]) if kind in DRIFTS else planted.remembering()
    found = gridcomm.explain(team, episodes=60, **SMALL)
    assert found.evaluation.verdict == "unused"
    assert found.headline == "The messages carry information, but no listener acts on it."
    assert not any(effect.heeded for effect in [*found.swaps, *found.groups])
    assert all(low <= 0 <= high for low, high in (each.return_loss_ci for each in found.swaps))
    assert all(max(each.cic, each.across_episodes) < 0.1 for each in found.influence)
    if kind == "remembering":
        assert found.evaluation.conditions["normal"].success == found.recording.success.mean() == 0


def test_false_alarms_under_drift():
    options = {**SMALL, "episodes": 20, "size": 3, "max_steps": 2}
    effects = [
        effect
        for seed in range(25)
        for effect in swap_effects(planted.drifting(lambda n: 0.98**n), seed=seed, **options)
    ]
    assert sum(effect.move_change > 0 for effect in effects) > 50
    assert not any(effect.heeded for effect in effects)
    assert np.mean([effect.p <= 0.1 for effect in effects]) <= 0.1


def test_drift_shows_in_the_null_of_influence():
    team = planted.drifting(DRIFTS["periodic"])
    found = influence_of_messages(team, record(team, episodes=30, max_steps=4, **SMALL))[0]
    assert found.null > 0.3
    assert found.cic_ci[0] == found.across_episodes_ci[0] == 0


def test_the_interval_covers_a_loss_that_no_episode_showed():
    ignored = swap_effects(planted.reader(), episodes=20, **SMALL)[1]
    assert (ignored.return_loss, ignored.approximate) == (0, False)
    # A loss of 1 in one episode of ten stays hidden from 20 episodes 12% of the time.
    assert ignored.return_loss_ci[1] > 0.1


def test_an_untrained_network_reacts_but_is_not_said_to_act_on_messages(page, tmp_path):
    weights = np.random.default_rng(0).normal(size=(17, 17))

    def act(agent, obs):
        logits = 0.2 * obs @ weights + agent.rng.gumbel(size=(len(obs), 17))
        return logits[:, :5].argmax(axis=1), logits[:, 5:].reshape(-1, 2, 6).argmax(axis=2)

    team = team_of(act)
    team.unfinished = "trained for 0 of 200,000 steps"
    found = gridcomm.explain(team, episodes=60, **SMALL)
    page.goto(found.save(tmp_path).as_uri())
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert summary["evaluation"] == gridcomm.evaluate(team, episodes=60, **SMALL).to_dict()
    assert summary["evaluation"]["verdict"] == "unused"
    assert all(part.heeded for part in found.components)
    assert summary["unfinished"] == team.unfinished
    for text in (" ".join(str(found).split()), summary["verdict"], page.inner_text("#verdict")):
        assert "of the listeners' moves, but they were not shown to help" in text
        assert "act on" not in text
        assert team.unfinished in text


def test_a_leak_is_the_headline():
    goals = {}

    def act(agent, obs):
        goals[1 - agent.seat] = goal(obs).T
        return walk(*goals[agent.seat], obs) if agent.step else np.full(len(obs), STAY), goal(obs)

    found = gridcomm.explain(team_of(act), episodes=40, **SMALL)
    assert found.evaluation.verdict == "leak"
    assert "leaks" in found.headline


@pytest.mark.parametrize(
    ("groups", "error"),
    [({"mine": ["agent_0.message[9]"]}, "unknown component"), ({"mine": []}, "some components")],
)
def test_a_bad_group_is_named(groups, error):
    with pytest.raises(ValueError, match=error):
        group_effects("talker", groups=groups, episodes=5, **SMALL)
