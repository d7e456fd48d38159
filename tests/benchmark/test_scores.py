"""Aggregation, result files and exports."""

import csv
import json
import os
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from gridcomm.benchmark.export import marl_eval
from gridcomm.benchmark.results import Play, read_result
from gridcomm.benchmark.scoring import Standing
from gridcomm.benchmark.submission import read_submission
from gridcomm.benchmark.suite import anchor, scored_tasks
from tests.benchmark.entries import (
    EPISODES,
    bench,
    play_of,
    result_of,
    saved,
    scoring,
    submission,
)

SAMPLES = Path(__file__).with_name("samples")
TEAM_TRACK = ("forced-10", "agents-3", "agents-4")


def standing(entry, plays):
    return Standing.of(result_of(entry, plays))


def test_a_track_is_the_mean_of_the_middle_half():
    entry = submission(seeds=range(4), tracks=["team"])
    scores = [[0.1, 0.2, 0.3, 1.0], [0.4, 0.5, 0.6, 1.0], [0.0, 0.7, 0.9, 1.0]]
    plays = [
        scoring(entry, task, score, seed=seed)
        for task, row in zip(TEAM_TRACK, scores, strict=True)
        for seed, score in enumerate(row)
    ]
    found = standing(entry, plays)
    assert found.track_score("team").value == pytest.approx(3.4 / 6, abs=1e-3)
    assert found.task_score("forced-10").value == pytest.approx(0.4, abs=1e-3)
    assert found.track_score("scale") is None
    assert found.track_score(None) is None

    def interquartile_mean(*samples):
        return np.sort(np.concatenate(samples))[3:-3].mean()

    by_scipy = stats.bootstrap(scores, interquartile_mean, method="percentile", rng=0)
    assert found.track_score("team")[1:] == pytest.approx(by_scipy.confidence_interval, abs=0.03)


def test_missing_failed_leaked_and_below_silence_all_count_as_zero():
    entry = submission(tracks=["team"])
    for rest in (
        [],
        [Play(task="agents-3", training_seed=0, error="agent_0 exited")],
        [scoring(entry, "agents-3", 1, wins_when_cut=EPISODES)],
        [scoring(entry, "agents-3", -5)],
    ):
        found = standing(entry, [scoring(entry, "forced-10", 0.9), *rest])
        assert found.track_score("team").value == pytest.approx(0.3, abs=1e-3)


def test_one_seed_has_the_interval_of_its_episodes():
    entry = submission(tracks=["spread"])
    returns = np.random.default_rng(0).normal(-8, 3, EPISODES)
    score = standing(entry, [play_of(entry, "spread-blind", returns)]).track_score("spread")
    width = 2 * 1.96 * 3 / EPISODES**0.5 / anchor("spread-blind").room
    assert score.high - score.low == pytest.approx(width, rel=0.1)


def test_a_task_without_room_is_listed_but_not_scored():
    entry = submission(tracks=["paper"])
    plays = [scoring(entry, task, 0.5) for task in scored_tasks("paper")]
    found = standing(entry, [play_of(entry, "paper-6-full", -2), *plays])
    assert (found.task_score("paper-6-full"), found.mean_return("paper-6-full")) == (None, -2)
    assert found.track_score("paper").value == pytest.approx(0.5, abs=1e-3)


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
        (lambda data: data.update(format=2), "format version 2, newer"),
        (lambda data: data.update(suite=2), "version 2 of the suite"),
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


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1+1"])
def test_a_formula_stays_text_in_the_csv(tmp_path, name):
    entry = submission(name, authors=[name, 'a "b"'], tasks=["forced-6", "forced-10"])
    result = saved(tmp_path / "result.json", entry, {"forced-6": -0.25})
    assert bench("export", result, "--out", tmp_path / "out.csv").exit_code == 0
    played, missing = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (played["entry"], played["authors"]) == (f"'{name}", f'\'{name}, a "b"')
    assert float(played["score"]) == pytest.approx(-0.25, abs=1e-3)
    assert (missing["task"], missing["score"], missing["verdict"]) == ("forced-10", "", "missing")


def test_export_keeps_what_is_there(tmp_path):
    result = saved(tmp_path / "result.json", submission(), {"forced-6": 1})
    (tmp_path / "mine.csv").write_text("mine")
    assert "exists" in bench("export", result, "--out", tmp_path / "mine.csv").stderr
    assert (tmp_path / "mine.csv").read_text() == "mine"
    assert "is a result" in bench("export", result, "--out", result, "--overwrite").stderr
    assert "must end in" in bench("export", result, "--out", tmp_path / "a.xlsx").stderr


def test_marl_evals_layout_is_a_full_block():
    whole, part = submission("whole", tracks=["team"]), submission("part", tracks=["team"])
    both = [
        standing(whole, [scoring(whole, task, 1) for task in TEAM_TRACK]),
        standing(part, [scoring(part, "forced-10", 1)]),
    ]
    run = marl_eval(both[:1])["team"]["agents-3"]["whole"]["seed_0"]
    assert run["step_1"] == {"step_count": 5, **run["absolute_metrics"]}
    assert run["absolute_metrics"] == {
        "score": pytest.approx([1], abs=1e-3),
        "return": pytest.approx([anchor("agents-3").oracle] * EPISODES, abs=1e-3),
        "success_rate": [1],
    }
    block = marl_eval(both)["team"]["agents-3"]
    assert block["part"]["seed_0"]["absolute_metrics"] == {"score": [0]}
    assert list(block["whole"]["seed_0"]["absolute_metrics"]) == ["score"]
    with pytest.raises(ValueError, match="as many training seeds"):
        marl_eval([*both, standing(submission(seeds=[0, 1]), [])])
