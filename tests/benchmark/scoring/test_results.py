"""Reading result files."""

import json
import os
import re
from pathlib import Path

import pytest

from gridcomm.benchmark.entries.submission import read_submission
from gridcomm.benchmark.scoring.results import read_result
from gridcomm.benchmark.scoring.standings import Standing
from tests.benchmark.helpers import bench, planted, saved, submission

SAMPLES = Path(__file__).parents[1] / "samples"


def test_files_of_format_1_open():
    result = read_result(SAMPLES / "result-1.json")
    assert not result.edited()
    assert result.submission == read_submission(SAMPLES)
    assert Standing.of(result).verdicts("forced-6") == "certified"


def normal(data):
    return data["plays"][0]["conditions"]["normal"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data.update(format=6), "format version 6, newer"),
        (lambda data: data.update(suite=4), "version 4 of the suite"),
        (lambda data: data.update(suite=2), "of suite 2, but its submission is not"),
        (lambda data: data.pop("kind"), "is not a result"),
        (lambda data: data.pop("plays"), "plays: Field required"),
        (lambda data: data["plays"].append(data["plays"][0]), "listed twice"),
        (lambda data: data["plays"][0].update(task="forced-99"), "was not entered"),
        (lambda data: data["plays"][0]["conditions"].pop("cut"), "must hold the conditions"),
        (lambda data: normal(data)["returns"].pop(), "must list 1,000 episodes, got 999"),
        (lambda data: normal(data).update(success=None), "success must list 1,000"),
        (lambda data: normal(data)["returns"].append(float("nan")), "finite"),
        (lambda data: normal(data)["returns"].append(1e300), "less than or equal"),
        (lambda data: normal(data)["steps"].append("9"), "valid integer"),
        (lambda data: data["submission"].update(link="data:text/html,x"), "must be an http"),
        (lambda data: data["submission"].update(name="\ud800"), "name"),
    ],
)
def test_a_malformed_result_is_refused_with_the_cause(tmp_path, spoil, cause):
    data = json.loads((SAMPLES / "result-1.json").read_text())
    spoil(data)
    (tmp_path / "bad.json").write_text(json.dumps(data))
    refused = bench("board", tmp_path / "bad.json", "--out", tmp_path / "board")
    assert refused.exit_code == 1
    assert re.search(f"bad.json.*{re.escape(cause)}", refused.stderr)
    assert not (tmp_path / "board").exists()


@pytest.mark.parametrize(("size", "cause"), [(500, "not valid JSON"), (2**30, "limit of 64 MiB")])
def test_a_cut_off_or_oversized_result_is_refused(tmp_path, size, cause):
    path = saved(tmp_path / "result.json", submission(), {"forced-6": 1})
    os.truncate(path, size)
    with pytest.raises(ValueError, match=cause):
        read_result(path)


def test_resuming_a_damaged_result_names_it_and_the_way_out(tmp_path):
    folder = planted(tmp_path / "entry", ["forced-6"])
    path = saved(tmp_path / "result.json", submission(), {"forced-6": 1})
    os.truncate(path, 500)
    refused = bench("run", folder, "--out", path)
    assert re.search("result.json is not valid JSON.*pass --overwrite", refused.stderr)
    assert path.stat().st_size == 500
