"""Moving a recipe onto a suite's tasks."""

import dataclasses
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from gridcomm.baselines.algorithms.recipe import Recipe, dotted
from gridcomm.baselines.runs.recipes import check_new_runs, load_recipe
from gridcomm.baselines.runs.sweeps.plan import PlannedRun
from gridcomm.benchmark.entries.provenance import search_steps
from gridcomm.benchmark.entries.submission import MAX_SEEDS
from gridcomm.benchmark.suites.suite import Suite
from gridcomm.common import checks
from gridcomm.engine import configure

RUNS_FOLDER = ".training"
"""In the entry's folder. Its name begins with a dot, so the entry's hash leaves it out."""

_EPISODES = 100  # for each run's own report; `bench run` gives the score


def chosen_tasks(suite: Suite, tracks: Sequence[str], tasks: Sequence[str]) -> list[str]:
    """The tasks of the tracks and the named tasks, in the suite's order."""
    checks.all_known(f"track of suite {suite.version}", tracks, suite.tracks)
    checks.all_known(f"task of suite {suite.version}", tasks, suite.tasks)
    chosen = {*tasks, *(task for track in tracks for task in suite.tracks[track].tasks)}
    return [task for task in suite.tasks if task in chosen]


def plan(
    suite: Suite,
    recipe: str | os.PathLike[str],
    tasks: Sequence[str],
    seeds: Sequence[int],
    settings: Mapping[str, Any],
) -> list[PlannedRun]:
    """The recipe on each task, at the task's budget or the fewer `steps` of `settings`."""
    if not suite.divisions:
        raise ValueError(f"suite {suite.version} has no budgets to train for")
    if len(set(seeds)) < len(seeds) or len(seeds) > MAX_SEEDS:
        raise ValueError(f"give up to {MAX_SEEDS} different seeds, got {list(seeds)}")
    if fixed := {"task", "seed"} & {*settings}:
        raise ValueError(f"choose the {min(fixed)} with --{min(fixed)}, and not with --set")
    given = load_recipe(recipe, settings)
    free = {"channel", "frame_stack", *given.config().rules.aids_off}
    named = {key.removeprefix("options.") for key, _ in dotted(settings)}
    if fixed := ({key.split(".")[0] for key in named} & {*given.options}) - free:
        raise ValueError(f"the suite fixes each task's {min(fixed)}, so it cannot be set")
    runs = []
    for task in tasks:
        on_task = _settings_on(suite, task, given, settings, free)
        for seed in seeds:
            seeded = load_recipe(recipe, on_task | {"seed": seed})
            runs.append(
                PlannedRun(task, seeded, _EPISODES, Path(RUNS_FOLDER, task, f"seed-{seed}"))
            )
    _check_settings_act(suite, given, named, runs)
    recipes = [run.recipe for run in runs]
    check_new_runs(recipes, recipes)
    return runs


def _check_settings_act(
    suite: Suite, given: Recipe, named: set[str], runs: Sequence[PlannedRun]
) -> None:
    """Refuse steps or an option that the user set, if the suite replaces it on every task."""
    tasks = list(dict.fromkeys(run.row for run in runs))
    if "steps" in named and all(run.recipe.steps < given.steps for run in runs):
        most = max(run.recipe.steps for run in runs)
        raise ValueError(
            f"steps={given.steps:,} is past the budget of every chosen task, which leaves at most "
            f"{most:,}: set fewer, or leave it out"
        )
    planned = [dict(dotted(run.recipe.options)) for run in runs]
    for key, value in dotted(given.options):
        is_named = key in named or ("channel" in named and key.startswith("channel."))
        if not is_named or any(key in options and options[key] == value for options in planned):
            continue
        if key.startswith("channel"):
            channels = "; ".join(f"{task} takes {suite.channels_of(task)}" for task in tasks)
            raise ValueError(f"no chosen task admits {key}={value}: {channels}")
        raise ValueError(f"options.{key} would have no effect: no chosen task has that option")


def _settings_on(
    suite: Suite, task: str, given: Recipe, settings: Mapping[str, Any], free: set[str]
) -> dict[str, Any]:
    """`settings`, with the suite's task and budget in place of the recipe's."""
    listed = suite.tasks[task]
    config, budget = listed.config(), listed.budget
    assert budget
    if (search := search_steps(given)) >= budget:
        raise ValueError(
            f"random_search counts against {task}'s budget of {budget:,} steps, so {search:,} "
            "leaves none for training: lower it"
        )
    usual = configure(listed.id).options()
    options = {name: value for name, value in config.options().items() if value != usual[name]}
    options |= {name: value for name, value in given.options.items() if name in free & {*usual}}
    options["channel"] = _channel_on(suite, task, given)
    # The id's defaults are stated, so that a recipe for another size of task cannot override them.
    presets = {name: config.options()[name] for name in config.task.defaults} | options
    others = {
        key: value
        for key, value in settings.items()
        if key.split(".")[0] not in ("options", "channel", "frame_stack")
    }
    steps = min(given.steps if "steps" in settings else budget, budget - search)
    in_options = {f"options.{name}": value for name, value in presets.items()}
    return others | {"task": listed.id, "steps": steps, "options": {}} | in_options


def _channel_on(suite: Suite, task: str, given: Recipe) -> dict[str, Any] | None:
    """The task's channel with the recipe's changes, or with only its gate if more is refused."""
    channel, wanted = suite.tasks[task].config().channel, given.options.get("channel", {})
    if wanted is None:
        return None
    assert channel
    gate = {"gated": wanted.get("gated", False)} if suite.tasks[task].gate else {}
    for fields in (wanted, gate):
        with suppress(ValueError):  # the fields do not fit together on this task
            if suite.admits(task, changed := dataclasses.replace(channel, **fields)):
                channel = changed
                break
    # Every field that the recipe or its method names is stated, so that none overrides the suite.
    return channel.to_dict() | {name: getattr(channel, name) for name in wanted}
