"""Store a finished sweep's results; with --ship, also each row's median seed as a checkpoint.

gridcomm sweep baselines/sweeps/forced.toml --out runs/forced
python scripts/ship.py runs/forced --ship
"""

import shutil
from pathlib import Path

import click

from gridcomm.baselines import load_team
from gridcomm.baselines.run import CHECKPOINT_FILE
from gridcomm.common import files
from gridcomm.evaluation import Score
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.play import play_episodes

BASELINES = Path(__file__).parents[1] / "baselines"
EPISODES, FRESH_SEED = 10_000, 1


def fresh_score(run):
    team = load_team(run)
    return Score.of(play_episodes(team, TaskArena(team.config), EPISODES, FRESH_SEED)).to_dict()


@click.command(help=__doc__)
@click.argument("sweep", type=click.Path(exists=True, path_type=Path))
@click.option("--ship", is_flag=True)
def main(sweep, ship):
    results = files.read_json(sweep / "results.json")
    for name, cell in results["cells"].items() if ship else ():
        folders = {
            run["seed"]: sweep / "runs" / name / f"seed-{run['seed']}" for run in cell["runs"]
        }
        for run in cell["runs"]:
            run["fresh"] = fresh_score(folders[run["seed"]])
        ranked = sorted(
            cell["runs"], key=lambda run: (run["fresh"]["success"], run["fresh"]["return"])
        )
        cell["shipped_seed"] = median = ranked[(len(ranked) - 1) // 2]["seed"]
        target = BASELINES / "checkpoints" / f"{name}.safetensors"
        shutil.copyfile(folders[median] / CHECKPOINT_FILE, target)
        click.echo(f"{name}: seed {median} of {[run['fresh']['success'] for run in cell['runs']]}")
    files.write_json(BASELINES / "results" / f"{sweep.name}.json", results, indent=None)


if __name__ == "__main__":
    main()
