"""`gridcomm compare`, beside baselines that the board's script builds at a tiny budget."""

import csv
import shutil
import sys
from pathlib import Path
from statistics import fmean

import distributed
import pytest
import safetensors
import torch
from click.testing import CliRunner

from gridcomm.baselines.runs.checkpoint import load_checkpoint
from gridcomm.baselines.runs.run import finish_run
from gridcomm.benchmark.board.comparison import main_table
from gridcomm.benchmark.entries import planning
from gridcomm.benchmark.entries.provenance import Curve
from gridcomm.benchmark.scoring import playing
from gridcomm.benchmark.scoring.results import read_result, write_result
from gridcomm.benchmark.suites.suite import load_suite
from gridcomm.cli import main
from gridcomm.common import shipped
from scripts import build_board
from tests.benchmark.helpers import bench, scoring, standing, submission

pytestmark = pytest.mark.slow

SUITE = load_suite(3)
TINY = ["--set=steps=64", "--set=num_envs=2", "--task=referential"]


def invoke(command, *arguments):
    return CliRunner().invoke(command, [*map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, dashboard_address=None
    ) as local:
        yield f"--scheduler={local.scheduler_address}"


@pytest.fixture(scope="module")
def baselines(tmp_path_factory, cluster):
    folder = tmp_path_factory.mktemp("board")
    options = ["--entry=commnet", "--entry=ic3net", "--seed=0", *TINY, cluster]
    done = invoke(build_board.main, *options, "--work", folder / "work", "--results", folder)
    assert done.exit_code == 0, done.output
    return folder


@pytest.fixture(scope="module")
def compared(tmp_path_factory, baselines, cluster):
    """A user's policy with one seed, and then with two. It lists the plays that were made."""
    folder, plays, play_task = tmp_path_factory.mktemp("compare"), [], playing.play_task
    shutil.copy(Path(__file__).with_name("entered_policy.py"), folder / "compared_policy.py")

    def noting(seats, config, task, training_seed, seed):
        plays.append((task, training_seed))
        return play_task(seats, config, task, training_seed, seed)

    command = ["compare", f"{folder}/compared_policy.py:Linear", "--out", folder / "out", *TINY]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path])
        patch.setattr(shipped, "results", lambda suite: sorted(baselines.glob("*.xz")))
        patch.setattr(playing, "play_task", noting)
        for seed in (0, 1):
            done = invoke(main, *command, cluster, "--seed", seed)
            assert done.exit_code == 0, done.output
    del sys.modules["compared_policy"]
    return folder / "out", done, plays


def test_the_board_is_stored_without_weights_and_trains_equal_agents_once(baselines):
    assert not (baselines / "work/ic3net/.training").exists()
    commnet, ic3net = (read_result(path) for path in sorted(baselines.glob("*.json.xz")))
    assert (commnet.submission.name, ic3net.submission.name) == ("CommNet", "IC3Net")
    assert ic3net.submission.training.division == "one-recipe"
    assert commnet.plays[0].training == ic3net.plays[0].training
    assert commnet.plays[0].training.curve.steps


def test_a_task_trained_elsewhere_joins_the_stored_result(baselines, cluster, tmp_path):
    shutil.copy(baselines / "commnet.json.xz", tmp_path)
    options = ["--entry=commnet", "--seed=0", *TINY[:2], "--task=final-3", cluster]
    invoke(build_board.main, *options, "--work", tmp_path / "work", "--results", tmp_path)
    joined = read_result(tmp_path / "commnet.json.xz")
    parts = [read_result(folder / "work/commnet.json") for folder in (baselines, tmp_path)]
    assert joined.plays == parts[0].plays + parts[1].plays
    assert joined.files.keys() == parts[0].files.keys() | parts[1].files.keys()
    assert joined.submission.tracks == ["starter", "grid"]
    assert not joined.edited()


@pytest.mark.parametrize(("kind", "task"), build_board.SAME_AS)
def test_agents_that_the_board_trains_once_do_learn_alike(kind, task, tmp_path):
    weights = []
    for each in (kind, build_board.SAME_AS[kind, task]):
        settings = {"kind": each, "steps": 200, "num_envs": 2}
        [job] = planning.plan(SUITE, "default", [task], [0], settings)
        finish_run(job.recipe, tmp_path / each)
        weights.append(load_checkpoint(tmp_path / each).tensors)
    torch.testing.assert_close(*weights)


def test_a_second_seed_is_added_without_repeating_the_first(compared):
    _, done, plays = compared
    assert "1 of 2 runs are done already" in done.stderr
    assert plays == [("referential", 0), ("referential", 1)]


def test_the_table_has_the_agent_the_baselines_and_the_references(compared):
    out, done, _ = compared
    text = (out / "table.md").read_text("utf-8")
    assert text in done.stdout
    names = [line.split(" | ")[0] for line in text.splitlines() if line.startswith("| ")][2:]
    assert names == ["| Linear g", "| CommNet g", "| IC3Net g", "| Silent script", "| Oracle"]
    for name in ("table.md", "table.tex", "table.csv", "index.html"):
        written = (out / name).read_text("utf-8")
        assert "no results for Silent network, LDC, Intention, DIAL, TarMAC, AE-Comm," in written
        assert "num_envs=2" in written.replace("\\_", "_")
    assert "share one trained team: CommNet and IC3Net." in text
    assert "Training seeds: 2 for Linear; 1 for CommNet, IC3Net." in text
    assert "Linear trained for less than the budget on referential" in text
    assert (out / "curves.pdf").read_bytes().startswith(b"%PDF")


def test_the_figures_are_those_of_the_episodes_and_the_checkpoint(compared):
    out = compared[0]
    rows = csv.DictReader((out / "table.csv").read_text("utf-8").splitlines())
    [row] = [x for x in rows if (x["agent"], x["task"]) == ("Linear", "referential")]
    plays = read_result(out / "results/compared-policy-linear.json").plays
    mean = fmean(x for play in plays for x in play.conditions["normal"].returns)
    assert float(row["value"]) == pytest.approx(mean, abs=1e-5)
    with safetensors.safe_open(next(out.glob("entries/*/*.safetensors")), "pt") as file:
        names = file.keys()
        sizes = [file.get_tensor(name).numel() for name in names if ".layer." in name]
    assert (int(row["parameters"]), row["seeds"]) == (sum(sizes), "2")


def test_the_page_shows_curves_and_how_each_agent_was_trained(compared, page):
    page.goto((compared[0] / "index.html").as_uri())
    assert "1 of the suite's 12 tasks" in page.locator(".note").first.inner_text()
    assert page.locator("#curves").evaluate("image => image.naturalWidth") > 0
    assert page.locator("#tracks .yours th").all_inner_texts() == ["Linear"]
    assert page.locator("#tracks .yours td").all_inner_texts()[-3:-1] == ["0 of 2", "yes"]
    assert page.locator("#starter .same").all_inner_texts() == [
        "same team as IC3Net",
        "same team as CommNet",
    ]


def test_the_entry_is_verified_and_a_forged_curve_is_not(compared, tmp_path):
    entry = compared[0] / "entries/compared-policy-linear"
    result = read_result(compared[0] / "results/compared-policy-linear.json")
    first, second = result.plays
    record = second.training.model_copy(update={"curve": Curve(steps=[1], values=[1])})
    forged = result.with_plays([first, second.model_copy(update={"training": record})]).sealed()
    write_result(tmp_path / "forged.json", forged)
    reasons = bench("verify", entry, tmp_path / "forged.json").stderr.splitlines()[1:]
    assert reasons == [
        "  referential (training seed 1): the result misstates how its team was trained"
    ]


def test_the_best_is_bold_and_a_leak_or_a_gap_is_not():
    tasks, fields = ["referential", "forced-10"], {"suite": 3, "tracks": ["starter"]}
    standings = []
    for name, score, entered, leaks in [
        ("a", 0.5, tasks, 0),
        ("b", 0.9, tasks, 900),
        ("c", 0.7, tasks[:1], 0),
    ]:
        entry = submission(name, training={"division": "open"}, tasks=entered, **fields)
        plays = [scoring(entry, task, score, wins_when_cut=leaks) for task in entered]
        standings.append(standing(entry, plays).on(tasks))
    table = main_table(standings)
    bold = [[bool(cell and cell.bold) for cell in row[1:4]] for row in table.rows[:3]]
    assert bold == [[True, False, True], [False, False, False], [False, True, False]]
    assert table.rows[2][1] is None  # no mean over fewer tasks
    assert "‡ b on forced-10: leak." in table.footnotes


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("ldc tarmak", "did you mean 'tarmac'"),
        ("ldc ldc", "would share one entry"),
        ("ldc --task forced-15", "task of suite 3"),
        ("ldc --set kind=dial", "not with --set"),
        ("ldc --jobs 1 --scheduler tcp://localhost:1", "give jobs or scheduler"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, arguments, cause):
    assert cause in invoke(main, "compare", *arguments.split(), "--out", tmp_path / "out").stderr
    assert not (tmp_path / "out").exists()


def test_a_users_table_is_refused_before_training(tmp_path):
    (tmp_path / "table.tex").write_text("mine")
    assert "table.tex" in invoke(main, "compare", "ldc", "--out", tmp_path).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["table.tex"]
