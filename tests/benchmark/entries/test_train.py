"""`gridcomm bench train`."""

import functools
import shutil
import sys
from pathlib import Path

import distributed
import pytest

from gridcomm import Channel
from gridcomm.baselines.runs.checkpoint import load_checkpoint
from gridcomm.benchmark.entries import planning
from gridcomm.benchmark.entries.submission import read_submission
from gridcomm.benchmark.scoring.results import read_result
from gridcomm.benchmark.suites.suite import load_suite
from tests.benchmark.helpers import bench

pytestmark = pytest.mark.slow

SUITE = load_suite(2)
plan = functools.partial(planning.plan, SUITE)


@pytest.mark.parametrize("recipe", ["default", "navigate-15-ldc", "switch-riddle-dial"])
def test_any_recipe_moves_onto_the_suites_tasks_and_budgets(recipe):
    jobs = plan(recipe, list(SUITE.tasks), [4], {})
    for job, (name, task) in zip(jobs, SUITE.tasks.items(), strict=True):
        assert (job.row, job.recipe.steps, job.recipe.seed) == (name, task.budget, 4)
        assert job.recipe.config() == task.config()


def test_the_recipes_channel_is_used_where_the_class_admits_it():
    settings = {"channel.length": 32, "channel.talk_rounds": 1, "frame_stack": 2, "steps": 4e6}
    jobs = plan("default", ["switch-3", "prey-hard"], [0], settings)
    assert [job.recipe.config().channel for job in jobs] == [
        Channel(1, 2),
        Channel(32, None, talk_rounds=1),
    ]
    assert [job.recipe.config().frame_stack for job in jobs] == [2, 2]
    assert [job.recipe.steps for job in jobs] == [3_000_000, 4_000_000]


@pytest.mark.parametrize("spelling", ["options.shaping", "shaping", "aids.shaping"])
def test_shaping_acts_however_it_is_spelled(spelling):
    _, job = plan("default", ["referential", "forced-10"], [0], {spelling: 0.1})
    assert job.recipe.aids_by_kind()["task_specific"] == ["shaping"]


def test_suite_3_lets_a_recipe_choose_only_the_gate(tmp_path):
    suite, recipe = load_suite(3), tmp_path / "chatty.toml"
    recipe.write_text('base = "default"\noptions.channel = { gated = true, talk_rounds = 1 }')
    jobs = planning.plan(suite, recipe, list(suite.tasks), [0], {})
    channels = {job.row: job.recipe.config().channel for job in jobs}
    ungated = [task for task, channel in channels.items() if not channel.gated]
    assert ungated == ["referential", "speaker-listener", "switch-3", "faulty", "final-3"]
    assert channels["prey-hard"] == channels["traffic-easy"] == Channel(16, None, gated=True)
    assert not any(channel.talk_rounds for channel in channels.values())


def test_a_methods_own_settings_decide_the_gate_where_one_is_allowed():
    def gates(kind):
        jobs = planning.plan(
            load_suite(3), "default", ["switch-3", "prey-hard"], [0], {"kind": kind}
        )
        return [job.recipe.config().channel.gated for job in jobs]

    assert (gates("ic3net"), gates("commnet")) == ([False, True], [False, False])


def test_a_random_search_is_paid_from_the_budget():
    [job] = plan("forced-15-unaided", ["forced-10"], [0], {"random_search": 1_000_000})
    assert job.recipe.steps == 2_000_000


def test_tracks_and_tasks_add_up():
    chosen = planning.chosen_tasks(SUITE, ["prey"], ["lossy", "prey-hard"])
    assert chosen == ["prey-medium", "prey-hard", "lossy"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("default --track trafic", "did you mean 'traffic'"),
        ("default --seed 1 --seed 1", "different seeds"),
        ("default --set size=4", "the suite fixes each task's size"),
        ("default --set task=Forced-v0", "with --task"),
        ("default --task final-3 --set channel.length=9", "no chosen task admits"),
        ("default --set channel.gated=true --set channel.length=5", "admits channel.length=5"),
        ("default --task faulty --set channel.gated=true", "admits channel.gated=True"),
        ("default --task referential --set options.shaping=0.1", "no chosen task has that option"),
        ("default --set steps=1e9", "past the budget of every chosen task"),
        ("default --suite 1", "suite 1 has no budgets"),
        ("default --task prey-hard --set team_search=true", "would have no effect"),
        ("default --jobs 0", "0 is less than 1"),
        ("forced-15-unaided", "leaves none for training"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, arguments, cause):
    assert cause in bench("train", *arguments.split(), "--out", tmp_path / "entry").stderr
    assert not (tmp_path / "entry").exists()


def test_a_users_folder_is_not_written_in(tmp_path):
    (tmp_path / "submission.toml").write_text("mine")
    assert "not an empty folder" in bench("train", "default", "--out", tmp_path).stderr


def test_one_policy_file_becomes_a_verified_entry(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    policy, out = tmp_path / "my_trained_policy.py", tmp_path / "mine"
    shutil.copy(Path(__file__).parents[1] / "entered_policy.py", policy)
    tiny = ["--set", f"kind={policy}:Linear", "--set", "steps=7", "--set", "num_envs=2"]
    train = ["train", "default", "--out", out, "--jobs", 1, *tiny, "--task", "referential"]
    assert "in the general division" in bench(*train, "--suite", 2, "--seed", 3, "--seed", 4).output

    description = out / "submission.toml"
    own = '[own_tasks."my game"]\nid = "Forced-v0"\nepisodes = 2\nsettings.size = 3\n'
    description.write_text(description.read_text().replace("Your name", "Ada") + own)
    more = bench(*train, "--task", "final-2", "--seed", 3, "--set", "shaping=0").stderr
    assert "1 of 2 runs are done already" in more
    assert "final-2 is left out until it also has the seeds [4]" in more
    entry = read_submission(out)
    assert (entry.authors, entry.entered()) == (["Ada"], ["referential"])
    taken = [load_checkpoint(path).steps for path in out.glob("referential-*.safetensors")]
    assert (entry.training.seeds, entry.training.steps) == ([3, 4], max(taken))
    assert entry.training.steps > 7  # the last rollout is declared

    bench(*train, "--task", "final-2", "--seed", 4, "--set", "shaping=0")
    grown = read_submission(out)
    assert (grown.entered(), grown.own_tasks) == (["referential", "final-2"], entry.own_tasks)
    assert grown.own_tasks["my game"].config().size == 3
    description.write_text(description.read_text().partition("[own_tasks")[0])

    assert "from another recipe" in bench(*train, "--seed", 5, "--set", "gamma=0.5").stderr
    policy.write_text(policy.read_text() + "# edited\n")
    assert "has changed since" in bench(*train).stderr
    result = tmp_path / "mine.json"
    assert bench("run", out, "--out", result).exit_code == 0
    assert not any(".training" in name for name in read_result(result).files)
    assert "is verified" in bench("verify", out, result).output
    del sys.modules["my_trained_policy"]


def test_it_trains_on_a_cluster_and_names_the_division(tmp_path):
    local = {"n_workers": 1, "processes": False, "dashboard_address": None}
    with distributed.LocalCluster(**local) as cluster:
        options = ["--task", "final-3", "--seed", 0, "--scheduler", cluster.scheduler_address]
        options += ["--set", "steps=8", "--set", "num_envs=2", "--set", "shaping=1"]
        done = bench("train", "default", "--out", tmp_path / "mine", *options)
    assert "final-3 in the open division" in done.output
    assert read_submission(tmp_path / "mine").training.shaping
