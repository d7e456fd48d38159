"""The third suite: one channel for each task, and anchors within what is proven."""

import pytest

from gridcomm import Channel
from gridcomm.benchmark.entries.submission import read_submission
from gridcomm.benchmark.scoring.results import read_result
from gridcomm.benchmark.suites.suite import load_anchors, load_suite
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.oracle import play_oracle
from gridcomm.evaluation.play import play_episodes
from gridcomm.teams import find_team
from tests.benchmark.helpers import bench

SUITE = load_suite(3)


def test_every_task_has_one_track_a_budget_and_room():
    in_tracks = [task for track in SUITE.tracks.values() for task in track.tasks]
    assert in_tracks == list(SUITE.tasks) == list(load_anchors(3).tasks) == SUITE.scored_tasks()
    assert len(in_tracks) == 12
    assert all(task.budget for task in SUITE.tasks.values())


@pytest.mark.parametrize("task", ["navigate-10", "faulty"])
def test_the_stored_anchors_come_out_on_other_episodes(task):
    anchor, arena = SUITE.anchor(task), TaskArena(SUITE.tasks[task].config().replace(channel=None))
    silent = play_episodes(find_team("silent"), arena, 400, seed=99).returns
    oracle = play_oracle(arena, 400, seed=99).returns
    assert silent.mean() == pytest.approx(anchor.silent, abs=4.5 * silent.std() / 20)
    assert oracle.mean() == pytest.approx(anchor.oracle, abs=4.5 * oracle.std() / 20)


def test_the_silent_anchor_does_not_pass_its_proven_ceiling():
    rules = SUITE.tasks["switch-3"].config().rules
    assert SUITE.anchor("switch-3").silent <= rules.silent_return_ceiling()


@pytest.mark.parametrize(
    ("task", "channel", "admitted"),
    [
        ("traffic-hard", Channel(16, None, gated=True), True),
        ("traffic-hard", Channel(16, None, talk_rounds=1), False),
        ("prey-hard", Channel(8, None), False),
        ("forced-10", Channel(8, 8, gated=True), True),
        ("forced-10", Channel(8, 8, gated=True, cost=0.1), False),
        ("switch-3", Channel(1, 2, gated=True), False),
        ("final-3", Channel(3, 2, window=1, gated=True), False),
        ("faulty", Channel(8, 8), False),
        ("faulty", None, True),
    ],
)
def test_an_entry_may_only_add_a_gate_or_stay_silent(task, channel, admitted):
    assert SUITE.admits(task, channel) == admitted


def test_a_new_entry_is_of_this_suite_and_its_donors_play_beside_it(tmp_path):
    assert bench("new", tmp_path / "mine").exit_code == 0
    assert read_submission(tmp_path / "mine").suite == 3
    path = tmp_path / "mine" / "submission.toml"
    text = path.read_text().replace("team:team", "gridcomm.teams.scripted:talker")
    path.write_text(text.replace("# tasks =", 'tasks = ["faulty"] #'))
    assert bench("run", tmp_path / "mine", "--out", tmp_path / "out.json.xz").exit_code == 0
    [play] = read_result(tmp_path / "out.json.xz").plays
    assert (play.verdict, play.score > 0.9) == ("certified", True)
