"""Results in the layouts of other tools: a CSV table, and marl-eval's JSON."""

import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from gridcomm.benchmark.outputs import is_result
from gridcomm.benchmark.results import Play
from gridcomm.benchmark.scoring import Standing, counts, status
from gridcomm.benchmark.suite import load_suite, scored_tasks
from gridcomm.common import files

_COLUMNS = (
    *("entry", "authors", "link", "training_steps", "aids", "task", "training_seed"),
    *("score", "verdict", "return", "success", "steps", "return_cut", "return_shuffled", "error"),
)


def export(standings: Sequence[Standing], out: Path, overwrite: bool = False) -> None:
    """Write a table if `out` ends in .csv, and marl-eval's layout if it ends in .json."""
    if out.suffix.lower() not in (".csv", ".json"):
        raise ValueError(f"{out} must end in .csv, or in .json for marl-eval's layout")
    if is_result(out):
        raise ValueError(f"{out} is a result, which an export never replaces")
    if out.exists() and not overwrite:
        raise ValueError(f"{out} exists: pass --overwrite to replace it, or another --out")
    is_table = out.suffix.lower() == ".csv"
    text = csv_table(standings) if is_table else json.dumps(marl_eval(standings)) + "\n"
    out.parent.mkdir(parents=True, exist_ok=True)
    files.write_bytes(out, text.encode())


def csv_table(standings: Sequence[Standing]) -> str:
    """One row for each entry, task and training seed."""
    text = io.StringIO()
    table = csv.DictWriter(text, _COLUMNS, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    table.writeheader()
    for standing in standings:
        entry = standing.submission
        for task, plays in standing.plays.items():
            for seed, play in zip(entry.training.seeds, plays, strict=True):
                row = {
                    "entry": entry.name,
                    "authors": ", ".join(entry.authors),
                    "link": entry.link,
                    "training_steps": entry.training.steps,
                    "aids": ", ".join(entry.training.aids()),
                    "task": task,
                    "training_seed": seed,
                    "verdict": status(play),
                    **(_figures(play) if play else {}),
                }
                table.writerow({column: _cell(value) for column, value in row.items()})
    return text.getvalue()


def marl_eval(standings: Sequence[Standing]) -> dict[str, Any]:
    """track → task → entry → run. marl-eval needs each track to be a full block of numbers."""
    layout: dict[str, Any] = {}
    for track in load_suite().tracks:
        entered = [standing for standing in standings if track in standing.submission.tracks]
        seeds = {s.submission.name: len(s.submission.training.seeds) for s in entered}
        if len(set(seeds.values())) > 1:
            raise ValueError(
                f"marl-eval needs as many training seeds from each entry, and on the {track} "
                f"track they have {seeds}: export them apart, or as CSV"
            )
        tasks = scored_tasks(track)
        if entered and tasks:
            full = all(len(s.finished(t)) == len(s.by_seed(t)) for s in entered for t in tasks)
            layout[track] = {
                task: {s.submission.name: _runs(s, task, full) for s in entered} for task in tasks
            }
    return layout


def _runs(standing: Standing, task: str, with_episodes: bool) -> dict[str, Any]:
    training, runs = standing.submission.training, {}
    for seed, play in zip(training.seeds, standing.by_seed(task), strict=True):
        metrics = {"score": [max(play.score or 0.0, 0.0) if play and counts(play) else 0.0]}
        if play and with_episodes:
            normal = play.conditions["normal"]
            metrics["return"] = normal.returns
            if normal.success:
                metrics["success_rate"] = [fmean(normal.success)]
        runs[f"seed_{seed}"] = {
            "step_1": {"step_count": training.steps, **metrics},
            "absolute_metrics": metrics,
        }
    return runs


def _figures(play: Play) -> dict[str, Any]:
    if play.error:
        return {"error": play.error}
    normal = play.conditions["normal"]
    return {
        "score": play.score,
        "success": normal.success and fmean(normal.success),
        "steps": fmean(normal.steps),
        **{
            "return" if name == "normal" else f"return_{name}": fmean(outcomes.returns)
            for name, outcomes in play.conditions.items()
        },
    }


def _cell(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from reading text as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return round(value, 6) if isinstance(value, float) else value
