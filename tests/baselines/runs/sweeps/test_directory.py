"""What a sweep does with the files that it finds, and with names."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import gridcomm
from gridcomm.baselines.runs.sweeps import sweep
from gridcomm.baselines.runs.sweeps.export import export
from gridcomm.baselines.runs.sweeps.plan import plan
from tests.baselines.helpers import contents, stop_half_way

pytestmark = pytest.mark.slow

BLOCK = """
[[runs]]
name = "{name}"
recipes = ["quickstart"]
[runs.set]
size = 3
steps = 200
rollout_steps = "episode"
num_envs = 8
hidden = 8
channel.gated = true
message_weight = 0.1
shaping = 1.0
max_gradient_norm = {norm}
"""
RUN = Path("runs", "шум", "seed-0")


def write_sweep(path, *names):
    blocks = [BLOCK.format(name=name, norm=1000 + index) for index, name in enumerate(names)]
    path.write_text("seeds = [0]\nepisodes = 20\n" + "".join(blocks), encoding="utf-8")
    return path


@pytest.fixture(scope="module")
def file(tmp_path_factory, workers_in_this_process):
    path = write_sweep(tmp_path_factory.mktemp("sweep") / "sweep.toml", "шум", "噪声")
    sweep(path, path.with_name("out"))
    return path


@pytest.fixture
def out(file, tmp_path):
    return shutil.copytree(file.with_name("out"), tmp_path / "out")


def test_the_table_gives_names_send_rates_aids_and_rows_that_came_out_the_same(out):
    table = (out / "table.md").read_text(encoding="utf-8")
    report = json.loads((out / RUN / "evaluation.json").read_text())
    sent = report["conditions"]["normal"]["send_rate"]
    assert 0 < sent < 1
    heading, _, row, *_ = (line.strip("| ").split(" | ") for line in table.splitlines())
    shown = dict(zip(heading, row, strict=True))
    assert shown["sent"] == f"{sent:.1%}"
    assert "through_channel" in shown["general aids"]
    assert "shaping" not in shown["general aids"]
    assert shown["task-specific aids"] == "shaping"
    assert "approximate" in table
    assert "made no difference: шум; 噪声." in table  # neither limit on the gradient was reached


def test_names_in_any_script_get_folders_of_their_own(tmp_path):
    names = [
        "шум",
        "шаг",
        "कि",
        "की",
        "größe",
        "🐈",
        "🐕",
        "я" * 200 + "1",
        "я" * 200 + "2",
        "../up",
    ]
    jobs = plan(write_sweep(tmp_path / "sweep.toml", *names))
    for job in jobs:
        (tmp_path / job.folder).mkdir(parents=True)
    assert len(list(tmp_path.glob("runs/*/seed-0"))) == len(names)
    assert [job.folder.parent.name for job in jobs[:7]] == names[:7]


@pytest.mark.parametrize("beside_a_sweep", [False, True])
@pytest.mark.parametrize("name", ["results.json", "table.md", "curves.png"])
def test_a_users_file_is_never_replaced(file, out, name, beside_a_sweep):
    if not beside_a_sweep:
        shutil.rmtree(out)
        (out / "runs").mkdir(parents=True)
    if name == "curves.png":
        Figure(figsize=(1, 1)).savefig(out / name)
    else:
        with (out / name).open("a") as theirs:
            theirs.write('{"format": 1, "cells": {"mine": 3}}\n')
    before = contents(out)
    with pytest.raises(ValueError, match=f"{name} was not written by gridcomm"):
        sweep(file, out)
    assert contents(out) == before


@pytest.mark.parametrize(
    "name", ["results.json", "curves.png", RUN / "evaluation.json", RUN / "checkpoint.safetensors"]
)
def test_a_deleted_file_is_made_again(file, out, name):
    table = (out / "table.md").read_bytes()
    (out / name).unlink()
    (out / RUN / "notes.txt").write_text("mine")
    sweep(file, out)
    assert (out / name).exists()
    assert (out / "table.md").read_bytes() == table
    assert (out / RUN / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["evaluation.json", "metrics.jsonl", "checkpoint.safetensors"])
def test_a_damaged_file_is_named_before_any_work(file, out, name):
    shutil.rmtree(out / "runs" / "噪声")
    (out / RUN / name).write_text("{}\n")
    with pytest.raises(ValueError, match=f"seed-0/{name}.*elete"):
        sweep(file, out)
    assert not (out / "runs" / "噪声").exists()


def test_an_evaluation_beside_an_unfinished_run_does_not_mark_it_done(file, out):
    report = json.loads((out / RUN / "evaluation.json").read_text())
    shutil.rmtree(out / RUN)
    stop_half_way(plan(file)[0].recipe, out / RUN)
    del report["weights_sha256"]
    (out / RUN / "evaluation.json").write_text(json.dumps(report))
    assert sweep(file, out)["cells"]["шум"]["runs"][0]["steps"] >= 200


def test_a_run_folder_that_cannot_be_written_is_found_before_any_work(file, out):
    shutil.rmtree(out / "runs")
    (out / "runs").mkdir()
    (out / "runs" / "噪声").touch()
    with pytest.raises(ValueError, match="cannot write in"):
        sweep(file, out)
    assert not (out / RUN).exists()


def test_tests_that_are_added_later_evaluate_the_runs_without_training(file, out, tmp_path):
    tested = tmp_path / "tested.toml"
    test = "test = [{ channel.noise = [0, 0.3] }, { channel.drop = [1] }]\n"
    tested.write_text(test + file.read_text("utf-8"), "utf-8")
    before, lines = contents(out / "runs"), []
    results = sweep(tested, out)
    assert before.items() < contents(out / "runs").items()
    (run,) = results["cells"]["шум"]["runs"]
    clean, noisy, lost = run["tests"]
    assert clean == {"settings": {"channel.noise": 0}, "evaluation": run["evaluation"]}
    direct = gridcomm.evaluate(out / RUN, episodes=20, **{"channel.noise": 0.3}).to_dict()
    assert noisy["evaluation"]["conditions"] == direct["conditions"]
    assert noisy["evaluation"]["options"] == direct["options"]
    assert lost["evaluation"]["options"]["channel"]["drop"] == 1
    assert sweep(tested, out, on_progress=lines.append) == results
    assert lines[0] == "2 of 2 runs are done already"
    assert "| channel.noise=0.3 |" in (out / "table.md").read_text("utf-8")

    names = {path.name for path in export(out, tmp_path / "paper")}
    assert {"tests-channel-noise.pdf", "tests.csv", "tests.tex"} <= names
    with (tmp_path / "paper/tests.csv").open(encoding="utf-8") as sheet:
        row = list(csv.DictReader(sheet))[1]
    assert (row["channel.noise"], row["channel.drop"]) == ("0.3", "")
    assert float(row["normal"]) == direct["conditions"]["normal"]["success"]


def test_a_sweep_says_which_run_never_saw_a_reward(file, out):
    path = out / RUN / "metrics.jsonl"
    rows = [
        {"steps": 20 * n, "progress": n / 10, "return": 0, "reward_range": 0} for n in range(11)
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    lines = []
    sweep(file, out, on_progress=lines.append)
    assert any(line.startswith("шум, seed 0: No reward was ever seen") for line in lines)
