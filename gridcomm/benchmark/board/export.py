"""Results in the layouts of other tools: a CSV table, and marl-eval's JSON.

The CSV has a row for each entry, task and training seed, and its scores are not floored.

The JSON nests environment, task, entry and run, with one `step_1` and `absolute_metrics`:

- An environment is a track, split by the number of training seeds if entries differ in it, as in
  `scale-3-seed`.
- An entry's commas become semicolons, and a name that differs from another only in case gets a
  number.
- A run is `seed_N` if all entries have the same seeds, and otherwise `run_N`.
- `score` is 0 for a play that is missing, failed, leaked or below silence. Pass
  `metrics_to_normalize=[]`.
- `return` and `success_rate` are there if all entries finished all scored tasks, and otherwise
  `played` is.
- `unfinished`, `in_turn`, `edited` and `same_team` are 0 or 1 for every run of an environment in
  which any run has that caveat.

marl-eval's interquartile mean pools tasks and seeds, so it differs from the board's score.
"""

import itertools
import json
import re
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from gridcomm.benchmark.scoring.results import Play
from gridcomm.benchmark.scoring.standings import Standing, is_valid, same_teams, status
from gridcomm.benchmark.snapshot import first_lines, is_result, is_table
from gridcomm.common import manifest
from gridcomm.evaluation.export.tables import Table

_COLUMNS = (
    *("entry", "authors", "link", "training_steps", "aids", "task", "training_seed"),
    *("score", "verdict", "return", "success", "steps", "return_cut", "return_shuffled", "error"),
    *("unfinished", "in_turn"),
)
_MARL_EVAL = r'({"([^"\\]|\\.)+": ){3}{"(seed|run)_\d+": {"step_1": {"step_count": \d+, "score"'
"""How our JSON starts. Version 0.2.0 kept no manifest, so its exports are known by this."""


def export(standings: Sequence[Standing], out: Path, overwrite: bool = False) -> None:
    """Write a table if `out` ends in .csv, and marl-eval's layout if it ends in .json."""
    if out.suffix.lower() not in (".csv", ".json"):
        raise ValueError(f"{out} must end in .csv, or in .json for marl-eval's layout")
    if is_result(out):
        raise ValueError(f"{out} is a result, which an export never replaces")
    older = is_table(out) or bool(re.match(_MARL_EVAL, first_lines(out)))
    manifest.check(out.parent, [out.name], older=older)
    if out.exists() and not overwrite:
        raise ValueError(f"{out} exists: pass --overwrite to replace it, or another --out")
    as_table = out.suffix.lower() == ".csv"
    text = csv_table(standings) if as_table else json.dumps(marl_eval(standings)) + "\n"
    manifest.write(out.parent, {out.name: text.encode()}, older=older)


def csv_table(standings: Sequence[Standing]) -> str:
    """One row for each entry, task and training seed."""
    columns = [*_COLUMNS, *(("division", "channel") if standings[0].suite.divisions else ())]
    columns += ["edited", "same_team_as", "parameters", "gradients_across_agents"]
    rows, same = [], same_teams(standings)
    for standing in standings:
        entry = standing.submission
        for task, plays in standing.plays.items():
            for seed, play in zip(entry.training.seeds, plays, strict=True):
                row = {
                    "entry": entry.name,
                    "authors": ", ".join(entry.authors),
                    "link": entry.link,
                    "training_steps": standing.steps_on(task),
                    "aids": ", ".join(entry.training.aids()),
                    "task": task,
                    "training_seed": seed,
                    "verdict": status(play),
                    "edited": int(standing.edited),
                    "same_team_as": ", ".join(same.get((entry.name, task), [])),
                    "division": entry.training.division,
                    **(_figures(play) if play else {}),
                }
                if task not in entry.own_tasks:
                    row["channel"] = str(entry.config(task).channel or "none")
                rows.append(list(map(row.get, columns)))
    return Table(columns, rows).csv()


def marl_eval(standings: Sequence[Standing]) -> dict[str, Any]:
    """marl-eval needs as many runs of each entry, so a track is split by the number of seeds."""
    labelled = dict(zip(_labels(standings), standings, strict=True))
    layout, suite, same = {}, standings[0].suite, same_teams(standings)
    for track in suite.tracks:
        groups: dict[int, dict[str, Standing]] = {}
        for label, standing in labelled.items():
            if track in standing.submission.tracks:
                groups.setdefault(len(standing.submission.training.seeds), {})[label] = standing
        for seeds, group in sorted(groups.items()):
            name = track if len(groups) == 1 else f"{track}-{seeds}-seed"
            layout[name] = _block(group, suite.scored_tasks(track), same)
    return layout


def _labels(standings: Sequence[Standing]) -> list[str]:
    """The entries' names as marl-eval can take them: it refuses commas, and ignores case."""
    labels, taken = [], {"extra"}  # marl-eval uses this key itself
    for standing in standings:
        label = name = standing.submission.name.replace(",", ";")
        numbers = itertools.count(2)
        while label.upper().casefold() in taken:
            label = f"{name} ({next(numbers)})"
        taken.add(label.upper().casefold())
        labels.append(label)
    return labels


def _block(
    entries: Mapping[str, Standing], tasks: Sequence[str], same: Container[tuple[str, str]]
) -> dict[str, Any]:
    """One environment. marl-eval needs the same names of runs in every entry."""
    seeds = [standing.submission.training.seeds for standing in entries.values()]
    shared = all(set(each) == set(seeds[0]) for each in seeds)
    full = all(len(s.finished(task)) == len(seeds[0]) for s in entries.values() for task in tasks)
    block: dict[str, Any] = {task: {label: {} for label in entries} for task in tasks}

    runs = []
    for task, (label, standing) in itertools.product(tasks, entries.items()):
        entry = standing.submission
        for place, play in enumerate(standing.by_seed(task)):
            caveats = {
                "edited": standing.edited,
                "in_turn": bool(play and play.in_turn),
                "same_team": (entry.name, task) in same,
                "unfinished": bool(play and play.unfinished),
            }
            run = f"seed_{entry.training.seeds[place]}" if shared else f"run_{place}"
            runs.append((task, label, run, play, caveats))
    # marl-eval needs the same metrics in every run.
    met = sorted({name for *_, caveats in runs for name in caveats if caveats[name]})
    for task, label, run, play, caveats in runs:
        metrics = _metrics(play, full) | {name: [float(caveats[name])] for name in met}
        block[task][label][run] = {
            "step_1": {"step_count": entries[label].steps_on(task), **metrics},
            "absolute_metrics": metrics,
        }
    return block


def _metrics(play: Play | None, with_episodes: bool) -> dict[str, list[float]]:
    metrics = {"score": [max(play.score or 0.0, 0.0) if play and is_valid(play) else 0.0]}
    if not (play and with_episodes):
        return metrics | {"played": [float(play is not None)]}
    normal = play.conditions["normal"]
    metrics["return"] = normal.returns
    if normal.success:
        metrics["success_rate"] = [fmean(normal.success)]
    return metrics


def _figures(play: Play) -> dict[str, Any]:
    if play.error:
        return {"error": play.error}
    normal = play.conditions["normal"]
    record = play.training
    return {
        "parameters": record and record.parameters,
        "gradients_across_agents": record and int(record.gradients_across_agents),
        "score": play.score,
        "unfinished": play.unfinished,
        "in_turn": int(play.in_turn),
        "success": normal.success and fmean(normal.success),
        "steps": fmean(normal.steps),
        **{
            "return" if name == "normal" else f"return_{name}": fmean(outcomes.returns)
            for name, outcomes in play.conditions.items()
        },
    }
