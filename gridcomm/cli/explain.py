"""`gridcomm explain`."""

import contextlib
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click

from gridcomm.cli import shared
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
@click.option("--force", is_flag=True, help="Replace those files if they exist.")
@click.option("--episodes", type=int, help="Episodes to record.  [default: 1000; fewer if long]")
@shared.seed_option
@shared.greedy_option
@shared.json_option
def command(
    team: str,
    task: str | None,
    settings: dict[str, Any],
    out: Path,
    force: bool,
    episodes: int | None,
    seed: int,
    greedy: bool,
    as_json: bool,
) -> None:
    """Find out what TEAM's messages mean, and write a report.

    TEAM is a name from `gridcomm list`, a run directory, module:factory, or a recording's .npz.
    """
    from gridcomm.analysis.explanation import as_recording, explain, output_paths

    with contextlib.redirect_stdout(sys.stderr):  # a team's prints must not spoil the result
        source: Any = as_recording(team)
        if source:
            own_task = task in (None, source.config.task.id)
            config = configure(source.config if own_task else str(task)).with_settings(settings)
        else:
            source, config = shared.team_and_task(team, task, settings)
        output_paths(out, force)
        found = explain(
            source, config, episodes=episodes, seed=seed, greedy=greedy, name=team, progress=_steps
        )
        page = found.save(out, force)
    click.echo(json.dumps(found.to_dict()) if as_json else f"{found}\n\nwrote {page}")


def _steps(steps: Sequence[str]) -> Iterator[str]:
    for number, step in enumerate(steps, 1):
        shared.stderr.print(f"[{number}/{len(steps)}] {step}")
        yield step
