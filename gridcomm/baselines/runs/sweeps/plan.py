"""A sweep file, and the runs that it stands for."""

import hashlib
import itertools
import json
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from gridcomm.baselines.algorithms.recipe import Recipe, differences, dotted
from gridcomm.baselines.runs.partners import open_partner
from gridcomm.baselines.runs.recipes import check_new_runs, find_recipe, load_recipe
from gridcomm.baselines.runs.run_directory import has_begun, stored_recipe
from gridcomm.baselines.runs.sweeps.ablations import Settings, check_playable
from gridcomm.baselines.runs.sweeps.table import name_of
from gridcomm.common import files
from gridcomm.common.trust import Trust
from gridcomm.evaluation.evaluator import MAX_EPISODES

MAX_RUNS = 10_000
MAX_TESTS_OF_A_RUN = 1_000

_LONGEST_NAME = 255  # bytes, on most file systems


Tests = dict[str, Any] | list[dict[str, Any]]
"""Lists of values, which are crossed. Several such tables are tested one after another."""


class RunsTable(files.Document):
    """One `[[runs]]` table: each recipe, with each combination of `vary`, for each seed."""

    name: str = ""
    recipes: list[str] = Field(min_length=1)
    seeds: list[int] | None = Field(default=None, min_length=1)
    episodes: int | None = Field(default=None, ge=2, le=MAX_EPISODES)
    set: dict[str, Any] = Field(default_factory=dict)
    vary: dict[str, Any] = Field(default_factory=dict)
    test: Tests | None = None


class SweepFile(files.Document):
    about: str = ""
    seeds: list[int] = Field(default=[0, 1, 2], min_length=1)
    episodes: int = Field(default=2000, ge=2, le=MAX_EPISODES)
    test: Tests = Field(default_factory=list)
    labels: dict[str, str] = Field(default_factory=dict)
    runs: list[RunsTable] = Field(min_length=1)


class PlannedRun(NamedTuple):
    row: str
    """Its row in the table of results. The seeds of one setting share a row."""
    recipe: Recipe
    episodes: int
    folder: Path
    """The run directory, relative to the sweep's directory."""
    tests: Sequence[Settings] = ()
    """Other settings to evaluate the trained run under."""


def read_sweep(path: Path) -> SweepFile:
    return files.validate(SweepFile, files.read_toml(path), path)


def plan(
    path: Path, out: Path | None = None, trust: Trust = False, stored_recipes: bool = False
) -> list[PlannedRun]:
    """Every run of a sweep file. All recipes are checked before any of them trains.

    A run that has begun in `out` skips the checks for new runs. With `stored_recipes`, each row has
    the recipe that it began with, whatever the file now gives.
    """
    sweep = read_sweep(path)
    runs: list[PlannedRun] = []
    new: list[PlannedRun] = []
    for block in sweep.runs:
        grid = _runs_of(block, sweep, path, MAX_RUNS - len(runs))
        if out:
            taken = {run.folder for run in (*runs, *grid)}
            grid = [_in_its_0_1_folder(run, out, taken) for run in grid]
        if out and stored_recipes:
            grid = _with_stored_recipes(grid, out, trust)
        runs += grid
        fresh = [run for run in grid if not (out and has_begun(out / run.folder))]
        if fresh and not stored_recipes:
            keys = [key for key, _ in (*dotted(block.set), *dotted(block.vary))]
            _check_no_key_is_replaced(path, keys)
            for run in {run.row: run for run in fresh}.values():
                open_partner(run.recipe, trust)
            check_new_runs([run.recipe for run in fresh], [run.recipe for run in grid])
            new += fresh
    _check_rows(path, runs)
    _check_that_runs_differ(path, runs, new)
    if sweep.test and all(block.test is not None for block in sweep.runs):
        raise ValueError(f"{path}: every [[runs]] table has its own `test`: remove the top one")
    _check_tests(path, {run.row: run for run in runs if run.tests}.values(), trust)
    return runs


def _runs_of(block: RunsTable, sweep: SweepFile, path: Path, room: int) -> list[PlannedRun]:
    seeds = block.seeds or sweep.seeds
    if "seed" in block.vary or "seed" in block.set:
        raise ValueError(
            f"{path}: `seed` cannot go in `vary` or `set`, since every row runs once for each "
            "of `seeds`. Write seeds = [1, 2, 3], at the top or in the [[runs]] table"
        )
    most = room // (len(block.recipes) * len(seeds))
    variants = _crossed(path, "vary", block.vary, most, f"{MAX_RUNS:,} runs")
    tests = _tests_of(path, sweep.test if block.test is None else block.test)
    runs = []
    for name, varied in itertools.product(block.recipes, variants):
        source = find_recipe(name, beside=path.parent)
        stem = source.stem if len(block.recipes) > 1 or not block.name else ""
        row = " ".join(filter(None, [block.name, stem, name_of(varied)]))
        for seed in seeds:
            recipe = load_recipe(source, {**dict(dotted(block.set)), **varied, "seed": seed})
            folder = Path("runs", _slug(row), f"seed-{seed}")
            runs.append(PlannedRun(row, recipe, block.episodes or sweep.episodes, folder, tests))
    return runs


def _tests_of(path: Path, test: Tests) -> list[Settings]:
    tests: list[Settings] = []
    for table in filter(None, test if isinstance(test, list) else [test]):
        _check_no_key_is_replaced(path, [key for key, _ in dotted(table)])
        limit = f"{MAX_TESTS_OF_A_RUN:,} tests of a run"
        tests += _crossed(path, "test", table, MAX_TESTS_OF_A_RUN - len(tests), limit)
    for first, second in itertools.combinations(tests, 2):
        if first == second:
            raise ValueError(f"{path}: the test {name_of(first)} is listed twice")
    return tests


def _crossed(path: Path, what: str, table: dict[str, Any], most: int, limit: str) -> list[Settings]:
    """Every combination of the table's lists. More than `most` are refused, citing `limit`."""
    lists = dict(dotted(table)) | {key: value for key, value in table.items() if value == {}}
    for key, values in lists.items():
        if not (isinstance(values, list) and values):
            raise ValueError(f"{path}: {what}.{key} must be a list of values, got {values!r}")
    if math.prod(map(len, lists.values())) > most:
        raise ValueError(f"{path} asks for more than the limit of {limit}")
    return [dict(zip(lists, each, strict=True)) for each in itertools.product(*lists.values())]


def _check_no_key_is_replaced(path: Path, keys: Sequence[str]) -> None:
    """Refuse a key that a later one overrides, by naming the same setting or its whole table."""
    for first, later in itertools.combinations(keys, 2):
        spellings = itertools.product(_spellings(first), _spellings(later))
        pairs = [(a, b) for a, b in spellings if a == first or b == later]
        if any(f"{a}.".startswith(f"{b}.") for a, b in pairs):
            raise ValueError(
                f"{path}: {first} would have no effect, since {later} is given after it and "
                "replaces it. Give each setting once"
            )


def _spellings(key: str) -> list[str]:
    return [key, re.sub(r"^(options|agent|training|aids)\.", "", key)]


def _check_tests(path: Path, rows: Collection[PlannedRun], trust: Trust) -> None:
    with_channel = [run for run in rows if run.recipe.config().channel]
    acting = {key for run in with_channel for test in run.tests for key in test}
    for run in rows:
        open_partner(run.recipe, trust)
        try:
            check_playable(run.recipe, run.tests)
        except ValueError as error:
            raise ValueError(f"{path}: cannot test {run.row!r}: {error}") from None
        for key in itertools.chain(*run.tests):
            if "channel" in key.split(".") and key not in acting:
                raise ValueError(f"{path}: test.{key} would have no effect on silent agents")


def _check_rows(path: Path, runs: Sequence[PlannedRun]) -> None:
    folder, count = Counter(str(run.folder).casefold() for run in runs).most_common(1)[0]
    if count > 1:
        raise ValueError(
            f"{path}: {count} runs would share {folder}; give each [[runs]] table a `name` of its "
            "own, and list each seed and value once"
        )
    rows: dict[str, dict[str, Any]] = {}
    for run in runs:
        settings = run.recipe.in_effect() | {"seed": None}
        if changed := differences(rows.setdefault(run.row, settings), settings):
            raise ValueError(
                f"{path}: the row {run.row!r} would average different runs ({changed[0]}); give "
                "each [[runs]] table a `name` of its own"
            )


def _check_that_runs_differ(
    path: Path, runs: Sequence[PlannedRun], new: Sequence[PlannedRun]
) -> None:
    alike, new_folders = defaultdict(list), {run.folder for run in new}
    for run in runs:
        alike[json.dumps(run.recipe.in_effect(), sort_keys=True, default=repr)].append(run)
    for first, *repeats in alike.values():
        for run in repeats:
            if not {first.folder, run.folder} & new_folders:
                continue
            ours, theirs = (dict(dotted(each.recipe.model_dump())) for each in (first, run))
            reasons = [
                f" ({key} has no effect: {reason})"
                for key, reason in run.recipe.idle_settings().items()
                if ours.get(key) != theirs.get(key)
            ]
            raise ValueError(
                f"{path}: {first.row!r} and {run.row!r} are the same run{''.join(reasons[:1])}. "
                "Keep one, in a [[runs]] table of its own if need be; to repeat a run, add `seeds`"
            )


def _in_its_0_1_folder(run: PlannedRun, out: Path, taken: set[Path]) -> PlannedRun:
    """Version 0.1.0 named a row's folder by the ASCII characters of its name alone."""
    former = Path("runs", _slug(re.sub(r"[^A-Za-z0-9=.]", "-", run.row)), run.folder.name)
    if former in taken or has_begun(out / run.folder) or not has_begun(out / former):
        return run
    taken.add(former)
    return run._replace(folder=former)


def _with_stored_recipes(runs: Sequence[PlannedRun], out: Path, trust: Trust) -> list[PlannedRun]:
    begun = {run.row: out / run.folder for run in runs if has_begun(out / run.folder)}
    for run in runs:
        if run.row not in begun:
            raise ValueError(
                f"the row {run.row!r} has not begun in {out}, so it has no stored recipe. Take it "
                "out of the sweep file, or train the whole sweep in another directory"
            )
    recipes = {row: stored_recipe(folder, trust) for row, folder in begun.items()}
    return [
        run._replace(recipe=recipes[run.row].model_copy(update={"seed": run.recipe.seed}))
        for run in runs
    ]


def _slug(name: str) -> str:
    """A folder's name, from the letters, accents, digits and emoji of any script."""
    kept = "".join(
        c if c.isalnum() or c in "=." or unicodedata.category(c) in ("Mn", "Mc", "So") else "-"
        for c in unicodedata.normalize("NFC", name)
    )
    slug = re.sub("-+", "-", kept).strip("-.") or "run"
    if len(encoded := slug.encode()) > _LONGEST_NAME:
        digest = hashlib.sha256(encoded).hexdigest()[:8]
        return f"{encoded[:200].decode(errors='ignore')}-{digest}"
    return slug
