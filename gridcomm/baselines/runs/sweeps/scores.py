"""A sweep's tables for a paper."""

import itertools
from collections.abc import Iterable, Mapping

import numpy as np

from gridcomm.baselines.runs.sweeps import table
from gridcomm.baselines.runs.sweeps.grid import (
    Grid,
    Labels,
    cells_in,
    methods_of,
    reference_estimates,
    reference_scores,
    references,
)
from gridcomm.baselines.runs.sweeps.table import Cell, estimate_of, measure_of, reports_of
from gridcomm.evaluation.conditions import CONDITIONS
from gridcomm.evaluation.export.improvement import improvement
from gridcomm.evaluation.export.tables import Marked, Table, Value

REFERENCE_NAMES = {"silent": "silent script", "ceiling": "silent ceiling", "oracle": "oracle"}

_HEADINGS = [
    *("row", "measure", "seeds", "training_steps", *CONDITIONS),
    *("silent_script", "silent_ceiling", "oracle", "channel_ceiling", "cars_delivered"),
    *("verdicts", "caveats", "general_aids", "task_specific_aids"),
]
_BOLD = "Bold marks the best mean, which may be within the error of others."
_VERDICT_MARKS = "A superscript counts the seeds whose verdict is used or certified."
_IMPROVEMENT = """\
The probability that a seed of `method` beats one of `against`, averaged over the tasks that both
have, with a 95% bootstrap interval. `p` is that of a two-sided permutation test, uncorrected."""


def every_score(grid: Grid, label: Labels, of_tests: bool = False) -> Table:
    """A row for each task and method, with every condition, the references and the aids.

    With `of_tests`, it has a row for each test instead, and a column for each tested setting.
    """
    found = [
        (task, method, *test)
        for task, row in grid.items()
        for method, cell in row.items()
        for test in (table.tests_of(cell) if of_tests else [({}, cell)])
    ]
    keys = list(dict.fromkeys(key for _, _, settings, _ in found for key in settings))
    rows = []
    for task, method, settings, cell in found:
        values = [settings.get(key) for key in keys]
        values = [x if x is None or type(x) in (int, float) else str(x) for x in values]
        same_task = [cell] if of_tests else grid[task].values()
        rows.append([label(task), label(method), *values, *_columns(cell, same_task)])
    return Table(["task", "method", *keys, *_HEADINGS], rows)


def tested_grid(grid: Grid) -> Grid:
    """Each test of a task as a task of its own."""
    tested: Grid = {}
    for task, row in grid.items():
        for method, cell in row.items():
            for settings, under in table.tests_of(cell):
                tested.setdefault(f"{task}, {table.name_of(settings)}", {})[method] = under
    return tested


def main_scores(grid: Grid, label: Labels) -> Table:
    """A row for each method and each reference, and a column for each task."""
    methods = methods_of(grid)
    found = {task: reference_estimates(row.values()) for task, row in grid.items()}
    keys = dict.fromkeys(key for each in found.values() for key in each)
    others = sorted(keys, key=lambda key: (key == "oracle", key == "ceiling"))
    titles = [REFERENCE_NAMES.get(key, f"silent script, {key}") for key in others]
    # A label for the method "silent" is not meant for the silent script.
    names = [*map(label, methods), *(label.labels.get(title, title) for title in titles)]
    alone = len(grid) == 1
    columns: list[tuple[str, list[Value]]] = []
    for task, row in grid.items():
        measure = table.MEASURE_NAMES[measure_of(next(iter(row.values())))]
        scores = _marked_scores(row, count_verdicts=not alone)
        values: list[Value] = [*map(scores.get, methods), *map(found[task].get, others)]
        columns.append((f"{label(task)}\n{measure}", values))
        if any(
            cars := [table.delivered_by(row[each]) if each in row else None for each in methods]
        ):
            scripts = reference_scores(row.values())
            cars += [
                table.delivered([scripts[key][0]]) if key in scripts else None for key in others
            ]
            columns.append((f"{label(task)}\ncars delivered ↑", [*cars]))
        if alone:
            words = [table.verdicts(reports_of(row[method])) for method in methods]
            columns.append(("verdicts", [*words, *[None] * len(others)]))
    footnotes = [_BOLD] if alone else [_BOLD, _VERDICT_MARKS]
    footnotes += table.footnotes_of(cells_in(grid))
    note = "\n".join([table.INTERVALS, *_aids_used(grid, label)])
    rows = [[name, *(values[index] for _, values in columns)] for index, name in enumerate(names)]
    return Table(["", *(heading for heading, _ in columns)], rows, note, footnotes, [len(methods)])


def improvements(grid: Grid, label: Labels) -> Table:
    """Each pair of methods that share a task, with the better one first."""
    rows: list[list[Value]] = []
    notes = []
    for pair in itertools.combinations(methods_of(grid), 2):
        if shared := [row for row in grid.values() if row.keys() >= {*pair}]:
            first, second = ([_higher_is_better(row[method]) for row in shared] for method in pair)
            found = improvement(first, second)
            if found.probability.value < 0.5:
                pair, found = pair[::-1], improvement(second, first)
            notes.append(
                " ".join(table.caveats_of(row[method] for row in shared for method in pair))
            )
            probability = Marked(found.probability, mark=table.CAVEAT_MARK if notes[-1] else "")
            rows.append([*map(label, pair), len(shared), probability, found.p_value])
    footnotes = table.footnotes_of(cells_in(grid))
    headings = ["method", "against", "tasks", "probability", "p"]
    return Table(headings, rows, _IMPROVEMENT, footnotes, row_notes=notes)


def _columns(cell: Cell, same_task: Iterable[Cell]) -> list[Value]:
    cars = table.delivered_by(cell)
    return [
        *(cell["name"], measure_of(cell), len(cell["runs"]), table.mean_steps(cell)),
        *(estimate_of(cell, condition) for condition in CONDITIONS),
        *references(same_task).values(),
        reports_of(cell)[0].get("channel_ceiling"),
        cars.value if cars else None,
        table.verdicts(reports_of(cell)),
        " ".join(table.caveats_of([cell])),
        *table.named_aids(cell),
    ]


def _marked_scores(row: Mapping[str, Cell], count_verdicts: bool) -> dict[str, Marked]:
    """Each method's score. The best is bold, as is any that rounds to the same figure."""

    def printed(method: str) -> str:
        return str(estimate_of(row[method])).partition(" ")[0]

    best = max(row, key=lambda method: _higher_is_better(row[method]).mean())
    scores = {}
    for method, cell in row.items():
        found = [report["verdict"] for report in reports_of(cell) if report["verdict"]]
        talks = "cut" in reports_of(cell)[0]["conditions"]
        used = sum(verdict in ("used", "certified") for verdict in found)
        mark = f"{used}/{len(cell['runs'])}" if count_verdicts and talks else ""
        if "leak" in found:
            mark += " leak"
        if cell.get("caveats"):
            mark += table.CAVEAT_MARK
        is_best = len(row) > 1 and printed(method) == printed(best)
        scores[method] = Marked(estimate_of(cell), is_best, mark)
    return scores


def _aids_used(grid: Grid, label: Labels) -> list[str]:
    users: dict[str, dict[str, list[str]]] = {}
    for task, row in grid.items():
        for method, cell in row.items():
            aids = "General aids: {}. Task-specific aids: {}.".format(*table.named_aids(cell))
            users.setdefault(aids, {}).setdefault(label(method), []).append(label(task))
    sentences = []
    for aids, used in users.items():
        where = (
            method if len(tasks) == len(grid) else f"{method} on {', '.join(tasks)}"
            for method, tasks in used.items()
        )
        sentences.append(f"{aids} For {'; '.join(where)}.")
    return sentences


def _higher_is_better(cell: Cell) -> np.ndarray:
    measure = measure_of(cell)
    scores = np.array([report["conditions"]["normal"][measure] for report in reports_of(cell)])
    return -scores if measure == "steps" else scores
