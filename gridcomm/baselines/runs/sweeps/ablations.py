"""A sweep's `test`: evaluating a trained run under other settings."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gridcomm.baselines.algorithms.recipe import Recipe
from gridcomm.baselines.runs.algorithms import find_algorithm
from gridcomm.baselines.runs.run_directory import TESTS_FILE, StoredReport
from gridcomm.baselines.seeding import seeded_weights
from gridcomm.common import files
from gridcomm.engine import Config

Settings = Mapping[str, Any]

_FORMAT = 1


class _StoredTests(files.Document):
    format: int
    evaluations: list[StoredReport]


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
    """Try the tests on an untrained team, so that a bad one is refused before any training."""
    algorithm = find_algorithm(recipe.algorithm)
    on_the_cpu = recipe.model_copy(update={"device": "cpu"})
    with seeded_weights(0):
        team = algorithm.team(on_the_cpu, algorithm.learner(on_the_cpu).weights())
    for settings in tests:
        team.check(config_under(recipe, settings))


def find_tests(
    run: Path, recipe: Recipe, tests: Sequence[Settings], evaluation: StoredReport
) -> list[StoredReport | None]:
    """Each test's stored report, if it has the weights and the episodes of the run's evaluation."""
    same = ("weights_sha256", "episodes", "seed")
    usable = [
        report
        for report in [evaluation, *_stored_tests(run)]
        if all(report.get(key) == evaluation.get(key) for key in same)
    ]
    wanted = (files.as_json(config_under(recipe, settings).options()) for settings in tests)
    return [next((x for x in usable if x.get("options") == options), None) for options in wanted]


def store_test(run: Path, report: StoredReport) -> None:
    evaluations = [*_stored_tests(run), report]
    files.write_json(run / TESTS_FILE, {"format": _FORMAT, "evaluations": evaluations})


def _stored_tests(run: Path) -> list[StoredReport]:
    if not os.path.lexists(path := run / TESTS_FILE):
        return []
    try:
        return files.validate(_StoredTests, files.read_versioned(path, _FORMAT), path).evaluations
    except ValueError as error:
        raise ValueError(f"{error}. Move or delete it, and the run is tested again") from None
