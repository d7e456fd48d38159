"""`gridcomm crossplay`."""

import functools
from pathlib import Path
from typing import Any, cast

import click

from gridcomm.cli import shared
from gridcomm.cli.evaluate import check_transcript, print_result
from gridcomm.common.trust import Trust
from gridcomm.teams.mixed import MixedTeam


@click.command("crossplay")
@click.argument("teams", nargs=-1, required=True)
@shared.task_option
@shared.set_option
@click.option(
    "--episodes",
    type=shared.WHOLE,
    help="Episodes for each pair of teams. Default: 2,000, or 30 with a language model.",
)
@shared.seed_option
@shared.greedy_option
@shared.trust_option
@shared.max_calls_option
@shared.transcript_option
@shared.json_option
@click.option("--out", type=Path, metavar="DIR", help="Write the heat map, CSV and LaTeX here.")
@shared.format_option
def command(
    teams: tuple[str, ...],
    task: str | None,
    settings: dict[str, Any],
    trust: Trust,
    transcript: Path | None,
    as_json: bool,
    out: Path | None,
    format: str,
    **options: Any,
) -> None:
    """Play every pair of TEAMS together, and compare self-play with cross-play.

    TEAMS are usually the run directories of one recipe's seeds. A row of the matrix is the team in
    seat 0, and a column the team in the other seats.
    """
    from gridcomm.evaluation.crossplay import pairing, result

    pairing.check_teams(teams)
    if out:
        from gridcomm.evaluation.export import folder

        folder.check(out, result.file_names(format))
    with shared.prints_to_stderr():
        everyone, config = shared.team_and_task(teams, task, settings, trust=trust)
        check_transcript(transcript, everyone)
        progress = functools.partial(shared.track, description="playing pairs")
        found = pairing.crossplay(cast(MixedTeam, everyone), config, progress=progress, **options)
    print_result(found, as_json, transcript)
    if out:
        shared.stderr.print(f"Wrote {', '.join(map(str, found.save(out, format)))}")
