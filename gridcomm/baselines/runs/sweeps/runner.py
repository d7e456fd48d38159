"""Running a sweep: train and evaluate the runs that are left, and then write the summary."""

import functools
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from gridcomm.baselines.runs import run_directory
from gridcomm.baselines.runs.checkpoint import trained_team
from gridcomm.baselines.runs.diagnosis import diagnose
from gridcomm.baselines.runs.logs import read_metrics
from gridcomm.baselines.runs.partners import open_partner
from gridcomm.baselines.runs.run import OnProgress, train_on_worker
from gridcomm.baselines.runs.run_directory import OtherRecipeError, check_run, final_evaluation
from gridcomm.baselines.runs.sweeps import ablations
from gridcomm.baselines.runs.sweeps.plan import PlannedRun, plan, read_sweep
from gridcomm.baselines.runs.sweeps.summary import check_summary, write_summary
from gridcomm.baselines.runs.user_code.packing import PackedRecipe
from gridcomm.baselines.runs.workers import Call, check_workers, run_calls
from gridcomm.common import files
from gridcomm.common.trust import Trust, check_trust
from gridcomm.evaluation import evaluate


def sweep(
    file: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[str], None] = lambda line: None,
    trust: Trust = False,
    stored_recipes: bool = False,
) -> dict[str, Any]:
    """Train and evaluate every run of a sweep file that `out` does not hold yet.

    Writes `results.json`, `table.md` and `curves.png` in `out`, and returns the first.

    Args:
        file: The sweep file.
        out: The directory of the runs and their summary.
        jobs: Local processes. By default one for each core that this process may use.
        scheduler: The address of a Dask scheduler, to use its workers instead.
        on_progress: Called with a line of text as each run ends, and then with what the logs of
            any failed run suggest.
        trust: The modules that the recipes name are trusted already. True also imports those of
            a partner's run. "changed" keeps the runs in `out` although their source or their
            partner has changed since.
        stored_recipes: Go on with the recipe that each row began with, although it has changed.
    """
    check_trust(trust)
    out = Path(out)
    files.check_writable(out)
    planned, labels = plan(Path(file), out, trust, stored_recipes), read_sweep(Path(file)).labels
    if not (out / "runs").is_dir():
        files.check_new_folder(out)
    check_summary(planned, labels, out)
    try:
        train_all(planned, out, jobs, scheduler, on_progress, trust)
    except OtherRecipeError as error:
        raise OtherRecipeError(
            f"{error}\nTo go on with the whole sweep as it began, add --stored-recipes"
        ) from None
    for run in planned:
        for sentence in diagnose(read_metrics(out / run.folder)):
            on_progress(f"{run.row}, seed {run.recipe.seed}: {sentence}")
    return write_summary(planned, labels, out)


def train_all(
    planned: Sequence[PlannedRun],
    out: Path,
    jobs: int | None,
    scheduler: str | None,
    on_progress: Callable[[str], None],
    trust: Trust = False,
) -> None:
    """Train and evaluate those of the runs that `out` does not hold yet."""
    check_workers(jobs, scheduler)
    calls = list(filter(None, [_work_left(run, out / run.folder, trust) for run in planned]))
    on_progress(f"{len(planned) - len(calls)} of {len(planned)} runs are done already")
    failures = []
    with closing(run_calls(calls, len(calls), jobs, scheduler)) as ended:
        for count, (run, _, error) in enumerate(ended, 1):
            name = f"{run.row}, seed {run.recipe.seed}"
            on_progress(f"[{count}/{len(calls)}] {name}: {f'failed: {error}' if error else 'done'}")
            if error:
                failures.append(f"{name}: {error}")
    if failures:  # a table without them would look complete
        raise ValueError(
            f"{len(failures)} of {len(planned)} runs failed; the rest are kept, and the same "
            f"command tries these again. The first: {failures[0]}"
        )


def _work_left(run: PlannedRun, folder: Path, trust: Trust) -> Call | None:
    """Check the run's directory, and return the call that would finish the run, if it needs one."""
    report = final_evaluation(folder, check_run(folder, run.recipe, trust))
    tested = ablations.find_tests(folder, run.recipe, run.tests, report or {})
    if report and report["episodes"] == run.episodes and all(tested):
        return None
    files.check_writable(folder)
    if not report:
        open_partner(run.recipe, trust)
    # The code is packed now, so that an edit during the sweep reaches none of its runs.
    packed = PackedRecipe.of(run.recipe)
    return Call(
        run, functools.partial(_train_and_evaluate, packed, run.episodes, run.tests), folder
    )


def _train_and_evaluate(
    packed: PackedRecipe,
    episodes: int,
    tests: Sequence[ablations.Settings],
    folder: Path,
    on_progress: OnProgress,
) -> None:
    """A run that diverges does not fail the sweep: its last good checkpoint is evaluated."""
    recipe = packed.unpack()
    report = final_evaluation(folder, check_run(folder, recipe, "changed"))
    diverged = report.get("diverged") if report else train_on_worker(recipe, folder, on_progress)
    play = functools.partial(evaluate, trained_team(folder, recipe), episodes=episodes, jobs=1)
    if not report or report["episodes"] != episodes:
        report = run_directory.write_evaluation(folder, play().to_dict() | {"diverged": diverged})
    of_the_run = {"diverged": diverged, "weights_sha256": report.get("weights_sha256")}
    for settings in tests:
        if not any(ablations.find_tests(folder, recipe, [settings], report)):
            tested = play(ablations.config_under(recipe, settings))
            ablations.store_test(folder, tested.to_dict() | of_the_run)
