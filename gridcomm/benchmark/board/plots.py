"""The board's plots: learning curves, and score against one property of the channel."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gridcomm.benchmark.scoring.standings import Standing, is_valid
from gridcomm.benchmark.suites.suite import load_suite
from gridcomm.evaluation.export import panels

_CURVES_NOTE = (
    "Means over seeds in training, with approximate 95% intervals (Student's t). "
    "Horizontal lines are the suite's references."
)

_CHANNEL_NOTE = "Interquartile means over training seeds, with approximate 95% intervals."
_FAULTS = {
    "noise": "noise: the probability that a symbol changes",
    "drop": "drop: the probability that a message is lost",
    "delay": "delay in steps",
}


def learning_curves(standings: Sequence[Standing]) -> Figure:
    """A panel for each task that has a curve, with a line for each entry."""
    suite, found = standings[0].suite, {}
    for task, listed in suite.tasks.items():
        methods = {}
        for standing in standings:
            if curves := [record.curve for record in standing.records([task]) if record.curve]:
                methods[standing.submission.name] = [(each.steps, each.values) for each in curves]
        if methods:
            anchor = suite.anchor(task)
            # Training logs success alone, which is not on the scale of success × a count.
            levels = {} if listed.metric else {"silent": anchor.silent}
            if not listed.metric and listed.top == "oracle":
                levels["oracle"] = anchor.oracle
            found[task] = panels.Panel(listed.measure, methods, levels, listed.measure_range)
    return panels.curves(found, _CURVES_NOTE) if found else Figure()


def scores_by_channel(standings: Sequence[Standing]) -> Figure:
    """Suite 1's scores against each field of the channel that it varies."""
    found = {}
    for field, title in ({"bits": "bits a step"} | _FAULTS).items():
        lines = {each.submission.name: line for each in standings if (line := _line(each, field))}
        if lines:
            found[title] = panels.Panel("score", lines, {"silent": 0, "oracle": 1})
    return panels.draw_panels(found, _draw_lines, _CHANNEL_NOTE) if found else Figure()


def tasks_along(field: str) -> dict[float, str]:
    """Suite 1's tasks by their value of the field, leaving out those with another fault."""
    suite = load_suite(1)
    tasks = suite.tracks[_track_of(field)].tasks
    channels = {task: suite.tasks[task].config().channel for task in tasks}
    return {
        getattr(channel, field): task
        for task, channel in channels.items()
        if not any(getattr(channel, fault) for fault in _FAULTS.keys() - {field})
    }


def _track_of(field: str) -> str:
    return "faults" if field in _FAULTS else "bandwidth"


def _line(standing: Standing, field: str) -> list[tuple[float | None, ...]]:
    """The field's value, the score and its interval, for each task without a leak."""
    return [
        (x, *score[:3])
        for x, task in sorted(tasks_along(field).items())
        if _track_of(field) in standing.submission.tracks
        and all(map(is_valid, standing.finished(task)))
        and (score := standing.task_score(task))
    ]


def _draw_lines(axes: Axes, panel: panels.Panel, styles: Mapping[str, panels.Style]) -> None:
    for name, style in styles.items():
        x, score, low, high = np.array(panel.methods[name]).T
        axes.plot(x, score, linewidth=1.2, **style)
        axes.fill_between(x, low, high, color=style["color"], alpha=0.2, linewidth=0)
    axes.set_xticks(sorted({point[0] for line in panel.methods.values() for point in line}))
