"""A paper's table of several agents on some of a suite's tasks, and the files that go with it."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from gridcomm.benchmark.board import page, plots
from gridcomm.benchmark.scoring.standings import Standing, is_valid, missing_baselines, same_teams
from gridcomm.benchmark.snapshot import BOARD_PAGE, BOARD_TABLE
from gridcomm.benchmark.suites.suite import ONE_RECIPE, Suite
from gridcomm.common import manifest
from gridcomm.evaluation.export import figures
from gridcomm.evaluation.export.estimates import IntervalEstimate
from gridcomm.evaluation.export.tables import Marked, Table, Value

FILES = ("table.md", "table.csv", "table.tex", "curves.pdf", BOARD_PAGE, BOARD_TABLE)

_NOTE = (
    "Suite {} of gridcomm. Interquartile means over training seeds, with approximate 95% intervals "
    "for the error of the seeds and the episodes. One seed has no interval. Higher is better, and "
    "the best trained agent is in bold, even where intervals overlap. The mean score puts the "
    "best silent script at 0 and the oracle at 1, and counts a task as 0 unless it is clear of "
    "silence."
)
_REFERENCES = {"Silent script": IntervalEstimate(0), "Oracle": IntervalEstimate(1)}


def write_comparison(standings: Sequence[Standing], out: Path, notes: Sequence[str] = ()) -> Table:
    """Write `FILES`, and return the table. `notes` are added to its footnotes."""
    table = main_table(standings, notes)
    contents = {
        "table.md": table.markdown().encode(),
        "table.csv": every_figure(standings, table.footnotes).csv().encode(),
        "table.tex": table.latex().encode(),
        "curves.pdf": figures.render(plots.learning_curves(standings), "pdf"),
    }
    manifest.write(out, contents | page.files_of(standings, notes=notes))
    return table


def main_table(standings: Sequence[Standing], notes: Sequence[str] = ()) -> Table:
    """A row for each agent and reference, and a column for each task."""
    suite, tasks = standings[0].suite, list(standings[0].suite.tasks)
    agents = sorted(filter(_is_trained, standings), key=lambda each: each.is_reference)
    scripts = [each for each in standings if not _is_trained(each)]
    same, estimate_of = same_teams(standings), functools.cache(_estimate)

    def cell(standing: Standing, task: str | None) -> Value:
        if not (estimate := estimate_of(standing, task)):
            return "failed" if task and any(standing.by_seed(task)) else None
        rivals = [each for each in agents if _all_valid(each, task)]
        best = max((estimate_of(each, task) or estimate).value for each in rivals or [standing])
        is_best = len(agents) > 1 and standing in rivals and estimate.value == best
        if task is None:
            return Marked(estimate, is_best)
        mark = standing.messages_used([task]).replace(" of ", "/")
        if (standing.submission.name, task) in same:
            mark += "†"
        return Marked(estimate, is_best, mark if _all_valid(standing, task) else f"{mark}‡")

    rows: list[list[Value]] = []
    for standing in [*agents, *scripts]:
        entry = standing.submission
        title = Marked(entry.name, mark="g" if entry.training.gradients_across_agents else "")
        cells = (cell(standing, task) for task in [None, *tasks])
        rows.append([title, *cells, standing.parameters(tasks) or None])
    for name, score in _REFERENCES.items():
        rows.append([name, score, *(_in_measure(suite, task, score) for task in tasks), None])
    headings = ["agent", "mean\nscore ↑"]
    headings += [f"{task}\n{listed.measure_name} ↑" for task, listed in suite.tasks.items()]
    headings.append("parameters")
    footnotes = [*_footnotes(standings), *notes]
    return Table(headings, rows, _NOTE.format(suite.version), footnotes, rules=[len(agents)])


def every_figure(standings: Sequence[Standing], footnotes: Sequence[str]) -> Table:
    """A row for each agent and task. The footnotes follow in rows of their own."""
    suite, same = standings[0].suite, same_teams(standings)
    rows: list[dict[str, Value]] = []
    for standing in standings:
        name, training = standing.submission.name, standing.submission.training
        about: dict[str, Value] = {"agent": name, "division": training.division}
        about["seeds"] = len(training.seeds)
        rows.append(about | {"task": "mean", "score": _score(standing, None)})
        for task in standing.plays:
            records = standing.records([task])
            row: dict[str, Value] = {
                "task": task,
                "measure": suite.tasks[task].measure_name,
                "value": _estimate(standing, task),
                "score": _score(standing, task),
                "success": standing.mean(task, "success"),
                "episode_steps": standing.mean(task, "steps"),
                "verdicts": standing.verdicts(task),
                "messages_used": standing.messages_used([task]),
                "training_steps": standing.steps_on(task),
                "parameters": records[0].parameters if records else None,
                "gradients_across_agents": int(any(x.gradients_across_agents for x in records)),
                "same_team_as": ", ".join(same.get((name, task), [])),
                "note": "; ".join(standing.unfinished([task])),
            }
            rows.append(about | row)
    for name, level in _REFERENCES.items():
        for task, listed in suite.tasks.items():
            about = {"agent": name, "task": task, "measure": listed.measure_name}
            rows.append(about | {"value": _in_measure(suite, task, level), "score": level})
    rows += [{"note": note} for note in footnotes]
    headings = list(dict.fromkeys(["agent", "task", "measure", "value", "score", *rows[1]]))
    return Table(headings, [[row.get(heading) for heading in headings] for row in rows])


def _is_trained(standing: Standing) -> bool:
    return standing.submission.training.steps > 0


def _all_valid(standing: Standing, task: str | None) -> bool:
    """Whether every seed played the task, or every task, without failing or leaking."""
    tasks = [task] if task else standing.suite.tasks
    return all(is_valid(play) for each in tasks for play in standing.by_seed(each))


def _score(standing: Standing, task: str | None) -> IntervalEstimate | None:
    """The task's score. With no task it is the mean score, if every task was played."""
    if task is None and standing.coverage(None):
        return None
    score = standing.task_score(task) if task else standing.track_score(None)
    if score and _is_trained(standing) and len(standing.submission.training.seeds) == 1:
        return IntervalEstimate(score.value)  # one seed cannot show how training varies
    return score


def _estimate(standing: Standing, task: str | None) -> IntervalEstimate | None:
    """What the table shows: a task's own measure, or with no task the mean score."""
    score = _score(standing, task)
    return _in_measure(standing.suite, task, score) if score and task else score


def _in_measure(suite: Suite, task: str, score: IntervalEstimate) -> IntervalEstimate:
    anchor, is_share = suite.anchor(task), suite.tasks[task].measure_name == "success"
    low, high = (x if x is None else anchor.silent + x * anchor.gap for x in score[1:3])
    return IntervalEstimate(anchor.silent + score.value * anchor.gap, low, high, is_share)


def _footnotes(standings: Sequence[Standing]) -> list[str]:
    suite, same = standings[0].suite, same_teams(standings)
    by_seeds = defaultdict(list)
    for standing in filter(_is_trained, standings):
        by_seeds[len(standing.submission.training.seeds)].append(standing.submission.name)
    seeds = [f"{count} for {', '.join(names)}" for count, names in by_seeds.items()]
    notes = [
        f"Training seeds: {'; '.join(seeds) if len(seeds) > 1 else min(by_seeds)}. A mark such as "
        "4/5 counts the seeds whose messages are used, and g means that a listener's gradient "
        "reaches the speaker in training."
    ]
    if same:
        groups = {" and ".join(sorted({name, *others})) for (name, _), others in same.items()}
        sharing = "; ".join(sorted(groups))
        notes.append(f"† Agents that do not differ on the task share one trained team: {sharing}.")
    for standing in standings:
        name, entry = standing.submission.name, standing.submission
        for task in standing.plays:
            if not _all_valid(standing, task):
                notes.append(f"‡ {name} on {task}: {standing.verdicts(task)}.")
            notes += [f"{name} on {task} is unfinished: {x}." for x in standing.unfinished([task])]
        short = [
            f"{task} ({standing.steps_on(task):,} of {suite.tasks[task].budget:,} steps)"
            for task in standing.plays
            if 0 < standing.steps_on(task) < (suite.tasks[task].budget or 0)
        ]
        if short:
            notes.append(f"{name} trained for less than the budget on {', '.join(short)}.")
        if _is_trained(standing) and entry.training.division != ONE_RECIPE:
            notes.append(f"{name} is in the division {entry.training.division}, not {ONE_RECIPE}.")
    notes += [
        f"On {task} the oracle's row has the channel's proven ceiling."
        for task, listed in suite.tasks.items()
        if listed.top == "ceiling"
    ]
    return [*notes, *filter(None, [missing_baselines(suite, standings)])]
