"""A run directory: its files, and checks that they are undamaged and belong to one run."""

import importlib.metadata
import os
import platform
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pydantic

from gridcomm.baselines.algorithms.recipe import Recipe, differences
from gridcomm.baselines.runs.checkpoint import (
    CHECKPOINT_FILE,
    RESUME_FILE,
    Checkpoint,
    checksum,
    load_checkpoint,
)
from gridcomm.baselines.runs.logs import read_metrics
from gridcomm.baselines.runs.partners import open_partner, partner_fingerprint, partner_of
from gridcomm.baselines.runs.user_code import loading
from gridcomm.baselines.runs.user_code.loading import UntrustedError
from gridcomm.common import files, importing
from gridcomm.common.trust import Trust

RUN_FORMAT = 3
CONFIG_FILE, EVALUATION_FILE, TESTS_FILE = "config.json", "evaluation.json", "tests.json"

StoredReport = dict[str, Any]


class OtherRecipeError(ValueError):
    """A directory holds a run that began with other settings."""


class _Score(pydantic.BaseModel):
    success: float | None
    mean_return: float = pydantic.Field(alias="return")
    send_rate: float | None = None


class _Report(pydantic.BaseModel):
    """What a sweep's summary reads of a stored evaluation."""

    task: str
    options: dict[str, Any]
    episodes: int
    seed: int
    conditions: dict[str, _Score]
    normal: _Score = pydantic.Field(validation_alias=pydantic.AliasPath("conditions", "normal"))
    greedy: _Score | None
    verdict: str | None


def has_begun(out: Path) -> bool:
    return (out / CONFIG_FILE).exists()


def stored_recipe(out: Path, trust: Trust = False) -> Recipe:
    """The recipe that the run in `out` began with. Its own modules are imported only on trust."""
    if not has_begun(out):
        raise ValueError(f"{out} is not a run directory: it has no {CONFIG_FILE}")
    has_checkpoint = (out / CHECKPOINT_FILE).exists()
    code = load_checkpoint(out, trust=trust).code if has_checkpoint else ()
    stored = files.read_versioned(out / CONFIG_FILE, RUN_FORMAT)
    recipe = loading.open_recipe(stored.get("recipe"), code, out / CONFIG_FILE, trust)
    if importing.is_reference(partner := partner_of(recipe)) and not trust:
        raise UntrustedError.of(out, [partner])
    open_partner(recipe, trust)
    return recipe


def check_run(out: Path, recipe: Recipe, trust: Trust = False) -> Checkpoint | None:
    """Refuse `out` unless it is new or holds a sound run of `recipe`. Return any checkpoint."""
    if not has_begun(out):
        _check_empty(out)
        loading.check_storable(recipe)
        return None
    config = _checked_config(out, recipe)
    read_metrics(out)
    read_evaluation(out, recipe)
    checkpoint = _own_checkpoint(out / CHECKPOINT_FILE, recipe, trust)
    if trust != "changed" and isinstance(config.get("fingerprints"), dict):
        check_fingerprints(config["fingerprints"], fingerprints_of(recipe), out, partner_of(recipe))
    if checkpoint and checkpoint.finished:
        return checkpoint
    if not _own_checkpoint(out / RESUME_FILE, recipe, trust) and checkpoint and checkpoint.steps:
        raise ValueError(
            f"{out} is unfinished ({checkpoint.unfinished()}) and cannot go on without its "
            f"{RESUME_FILE}: restore that, or delete {CHECKPOINT_FILE} to train from the start"
        )
    return checkpoint


@contextmanager
def locked_run(out: Path, recipe: Recipe, trust: Trust = False) -> Iterator[Checkpoint | None]:
    """Begin the run if it is new, keep other processes out, and yield any checkpoint."""
    # This first check keeps the lock file out of a directory that holds something else.
    if has_begun(out):
        _checked_config(out, recipe)
    else:
        check_run(out, recipe)
    with files.locked(out, "training"):
        checkpoint = check_run(out, recipe, trust)
        if not has_begun(out):
            files.write_json(out / CONFIG_FILE, _describe(recipe))
        if not (checkpoint and checkpoint.finished):
            loading.store_code(loading.code_of(recipe), out)
        yield checkpoint


def fingerprints_of(recipe: Recipe) -> dict[str, str]:
    found = partner_fingerprint(recipe)
    for name, definition in loading.definitions_of(recipe).items():
        found |= definition.fingerprint(name)
    return found


def check_fingerprints(
    stored: dict[str, str], current: dict[str, str], out: Path, partner: str = ""
) -> None:
    """Refuse to go on in `out` if a checksum of the user's code or of the partner has changed."""
    for key, value in current.items():
        if stored.get(key, value) != value:
            what = key if key.endswith(".py") else f"the {key.partition('/')[0]}"
            if what == "the partner" and partner:
                what += f" {partner}"
            raise ValueError(
                f"{what} has changed since the work in {out} began. Restore it, choose another "
                "directory, or add --trust-changed (trust='changed' in Python) to keep that work"
            )


def write_evaluation(out: Path, report: StoredReport) -> StoredReport:
    """Store a report of the run's checkpoint, with the checksum that ties it to those weights."""
    stored = files.as_json(report) | {"weights_sha256": checksum(load_checkpoint(out).tensors)}
    files.write_json(out / EVALUATION_FILE, stored)
    return stored


def read_evaluation(out: Path, recipe: Recipe) -> StoredReport | None:
    path = out / EVALUATION_FILE
    if not os.path.lexists(path):
        return None
    try:
        stored = files.read_json(path)
        report = files.validate(_Report, stored, f"{path} is not a whole evaluation")
        played = files.as_json(recipe.config().without_aids().options()) | {"seed": 0}
        if changed := differences(report.options | {"seed": report.seed}, played):
            raise ValueError(f"{path} is not this run's own evaluation (its {changed[0]})")
    except ValueError as error:
        raise ValueError(f"{error}. Move or delete it, and the run is evaluated again") from None
    return stored


def final_evaluation(out: Path, checkpoint: Checkpoint | None) -> StoredReport | None:
    """The stored report, if it is of this checkpoint and the run has no training left to do."""
    if not (checkpoint and (stored := read_evaluation(out, checkpoint.recipe))):
        return None
    weights = checksum(checkpoint.tensors)
    has_ended = checkpoint.finished or stored.get("diverged")
    return stored if has_ended and stored.get("weights_sha256", weights) == weights else None


def _check_empty(out: Path) -> None:
    if files.is_unused(out):
        return
    if (out / CHECKPOINT_FILE).exists() or (out / RESUME_FILE).exists():
        raise ValueError(
            f"{out} is not a run directory without its {CONFIG_FILE}: restore that, or choose "
            "another directory"
        )
    raise ValueError(f"{out} exists and is not a run directory: choose another one")


def _checked_config(out: Path, recipe: Recipe) -> dict[str, Any]:
    path = out / CONFIG_FILE
    try:
        config = files.read_versioned(path, RUN_FORMAT)
        stored = loading.open_recipe(config.get("recipe"), loading.code_of(recipe), path)
    except UntrustedError:  # everything that `recipe` names has been imported already
        raise ValueError(
            f"{out} holds another run (of another task or agent): choose another directory"
        ) from None
    except ValueError as error:
        raise ValueError(f"{error}. Restore the file, or choose another directory") from None
    changed = loading.recipe_differences(stored, recipe, "device")
    # A user's task may have been registered again, with other defaults.
    if not changed and isinstance(options := config.get("task_options"), dict):
        changed = "; ".join(differences(options, files.as_json(recipe.config().options()))[:3])
    if changed:
        raise OtherRecipeError(
            f"{out} holds another run (its {changed}): choose another directory. If this command "
            "began that run, its recipe has changed since. To resume the run as it began, use: "
            f"gridcomm train {shlex.quote(str(out))}"
        )
    return config


def _own_checkpoint(path: Path, recipe: Recipe, trust: Trust) -> Checkpoint | None:
    if not path.exists():
        return None
    try:
        checkpoint = load_checkpoint(path)
    except UntrustedError:
        raise ValueError(f"{path} is of another task or agent: move it away") from None
    if changed := loading.recipe_differences(checkpoint.recipe, recipe, "device"):
        raise ValueError(f"{path} is of another run (its {changed}): move it away")
    loading.check_unchanged(checkpoint.code, recipe, path, trust)
    return checkpoint


def _describe(recipe: Recipe) -> dict[str, Any]:
    packages = ("gridcomm", "torch", "numpy", "numba")
    return {
        "format": RUN_FORMAT,
        "recipe": loading.recipe_table(recipe),
        "task_options": recipe.config().options(),
        "fingerprints": fingerprints_of(recipe),
        "versions": {
            "python": platform.python_version(),
            **{name: importlib.metadata.version(name) for name in packages},
        },
    }
