"""Measure how often the board's intervals cover the true score, on simulated entries.

A simulated team wins an episode with a known probability, which may vary with its training seed.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np
from scipy import stats

from gridcomm.benchmark.scoring.aggregation import episode_error, over_seeds, over_tasks
from gridcomm.benchmark.suites.suite import load_suite
from gridcomm.common import files

OUT = Path(__file__).resolve().parents[1] / "baselines" / "board" / "coverage.json"

# As on forced-10, where the silent script wins one episode in eight.
MARGIN = load_suite(1).noise_floor("forced-10")
SILENT_WINS = 0.128


def steady(wins):
    return lambda rng, shape: np.full(shape, wins)


def varying(rng, shape):
    return rng.normal(0.6, 0.1, shape).clip(0, 1)


def one_team_for_all_tasks(rng, shape):
    return np.broadcast_to(varying(rng, shape[1]), shape)


def sometimes_failing(rng, shape):
    return np.where(rng.random(shape) < 0.2, SILENT_WINS, 0.95)


class Case(NamedTuple):
    tasks: int
    seeds: int
    wins: object
    """Draws each team's probability of winning, (tasks, seeds)."""


CASES = {
    "wins half of its episodes": Case(1, 1, steady(0.5)),
    "loses 1 episode in 100": Case(1, 1, steady(0.99)),
    "loses 1 episode in 1,000": Case(1, 1, steady(0.999)),
    "wins half, on a track": Case(8, 1, steady(0.5)),
    "as good as silence, on a track": Case(8, 1, steady(SILENT_WINS)),
    "just within silence's error, on a track": Case(8, 1, steady(SILENT_WINS + 0.015)),
    "just clear of silence's error, on a track": Case(8, 1, steady(SILENT_WINS + 0.025)),
    "seeds vary, with one seed": Case(1, 1, varying),
    "seeds vary, with three": Case(1, 3, varying),
    "seeds vary, with five": Case(1, 5, varying),
    "seeds vary, with ten": Case(1, 10, varying),
    "a team for each task": Case(8, 3, varying),
    "one team for all tasks": Case(8, 3, one_team_for_all_tasks),
    "a fifth of seeds fail, with three": Case(1, 3, sometimes_failing),
    "a fifth of seeds fail, with ten": Case(1, 10, sometimes_failing),
}


def score(wins):
    return (wins - SILENT_WINS) / (1 - SILENT_WINS)


@functools.cache
def error_of(share, episodes):
    return episode_error(score(np.arange(episodes) < round(share * episodes)))


def coverage(case, trials, seed):
    """The share of trials whose interval holds the score of endless seeds and episodes."""
    rng, episodes = np.random.default_rng(seed), load_suite(1).episodes
    truth = stats.trim_mean(score(case.wins(rng, (1, 200_000)))[0], 0.25)
    if case.tasks > 1 and truth <= MARGIN:
        truth = 0.0
    covered = 0
    for _ in range(trials):
        won = rng.binomial(episodes, case.wins(rng, (case.tasks, case.seeds))) / episodes
        errors = np.vectorize(error_of)(won, episodes)
        if case.tasks == 1:
            found = over_seeds(score(won)[0], errors[0])
        else:
            found = over_tasks(score(won), errors, np.full(case.tasks, MARGIN))
        covered += found.low <= truth <= found.high
    return covered / trials


@click.command(help=__doc__)
@click.option("--trials", default=10_000, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(trials, seed):
    rows = []
    for name, case in CASES.items():
        found = coverage(case, trials, seed)
        rows.append({"case": name, "tasks": case.tasks, "seeds": case.seeds, "coverage": found})
        click.echo(f"{name}: {found:.1%}")
    files.write_json(OUT, {"trials": trials, "seed": seed, "cases": rows})


if __name__ == "__main__":
    main()
