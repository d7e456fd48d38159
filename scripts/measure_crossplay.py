"""Train three seeds of two recipes in RUNS, unless they are there, and store their cross-play.

python scripts/measure_crossplay.py runs/crossplay
"""

from pathlib import Path

import click

import gridcomm
from gridcomm.common import files
from gridcomm.evaluation.export import figures

ROOT = Path(__file__).parents[1]
RECIPES, SEEDS, EPISODES = ("forced-10-ldc", "forced-10-grounded"), (0, 1, 2), 5000


@click.command(help=__doc__)
@click.argument("runs", type=Path)
def main(runs):
    results = {}
    for recipe in RECIPES:
        folders = [runs / recipe / f"seed-{seed}" for seed in SEEDS]
        for seed, folder in zip(SEEDS, folders, strict=True):
            gridcomm.train(recipe, folder, seed=seed)
        found = gridcomm.crossplay(folders, episodes=EPISODES)
        click.echo(found)
        results[recipe] = found.to_dict() | {"teams": found.short_names()}
        if recipe == RECIPES[0]:
            picture = figures.render(found.figure(), "svg")
            files.write_bytes(ROOT / "docs/media/crossplay.svg", picture)
    files.write_json(ROOT / "baselines/results/crossplay.json", results, indent=None)


if __name__ == "__main__":
    main()
