"""The frozen partner that a recipe trains beside."""

from pathlib import Path

import safetensors.torch

from gridcomm.baselines.algorithms.recipe import Recipe
from gridcomm.baselines.runs.checkpoint import CHECKPOINT_FILE, checksum, load_team
from gridcomm.baselines.runs.user_code.fingerprints import Definition
from gridcomm.baselines.runs.user_code.sources import sources_of
from gridcomm.common import importing, shipped
from gridcomm.common.trust import Trust
from gridcomm.teams import SCRIPTED, find_team


def partner_of(recipe: Recipe) -> str:
    """The partner's name, or "" if the recipe has none."""
    return getattr(getattr(recipe, "training", None), "partner", None) or ""


def open_partner(recipe: Recipe, trust: Trust) -> None:
    """If the partner is a saved run, import its modules now, while `trust` is known."""
    if path := _checkpoint_of(partner_of(recipe)):
        load_team(path, trust=bool(trust))


def partner_fingerprint(recipe: Recipe) -> dict[str, str]:
    """A checksum of the partner. A missing one has none, since a finished run does not need it."""
    name = partner_of(recipe)
    try:
        if path := _checkpoint_of(name):
            return {"partner": checksum(safetensors.torch.load_file(path))}
        if not importing.is_reference(name):  # a scripted team is checked as a hook of the task
            return {}
        team = find_team(name)
    except (ValueError, safetensors.SafetensorError):
        return {}
    code = sources_of([importing.module_name(name)], Definition([team]).modules)
    checkpoint = getattr(team, "checkpoint", None)
    parts = [team, tuple(source.sha256 for source in code if not source.is_installed())]
    return Definition([*parts, checkpoint and checksum(checkpoint.tensors)]).fingerprint("partner")


def _checkpoint_of(name: str) -> Path | None:
    if not name or name in SCRIPTED:
        return None
    path = shipped.checkpoints().get(name, Path(name))
    if path.is_dir():
        path /= CHECKPOINT_FILE
    return path if path.is_file() and path.suffix != ".py" else None
