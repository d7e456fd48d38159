"""The picture of a cross-play matrix."""

import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gridcomm.common.arrays import Array
from gridcomm.evaluation.export import figures
from gridcomm.evaluation.export.estimates import IntervalEstimate

_MOST_ANNOTATED = 8


def heat_map(
    matrix: Array,
    *,
    teams: Sequence[str],
    measure: str,
    summary: Mapping[str, IntervalEstimate],
    levels: Mapping[str, float | None],
    captions: Sequence[str],
) -> Figure:
    """The matrix, beside a plot of self-play and cross-play. Brighter is better."""
    count, share = len(matrix), measure == "success"
    names = [
        figures.label(name if len(name) <= 24 else f"…{name[-23:]}", f"team {index}")
        for index, name in enumerate(teams)
    ]
    margin = 0.05 * max(map(len, names))
    title = [line for each in captions for line in textwrap.wrap(figures.label(each, ""), 100)]
    height = 2.95 + 0.15 * len(title) + margin + 0.08 * max(count - _MOST_ANNOTATED, 0)
    figure = figures.new(7, height)
    left, right = figure.subplots(1, 2, width_ratios=[2.2 + count / 12, 1])
    # The references set the scale too, so that slight differences do not look large.
    span = [0, 1] if share else [*matrix.flat, *(x for x in levels.values() if x is not None)]
    colors = "viridis_r" if measure == "steps" else "viridis"
    mesh = left.pcolormesh(matrix, cmap=colors, vmin=min(span), vmax=max(span))
    figure.colorbar(mesh, format=PercentFormatter(1) if share else None)
    size, ticks = "small" if count <= 16 else "x-small", np.arange(count) + 0.5
    left.set_xticks(ticks, names, size=size, rotation=45, ha="right", rotation_mode="anchor")
    left.set_yticks(ticks, names, size=size)
    left.set(xlabel="team in the other seats", ylabel="team in seat 0", ylim=(count, 0))
    for (row, column), value in np.ndenumerate(matrix) if count <= _MOST_ANNOTATED else ():
        ink = "black" if mesh.cmap(mesh.norm(value))[1] > 0.6 else "white"
        text = f"{100 * value:.{int(count < 6)}f}" if share else f"{value:.3g}"
        left.text(column + 0.5, row + 0.5, text, color=ink, ha="center", va="center", size="small")

    for x, part in enumerate(("self_play", "cross_play")):
        figures.point(right, x, summary[part], color="C0")
    right.set_xticks([0, 1], ["self-\nplay", "cross-\nplay"])
    right.set_xlim(-0.6, 1.6)
    figures.reference_lines(right, **levels)
    figures.measure_axis(right, measure)
    if any(level is not None for level in levels.values()):
        figure.legend(loc="outside lower right", ncols=3, frameon=False, fontsize="small")
    figure.suptitle("\n".join(title), size="small")
    return figure
