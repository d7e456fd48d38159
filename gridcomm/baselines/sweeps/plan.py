"""A sweep file, and the runs that it stands for."""

import itertools
import math
import re
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field

from gridcomm.baselines.recipe import Recipe, dotted, find_recipe, load_recipe
from gridcomm.common import files
from gridcomm.evaluation.evaluator import MAX_EPISODES

MAX_RUNS = 10_000


class Block(files.Document):
    """One `[[runs]]` table: each recipe, with each combination of `vary`, for each seed."""

    name: str = ""
    recipes: list[str] = Field(min_length=1)
    seeds: list[int] | None = Field(default=None, min_length=1)
    set: dict[str, Any] = Field(default_factory=dict)
    vary: dict[str, Any] = Field(default_factory=dict)


class SweepFile(files.Document):
    about: str = ""
    seeds: list[int] = Field(default=[0, 1, 2], min_length=1)
    episodes: int = Field(default=2000, ge=2, le=MAX_EPISODES)
    runs: list[Block] = Field(min_length=1)


class Job(NamedTuple):
    cell: str
    """The name of the row of the table, which the seeds of one setting share."""
    recipe: Recipe
    episodes: int

    @property
    def folder(self) -> Path:
        return Path("runs", _slug(self.cell), f"seed-{self.recipe.seed}")


def plan(path: Path) -> list[Job]:
    """Every run of a sweep file. All recipes are checked before any of them trains."""
    sweep = files.validate(SweepFile, files.read_toml(path), path)
    jobs: list[Job] = []
    for block in sweep.runs:
        seeds, vary = block.seeds or sweep.seeds, dict(dotted(block.vary))
        for key, values in vary.items():
            if not (isinstance(values, list) and values):
                raise ValueError(f"{path}: vary.{key} must be a list of values, got {values!r}")
        combinations = math.prod(len(values) for values in vary.values())
        if len(jobs) + combinations * len(block.recipes) * len(seeds) > MAX_RUNS:
            raise ValueError(f"{path} asks for more than the limit of {MAX_RUNS:,} runs")
        for name, *values in itertools.product(block.recipes, *vary.values()):
            varied = dict(zip(vary, values, strict=True))
            source = find_recipe(name, beside=path.parent)
            words = [block.name, source.stem if len(block.recipes) > 1 or not block.name else ""]
            cell = " ".join(filter(None, words + [f"{k}={v}" for k, v in varied.items()]))
            settings = dict(dotted(block.set)) | varied
            jobs += [
                Job(cell, load_recipe(source, settings | {"seed": seed}), sweep.episodes)
                for seed in seeds
            ]
    folder, count = Counter(str(job.folder).lower() for job in jobs).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{path}: {count} runs would share {folder}; give each block a `name`")
    return jobs


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9=.]+", "-", name).strip("-.") or "run"
