"""Entries that bring their own task or Policy."""

import csv
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

import gridcomm
from gridcomm import Channel
from gridcomm.benchmark.entries.submission import OwnTask, read_submission
from gridcomm.benchmark.scoring.results import read_result, write_result
from gridcomm.benchmark.scoring.verification import compare
from gridcomm.common.settings import to_toml
from tests.benchmark.helpers import bench, planted, submission

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[3] / "examples"
DESCRIPTION = """
name = "Pointer"
authors = ["someone"]
team = "entered_corridor:Pointer"

[training]
steps = 0
seeds = [0]
shaping = false
privileged_state = false
gradients_across_agents = false

[own_tasks]
corridor = { id = "entered_corridor:Corridor-v0", episodes = 200 }
far = { id = "entered_corridor:Corridor-v0", episodes = 50, settings = { reach = 5 } }
"""


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own") / "entry"
    folder.mkdir()
    shutil.copy(EXAMPLES / "own_task.py", folder / "entered_corridor.py")
    (folder / "submission.toml").write_text(DESCRIPTION)
    path = folder.with_name("result.json")
    done = bench("run", folder, "--out", path)
    assert done.exit_code == 0, done.output
    return folder, path, done.output


def test_an_own_task_is_played_with_its_settings_and_gets_no_score(scored):
    _, path, printed = scored
    corridor, far = read_result(path).plays
    assert (corridor.verdict, corridor.score) == ("certified", None)
    assert corridor.conditions["normal"].returns == [1] * 200
    # The first step goes left, before any message. So five steps reach only the left end.
    assert 10 < sum(far.conditions["normal"].success) < 40
    assert "corridor (own task)" in printed
    assert "overall" not in printed


def test_it_is_verified_shown_and_exported_without_importing_its_module(scored, tmp_path):
    folder, path, _ = scored
    assert "is verified" in bench("verify", folder, path).output
    assert bench("board", path, "--out", tmp_path, "--alone").exit_code == 0
    assert bench("export", path, "--out", tmp_path / "marl.json").exit_code == 0
    assert "entered_corridor" not in sys.modules
    ranked, own = (tmp_path / "index.html").read_text("utf-8").split("Entries' own tasks")
    assert "Pointer" not in ranked
    assert "Corridor-v0, reach=5" in own
    assert "wins 100.0%" in own
    with (tmp_path / "scores.csv").open() as file:
        row = next(csv.DictReader(file))
    assert (row["task"], row["score"], row["verdict"]) == ("corridor", "", "certified")


def test_a_forged_ceiling_or_return_is_caught(scored):
    result = read_result(scored[1])
    play = result.plays[0]
    lowered = play.rules.model_copy(update={"silent_ceiling": 0.1})
    [reason] = compare(result.submission, [play.model_copy(update={"rules": lowered})], [play])
    assert "misstates the task's rules" in reason
    normal = play.conditions["normal"].model_copy(update={"returns": [2.0] * 200})
    doubled = play.model_copy(update={"conditions": play.conditions | {"normal": normal}})
    [reason] = compare(result.submission, [doubled], [play])
    assert "the mean return is 2.0000 in the result but 1.0000" in reason


def test_a_result_that_drops_an_own_task_s_rules_is_refused(scored, tmp_path):
    result = read_result(scored[1])
    plays = [play.model_copy(update={"rules": None}) for play in result.plays]
    write_result(tmp_path / "bare.json", result.model_copy(update={"plays": plays}))
    with pytest.raises(ValueError, match="must hold its rules"):
        read_result(tmp_path / "bare.json")


def test_a_task_whose_module_is_not_in_the_entry_fails_by_name(tmp_path):
    (tmp_path / "submission.toml").write_text(DESCRIPTION)
    assert list(read_submission(tmp_path).own_tasks) == ["corridor", "far"]
    done = bench("run", tmp_path, "--out", tmp_path / "result.json")
    assert done.exit_code == 1
    assert (
        "No module named 'entered_corridor'" in read_result(tmp_path / "result.json").plays[0].error
    )


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"tracks": []}, "enter at least one"),
        ({"own_tasks": {"forced-6": {"id": "Forced-v0"}}}, "name that the suite does not use"),
        ({"team": "../runs/mine"}, "must lie in the entry's folder"),
        ({"team": "/weights.safetensors"}, "must lie in the entry's folder"),
    ],
)
def test_a_bad_description_is_refused(fields, cause):
    with pytest.raises(ValueError, match=cause):
        submission(**fields)


@pytest.mark.parametrize(
    ("settings", "channel"),
    [
        ("channel.noise = 0.1", Channel(8, 8, noise=0.1)),
        ('"channel.noise" = 0.1', Channel(8, 8, noise=0.1)),
        ('channel = { length = 2, vocab = "none" }', Channel(2, None)),
        ('channel = "none"', None),
    ],
)
def test_a_channel_setting_changes_only_the_fields_that_it_names(settings, channel):
    assert OwnTask(id="Forced-v0", settings=tomllib.loads(settings)).config().channel == channel


def test_any_names_and_settings_are_written_as_toml_that_reads_back():
    table = {"Коридор 1.5": {"a.b": [{"x y": 1, "z": {"w": 0.5}}, {}], "c": ['"', True]}}
    assert tomllib.loads(to_toml(table | {"d": {"e": None}})) == table | {"d": {"e": "none"}}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two seeds of a user's own Policy on a task of the suite."""
    folder = tmp_path_factory.mktemp("runs")
    shutil.copy(Path(__file__).parents[1] / "entered_policy.py", folder / "my_entered_policy.py")
    settings = {"kind": "my_entered_policy:Linear", "size": 6, "steps": 8, "num_envs": 2}
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        for seed in (3, 4):
            gridcomm.train("default", folder / str(seed), seed=seed, settings=settings)
    del sys.modules["my_entered_policy"]
    return folder


def test_runs_of_an_own_policy_are_entered_with_their_module_and_verified(runs, tmp_path):
    entry, result = tmp_path / "entry", tmp_path / "result.json"
    new = ["new", entry, "--from", runs / "3", "--from", runs / "4" / "checkpoint.safetensors"]
    assert "--trust" in bench(*new).output
    assert not entry.exists()
    assert "enters forced-6" in bench(*new, "--trust").output
    training = read_submission(entry).training
    assert training.seeds == [3, 4]
    assert training.aids() == ["privileged state", "gradients across agents"]

    assert bench("run", entry, "--out", result).exit_code == 0
    scored = read_result(result)
    assert "my_entered_policy.py" in scored.files
    assert [play.key for play in scored.plays] == [("forced-6", 3), ("forced-6", 4)]
    assert "is verified" in bench("verify", entry, result).output


def test_a_module_from_any_site_packages_is_left_there(runs, tmp_path, monkeypatch):
    installed = tmp_path / ".local" / "site-packages"  # as by `pip install --user`
    installed.mkdir(parents=True)
    shutil.copy(runs / "my_entered_policy.py", installed)
    monkeypatch.syspath_prepend(installed)
    sys.modules.pop("my_entered_policy", None)
    done = bench("new", tmp_path / "entry", "--from", runs / "3", "--trust")
    assert Path(sys.modules.pop("my_entered_policy").__file__).parent == installed
    assert done.exit_code == 0, done.output
    assert not list((tmp_path / "entry").glob("*.py"))


def test_a_module_outside_the_entry_does_not_play(runs, tmp_path):
    entry = planted(tmp_path / "entry", ["forced-6"])
    shutil.copytree(runs / "3", entry / "runs" / "mine")
    path = entry / "submission.toml"
    path.write_text(path.read_text().replace('"team:team"', '"runs/mine"'))
    assert bench("run", entry, "--out", tmp_path / "result.json").exit_code == 1
    [play] = read_result(tmp_path / "result.json").plays
    assert "my_entered_policy.py, which is not among the entry's hashed files" in play.error
