"""Play the scripts of the field's tasks, and write the figures of the audit and the task pages."""

from pathlib import Path

import click

import gridcomm
from gridcomm.common import files
from gridcomm.engine import TASKS, configure
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.evaluator import play_references
from gridcomm.evaluation.play import play_episodes
from gridcomm.tasks.predator_prey.scripts import sweeper
from gridcomm.tasks.traffic_junction import scripts as traffic
from gridcomm.tasks.traffic_junction.plans import plan_for
from gridcomm.teams import SCRIPTED
from scripts.families import base_of, families
from scripts.measure_references import summary

RESULT = Path(__file__).resolve().parents[1] / "baselines" / "results" / "field-scripts.json"
TRAFFIC, PREY = "TrafficJunction", "PredatorPrey"
# measure_references.py and measure_spread.py play the first four, and the last two have tables.
_APART = ("forced", "navigate", "paper", "spread", "traffic-junction", "predator-prey")
GAMES = [base_of(ids) for name, ids in families().items() if name not in _APART]
SILENT_TEAMS = {TRAFFIC: [traffic.never_brake, traffic.silent_moving], PREY: [sweeper]}
FLAG_TEAMS = [traffic.flags_moving, traffic.flags_parking]
ONLY_FLAGS = {"length": 1, "vocab": 2}
"""The flags are the same on any plain channel, and this one is the quickest."""


def scores(task, episodes, talker_episodes, seed):
    config, family = configure(task), task.split("-")[0]
    played = play_references(config, episodes, seed)
    count = episodes if task in GAMES else talker_episodes
    played["talker"] = play_episodes(SCRIPTED["talker"], TaskArena(config), count, seed)
    for team in SILENT_TEAMS.get(family, []):
        arena = TaskArena(config.replace(channel=None))
        played[team.__name__] = play_episodes(team, arena, episodes, seed)
    found = {team: summary(result) for team, result in played.items()}
    for team in FLAG_TEAMS if family == TRAFFIC and not config.rules.vision else []:
        if plan_for(config.rules, team.__name__) is not None:
            arena = TaskArena(config.replace(channel=ONLY_FLAGS))
            report = gridcomm.evaluate(team, task, episodes=500, seed=seed, channel=ONLY_FLAGS)
            score = summary(play_episodes(team, arena, episodes, seed))
            found[team.__name__] = {**score, "verdict": report.verdict}
    return found


@click.command(help=__doc__)
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), default=RESULT)
@click.option("--episodes", type=click.IntRange(2), default=4000)
@click.option("--talker-episodes", type=click.IntRange(2), default=1000)
@click.option("--seed", type=click.IntRange(0), default=0)
def main(out, episodes, talker_episodes, seed):
    ids = [*(id for id in TASKS if id.startswith((TRAFFIC, PREY))), *GAMES]
    tasks = {id: scores(id, episodes, talker_episodes, seed) for id in ids}
    counts = {"episodes": episodes, "talker_episodes": talker_episodes}
    files.write_json(out, {"format": 1, **counts, "seed": seed, "tasks": tasks})


if __name__ == "__main__":
    main()
