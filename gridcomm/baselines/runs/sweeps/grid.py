"""A sweep's rows arranged as tasks by methods, with each task's references."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from gridcomm.baselines.runs.sweeps.table import Cell, Report, measure_of, over_episodes, reports_of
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


def reference_scores(cells: Iterable[Cell]) -> dict[str, tuple[dict[str, Any], Report]]:
    """The silent scripts' and the oracle's scores, each with the largest report that has it."""
    reports = [report for cell in cells for report in reports_of(cell)]
    return {
        name: (report["references"][name], report)
        for report in sorted(reports, key=lambda report: report.get("episodes", 0))
        for name in report["references"]
        if name != "random"
    }


def reference_estimates(cells: Iterable[Cell]) -> dict[str, IntervalEstimate]:
    """The task's references: `silent`, any other silent scripts, `ceiling` and `oracle`."""
    cells = list(cells)
    measure = measure_of(cells[0])
    found = {
        name: over_episodes(score, report, measure)
        for name, (score, report) in reference_scores(cells).items()
        if score[measure] is not None
    }
    key = {"success": "silent_ceiling", "return": "silent_return_ceiling"}.get(measure, "")
    ceilings: list[Any] = [reports_of(cell)[0].get(key) for cell in cells]
    if None not in ceilings:
        ceiling = float(max(ceilings))
        found["ceiling"] = IntervalEstimate(ceiling, share=measure == "success")
        if silent := found.get("silent"):  # any excess over a proven bound is sampling error
            low, high = (x if x is None else min(x, ceiling) for x in (silent.low, silent.high))
            found["silent"] = IntervalEstimate(min(silent.value, ceiling), low, high, silent.share)
    return found


def references(cells: Iterable[Cell]) -> dict[str, float | None]:
    found = reference_estimates(cells)
    return {
        key: found[key].value if key in found else None for key in ("silent", "ceiling", "oracle")
    }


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
