"""`gridcomm explain`."""

import json
from pathlib import Path
from typing import Any

import click

from gridcomm.cli import shared
from gridcomm.cli.evaluate import few_collections
from gridcomm.common.trust import Trust
from gridcomm.engine import configure


@click.command("explain")
@click.argument("team")
@shared.task_option
@shared.set_option
@click.option(
    "--out",
    required=True,
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The folder for report.html, summary.json and recording.npz.",
)
@click.option("--force", is_flag=True, help="Replace an earlier report in that folder.")
@click.option("--episodes", type=shared.WHOLE, help="Episodes to record. Default: up to 1,000.")
@click.option(
    "--attribute",
    "attributes",
    multiple=True,
    metavar="FACT",
    help="A fact for topographic similarity and disentanglement. Repeatable. "
    "Default: those that the messages are about.",
)
@click.option(
    "--skip",
    multiple=True,
    metavar="STEP",
    help="Leave out a step: evaluation, generalisation, heard, swaps, influence, attribution, "
    "graph, attention or pictures. Repeatable.",
)
@click.option(
    "--senders",
    type=shared.WHOLE,
    help="How many senders to examine in detail. Default: all, or fewer in teams of over 4.",
)
@click.option(
    "--export",
    multiple=True,
    metavar="FORMAT",
    help="Also write figures (pdf, svg, png), tables (csv, tex) or the messages with their "
    "meanings (jsonl) in DIR/export. Repeatable.",
)
@shared.jobs_option
@shared.max_calls_option
@shared.seed_option
@shared.greedy_option
@shared.trust_option
@shared.json_option
def command(
    team: str,
    task: str | None,
    settings: dict[str, Any],
    out: Path,
    force: bool,
    attributes: tuple[str, ...],
    export: tuple[str, ...],
    trust: Trust,
    as_json: bool,
    **options: Any,
) -> None:
    """Find out what TEAM's messages mean, and write a report.

    TEAM is a name from `gridcomm list`, a run directory, file.py:factory, module:factory,
    llm:MODEL, or a recording's .npz.
    """
    from gridcomm.analysis.explanation import as_recording, explain, task_of
    from gridcomm.analysis.report.outputs import check_outputs
    from gridcomm.language.metering import is_language

    check_outputs(out, force, export)
    with shared.prints_to_stderr(), few_collections(team, task, trust):
        source: Any = as_recording(team, task, trust)
        if source:
            config = configure(task_of(source, task)).with_settings(settings)
        else:
            source, config = shared.team_and_task(team, task, settings, trust=trust)
        if is_language(source):
            check_outputs(out, force, transcript=True)
        found = explain(
            source,
            config,
            attributes=attributes or None,
            name=team,
            progress=shared.numbered,
            episode_progress=lambda episodes: shared.track(episodes, "episodes"),
            **options,
        )
        page = found.save(out, force, export)
    click.echo(json.dumps(found.to_dict()) if as_json else f"{found}\n\nwrote {page}")
