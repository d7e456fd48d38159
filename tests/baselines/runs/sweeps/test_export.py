"""A sweep's figures and tables for a paper, from planted and from released results."""

import csv
import itertools
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from gridcomm.baselines.runs.sweeps.export import export
from gridcomm.baselines.runs.sweeps.grid import Labels, grid_of
from gridcomm.baselines.runs.sweeps.plots import line_figure, varied_lines
from gridcomm.baselines.runs.sweeps.scores import every_score
from gridcomm.cli import main
from tests.baselines.helpers import contents

RELEASED = Path(__file__).parents[3] / "released/samples/sweeps/finished"
ODD = "=$a_b$"


def cell(task, measure, values, **options):
    def run(value):
        def score(level):
            return {"success": None if measure == "return" else 0.5, measure: level}

        report = {"task": task, "options": options, "verdict": "used", "silent_ceiling": 0.2}
        report["conditions"] = {"normal": score(value), "cut": score(value)}
        report["references"] = {"silent": score(0.1), "oracle": score(1)}
        curve = {"steps": [1, 9], measure.replace("steps", "episode_steps"): [0, value]}
        return {"steps": 9, "curve": curve, "evaluation": report}

    return {
        "recipe": {"algorithm": "ppo", "agent": {"kind": "ldc"}},
        "aids": {"general": [], "task_specific": ["shaping"]},
        "judged_by_steps": measure == "steps",
        "runs": [*map(run, values)],
    }


def rows(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def results(tmp_path):
    """The odd method is better on every task, which for steps means fewer."""
    scores = {
        ("A-v0", "success"): ([0.5, 0.6, 0.7], [0.98, 0.99, 1.0]),
        ("B-v0", "return"): ([-9, -8, -7], [-3, -2, -1]),
        ("C-v0", "steps"): ([30, 31, 32], [10, 11, 12]),
    }
    cells = {
        f"field task={task} kind={kind}": cell(task, measure, values)
        for (task, measure), pair in scores.items()
        for kind, values in zip(("plain", ODD), pair, strict=True)
    }
    (tmp_path / "results.json").write_text(json.dumps({"format": 1, "cells": cells}))
    return tmp_path / "results.json"


def test_methods_are_compared_across_tasks_each_by_its_own_measure(results, tmp_path):
    export(results, tmp_path / "out", "svg")
    (pair,) = rows(tmp_path / "out/improvement.csv")
    assert [*pair.values()][:4] == [f"'{ODD}", "plain", "3", "1.0"]
    assert float(pair["p"]) < 0.002  # exactly 2 / 20³
    best = rows(tmp_path / "out/scores.csv")[1]
    assert [float(best[f"normal{end}"]) for end in ("", "_low", "_high")] == [0.99, 0.965159, 1]
    assert (best["silent_ceiling"], best["task_specific_aids"]) == ("0.2", "shaping")
    latex = (tmp_path / "out/scores.tex").read_text()
    plain, odd = (line for line in latex.splitlines() if line.startswith(("plain", r"=\$a\_b\$")))
    assert (plain.count("textbf"), odd.count("textbf")) == (0, 3)
    assert r"& 31.00\textsuperscript{3/3} {\scriptsize[28.52, 33.48]} \\" in plain
    assert r"C\\episode length $\downarrow$" in latex
    assert "oracle & 100.0\\% & 1.00 & 1.00" in latex
    for name in ("curves", "scores"):
        svg = ElementTree.parse(tmp_path / f"out/{name}.svg")
        texts = [each.text for each in svg.iterfind(".//{*}text")]
        once = (ODD, "plain", "oracle", "silent ceiling", "silent script", "episode length")
        assert [texts.count(text) for text in once] == [1] * len(once)


@pytest.mark.parametrize(
    ("names", "methods"),
    [
        (["traffic-easy-silent", "traffic-easy kind=dial"], ["silent", "dial"]),
        (["forced-10-1-bit", "forced-10-2-bits"], ["1-bit", "2-bits"]),
        (["n x=1e-3 y=1", "n x=1e-4 y=1"], ["x=1e-3", "x=1e-4"]),
        (["base", "base drop=0.1"], ["base", "base drop=0.1"]),
        (["alone"], ["ldc"]),
    ],
)
def test_a_method_is_what_sets_its_row_apart(names, methods):
    assert [*grid_of({name: cell("A-v0", "success", [1]) for name in names})["A"]] == methods


def test_another_option_is_another_task_but_another_channel_is_not():
    options = [(2, None), (2, {"length": 1}), (3, None)]
    cells = {
        f"r{index}": cell("A-v0", "success", [1], n_agents=n, channel=channel)
        for index, (n, channel) in enumerate(options)
    }
    assert {task: len(row) for task, row in grid_of(cells).items()} == {
        "A, n_agents=2": 2,
        "A, n_agents=3": 1,
    }


def test_a_released_sweep_exports_and_an_edited_table_is_kept(tmp_path):
    command = ["export", str(RELEASED), "--out", tmp_path]
    assert CliRunner().invoke(main, command).exit_code == 0
    assert (tmp_path / "curves.pdf").read_bytes().startswith(b"%PDF")
    stored = json.loads((RELEASED / "results.json").read_text())["cells"]
    for row in rows(tmp_path / "scores.csv"):
        seeds = [
            run["evaluation"]["conditions"]["normal"] for run in stored.pop(row["row"])["runs"]
        ]
        assert float(row["normal"]) == pytest.approx(sum(s["success"] for s in seeds) / len(seeds))
    assert not stored
    with (tmp_path / "scores.tex").open("a") as theirs:
        theirs.write("% mine\n")
    before = contents(tmp_path)
    assert "scores.tex was not written by gridcomm" in CliRunner().invoke(main, command).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[]", "not the results"),
        ('{"format": 1, "cells": {"a": {"recipe": {}, "runs": []}}}', "damaged"),
    ],
)
def test_other_files_are_refused(results, tmp_path, text, cause):
    results.write_text(text)
    with pytest.raises(ValueError, match=cause):
        export(results, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_results_that_list_all_aids_together_export_them_by_kind():
    stored = json.loads((Path(__file__).parents[4] / "baselines/results/meli.json").read_text())
    cell = stored["cells"]["spread-blind-through"]
    assert isinstance(cell["aids"], list)
    [(*_, general, task_specific)] = every_score(grid_of({"through": cell}), Labels()).rows
    assert {*general.split(", ")} == {"through_channel", "central_critic"}
    assert task_specific == "shaping"


def exported(tmp_path, cells, *words):
    (tmp_path / "results.json").write_text(json.dumps({"format": 1, "cells": cells}))
    command = ["export", str(tmp_path), "--out", tmp_path / "out", "--format", "svg", *words]
    result = CliRunner().invoke(main, command)
    assert result.exit_code == 0, result.stderr
    return tmp_path / "out"


def texts_in(svg):
    return [each.text for each in ElementTree.parse(svg).iterfind(".//{*}text")]


def reports(row):
    return [run["evaluation"] for run in row["runs"]]


def test_an_edited_csv_is_kept(results, tmp_path):
    export(results, tmp_path / "out", "svg")
    with (tmp_path / "out/scores.csv").open("a") as theirs:
        theirs.write("mine\n")
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=r"scores\.csv was not written by gridcomm, or was edited"):
        export(results, tmp_path / "out", "svg")
    assert contents(tmp_path) == before


@pytest.mark.parametrize("task", ["Forced-v0", "planted_task:Forced-v0"])
def test_results_never_run_the_code_that_they_name(tmp_path, monkeypatch, task):
    monkeypatch.chdir(tmp_path)
    Path("planted_task.py").write_text("open('ran', 'w').close()")
    row = cell("A-v0", "success", [1])
    kind = "ldc" if ":" in task else "planted_task.py:Mine"
    row["recipe"] |= {"task": task, "steps": 1, "agent": {"kind": kind}}
    del row["aids"]
    (found,) = rows(exported(tmp_path, {"row": row}) / "scores.csv")
    assert found["general_aids"] == "not recorded"
    assert not Path("ran").exists()


def test_every_output_names_equal_weights_and_unfinished_runs(tmp_path):
    cells = {name: cell("A-v0", "success", [0.5, 0.6]) for name in ("one", "two", "cut", "fine")}
    for name, row in cells.items():
        for seed, report in enumerate(reports(row)):
            report["weights_sha256"] = f"{name.replace('two', 'one')}{seed}"
    reports(cells["cut"])[0]["unfinished"] = "trained for 1 of 9 steps"
    out = exported(tmp_path, cells)
    for name in ("scores.csv", "improvement.csv", "scores.tex", "improvement.tex", "curves.svg"):
        lines = texts_in(out / name) if "svg" in name else (out / name).read_text().splitlines()
        shown = " ".join(line for line in lines if not line.startswith("%"))
        assert "same weights, so their settings made no difference: one; two" in shown
        assert "cut: 1 of 2 runs are unfinished" in shown
    assert [bool(row["caveats"]) for row in rows(out / "scores.csv")] == [True, True, True, False]


def test_intervals_hold_the_episodes_error_and_stay_in_range(tmp_path):
    cells = {"equal": cell("A-v0", "success", [0.31] * 3)}
    cells["slow"] = cell("B-v0", "steps", [19, 20, 20], max_steps=20)
    cells["older"] = cell("C-v0", "steps", [11] * 3, max_steps=21)
    for report in reports(cells["equal"]):
        report["conditions"]["normal"]["success_ci"] = [0.27, 0.35]
        report["references"]["silent"]["success"] = 0.23
    for report in reports(cells["older"]):
        report["episodes"] = 100  # at most a standard deviation of 10
    equal, slow, older = rows(exported(tmp_path, cells) / "scores.csv")
    assert (equal["normal_low"], equal["normal_high"]) == ("0.27", "0.35")
    assert equal["silent_script"] == equal["silent_ceiling"] == "0.2"
    assert float(slow["normal_high"]) == 20
    assert (older["normal_low"], older["normal_high"]) == ("9.04", "12.96")


@pytest.mark.parametrize("key", ["channel.vocab", "n_agents"])
def test_a_numeric_setting_is_the_x_axis_of_one_line_for_each_method(key):
    cells = {}
    for (kind, slope), x in itertools.product({"ldc": 0.1, "dial": 0.05}.items(), (8, 2, 4)):
        options = {key: x, "max_steps": 5 * x} if key == "n_agents" else {}
        cells[f"a kind={kind} {key}={x}"] = row = cell("A-v0", "success", [slope * x], **options)
        reports(row)[0]["channel_ceiling"] = x / 9
    (axes,) = line_figure(varied_lines(cells)[key], key, Labels()).axes
    drawn = [line.get_ydata().tolist() for line in axes.lines]
    assert all(list(line.get_xdata()) == [2, 4, 8] for line in axes.lines)
    assert drawn[:3] == [[0.2, 0.4, 0.8], [0.1, 0.2, 0.4], [2 / 9, 4 / 9, 8 / 9]]
    assert (axes.get_xlabel(), axes.lines[2].get_label()) == (key, "channel ceiling")


def test_a_table_has_the_users_labels_verdicts_and_cars(tmp_path):
    cells = {f"t kind={kind}": cell("A-v0", "success", [0.5, 0.7]) for kind in ("ldc", "dial")}
    for report in (report for row in cells.values() for report in reports(row)):
        report["conditions"]["normal"]["metrics"] = {"delivered": 4.5}
        report["references"]["oracle"]["metrics"] = {"delivered": 6}
    out = exported(tmp_path, cells, "--label", "ldc", "R&D (ours)", "--label", "A", "Junction")
    latex = (out / "scores.tex").read_text()
    assert re.search(r"R\\&D \(ours\) & \\textbf\{60.0.* & 4.50 & 2 used", latex)
    assert re.search(r"dial & \\textbf\{60.0", latex)  # a tie
    assert r"oracle & 100.0\% & 6.00" in latex
    assert {"R&D (ours)", "Junction", "dial"} <= {*texts_in(out / "scores.svg")}
