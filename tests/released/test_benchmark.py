"""Submissions, results and the suite, as the release wrote them."""

import csv
import json
import tomllib
from statistics import fmean

import pytest

from gridcomm.benchmark.entries.submission import read_submission
from gridcomm.benchmark.scoring.results import current_versions
from gridcomm.benchmark.suites.suite import load_anchors, load_suite
from tests.released.comparing import assert_holds, assert_untouched, contents
from tests.released.stored import SAMPLES, read_json

pytestmark = pytest.mark.slow


def read_toml(path):
    return tomllib.loads(path.read_text("utf-8"))


def exported(samples):
    with (samples / "scores.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = csv.DictReader(file)
        return {(row["entry"], row["task"], int(row["training_seed"])): row for row in rows}


def test_version_1_of_the_suite_is_unchanged():
    suite = load_suite(1)
    assert_holds(suite.model_dump(), read_toml(SAMPLES / "suite/1.toml"))
    assert_holds(load_anchors(1).model_dump(), read_json(SAMPLES / "suite/1-anchors.json"))
    resolved = read_json(SAMPLES / "suite/resolved-options.json")
    assert list(suite.tasks) == list(resolved)
    assert_holds({name: task.config().options() for name, task in suite.tasks.items()}, resolved)


@pytest.mark.parametrize("name", ["template", "speller", "failing"])
def test_a_submission_opens_whole(name):
    folder = SAMPLES / "entries" / name
    assert_holds(read_submission(folder).model_dump(), read_toml(folder / "submission.toml"))


def test_results_reach_the_board_and_the_export_with_their_figures(samples, command):
    before, names = contents(samples / "results"), "results/finished.json results/failed.json"
    command(f"bench board {names} --out board")
    command(f"bench export {names} --out scores.csv")
    assert "Speller, v2" in (samples / "board/index.html").read_text("utf-8")
    assert_untouched(before)

    rows = exported(samples)
    for play in read_json(samples / "results/finished.json")["plays"]:
        row = rows["Speller, v2", play["task"], play["training_seed"]]
        assert row["verdict"] == (play["verdict"] or "no channel")
        assert float(row["score"]) == pytest.approx(play["score"], abs=1e-6)
        for condition, outcomes in play["conditions"].items():
            column = "return" if condition == "normal" else f"return_{condition}"
            assert float(row[column]) == pytest.approx(fmean(outcomes["returns"]), abs=1e-6)
    [failed] = read_json(samples / "results/failed.json")["plays"]
    assert rows["failing", "forced-6", 0]["error"] == failed["error"]


def test_a_result_is_still_verified(command, monkeypatch):
    monkeypatch.setattr("secrets.randbits", lambda bits: 0)  # picks the fresh episodes
    assert "is verified" in command("bench verify entries/speller results/finished.json")


def test_an_unfinished_result_resumes(samples, command):
    path = samples / "results/unfinished.json"
    stored = read_json(path)
    # A run has always resumed under the same library versions only.
    path.write_text(json.dumps(stored | {"versions": current_versions()}))
    command("bench run entries/speller --out results/unfinished.json")
    *kept, last = read_json(path)["plays"]
    assert_holds(kept, stored["plays"])
    assert (last["task"], last["training_seed"], last["error"]) == ("spread-blind", 5, None)
    command("bench export results/unfinished.json --out scores.csv")
    assert exported(samples)["Speller, v2", "spread-blind", 5]["verdict"] == "unused"
