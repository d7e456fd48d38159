"""The tables of the reference agents on the field's tasks."""

import numpy as np
from scipy import stats

from gridcomm.benchmark.scoring.standings import with_references
from gridcomm.benchmark.suites.suite import NEWEST, ONE_RECIPE, load_suite
from scripts.tables._markdown import table
from scripts.tables.baselines import cells, judged, median_run, normal, seed_columns, shipped_teams
from scripts.tables.published import AGENTS, NOTHING, published


def task_of(cell):
    return cell["recipe"]["task"]


def _scores(cell):
    return seed_columns(cell) | {"verdict": judged(cell) or NOTHING}


def _delivered(cell):
    cars = normal(median_run(cell))["metrics"].get("delivered")
    return f"{cars:.1f}" if cars else NOTHING


def best():
    def columns(cell):
        theirs = published(*AGENTS, named=False)(task_of(cell))
        return _scores(cell) | {"delivered": _delivered(cell), "published": theirs}

    return shipped_teams(cells("field-best"), columns)


def baselines():
    """The reference agents' standings, best first, on the tasks that all of them have played."""
    every = with_references([], NEWEST)
    trained = [each for each in every if each.submission.training.division == ONE_RECIPE]
    tasks = [task for task in load_suite(NEWEST).tasks if all(x.finished(task) for x in trained)]
    standings = [each.on(tasks) for each in trained]
    return sorted(standings, key=lambda each: -each.track_score(None).value)


def _signed(text):
    return text.replace("-0.00", "0.00").replace("-", "−")


def _cell(standing, task, rivals):
    def score_of(each):
        return each.task_score(task) if task else each.track_score(None)

    score = score_of(standing)
    bold = "**" * (score.value == max(score_of(each).value for each in rivals))
    lines = [f"{score.low:.2f}…{score.high:.2f}"]
    if task and (used := standing.messages_used([task])):
        lines.append(used.replace(" of ", "/"))
    return _signed(f"{bold}{score.value:.2f}{bold}<br><small>{'<br>'.join(lines)}</small>")


def board():
    """Scores, since the tasks' own measures would make the table too wide for a page."""
    standings = baselines()
    tasks, rows = list(standings[0].suite.tasks), []
    for standing in standings:
        entry = standing.submission
        name = entry.name + "<sup>g</sup>" * entry.training.gradients_across_agents
        cells = (_cell(standing, task, standings) for task in [None, *tasks])
        rows.append([name, *cells, standing.parameters(tasks)])
    return table(["agent", "mean", *tasks, "parameters"], rows)


def _in_its_own_terms(standing, task):
    listed = standing.suite.tasks[task]
    if listed.show_steps or listed.config().rules.judged_by_steps:
        return f"{standing.mean(task, 'steps'):.1f} steps"
    if listed.metric:
        return (
            f"{standing.mean(task, 'success'):.0%}, {standing.mean(task, listed.metric):.1f} cars"
        )
    if listed.config().rules.has_success:
        return f"{standing.mean(task, 'success'):.0%}"
    return _signed(f"return {standing.mean(task, 'returns'):.2f}")


def _seed_scores(standing, task):
    return [play.episode_scores(standing.submission).mean() for play in standing.finished(task)]


def differences():
    standings, rows = baselines(), []
    named = {each.submission.name: each for each in standings}
    for task in standings[0].suite.tasks:
        scores = {name: each.task_score(task) for name, each in named.items()}
        best = max(scores, key=lambda name: scores[name].value)
        behind = [name for name, score in scores.items() if score.high < scores[best].low]
        if len(behind) == len(named) - 1:
            behind = ["all"]
        ldc, intention = (_seed_scores(named[name], task) for name in ("LDC", "Intention"))
        low, high = stats.ttest_ind(ldc, intention, equal_var=False).confidence_interval()
        gap = f"{np.mean(ldc) - np.mean(intention):.2f} ({low:.2f} to {high:.2f})"
        reached = _in_its_own_terms(named[best], task)
        rows.append([f"`{task}`", best, reached, ", ".join(behind) or "none", _signed(gap)])
    return table(["task", "best", "its result", "clearly behind it", "LDC minus Intention"], rows)


TABLES = {"field-best": best, "field-board": board, "field-differences": differences}
