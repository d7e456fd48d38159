import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import gridcomm

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture
def run(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        names = runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out, names

    return run


def success(printed):
    return float(re.search(r"^ *normal +([\d.]+)%", printed, re.MULTILINE)[1]) / 100


@pytest.mark.parametrize("name", ["first_steps.py", "own_team.py"])
def test_the_scripted_teams_are_certified(run, name):
    printed, _ = run(name)
    assert "verdict: certified" in printed
    assert success(printed) > 0.99


def test_the_command_line_plays_a_users_own_task():
    command = "evaluate own_task:Pointer --task Corridor-v0 --set channel.drop=1 --episodes 2000"
    printed = subprocess.check_output(
        [sys.executable, "-m", "gridcomm", *command.split()], cwd=EXAMPLES, text=True
    )
    assert success(printed) == pytest.approx(0.5, abs=0.04)  # the walker can only guess
    assert "verdict: unused" in printed


def test_the_torch_loop_learns_to_talk(run):
    printed, _ = run("train_torch.py", "--steps", 100_000, "--episodes", 300)
    assert "verdict: certified" in printed


def test_torchrl_trains_and_is_evaluated(run):
    printed, _ = run("train_torchrl.py", "--steps", 1, "--episodes", 4)
    assert re.match(r"Forced-v0, .*size=4; channel: length 1, vocabulary 8\n4 episodes", printed)
    assert "verdict: " in printed


@pytest.mark.filterwarnings("ignore:SyncDataCollector has been deprecated")
def test_benchmarls_mappo_learns_to_talk(run):
    pytest.importorskip("benchmarl")
    printed, _ = run("train_benchmarl.py", "--episodes", 500)
    assert "verdict: certified" in printed


@pytest.mark.skipif("EPYMARL" not in os.environ, reason="$EPYMARL names no clone of EPyMARL")
def test_epymarl_trains_and_is_evaluated(run):
    printed, _ = run("train_epymarl.py", "--steps", 40, "--episodes", 4)
    assert printed.startswith("Referential-v0")
    assert "verdict: " in printed


def test_a_recurrent_model_learns_to_remember_a_message(run):
    printed, _ = run("train_sb3_recurrent.py", "--episodes", 300)
    assert "verdict: certified" in printed


def test_sb3_weights_load_back_as_the_same_team_and_are_not_overwritten(run, tmp_path):
    out = tmp_path / "new" / "ppo.safetensors"
    arguments = ["--task", "Forced-v0", "--size", 3, "--steps", 1, "--seed", 5, "--out", out]
    printed, names = run("train_sb3.py", *arguments, "--episodes", 50)
    assert printed == f"{gridcomm.evaluate(names['load_team'](out), episodes=50)}\n"

    weights = out.read_bytes()
    with pytest.raises(SystemExit):
        run("train_sb3.py", *arguments)
    assert out.read_bytes() == weights


def test_the_notebook_runs_and_draws_its_three_pictures(tmp_path):
    notebook = nbformat.read(EXAMPLES / "tour.ipynb", as_version=4)
    [budget] = [cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    budget.source = "%matplotlib inline\nSTEPS, EPISODES = 10_000, 20"
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 3
    assert any("verdict: " in output.get("text", "") for output in outputs)
