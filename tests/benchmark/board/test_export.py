"""The exports, read back by the csv module and by marl-eval itself."""

import csv
import json
import os
from importlib.util import find_spec

import numpy as np
import pytest

from gridcomm.benchmark.scoring.results import write_result
from gridcomm.benchmark.scoring.standings import read_standings
from gridcomm.common import shipped
from tests.benchmark.helpers import SUITE, bench, result_of, saved, scoring, submission

pytestmark = pytest.mark.slow

OUR_RESULTS = shipped.results(1)
TEAM_TRACK = SUITE.scored_tasks("team")


@pytest.fixture
def matrices(tmp_path):
    """Export results, and have marl-eval make {environment: {metric: {entry: (runs, tasks)}}}."""
    if not find_spec("marl_eval"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("marl-eval is not installed")
    from marl_eval.utils import data_processing_utils as marl_eval
    from marl_eval.utils.diagnose_data_errors import DiagnoseData

    def read(results):
        assert bench("export", *results, "--out", tmp_path / "export.json").exit_code == 0
        raw, found = json.loads((tmp_path / "export.json").read_text("utf-8")), {}
        for name, checks in DiagnoseData(raw).check_data().items():
            assert all(checks.values())
            processed = marl_eval.data_process_pipeline(raw, [])
            task = next(iter(raw[name]))
            curves = marl_eval.get_and_aggregate_data_single_task(
                processed, "score", [], task, name
            )
            found[name] = marl_eval.create_matrices_for_rliable(processed, name, [])[0]
            assert set(curves) - {"extra"} == set(found[name]["mean_score"])
        return found

    return read


def on_team_track(folder, name, scores, tasks=TEAM_TRACK):
    """A result in which each training seed earns its score on every task."""
    entry = submission(name, seeds=list(scores), tracks=["team"], tasks=tasks)
    plays = [scoring(entry, task, scores[seed], seed=seed) for task in tasks for seed in scores]
    path = folder / f"{len(list(folder.iterdir()))}.json"
    write_result(path, result_of(entry, plays))
    return path


def test_marl_eval_reads_our_own_board(matrices):
    found = matrices(OUR_RESULTS)
    assert list(found) == list(SUITE.tracks)
    for standing in read_standings(OUR_RESULTS):
        for track in standing.submission.tracks:
            scores = map(standing.task_score, SUITE.scored_tasks(track))
            np.testing.assert_allclose(
                found[track]["mean_score"][standing.submission.name.lower()],
                [[max(score.value, 0) if score else 0 for score in scores]],
            )


def test_marl_eval_tells_apart_names_with_commas_or_in_another_case(matrices, tmp_path):
    names = ["Mine, v2", "Mine; v2", "MINE, V2", "Extra", "Мой"]
    paths = [on_team_track(tmp_path, name, {0: place / 10}) for place, name in enumerate(names)]
    found = matrices(paths)["team"]["mean_score"]
    assert {name: round(scores.mean(), 2) for name, scores in found.items()} == {
        "mine; v2": 0,
        "mine; v2 (2)": 0.1,
        "mine; v2 (3)": 0.2,
        "extra (2)": 0.3,
        "мой": 0.4,
    }


def test_marl_eval_gets_every_seed_of_entries_with_other_tasks_and_seeds(matrices, tmp_path):
    found = matrices(
        [
            on_team_track(tmp_path, "whole", {0: 0.1, 1: 0.2}),
            on_team_track(tmp_path, "part", {7: 0.3, 5: 0.4}, tasks=["agents-3"]),
            on_team_track(tmp_path, "alone", {3: 1}),
        ]
    )
    assert list(found) == ["team-1-seed", "team-2-seed"]
    pairs = found["team-2-seed"]
    np.testing.assert_allclose(pairs["mean_score"]["whole"], [[0.1] * 3, [0.2] * 3], atol=1e-3)
    np.testing.assert_allclose(pairs["mean_score"]["part"], [[0, 0.3, 0], [0, 0.4, 0]], atol=1e-3)
    assert pairs["mean_played"]["part"].tolist() == [[0, 1, 0]] * 2
    assert "mean_return" not in pairs
    oracles = [SUITE.anchor(task).oracle for task in TEAM_TRACK]
    np.testing.assert_allclose(found["team-1-seed"]["mean_return"]["alone"], [oracles], atol=1e-3)


def test_runs_are_named_by_their_seed_where_entries_share_seeds(tmp_path):
    paths = [on_team_track(tmp_path, "a", {4: 1, 9: 0}), on_team_track(tmp_path, "b", {9: 1, 4: 0})]
    assert bench("export", *paths, "--out", tmp_path / "out.json").exit_code == 0
    run = json.loads((tmp_path / "out.json").read_text())["team"]["agents-3"]["b"]["seed_9"]
    assert run["step_1"] == {"step_count": 5, **run["absolute_metrics"]}
    assert run["absolute_metrics"]["score"] == pytest.approx([1], abs=1e-3)


def test_every_output_carries_the_caveats(tmp_path):
    entries = [submission(name, tracks=["team"]) for name in ("a", "b", "c")]
    play, other = (scoring(entries[0], "forced-10", score) for score in (0.5, 0.6))
    plays = [play, play, other.model_copy(update={"unfinished": "trained for 5 of 9 steps"})]
    paths = [tmp_path / f"{entry.name}.json" for entry in entries]
    for path, entry, each in zip(paths, entries, plays, strict=True):
        write_result(path, result_of(entry, [each]))
    paths[0].write_text(paths[0].read_text().replace('"about":""', '"about":"edited"'))
    for name in ("out.csv", "out.json"):
        assert bench("export", *paths, "--out", tmp_path / name).exit_code == 0
    rows = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    found = [(x["edited"], x["same_team_as"], x["unfinished"]) for x in rows if x["score"]]
    assert found == [("1", "b", ""), ("0", "a", ""), ("0", "", "trained for 5 of 9 steps")]
    runs = json.loads((tmp_path / "out.json").read_text())["team"]["forced-10"]
    metrics = [each["seed_0"]["absolute_metrics"] for each in runs.values()]
    found = [[*x["edited"], *x["same_team"], *x["unfinished"]] for x in metrics]
    assert found == [[1, 1, 0], [0, 1, 0], [0, 0, 1]]
    assert bench("board", *paths, "--out", tmp_path, "--alone").exit_code == 0
    assert "same team as <bdi>b</bdi>" in (tmp_path / "index.html").read_text("utf-8")


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1+1"])
def test_a_formula_stays_text_in_the_csv(tmp_path, name):
    entry = submission(name, authors=[name, 'a "b"'], tasks=["forced-6", "forced-10"])
    result = saved(tmp_path / "result.json", entry, {"forced-6": -0.25})
    assert bench("export", result, "--out", tmp_path / "out.csv").exit_code == 0
    played, other = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (played["entry"], played["authors"]) == (f"'{name}", f'\'{name}, a "b"')
    assert float(played["score"]) == pytest.approx(-0.25, abs=1e-3)
    assert (other["task"], other["score"], other["verdict"]) == ("forced-10", "", "unplayed")


@pytest.mark.parametrize("name", ["out.csv", "out.json"])
def test_overwrite_replaces_an_export_and_nothing_else(tmp_path, name):
    result, out = on_team_track(tmp_path, '"🙂' * 50, {0: 1}), tmp_path / name
    assert bench("export", result, "--out", out).exit_code == 0
    assert "pass --overwrite" in bench("export", result, "--out", out).stderr
    assert bench("export", result, "--out", out, "--overwrite").exit_code == 0
    for mine in (out.read_text("utf-8") + "my note", '{"my": "notes"}'):
        out.write_text(mine, "utf-8")
        assert "was edited since" in bench("export", result, "--out", out, "--overwrite").stderr
        assert out.read_text("utf-8") == mine
    assert "is a result" in bench("export", result, "--out", result, "--overwrite").stderr
    assert "must end in" in bench("export", result, "--out", tmp_path / "a.xlsx").stderr
