"""Training a recipe into a run directory."""

import importlib.metadata
import json
import math
import os
import platform
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import filelock
import torch
from torch.utils.tensorboard import SummaryWriter

from gridcomm.baselines import hardware
from gridcomm.baselines.algorithms import DivergedError, Learner, find_algorithm
from gridcomm.baselines.checkpoint import (
    CHECKPOINT_FILE,
    Checkpoint,
    load_checkpoint,
    load_team,
    save_checkpoint,
)
from gridcomm.baselines.recipe import Recipe, differences, load_recipe, parse_recipe
from gridcomm.common import files
from gridcomm.teams import Team

RUN_FORMAT = 1
CONFIG_FILE, METRICS_FILE, RESUME_FILE = "config.json", "metrics.jsonl", "resume.safetensors"
EVALUATION_FILE = "evaluation.json"

_LOCK_FILE = ".lock"
_LOG_POINTS = 100
_MOST_STEPS_UNLOGGED = 250_000
_SECONDS_BETWEEN_SAVES = 5

Metrics = dict[str, float]


def train(
    recipe: Recipe | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    on_progress: Callable[[Metrics], None] | None = None,
) -> Team:
    """Train a recipe in the directory `out`, and return the trained team.

    If `out` holds an unfinished run of the same recipe, it goes on from its last checkpoint; a
    finished one is left as it is. Any other content is refused.

    Args:
        recipe: A shipped recipe's name, a TOML file, or what `load_recipe` returned.
        out: The run directory.
        seed: Replaces the recipe's seed.
        settings: Changes to the recipe, such as {"steps": 10**6, "channel.noise": 0.1}.
        on_progress: Called with each row of metrics as it is logged.
    """
    settings = {**(settings or {}), **({} if seed is None else {"seed": seed})}
    if not isinstance(recipe, Recipe):
        recipe = load_recipe(recipe, settings)
    elif settings:
        raise ValueError("give seed and settings to load_recipe: a loaded recipe is final")
    hardware.check_device(recipe.device)
    out = Path(out)
    with hardware.one_thread(), torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(recipe.seed)  # a GPU draws nothing
        learner = find_algorithm(recipe.algorithm).learner(recipe)
        with _claimed(out, recipe):
            if (out / RESUME_FILE).exists() or not (out / CHECKPOINT_FILE).exists():
                _learn(learner, recipe, out, on_progress)
    return load_team(out)


def read_metrics(run: Path) -> list[Metrics]:
    """The logged rows. A last line that a kill cut short is left out."""
    path = run / METRICS_FILE
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("\n")]


def check_run(out: Path, recipe: Recipe) -> None:
    """Refuse a directory that holds anything but a run of this recipe."""
    config = out / CONFIG_FILE
    if config.exists():
        stored = files.read_json(config)
        files.check_format(config, isinstance(stored, dict) and stored.get("format"), RUN_FORMAT)
        free = {"about", "device"}  # these change no run
        theirs = parse_recipe(stored.get("recipe"), config).model_dump(exclude=free)
        if changed := differences(theirs, recipe.model_dump(exclude=free)):
            raise ValueError(
                f"{out} holds another run (its {'; '.join(changed[:3])}): choose another directory"
            )
    elif out.exists() and not (out.is_dir() and _holds_only_leftovers(out)):
        raise ValueError(f"{out} exists and is not a run directory: choose another one")


@contextmanager
def _claimed(out: Path, recipe: Recipe) -> Iterator[None]:
    check_run(out, recipe)
    out.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(out / _LOCK_FILE).acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"another process is training in {out}") from None
    with lock:
        if not (out / CONFIG_FILE).exists():
            files.write_json(out / CONFIG_FILE, _describe(recipe))
        yield


def _holds_only_leftovers(folder: Path) -> bool:
    return {path.name for path in folder.iterdir()} <= {_LOCK_FILE, f".{CONFIG_FILE}.partial"}


def _describe(recipe: Recipe) -> dict[str, Any]:
    packages = ("gridcomm", "torch", "numpy", "numba")
    return {
        "format": RUN_FORMAT,
        "recipe": recipe.model_dump(),
        "task_options": recipe.config().options(),
        "versions": {
            "python": platform.python_version(),
            **{name: importlib.metadata.version(name) for name in packages},
        },
    }


def _learn(
    learner: Learner, recipe: Recipe, out: Path, on_progress: Callable[[Metrics], None] | None
) -> None:
    def save() -> None:
        # In this order, since a checkpoint without a resume file marks a finished run.
        save_checkpoint(out / RESUME_FILE, Checkpoint(recipe, learner.steps, learner.state()))
        save_checkpoint(out / CHECKPOINT_FILE, Checkpoint(recipe, learner.steps, learner.weights()))

    if (out / RESUME_FILE).exists():
        learner.restore(load_checkpoint(out / RESUME_FILE).tensors)
    save()
    saved_steps, saved_at = learner.steps, time.monotonic()
    kept = [row for row in read_metrics(out) if row["steps"] <= learner.steps]
    files.write_bytes(out / METRICS_FILE, "".join(json.dumps(row) + "\n" for row in kept).encode())
    cpu_seconds = kept[-1]["cpu_seconds"] if kept else 0.0

    board = SummaryWriter(out / "tensorboard", purge_step=learner.steps + 1)
    with closing(board), (out / METRICS_FILE).open("a", buffering=1) as log:
        while learner.progress < 1:
            try:
                row = _learn_until_next_log(learner, cpu_seconds)
            except DivergedError as error:
                raise DivergedError(
                    f"training diverged at step {learner.steps:,}: {error}. {out} keeps its last "
                    f"good checkpoint, from step {saved_steps:,}; try a lower learning rate"
                ) from None
            cpu_seconds = row["cpu_seconds"]
            log.write(json.dumps(row) + "\n")
            for name, value in row.items():
                board.add_scalar(name, value, learner.steps)
            if learner.progress >= 1 or time.monotonic() - saved_at >= _SECONDS_BETWEEN_SAVES:
                save()
                saved_steps, saved_at = learner.steps, time.monotonic()
            if on_progress:
                on_progress(row)
    (out / RESUME_FILE).unlink()


def _learn_until_next_log(learner: Learner, cpu_seconds_before: float) -> Metrics:
    mark = (math.floor(learner.progress * _LOG_POINTS + 1e-9) + 1) / _LOG_POINTS
    steps_before, started, cpu_started = learner.steps, time.perf_counter(), time.thread_time()
    learner.iterate()
    while learner.progress < min(mark, 1) and learner.steps - steps_before < _MOST_STEPS_UNLOGGED:
        learner.iterate()
    if not all(tensor.isfinite().all() for tensor in learner.weights().values()):
        raise DivergedError("a weight is not finite")
    return {
        "steps": learner.steps,
        "progress": min(learner.progress, 1),
        **learner.metrics(),
        "steps_per_second": (learner.steps - steps_before) / (time.perf_counter() - started),
        "cpu_seconds": cpu_seconds_before + time.thread_time() - cpu_started,
    }
