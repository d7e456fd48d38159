"""Stored plans of the blind teams, one for each set of options. Searches in scripts/ made them."""

import functools
from pathlib import Path

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.tasks.traffic_junction.rules import TrafficJunctionRules


def path_of(rules: TrafficJunctionRules, team: str) -> Path:
    name = f"{rules.roads}-{rules.n_agents}-{rules.max_steps}-{rules.arrival_rate}-{team}.npz"
    return Path(__file__).with_name(name)


@functools.cache
def plan_for(rules: TrafficJunctionRules, team: str) -> Array | None:
    if not path_of(rules, team).exists():
        return None
    with np.load(path_of(rules, team)) as stored:
        return stored["plan"]
