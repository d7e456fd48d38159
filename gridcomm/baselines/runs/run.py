"""Training a recipe into a run directory."""

import math
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch

from gridcomm.baselines import hardware
from gridcomm.baselines.algorithms.base import DivergedError, Learner
from gridcomm.baselines.algorithms.recipe import Recipe
from gridcomm.baselines.runs.algorithms import find_algorithm
from gridcomm.baselines.runs.checkpoint import (
    CHECKPOINT_FILE,
    RESUME_FILE,
    Checkpoint,
    load_checkpoint,
    save_checkpoint,
    trained_team,
)
from gridcomm.baselines.runs.logs import Metrics, open_log, read_metrics
from gridcomm.baselines.runs.migration import from_earlier_state, is_earlier_state
from gridcomm.baselines.runs.partners import open_partner
from gridcomm.baselines.runs.recipes import check_new_runs, load_recipe
from gridcomm.baselines.runs.run_directory import EVALUATION_FILE, has_begun, locked_run
from gridcomm.baselines.runs.user_code.loading import code_of
from gridcomm.baselines.seeding import seeded_weights
from gridcomm.common.trust import Trust, check_trust
from gridcomm.teams import Team

_LOG_POINTS = 100
_MOST_STEPS_UNLOGGED = 250_000
_SECONDS_BETWEEN_SAVES = 5

OnProgress = Callable[[Metrics], None]


def train(
    recipe: Recipe | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    on_progress: OnProgress | None = None,
    trust: Trust = False,
) -> Team:
    """Train a recipe in the directory `out`, and return the trained team.

    If `out` holds an unfinished run of the same recipe, it goes on from its last checkpoint; a
    finished one is left as it is. Any other content is refused, and so is a damaged file.

    A resumed run ends with the same weights as one that never stopped. So that no world's state has
    to be saved, every run starts new episodes at a logged row once each environment has finished
    eight on average. It saves at those rows, at most every five seconds. Training uses one thread,
    and leaves the global random generators alone.

    A run that diverges stops with the cause, and keeps its last good checkpoint. An unfinished run
    that has lost its resume file is refused: delete its checkpoint too to start again. An
    unfinished run of an earlier version goes on from its weights, under today's arithmetic.

    A policy is refused before training if its rows depend on each other, if it gives NaN, or if
    its checkpoint would play differently from the network that trains.

    Args:
        recipe: A shipped recipe's name, a TOML file, or what `load_recipe` returned.
        out: The run directory.
        seed: Replaces the recipe's seed.
        settings: Changes to the recipe, such as {"steps": 10**6, "channel.noise": 0.1}.
        on_progress: Called with each row of metrics as it is logged.
        trust: Import the modules of a `partner` that is a saved run. Those that the recipe names
            are trusted already. "changed" goes on although the code or the partner has changed.
    """
    check_trust(trust)
    settings = {**(settings or {}), **({} if seed is None else {"seed": seed})}
    if not isinstance(recipe, Recipe):
        recipe = load_recipe(recipe, settings)
    elif settings:
        raise ValueError("give seed and settings to load_recipe: a loaded recipe is final")
    open_partner(recipe, trust)
    if not has_begun(Path(out)):
        check_new_runs([recipe])
    finish_run(recipe, Path(out), on_progress, trust)
    return trained_team(Path(out), recipe)


def check_recipe(recipe: Recipe, trust: Trust = False) -> None:
    """Refuse whatever `train` would refuse of a new run's recipe, and write nothing."""
    open_partner(recipe, trust)
    check_new_runs([recipe])
    with hardware.one_thread():
        _new_learner(recipe).check()


def finish_run(
    recipe: Recipe, out: Path, on_progress: OnProgress | None = None, trust: Trust = False
) -> None:
    """Train whatever is left of the run in `out`."""
    with hardware.one_thread(), torch.enable_grad():
        learner = _new_learner(recipe)
        if not has_begun(out):
            learner.check()
        with locked_run(out, recipe, trust) as checkpoint:
            if not (checkpoint and checkpoint.finished):
                _learn(learner, recipe, out, on_progress)
            (out / RESUME_FILE).unlink(missing_ok=True)


def train_on_worker(recipe: Recipe, folder: Path, on_progress: OnProgress) -> str | None:
    """Finish a run whose code the caller has checked. If it diverges, return the cause."""
    open_partner(recipe, trust=True)
    try:
        finish_run(recipe, folder, on_progress, "changed")
    except DivergedError as error:
        return str(error).partition(". ")[0]
    return None


def _new_learner(recipe: Recipe) -> Learner:
    hardware.check_device(recipe.device)
    with seeded_weights(recipe.seed):
        return find_algorithm(recipe.algorithm).learner(recipe)


def _learn(learner: Learner, recipe: Recipe, out: Path, on_progress: OnProgress | None) -> None:
    code = code_of(recipe)

    def save() -> None:
        # The resume file comes first, so that an unfinished checkpoint always has one.
        state = Checkpoint(recipe, learner.steps, learner.state(), learner.progress >= 1, code)
        save_checkpoint(out / RESUME_FILE, state)
        save_checkpoint(out / CHECKPOINT_FILE, state._replace(tensors=learner.weights()))

    if (out / RESUME_FILE).exists():
        state = load_checkpoint(out / RESUME_FILE).tensors
        try:
            if is_earlier_state(state):
                state = from_earlier_state(state, load_checkpoint(out).tensors, learner.state())
            learner.restore(state)
        except (KeyError, ValueError) as error:
            raise ValueError(
                f"{out / RESUME_FILE} holds no state to go on from ({error}). Restore it, or "
                f"delete it and {CHECKPOINT_FILE} to train again from the start"
            ) from None
    (out / EVALUATION_FILE).unlink(missing_ok=True)  # training will make it out of date
    save()
    saved_steps, saved_at = learner.steps, time.monotonic()
    kept = [row for row in read_metrics(out) if row["steps"] <= learner.steps]
    cpu_seconds = kept[-1].get("cpu_seconds", 0.0) if kept else 0.0

    with open_log(out, kept, learner.steps) as log:
        while learner.progress < 1:
            try:
                row = _learn_until_next_log(learner, cpu_seconds)
            except DivergedError as error:
                advice = "try a lower learning rate"
                if not learner.steps:
                    advice = "no weight has changed yet, so check the policy and the task's numbers"
                raise DivergedError(
                    f"training diverged at step {learner.steps:,}: {error}. {out} keeps its last "
                    f"good checkpoint, from step {saved_steps:,}; {advice}"
                ) from None
            cpu_seconds = row["cpu_seconds"]
            log(row)
            if learner.progress >= 1:
                learner.check()
            paused = learner.pause()  # at every row, so that timing cannot affect the weights
            due = time.monotonic() - saved_at >= _SECONDS_BETWEEN_SAVES
            if learner.progress >= 1 or (paused and due):
                save()
                saved_steps, saved_at = learner.steps, time.monotonic()
            if on_progress:
                on_progress(row)


def _learn_until_next_log(learner: Learner, cpu_seconds_before: float) -> Metrics:
    mark = (math.floor(learner.progress * _LOG_POINTS + 1e-9) + 1) / _LOG_POINTS
    steps_before, started, cpu_started = learner.steps, time.perf_counter(), time.thread_time()
    learner.iterate()
    while learner.progress < min(mark, 1) and learner.steps - steps_before < _MOST_STEPS_UNLOGGED:
        learner.iterate()
    for name, tensor in learner.weights().items():
        if tensor.isnan().any():  # a buffer may hold an infinity on purpose, as a mask does
            raise DivergedError(f"{name} is not finite")
    return {
        "steps": learner.steps,
        "progress": min(learner.progress, 1),
        **learner.metrics(),
        "steps_per_second": (learner.steps - steps_before) / (time.perf_counter() - started),
        "cpu_seconds": cpu_seconds_before + time.thread_time() - cpu_started,
    }
