"""Storing a recipe that names a user's modules, and opening it again with the user's consent."""

import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from gridcomm.baselines.agents import find_policy
from gridcomm.baselines.algorithms.recipe import Recipe, differences
from gridcomm.baselines.runs.recipes import parse_recipe
from gridcomm.baselines.runs.user_code import copies, sources
from gridcomm.baselines.runs.user_code.copies import CodeCopy
from gridcomm.baselines.runs.user_code.fingerprints import Definition
from gridcomm.baselines.runs.user_code.sources import Code, Source, loaded_file
from gridcomm.common import files, importing
from gridcomm.common.trust import Trust, check_trust
from gridcomm.engine import TASKS, find_task


class UntrustedError(ValueError):
    """A stored file needs a module that the user has not agreed to import."""

    @classmethod
    def of(cls, path: Path, modules: list[str]) -> "UntrustedError":
        return cls(
            f"{path} needs the code in {', '.join(dict.fromkeys(modules))}, and importing that "
            "runs it. If you trust it, add --trust (trust=True in Python)"
        )


def recipe_table(recipe: Recipe) -> dict[str, Any]:
    """The recipe as it is stored: "file.py:Mine" becomes "module:Mine", which needs no path."""
    table = _renamed(recipe.model_dump(), copies.public_name)
    where, _, name = str(kind := kind_of(table)).rpartition(":")
    if where.lower().endswith(".py"):
        policy = find_policy(kind)
        table["agent"]["kind"] = f"{importing.module_name(kind)}:{name}"
        # Prefer the module that defines the class, unless the class was made by a function.
        if getattr(sys.modules.get(policy.__module__), policy.__qualname__, None) is policy:
            table["agent"]["kind"] = f"{policy.__module__}:{policy.__qualname__}"
    return table


def recipe_differences(ours: Recipe, theirs: Recipe, *ignored: str) -> str:
    """The first keys in which two recipes differ as they are stored, in words."""
    blanks = dict.fromkeys(["about", *ignored])
    tables = (files.as_json(recipe_table(recipe) | blanks) for recipe in (ours, theirs))
    return "; ".join(differences(*tables)[:3])


def check_storable(recipe: Recipe) -> None:
    """Refuse a recipe that would not read back from a checkpoint as it is now."""
    try:
        table = json.loads(json.dumps(recipe_table(recipe), allow_nan=False))
        json.dumps(recipe.config().options(), allow_nan=False)
        again = parse_recipe(table, "its stored recipe")
        if changed := recipe_differences(again, recipe):
            raise ValueError(f"read back, its {changed}")
        if _policy_of(again) is not _policy_of(recipe):
            raise ValueError(f"{kind_of(table)} names another class: rename the agent's file")
    except (TypeError, ValueError) as error:
        raise ValueError(f"this run could not be opened again once trained: {error}") from None


def definitions_of(recipe: Recipe) -> dict[str, Definition]:
    task = find_task(recipe.task)
    parts = [task.rules, getattr(task, "factory", None), *map(task.hook, task.hooks)]
    return {"agent": Definition([_policy_of(recipe)]), "task": Definition(parts)}


def code_of(recipe: Recipe) -> tuple[Source, ...]:
    """The modules of the recipe's task and agent, and those of the user's own that they import."""
    named = [importing.module_name(reference) for reference in references_in(recipe.model_dump())]
    used = [module for each in definitions_of(recipe).values() for module in each.modules]
    return sources.sources_of([*named, find_task(recipe.task).module or ""], sorted(used))


def store_code(code: Code, run: Path) -> None:
    copy = CodeCopy(code, run)
    for source in copy.sources.values():
        if not source.matches(copy.path_of(source)):
            files.write_bytes(copy.path_of(source), trained_file(source, run).read_bytes())


def trained_file(source: Source, path: Path) -> Path:
    """A file with the text that trained the run or checkpoint `path`: the original, or a copy."""
    run = path if path.is_dir() else path.parent
    folders = [*run.glob(f"{copies.CODE_FOLDER}/*"), *copies.IMPORTED_FOLDERS]
    stored = [folder / source.file for folder in folders]
    for file in (loaded_file(source.module), *source.candidates(run), *stored):
        if file and source.matches(file):
            return file
    raise ValueError(f"{source.file} has changed since {path} was trained, and no copy is left")


def open_recipe(table: Any, code: Code, path: Path, trust: Trust = False) -> Recipe:
    """Parse the recipe stored in `path`. Parsing imports what it names, so consent comes first.

    If a module has changed or is gone, the recipe gets the run's own copy of them all. With
    `trust="changed"` it gets the modules as they are now.
    """
    check_trust(trust)
    if not isinstance(table, dict):
        return parse_recipe(table, path)
    copy = CodeCopy(code, path.parent)
    if uses_the_copy := _uses_the_copy(copy, path, trust):
        copy.import_all()
        table = _renamed(table, copy.private_name)
    modules = [reference.rpartition(":")[0] for reference in references_in(table)]
    needed = [name for name in modules if name not in sys.modules or name.lower().endswith(".py")]
    task = str(table.get("task")).removeprefix("gridcomm/")
    if ":" not in task and task not in TASKS:
        needed += [each.module for each in code if not (each.lazy or each.module in sys.modules)]
    if needed and not trust:
        raise UntrustedError.of(path, needed)
    if needed and not uses_the_copy:
        _import_originals(code, path, trust)
    if "task" in table and ":" not in task and task not in TASKS:
        raise ValueError(
            f"{path} is of the task {task!r}, which is not registered. Import the module that "
            f"registers it first, or name that module, as in --task my_module:{task}"
        )
    return parse_recipe(table, path)


def check_unchanged(code: Code, recipe: Recipe, path: Path, trust: Trust) -> None:
    """Refuse a recipe whose modules are not those that trained the checkpoint `path`."""
    trained = {source.module: source.sha256 for source in code}
    for source in code_of(recipe) if code and trust != "changed" else ():
        if trained.get(source.module, source.sha256) != source.sha256:
            raise _changed_error(Path(source.folder, source.file), code, path)


def kind_of(table: Mapping[str, Any]) -> Any:
    return table["agent"].get("kind") if isinstance(table.get("agent"), dict) else None


def references_in(table: Mapping[str, Any]) -> list[str]:
    """The task and the agent of a recipe's table, where they name a module or a file."""
    return [name for name in (str(table.get("task")), str(kind_of(table))) if ":" in name]


def _uses_the_copy(copy: CodeCopy, path: Path, trust: Trust) -> bool:
    """The copy stands in for originals that are gone, or have changed without `trust="changed"`."""
    found = {source: _original(source, path) for source in copy.sources.values()}
    if trust == "changed":
        is_needed = None in found.values()
    else:
        is_needed = not all(file and source.matches(file) for source, file in found.items())
    if copy.is_imported():  # the user trusted it earlier in this process
        return is_needed or not (trust or any(map(loaded_file, copy.sources)))
    return is_needed and bool(trust) and copy.is_complete()


def _import_originals(code: Code, path: Path, trust: Trust) -> None:
    paths = {}
    for source in code:
        if not (file := _original(source, path)):
            raise ValueError(
                f"{path} needs {source.file}, which is no longer in {source.folder}. Put it in the "
                f"current directory or in {path.parent}, or add its folder to PYTHONPATH"
            )
        if trust != "changed" and not source.matches(file):
            raise _changed_error(file, code, path)
        if source.module not in sys.modules:
            paths[source] = file
    sources.import_sources(paths)


def _original(source: Source, path: Path) -> Path | None:
    """The file that is imported already, or else an unchanged one, or else any of that name."""
    if file := loaded_file(source.module):
        return file
    existing = [file for file in source.candidates(path.parent) if file.is_file()]
    return next(filter(source.matches, existing), existing[0] if existing else None)


def _changed_error(file: Path, code: Code, path: Path) -> ValueError:
    copy, advice = CodeCopy(code, path.parent), "Restore the file"
    if copy.is_complete():
        advice = (
            f"--trust plays the run's own copy, which is in {copy.folder}. To train on, restore it"
        )
    return ValueError(
        f"{file} has changed since {path} was trained, so its weights may mean something else "
        f"now. {advice}, or add --trust-changed (trust='changed' in Python) to use the new code"
    )


def _renamed(table: dict[str, Any], rename: Callable[[str], str]) -> dict[str, Any]:
    """The table with other names for the modules of its task and agent."""
    if ":" in str(table.get("task")):
        table = table | {"task": rename(str(table["task"]))}
    if ":" in str(kind_of(table)):
        table = table | {"agent": table["agent"] | {"kind": rename(str(kind_of(table)))}}
    return table


def _policy_of(recipe: Recipe) -> type | None:
    """The user's own policy class, if the recipe names one."""
    kind = kind_of(recipe.model_dump())
    return find_policy(kind) if ":" in str(kind) else None
