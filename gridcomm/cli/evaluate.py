"""`gridcomm evaluate`."""

import atexit
import contextlib
import functools
import gc
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from gridcomm.cli import shared
from gridcomm.common.trust import Trust
from gridcomm.teams import Team


@click.command("evaluate")
@click.argument("team", nargs=-1, required=True)
@shared.task_option
@shared.set_option
@shared.episodes_option
@click.option(
    "--condition",
    "conditions",
    multiple=True,
    metavar="NAME",
    help="Play only normal and this condition: cut, shuffled, constant or echo. Repeatable.",
)
@shared.jobs_option
@shared.seed_option
@shared.greedy_option
@shared.trust_option
@click.option(
    "--informed", is_flag=True, help="Also play a language model that is told the hidden facts."
)
@shared.max_calls_option
@shared.transcript_option
@shared.json_option
def command(
    team: tuple[str, ...],
    task: str | None,
    settings: dict[str, Any],
    conditions: tuple[str, ...],
    trust: Trust,
    transcript: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Score TEAM with and without its messages, beside the silent script and the oracle.

    TEAM is a name from `gridcomm list`, a run directory, file.py:factory, module:factory or
    llm:MODEL.
    Several TEAMs make one mixed team, with one in each seat. To compare them, use crossplay.
    """
    with shared.prints_to_stderr(), few_collections(team, task, trust):
        from gridcomm.evaluation import evaluate

        players, config = shared.team_and_task(team, task, settings, trust=trust)
        check_transcript(transcript, players)
        progress = functools.partial(shared.track, description="episodes")
        chosen = ["normal", *conditions] if conditions else None
        report = evaluate(players, config, conditions=chosen, progress=progress, **options)
    print_result(report, as_json, transcript)


def print_result(result: Any, as_json: bool, transcript: Path | None) -> None:
    click.echo(json.dumps(result.to_dict()) if as_json else result)
    if transcript:
        result.transcript.save(transcript)
        shared.stderr.print(f"Wrote {transcript}")


def check_transcript(path: Path | None, team: Team) -> None:
    """Refuse a transcript that could not be written, before any call is paid for."""
    from gridcomm.language.metering import is_language
    from gridcomm.language.transcript import Transcript

    if path and not is_language(team):
        raise ValueError("--transcript is for language teams: `gridcomm explain` shows others")
    if path:
        Transcript.check(path)


@contextlib.contextmanager
def few_collections(team: object, task: str | None, trust: Trust) -> Iterator[None]:
    """Collect garbage rarely, since searching the objects of torch and numba takes a second.

    A user's code may rely on the collector to free its memory, and to close its files at exit.
    """
    before = gc.get_threshold()
    runs_users_code = trust or ":" in f"{team}{task}"
    if not runs_users_code:
        atexit.register(gc.freeze)
        gc.set_threshold(100 * before[0])
    try:
        yield
    finally:
        gc.set_threshold(*before)
