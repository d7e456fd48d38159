"""How a checkpoint was trained, according to its header and its learning curve."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pydantic import Field, model_validator

from gridcomm.benchmark.suites.suite import ONE_RECIPE, Suite
from gridcomm.common import files
from gridcomm.common.files import Document

if TYPE_CHECKING:  # scoring and verifying need no torch
    from gridcomm.baselines.algorithms.recipe import Recipe
    from gridcomm.baselines.runs.checkpoint import Checkpoint

_ADDS_REWARD = {"influence", "success_model"}
_ADDS_NO_REWARD = {"curriculum_from", "partner", "odometer", "reckoning", "trail"}
"""Every other task-specific aid counts as a reward."""
_READS_STATE = {"central_critic", "teammate_prediction", "success_model"}
_MAY_DIFFER = {"about", "task", "options", "steps", "seed", "device"}


class Provenance(Document):
    steps: int
    """All environment steps, with those of the last rollout and of a random search."""
    planned_steps: int
    """The same, without the part of the last rollout that passed the recipe's `steps`."""
    aids: dict[str, list[str]]
    """The recipe's aids, under the key of `[training]` that declares them."""
    task_specific: list[str]
    rules: str
    """The rules of the task that it trained on."""
    settings: dict[str, str]
    """What the division `one-recipe` compares, as JSON by dotted key."""
    weights: str
    """The checksum of the tensors."""
    parameters: int = 0

    @classmethod
    def of(cls, checkpoint: "Checkpoint", parameters: int = 0) -> Self:
        from gridcomm.baselines.runs.checkpoint import checksum

        recipe = checkpoint.recipe
        used, task_specific = recipe.aids_used(), recipe.aids_by_kind()["task_specific"]
        rewards = _ADDS_REWARD | ({*task_specific} - _ADDS_NO_REWARD)
        settings = _settings(recipe)
        settings |= {f"the SHA-256 of {each.file}": each.sha256 for each in checkpoint.code}
        return cls(
            steps=checkpoint.steps + search_steps(recipe),
            planned_steps=min(checkpoint.steps, recipe.steps) + search_steps(recipe),
            aids={
                "shaping": [aid for aid in used if aid in rewards],
                "privileged_state": [aid for aid in used if aid in _READS_STATE],
                "gradients_across_agents": [aid for aid in used if aid == "through_channel"],
            },
            task_specific=task_specific,
            rules=repr(recipe.config().without_aids().rules),
            settings={key: json.dumps(value, default=repr) for key, value in settings.items()},
            weights=checksum(checkpoint.tensors),
            parameters=parameters,
        )


class Curve(Document):
    """The mean success in training if the task is scored by success, and otherwise the return."""

    steps: list[float] = Field(max_length=1000)
    values: list[float]

    @model_validator(mode="after")
    def _has_a_value_at_each_step(self) -> Self:
        if len(self.steps) != len(self.values):
            raise ValueError("steps and values must have the same length")
        return self


def curve_file(folder: Path, task: str, seed: int) -> Path:
    return folder / "curves" / f"{task}-seed-{seed}.json"


def read_curve(folder: Path, task: str, seed: int) -> Curve | None:
    path = curve_file(folder, task, seed)
    return files.validate(Curve, files.read_json(path), path) if path.exists() else None


def search_steps(recipe: "Recipe") -> int:
    """The steps of the aid `random_search`, which count against a task's budget."""
    return recipe.in_effect().get("aids.random_search", 0)


def why_not_first_division(suite: Suite, teams: Sequence[tuple[str, Provenance]]) -> str | None:
    """What keeps these teams, each with its task, out of the suite's stricter division."""
    for task, team in teams:
        if team.task_specific:
            return f"{task} was trained with task-specific aids: {', '.join(team.task_specific)}"
        if ONE_RECIPE not in suite.divisions:
            continue
        if team.aids["shaping"]:
            return f"{task} was trained with added rewards: {', '.join(team.aids['shaping'])}"
        if team.rules != repr(suite.tasks[task].config().rules):
            return f"{task} was trained under other rules than the suite's: {team.rules}"
    return _first_difference(teams) if ONE_RECIPE in suite.divisions else None


def _first_difference(teams: Iterable[tuple[str, Provenance]]) -> str | None:
    """Only keys that two headers share are compared, since a task may add keys for its aids."""
    seen: dict[str, tuple[str, str]] = {}
    for task, team in teams:
        for key, value in team.settings.items():
            first_task, first = seen.setdefault(key, (task, value))
            if value != first:
                where = "another seed" if task == first_task else task
                return (
                    f"the checkpoints differ in a setting: {key} is {first} on {first_task}, "
                    f"and {value} on {where}"
                )
    return None


def _settings(recipe: "Recipe") -> dict[str, Any]:
    from gridcomm.baselines.algorithms.recipe import dotted
    from gridcomm.baselines.runs.user_code.loading import recipe_table

    table = {key: value for key, value in recipe_table(recipe).items() if key not in _MAY_DIFFER}
    return dict(dotted(table)) | {"frame_stack": recipe.config().frame_stack}
