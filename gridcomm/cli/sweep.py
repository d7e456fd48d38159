"""`gridcomm sweep`."""

from pathlib import Path
from typing import Any

import click

from gridcomm.cli import shared


@click.command("sweep")
@click.argument("file", type=Path)
@shared.out_option("The folder for the runs and the results.")
@shared.jobs_option
@shared.scheduler_option
@shared.trust_option
@click.option(
    "--stored-recipes",
    is_flag=True,
    help="Go on with the recipe that each row began with, although it has changed since.",
)
def command(file: Path, out: Path, **options: Any) -> None:
    """Train and evaluate the grid of recipes and seeds in FILE.

    Run the same command again to resume. Finished runs are skipped.
    """
    from gridcomm.baselines.runs.sweeps import sweep

    sweep(file, out, on_progress=shared.stderr.print, **options)
    click.echo((out / "table.md").read_text(encoding="utf-8"), nl=False)
    shared.stderr.print(f"The table, the curves and results.json are in {out}")
    shared.stderr.print("For PDF, SVG, CSV and LaTeX, see gridcomm export --help")
