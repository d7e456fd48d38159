"""The tables of the pages on Traffic Junction and Predator-Prey."""

from functools import partial

import numpy as np

from gridcomm.evaluation.statistics import success_interval
from scripts.measure_field_scripts import PREY, RESULT, TRAFFIC
from scripts.tables._markdown import read

THEIRS = RESULT.with_name("singh-environments.json")


def of_family(family, tasks):
    """By the id's middle, such as "Easy-MAGIC"."""
    return {id[len(family) + 1 : -3]: tasks[id] for id in tasks if id.startswith(family)}


def mean_cell(score, key, digits=2):
    low, high = score[f"{key}_ci"]
    return f"{score[key]:.{digits}f} ± {(high - low) / 2:.{digits}f}"


def method():
    result = read(RESULT)
    return (
        f"`python -m scripts.measure_field_scripts` plays each script for {result['episodes']:,} "
        f"episodes of seed {result['seed']} ({result['talker_episodes']:,} for `talker` in the "
        "tables), on the default channel."
    )


def agreement(family):
    ours, overlaps = of_family(family, read(RESULT)["tasks"]), []
    for name, teams in of_family(family, read(THEIRS)["tasks"]).items():
        for team, theirs in teams.items():
            won, here = np.arange(theirs["episodes"]) < theirs["successes"], ours[name][team]
            mean, margin = theirs["return"]
            intervals = {"success": success_interval(won), "return": (mean - margin, mean + margin)}
            for key, (low, high) in intervals.items():
                overlaps.append(low <= here[f"{key}_ci"][1] and here[f"{key}_ci"][0] <= high)
    return (
        f"Under {' and '.join(f'`{team}`' for team in teams)}, {sum(overlaps)} of our "
        f"{len(overlaps)} intervals (95%) for success and return overlap theirs."
    )


TABLES = {
    "traffic-agreement": partial(agreement, TRAFFIC),
    "prey-agreement": partial(agreement, PREY),
    "field-scripts-method": method,
}
