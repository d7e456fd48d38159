"""The tables of the recipe `default`."""

from gridcomm.baselines.runs.sweeps.table import measure_of, median_run
from gridcomm.common import shipped
from scripts.tables._markdown import table
from scripts.tables.baselines import (
    cells,
    judged,
    seed_columns,
    table_with_aids,
)


def recipe():
    text = shipped.recipes()["default"].read_text("utf-8")
    lines = text[text.index("[agent]") :].splitlines()
    return "\n".join(["```toml", *(line for line in lines if '"auto"' not in line), "```"])


def _cars(cell):
    report = median_run(cell)["evaluation"]
    ours, oracle = report["conditions"]["normal"], report["references"].get("oracle")
    if "delivered" not in ours["metrics"]:
        return ""
    return f"{ours['metrics']['delivered'] / oracle['metrics']['delivered']:.0%}"


def scores(*sweeps):
    found, rows = cells(*sweeps), []
    score = "median seed" if any(len(cell["runs"]) > 1 for cell in found.values()) else "score"
    for name, cell in found.items():
        kind, measure = cell["recipe"]["agent"]["kind"], measure_of(cell)
        if cell["recipe"]["task"] == "Navigate-v0":  # nearly every episode is won
            measure = "steps"
        row = {"task": f"`{name.split()[0]}`", "agent": f"`{kind.rpartition('.')[2]}`"}
        row |= {"steps": f"{cell['recipe']['steps'] / 1e6:g}M", "measure": measure}
        middle, others = seed_columns(cell, measure, median_by=measure).values()
        row |= {score: middle, "other seeds": others}
        rows.append(row | {"verdict": judged(cell) or "–", "cars": _cars(cell)})
    headings = [heading for heading in rows[0] if any(row[heading] for row in rows)]
    rows = [[row[heading] for heading in headings] for row in rows]
    return table_with_aids(headings, rows, found.values())


def parts():
    """Each task's first row in the sweep is the whole recipe."""
    whole, rows = {}, []
    for name, cell in cells("one-recipe-parts").items():
        task, change = name.split()
        score = seed_columns(cell)["median seed"].replace("*", "")
        if task in whole:
            rows.append([f"`{change}`", f"`{task}`", whole[task], score])
        whole.setdefault(task, score)
    return table(["change", "task", "whole recipe", "with the change"], rows)


TABLES = {
    "one-recipe": recipe,
    "one-recipe-scores": lambda: scores("one-recipe", "one-recipe-hard"),
    "one-recipe-parts": parts,
    "one-recipe-once": lambda: scores("one-recipe-once"),
}
