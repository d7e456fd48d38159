"""`gridcomm export`."""

from pathlib import Path

import click

from gridcomm.cli import shared


@click.command("export")
@click.argument("sweep", type=Path)
@shared.out_option("The folder to write in.")
@shared.format_option
@click.option(
    "--label",
    "labels",
    nargs=2,
    multiple=True,
    metavar="NAME TEXT",
    help='What to print for a method, a task or a setting, such as ldc "LDC (ours)". Repeatable.',
)
def command(sweep: Path, out: Path, format: str, labels: tuple[tuple[str, str], ...]) -> None:
    """Write a finished sweep's figures, and its tables as CSV and LaTeX.

    SWEEP is its directory, or its results.json.
    """
    from gridcomm.baselines.runs.sweeps.export import export

    for path in export(sweep, out, format, dict(labels)):
        click.echo(path)
