"""A finished sweep's figures and tables for a paper, from its results alone."""

import os
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from gridcomm.baselines.runs.sweeps import plots, scores
from gridcomm.baselines.runs.sweeps.grid import Labels, grid_of, methods_of, tested_grid
from gridcomm.baselines.runs.sweeps.summary import RESULTS_FILE, check_labels, stored_results
from gridcomm.baselines.runs.sweeps.table import Cell, with_caveats
from gridcomm.common import checks
from gridcomm.evaluation.export import figures, folder, panels
from gridcomm.evaluation.export.tables import Table


def export(
    sweep: str | os.PathLike[str],
    out: str | os.PathLike[str],
    format: str = "pdf",
    labels: Mapping[str, str] | None = None,
) -> list[Path]:
    """Write a finished sweep's figures, and its tables as CSV and LaTeX. Returns their paths.

    Args:
        sweep: A sweep's directory, or its `results.json`.
        out: The directory to write in. A file that gridcomm did not write, or that was edited
            since, is never replaced.
        format: Of the figures: "pdf", "svg" or "png".
        labels: What to print for methods, tasks and settings, such as {"ldc": "LDC (ours)"}.
            They add to the sweep file's own `labels`.
    """
    checks.one_of("figure format", format, figures.FORMATS)
    path = Path(sweep, RESULTS_FILE) if Path(sweep).is_dir() else Path(sweep)
    if not (results := stored_results(path)):
        raise ValueError(f"{path} is not the results of a finished sweep")
    try:
        cells = with_caveats(results["cells"])
        label = {**results.get("labels", {}), **(labels or {})}
        check_labels(label, cells)
        contents = _contents(cells, Labels(label), format)
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is damaged ({error!r}): run the sweep again") from error
    return folder.write(Path(out), contents)


def _contents(cells: Mapping[str, Cell], label: Labels, format: str) -> dict[str, Figure | Table]:
    grid = grid_of(cells)
    if (count := len(methods_of(grid))) > panels.MAX_METHODS:
        limit = panels.MAX_METHODS
        raise ValueError(f"the sweep compares {count:,} methods, past the limit of {limit}")
    drawn = plots.all_figures(cells, label)
    compared = scores.improvements(grid, label)
    contents: dict[str, Figure | Table] = {f"{name}.{format}": drawn[name] for name in drawn}
    contents |= {
        "scores.csv": scores.every_score(grid, label),
        "scores.tex": scores.main_scores(grid, label),
        "improvement.csv": compared,
        "improvement.tex": compared,
    }
    if tested := tested_grid(grid):
        contents["tests.csv"] = scores.every_score(grid, label, of_tests=True)
        contents["tests.tex"] = scores.main_scores(tested, label)
    return contents
