"""`gridcomm compare`."""

import functools
import shlex
from pathlib import Path
from typing import Any

import click

from gridcomm.cli import bench, shared
from gridcomm.common.extras import needs


@click.command("compare")
@click.argument("kinds", metavar="KIND...", nargs=-1, required=True)
@shared.out_option("The folder to write in.")
@bench.track_option
@bench.task_option
@bench.seed_option(5)
@click.option("--recipe", default="default", show_default=True, help="A name or a TOML file.")
@shared.set_option
@shared.jobs_option
@shared.scheduler_option
def command(kinds: tuple[str, ...], out: Path, **options: Any) -> None:
    """Train and score agents on the benchmark, and set them beside the shipped baselines.

    A KIND is a reference agent, such as tarmac, or your own Policy, such as mine:Mine. Without
    --track or --task, each trains on every task. Repeat the command to resume it, or to add agents,
    tasks or seeds.
    """
    with needs("baselines"):
        from gridcomm.benchmark.board.comparison import FILES
        from gridcomm.benchmark.compare import compare

    progress = functools.partial(shared.track, description="playing")
    with shared.prints_to_stderr():
        table, agents = compare(kinds, out, progress=progress, log=shared.stderr.print, **options)
    click.echo(table.markdown())
    click.echo(f"Wrote {', '.join(FILES)} in {out}. To check a score on fresh episodes:")
    for agent in agents:
        click.echo(f"  gridcomm bench verify {shlex.join([str(agent.entry), str(agent.result)])}")
