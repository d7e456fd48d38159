"""P(move | bit received), as in Tables 1 and 2 of Hill et al., from a finished sweep.

python scripts/hill_moves.py runs/hill-tables-1-3
"""

from pathlib import Path

import click
import numpy as np

import gridcomm
from gridcomm.analysis.measures import move_table
from gridcomm.common import files

RESULT = Path(__file__).resolve().parents[1] / "baselines" / "results" / "hill-moves.json"


def percent_by_listener(run):
    """For each listener and bit: how often it came, and the moves that followed, if it ever did."""
    recording = gridcomm.record(run, episodes=2000)
    heard = recording.arrived.all((1, 2))
    bits, moves = recording.received[heard, :, 0, 0].astype(int), recording.moves[heard]
    for seat in (0, 1):
        counts = np.bincount(bits[:, seat], minlength=2).tolist()
        rows = (100 * move_table(bits[:, seat], moves[:, seat], 2, 5)).round(2).tolist()
        after = [row if count else None for row, count in zip(rows, counts, strict=True)]
        yield {"counts": counts, "moves": after}


@click.command(help=__doc__)
@click.argument("sweep", type=click.Path(exists=True, path_type=Path))
def main(sweep):
    runs = sorted(sweep.glob("runs/full-sight/seed-*"))
    percent = {run.name.removeprefix("seed-"): [*percent_by_listener(run)] for run in runs}
    files.write_json(RESULT, {"format": 1, "percent": percent}, indent=None)


if __name__ == "__main__":
    main()
