"""One trial on a worker: its runs one after another, until Optuna's pruner stops them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import optuna
from optuna.trial import FrozenTrial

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
    """The scale of the final score, and that of the logged metric which the pruner watches."""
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


class TrialResult(NamedTuple):
    scores: list[float]
    """The scores of the runs that finished, in their tasks' own measures."""
    reported: dict[int, float]
    """What the pruner saw at each of its steps."""
    value: float | None = None
    """The mean normalised score. It is None if the trial was stopped."""
    stopped: str = ""


def run_trial(
    runs: Sequence[TrialRun], earlier: Sequence[FrozenTrial], folder: Path, on_progress: OnProgress
) -> TrialResult:
    """A worker may have no access to the study, so it prunes against a copy of `earlier` trials."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    pruner = optuna.pruners.MedianPruner(n_startup_trials=_TRIALS_BEFORE_PRUNING)
    study = optuna.create_study(direction="maximize", pruner=pruner)
    study.add_trials(earlier)
    progress = _PrunedTrial(study.ask(), on_progress)
    scores: list[float] = []
    try:
        for run in runs:
            if scores and progress.trial.should_prune():
                raise optuna.TrialPruned("pruned")
            scores.append(progress.train_and_score(run, folder / run.folder))
    except optuna.TrialPruned as stop:
        return TrialResult(scores, progress.reported, stopped=str(stop))
    return TrialResult(scores, progress.reported, progress.total / len(runs))


class _PrunedTrial:
    """It gives the pruner the sum of the normalised scores of its runs so far."""

    def __init__(self, trial: optuna.Trial, on_progress: OnProgress) -> None:
        self.trial, self.on_progress = trial, on_progress
        self.reported: dict[int, float] = {}
        self.total, self.first_step = 0.0, 0

    def train_and_score(self, run: TrialRun, folder: Path) -> float:
        def watch(row: Metrics) -> None:
            self.on_progress(row)
            has_reported = self._report_training(run.log_scale, folder, row["progress"])
            if has_reported and row["progress"] < 1 and self.trial.should_prune():
                raise optuna.TrialPruned("pruned")

        recipe = run.packed.unpack()
        if diverged := train_on_worker(recipe, folder, watch):
            raise optuna.TrialPruned(diverged)
        self._report_training(
            run.log_scale, folder, 1
        )  # it may have finished before an interruption
        arena = TaskArena(recipe.config().without_aids())
        played = play_episodes(trained_team(folder, recipe), arena, run.episodes, TUNING_SEED)
        score = float(played.values(run.score_scale.measure).mean())
        self.total += run.score_scale.normalised(score)
        self._report(self.first_step + len(_PRUNING_POINTS), self.total)
        self.first_step += len(_PRUNING_POINTS) + 1
        return score

    def _report_training(self, scale: Scale, folder: Path, progress: float) -> bool:
        """Report the mean over the sixth of the budget before each pruning point so far."""
        count, metric = len(self.reported), LOGGED_AS[scale.measure]
        for step, share in enumerate(_PRUNING_POINTS, self.first_step):
            if share > progress or step in self.reported:
                continue
            when, values, episodes = series(read_metrics(folder), "progress", metric)
            if (recent := (share - 1 / 6 < when) & (when <= share)).any():
                mean = np.average(values[recent], weights=episodes[recent])
                self._report(step, self.total + scale.normalised(float(mean)))
        return len(self.reported) > count

    def _report(self, step: int, value: float) -> None:
        self.reported[step] = value
        self.trial.report(value, step)
