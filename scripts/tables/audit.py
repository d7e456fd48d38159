"""The tables of the audit: the best silent teams beside the published scores."""

from functools import partial

from gridcomm.engine import configure
from scripts.measure_field_scripts import PREY, RESULT, TRAFFIC
from scripts.tables._markdown import read, table
from scripts.tables.field import trained_silent
from scripts.tables.field_tasks import mean_cell, of_family, success_cell
from scripts.tables.published import (
    AGENTS,
    NOTHING,
    PUBLISHED,
    best_of,
    figure,
    metric_of,
    published,
)


def scripted(*teams):
    """The column of the best of these teams."""

    def cell(task):
        scores = [score for team, score in read(RESULT)["tasks"][task].items() if team in teams]
        best = best_of(task, scores, lambda score: score[metric_of(task)])
        if best is None:
            return NOTHING
        parks = best["metrics"].get("delivered", 1) < 1
        return figure(task, best[metric_of(task)]) + ", parked" * parks

    return cell


# A heading, and the function from a task's id to its cell.
COLUMNS = {
    "silent script": scripted("silent", "silent_moving", "never_brake", "sweeper"),
    "silent network": trained_silent,
    "flags only": scripted("flags_moving", "flags_parking"),
    "published, silent": published("silent"),
    "published, with messages": published(*AGENTS),
    "`talker`": scripted("talker"),
}


def overview(family):
    ids = of_family(family, {id: id for id in read(RESULT)["tasks"]})
    cells = {heading: [cell(id) for id in ids.values()] for heading, cell in COLUMNS.items()}
    cells = {heading: column for heading, column in cells.items() if set(column) != {NOTHING}}
    return table(["task", *cells], zip(ids, *cells.values(), strict=True))


def games():
    rows, teams = [], ["silent", "talker"]
    for task, scores in read(RESULT)["tasks"].items():
        rules = configure(task).rules
        if (ceiling := rules.silent_ceiling()) is not None:
            head, cell = ["success", f"{ceiling:.1%}"], success_cell
        elif (ceiling := rules.silent_return_ceiling()) is not None:
            head, cell = ["return", f"{ceiling:.3f}"], _RETURN
        else:
            continue
        rows.append([f"`{task}`", *head, *(cell(scores[team]) for team in teams)])
    return table(["task", "score", "silent ceiling", "silent script", "`talker`"], rows)


def verdicts():
    tasks = read(RESULT)["tasks"].values()
    found = [score["verdict"] for task in tasks for score in task.values() if "verdict" in score]
    return (
        f"`evaluate` calls the messages `unused` for {found.count('unused')} of the {len(found)} "
        "flags-only teams on this page, in 500 episodes each."
    )


def sources():
    return "\n".join(
        f"- {source['author'][0].upper()}{source['author'][1:]}, *{source['title']}*. "
        + source["read"]
        for source in read(PUBLISHED)["sources"].values()
    )


_RETURN = partial(mean_cell, key="return")

TABLES = {
    "audit-traffic": partial(overview, TRAFFIC),
    "audit-prey": partial(overview, PREY),
    "audit-games": games,
    "audit-verdicts": verdicts,
    "audit-sources": sources,
}
