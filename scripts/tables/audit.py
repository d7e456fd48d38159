"""The tables of the audit: the best silent teams beside the published scores."""

from functools import partial

from gridcomm.baselines.runs.sweeps.table import median_run
from gridcomm.engine import configure
from scripts.measure_field_scripts import PREY, RESULT, TRAFFIC
from scripts.tables._markdown import read, table
from scripts.tables.baselines import cells, normal
from scripts.tables.field_tasks import mean_cell, of_family
from scripts.tables.published import (
    AGENTS,
    NOTHING,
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


def silent_network(task):
    for cell in cells("field").values():
        if cell["recipe"]["task"] == task and cell["recipe"]["agent"]["kind"] == "silent":
            return figure(task, normal(median_run(cell))[metric_of(task)])
    return NOTHING


# A heading, and the function from a task's id to its cell.
COLUMNS = {
    "silent script": scripted("silent", "silent_moving", "never_brake", "sweeper"),
    "silent network": silent_network,
    "flags only": scripted("flags_moving", "flags_parking"),
    "published, silent": published("silent"),
    "published, with messages": published(*AGENTS),
    "`talker`": scripted("talker"),
}


def overview(family):
    ids = of_family(family, {id: id for id in read(RESULT)["tasks"]})
    columns = {heading: [cell(id) for id in ids.values()] for heading, cell in COLUMNS.items()}
    columns = {heading: each for heading, each in columns.items() if set(each) != {NOTHING}}
    return table(["task", *columns], zip(ids, *columns.values(), strict=True))


def speaker_listener():
    task, result = "SpeakerListener-v0", read(RESULT)
    silent, talker = (mean_cell(result["tasks"][task][x], "return") for x in ("silent", "talker"))
    return (
        f"By default the ceiling is {configure(task).rules.silent_return_ceiling():.3f}. The "
        f"silent script returns {silent} and `talker` {talker}, in {result['episodes']:,} episodes."
    )


def verdicts():
    tasks = read(RESULT)["tasks"].values()
    found = [score["verdict"] for task in tasks for score in task.values() if "verdict" in score]
    return (
        f"`evaluate` calls the messages `unused` for {found.count('unused')} of the {len(found)} "
        "flags-only teams on this page, in 500 episodes each."
    )


TABLES = {
    "audit-traffic": partial(overview, TRAFFIC),
    "audit-prey": partial(overview, PREY),
    "speaker-listener-scores": speaker_listener,
    "audit-verdicts": verdicts,
}
