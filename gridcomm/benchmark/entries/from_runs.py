"""An entry made from trained runs: their checkpoints, their own modules, and a description."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gridcomm.baselines.algorithms.recipe import differences
from gridcomm.baselines.runs.checkpoint import Checkpoint, checkpoint_file, load_checkpoint
from gridcomm.baselines.runs.logs import learning_curve, read_metrics
from gridcomm.baselines.runs.user_code.loading import trained_file
from gridcomm.benchmark.entries.provenance import (
    Curve,
    Provenance,
    curve_file,
    why_not_first_division,
)
from gridcomm.benchmark.entries.submission import AIDS, SUBMISSION_FILE, Submission
from gridcomm.benchmark.suites.suite import NEWEST, VERSIONS, Suite, load_suite
from gridcomm.channel import Channel
from gridcomm.common import files, importing
from gridcomm.common.settings import to_toml
from gridcomm.common.trust import Trust
from gridcomm.engine import Config

WEIGHTS = "{task}-seed-{training_seed}.safetensors"
ABOUT_AIDS = "Training aids: "


def entry_from_runs(
    folder: Path,
    runs: Sequence[Path],
    trust: Trust = False,
    own_episodes: int | None = None,
    *,
    version: int | None = None,
    log: Callable[[str], None] = lambda line: None,
) -> Submission:
    """Write an entry for runs of one recipe, each with a seed of its own.

    It enters the suite `version`, or else the newest that admits the runs. If none does, or with
    `own_episodes`, it lists the task as its own. `log` gets the reason for each suite passed over.
    """
    files.check_new_folder(folder)
    checkpoints = seeds_of_one_recipe(runs, trust)
    versions = [version] if version is not None else [] if own_episodes else VERSIONS[::-1]
    own = {}
    for suite in map(load_suite, versions):
        try:
            task = task_of(suite, checkpoints)
            break
        except ValueError as error:
            if version is not None:
                raise
            log(str(error))
    else:
        suite = load_suite(NEWEST)
        own = _own_task(checkpoints[0].recipe.config().without_aids(), own_episodes)
        [task] = own
    table = submission_table(folder.resolve().name, suite, {task: checkpoints}) | {"own_tasks": own}
    submission = files.validate(Submission, table, folder)
    contents = {folder / SUBMISSION_FILE: to_toml(table).encode()}
    for run, checkpoint in zip(runs, checkpoints, strict=True):
        contents |= files_of(suite, run, checkpoint, task, folder)
    files.write_all(contents)
    return submission


def seeds_of_one_recipe(runs: Sequence[Path], trust: Trust) -> list[Checkpoint]:
    checkpoints = [load_checkpoint(run, trust=trust) for run in runs]
    for run, checkpoint in zip(runs, checkpoints, strict=True):
        if _hashes(checkpoint) != _hashes(checkpoints[0]):
            raise ValueError(f"{runs[0]} and {run} were trained with different code")
        settings = [each.recipe.in_effect() | {"seed": 0} for each in (checkpoints[0], checkpoint)]
        if changed := differences(*settings):
            raise ValueError(f"{runs[0]} and {run} are not seeds of one recipe: {changed[0]}")
    return checkpoints


def files_of(
    suite: Suite, run: Path, checkpoint: Checkpoint, task: str, folder: Path
) -> dict[Path, bytes]:
    """What the entry in `folder` needs of a run: its weights, its curve and the user's modules."""
    seed = checkpoint.recipe.seed
    weights = folder / WEIGHTS.format(task=task, training_seed=seed)
    contents = {weights: checkpoint_file(run).read_bytes()}
    if run.is_dir() and task in suite.tasks:
        measure = suite.tasks[task].measure
        points = learning_curve(read_metrics(run), measure)
        curve = Curve(steps=points["steps"], values=points[measure])
        contents[curve_file(folder, task, seed)] = curve.model_dump_json().encode()
    for source in checkpoint.code:
        if not importing.is_installed(file := trained_file(source, run)):
            contents[folder / source.file] = file.read_bytes()
    return contents


def task_of(suite: Suite, checkpoints: Sequence[Checkpoint]) -> str:
    """The first task with the runs' rules that admits their channel and their steps."""
    config = checkpoints[0].recipe.config().without_aids()
    longest = max(map(Provenance.of, checkpoints), key=lambda team: team.steps)
    same_rules = [task for task, each in suite.tasks.items() if each.config().rules == config.rules]
    admitted = [task for task in same_rules if suite.admits(task, config.channel)]
    for task in admitted:
        if suite.tasks[task].is_in_budget(longest.planned_steps, longest.steps):
            return task
    cause = f"it has no task with the rules of {str(config).partition(';')[0]}"
    if admitted:
        cause = (
            f"{admitted[0]} has a budget of {suite.tasks[admitted[0]].budget:,} training steps, "
            f"and the run took {longest.steps:,}"
        )
    elif same_rules:
        task = same_rules[0]
        cause = f"{task} is played with {suite.channels_of(task)}, not with {config.channel}"
    raise ValueError(f"suite {suite.version} does not admit the run: {cause}")


def submission_table(
    name: str, suite: Suite, runs: Mapping[str, Sequence[Checkpoint]]
) -> dict[str, Any]:
    """The table of `submission.toml`, for tasks that were each trained with the same seeds."""
    recipes = {task: checkpoints[0].recipe for task, checkpoints in runs.items()}
    teams = [(task, Provenance.of(each)) for task in runs for each in runs[task]]
    steps = {task: max(team.steps for on, team in teams if on == task) for task in runs}
    aids = dict.fromkeys(aid for recipe in recipes.values() for aid in recipe.aids_used())
    training: dict[str, Any] = {
        "steps": max(steps.values()),
        "seeds": [checkpoint.recipe.seed for checkpoint in next(iter(runs.values()))],
        **{flag: any(team.aids[flag] for _, team in teams) for flag in AIDS},
    }
    tasks = [task for task in suite.tasks if task in runs]
    if suite.divisions:
        first, second = suite.divisions
        fits_first = tasks and not why_not_first_division(suite, teams)
        training["division"] = first if fits_first else second
        training["task_steps"] = {task: steps[task] for task in tasks}
    table: dict[str, Any] = {
        "suite": suite.version,
        "name": name,
        "authors": ["Your name"],
        "about": f"{ABOUT_AIDS}{', '.join(aids).replace('_', ' ') or 'none'}.",
        "team": WEIGHTS,
    }
    if tasks:
        table["tracks"] = [name for name, each in suite.tracks.items() if {*each.tasks} & {*tasks}]
        table["tasks"] = tasks
    options = {task: _options(recipes[task].config()) for task in tasks}
    return table | {"training": training, "options": options}


def _hashes(checkpoint: Checkpoint) -> dict[str, str]:
    return {source.file: source.sha256 for source in checkpoint.code}


def _options(config: Config) -> dict[str, Any]:
    """A task's table under [options]. It names only the channel's fields that are not defaults."""
    plain = Channel().to_dict() | {"length": 0}
    fields = config.channel.to_dict() if config.channel else {}
    channel = {name: value for name, value in fields.items() if value != plain.get(name)}
    return {"frame_stack": config.frame_stack, "channel": channel or "none"}


def _own_task(config: Config, episodes: int | None) -> dict[str, Any]:
    task = config.task
    module = "" if task.module in (None, "__main__") else f"{task.module}:"
    channel = config.channel and dataclasses.asdict(config.channel)  # state every field
    own = {"id": module + task.id, "settings": config.options() | {"channel": channel}}
    name = task.id.lower().replace(".", "-")
    return {name: own if episodes is None else own | {"episodes": episodes}}
