"""Checkpoints: safetensors, with the recipe as JSON in the header. Loading them runs no pickle."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from gridcomm.baselines.algorithms.base import Tensors
from gridcomm.baselines.algorithms.recipe import Recipe
from gridcomm.baselines.runs.algorithms import find_algorithm
from gridcomm.baselines.runs.logs import read_metrics
from gridcomm.baselines.runs.migration import from_format_1
from gridcomm.baselines.runs.user_code.loading import check_unchanged, open_recipe, recipe_table
from gridcomm.baselines.runs.user_code.sources import Code, Source
from gridcomm.baselines.seeding import seeded_weights
from gridcomm.common import files
from gridcomm.common.trust import Trust
from gridcomm.teams import Team

CHECKPOINT_FORMAT = 3
CHECKPOINT_FILE, RESUME_FILE = "checkpoint.safetensors", "resume.safetensors"

# Version 0.1.0 stored no checksum. These matrices start at random values, unlike biases, so in such
# a file a long run of zeros in one of them means damage.
_MATRICES = ("weight", "query", "key", "value", "move_embedding", "tokens")
_MOST_ZEROS = 64


class Checkpoint(NamedTuple):
    recipe: Recipe
    steps: int
    """The environment steps that it was trained for."""
    tensors: Tensors
    finished: bool | None
    """Whether the budget was spent. None where an older file does not tell."""
    code: Code = ()
    """The user's own modules that trained it."""

    def unfinished(self) -> str | None:
        """How far training got, in words, unless it is known to have finished."""
        if self.finished:
            return None
        if (episodes := _episode_budget(self.recipe)) is None:
            return f"trained for {self.steps:,} of {self.recipe.steps:,} steps"
        extent = "short of" if self.finished is False else "perhaps short of"
        return f"trained for {self.steps:,} steps, {extent} its {episodes:,} episodes"


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    header: dict[str, Any] = {
        "format": CHECKPOINT_FORMAT,
        "steps": checkpoint.steps,
        "finished": checkpoint.finished,
        "recipe": recipe_table(checkpoint.recipe),
    }
    if checkpoint.code:
        header["code"] = [source.model_dump(exclude_defaults=True) for source in checkpoint.code]
    tensors = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in checkpoint.tensors.items()
    }
    header["sha256"] = checksum(tensors, header)
    files.write_bytes(path, safetensors.torch.save(tensors, {"gridcomm": json.dumps(header)}))


def checkpoint_file(path: str | os.PathLike[str]) -> Path:
    if not Path(path).is_dir():
        return Path(path)
    if not Path(path, CHECKPOINT_FILE).is_file():
        raise ValueError(f"{path} is not a whole run directory: it has no {CHECKPOINT_FILE}")
    return Path(path, CHECKPOINT_FILE)


def load_checkpoint(path: str | os.PathLike[str], *, trust: Trust = False) -> Checkpoint:
    """Open a checkpoint file, or that of a run directory."""
    path = checkpoint_file(path)
    try:
        with safetensors.safe_open(path, "pt") as file:
            header: dict[str, Any] = dict(json.loads(file.metadata()["gridcomm"]))
            code = tuple(Source.model_validate(source) for source in header.get("code", ()))
            names = file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{path} is not a whole gridcomm checkpoint ({error}). {_advice(path)}"
        ) from None
    files.check_format(path, header.get("format"), CHECKPOINT_FORMAT)
    if damage := _damage(tensors, header):
        raise ValueError(f"{path} is damaged: {damage}. {_advice(path)}")
    recipe = open_recipe(header.get("recipe"), code, path, trust)
    steps = header.get("steps", 0)
    finished = header["finished"] if "finished" in header else _infer_finished(path, recipe, steps)
    if header["format"] == 1:
        with _explaining_misfits(path):
            tensors = from_format_1(recipe, tensors)
    return Checkpoint(recipe, steps, tensors, finished, code)


def load_team(path: str | os.PathLike[str], *, trust: Trust = False) -> Team:
    """The trained team of a checkpoint file or a run directory.

    The team may play a smaller grid, or a channel with other noise, drop, delay, range or cost.
    Another task, observation, message shape or number of talk rounds is refused, as are values that
    a `thermometer` encoding would clamp. Another team size needs `Policy.any_team_size`.

    Its attribute `unfinished` says how far training got, and is None once the budget is spent.
    Checkpoints of version 0.1.0 have no checksum, and are refused for weights that are not finite
    or for a long run of zeros. With a budget in episodes, they need their `metrics.jsonl` to show
    that they finished.

    Args:
        path: The file or the directory.
        trust: Import the modules of the run's own task or agent, which runs them. If they have
            changed since training, True plays the run's own copy, and "changed" the new code.
    """
    checkpoint = load_checkpoint(path, trust=trust)
    check_unchanged(checkpoint.code, checkpoint.recipe, checkpoint_file(path), trust)
    return _team_of(checkpoint, path)


def trained_team(run: Path, recipe: Recipe) -> Team:
    """The team that this process has just trained, built from the classes that trained it."""
    return _team_of(load_checkpoint(run)._replace(recipe=recipe), run)


def _team_of(checkpoint: Checkpoint, path: object) -> Team:
    recipe, weights = checkpoint.recipe, checkpoint.tensors
    with _explaining_misfits(path), seeded_weights(0):  # leave the caller's generators alone
        team = find_algorithm(recipe.algorithm).team(recipe, weights)
    # A buffer may hold an infinity on purpose, as a causal mask does.
    buffers = dict(getattr(team, "networks", nn.Module()).named_buffers(remove_duplicate=False))
    for name, tensor in weights.items():
        if tensor.isnan().any() or (name not in buffers and tensor.isinf().any()):
            raise ValueError(f"{path} holds weights that are not finite, in {name}")
    team.unfinished, team.checkpoint = checkpoint.unfinished(), checkpoint
    return team


@contextmanager
def _explaining_misfits(path: object) -> Iterator[None]:
    try:
        yield
    except (RuntimeError, LookupError) as error:
        cause = " ".join(str(error).split())[:300]
        raise ValueError(f"the weights in {path} do not fit its recipe: {cause}") from None


def checksum(tensors: Tensors, header: dict[str, Any] | None = None) -> str:
    shapes = {name: [str(tensor.dtype), *tensor.shape] for name, tensor in tensors.items()}
    digest = hashlib.sha256(json.dumps([header, shapes], sort_keys=True).encode())
    for name in sorted(tensors):
        if tensors[name].numel():
            digest.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()


def _damage(tensors: Tensors, header: dict[str, Any]) -> str | None:
    if type(header.get("steps", 0)) is not int:
        return "its count of steps is not a whole number"
    if "sha256" in header:
        rest = {key: value for key, value in header.items() if key != "sha256"}
        return None if checksum(tensors, rest) == header["sha256"] else "its checksum is wrong"
    matrices = {name: tensors[name] for name in tensors if name.split(".")[-1] in _MATRICES}
    for name, matrix in matrices.items():
        if not matrix.isfinite().all():
            return f"{name} is not finite"
        # The setting `silent_start` left zeros in the inbox's columns, but never a whole row.
        if (zeros := _longest_run_of_zeros(matrix)) >= max([_MOST_ZEROS, *matrix.shape[-1:]]):
            return f"{zeros:,} numbers in a row of {name} are zero"
    return None


def _longest_run_of_zeros(tensor: Tensor) -> int:
    is_zero, lengths = (tensor == 0).flatten().unique_consecutive(return_counts=True)
    return max(lengths[is_zero].tolist(), default=0)


def _advice(path: Path) -> str:
    if path.name == RESUME_FILE:
        return f"Restore it, or delete it and {CHECKPOINT_FILE} to train again from the start"
    return "Restore it from a copy, or delete it and train again"


def _infer_finished(path: Path, recipe: Recipe, steps: int) -> bool | None:
    """A header of version 0.1.0 has only the steps, so a budget in episodes needs the log."""
    episodes = _episode_budget(recipe)
    if steps >= recipe.steps or episodes is None:
        return steps >= recipe.steps
    if steps < episodes:
        return False
    for row in read_metrics(path.parent):
        if row["steps"] == steps and "progress" in row:
            return row["progress"] >= 1
    return True if steps >= episodes * recipe.config().max_steps else None


def _episode_budget(recipe: Recipe) -> int | None:
    return getattr(getattr(recipe, "training", None), "episodes", None)
