import pytest

from gridcomm.benchmark.board import plots
from gridcomm.benchmark.suites.suite import load_anchors, load_suite
from gridcomm.evaluation.evaluator import play_references

SUITE = load_suite(1)


def test_every_task_has_a_track_and_anchors():
    in_tracks = {task for track in SUITE.tracks.values() for task in track.tasks}
    assert in_tracks == set(SUITE.tasks) == set(load_anchors(1).tasks)


@pytest.mark.parametrize(
    ("track", "varied"),
    [
        ("bandwidth", [{"length"}, {"length", "vocab"}]),
        ("faults", [{"noise"}, {"drop"}, {"delay"}]),
        ("team", [{"n_agents"}]),
    ],
)
def test_a_track_varies_one_thing(track, varied):
    def settings(task):
        options = SUITE.tasks[task].config().options()
        return {*options.pop("channel").items(), *options.items()}

    for task in set(SUITE.tracks[track].tasks) - {"forced-10"}:
        assert {name for name, _ in settings(task) - settings("forced-10")} in varied


def test_the_plots_have_the_points_that_the_tasks_are_named_for():
    bits, noise, drop, delay = map(plots.tasks_along, ["bits", "noise", "drop", "delay"])
    assert bits == {**{n: f"bits-{n}" for n in (1, 2, 3, 6, 12)}, 24: "forced-10"}
    assert noise == {0: "forced-10", **{n / 100: f"noise-{n}" for n in (10, 30, 50, 70)}}
    assert (list(drop), list(delay)) == ([0, 0.25, 0.5, 0.75], [0, 2, 4, 8])


@pytest.mark.parametrize("task", ["forced-10", "navigate-10", "spread-blind", "paper-6"])
def test_the_stored_anchors_come_out_on_other_episodes(task):
    references = play_references(SUITE.tasks[task].config(), episodes=500, seed=99)
    for name in ("silent", "oracle"):
        returns = references[name].returns
        margin = 4.5 * returns.std() / 500**0.5
        assert returns.mean() == pytest.approx(
            getattr(load_suite(1).anchor(task), name), abs=margin
        )
