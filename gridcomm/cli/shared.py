"""Options and output that several commands have in common."""

import contextlib
import functools
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
import rich.progress
from rich.console import Console

from gridcomm.common import checks
from gridcomm.common.settings import parse_assignments, parse_value
from gridcomm.common.trust import Trust
from gridcomm.engine import Config, find_task
from gridcomm.teams import Team, find_team, task_for

Item = TypeVar("Item")

plain_console = functools.partial(Console, markup=False, emoji=False, highlight=False)
"""Prints text as it is. By default rich would turn ":100:" in "team.py:100:" into an emoji."""
stderr = plain_console(stderr=True, soft_wrap=True)


class Whole(click.ParamType):
    """A whole number, however it is spelled: 1000, 1_000 or 1e3."""

    name = "integer"

    def __init__(self, low: float = -math.inf) -> None:
        self.low = low

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        number = checks.int_if_whole(parse_value(str(value)))
        if type(number) is not int:
            self.fail(f"{value!r} is not a whole number.", param, ctx)
        if number < self.low:
            self.fail(f"{value} is less than {self.low}.", param, ctx)
        return number


WHOLE = Whole()

task_option = click.option(
    "--task",
    metavar="ID",
    help="The task. Default: what a trained team was trained on, otherwise Forced-v0.",
)
set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    callback=lambda context, parameter, given: parse_assignments(given),
    help="Change a setting, such as size=15, channel.noise=0.1 or channel=none. Repeatable.",
)
episodes_option = click.option(
    "--episodes",
    type=WHOLE,
    help="Episodes to evaluate under each condition. Default: 10,000, or 30 for a language model, "
    "or fewer for a wrapped game.",
)
seed_option = click.option(
    "--seed", type=Whole(low=0), default=0, show_default=True, help="The seed of the episodes."
)
greedy_option = click.option(
    "--greedy", is_flag=True, help="Play a trained team's deterministic (argmax) policy."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
jobs_option = click.option(
    "--jobs", type=Whole(low=1), help="The most local processes. Default: one for each usable core."
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers."
)
max_calls_option = click.option(
    "--max-calls",
    type=Whole(low=1),
    help="Refuse a run that could call a language model more often than this. Default: 10,000.",
)
transcript_option = click.option(
    "--transcript",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write a language model's prompts, replies and outcomes, as .html or .jsonl.",
)


def out_option(help: str) -> Callable[[Any], Any]:
    return click.option("--out", type=Path, required=True, metavar="DIR", help=help)


def trust_option(command: Callable[..., None]) -> Callable[..., None]:
    """`--trust` and `--trust-changed`, which reach the command as one parameter, `trust`."""

    @click.option(
        "--trust", is_flag=True, help="Import a saved run's own modules, which runs their code."
    )
    @click.option(
        "--trust-changed",
        is_flag=True,
        help="Accept a run's own modules even if their source has changed since training.",
    )
    @functools.wraps(command)
    def with_trust(trust: bool, trust_changed: bool, **options: Any) -> None:
        command(trust="changed" if trust_changed else trust, **options)

    return with_trust


format_option = click.option(
    "--format",
    type=click.Choice(["pdf", "svg", "png"]),
    default="pdf",
    show_default=True,
    help="The file format of the figures.",
)


def team_and_task(
    names: str | Sequence[str],
    task: str | None,
    settings: dict[str, Any],
    greedy: bool = False,
    trust: Trust = False,
) -> tuple[Team, Config]:
    if task and ":" in task:
        find_task(task)  # the user named this module, so a run that needs it needs no more trust
    team = find_team(names[0] if len(names) == 1 else names, greedy, trust=trust)
    return team, task_for(team, task).with_settings(settings).without_aids()


def prints_to_stderr() -> contextlib.AbstractContextManager[Any]:
    """Keep what a team prints out of stdout, which holds the result."""
    return contextlib.redirect_stdout(sys.stderr)


def progress_bar(last_column: rich.progress.ProgressColumn) -> rich.progress.Progress:
    """It is drawn on stderr, so that stdout holds the result alone, and only in a terminal."""
    columns = *rich.progress.Progress.get_default_columns(), last_column
    hidden = not stderr.is_terminal
    return rich.progress.Progress(*columns, console=stderr, transient=True, disable=hidden)


def track(items: Sequence[Item], description: str) -> Iterable[Item]:
    with progress_bar(rich.progress.MofNCompleteColumn()) as bar:
        yield from bar.track(items, description=description)


def numbered(steps: Sequence[str]) -> Iterable[str]:
    """Name each step on stderr as it begins."""
    for number, step in enumerate(steps, 1):
        stderr.print(f"[{number}/{len(steps)}] {step}")
        yield step
