"""The runs, reports, recordings and benchmark files that 0.2.0 wrote."""

import csv
import json
import tomllib
from statistics import fmean

import numpy as np
import pytest
import torch

import gridcomm
from gridcomm.baselines import load_team
from gridcomm.baselines.runs.checkpoint import load_checkpoint
from gridcomm.benchmark.entries.submission import read_submission
from gridcomm.benchmark.scoring.results import current_versions
from gridcomm.benchmark.suites.suite import load_anchors, load_suite
from tests.released.comparing import assert_holds, assert_same_schema, assert_untouched, contents
from tests.released.stored import SAMPLES_0_2, read_json, read_rows

pytestmark = pytest.mark.slow

ENTRIES = ["suite-1", "own-task", "suite-2", "trained"]


@pytest.fixture
def release():
    return SAMPLES_0_2


def read_toml(path):
    return tomllib.loads(path.read_text("utf-8"))


@pytest.mark.parametrize("name", read_json(SAMPLES_0_2 / "settings.json"))
def test_an_unfinished_run_resumes_from_its_stored_recipe(name, samples):
    run, logged = samples / "unfinished" / name, []
    team, before = load_team(run, trust=True), read_rows(run)
    assert team.unfinished
    stored = load_checkpoint(run)
    kept = [row for row in before if row["steps"] <= stored.steps]
    assert kept

    gridcomm.train(team.recipe, run, on_progress=logged.append, trust=True)

    assert read_rows(run) == kept + logged
    assert logged[0]["steps"] > stored.steps
    assert logged[-1]["progress"] == 1
    assert load_team(run).unfinished is None
    assert not (run / "resume.safetensors").exists()


@pytest.mark.parametrize("name", ["quickstart", "own-policy", "own-task-unbounded", "tarmac"])
def test_a_resumed_run_goes_on_from_its_weights(name, samples):
    """Its last updates move the weights far less than a new start would."""
    run = samples / "unfinished" / name
    recipe = load_team(run, trust=True).recipe
    before = load_checkpoint(run).tensors
    gridcomm.train(recipe, run, trust=True)
    after = load_checkpoint(run).tensors
    old, new = (
        torch.cat([tensors[key].flatten() for key in before if before[key].ndim > 1])
        for tensors in (before, after)
    )
    assert 0 < (new - old).norm() < 0.3 * old.norm()


def test_a_finished_run_is_left_as_it_is(samples):
    run = samples / "finished/quickstart"
    before = contents(run)
    gridcomm.train(load_team(run).recipe, run)
    assert_untouched(before)


def test_a_sweep_is_exported_with_its_figures(samples, command):
    before = contents(samples / "sweep")
    command("export sweep --out exported")
    assert_untouched(before)
    tables = "".join(path.read_text("utf-8-sig") for path in samples.glob("exported/*.csv"))
    cells = read_json(samples / "sweep/results.json")["cells"]
    assert [name for name in cells if name in tables] == list(cells)


def test_a_sweeps_results_keep_their_keys(samples, command):
    """The recipes are left out, since `quickstart` may change."""
    stored = read_json(samples / "sweep/results.json")
    path = samples / "sweep.toml"
    path.write_text(path.read_text().replace("[0, 1]", "[0]"))
    command("sweep sweep.toml --out again --jobs 1")
    for cell in stored["cells"].values():
        del cell["recipe"]
    assert_same_schema(read_json(samples / "again/results.json"), stored)


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("traffic", "talker --task TrafficJunction-Easy-v0"),
        (
            "one-bit",
            "talker --task Forced-Final-v0 --set channel.length=1 --set channel.vocab=2 "
            "--set channel.window=1",
        ),
        ("unfinished", "unfinished/ic3net"),
    ],
)
def test_a_report_keeps_its_keys_and_its_ceilings(name, arguments, command):
    stored = read_json(SAMPLES_0_2 / "reports" / f"{name}.json")
    today = json.loads(command(f"evaluate {arguments} --episodes 100 --json"))
    assert_same_schema(today, stored)
    fixed = ("task", "options", "episodes", "seed", "agents", "silent_ceiling", "channel_ceiling")
    assert_holds(today, {key: stored[key] for key in fixed})


def test_a_cross_play_report_keeps_its_keys(command):
    stored = read_json(SAMPLES_0_2 / "reports/crossplay.json")
    line = "crossplay finished/quickstart unfinished/quickstart --episodes 40 --json"
    today = json.loads(command(line))
    assert_same_schema(today, stored)
    assert_holds(today, {key: stored[key] for key in ("task", "options", "episodes")})


def test_a_summary_keeps_its_keys(samples, command):
    stored = read_json(samples / "explanation/summary.json")
    command("explain finished/quickstart --episodes 40 --out explanation --force")
    today = read_json(samples / "explanation/summary.json")
    assert_same_schema(today, stored)
    assert_holds(today, {key: stored[key] for key in ("task", "options", "episodes")})


@pytest.mark.parametrize(
    "name",
    ["recordings/traffic", "recordings/switch", "recordings/own-task", "explanation/recording"],
)
def test_a_recording_opens_whole(name, samples, monkeypatch):
    monkeypatch.syspath_prepend(samples)
    recording = gridcomm.Recording.load(f"{name}.npz", trust=True)
    with np.load(f"{name}.npz") as file:
        arrays = dict(file)
    header = json.loads(arrays.pop("header").tobytes())
    assert_holds(recording.config.options(), header["options"])
    for field, array in arrays.items():
        np.testing.assert_array_equal(getattr(recording, field), array, field, strict=True)
    assert len(recording.replay(0, "ansi")) == arrays["lengths"][0] + 1


def test_version_2_of_the_suite_is_unchanged():
    suite, folder = load_suite(2), SAMPLES_0_2 / "suite"
    assert_holds(suite.model_dump(), read_toml(folder / "2.toml"))
    assert_holds(load_anchors(2).model_dump(), read_json(folder / "2-anchors.json"))
    resolved = read_json(folder / "resolved-options.json")
    assert list(suite.tasks) == list(resolved)
    assert_holds({name: task.config().options() for name, task in suite.tasks.items()}, resolved)


@pytest.mark.parametrize("name", ENTRIES)
def test_a_submission_opens_whole(name):
    stored = read_json(SAMPLES_0_2 / "results" / f"{name}.json")["submission"]
    assert_holds(read_submission(SAMPLES_0_2 / "entries" / name).model_dump(mode="json"), stored)


@pytest.mark.parametrize("name", ENTRIES)
def test_a_result_reaches_the_board_and_the_export_with_its_figures(name, samples, command):
    before, result = contents(samples / "results"), read_json(samples / f"results/{name}.json")
    command(f"bench board results/{name}.json --alone --out board")
    command(f"bench export results/{name}.json --out scores.csv")
    assert result["submission"]["name"] in (samples / "board/index.html").read_text("utf-8")
    assert_untouched(before)
    with (samples / "scores.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = {row["task"]: row for row in csv.DictReader(file)}
    for play in result["plays"]:
        row, returns = rows[play["task"]], play["conditions"]["normal"]["returns"]
        assert row["verdict"] == play["verdict"]
        assert float(row["return"]) == pytest.approx(fmean(returns), abs=1e-6)


@pytest.mark.parametrize("name", ENTRIES)
def test_a_result_is_still_verified(name, command, monkeypatch):
    monkeypatch.setattr("secrets.randbits", lambda bits: 0)  # picks the fresh episodes
    assert "is verified" in command(f"bench verify entries/{name} results/{name}.json")


def test_an_unfinished_result_resumes(samples, command):
    path = samples / "results/unfinished.json"
    stored = read_json(path)
    # A run has always resumed under the same library versions only.
    path.write_text(json.dumps(stored | {"versions": current_versions()}))
    command("bench run entries/suite-2 --out results/unfinished.json")
    *kept, last = read_json(path)["plays"]
    assert_holds(kept, stored["plays"])
    assert_holds(last, read_json(samples / "results/suite-2.json")["plays"][-1])
