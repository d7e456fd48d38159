"""The tables of the field's agents on the field's tasks."""

from functools import partial

from gridcomm.baselines.agents import KINDS
from gridcomm.baselines.runs.sweeps.table import aids_of, measure_of
from scripts.tables._markdown import table
from scripts.tables.baselines import (
    cells,
    judged,
    median_run,
    normal,
    seed_columns,
    shipped_teams,
    talks,
)
from scripts.tables.published import AGENTS, NOTHING, figure, published

GAMES = {
    "SwitchRiddle-v0": "Switch Riddle",
    "Referential-v0": "Referential",
    "SpeakerListener-v0": "Speaker-Listener",
}


def task_of(cell):
    return cell["recipe"]["task"]


def kind_of(cell):
    return cell["recipe"]["agent"]["kind"]


def trained_silent(task):
    """The audit's column."""
    for cell in cells("field").values():
        if task_of(cell) == task and kind_of(cell) == "silent":
            return figure(task, normal(median_run(cell))[measure_of(cell)])
    return NOTHING


def _title(cell):
    return GAMES.get(task_of(cell)) or task_of(cell).split("-")[-2]


def _scores(cell):
    return seed_columns(cell) | {"verdict": judged(cell) or NOTHING}


def _delivered(cell):
    cars = normal(median_run(cell))["metrics"].get("delivered")
    return f"{cars:.1f}" if cars else NOTHING


def _row(name, cell):
    task, kind = task_of(cell), kind_of(cell)
    variant = "".join(f", {word.replace('-', ' ')}" for word in name.split()[1:-1])
    row = {"agent": f"`{kind}`{variant}", **_scores(cell)}
    if task not in GAMES:
        theirs = published(kind, named=False, but="own return")  # our CommNet has the team's
        row["published"] = NOTHING if variant else theirs(task)
    return row


def _aids(found):
    """Each aid is used by all agents with messages, or else on one task or by one agent."""
    talkers = {(_title(cell), f"`{kind_of(cell)}`"): cell for cell in found if talks(cell)}
    users = {}
    for pair, cell in talkers.items():
        for aid in aids_of(cell)["general"]:
            users.setdefault(f"`{aid}`", []).append(pair)
    shared = [aid for aid, pairs in users.items() if len(pairs) == len(talkers)]
    text = f"Agents with messages use the aid {', '.join(shared)}."
    for aid, pairs in users.items():
        if aid not in shared:
            [who] = [x for x in pairs[0] if pairs == [pair for pair in talkers if x in pair]]
            text += f" {who} adds {aid}."
    return text


def agents(families):
    found = {name: c for name, c in cells("field").items() if task_of(c).startswith(families)}
    rows, budgets = [], []
    for task in dict.fromkeys(map(task_of, found.values())):
        own = [(name, cell) for name, cell in found.items() if task_of(cell) == task]
        own.sort(key=lambda row: list(KINDS).index(kind_of(row[1])))
        scores, cell = [_row(*each) for each in own], own[0][1]
        rows += [[f"**{_title(cell)}**", *[""] * (len(scores[0]) - 1)], *map(dict.values, scores)]
        budgets.append(
            (f"{cell['recipe']['steps'] / 1e6:g}", f"{cell['runs'][0]['evaluation']['episodes']:,}")
        )
    steps, episodes = (
        f"{', '.join(each[:-1])} and {each[-1]}" if len(set(each)) > 1 else each[0]
        for each in zip(*budgets, strict=True)
    )
    return (
        f"{table(scores[0], rows)}\n\nThe tasks train for {steps} million steps, and are evaluated "
        f"on {episodes} episodes. {_aids(found.values())}"
    )


def best():
    def columns(cell):
        theirs = published(*AGENTS, named=False)(task_of(cell))
        return _scores(cell) | {"delivered": _delivered(cell), "published": theirs}

    return shipped_teams(cells("field-best"), columns)


def cost():
    runs = [run for cell in cells("field").values() for run in cell["runs"]]
    hours = sum(run["cpu_seconds"] for run in runs) / 3600
    return f"The sweep has {len(runs)} runs, whose training takes {hours:.1f} core-hours in all."


TABLES = {
    "field-best": best,
    "field-traffic": partial(agents, "TrafficJunction"),
    "field-prey": partial(agents, "PredatorPrey"),
    "field-games": partial(agents, tuple(GAMES)),
    "field-cost": cost,
}
