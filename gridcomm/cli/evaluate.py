"""`gridcomm evaluate`."""

import functools
import json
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
    episodes: int | None,
    conditions: tuple[str, ...],
    jobs: int | None,
    seed: int,
    greedy: bool,
    trust: Trust,
    informed: bool,
    max_calls: int | None,
    transcript: Path | None,
    as_json: bool,
) -> None:
    """Score TEAM with and without its messages, beside the silent reference and the oracle.

    TEAM is a name from `gridcomm list`, a run directory, file.py:factory, module:factory or
    llm:MODEL.
    Several TEAMs make one mixed team, with one in each seat. To compare them, use crossplay.
    """
    with shared.prints_to_stderr():
        from gridcomm.evaluation import evaluate

        players, config = shared.team_and_task(team, task, settings, trust=trust)
        check_transcript(transcript, players)
        progress = functools.partial(shared.track, description="episodes")
        report = evaluate(
            players,
            config,
            episodes=episodes,
            seed=seed,
            conditions=["normal", *conditions] if conditions else None,
            greedy=greedy,
            jobs=jobs,
            max_calls=max_calls,
            informed=informed,
            progress=progress,
        )
    click.echo(json.dumps(report.to_dict()) if as_json else report)
    if transcript and report.transcript:
        report.transcript.save(transcript)
        shared.stderr.print(f"Wrote {transcript}")


def check_transcript(path: Path | None, team: Team) -> None:
    """Refuse a transcript that could not be written, before any call is paid for."""
    from gridcomm.language.metering import is_language
    from gridcomm.language.transcript import Transcript

    if path and not is_language(team):
        raise ValueError("--transcript is for language teams: `gridcomm explain` shows others")
    if path:
        Transcript.check(path)
