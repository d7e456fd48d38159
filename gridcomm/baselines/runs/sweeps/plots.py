"""A sweep's figures: learning curves, and scores by method or against a numeric setting."""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullLocator

from gridcomm.baselines.runs.logs import LOGGED_AS
from gridcomm.baselines.runs.sweeps import table
from gridcomm.baselines.runs.sweeps.grid import Grid, Labels, References, cells_in, grid_of
from gridcomm.baselines.runs.sweeps.table import Cell, estimate_of, measure_of, reports_of
from gridcomm.evaluation.export import figures, panels
from gridcomm.evaluation.export.panels import Panel, Style

Line: TypeAlias = dict[float | None, Cell]
"""A method's rows by the setting's value. That is None for a row without the setting."""
Lines: TypeAlias = dict[str, dict[str, Line]]
"""By task, then by method."""

_NUMERIC = re.compile(r"(?<!\S)([\w.]+)=(-?\d+\.?\d*(?:e[-+]?\d+)?)(?!\S)")
_LOG_SCALE_FROM = 16  # the ratio of the largest value to the smallest
_MOST_TICKS = 8
_MOST_CAVEATS = 3
_CURVES_NOTE = (
    "Means over seeds in training, with its aids on, and approximate 95% intervals (Student's t). "
    "Horizontal lines are from the evaluation."
)


def all_figures(cells: Mapping[str, Cell], label: Labels) -> dict[str, Figure]:
    """Every figure, by its file name without the suffix."""
    grid = grid_of(cells)
    drawn = {"curves": curves(grid, label)}
    for key, lines in varied_lines(cells).items():
        name = f"scores-{_slug(key)}" if "scores" in drawn else "scores"
        drawn[name] = line_figure(lines, label(key), label)
    if "scores" not in drawn:
        caption = _caption(table.INTERVALS, cells_in(grid))
        drawn["scores"] = panels.scores(_panels(grid, label, estimate_of), caption)
    for key, lines in tested_lines(grid).items():
        drawn[f"tests-{_slug(key)}"] = line_figure(lines, f"{label(key)} in evaluation", label)
    return drawn


def curves(grid: Grid, label: Labels) -> Figure:
    def curves_of(cell: Cell) -> list[panels.Curve]:
        metric = LOGGED_AS[measure_of(cell)]
        return [(run["curve"]["steps"], run["curve"][metric]) for run in cell["runs"]]

    return panels.curves(_panels(grid, label, curves_of), _caption(_CURVES_NOTE, cells_in(grid)))


def varied_lines(cells: Mapping[str, Cell]) -> dict[str, Lines]:
    """The lines for each numeric setting that has several values in `vary`."""
    values = defaultdict(set)
    for name in cells:
        for key, value in _NUMERIC.findall(name):
            values[key].add(float(value))
    return {key: _lines_over(key, cells) for key in values if len(values[key]) > 1}


def tested_lines(grid: Grid) -> dict[str, Lines]:
    """The lines for each numeric setting that has several values in `test`."""
    found: dict[str, Any] = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))
    for task, row in grid.items():
        for method, cell in row.items():
            for settings, tested in table.tests_of(cell):
                for key, x in settings.items():
                    if type(x) in (int, float):
                        others = {f"test.{k}": v for k, v in settings.items() if k != key}
                        found[key][task][f"{method} {table.name_of(others)}".strip()][x] = tested
    return {
        key: lines
        for key, lines in found.items()
        if any(len(line) > 1 for row in lines.values() for line in row.values())
    }


def line_figure(lines: Lines, axis: str, label: Labels) -> Figure:
    drawn = {}
    for task, row in lines.items():
        first = next(cell for line in row.values() for cell in line.values())
        drawn[label(task)] = Panel(measure_of(first), {label(name): row[name] for name in row})
    cells = [cell for row in lines.values() for line in row.values() for cell in line.values()]
    draw = functools.partial(_draw, figures.label(axis, "the setting"))
    return panels.draw_panels(drawn, draw, _caption(table.INTERVALS, cells))


def _panels(grid: Grid, label: Labels, shown: Callable[[Cell], Any]) -> dict[str, Panel]:
    found = {}
    for task, row in grid.items():
        first = next(iter(row.values()))
        methods = {label(method): shown(cell) for method, cell in row.items()}
        panel = Panel(measure_of(first), methods, References(row.values()).levels)
        if panel.measure != "return":  # shaping can take a return in training out of its range
            panel = panel._replace(span=table.span_of(reports_of(first)[0], panel.measure))
        found[label(task)] = panel
    return found


def _caption(note: str, cells: Iterable[Cell]) -> str:
    """A figure has room for only a few caveats, and its font may lack the letters of a name."""
    caveats = table.caveats_of(cells)
    if len(caveats) > _MOST_CAVEATS or not all(figures.label(text, "") for text in caveats):
        caveats = ["Some rows are unfinished or trained the same weights: see the table."]
    return " ".join([note, *caveats])


def _slug(key: str) -> str:
    """A results file may come from anyone, so its keys must not name another folder."""
    return re.sub(r"\W+", "-", key)


def _lines_over(key: str, cells: Mapping[str, Cell]) -> Lines:
    lines: dict[str, Line] = defaultdict(dict)
    for name, cell in cells.items():
        if value := dict(_NUMERIC.findall(name)).get(key):
            words = [word for word in name.split() if word != f"{key}={value}"]
            lines[" ".join(words)][float(value)] = cell
        else:  # the row does not vary it, but its task may have that option
            own = _options(cell).get(key.removeprefix("options."))
            lines[name][own if type(own) in (int, float) else None] = cell
    # Some options follow the setting, as `max_steps` follows `size`. They must not split a panel.
    firsts = {name: next(iter(line.values())) for name, line in lines.items()}
    covarying = {
        option
        for name, line in lines.items()
        for cell in line.values()
        for option, value in _options(cell).items()
        if value != _options(firsts[name]).get(option)
    }
    return {
        task: {method: lines[cell["name"]] for method, cell in row.items()}
        for task, row in grid_of(firsts, covarying).items()
    }


def _options(cell: Cell) -> dict[str, Any]:
    return reports_of(cell)[0]["options"]


def _draw(axis: str, axes: Axes, panel: Panel, styles: Mapping[str, Style]) -> None:
    lines: list[Line] = list(panel.methods.values())
    values = sorted({x for line in lines for x in line if x is not None})
    for method, style in styles.items():
        line = panel.methods[method]
        if None in line:  # the setting does not apply, so its score holds everywhere
            line = dict.fromkeys(values or [0, 1], line[None]) | line
        xs = sorted(x for x in line if x is not None)
        means, lows, highs = np.array([(estimate_of(line[x]) or ())[:3] for x in xs], float).T
        axes.plot(xs, means, linewidth=1.2, zorder=3, **style)
        axes.vlines(xs, lows, highs, color=style["color"], linewidth=1, alpha=0.7)
    _draw_references(axes, lines, values or [0, 1], panel.measure)
    axes.set_xlabel(axis, size="small")
    if len(values) > 2 and 0 < _LOG_SCALE_FROM * values[0] <= values[-1]:
        axes.set_xscale("log")
        axes.xaxis.set(minor_locator=NullLocator(), major_formatter=FormatStrFormatter("%g"))
    axes.set_xticks(values[:: math.ceil(len(values) / _MOST_TICKS) or 1])


def _draw_references(axes: Axes, lines: list[Line], values: list[float], measure: str) -> None:
    levels = []
    for x in values:
        cells = [line.get(x) or line[None] for line in lines if x in line or None in line]
        # Where the lines have different channels, the widest one's ceiling bounds them all.
        ceilings: list[Any] = [reports_of(cell)[0].get("channel_ceiling") for cell in cells]
        levels.append(References(cells).levels)
        if measure == "success" and None not in ceilings:
            levels[-1]["channel_ceiling"] = max(ceilings)
    for key, (name, linestyle, color) in figures.REFERENCES.items():
        ys = np.array([level.get(key) for level in levels], float)
        if np.isnan(ys).all() or (key == "channel_ceiling" and (ys == 1).all()):
            continue
        axes.plot(values, ys, linestyle=linestyle, color=color, linewidth=1, label=name, zorder=1)
