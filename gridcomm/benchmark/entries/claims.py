"""Checking what `submission.toml` declares against the headers of the checkpoints that play."""

from collections import defaultdict
from collections.abc import Callable

from gridcomm.benchmark.entries.provenance import Provenance, why_not_first_division
from gridcomm.benchmark.entries.submission import SUBMISSION_FILE, Submission


def check_checkpoints(
    submission: Submission, provenance_of: Callable[[str, int], Provenance | None]
) -> None:
    """Check each checkpoint of the entry, by its task and seed, and then all of them together."""
    teams, seeds = [], defaultdict(list)
    for task, seed in submission.plays():
        if task not in submission.own_tasks and (team := provenance_of(task, seed)):
            check_team(submission, task, team)
            teams.append((task, team))
            seeds[task, team.weights].append(seed)
    _check_division(submission, teams)
    for (task, _), alike in seeds.items():
        if len(alike) > 1:
            raise ValueError(
                f"the training seeds {alike} have the same weights on {task}, so one team would "
                "be counted several times"
            )


def check_team(submission: Submission, task: str, team: Provenance) -> None:
    """Refuse a team that trained for longer, or with more aids, than the entry or suite allows."""
    if task in submission.own_tasks:
        return
    training, listed = submission.training, submission.the_suite.tasks[task]
    if not listed.is_in_budget(team.planned_steps, team.steps):
        raise ValueError(
            f"{task} has a budget of {listed.budget:,} training steps, and its checkpoint was "
            f"trained for {team.steps:,}"
        )
    if training.steps_on(task) < team.planned_steps:
        raise ValueError(
            f"{SUBMISSION_FILE} declares {training.steps_on(task):,} training steps on {task}, and "
            f"its checkpoint was trained for {team.steps:,}"
        )
    _check_division(submission, [(task, team)])
    for flag, aids in team.aids.items():
        if aids and not getattr(training, flag):
            raise ValueError(
                f"{task} was trained with {', '.join(aids)}: declare training.{flag} = true in "
                f"{SUBMISSION_FILE}"
            )


def _check_division(submission: Submission, teams: list[tuple[str, Provenance]]) -> None:
    suite = submission.the_suite
    if not suite.divisions:
        return
    first, second = suite.divisions
    if submission.training.division == first and (cause := why_not_first_division(suite, teams)):
        raise ValueError(f'{cause}. So the entry\'s division is "{second}", and not "{first}"')
