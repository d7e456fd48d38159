"""A sweep's rows arranged as tasks by methods, with each task's references."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from gridcomm.baselines.runs.sweeps import table
from gridcomm.baselines.runs.sweeps.table import Cell
from gridcomm.evaluation.export.estimates import IntervalEstimate

Grid: TypeAlias = dict[str, dict[str, Cell]]
"""The rows by task, then by method. Each has the extra key `name`, which is its row's name."""

_METHOD_OPTIONS = ("channel", "frame_stack")


class Labels:
    """Replaces whole words in a name, such as an agent or a setting's key, by the user's labels."""

    def __init__(self, labels: Mapping[str, str] | None = None) -> None:
        self.labels = dict(labels or {})
        longest_first = sorted(self.labels, key=len, reverse=True)
        self.pattern = rf"(?<![^\s=])(?:{'|'.join(map(re.escape, longest_first))})(?![^\s=,])"

    def __call__(self, name: str) -> str:
        return re.sub(self.pattern, lambda found: self.labels.get(found[0], ""), name)


class References:
    """One task's `silent` script, any other silent scripts, silent `ceiling` and `oracle`."""

    def __init__(self, cells: Iterable[Cell]) -> None:
        cells = list(cells)
        measure = table.measure_of(cells[0])
        reports = [report for cell in cells for report in table.reports_of(cell)]
        self.estimates: dict[str, IntervalEstimate] = {}
        self.cars: dict[str, IntervalEstimate | None] = {}
        # The report with the most episodes comes last, so its figures are kept.
        for report in sorted(reports, key=lambda report: report.get("episodes", 0)):
            for name, score in report["references"].items():
                if name != "random" and score[measure] is not None:
                    self.estimates[name] = table.over_episodes(score, report, measure)
                    self.cars[name] = table.delivered([score])
        key = {"success": "silent_ceiling", "return": "silent_return_ceiling"}.get(measure, "")
        ceilings: list[Any] = [table.reports_of(cell)[0].get(key) for cell in cells]
        if None not in ceilings:
            self._add_ceiling(float(max(ceilings)), share=measure == "success")
        shown = self.estimates.keys() & {"silent", "ceiling", "oracle"}
        self.levels = {name: self.estimates[name].value for name in shown}
        """The values that a figure draws as lines."""

    def _add_ceiling(self, ceiling: float, share: bool) -> None:
        self.estimates["ceiling"] = IntervalEstimate(ceiling, share=share)
        if silent := self.estimates.get("silent"):  # any excess is sampling error
            low, high = (x if x is None else min(x, ceiling) for x in (silent.low, silent.high))
            self.estimates["silent"] = IntervalEstimate(
                min(silent.value, ceiling), low, high, share
            )


def grid_of(cells: Mapping[str, Cell], ignoring: Collection[str] = ()) -> Grid:
    """A task is named by its id, and by the options in which the sweep's rows differ on it."""
    by_id: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    ignored = {*_METHOD_OPTIONS, *ignoring}
    for name, cell in cells.items():
        report = cell["runs"][0]["evaluation"]
        options = {key: x for key, x in report["options"].items() if key not in ignored}
        task = re.sub(r"-v0$", "", report["task"] or cell["recipe"]["task"])
        # The size in an id such as Forced-6x6 may have been overridden.
        if re.search(r"-\d+x\d+", task) and "size" in report["options"]:
            task = re.sub(r"-\d+x\d+", "", task)
            if "size" in options:
                task += " {0}×{0}".format(options.pop("size"))
        by_id[task][name] = options
    rows: dict[str, list[str]] = defaultdict(list)
    for task, members in by_id.items():
        first = next(iter(members.values()))
        varied = [key for key in first if any(x.get(key) != first[key] for x in members.values())]
        for name, options in members.items():
            rows[", ".join([task, *(f"{key}={options.get(key)}" for key in varied)])].append(name)
    return {
        task: {
            method: cells[name] | {"name": name}
            for method, name in zip(_method_names(names, cells), names, strict=True)
        }
        for task, names in rows.items()
    }


def methods_of(grid: Grid) -> list[str]:
    return list(dict.fromkeys(method for row in grid.values() for method in row))


def cells_in(grid: Grid) -> list[Cell]:
    return [cell for row in grid.values() for cell in row.values()]


def tested_grid(grid: Grid) -> Grid:
    """Each test of a task as a task of its own."""
    tested: Grid = {}
    for task, row in grid.items():
        for method, cell in row.items():
            for settings, under in table.tests_of(cell):
                tested.setdefault(f"{task}, {table.name_of(settings)}", {})[method] = under
    return tested


def _method_names(names: Sequence[str], cells: Mapping[str, Cell]) -> Sequence[str]:
    """The names of one task's rows, without the prefix and the words that they all share."""
    if len(names) == 1:
        recipe = cells[names[0]]["recipe"]
        return [recipe.get("agent", {}).get("kind", recipe["algorithm"])]
    parts = zip(
        *(re.findall(r"[^- ]*[- ]", name.partition("=")[0]) for name in names), strict=False
    )
    alike = itertools.takewhile(lambda each: len({part[:-1] for part in each}) == 1, parts)
    start = sum(len(each[0]) for each in alike)  # such as "forced-10-"
    words = [name[start:].split() for name in names]
    shared = set(words[0]).intersection(*words)
    short = [
        " ".join(re.sub(r"^(agent\.)?kind=", "", word) for word in each if word not in shared)
        for each in words
    ]
    return short if all(short) and len(set(short)) == len(names) else names
