"""A sweep's `test`: evaluating a trained run under other settings."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gridcomm.baselines.algorithms.recipe import Recipe
from gridcomm.baselines.runs.algorithms import find_algorithm
from gridcomm.baselines.runs.run_directory import TESTS_FILE
from gridcomm.baselines.seeding import seeded_weights
from gridcomm.common import files
from gridcomm.engine import Config

Settings = Mapping[str, Any]
Report = dict[str, Any]

_FORMAT = 1


class _StoredTests(files.Document):
    format: int
    evaluations: list[Report]


def config_under(recipe: Recipe, settings: Settings) -> Config:
    """A silent team ignores the channel's settings, so that one test serves every agent."""
    config = recipe.config().without_aids()
    changes = {key.removeprefix("options."): value for key, value in settings.items()}
    if aids := changes.keys() & config.rules.aids_off.keys():
        raise ValueError(f"{min(aids)} is a training aid, which is off in every evaluation")
    if not config.channel:
        changes = {key: value for key, value in changes.items() if key.split(".")[0] != "channel"}
    return config.with_settings(changes)


def check_playable(recipe: Recipe, tests: Sequence[Settings]) -> None:
    """Ask an untrained team, so that a setting which it would refuse costs no training."""
    algorithm = find_algorithm(recipe.algorithm)
    on_the_cpu = recipe.model_copy(update={"device": "cpu"})
    with seeded_weights(0):
        team = algorithm.team(on_the_cpu, algorithm.learner(on_the_cpu).weights())
    for settings in tests:
        team.check(config_under(recipe, settings))


def stored_tests(run: Path) -> list[Report]:
    path = run / TESTS_FILE
    if not os.path.lexists(path):
        return []
    try:
        stored = files.read_versioned(path, _FORMAT)
        return files.validate(_StoredTests, stored, path).evaluations
    except ValueError as error:
        raise ValueError(f"{error}. Move or delete it, and the run is tested again") from None


def store_test(run: Path, report: Report) -> None:
    evaluations = [*stored_tests(run), report]
    files.write_json(run / TESTS_FILE, {"format": _FORMAT, "evaluations": evaluations})


def find_test(stored: Sequence[Report], original: Report, config: Config) -> Report | None:
    """The report under `config` with the weights and episodes of the `original` evaluation."""
    wanted = {key: original.get(key) for key in ("weights_sha256", "episodes", "seed")}
    wanted["options"] = files.as_json(config.options())
    for report in [original, *stored]:
        if all(report.get(key) == value for key, value in wanted.items()):
            return report
    return None
