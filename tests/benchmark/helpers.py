"""Submissions and results for the tests."""

import json
import textwrap

import numpy as np
from click.testing import CliRunner

from gridcomm.benchmark.entries.submission import Submission, new_submission
from gridcomm.benchmark.scoring.results import (
    Outcomes,
    Play,
    Result,
    conditions_of,
    write_result,
)
from gridcomm.benchmark.scoring.standings import Standing
from gridcomm.benchmark.suites.suite import load_suite
from gridcomm.cli import main
from gridcomm.evaluation.episodes import Episodes

SUITE = load_suite(1)
EPISODES = SUITE.episodes
NO_AIDS = {"shaping": False, "privileged_state": False, "gradients_across_agents": False}


def bench(*arguments):
    return CliRunner().invoke(main, ["bench", *map(str, arguments)], catch_exceptions=False)


def planted(folder, tasks, code=None, seeds=(0,), more=""):
    """The template on these tasks. With `code`, that is the team, and it may import `team`."""
    new_submission(folder, 1)
    path = folder / "submission.toml"
    text = path.read_text().replace("# tasks =", f"tasks = {json.dumps(tasks)} #")
    text = text.replace("seeds = [0]", f"seeds = {list(seeds)}")
    if code:
        text = text.replace('"team:team"', '"planted:team"')
        (folder / "planted.py").write_text(textwrap.dedent(code))
    path.write_text(text + more)
    return folder


def submission(name="made up", seeds=(0,), aids=(), **fields):
    training = {"steps": 5, "seeds": list(seeds), **NO_AIDS, **dict.fromkeys(aids, True)}
    training |= fields.pop("training", {})
    usual = {"authors": ["someone"], "team": "team:team", "tracks": list(SUITE.tracks)}
    return Submission(**{**usual, "name": name, "training": training, **fields})


def play_of(entry, task, returns, seed=0, wins_when_cut=0):
    """Episodes with these returns. Without messages all are lost, except `wins_when_cut`."""
    config = entry.config(task)
    count = entry.episodes(task)
    returns = np.broadcast_to(returns, count).astype(float)
    conditions = {}
    for name in conditions_of(config):
        won = returns > 0 if name == "normal" else np.arange(count) < wins_when_cut
        paid = returns if name == "normal" else won - 2.0
        success = won if config.rules.has_success else None
        conditions[name] = Outcomes.of(Episodes(success, paid, np.full(count, 9)))
    return Play(task=task, training_seed=seed, conditions=conditions).judged(entry)


def scoring(entry, task, score, **options):
    """A play in which every episode earns this score."""
    anchor = entry.the_suite.anchor(task)
    return play_of(entry, task, anchor.silent + score * anchor.gap, **options)


def result_of(entry, plays):
    about = {"suite": entry.suite, "versions": {}, "hash": "0" * 64}
    return Result(**about, submission=entry, files={}, plays=plays).sealed()


def standing(entry, plays):
    return Standing.of(result_of(entry, plays))


def saved(path, entry, scores):
    write_result(path, result_of(entry, [scoring(entry, *item) for item in scores.items()]))
    return path
