"""Figures with a panel for each task. A method has the same style in every panel."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from gridcomm.evaluation.export import figures
from gridcomm.evaluation.export.estimates import IntervalEstimate

Style: TypeAlias = dict[str, Any]
Curve: TypeAlias = tuple[Sequence[float], Sequence[float]]
"""One seed's environment steps, and its score at each."""

MAX_METHODS = 64
"""The most that fit in a legend."""

_LONGEST_LABEL = 70
_DASHES, _MARKERS, _COLORS = ("-", "--", ":"), "osD^vPX", 10
_CURVE_POINTS = 50


class Panel(NamedTuple):
    measure: str
    """One of "success", "return" and "steps"."""
    methods: Mapping[str, Any]
    """What to draw for each method, by its label."""
    references: Mapping[str, float | None] = {}
    """The levels `silent`, `ceiling` and `oracle`."""
    span: tuple[float, float] = (-math.inf, math.inf)
    """The least and the most that the measure can be."""


def curves(panels: Mapping[str, Panel], note: str) -> Figure:
    """Learning curves: the mean over seeds, and its interval. A method is a list of `Curve`s."""
    return draw_panels(panels, _draw_curves, note)


def scores(panels: Mapping[str, Panel], note: str) -> Figure:
    """A point and its interval for each method, which is an `IntervalEstimate`."""
    return draw_panels(panels, _draw_scores, note)


def draw_panels(
    panels: Mapping[str, Panel], draw: Callable[[Axes, Panel, Mapping[str, Style]], None], note: str
) -> Figure:
    """Call `draw` for each panel, by its title, and put one legend under them all."""
    methods = dict.fromkeys(method for panel in panels.values() for method in panel.methods)
    styles: dict[str, Style] = {
        method: {
            "color": f"C{index % _COLORS}",
            "linestyle": _DASHES[index // _COLORS % len(_DASHES)],
            "marker": _MARKERS[index % len(_MARKERS)],
            "markersize": 4,
        }
        for index, method in enumerate(methods)
    }
    legend: dict[str, Any] = {}
    for number, (method, style) in enumerate([*styles.items()][:MAX_METHODS], 1):
        fallback = f"method {number}"
        name = figures.label(method, fallback) if len(method) <= _LONGEST_LABEL else fallback
        legend[name] = Line2D([], [], **style)
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows, width = math.ceil(len(panels) / columns), 5.5 if columns == 1 else 7
    across = max(1, min(5, int(12 * width / (7 + max(14, *map(len, legend))))))
    caption = textwrap.wrap(figures.label(note, ""), int(15 * width))
    below = 0.3 + 0.15 * len(caption) + 0.2 * math.ceil((len(legend) + 3) / across)
    figure = figures.new(width, rows * (3.2 - 0.4 * columns) + below)
    references: dict[str, Any] = {}
    for index, (title, panel) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, index)
        wrapped = textwrap.fill(figures.label(title, f"task {index}"), 78 // columns)
        axes.set_title(wrapped, size="small")
        axes.tick_params(labelsize="small")
        draw(axes, panel, {method: styles[method] for method in styles if method in panel.methods})
        figures.reference_lines(axes, **panel.references)
        figures.measure_axis(axes, panel.measure)
        axes.yaxis.label.set_fontsize("small")
        lines, names = axes.get_legend_handles_labels()
        references |= dict(zip(names, lines, strict=True))
    figure.legend(
        [*legend.values(), *references.values()],
        [*legend, *references],
        loc="outside lower center",
        ncols=across,
        frameon=False,
        fontsize="small",
        title="\n".join(caption),
        title_fontsize="small",
    )
    return figure


def _draw_curves(axes: Axes, panel: Panel, styles: Mapping[str, Style]) -> None:
    axes.set_xlabel("environment steps", size="small")
    axes.xaxis.set(major_locator=MaxNLocator(4), major_formatter=EngFormatter(sep=""))
    alpha = min(0.15, 0.7 / len(styles))  # many bands must not hide the curves
    for index, (method, style) in enumerate(styles.items()):
        logged = [(steps, values) for steps, values in panel.methods[method] if len(steps)]
        if not logged:
            continue
        start, end = (max(steps[place] for steps, _ in logged) for place in (0, -1))
        grid = np.linspace(start, end, _CURVE_POINTS)
        seeds = np.array([np.interp(grid, *curve) for curve in logged])
        axes.plot(grid, seeds.mean(0), markevery=(2 * index % 16, 16), linewidth=1.2, **style)
        if len(seeds) > 1:
            share = panel.measure == "success"
            bounds = np.array(
                [IntervalEstimate.over_seeds(column, share)[1:3] for column in seeds.T]
            )
            low, high = bounds.clip(*panel.span).T
            # A band of few seeds can be far wider than the curves, so it does not set the scale.
            limits = axes.dataLim.frozen()
            axes.fill_between(grid, low, high, color=style["color"], alpha=alpha, lw=0)
            axes.dataLim.set(limits)


def _draw_scores(axes: Axes, panel: Panel, styles: Mapping[str, Style]) -> None:
    for x, (method, style) in enumerate(styles.items()):
        figures.point(axes, x, panel.methods[method], **style)
    axes.set(xticks=[], xlim=(-0.6, len(styles) - 0.4))
