"""A sweep's tables: its own table.md, and those for a paper."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from gridcomm.baselines.runs.sweeps import table
from gridcomm.baselines.runs.sweeps.grid import Grid, Labels, References, cells_in, methods_of
from gridcomm.baselines.runs.sweeps.table import Cell, estimate_of, measure_of, reports_of
from gridcomm.evaluation.conditions import CONDITIONS
from gridcomm.evaluation.export.estimates import IntervalEstimate
from gridcomm.evaluation.export.improvement import improvement
from gridcomm.evaluation.export.tables import Marked, Table, Value

REFERENCE_NAMES = {"silent": "silent script", "ceiling": "silent ceiling", "oracle": "oracle"}

_MEASURE_NAMES = {"success": "success ↑", "return": "return ↑", "steps": "episode length ↓"}
_CAVEAT_MARK = "†"
_BOLD = "Bold marks the best mean, which may be within the error of others."
_VERDICT_MARKS = "A superscript counts the seeds whose verdict is used or certified."
_IMPROVEMENT = """\
The probability that a seed of `method` beats one of `against`, averaged over the tasks that both
have, with a 95% bootstrap interval. `p` is that of a two-sided permutation test, uncorrected."""


def markdown(cells: Mapping[str, Cell]) -> str:
    """The sweep's table.md: each condition's score over the seeds, and the seeds' verdicts."""
    rows, tests = [], []
    for name, cell in cells.items():
        title = Marked(name, mark=_CAVEAT_MARK if cell.get("caveats") else "")
        measure, (general, task_specific) = _MEASURE_NAMES[measure_of(cell)], _aids(cell)
        sent = [score.get("send_rate") for score in table.normal_scores(cell)]
        row: dict[str, Value] = {
            "run": title,
            "seeds": len(cell["runs"]),
            "steps": _mean_steps(cell),
            "measure": measure,
            **{condition: estimate_of(cell, condition) for condition in (*CONDITIONS, "greedy")},
            "verdicts": table.verdicts(reports_of(cell)),
            "sent": None if None in sent else IntervalEstimate(np.array(sent).mean(), share=True),
            "general aids": general,
            "task-specific aids": task_specific,
        }
        rows.append(row | {"cars delivered": cars} if (cars := _cars(cell)) else row)
        for settings, tested in table.tests_of(cell):
            row = {"run": title, "test": table.name_of(settings), "measure": measure}
            row |= {condition: estimate_of(tested, condition) for condition in ("normal", "cut")}
            tests.append(row | {"verdicts": table.verdicts(reports_of(tested))})
    text = _table(rows, table.INTERVALS, _footnotes(cells.values())).markdown()
    return f"{text}\n{_table(tests).markdown()}" if tests else text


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
    keys = dict.fromkeys(key for _, _, settings, _ in found for key in settings)
    rows = []
    for task, method, settings, cell in found:
        values = {key: x if type(x) in (int, float) else str(x) for key, x in settings.items()}
        same_task = [cell] if of_tests else grid[task].values()
        names = {"task": label(task), "method": label(method)}
        rows.append(names | keys | values | _columns(cell, References(same_task)))
    return _table(rows)


def main_scores(grid: Grid, label: Labels) -> Table:
    """A row for each method and each reference, and a column for each task."""
    methods = methods_of(grid)
    references = {task: References(row.values()) for task, row in grid.items()}
    keys = dict.fromkeys(key for each in references.values() for key in each.estimates)
    others = sorted(keys, key=lambda key: (key == "oracle", key == "ceiling"))
    titles = [REFERENCE_NAMES.get(key, f"silent script, {key}") for key in others]
    # Only a whole title is relabelled, since a label for the method "silent" is not the script's.
    names = [*map(label, methods), *(label.labels.get(title, title) for title in titles)]
    columns: list[tuple[str, Mapping[str, Value], Mapping[str, Value]]] = []
    for task, row in grid.items():
        measure = _MEASURE_NAMES[measure_of(next(iter(row.values())))]
        scores = _marked_scores(row, count_verdicts=len(grid) > 1)
        columns.append((f"{label(task)}\n{measure}", scores, references[task].estimates))
        cars = {method: _cars(cell) for method, cell in row.items()}
        if any(cars.values()):
            columns.append((f"{label(task)}\ncars delivered ↑", cars, references[task].cars))
        if len(grid) == 1:
            words = {method: table.verdicts(reports_of(cell)) for method, cell in row.items()}
            columns.append(("verdicts", words, {}))
    values = [[*map(ours.get, methods), *map(theirs.get, others)] for _, ours, theirs in columns]
    return Table(
        headings=["", *(heading for heading, _, _ in columns)],
        rows=list(zip(names, *values, strict=True)),
        note="\n".join([table.INTERVALS, *_aids_used(grid, label)]),
        footnotes=[
            _BOLD,
            *([_VERDICT_MARKS] if len(grid) > 1 else []),
            *_footnotes(cells_in(grid)),
        ],
        rules=[len(methods)],
    )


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
            caveats = table.caveats_of(row[method] for row in shared for method in pair)
            probability = Marked(found.probability, mark=_CAVEAT_MARK if caveats else "")
            rows.append([*map(label, pair), len(shared), probability, found.p_value])
            notes.append(" ".join(caveats))
    headings = ["method", "against", "tasks", "probability", "p"]
    return Table(headings, rows, _IMPROVEMENT, _footnotes(cells_in(grid)), row_notes=notes)


def _table(rows: list[dict[str, Value]], note: str = "", footnotes: Sequence[str] = ()) -> Table:
    headings = list(dict.fromkeys(heading for row in rows for heading in row))
    return Table(headings, [[*map(row.get, headings)] for row in rows], note, footnotes)


def _columns(cell: Cell, references: References) -> dict[str, Value]:
    cars, (general, task_specific) = _cars(cell), _aids(cell)
    return {
        "row": cell["name"],
        "measure": measure_of(cell),
        "seeds": len(cell["runs"]),
        "training_steps": _mean_steps(cell),
        **{condition: estimate_of(cell, condition) for condition in CONDITIONS},
        **{name.replace(" ", "_"): references.levels.get(x) for x, name in REFERENCE_NAMES.items()},
        "channel_ceiling": reports_of(cell)[0].get("channel_ceiling"),
        "cars_delivered": cars.value if cars else None,
        "verdicts": table.verdicts(reports_of(cell)),
        "caveats": " ".join(table.caveats_of([cell])),
        "general_aids": general,
        "task_specific_aids": task_specific,
    }


def _marked_scores(row: Mapping[str, Cell], count_verdicts: bool) -> dict[str, Marked]:
    """Each method's score. The best is bold, as is any that rounds to the same figure."""
    printed = {method: str(estimate_of(cell)).partition(" ")[0] for method, cell in row.items()}
    best = max(row, key=lambda method: _higher_is_better(row[method]).mean())
    scores = {}
    for method, cell in row.items():
        found = [report["verdict"] for report in reports_of(cell)]
        talks = "cut" in reports_of(cell)[0]["conditions"]
        used = sum(verdict in ("used", "certified") for verdict in found)
        mark = f"{used}/{len(found)}" if count_verdicts and talks else ""
        if "leak" in found:
            mark += " leak"
        if cell.get("caveats"):
            mark += _CAVEAT_MARK
        is_best = len(row) > 1 and printed[method] == printed[best]
        scores[method] = Marked(estimate_of(cell), is_best, mark)
    return scores


def _aids_used(grid: Grid, label: Labels) -> list[str]:
    """A sentence for each set of aids, which names the methods that trained with it."""
    users: dict[str, dict[str, list[str]]] = {}
    for task, row in grid.items():
        for method, cell in row.items():
            aids = "General aids: {}. Task-specific aids: {}.".format(*_aids(cell))
            users.setdefault(aids, {}).setdefault(label(method), []).append(label(task))
    sentences = []
    for aids, used in users.items():
        where = (
            method if len(tasks) == len(grid) else f"{method} on {', '.join(tasks)}"
            for method, tasks in used.items()
        )
        sentences.append(f"{aids} For {'; '.join(where)}.")
    return sentences


def _aids(cell: Cell) -> list[str]:
    aids = table.aids_of(cell)
    return [", ".join(aids[kind]) or "none" for kind in ("general", "task_specific")]


def _cars(cell: Cell) -> IntervalEstimate | None:
    return table.delivered(table.normal_scores(cell))


def _mean_steps(cell: Cell) -> int:
    return round(np.mean([run["steps"] for run in cell["runs"]]))


def _footnotes(cells: Iterable[Cell]) -> list[str]:
    return [f"{_CAVEAT_MARK} {text}" for text in table.caveats_of(cells)]


def _higher_is_better(cell: Cell) -> np.ndarray:
    measure = measure_of(cell)
    scores = np.array([score[measure] for score in table.normal_scores(cell)])
    return -scores if measure == "steps" else scores
