"""One play: an entry's team, of one training seed, on one task.

An entry's own task is the entry's code, which the scoring process never imports. It is played by a
referee: an isolated process with seats of its own, which learns nothing of the suite's episodes.
"""

import functools

from gridcomm.benchmark.entries.provenance import read_curve
from gridcomm.benchmark.entries.remote import RemoteTeam, SeatPool
from gridcomm.benchmark.scoring.results import (
    Outcomes,
    Play,
    TaskRules,
    TrainingRecord,
    conditions_of,
)
from gridcomm.engine import Config
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.experiment import play_conditions
from gridcomm.teams.protocol import ProviderError

_OWN_TASK_STEPS = 360
"""A whole play of an own task may take as long as this many steps: an hour by default."""


def play_task(pool: SeatPool, config: Config, task: str, training_seed: int, seed: int) -> Play:
    """Play every condition on the episodes of `seed`. A play that fails has an `error`."""
    submission = pool.submission
    team = RemoteTeam(pool, config.n_agents, task, training_seed)
    episodes = submission.episodes(task)
    try:
        played = play_conditions(team, TaskArena(config), episodes, seed, conditions_of(config))
        metric = submission.listed(task).metric
        conditions = {name: Outcomes.of(each, metric) for name, each in played.items()}
        training = _training_of(team)
    except ProviderError:
        raise
    except ValueError as error:  # the team's own failure, or the engine refusing its action
        return Play.failed(task, training_seed, error)
    return Play(
        task=task,
        training_seed=training_seed,
        unfinished=team.unfinished,
        training=training,
        conditions=conditions,
        rules=TaskRules.of(config, submission.suite) if task in submission.own_tasks else None,
    ).judged(submission)


def _training_of(team: RemoteTeam) -> TrainingRecord | None:
    """Only a team of one checkpoint, on a task of the suite, has a record."""
    if len(team.trained) != 1 or team.task in team.pool.submission.own_tasks:
        return None
    [trained] = team.trained.values()
    return TrainingRecord(
        steps=trained.steps,
        parameters=trained.parameters,
        gradients_across_agents=bool(trained.aids["gradients_across_agents"]),
        weights=trained.weights,
        curve=read_curve(team.pool.code.copy, team.task, team.training_seed),
    )


def play_own_task(pool: SeatPool, task: str, training_seed: int, seed: int) -> Play:
    """Have the referee call `play_task`. It runs the entry's code, so its reply is checked."""
    program = functools.partial(Referee, pool.submission, pool.code, pool.step_seconds)
    seconds = pool.start_seconds + _OWN_TASK_STEPS * pool.step_seconds
    try:
        referee = pool.process("the referee", program)
        reply = referee.ask("play", (task, training_seed, seed), seconds, "playing the task")
        play = Play.model_validate_json(reply)
        if play.key != (task, training_seed):
            raise ValueError("the referee reported another play")
        play.check(pool.submission)
    except ProviderError:
        raise
    except ValueError as error:
        return Play.failed(task, training_seed, error)
    return play.judged(pool.submission)


class Referee(SeatPool):
    def load(self) -> None:
        """Seats are started by the first play, since their number depends on the task."""

    def play(self, task: str, training_seed: int, seed: int) -> bytes:
        config = self.submission.own_tasks[task].config()
        try:
            return play_task(self, config, task, training_seed, seed).model_dump_json().encode()
        finally:
            for line in self.take_printed():
                print(line)
