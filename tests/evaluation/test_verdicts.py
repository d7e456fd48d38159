import json

import numpy as np
import pytest

import gridcomm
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
    assert "It beats the silent reference" in report.in_words()


def test_informative_messages_that_nobody_reads_are_unused():
    report = judged(planted.unread)
    assert report.verdict == "unused"
    assert report.conditions["normal"] == report.conditions["cut"]
    assert "at most 0.000" in report.in_words()
    assert "does not beat the silent reference" in report.in_words()


def test_a_clock_is_unused_though_cutting_it_hurts():
    report = judged(planted.clock)
    assert report.effects["cut"].positive
    assert report.verdict == "unused"


def test_sharing_through_a_global_is_a_leak():
    assert judged(planted.leaking()).verdict == "leak"


def test_with_no_ceiling_a_listener_is_only_used():
    report = judged(planted.listening, max_steps=100)
    assert (report.silent_ceiling, report.verdict) == (None, "used")


def test_messages_that_serve_as_dice_are_unused():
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


def test_few_episodes_prove_nothing():
    assert gridcomm.evaluate("talker", episodes=4).verdict == "unused"
    assert gridcomm.evaluate("talker", episodes=5).verdict == "certified"  # 0.206⁵ < 0.001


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
        def __init__(self, twin=False):
            self.twin = twin

        def greedy(self):
            return self if self.twin else Trained(twin=True)

        def __call__(self, spec, seat, rng):
            stay = planted.Acting(lambda obs, first: spec.layout.pack(np.zeros(len(obs), int)))
            return stay if self.twin else planted.listening(spec, seat, rng)

    report = judged(Trained())
    assert (report.conditions["normal"].success, report.greedy.success) == (1, 0)
    assert "normal, greedy" in str(report)
    greedy = judged(Trained(), greedy=True)
    assert (greedy.conditions["normal"].success, greedy.greedy) == (0, None)
    assert "greedy play" in str(greedy)


def test_one_of_our_environments_stands_for_its_task():
    by_env = gridcomm.evaluate("talker", gridcomm.parallel_env("Forced-v0", size=6), episodes=50)
    assert by_env == gridcomm.evaluate("talker", "Forced-v0", size=6, episodes=50)


def test_a_worlds_metrics_reach_the_table_and_the_json():
    report = gridcomm.evaluate("silent", "Spread-v0", episodes=50, channel=None)
    references = report.to_dict()["references"]
    assert references["random"]["metrics"]["coverage"] < 0.2
    assert references["oracle"]["metrics"]["coverage"] > 0.8
    assert references["oracle"]["success"] is None
    assert "collisions" in str(report)
