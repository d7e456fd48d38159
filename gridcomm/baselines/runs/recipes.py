"""Reading recipes from TOML, with their bases and the settings that change them."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gridcomm.baselines.agents import find_policy
from gridcomm.baselines.algorithms.recipe import Recipe, dotted
from gridcomm.baselines.runs.algorithms import find_algorithm
from gridcomm.channel import Channel
from gridcomm.common import checks, files, shipped
from gridcomm.common.settings import assign, with_nulls
from gridcomm.engine import configure
from gridcomm.teams.protocol import blame

_MAX_BASES = 16


def check_new_runs(recipes: Sequence[Recipe], grid: Sequence[Recipe] = ()) -> None:
    """Refuse recipes that cannot train, or a setting without effect in every recipe of `grid`."""
    mistaken: dict[str, str] = {}
    for recipe in recipes:
        recipe.check_trainable()
        mistaken |= recipe.mistaken_settings()
    for key, reason in mistaken.items():
        if all(key in recipe.idle_settings() for recipe in grid):
            raise ValueError(f"{key} would have no effect: {reason}")


def load_recipe(
    recipe: str | os.PathLike[str], settings: Mapping[str, Any] | None = None
) -> Recipe:
    """Read a shipped recipe by name, or a TOML file, and apply dotted `settings`.

    A setting may leave out its table: `size` means `options.size`, `hidden` `agent.hidden`.
    From the weakest to the strongest, keys come from `default`, from the policy's own `settings`,
    from the other recipes, and from `settings` here.
    """
    settings, path = settings or {}, find_recipe(recipe)
    table: dict[str, Any] = {}
    stated: set[str] = set()
    for source, changes in _read_with_bases(path):
        table = assign(_with_kind(table, changes.get("agent.kind")), changes)
        if source.resolve() != find_recipe("default").resolve():
            stated |= changes.keys()
    if missing := [key for key in ("algorithm", "task") if key not in table]:
        raise ValueError(f"{path} needs the key {missing[0]!r}, or a `base` recipe that has it")
    flat = dict(dotted(settings))
    table = _with_kind(table, flat.get("kind", flat.get("agent.kind")))
    chosen = table | {key: settings[key] for key in ("algorithm", "task") if key in settings}
    model = find_algorithm(chosen["algorithm"]).recipe
    prefixes = _table_prefixes(model, chosen)
    task = configure(chosen["task"])
    for key, value in _method_settings(chosen, prefixes, model).items():
        if not any(f"{key}.".startswith(f"{each}.") for each in stated):
            table = assign(table, {key: value})
    by_full_key = {}
    for key, value in settings.items():
        plain = dataclasses.asdict(value) if isinstance(value, Channel) else value
        by_full_key[_full_key(key, prefixes, model)] = plain
    if "task" in settings and isinstance(options := table.get("options"), dict):
        for name, preset in task.task.defaults.items():
            kept = name != "channel" and f"options.{name}" not in by_full_key
            if kept and options.get(name, preset) != preset:
                raise ValueError(
                    f"{recipe} sets {name} to {options[name]!r}, which would override the "
                    f"{preset!r} of {task.task.id}: set {name} as well as the task"
                )
    return parse_recipe(assign(table, by_full_key), recipe)


def parse_recipe(table: Any, source: object) -> Recipe:
    if not isinstance(table, dict):
        raise ValueError(f"{source} holds no recipe")
    return files.validate(find_algorithm(table.get("algorithm")).recipe, table, source)


def find_recipe(recipe: str | os.PathLike[str], beside: Path = Path()) -> Path:
    named = shipped.recipes()
    if isinstance(recipe, str) and recipe in named:
        return named[recipe]
    path = beside / recipe
    if path.is_file() or path.suffix == ".toml":
        return path
    return named[checks.one_of("recipe", str(recipe), named)]


def _read_with_bases(path: Path, depth: int = 0) -> list[tuple[Path, dict[str, Any]]]:
    """Each file of the chain with its dotted keys, from the first base on."""
    table, bases = with_nulls(files.read_toml(path)), []
    if "base" in table:
        if depth == _MAX_BASES:
            raise ValueError(f"{path}: recipes name each other as `base` in a circle")
        base = find_recipe(str(table.pop("base")), beside=path.parent)
        bases = _read_with_bases(base, depth + 1)
    return [*bases, (path, dict(dotted(table)))]


def _method_settings(
    table: dict[str, Any], prefixes: dict[str, str], model: type[Recipe]
) -> dict[str, Any]:
    """The policy's own `settings`, each under its full key."""
    if table["algorithm"] == "ddpg" or not isinstance(agent := table.get("agent", {}), dict):
        return {}
    kind = agent.get("kind", "ldc")
    with blame(f"the settings of {kind}"):
        own = dotted(find_policy(kind).settings)
        by_full_key = {_full_key(key, prefixes, model): value for key, value in own}
        for key in by_full_key:
            if key == "agent.kind" or "." not in key or re.match(r"options\.(?!channel\.)", key):
                raise ValueError(f"{key} belongs to the experiment, and not to a method")
    return by_full_key


def _with_kind(table: dict[str, Any], kind: Any) -> dict[str, Any]:
    """Change the agent's kind, and drop the old kind's options that the new one does not have."""
    agent = table.get("agent", {})
    if kind is None or not table or not isinstance(agent, dict) or table.get("algorithm") == "ddpg":
        return table
    old, new = (find_policy(each).Options.model_fields for each in (agent.get("kind", "ldc"), kind))
    kept = {key: value for key, value in agent.items() if key in new or key not in old}
    return table | {"agent": kept | {"kind": kind}}


def _table_prefixes(model: type[Recipe], table: dict[str, Any]) -> dict[str, str]:
    """The prefix of each key that may be given without its table, such as "agent." for hidden."""
    models = model.table_models(table)
    prefixes = dict.fromkeys(configure(table["task"]).options(), "options.")
    for name, inner in models.items():
        prefixes |= dict.fromkeys(inner.model_fields, f"{name}.")
    return prefixes | {name: "" for name, field in model.model_fields.items() if not field.exclude}


def _full_key(key: str, prefixes: dict[str, str], model: type[Recipe]) -> str:
    if (first := key.split(".")[0]) not in prefixes:
        prefixes = {name: f"{table}." for name, table in model.other_keys().items()} | prefixes
    return prefixes[checks.one_of("setting", first, prefixes)] + key
