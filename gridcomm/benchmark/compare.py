"""From kinds of agent to a table: train each as an entry, score it, and add the baselines."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gridcomm.baselines.agents import find_policy
from gridcomm.benchmark.board import comparison
from gridcomm.benchmark.entries import planning, training
from gridcomm.benchmark.scoring import runner
from gridcomm.benchmark.scoring.standings import Standing, with_references
from gridcomm.benchmark.suites.suite import NEWEST, Suite, load_suite
from gridcomm.common import importing, manifest
from gridcomm.evaluation.export.tables import Table

RECIPE = "default"
"""The recipe that trained the baselines."""


class ComparedAgent(NamedTuple):
    kind: str
    name: str
    entry: Path
    result: Path


def compared_agents(kinds: Sequence[str], suite: Suite, out: Path) -> list[ComparedAgent]:
    """A user's agent is named after its class, and after its module too if two share a name."""
    classes = [find_policy(kind).__name__ for kind in kinds]
    found: dict[str, ComparedAgent] = {}
    for kind, name in zip(kinds, classes, strict=True):
        slug = kind
        if importing.is_reference(kind):
            module = Path(kind.rpartition(":")[0].removesuffix(".py")).name
            slug = re.sub(r"[\W_]+", "-", f"{module}-{name}").strip("-").lower()
            if classes.count(name) > 1 or name in suite.baselines.values():
                name = f"{module}:{name}"
        if slug in found:
            raise ValueError(f"{found[slug].kind} and {kind} would share one entry: rename one")
        entry, result = out / "entries" / slug, out / "results" / f"{slug}.json"
        found[slug] = ComparedAgent(kind, suite.baselines.get(kind, name), entry, result)
    return list(found.values())


def compare(
    kinds: Sequence[str],
    out: Path,
    *,
    tracks: Sequence[str],
    tasks: Sequence[str],
    seeds: Sequence[int],
    recipe: str,
    settings: Mapping[str, Any],
    jobs: int | None,
    scheduler: str | None,
    progress: runner.Progress,
    log: training.Log,
) -> tuple[Table, list[ComparedAgent]]:
    """Train and score what `out` lacks, and write the comparison. Checks precede all training."""
    if {"kind", "agent.kind"} & settings.keys():
        raise ValueError("name each kind as an argument, and not with --set")
    suite = load_suite(NEWEST)
    chosen = planning.chosen_tasks(suite, tracks, tasks) or list(suite.tasks)
    manifest.check(out, comparison.FILES)
    agents, plans = compared_agents(kinds, suite, out), []
    for agent in agents:
        # An entry keeps every seed that it has, so that none can be dropped for its score.
        stored = training.seeds_of(training.stored_weights(suite, agent.entry))
        every_seed = [*sorted(stored - {*seeds}), *seeds]
        own = {"kind": agent.kind, **settings}
        plans.append(planning.plan(suite, recipe, chosen, every_seed, own))
        training.check_entry(suite, plans[-1], agent.entry)
        runner.check_out(agent.result)
    standings, failed = [], []
    for agent, planned in zip(agents, plans, strict=True):
        log(f"training {agent.name}")
        training.train_entry(
            suite, planned, agent.entry, name=agent.name, jobs=jobs, scheduler=scheduler, log=log
        )
        log(f"scoring {agent.name}")
        result = runner.run(agent.entry, agent.result, incremental=True, progress=progress, log=log)
        standings.append(Standing.of(result))
        failed += [f"{agent.name} on {play.task}" for play in result.plays if play.error]
    names = [each.submission.name for each in standings]
    if len(set(names)) < len(names):
        raise ValueError(f"two of {names} share a name: change it in one's submission.toml")
    shown = [each.on(chosen) for each in with_references(standings, suite.version)]
    notes = _recipe_notes(names, recipe, settings)
    table = comparison.write_comparison([each for each in shown if each.plays], out, notes)
    if failed:
        raise ValueError(f"{', '.join(dict.fromkeys(failed))} failed, as the table in {out} says")
    return table, agents


def _recipe_notes(names: Sequence[str], recipe: str, settings: Mapping[str, Any]) -> list[str]:
    changes = [f"{key}={value}" for key, value in settings.items() if key != "steps"]
    if recipe == RECIPE and not changes:
        return []
    used = ", ".join([Path(recipe).name, *changes])
    return [f"{', '.join(names)} trained with the recipe {used}. The baselines use {RECIPE}."]
