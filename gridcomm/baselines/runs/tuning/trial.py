"""One trial on a worker: its runs one after another, until Optuna's pruner stops them."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from gridcomm.baselines.runs.checkpoint import trained_team
from gridcomm.baselines.runs.logs import LOGGED_AS, Metrics, read_metrics, series
from gridcomm.baselines.runs.run import OnProgress, train_on_worker
from gridcomm.baselines.runs.user_code.packing import PackedRecipe
from gridcomm.engine import Config
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.episodes import TIMES, Episodes
from gridcomm.evaluation.evaluator import play_references
from gridcomm.evaluation.measures import measure_of
from gridcomm.evaluation.play import play_episodes

TUNING_SEED = 1000
"""The first training seed, and the seed of the episodes. Reported results use lower ones."""

_PRUNING_POINTS = (1 / 3, 2 / 3)  # shares of a run's budget
_TRIALS_BEFORE_PRUNING = 4


class Scale(NamedTuple):
    """Puts random play at 0 and the oracle at 1, so that tasks can be averaged."""

    measure: str
    zero: float
    unit: float
    """It is negative where less is better."""

    @classmethod
    def of(cls, measure: str, references: dict[str, Episodes]) -> "Scale":
        random = references["random"].merit(measure)
        gap = references.get("oracle", references["random"]).merit(measure).mean() - random.mean()
        if gap <= 0:  # there is no oracle
            gap = 1 if measure == "success" else random.std() or 1
        sign = -1 if measure == "steps" else 1
        return cls(measure, sign * float(random.mean()), sign * float(gap))

    def normalised(self, value: float) -> float:
        return (value - self.zero) / self.unit


def scales_of(config: Config, episodes: int) -> tuple[Scale, Scale]:
    """The scale of a run's final score, and the scale of the metric in its log."""
    references = play_references(config, episodes, TUNING_SEED)
    if product := TIMES.join(config.rules.compared_by):  # cars that park would win on success
        return Scale.of(product, references), Scale.of("return", references)
    scale = Scale.of(measure_of(config), references)
    return scale, scale


class TrialRun(NamedTuple):
    task: str
    folder: str
    packed: PackedRecipe
    score_scale: Scale
    log_scale: Scale
    episodes: int


def run_trial(
    runs: Sequence[TrialRun], earlier: Sequence[FrozenTrial], folder: Path, on_progress: OnProgress
) -> FrozenTrial:
    """A worker may have no access to the study, so it makes one from the `earlier` trials.

    The pruner compares the sum of the normalised scores so far. The result has the attribute
    `scores`, with each task's mean in its own measure, or else a `note` on why it was stopped.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    pruner = optuna.pruners.MedianPruner(n_startup_trials=_TRIALS_BEFORE_PRUNING)
    study = optuna.create_study(direction="maximize", pruner=pruner)
    study.add_trials(earlier)
    trial, total, scores = study.ask(), 0.0, defaultdict(list)
    for index, run in enumerate(runs):
        first_step = index * (len(_PRUNING_POINTS) + 1)
        try:
            score = _score(run, folder / run.folder, trial, first_step, total, on_progress)
        except optuna.TrialPruned as stop:
            trial.set_user_attr("note", str(stop))
            return study.tell(trial, state=TrialState.PRUNED)
        scores[run.task].append(score)
        total += run.score_scale.normalised(score)
        trial.report(total, first_step + len(_PRUNING_POINTS))
    trial.set_user_attr("scores", {task: fmean(each) for task, each in scores.items()})
    return study.tell(trial, total / len(runs))


def _score(
    run: TrialRun, folder: Path, trial: optuna.Trial, step: int, total: float, log: OnProgress
) -> float:
    """Train and play a run. At each pruning point, report the sixth of the budget before it."""
    points, metric = list(enumerate(_PRUNING_POINTS, step)), LOGGED_AS[run.log_scale.measure]

    def report(progress: float) -> None:
        while points and points[0][1] <= progress:
            step, share = points.pop(0)
            when, values, episodes = series(read_metrics(folder), "progress", metric)
            if (recent := (share - 1 / 6 < when) & (when <= share)).any():
                mean = float(np.average(values[recent], weights=episodes[recent]))
                trial.report(total + run.log_scale.normalised(mean), step)
        if progress < 1 and trial.should_prune():
            raise optuna.TrialPruned("pruned")

    def watch(row: Metrics) -> None:
        log(row)
        report(row["progress"])

    report(0)  # the pruner may stop the trial for its previous run
    recipe = run.packed.unpack()
    if diverged := train_on_worker(recipe, folder, watch):
        raise optuna.TrialPruned(diverged)
    report(1)  # a run that finished before an interruption logs no more rows
    arena = TaskArena(recipe.config().without_aids())
    played = play_episodes(trained_team(folder, recipe), arena, run.episodes, TUNING_SEED)
    return float(played.values(run.score_scale.measure).mean())
