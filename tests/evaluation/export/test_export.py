"""Figures and tables for a paper."""

import csv
import io
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from gridcomm.evaluation.export import figures, folder
from gridcomm.evaluation.export.estimates import IntervalEstimate
from gridcomm.evaluation.export.improvement import improvement
from gridcomm.evaluation.export.tables import Marked, Table
from gridcomm.evaluation.statistics import success_interval


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=2, max_size=6))
def test_a_share_has_students_interval_cut_to_its_range(values):
    margin = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    mean, low, high, _ = IntervalEstimate.over_seeds(values, share=True)
    assert (low, high) == pytest.approx((max(mean - margin, 0), min(mean + margin, 1)))


def test_an_estimate_prints_in_its_unit():
    assert (
        str(IntervalEstimate.over_seeds([0.98, 0.99, 1.0], share=True)) == "99.0% (96.5 to 100.0)"
    )
    assert str(IntervalEstimate.over_seeds([-1, -2, -3])) == "-2.00 (-4.48 to 0.48)"
    assert str(IntervalEstimate.over_seeds([0.5], share=True)) == "50.0%"


@pytest.mark.parametrize("seed", range(3))
def test_the_probability_of_improvement_is_scipys(seed):
    rng = np.random.default_rng(seed)
    ours = [rng.integers(0, 6, 5) + 1.0, rng.normal(1, 1, 4)]  # the first task has ties
    theirs = [rng.integers(0, 6, 3) + 0.0, rng.normal(0, 1, 6)]

    def mean_u(a, b, c, d, axis=-1):
        first, second = (
            stats.mannwhitneyu(*pair, axis=axis, method="asymptotic") for pair in [(a, c), (b, d)]
        )
        return (first.statistic / 15 + second.statistic / 24) / 2

    found = improvement(ours, theirs).probability
    theirs_ci = stats.bootstrap((*ours, *theirs), mean_u, method="percentile", rng=rng)
    assert found.value == pytest.approx(mean_u(*ours, *theirs))
    assert found[1:3] == pytest.approx(theirs_ci.confidence_interval, abs=0.03)
    exact = stats.mannwhitneyu(ours[1], theirs[1], method="exact").pvalue
    assert improvement(ours[1:], theirs[1:]).p_value == pytest.approx(exact, abs=0.02)


def test_three_seeds_on_one_task_prove_little_and_one_seed_has_no_interval():
    found = improvement([np.array([4, 5, 6])], [np.array([1, 2, 3])])
    assert (found.probability.value, found.p_value) == (1, pytest.approx(2 / 20, abs=0.015))
    assert found.probability.low is None
    assert improvement([np.ones(1)], [np.zeros(3)]).probability.low is None


def test_csv_splits_estimates_and_disarms_formulas():
    rows = [["=1+1", IntervalEstimate(0.5, 0.25, 0.75, share=True)], ['a,"b"\nc', None]]
    assert list(csv.reader(io.StringIO(Table(["run", "score"], rows).csv()))) == [
        ["run", "score", "score_low", "score_high"],
        ["'=1+1", "0.5", "0.25", "0.75"],
        ['a,"b"\nc', "", "", ""],
    ]


def test_latex_keeps_text_as_text():
    rows = [[r"[a_b] 5% \input{x} --", IntervalEstimate(0.5, 0.25, 0.75, share=True), -1.5, 2000]]
    lines = Table(["run", "a&b", "x", "n"], rows, "one\ntwo").latex().splitlines()
    assert lines[1:4] == ["% one", "% two", r"\begin{tabular}{lrrr}"]
    assert lines[5] == r"run & a\&b & x & n \\"
    assert lines[7] == (
        r"{[}a\_b{]} 5\% \textbackslash{}input\{x\} -{}- & 50.0\% {\scriptsize[25.0, 75.0]}"
        r" & $-$1.500 & 2,000 \\"
    )


def test_markdown_keeps_text_as_text():
    rows = [
        ["<b>|_x_ a_b", Marked(IntervalEstimate(0.5, 0.25, 0.75, share=True), bold=True, mark="†")]
    ]
    assert Table(["run", "a\nb"], rows, footnotes=["† *so*"]).markdown().splitlines() == [
        "| run | a b |",
        "| --- | --- |",
        r"| \<b\>\|\_x\_ a_b | **50.0% (25.0 to 75.0)** † |",
        "",
        r"† \*so\*",
    ]


def test_a_wide_table_is_split_into_parts_that_each_name_their_rows():
    headings = ["", *(f"task{number}" for number in range(12))]
    latex = Table(headings, [["mine", *[IntervalEstimate(1, 0, 2)] * 12]]).latex()
    assert (latex.count("mine &"), latex.count("1.00")) == (2, 12)


def test_the_interval_of_runs_covers_the_truth_when_seeds_share_their_episodes():
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        draws, rates = rng.random(200), rng.normal(0.3, 0.005, 3)
        wins = draws < rates[:, None]
        runs = [IntervalEstimate(won.mean(), *success_interval(won), share=True) for won in wins]
        _, low, high, _ = IntervalEstimate.of_runs(runs)
        covered.append(low <= 0.3 <= high)
    assert np.mean(covered) > 0.93


def drawn():
    figure = figures.new(3, 2)
    axes = figure.subplots()
    axes.plot([0, 1], label=figures.label("_a $b$ <c>", "first"))
    axes.plot([1, 0], label=figures.label("名前", "second"))
    figures.reference_lines(axes, silent=0.1, ceiling=None, oracle=1)
    axes.legend()
    return figure


def test_labels_are_text():
    svg = ElementTree.fromstring(figures.render(drawn(), "svg"))
    texts = {each.text.strip() for each in svg.iterfind(".//{*}text")}
    assert {"_a $b$ <c>", "second", "silent script", "oracle"} <= texts
    assert "silent ceiling" not in texts


@pytest.mark.parametrize(
    ("suffix", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml"), ("png", b"\x89P")]
)
def test_a_figure_repeats_and_replaces_only_its_like(tmp_path, suffix, start):
    (path,) = folder.write(tmp_path, {f"figure.{suffix}": drawn()})
    first = path.read_bytes()
    folder.write(tmp_path, {path.name: drawn()})
    assert first.startswith(start)
    assert path.read_bytes() == first
    assert b"/Type3" not in first
    figures.new(1, 1).savefig(path)
    with pytest.raises(ValueError, match="not written by gridcomm"):
        folder.write(tmp_path, {path.name: drawn()})


@pytest.mark.parametrize("suffix", figures.FORMATS)
def test_an_export_from_before_manifests_is_kept_aside(tmp_path, suffix):
    (tmp_path / f"scores.{suffix}").write_bytes(figures.render(drawn(), suffix))
    (tmp_path / "scores.csv").write_text("perhaps edited")
    folder.write(tmp_path, {"scores.csv": Table(["x"], [[1]])})
    assert (tmp_path / "earlier" / "scores.csv").read_text() == "perhaps edited"


def test_an_unknown_format_is_refused():
    with pytest.raises(ValueError, match="unknown figure format 'jpg'"):
        figures.render(drawn(), "jpg")
