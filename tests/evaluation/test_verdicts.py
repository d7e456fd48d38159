import json
import re

import numpy as np
import pytest

import gridcomm
from gridcomm.teams import SCRIPTED
from tests.evaluation import planted


def judged(team, **options):
    return gridcomm.evaluate(team, "Forced-v0", episodes=2000, channel=planted.CHANNEL, **options)


def test_the_talker_is_certified():
    report = gridcomm.evaluate("talker", episodes=2000)
    data = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    assert data["verdict"] == "certified"
    assert data["conditions"]["normal"]["success"] >= 0.99
    assert data["silent_ceiling"] == pytest.approx(20 / 97)
    assert list(data["conditions"]) == ["normal", "cut", "shuffled", "constant", "echo"]
    assert list(data["references"]) == ["random", "silent", "oracle"]
    for name in ("cut", "shuffled", "constant", "echo"):
        assert data["conditions"][name]["success"] < 0.01
    assert "It beats the silent script" in report.in_words()


def test_informative_messages_that_nobody_reads_are_unused():
    report = judged(planted.unread)
    assert report.verdict == "unused"
    assert 0 < worth(report) < 0.1
    assert "could not be told apart from the silent script" in report.in_words()


def worth(report):
    return float(re.search(r"worth at most ([\d.]+\d)", report.in_words())[1])


def test_a_clock_is_unused_though_cutting_it_hurts():
    report = judged(planted.clock)
    assert report.effects["cut"].positive
    assert report.verdict == "unused"
    assert "depends on messages arriving" in report.in_words()
    assert "No effect" not in report.in_words()


def test_messages_that_do_harm_are_named():
    def team(spec, seat, rng):
        search = SCRIPTED["silent"](spec, seat, rng)

        def act(obs, first):
            return spec.layout.pack(search.act(obs, first)[:, 0] * ~spec.layout.read(obs)[0][:, 0])

        return planted.Acting(act)

    report = judged(team)
    assert report.verdict == "unused"
    assert re.search(
        r"do harm: the return was 0\.1\d+ higher when they were cut", report.in_words()
    )
    assert "does not beat the silent script (-0.1" in report.in_words()


def test_a_team_that_only_wrong_messages_hurt_is_not_said_to_be_unaffected():
    def team(spec, seat, rng):
        """It gives up on hearing that its goal lies where its own start or the other goal does."""
        search, stopped = SCRIPTED["silent"](spec, seat, rng), [False]

        def act(obs, first):
            received, messages = spec.layout.read(obs)
            if first.all():
                stopped[1:] = [obs[:, :2]]
            clash = [(messages[:, 0] == cell).all(axis=1) for cell in (stopped[1], obs[:, 2:4])]
            stopped[0] |= received[:, 0] & (clash[0] | clash[1])
            return spec.layout.pack(search.act(obs, first)[:, 0] * ~stopped[0], obs[:, 2:4])

        return planted.Acting(act)

    report = judged(team, size=3, max_steps=6)
    assert report.verdict == "unused"
    assert "Wrong messages mislead the team" in report.in_words()


def test_the_bound_covers_a_rare_effect_that_was_not_seen():
    def team(spec, seat, rng):
        """It listens only if its seat 0 starts in a corner, and otherwise stands still."""
        agent, listens = planted.listening(spec, seat, rng), []

        def act(obs, first):
            listens[:] = listens or [np.isin(obs[:, :2], (0, 9)).all(axis=1) | (seat == 1)]
            action = agent.act(obs, first)
            action[:, 0] *= listens[0]
            return action

        return planted.Acting(act)

    truth = 0.04 * 1.08  # four corners of 100 cells; the terminal reward, and the steps saved
    reports = [
        gridcomm.evaluate(team, episodes=20, seed=seed, channel=planted.CHANNEL)
        for seed in range(6)
    ]
    assert any(report.effects["cut"].mean == 0 for report in reports)
    assert all(worth(report) > truth and report.effects["cut"].high > truth for report in reports)


@pytest.mark.parametrize("channel", [planted.CHANNEL, None])
def test_sharing_through_a_global_is_a_leak(channel):
    assert gridcomm.evaluate(planted.leaking(), episodes=200, channel=channel).verdict == "leak"


def test_with_no_ceiling_a_listener_is_only_used():
    report = judged(planted.listening, max_steps=100)
    assert (report.silent_ceiling, report.verdict) == (None, "used")


def test_messages_that_serve_as_random_numbers_are_unused():
    def team(spec, seat, rng):
        def act(obs, first):
            _, messages = spec.layout.read(obs)
            return spec.layout.pack(messages[:, 0, 0] % 5, rng.integers(10, size=(len(obs), 2)))

        return planted.Acting(act)

    report = judged(team, size=3, max_steps=20)
    assert report.effects["cut"].positive
    assert report.verdict == "unused"


def test_without_a_channel_there_is_no_verdict_and_no_faked_condition():
    report = gridcomm.evaluate("silent", episodes=100, channel=None)
    assert (list(report.conditions), report.verdict) == (["normal"], None)
    assert report.conditions["normal"] == report.references["silent"]
    assert report.conditions["normal"].send_rate is None


def test_few_episodes_prove_nothing_and_the_report_says_so():
    report = gridcomm.evaluate("talker", episodes=4)
    assert report.verdict == "unused"
    assert "4 episodes are too few" in report.in_words()
    assert "does not beat" not in report.in_words()
    assert "No effect" not in report.in_words()
    assert gridcomm.evaluate("talker", episodes=10).verdict == "certified"  # 2⁻¹⁰ < 0.001


def test_a_seed_fixes_the_report():
    first, again, other = (
        gridcomm.evaluate("random", episodes=300, size=3, seed=seed).to_dict() for seed in (1, 1, 2)
    )
    assert first == again
    assert first["conditions"] != other["conditions"]


def test_shaping_is_switched_off():
    plain, shaped = (gridcomm.evaluate("talker", episodes=50, shaping=s) for s in (0, 1.0))
    assert plain.to_dict() == shaped.to_dict()


def test_sampled_and_greedy_play_are_both_reported():
    class Trained:
        def __init__(self, argmax=False):
            self.argmax = argmax

        def greedy(self):
            return self if self.argmax else Trained(argmax=True)

        def __call__(self, spec, seat, rng):
            stay = planted.Acting(lambda obs, first: spec.layout.pack(np.zeros(len(obs), int)))
            return stay if self.argmax else planted.listening(spec, seat, rng)

    report = judged(Trained())
    assert (report.conditions["normal"].success, report.greedy.success) == (1, 0)
    assert "normal, greedy" in str(report)
    greedy = judged(Trained(), greedy=True)
    assert (greedy.conditions["normal"].success, greedy.greedy) == (0, None)
    assert "deterministic policy" in str(greedy)


@pytest.mark.parametrize("given", [lambda make: make(), lambda make: make])
def test_one_of_our_environments_stands_for_its_task(given):
    task = given(lambda: gridcomm.parallel_env("Forced-v0", size=6))
    by_env = gridcomm.evaluate("talker", task, episodes=50)
    assert by_env == gridcomm.evaluate("talker", "Forced-v0", size=6, episodes=50)
    assert by_env.verdict == "certified"


@pytest.mark.parametrize(("targeted", "rate"), [(False, 0.25), (True, 0.125)])
def test_the_send_rate_is_the_share_of_open_gates(targeted, rate):
    def team(spec, seat, rng):
        def act(obs, first):
            send = first[:, None] & [True, False] if targeted else first
            return spec.layout.pack(np.zeros(len(obs), int), np.zeros((len(obs), 1)), send)

        return planted.Acting(act)

    channel = gridcomm.Channel(gated=True, targeted=targeted)
    report = gridcomm.evaluate(team, episodes=10, n_agents=3, max_steps=4, channel=channel)
    assert report.to_dict()["conditions"]["normal"]["send_rate"] == rate
    assert f"{rate:.1%}" in str(report)


def test_an_unfinished_team_is_named():
    def team(spec, seat, rng):
        return SCRIPTED["random"](spec, seat, rng)

    team.unfinished = "trained for 0 of 100 steps"
    report = gridcomm.evaluate(team, episodes=10)
    assert report.to_dict()["unfinished"] == team.unfinished
    assert f"unfinished run: {team.unfinished}" in report.in_words()


def test_bounds_with_no_declared_range_are_called_approximate():
    exact, rough = (gridcomm.evaluate("random", t, episodes=10) for t in ("Forced-v0", "Spread-v0"))
    assert (exact.to_dict()["approximate"], rough.to_dict()["approximate"]) == (False, True)
    assert ("approximate" in str(exact), "approximate" in str(rough)) == (False, True)
    assert (str(exact) + str(rough)).isascii()


@pytest.mark.parametrize("task", ["Forced-v0", "Navigate-v0"])
def test_a_declared_range_is_reached_but_never_passed(task):
    channel = gridcomm.Channel(gated=True, targeted=True, cost=0.5)
    env = gridcomm.make_batch(task, size=3, n_agents=3, max_steps=4, channel=channel)
    # Two agents step onto one goal and stay, with every gate open.
    env.reset(0, {"agents": [(0, 0), (2, 0), (2, 2)], "goals": [(1, 0), (0, 2), (1, 2)]})
    moves = [[[4, 3, 0]], *[[[0, 0, 0]]] * 3]
    worst = sum(env.step(env.layout.pack(move, np.zeros((1, 3, 1))))[1][0, 0] for move in moves)
    assert env.config.return_range() == pytest.approx((worst, 0.99))


def test_a_worlds_metrics_reach_the_table_and_the_json():
    report = gridcomm.evaluate("silent", "Spread-v0", episodes=50, channel=None)
    references = report.to_dict()["references"]
    assert references["random"]["metrics"]["coverage"] < 0.2
    assert references["oracle"]["metrics"]["coverage"] > 0.8
    assert references["oracle"]["success"] is None
    assert "collisions" in str(report)
