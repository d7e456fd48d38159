"""A finished sweep as data, as a table and as learning curves."""

import io
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from gridcomm.baselines.run import EVALUATION_FILE, Metrics, read_metrics
from gridcomm.baselines.sweeps.plan import Job
from gridcomm.common import files
from gridcomm.evaluation.conditions import CONDITIONS
from gridcomm.evaluation.statistics import mean_interval

SWEEP_FORMAT = 1
_CURVE_POINTS = 50
_POOLED_POINTS = 12

Cell = dict[str, Any]


def write_summary(jobs: Sequence[Job], out: Path) -> dict[str, Any]:
    cells: dict[str, Cell] = {}
    for job in jobs:
        recipe = job.recipe.model_dump(exclude={"seed", "about"})
        cell = cells.setdefault(job.cell, {"recipe": recipe, "runs": []})
        cell["runs"].append(_run(job, out / job.folder))
    results = {"format": SWEEP_FORMAT, "cells": cells}
    files.write_json(out / "results.json", results, indent=None)
    files.write_bytes(out / "table.md", table(cells).encode())
    files.write_bytes(out / "curves.png", curves(cells))
    return results


def measure_of(cell: Cell) -> str:
    has_success = cell["runs"][0]["evaluation"]["conditions"]["normal"]["success"] is not None
    return "success" if has_success else "return"


def over_seeds(values: Sequence[float], measure: str) -> str:
    """The mean, and half the width of its 95% interval (Student's t); success in percent."""
    scale, digits = (100, 1) if measure == "success" else (1, 2)
    scaled = scale * np.array(values)
    if len(values) == 1:
        return f"{scaled[0]:.{digits}f}"
    return f"{scaled.mean():.{digits}f} ± {mean_interval(scaled)[1] - scaled.mean():.{digits}f}"


def table(cells: dict[str, Cell]) -> str:
    """Markdown: each condition's score over the seeds, and the seeds' verdicts."""
    rows = [["run", "seeds", "steps", "measure", *CONDITIONS, "greedy", "verdicts"]]
    rows.append(["---"] * len(rows[0]))
    for name, cell in cells.items():
        measure, reports = measure_of(cell), [run["evaluation"] for run in cell["runs"]]
        scores = [report["conditions"] | {"greedy": report["greedy"]} for report in reports]
        rows.append(
            [
                re.sub(r"([\\|<>`*\[\]&])", r"\\\1", " ".join(name.split())),
                str(len(reports)),
                f"{np.mean([run['steps'] for run in cell['runs']]):,.0f}",
                "success, %" if measure == "success" else measure,
                *(
                    over_seeds([score[column][measure] for score in scores], measure)
                    if scores[0].get(column)
                    else ""
                    for column in (*CONDITIONS, "greedy")
                ),
                verdicts(reports),
            ]
        )
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def verdicts(reports: Sequence[dict[str, Any]]) -> str:
    found = [report["verdict"] for report in reports if report["verdict"]]
    found += ["diverged" for report in reports if report.get("diverged")]
    return ", ".join(f"{found.count(name)} {name}" for name in sorted(set(found)))


def curves(cells: dict[str, Cell]) -> bytes:
    """A PNG with one panel for each task: the mean over seeds in training, and its 95% interval."""
    panels: dict[str, dict[str, Cell]] = {}
    for name, cell in cells.items():
        report = cell["runs"][0]["evaluation"]
        size = report["options"].get("size")
        task = re.sub(r"-\d+x\d+", "", report["task"])  # a preset's size may have been changed
        panels.setdefault(task + (f", size {size}" if size else ""), {})[name] = cell
    columns = min(len(panels), 2)
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(6 * columns, 4.5 * rows), layout="constrained")
    for index, (title, members) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, index, title=title, xlabel="environment steps")
        for line, (name, cell) in enumerate(members.items()):
            _draw(axes, name.replace("$", r"\$"), cell, ["-", "--", ":"][line // 10 % 3])
        axes.grid(alpha=0.3)
        if axes.lines:
            axes.legend(fontsize="small", ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.15))
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=90)
    return image.getvalue()


def _draw(axes: Any, label: str, cell: Cell, style: str) -> None:
    measure = measure_of(cell)
    logged = [run["curve"] for run in cell["runs"] if run["curve"]["steps"]]
    if not logged:
        return
    start = max(curve["steps"][0] for curve in logged)
    steps = np.linspace(start, max(curve["steps"][-1] for curve in logged), _CURVE_POINTS)
    values = np.array([np.interp(steps, curve["steps"], curve[measure]) for curve in logged])
    (line,) = axes.plot(steps, values.mean(0), style, label=label)
    if len(values) > 1:
        bounds = np.array([mean_interval(column) for column in values.T]).T
        bounds = bounds.clip(0, 1) if measure == "success" else bounds
        axes.fill_between(steps, *bounds, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set_ylabel(f"{measure} in training")


def curve_of(rows: list[Metrics], measure: str) -> dict[str, list[float]]:
    """A run's learning curve. Rows of success are pooled by their counts of episodes.

    Time-outs come in waves, since a batch starts together. Between two waves only wins end, so a
    plain mean of rows would overstate success.
    """
    steps, values = (np.array([row[name] for row in rows]) for name in ("steps", measure))
    if rows and measure == "success":
        counts = np.diff([row["episodes"] for row in rows], prepend=0).clip(1)
        window = np.ceil(_POOLED_POINTS * steps / steps[-1])
        pools = [window == index for index in np.unique(window)]
        values = np.array([np.average(values[pool], weights=counts[pool]) for pool in pools])
        steps = np.array([steps[pool][-1] for pool in pools])
    return {"steps": steps.tolist(), measure: values.round(4).tolist()}


def _run(job: Job, folder: Path) -> dict[str, Any]:
    report, rows = files.read_json(folder / EVALUATION_FILE), read_metrics(folder)
    measure = measure_of({"runs": [{"evaluation": report}]})
    return {
        "seed": job.recipe.seed,
        "steps": rows[-1]["steps"] if rows else 0,
        "cpu_seconds": round(rows[-1]["cpu_seconds"], 1) if rows else 0,
        "curve": curve_of([row for row in rows if measure in row], measure),
        "evaluation": report,
    }
