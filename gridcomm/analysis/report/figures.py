"""What `explain` found, as figures for a paper. Each is None if its method did not run."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gridcomm.analysis.recording.moves import are_choices
from gridcomm.analysis.report.findings import FEW_LINKS, Findings
from gridcomm.common.arrays import Array
from gridcomm.evaluation.export import figures
from gridcomm.evaluation.export.estimates import success_and_return

_BLUE, _GREY = "#1c64d8", "#8a93a5"
_WIDTH, _ROW = 5.5, 0.19
_MOST_FACTS = 10
_MOST_INPUTS = 8


def conditions(found: Findings) -> Figure | None:
    """Success under each condition, or return if the task has a ceiling on it or no success."""
    if not (report := found.evaluation):
        return None
    by_return = (
        report.silent_return_ceiling is not None or report.conditions["normal"].success is None
    )
    figure = figures.new(_WIDTH, 2.8)
    axes, index = figure.subplots(), 1 if by_return else 0
    for place, score in enumerate(report.conditions.values()):
        if estimate := success_and_return(score)[index]:
            figures.point(axes, place, estimate, color=_BLUE)
    levels = {
        name: score.mean_return if by_return else score.success
        for name, score in report.references.items()
        if name in figures.REFERENCES
    }
    ceiling = report.silent_return_ceiling if by_return else report.silent_ceiling
    figures.reference_lines(axes, ceiling=ceiling, **levels)
    figures.measure_axis(axes, "return" if by_return else "success")
    axes.set_xticks(range(len(report.conditions)), list(report.conditions))
    axes.set(xlabel="condition", xlim=(-0.5, len(report.conditions) - 0.5))
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def information(found: Findings) -> Figure | None:
    """Each component's bits above the null, for the facts with the most bits."""
    parts = [part for part in found.components if part.component.sender in found.in_detail]
    if not parts:
        return None
    known = [part.meaning.information for part in parts]
    facts = list(dict.fromkeys(fact for each in known for fact in each))
    bits = np.array([[each[f].excess if f in each else 0 for f in facts] for each in known])
    shown = np.sort(np.argsort(-bits.max(axis=0), kind="stable")[:_MOST_FACTS])
    rows, columns = [part.component.name for part in parts], [facts[index] for index in shown]
    return _heat_map(bits[:, shown], rows, columns, "bits above the null")


def interventions(found: Findings) -> Figure | None:
    if not (effects := [*found.groups, *found.swaps]):
        return None
    figure = figures.new(_WIDTH + 1, 1.1 + _ROW * len(effects))
    moves, returns = figure.subplots(1, 2, sharey=True)
    for row, effect in enumerate(effects):
        colour, label = (_BLUE, "heeded") if effect.heeded else (_GREY, "not heeded")
        moves.barh(row, effect.move_change, color=colour)
        returns.plot(effect.return_loss_ci, [row, row], color=colour)
        returns.plot(effect.return_loss, row, "o", color=colour, markersize=4, label=label)
    returns.axvline(0, color="0.3", linewidth=0.8)
    returns.set_xlabel("return lost (95%)")
    moves.set_yticks(range(len(effects)), _labels([each.name for each in effects]), fontsize=8)
    moves.set(ylim=(len(effects) - 0.5, -0.5), xlim=(0, None), xlabel="change of force")
    if are_choices(found.recording.layout.moves):
        moves.set_xlabel("moves changed")
        moves.xaxis.set_major_formatter(PercentFormatter(1))
        moves.locator_params("x", nbins=4)
    handles = dict(zip(*returns.get_legend_handles_labels()[::-1], strict=True))
    figure.legend(handles.values(), handles, loc="outside upper right", ncols=2, frameon=False)
    return figure


def attribution(found: Findings) -> Figure | None:
    """The inputs with the largest shares, for each agent and baseline."""
    if not found.attribution:
        return None
    agents = list(dict.fromkeys(each.agent for each in found.attribution))
    baselines = list(dict.fromkeys(each.baseline for each in found.attribution))
    figure = figures.new(_WIDTH + 1, 0.4 + len(agents) * (0.7 + _ROW * _MOST_INPUTS))
    grid = figure.subplots(len(agents), len(baselines), sharex=True, squeeze=False)
    for each in found.attribution:
        axes = grid[agents.index(each.agent), baselines.index(each.baseline)]
        top = np.argsort(-each.shares, kind="stable")[:_MOST_INPUTS][::-1]
        axes.barh(
            range(len(top)), each.shares[top], color=np.where(each.is_message[top], _BLUE, _GREY)
        )
        axes.set_yticks(range(len(top)), _labels([each.inputs[i] for i in top]), fontsize=8)
        title = f"{each.agent}, {each.baseline} baseline\nmessages: {each.message_share:.0%}"
        axes.set_title(title, fontsize=9)
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.supxlabel("share of the attribution (messages in blue)", fontsize=10)
    return figure


def graph(found: Findings) -> Figure | None:
    """The first few links that beat the placebo, which the page also shows first."""
    if not (found.graph and (links := found.graph.beyond_placebo[:FEW_LINKS])):
        return None
    sources, targets = sorted({x.source for x in links}), sorted({x.target for x in links})
    figure = figures.new(_WIDTH, 0.6 + 0.3 * max(len(sources), len(targets)))
    axes, heights = figure.subplots(), {}
    for x, side, align in [(0, sources, "right"), (1, targets, "left")]:
        for row, name in enumerate(_labels([each.name for each in side])):
            heights[x, side[row]] = y = 1 - (row + 0.5) / len(side)
            axes.text(x, y, name, ha=align, va="center", fontsize=9)
    for link in links:
        arrow = {
            "arrowstyle": "-|>" if link.lag else "-",
            "connectionstyle": f"arc3,rad={0.08 * max(0, link.lag - 1)}",
            "linewidth": 0.5 + 4 * link.strength,
            "color": f"C{link.lag}",
        }
        ends = (0.98, heights[1, link.target]), (0.02, heights[0, link.source])
        axes.annotate("", *ends, arrowprops=arrow)
    for lag in sorted({link.lag for link in links}):
        axes.plot([], color=f"C{lag}", label=f"lag {lag}")
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def attention(found: Findings) -> Figure | None:
    if not found.attention:
        return None
    seats = [f"agent_{seat}" for seat in range(len(found.attention.weight))]
    senders = [f"from {seat}" for seat in seats]
    return _heat_map(found.attention.weight, seats, senders, "mean weight")


def _heat_map(values: Array, rows: Sequence[str], columns: Sequence[str], unit: str) -> Figure:
    figure = figures.new(_WIDTH, 1.5 + _ROW * max(len(rows), 4))
    axes = figure.subplots()
    most = max(0.1, np.nanmax(values))
    cells = axes.pcolormesh(np.ma.masked_invalid(values), cmap="Blues", vmin=0, vmax=most)
    axes.set_yticks(np.arange(len(rows)) + 0.5, _labels(rows), fontsize=8)
    axes.set_xticks(
        np.arange(len(columns)) + 0.5,
        _labels(columns),
        fontsize=8,
        ha="right",
        rotation=40,
        rotation_mode="anchor",
    )
    axes.invert_yaxis()
    figure.colorbar(cells, label=unit)
    return figure


def _labels(names: Sequence[str]) -> list[str]:
    """A long name would squeeze the plot out of the figure, so its middle is cut out."""
    short = [name if len(name) <= 44 else f"{name[:21]}…{name[-22:]}" for name in names]
    return [figures.label(name, f"number {place}") for place, name in enumerate(short, 1)]


FIGURES: dict[str, Callable[[Findings], Figure | None]] = {
    each.__name__: each
    for each in (conditions, information, interventions, attribution, graph, attention)
}
