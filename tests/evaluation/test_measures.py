"""The verdict and the comparison with silence use the measure that the task is judged by."""

import dataclasses
import json

import numpy as np
import pytest
from click.testing import CliRunner

import gridcomm
from gridcomm.cli import main
from gridcomm.engine import configure
from gridcomm.evaluation.episodes import Episodes
from gridcomm.evaluation.measures import measure_of
from gridcomm.evaluation.verdict import PValues, p_values, verdict
from gridcomm.evaluation.watching import scenes_of_play
from gridcomm.teams import SCRIPTED

SCRIPTS = "gridcomm.tasks.traffic_junction.scripts"
VERDICT = ["normal", "cut", "shuffled"]


def simulated(rates, episodes=300):
    """Success at these rates, and returns whose noise hides it."""
    rng, played = np.random.default_rng(0), {}
    for name, rate in zip(VERDICT, rates, strict=True):
        success = rng.random(episodes) < rate
        played[name] = Episodes(success, rng.normal(0, 30, episodes) + success, 9 - success)
    return played


@pytest.mark.parametrize("measure", ["success", "steps"])
def test_a_gain_in_the_measure_alone_is_use(measure):
    played = simulated([0.5, 0.31, 0.29])
    assert (verdict(played, None), verdict(played, None, measure=measure)) == ("unused", "used")
    assert {each.measure for each in p_values(played, measure).values()} == {measure}
    assert verdict(simulated([0.3, 0.5, 0.5]), None, measure=measure) == "unused"
    assert verdict(simulated([0.5, 0.3, 0.5]), None, measure=measure) == "unused"


@pytest.mark.parametrize(("episodes", "p"), [(10, 2**-10), (11, 2 * 2**-11), (12, 2 * 2**-12)])
def test_two_measures_share_the_level_once_both_can_pass(episodes, p):
    won, lost = (Episodes(np.full(episodes, x > 0), np.full(episodes, x), None) for x in (1.0, 0.0))
    assert p_values({"normal": won, "cut": lost}, "success")["cut"].helps == pytest.approx(p)


def test_the_report_words_a_loss_in_the_measure_that_showed_it():
    traffic, prey = (
        gridcomm.evaluate("talker", task, episodes=300, conditions=VERDICT)
        for task in ("TrafficJunction-Easy-v0", "PredatorPrey-Easy-v0")
    )
    assert traffic.verdict == prey.verdict == "used"
    assert "the return was" in prey.in_words()
    traffic, prey = (
        dataclasses.replace(each, p_values=dict.fromkeys(VERDICT[1:], PValues(0, 1, each.measure)))
        for each in (traffic, prey)
    )
    lost = traffic.conditions["normal"].success - traffic.conditions["cut"].success
    assert f"success was {100 * lost:.1f} points lower when they were cut" in traffic.in_words()
    assert "It beats the silent script `never_brake`" in traffic.in_words()
    longer = prey.conditions["cut"].steps - prey.conditions["normal"].steps
    assert f"episodes were {longer:.2f} steps longer when they were cut" in prey.in_words()
    saved = prey.references["silent"].steps - prey.conditions["normal"].steps
    assert f"gained {saved:.3f} in steps saved" in prey.in_words()


@pytest.mark.parametrize("team", [f"{SCRIPTS}:never_brake", f"{SCRIPTS}:flags_parking", "silent"])
def test_cars_that_never_brake_or_that_park_do_not_beat_silence(team):
    task = "TrafficJunction-Medium-v0"
    report = gridcomm.evaluate(team, task, episodes=400, conditions=["normal"])
    assert "It does not beat the silent script" in report.in_words()
    own, second = json.loads(json.dumps(report.to_dict()))["against_silence"]
    assert (own["measure"], own["reference"]) == ("success x delivered", "silent_moving")
    assert (second["measure"], second["reference"]) == ("success", "silent")
    gain = report.conditions["normal"].success - report.references["silent"].success
    assert second["mean"] == pytest.approx(gain)


@pytest.mark.parametrize(
    ("task", "options", "measure"),
    [
        ("Forced-v0", {}, "success"),
        ("SwitchRiddle-v0", {}, "return"),
        ("Spread-v0", {}, "return"),
        ("PredatorPrey-Easy-v0", {}, "steps"),
        ("PredatorPrey-Easy-v0", {"mode": "competitive"}, "return"),
    ],
)
def test_each_task_has_its_measure(task, options, measure):
    assert measure_of(configure(task, **options)) == measure


@pytest.mark.parametrize("task", ["Spread-v0", "Forced-6x6-v0", "SwitchRiddle-v0"])
def test_intervals_of_two_episodes_stay_in_range(task):
    report, config = gridcomm.evaluate("talker", task, episodes=2), configure(task)
    least, most = config.return_range() or (-np.inf, 0)
    for score in (*report.conditions.values(), *report.references.values()):
        assert least <= score.return_ci[0] <= score.return_ci[1] <= most
        assert 1 <= score.steps_ci[0] <= score.steps <= score.steps_ci[1] <= config.max_steps


def test_a_mixed_team_is_named_in_the_text_and_the_json():
    command = "evaluate talker silent --episodes 20"
    text, data = (CliRunner().invoke(main, command + more).stdout for more in ("", " --json"))
    assert "mixed team, with talker in seat 0, silent in seat 1" in " ".join(text.split())
    assert json.loads(data)["mixed"] == ["talker", "silent"]


def test_every_watched_episode_of_an_unfinished_run_starts_by_saying_so():
    def team(spec, seat, rng):
        return SCRIPTED["random"](spec, seat, rng)

    team.unfinished = "trained for 0 of 100 steps"
    scenes = list(scenes_of_play(team, configure("Forced-v0", max_steps=2), 2, 0))
    assert [scene.note for scene in scenes[::3]] == ["unfinished run"] * 2
