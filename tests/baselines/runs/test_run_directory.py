"""Runs that are unfinished, damaged or incomplete."""

import json
import shutil

import pytest
from click.testing import CliRunner

import gridcomm
from gridcomm.baselines import load_recipe, load_team, train
from gridcomm.baselines.runs.checkpoint import load_checkpoint
from gridcomm.baselines.runs.logs import read_metrics
from gridcomm.cli import main
from tests.baselines.helpers import (
    TINY,
    TINY_DDPG,
    as_released,
    assert_same_tensors,
    contents,
    stop_half_way,
    tiny_recipe,
)

pytestmark = pytest.mark.slow

CHECKPOINT, RESUME = "checkpoint.safetensors", "resume.safetensors"


def command(out, episodes=10):
    settings = [word for key, value in TINY.items() for word in ("--set", f"{key}={value}")]
    arguments = ["train", "forced-6-ldc", "--out", out, "--episodes", episodes, *settings]
    return CliRunner().invoke(main, arguments)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    stop_half_way(tiny_recipe(), folder / "stopped")
    assert command(folder / "whole").exit_code == 0
    return folder


@pytest.fixture
def stopped(originals, tmp_path):
    return shutil.copytree(originals / "stopped", tmp_path / "stopped")


@pytest.fixture
def whole(originals, tmp_path):
    return shutil.copytree(originals / "whole", tmp_path / "whole")


@pytest.mark.parametrize("released", [False, True])
def test_an_unfinished_team_says_so_even_as_a_lone_file(stopped, whole, tmp_path, released):
    if released:
        as_released(stopped / CHECKPOINT)
        as_released(whole / CHECKPOINT)
    phrase = f"trained for {read_metrics(stopped)[-1]['steps']} of 600 steps"
    report = gridcomm.evaluate(shutil.copy(stopped / CHECKPOINT, tmp_path), episodes=10)
    assert report.to_dict()["unfinished"] == load_team(stopped).greedy().unfinished == phrase
    assert phrase in " ".join(str(report).split())
    assert load_team(shutil.copy(whole / CHECKPOINT, tmp_path)).unfinished is None


def test_an_unfinished_ddpg_team_says_so(tmp_path):
    recipe = load_recipe("spread-base", TINY_DDPG)
    stop_half_way(recipe, tmp_path)
    assert load_team(tmp_path).unfinished == "trained for 96 of 192 steps"
    assert train(recipe, tmp_path).unfinished is None


def test_a_budget_in_episodes_counts_as_a_budget(tmp_path):
    recipe, run = tiny_recipe(steps=10**6, episodes=100), tmp_path / "run"
    stop_half_way(recipe, run)
    assert load_team(run).unfinished.endswith("steps, short of its 100 episodes")
    as_released(run / CHECKPOINT)
    assert load_team(run).unfinished.endswith("steps, short of its 100 episodes")
    assert "perhaps short" in load_team(shutil.copy(run / CHECKPOINT, tmp_path)).unfinished
    assert train(recipe, run).unfinished is None
    as_released(run / CHECKPOINT)
    assert load_team(run).unfinished is None


def test_a_run_without_its_resume_file_is_refused_with_a_way_out(stopped, whole):
    (stopped / RESUME).unlink()
    before, result = contents(stopped), command(stopped)
    assert result.exit_code == 1
    assert f"without its {RESUME}: restore that, or delete {CHECKPOINT}" in result.stderr
    assert contents(stopped) == before
    (stopped / CHECKPOINT).unlink()
    assert "The trained team is in" in command(stopped).stderr
    assert_same_tensors(load_checkpoint(stopped).tensors, load_checkpoint(whole).tensors)
    assert len(read_metrics(stopped)) == len(read_metrics(whole))


@pytest.mark.parametrize("name", [CHECKPOINT, "metrics.jsonl"])
def test_a_run_goes_on_without_what_it_can_spare(stopped, whole, name):
    (stopped / name).unlink()
    train(tiny_recipe(), stopped)
    assert_same_tensors(load_checkpoint(stopped).tensors, load_checkpoint(whole).tensors)


def test_an_evaluation_of_other_weights_does_not_outlive_training(stopped, whole):
    report = gridcomm.evaluate(stopped, episodes=50).to_dict()
    (stopped / "evaluation.json").write_text(json.dumps(report))
    train(tiny_recipe(), stopped)
    assert not (stopped / "evaluation.json").exists()

    (whole / "evaluation.json").write_text(json.dumps(report | {"weights_sha256": "other"}))
    assert "Nothing was left to train" in command(whole, episodes=20).stderr
    assert "keeps its earlier report, of 20 episodes" in command(whole).stderr
    assert json.loads((whole / "evaluation.json").read_text())["unfinished"] is None


def zero_the_middle(content):
    half = len(content) // 2
    return content[:half] + bytes(len(content) - half - 2) + content[-2:]


@pytest.mark.parametrize("damage", [lambda _: b"{}\n", lambda _: b"\xff\n", zero_the_middle])
@pytest.mark.parametrize(
    "name", ["config.json", "metrics.jsonl", CHECKPOINT, RESUME, "evaluation.json"]
)
def test_a_damaged_file_is_named_and_nothing_changes(stopped, whole, name, damage):
    run = stopped if name == RESUME else whole
    (run / name).write_bytes(damage((run / name).read_bytes()))
    before, result = contents(run), command(run)
    assert isinstance(result.exception, SystemExit)
    assert str(run / name) in result.stderr
    assert any(way_out in result.stderr.lower() for way_out in ("restore", "delete"))
    assert contents(run) == before


def test_a_checkpoint_of_another_run_does_not_pass_for_this_one(whole, tmp_path):
    train(tiny_recipe(seed=1), tmp_path / "other")
    shutil.copy(tmp_path / "other" / CHECKPOINT, whole)
    assert "is of another run (its seed is 1, not 0)" in command(whole).stderr


def test_metrics_that_an_editor_saved_read_like_clean_ones(stopped):
    rows, path = read_metrics(stopped), stopped / "metrics.jsonl"
    path.write_bytes(("\ufeff" + path.read_text().replace("\n", "\r\n \r\n").strip()).encode())
    assert read_metrics(stopped) == rows
    train(tiny_recipe(), stopped)
    assert read_metrics(stopped)[: len(rows)] == rows


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ValueError, match=r"cannot write in .*file is not a folder"):
        train(tiny_recipe(), tmp_path / "file" / "run")
