"""What a search leaves: its best recipe, and a table of its trials."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from optuna.trial import FrozenTrial

from gridcomm.baselines.algorithms.recipe import dotted
from gridcomm.baselines.runs.recipes import find_recipe, load_recipe
from gridcomm.common import files, shipped
from gridcomm.common.settings import assign, to_toml
from gridcomm.evaluation.export.tables import Table

BEST_FILE, TRIALS_FILE = "best.toml", "trials.csv"


def own_table(recipe: str | os.PathLike[str], out: Path) -> dict[str, Any]:
    """The table that best.toml in `out` starts from. A shipped recipe becomes its `base`."""
    if isinstance(recipe, str) and recipe in shipped.recipes():
        return {"base": recipe}
    path = find_recipe(recipe)
    table = files.read_toml(path)
    if "base" in table and table["base"] not in shipped.recipes():
        base = find_recipe(table["base"], beside=path.parent)
        table["base"] = Path(os.path.relpath(base.resolve(), out.resolve())).as_posix()
    return table


def best_recipe(
    recipe: str | os.PathLike[str],
    table: Mapping[str, Any],
    settings: Mapping[str, Any],
    about: str,
) -> str:
    """The text of best.toml: `table`, with the keys that `settings` change."""
    best = dict(dotted(load_recipe(recipe, settings).model_dump()))
    kept = {key: value for key, value in dotted(table) if key in best or key == "base"}
    # Another kind of agent brings its own defaults and settings, which need not be repeated.
    kind = {"agent.kind": best["agent.kind"]} if "agent.kind" in best else {}
    given = dict(dotted(load_recipe(recipe, kind).model_dump()))
    changed = {key: value for key, value in best.items() if key not in given or given[key] != value}
    return to_toml(assign({}, kept | kind | changed | {"about": about}))


def trials_table(trials: Sequence[FrozenTrial], keys: Sequence[str], tasks: Sequence[str]) -> Table:
    """A setting is empty where the trial kept the recipe's own value."""
    rows: list[list[Any]] = []
    for trial in trials:
        scores = trial.user_attrs.get("scores", {})
        row = [trial.number, trial.state.name.lower(), trial.value if scores else None]
        row += [*map(scores.get, tasks), *map(trial.params.get, keys)]
        rows.append([*row, trial.user_attrs.get("note", "")])
    return Table(["trial", "state", "score", *tasks, *keys, "note"], rows)
