"""Reading the rows of a sweep's results: their scores, aids, verdicts and caveats."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from gridcomm.baselines.runs.recipes import parse_recipe
from gridcomm.baselines.runs.run_directory import StoredReport
from gridcomm.baselines.runs.user_code.loading import references_in
from gridcomm.evaluation.export.estimates import IntervalEstimate

Cell = dict[str, Any]
"""One row, as `results.json` stores it under `cells`: a recipe, and its run for each seed."""

INTERVALS = (
    "Means over seeds in evaluation, with approximate 95% intervals that include the error of the "
    "seeds and of the episodes. One seed has no interval."
)


def reports_of(cell: Cell) -> list[StoredReport]:
    return [run["evaluation"] for run in cell["runs"]]


def measure_of(cell: Cell) -> str:
    """What the row's task is judged by: "steps", "return" or "success"."""
    if cell.get("judged_by_steps"):
        return "steps"
    report = cell["runs"][0]["evaluation"]
    by_return = report.get("silent_return_ceiling") is not None
    return "return" if by_return or report["conditions"]["normal"]["success"] is None else "success"


def median_run(cell: Cell, by: str | None = None) -> dict[str, Any]:
    """The median run, or the worse of the middle two. A score on fresh episodes is preferred."""
    measure = by or measure_of(cell)

    def merit(run: dict[str, Any]) -> tuple[float, float]:
        score = run.get("fresh", run["evaluation"]["conditions"]["normal"])
        return -score[measure] if measure == "steps" else score[measure], score["return"]

    return sorted(cell["runs"], key=merit)[(len(cell["runs"]) - 1) // 2]


def span_of(report: StoredReport, measure: str) -> tuple[float, float]:
    """The least and the most that the measure can be."""
    if measure == "success":
        return 0, 1
    if measure == "steps":
        return 1, report["options"].get("max_steps", math.inf)
    low, high = report.get("return_range") or (-math.inf, math.inf)
    return low, high


def over_episodes(score: Mapping[str, Any], report: StoredReport, measure: str) -> IntervalEstimate:
    """One of a report's scores, with the interval that its episodes give."""
    value, (least, most) = score[measure], span_of(report, measure)
    if ends := score.get(f"{measure}_ci"):
        low, high = ends
    elif "episodes" in report and math.isfinite(most - least):
        # Older reports have no interval for steps, so assume the largest possible variance.
        variance = max(0, (value - least) * (most - value))
        margin = 1.96 * math.sqrt(variance / report["episodes"])
        low, high = value - margin, value + margin
    else:
        return IntervalEstimate(float(value), share=measure == "success")
    return IntervalEstimate.within(value, max(low, least), min(high, most), measure == "success")


def estimate_of(cell: Cell, condition: str = "normal") -> IntervalEstimate | None:
    """The row's score under a condition, or "greedy". It is None if that was not played."""
    measure, reports = measure_of(cell), reports_of(cell)
    runs = [
        over_episodes(score, report, measure)
        for report in reports
        if (score := (report["conditions"] | {"greedy": report.get("greedy")}).get(condition))
    ]
    least, most = span_of(reports[0], measure)
    if measure == "return":
        most = min(most, cell.get("highest_return", most))
    return IntervalEstimate.of_runs(runs, (least, most)) if runs else None


def delivered(scores: Sequence[Mapping[str, Any]]) -> IntervalEstimate | None:
    """The mean number of cars delivered. Success alone would favour cars that never move."""
    counts = [score.get("metrics", {}).get("delivered") for score in scores]
    return None if None in counts else IntervalEstimate(float(np.mean(counts)))


def normal_scores(cell: Cell) -> list[dict[str, Any]]:
    """Each seed's score with its messages intact."""
    return [report["conditions"]["normal"] for report in reports_of(cell)]


def aids_of(cell: Cell) -> dict[str, list[str]]:
    """The general and the task-specific aids. Older results do not tell them apart."""
    if isinstance(stored := cell.get("aids"), dict):
        return stored
    if not references_in(cell["recipe"]):  # parsing a recipe runs the modules that it names
        with suppress(ValueError):
            return parse_recipe(cell["recipe"], "a stored row").aids_by_kind()
    return {"general": ["not recorded"], "task_specific": ["not recorded"]}


def verdicts(reports: Sequence[StoredReport]) -> str:
    found = [report["verdict"] for report in reports if report["verdict"]]
    found += ["diverged" for report in reports if report.get("diverged")]
    return ", ".join(f"{found.count(name)} {name}" for name in sorted(set(found)))


def with_caveats(cells: Mapping[str, Cell]) -> dict[str, Cell]:
    """Add each row's `caveats`, which are warnings that every output prints with its score."""
    caveats: dict[str, list[str]] = {name: [] for name in cells}
    trained_by = defaultdict(list)
    for name, cell in cells.items():
        reports = reports_of(cell)
        diverged = sum(bool(report.get("diverged")) for report in reports)
        stopped = sum(bool(each.get("unfinished") or each.get("diverged")) for each in reports)
        if stopped:
            why = f" ({diverged} diverged)" if diverged else ""
            caveats[name].append(f"{name}: {stopped} of {len(reports)} runs are unfinished{why}.")
        for report in reports:
            if report.get("weights_sha256") and not report.get("diverged"):
                trained_by[report["weights_sha256"]].append(name)
    # Only training can show that a setting has no effect, such as a limit that is never reached.
    for group in dict.fromkeys(tuple(names) for names in trained_by.values() if len(names) > 1):
        rows = list(dict.fromkeys(group))
        what = "These rows trained the same weights, so their settings made no difference"
        if len(rows) == 1:
            what = "Seeds of this row trained the same weights"
        for name in rows:
            caveats[name].append(f"{what}: {'; '.join(rows)}.")
    return {name: cell | {"caveats": caveats[name]} for name, cell in cells.items()}


def caveats_of(cells: Iterable[Cell]) -> list[str]:
    return list(dict.fromkeys(text for cell in cells for text in cell.get("caveats", ())))


def tests_of(cell: Cell) -> list[tuple[dict[str, Any], Cell]]:
    """The settings of each test, with the row as it was evaluated under them."""
    return [
        (
            tests[0]["settings"],
            cell | {"runs": [run | test for run, test in zip(cell["runs"], tests, strict=True)]},
        )
        for tests in zip(*(run.get("tests", ()) for run in cell["runs"]), strict=True)
    ]


def name_of(settings: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={value}" for key, value in settings.items())
