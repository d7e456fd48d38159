"""The tables of trained teams, and what every table of a sweep's results shares."""

import math
from pathlib import Path

from gridcomm.baselines.runs.sweeps.table import aids_of, measure_of, median_run, verdicts
from gridcomm.common import files
from scripts.tables._markdown import table

RESULTS = Path(__file__).resolve().parents[2] / "baselines" / "results"
AIDS = ["general aids", "task-specific aids"]


def cells(*sweeps):
    return {
        name: cell
        for sweep in sweeps
        for name, cell in files.read_json(RESULTS / f"{sweep}.json")["cells"].items()
    }


def shipped_run(cell):
    return next(run for run in cell["runs"] if run["seed"] == cell["shipped_seed"])


def normal(run):
    """A run's score with its messages, on fresh episodes if it has been played on those."""
    return run.get("fresh", run["evaluation"]["conditions"]["normal"])


def talks(cell):
    return "cut" in cell["runs"][0]["evaluation"]["conditions"]


def number(value, measure, towards=round):
    scale, digits = {"success": (100, 1), "steps": (1, 1), "return": (1, 2)}[measure]
    rounded = towards(round(scale * 10**digits * value, 6)) / 10**digits
    return f"{rounded:.{digits}f}".replace("-", "−")


def interval(score, measure):
    """In brackets, and rounded outwards. A report has none for its steps."""
    if not (ends := score.get(f"{measure}_ci")):
        return ""
    dash = " to " if ends[0] < 0 else "–"
    return f" ({number(ends[0], measure, math.floor)}{dash}{number(ends[1], measure, math.ceil)})"


def seed_columns(cell, measure=None, median_by=None):
    """The median seed's score with its interval, and the other seeds' scores."""
    measure, middle = measure or measure_of(cell), median_run(cell, median_by)
    score, others = normal(middle), [run for run in cell["runs"] if run is not middle]
    return {
        "median seed": f"**{number(score[measure], measure)}**{interval(score, measure)}",
        "other seeds": ", ".join(number(normal(run)[measure], measure) for run in others),
    }


def _named(aids):
    return ", ".join(f"`{name}`" for name in aids) or "none"


def aid_columns(cell):
    """A row's general aids, and its task-specific ones."""
    return [_named(names) for names in aids_of(cell).values()]


def table_with_aids(header, rows, row_cells):
    """The aids that rows share stand once beneath the table, and the others in columns."""
    notes, talking = [], [talks(cell) for cell in row_cells]
    for heading, lists in zip(
        AIDS, zip(*(aids_of(cell).values() for cell in row_cells), strict=True), strict=True
    ):
        users = {name: [name in each for each in lists] for each in lists for name in each}
        everywhere = [name for name in users if all(users[name])]
        talkers = [name for name in users if users[name] == talking and not all(talking)]
        others = [[name for name in each if name not in everywhere + talkers] for each in lists]
        if everywhere:
            notes.append(f"{heading.capitalize()} in every row: {_named(everywhere)}.")
        if talkers:
            notes.append(f"{heading.capitalize()} in every row with messages: {_named(talkers)}.")
        if not users:
            notes.append(f"There are no {heading}.")
        if any(others):
            header = [*header, "other " * bool(everywhere or talkers) + heading]
            rows = [[*row, _named(each)] for row, each in zip(rows, others, strict=True)]
    return f"{table(header, rows)}\n\n{' '.join(notes)}".strip()


def judged(cell):
    """The seeds' verdicts, which are counted only if they differ."""
    return verdicts([run["evaluation"] for run in cell["runs"]]).removeprefix(
        f"{len(cell['runs'])} "
    )


def shipped_teams(found, columns):
    """A row for each team: its name, `columns(cell)`, what it cost to train, and its aids."""
    rows = []
    for name, cell in found.items():
        cost = f"{cell['recipe']['steps'] / 1e6:g}M, {shipped_run(cell)['cpu_seconds']:.0f} s"
        rows.append({"team": f"`{name}`", **columns(cell), "training": cost})
    return table_with_aids(rows[0], [row.values() for row in rows], found.values())


def trained(*sweeps):
    found = cells(*sweeps)
    return f"{shipped_teams(found, seed_columns)} {_all_verdicts(found)}"


def _all_verdicts(found):
    reports = [run["evaluation"] for cell in found.values() for run in cell["runs"]]
    return f"Verdicts over all seeds: {verdicts(reports)}."


def searchers():
    def columns(cell):
        success = number(normal(median_run(cell))["success"], "success")
        steps, others = seed_columns(cell, "steps").values()
        return {"success": success, "mean steps": steps, "other seeds": others}

    found = dict(sorted(cells("navigate", "paper").items()))
    return f"{shipped_teams(found, columns)} {_all_verdicts(found)}"


def steps_saved():
    found = cells("navigate", "navigate-control")

    def saved(kind):
        runs = [run["fresh"] for run in found[f"navigate-15-{kind}"]["runs"]]
        low, high = sorted(runs, key=lambda run: run["steps"])[len(runs) // 2]["saved_ci"]
        low, high, word = (low, high, "fewer") if low + high > 0 else (-high, -low, "more")
        return f"{(low + high) / 2:.1%} {word} ({100 * low:.1f}–{100 * high:.1f})"

    script = found["navigate-15-ldc"]["runs"][0]["fresh"]["silent_script_steps"]
    return (
        f"On Navigate 15×15 the best silent team is the silent script, with {script:.1f} steps. "
        f"On the same episodes LDC takes {saved('ldc')}, and Intention {saved('intention')}. "
        f"LDC's recipe without a channel takes {saved('control')}."
    )


def headlines():
    found = cells("unaided", "narrow", "field-best")
    names = ["forced-10-unaided", "forced-10-1-bit", "traffic-medium-tarmac", "traffic-hard-tarmac"]
    rows = []
    for name in names:
        run = shipped_run(found[name])
        report = run["evaluation"]
        scores = [run["fresh"], report["conditions"]["cut"], report["references"]["silent"]]
        shares = [f"{score['success']:.1%}" for score in scores]
        cost = f"{run['cpu_seconds']:.0f} s"
        rows.append([f"`{name}`", *shares, report["verdict"], cost, *aid_columns(found[name])])
    header = ["team", "success", "messages cut", "silent script", "verdict", "training", *AIDS]
    return table(header, rows)


TABLES = {
    "headlines": headlines,
    "unaided": lambda: trained("unaided"),
    "forced-aided": lambda: trained("forced", "sparse", "narrow"),
    "searchers": searchers,
    "steps-saved": steps_saved,
}
