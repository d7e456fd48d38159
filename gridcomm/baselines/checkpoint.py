"""Checkpoints: safetensors, with the recipe as JSON in the header. Loading runs no code."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import safetensors.torch
import torch

from gridcomm.baselines.algorithms import Tensors, find_algorithm
from gridcomm.baselines.recipe import Recipe, parse_recipe
from gridcomm.common import files
from gridcomm.teams import Team

CHECKPOINT_FORMAT = 1
CHECKPOINT_FILE = "checkpoint.safetensors"


class Checkpoint(NamedTuple):
    recipe: Recipe
    steps: int
    """The environment steps that it was trained for."""
    tensors: Tensors


def save_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    header = {
        "format": CHECKPOINT_FORMAT,
        "steps": checkpoint.steps,
        "recipe": checkpoint.recipe.model_dump(),
    }
    tensors = {
        name: tensor.detach().cpu().clone(memory_format=torch.contiguous_format)
        for name, tensor in checkpoint.tensors.items()
    }
    files.write_bytes(path, safetensors.torch.save(tensors, {"gridcomm": json.dumps(header)}))


def load_checkpoint(path: str | os.PathLike[str]) -> Checkpoint:
    """Open a checkpoint file, or that of a run directory."""
    path = Path(path)
    if path.is_dir():
        if not (path / CHECKPOINT_FILE).is_file():
            raise ValueError(f"{path} is not a run directory: it has no {CHECKPOINT_FILE}")
        path /= CHECKPOINT_FILE
    try:
        with safetensors.safe_open(path, "pt") as file:
            header: dict[str, Any] = dict(json.loads(file.metadata()["gridcomm"]))
            names = file.keys()
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a whole gridcomm checkpoint ({error})") from None
    files.check_format(path, header.get("format"), CHECKPOINT_FORMAT)
    return Checkpoint(parse_recipe(header.get("recipe"), path), header.get("steps", 0), tensors)


def load_team(path: str | os.PathLike[str]) -> Team:
    """The trained team of a checkpoint file or a run directory."""
    recipe, _, weights = load_checkpoint(path)
    if not all(tensor.isfinite().all() for tensor in weights.values()):
        raise ValueError(f"{path} holds weights that are not finite")
    try:
        with torch.random.fork_rng(devices=[]):  # building a network draws its first weights
            return find_algorithm(recipe.algorithm).team(recipe, weights)
    except (RuntimeError, KeyError) as error:
        cause = " ".join(str(error).split())[:300]
        raise ValueError(f"the weights in {path} do not fit its recipe: {cause}") from None
