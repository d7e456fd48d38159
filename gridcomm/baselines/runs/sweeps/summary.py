"""A finished sweep's three files: its results, its table and its curves."""

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gridcomm.baselines.runs.checkpoint import load_checkpoint
from gridcomm.baselines.runs.logs import LOGGED_AS, learning_curve, read_metrics
from gridcomm.baselines.runs.run_directory import read_evaluation
from gridcomm.baselines.runs.sweeps import ablations, plots
from gridcomm.baselines.runs.sweeps.grid import Labels, grid_of, methods_of, tested_grid
from gridcomm.baselines.runs.sweeps.plan import PlannedRun
from gridcomm.baselines.runs.sweeps.scores import REFERENCE_NAMES, markdown
from gridcomm.baselines.runs.sweeps.table import Cell, measure_of, with_caveats
from gridcomm.common import checks, files, manifest
from gridcomm.evaluation.export import figures

SWEEP_FORMAT = 1
RESULTS_FILE, TABLE_FILE, CURVES_FILE = "results.json", "table.md", "curves.png"

_LARGEST_RESULTS = 1024 * files.MEBIBYTE


def write_summary(
    planned: Sequence[PlannedRun], labels: Mapping[str, str], out: Path
) -> dict[str, Any]:
    cells: dict[str, Cell] = {}
    for run in planned:
        recipe, aids = run.recipe.model_dump(exclude={"seed", "about"}), run.recipe.aids_by_kind()
        cell = cells.setdefault(run.row, {"recipe": recipe, "aids": aids, "runs": []})
        if run.recipe.config().rules.judged_by_steps:
            cell["judged_by_steps"] = True
        if math.isfinite(highest := run.recipe.config().rules.highest_return):
            cell["highest_return"] = highest
        cell["runs"].append(_results_of(run, out / run.folder, cell))
    cells = with_caveats(cells)
    results = {"format": SWEEP_FORMAT, "labels": dict(labels), "cells": cells}
    contents = {
        RESULTS_FILE: (json.dumps(results, allow_nan=False) + "\n").encode(),
        TABLE_FILE: markdown(cells).encode(),
        CURVES_FILE: figures.render(plots.curves(grid_of(cells), Labels(labels)), "png"),
    }
    manifest.write(out, contents, older=_has_older_results(out))
    return results


def check_summary(planned: Sequence[PlannedRun], labels: Mapping[str, str], out: Path) -> None:
    """Refuse now what `write_summary` or `export` would refuse after the training."""
    manifest.check(out, [RESULTS_FILE, TABLE_FILE, CURVES_FILE], older=_has_older_results(out))
    cells = {}  # stand-ins for the results, with enough to name the tasks and the methods
    for run in {run.row: run for run in planned}.values() if labels else ():
        config = run.recipe.config().without_aids()
        report = {"task": config.task.id, "options": config.options()}
        tests = [{"settings": settings} for settings in run.tests]
        runs = [{"evaluation": report, "tests": tests}]
        cells[run.row] = {"recipe": run.recipe.model_dump(), "runs": runs}
    check_labels(labels, cells)


def check_labels(labels: Mapping[str, str], cells: Mapping[str, Cell]) -> None:
    """Each label must rename something, and no two methods or tasks may end with the same label."""
    grid = grid_of(cells)
    tasks, methods = [*grid, *tested_grid(grid)], methods_of(grid)
    kinds = [cell["recipe"].get("agent", {}).get("kind", "") for cell in cells.values()]
    names = [*tasks, *methods, *kinds, *cells, *REFERENCE_NAMES.values()]
    words = {word for name in names for word in name.replace("=", " ").split()}
    for key, text in labels.items():
        if not text.strip():
            raise ValueError(f"the label of {key!r} is empty")
        if not any(Labels({key: "\0"})(name) != name for name in names):
            checks.one_of("name to label", key, sorted({*tasks, *methods, *words}))
    label = Labels(labels)
    for group in (tasks, methods):
        for first, second in itertools.combinations(group, 2) if labels else ():
            if label(first) == label(second):
                raise ValueError(
                    f"{first!r} and {second!r} would both be labelled {label(first)!r}"
                )


def stored_results(path: Path) -> dict[str, Any] | None:
    """A sweep's results, or None if the file is anything else."""
    try:
        results = files.read_json(path, _LARGEST_RESULTS)
        version, cells = results["format"], results["cells"]
        if not (cells and all({"recipe", "runs"} <= cell.keys() for cell in cells.values())):
            return None
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
    files.check_format(path, version, SWEEP_FORMAT)
    return results


def _has_older_results(out: Path) -> bool:
    """Whether an earlier version, which kept no manifest, finished a sweep here."""
    return not (out / manifest.MANIFEST_FILE).exists() and bool(stored_results(out / RESULTS_FILE))


def _results_of(run: PlannedRun, folder: Path, cell: Cell) -> dict[str, Any]:
    report, rows = read_evaluation(folder, run.recipe), read_metrics(folder)
    metric = LOGGED_AS[measure_of(cell | {"runs": [{"evaluation": report}]})]
    steps = load_checkpoint(folder).steps
    cpu_seconds = rows[-1].get("cpu_seconds") if rows else (None if steps else 0)
    results: dict[str, Any] = {
        "seed": run.recipe.seed,
        "steps": steps,
        "cpu_seconds": cpu_seconds and round(cpu_seconds, 1),
        "curve": learning_curve(rows, metric),
        "evaluation": report,
    }
    if report and run.tests:
        found = ablations.find_tests(folder, run.recipe, run.tests, report)
        results["tests"] = [
            {"settings": settings, "evaluation": tested}
            for settings, tested in zip(run.tests, found, strict=True)
        ]
    return results
