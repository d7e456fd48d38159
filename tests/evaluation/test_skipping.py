"""Agents that skip rows, and stateless teams, whose donors stop early."""

import numpy as np
import pytest

import gridcomm
from gridcomm.common import forking
from gridcomm.engine import configure
from gridcomm.evaluation import experiment, play
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.conditions import CONDITIONS
from gridcomm.teams import SCRIPTED, find_team
from tests.engine.lobby import LOBBY
from tests.evaluation import planted
from tests.evaluation.test_links import SEATED

pytestmark = pytest.mark.slow


class Forwarding:
    """A user's wrapper. It has only `act`, although it forwards every other attribute."""

    def __init__(self, agent):
        self.agent = agent

    def __getattr__(self, name):
        assert name != "act_on"
        return getattr(self.agent, name)

    def act(self, obs, first):
        return self.agent.act(obs, first)


def assert_skipping_changes_nothing(team, config, episodes=40):
    skipping, plain = (
        play.play_episodes(each, TaskArena(config), episodes, 0)
        for each in (team, lambda *arguments: Forwarding(team(*arguments)))
    )
    assert len(set(plain.returns)) > 3
    np.testing.assert_array_equal(skipping.agent_returns, plain.agent_returns)


@pytest.mark.parametrize(
    ("name", "task", "options"),
    [
        ("talker", "Navigate-v0", {"channel": gridcomm.Channel(delay=1, noise=0.02)}),
        ("talker", "Navigate-v0", {"channel": gridcomm.Channel(range=4)}),
        ("silent", "Paper-v0", {"size": 6, "slip": 0.1}),
    ],
)
def test_a_script_plays_the_same_when_it_skips_rows(name, task, options):
    assert_skipping_changes_nothing(SCRIPTED[name], configure(task, **options))


@pytest.mark.parametrize("name", ["navigate-10-ldc", "paper-10-intention", "forced-10-gated"])
def test_a_trained_team_samples_the_same_when_it_skips_rows(name):
    team = find_team(name)
    assert_skipping_changes_nothing(team, team.config)


@pytest.mark.parametrize("kind", ["tarmac", "silent"])
def test_a_recurrent_team_plays_the_same_when_it_skips_inactive_seats(kind):
    from gridcomm.baselines.algorithms.on_policy.team import NetworkTeam
    from gridcomm.baselines.runs.recipes import load_recipe

    settings = {"task": "TrafficJunction-Easy-v0", "kind": kind, "clock": True}
    recipe = load_recipe("default", settings | {"channel.talk_rounds": 1})
    team = NetworkTeam(recipe, recipe.build_networks().state_dict()).greedy()
    config = configure("TrafficJunction-Easy-v0", channel=team.config.channel or {"talk_rounds": 1})
    assert_skipping_changes_nothing(team, config)


def logging_team(log, move):
    """Says its cell and the time. It logs each call, and whether that was not a donor's."""
    made = []

    class Agent:
        def __init__(self, spec, seat, rng):
            self.layout, self.seat, self.time = spec.layout, seat, 0
            self.real = seat in made  # the donors' agents are made first
            made.append(seat)

        def act_on(self, playing, obs, first):
            assert len(obs) == len(first) == playing.sum() > 0
            log.append((self.seat, self.time, playing, self.real, obs))
            self.time += 1
            said = np.column_stack([obs[:, :2], np.full(len(obs), self.time)]) / 64
            return self.layout.pack(move(obs), said)

    Agent.stateless = True
    return Agent


def test_each_donor_serves_one_recipient_and_stops_with_it():
    log, rng = [], np.random.default_rng(0)
    config = configure("Navigate-v0", size=3, max_steps=30, channel={"length": 3, "vocab": None})
    team = logging_team(log, lambda obs: rng.integers(5, size=len(obs)))
    played = experiment.play_conditions(team, TaskArena(config), 20, 0, CONDITIONS)
    seen, lent = (
        {
            (seat, time, row): each
            for seat, time, playing, real, obs in log
            if real == wanted
            for row, each in zip(playing.nonzero()[0], obs, strict=True)
        }
        for wanted in (True, False)
    )
    lengths, lent_for = (np.bincount([k[2] for k in each if k[0] == 0]) for each in (seen, lent))
    assigned = experiment.assign(20, 0, CONDITIONS)
    assert all((lengths[rows] == played[name].steps).all() for name, rows in assigned.items())
    assert (lent_for == np.maximum(played["shuffled"].steps - 1, 1)).all()
    assert lent_for.min() < lent_for.max()
    for donor, row in enumerate(assigned["shuffled"]):
        for time in range(1, lengths[row]):
            expected = [1, *lent[1, time - 1, donor][:2] / 64, time / 64]
            assert seen[0, time, row][-4:].tolist() == expected


@pytest.mark.parametrize("task", [LOBBY, "Navigate-v0"])
def test_donors_that_stop_early_give_the_inboxes_of_stored_ones(task):
    options = {"arrays": SEATED} if task is LOBBY else {"size": 3, "max_steps": 9}
    config = configure(task, channel={"length": 3, "vocab": None}, **options)
    logs = [], []
    for log, stateless in zip(logs, (True, False), strict=True):
        team = logging_team(
            log, lambda obs: obs[:, :2].sum(axis=1).astype(int) % 2 * (task != LOBBY)
        )
        team.stateless = stateless
        experiment.play_conditions(team, TaskArena(config), 30, 0, ["shuffled"])
    early, stored = (np.concatenate([obs for *_, real, obs in log if real]) for log in logs)
    assert 0.05 < TaskArena(config).layout.read(stored)[0].mean() < 0.95
    np.testing.assert_array_equal(early, stored)


def test_only_the_chosen_conditions_are_played():
    asked = []

    def team(spec, seat, rng):
        agent = planted.listening(spec, seat, rng)

        def act(obs, first):
            asked.append(first.sum())
            return agent.act(obs, first)

        return planted.Acting(act)

    report = gridcomm.evaluate(team, episodes=50, conditions=["normal"], channel=planted.CHANNEL)
    assert sum(asked) == 2 * 50
    assert (list(report.conditions), report.verdict) == (["normal"], None)
    assert "not judged" in report.in_words()
    assert report.conditions["normal"].success == 1
    enough = ["shuffled", "normal", "cut"]
    assert gridcomm.evaluate("talker", episodes=50, conditions=enough).verdict == "certified"


@pytest.mark.parametrize("conditions", [[], ["cut"], "normal", ["normal", "cutt"]])
def test_bad_conditions_are_refused(conditions):
    with pytest.raises(ValueError, match="condition"):
        gridcomm.evaluate("talker", conditions=conditions)


def test_progress_counts_every_episode():
    counted = []

    def progress(items):
        for item in items:
            yield item
            counted.append(item)

    gridcomm.evaluate("talker", episodes=20, progress=progress)
    assert len(counted) == 20 * (5 + 3)


def test_a_report_does_not_depend_on_the_number_of_processes(monkeypatch):
    monkeypatch.setattr(forking, "_SECONDS_ALONE", 0)
    monkeypatch.setattr(play, "_MAX_BATCH", 30)
    one, three = (gridcomm.evaluate("forced-10-ldc", episodes=30, jobs=n) for n in (1, 3))
    assert one.to_dict() == three.to_dict()
