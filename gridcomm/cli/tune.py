"""`gridcomm tune`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from gridcomm.cli import shared
from gridcomm.common import checks
from gridcomm.common.settings import parse_value


def _ranges(context: Any, option: Any, given: tuple[str, ...]) -> dict[str, Any]:
    ranges: dict[str, Any] = {}
    for each in given:
        key, equals, text = (part.strip() for part in each.partition("="))
        low, dots, high = text.partition("..")
        if key in ranges:
            raise click.BadParameter(f"{key} is given twice")
        if not equals:
            ranges[key] = None
        elif isinstance(choices := parse_value(text), list):
            ranges[key] = choices
        elif dots:
            ranges[key] = parse_value(low.strip()), parse_value(high.strip())
        else:
            raise click.BadParameter(f"write KEY, KEY=LOW..HIGH or KEY=[A,B], not {each!r}")
    return ranges


@click.command("tune")
@click.argument("recipe")
@click.option("--trials", type=shared.Whole(low=1), required=True, help="How many trials in all.")
@shared.out_option("The folder of the search.")
@shared.set_option
@click.option(
    "--task",
    "tasks",
    multiple=True,
    metavar="TASK",
    help="A task id, or a task of the benchmark. Repeatable. Default: the recipe's task.",
)
@click.option(
    "--search",
    multiple=True,
    metavar="KEY[=RANGE]",
    callback=_ranges,
    help="Search only these settings, such as gamma=0.9..0.99 or hidden=[32,64]. Repeatable.",
)
@click.option(
    "--seeds",
    type=shared.Whole(low=1),
    default=1,
    show_default=True,
    help="How many training seeds a trial has on each task.",
)
@shared.jobs_option
@shared.scheduler_option
@shared.trust_option
def command(recipe: str, out: Path, **options: Any) -> None:
    """Search for the settings of RECIPE that score best, and write them as best.toml.

    The search starts from the recipe with --set applied. Run the same command again to resume it,
    or with more --trials to go on.
    """
    from gridcomm.baselines.runs.tuning import tune

    study = tune(recipe, out, on_progress=shared.stderr.print, on_task=_on_task, **options)
    click.echo((out / "best.toml").read_text(encoding="utf-8"), nl=False)
    given = study.trials[0].user_attrs
    for task, score in study.best_trial.user_attrs["scores"].items():
        before = f"{given['scores'][task]:.3f}" if "scores" in given else given["note"]
        shared.stderr.print(f"{task}: {score:.3f}; the recipe as given: {before}")
    shared.stderr.print(f"best.toml and trials.csv are in {out}. Report scores on other seeds")


def _on_task(recipe: str | os.PathLike[str], task: str, settings: Mapping[str, Any]) -> Any:
    """A benchmark's task brings its own options, channel and budget."""
    from gridcomm.baselines.runs.tuning.search import recipe_on
    from gridcomm.benchmark.entries.planning import plan
    from gridcomm.benchmark.suites.suite import NEWEST, load_suite

    suite = load_suite(NEWEST)
    if re.search(r"-v\d+$", task):
        return recipe_on(recipe, task, settings)
    return plan(suite, recipe, [checks.one_of("task", task, suite.tasks)], [0], settings)[0].recipe
