"""The search: Optuna proposes settings here, and workers try them."""

import functools
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import FrozenTrial, TrialState

from gridcomm.baselines.algorithms.recipe import Recipe, differences
from gridcomm.baselines.runs.partners import open_partner
from gridcomm.baselines.runs.recipes import check_new_runs, load_recipe
from gridcomm.baselines.runs.run_directory import check_fingerprints, fingerprints_of
from gridcomm.baselines.runs.tuning import outputs
from gridcomm.baselines.runs.tuning.space import Range, Space, extremes, first_trials, space_of
from gridcomm.baselines.runs.tuning.trial import TUNING_SEED, TrialRun, run_trial, scales_of
from gridcomm.baselines.runs.user_code.loading import check_storable, code_of, recipe_table
from gridcomm.baselines.runs.user_code.packing import PackedRecipe
from gridcomm.baselines.runs.workers import Call, check_workers, run_calls
from gridcomm.common import checks, files, manifest
from gridcomm.common.trust import Trust, check_trust
from gridcomm.evaluation.evaluator import default_episodes

Settings: TypeAlias = Mapping[str, Any]
OnTask: TypeAlias = Callable[[str | os.PathLike[str], str, Settings], Recipe]

MAX_TRIALS = 10_000
STUDY_FILE = "study.log"

_FORMAT = 1
_MOST_EPISODES = 2000
_TRIALS_BEFORE_MODELLING = 7


def recipe_on(recipe: str | os.PathLike[str], task: str, settings: Settings) -> Recipe:
    return load_recipe(recipe, {**settings, "task": task})


def tune(
    recipe: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    trials: int,
    settings: Settings | None = None,
    tasks: Sequence[str] = (),
    search: Mapping[str, Range] | None = None,
    seeds: int = 1,
    jobs: int | None = None,
    scheduler: str | None = None,
    on_progress: Callable[[str], None] = lambda line: None,
    trust: Trust = False,
    on_task: OnTask = recipe_on,
) -> optuna.Study:
    """Search for the settings with the best mean score on the tasks, and write `best.toml`.

    The first trial is the recipe as it is given, and the next three change only the learning rate.
    Three are then random, and Optuna's TPE sampler proposes the rest. Once four have finished, a
    trial is pruned if it is below their median after any third of a run, or if it diverges.
    Call it again to resume, or to add trials.

    Args:
        recipe: A shipped recipe's name, or a TOML file.
        out: The directory of the study, its runs, `best.toml` and `trials.csv`.
        trials: How many there should be in all, with those that `out` holds already.
        settings: Changes to the recipe. The search starts from them, and may change them again.
        tasks: Task ids. By default the recipe's own task.
        search: The only settings to search, each with its ends as a tuple, a list of choices, or
            None for its usual range. By default, the usual ones and a user's policy's options.
        seeds: The training seeds of a trial on each task, from seed 1000 up.
        jobs: Local processes. By default one for each core that this process may use.
        scheduler: The address of a Dask scheduler, to use its workers instead.
        on_progress: Called with a line of text as each trial ends.
        trust: True imports the modules of a partner's run. "changed" goes on although the code or
            the partner has changed since the search began.
        on_task: Makes the recipe for one of `tasks`, if those are not ids.
    """
    check_trust(trust)
    check_workers(jobs, scheduler)
    trials, out = checks.whole("trials", trials, 1, MAX_TRIALS), Path(out)
    problem = _Problem(recipe, settings or {}, tasks, seeds, on_task, trust)
    space, table = problem.space(search), outputs.own_table(recipe, out)
    manifest.check(out, [outputs.BEST_FILE, outputs.TRIALS_FILE])
    with _opened_study(out, problem.setup(space), trust) as study:
        done = sum(trial.state.is_finished() for trial in study.trials)
        on_progress(f"Searching {', '.join(space)}. {done} of {trials} trials are done already")

        def calls() -> Iterator[Call]:
            for trial in _trials(study, problem, space, trials):
                try:
                    runs = problem.runs(trial.params)
                except ValueError as error:  # these settings do not fit together
                    on_progress(_record(trial, None, error))
                    continue
                earlier = study.get_trials(states=[TrialState.COMPLETE])
                folder = out / "trials" / str(trial.number)
                yield Call(trial, functools.partial(run_trial, runs, earlier), folder)

        left = max(trials - done, len(study.get_trials(states=[TrialState.RUNNING])))
        with closing(run_calls(calls(), left, jobs, scheduler)) as results:
            for trial, outcome, error in results:
                if error and trial.number == 0:  # it stays unfinished, so a repeat tries it again
                    raise ValueError(f"the recipe failed as it is given: {error}") from error
                on_progress(_record(trial, outcome, error))
        _write(study, problem, space, table, out)
    return study


class _Problem:
    """What is tuned: the recipe on each task, and the seeds of a trial."""

    def __init__(
        self,
        recipe: str | os.PathLike[str],
        settings: Settings,
        tasks: Sequence[str],
        seeds: int,
        on_task: OnTask,
        trust: Trust,
    ) -> None:
        if "seed" in settings:
            raise ValueError(
                f"tuning has its own seeds, from {TUNING_SEED} up, so seed cannot be set"
            )
        if tasks and "task" in settings:
            raise ValueError("choose the tasks with --task, or one with --set, but not both")
        if len(set(tasks)) < len(tasks):
            raise ValueError(f"give each task once, got {list(tasks)}")
        self.recipe, self.settings, self.tasks, self.on_task = recipe, settings, tasks, on_task
        self.seeds = range(TUNING_SEED, TUNING_SEED + checks.whole("seeds", seeds, 1, 100))
        open_partner(load_recipe(recipe, settings), trust)
        self.given = self.recipes({})
        for each in self.given.values():
            check_storable(each)
        check_new_runs([*self.given.values()], [*self.given.values()])
        # The code is packed now, so that an edit during the search reaches none of its trials.
        self.packed = {task: PackedRecipe.of(each) for task, each in self.given.items()}

    def recipes(self, more: Settings) -> dict[str, Recipe]:
        settings = {**self.settings, **more}
        if self.tasks:
            return {task: self.on_task(self.recipe, task, settings) for task in self.tasks}
        recipe = load_recipe(self.recipe, settings)
        return {recipe.task: recipe}

    def space(self, search: Mapping[str, Range] | None) -> Space:
        space = space_of([*self.given.values()], search)
        for key in space if search else ():
            for value in extremes(space[key]):
                load_recipe(self.recipe, {**self.settings, key: value})
        return space

    def runs(self, params: Settings) -> list[TrialRun]:
        recipes = self.recipes(params)
        for recipe in recipes.values():
            recipe.check_trainable()
        return [
            TrialRun(
                task,
                f"task-{index}/seed-{seed}",
                self.packed[task]._replace(recipe=recipe_table(recipe) | {"seed": seed}),
                *self.scales[task],
            )
            for seed in self.seeds
            for index, (task, recipe) in enumerate(recipes.items())
        ]

    @functools.cached_property
    def scales(self) -> dict[str, Any]:
        found = {}
        for task, recipe in self.given.items():
            config = recipe.config().without_aids()
            episodes = min(default_episodes(config), _MOST_EPISODES)
            found[task] = *scales_of(config, episodes), episodes
        return found

    def setup(self, space: Space) -> dict[str, Any]:
        """All that must stay the same for trials to be comparable."""
        recipes = {}
        code: dict[str, str] = {}
        for index, recipe in enumerate(self.given.values()):
            options = recipe.config().options()
            recipes[index] = recipe_table(recipe) | {"about": "", "options": options}
            code |= {source.file: source.sha256 for source in code_of(recipe)}
            code |= {f"{key}/{index}": value for key, value in fingerprints_of(recipe).items()}
        ranges = {key: list(extremes(space[key])) for key in space}
        search = {"recipe": recipes, "range": ranges, "seeds": len(self.seeds)}
        return files.as_json({"format": _FORMAT, "search": search, "code": code})


@contextmanager
def _opened_study(out: Path, setup: Mapping[str, Any], trust: Trust) -> Iterator[optuna.Study]:
    path = out / STUDY_FILE
    if not path.is_file():
        files.check_new_folder(out)
    with files.locked(out, "tuning"):
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        Path(f"{path}.lock").unlink(missing_ok=True)  # Optuna's own, which a kill can leave
        try:
            storage = JournalStorage(JournalFileBackend(str(path)))
            study = optuna.create_study(
                storage=storage, study_name="gridcomm", direction="maximize", load_if_exists=True
            )
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is damaged ({error}): choose another directory") from None
        if "setup" not in study.user_attrs:
            study.set_user_attr("setup", setup)
        stored = study.user_attrs["setup"]
        files.check_format(path, stored.get("format"), _FORMAT)
        if changed := differences(stored["search"], setup["search"]):
            raise ValueError(
                f"{out} holds another search (its {changed[0]}): choose another directory"
            )
        if trust != "changed":
            check_fingerprints(stored["code"], setup["code"], out)
        yield study


def _trials(
    study: optuna.Study, problem: _Problem, space: Space, trials: int
) -> Iterator[optuna.Trial]:
    """The trials that an interruption left unfinished, and then new ones."""
    for frozen in study.get_trials(states=[TrialState.RUNNING]):
        yield optuna.Trial(study, frozen._trial_id)
    first = first_trials(next(iter(problem.given.values())), space)
    begun = sum(trial.state != TrialState.WAITING for trial in study.trials)
    for number in range(begun, trials):
        # With a seed for each trial, a resumed search draws what an unbroken one would.
        study.sampler = optuna.samplers.TPESampler(
            seed=number, n_startup_trials=_TRIALS_BEFORE_MODELLING
        )
        if number < len(first):
            study.enqueue_trial(first[number], skip_if_exists=number < len(study.trials))
            yield study.ask({key: space[key] for key in first[number]})
        else:
            yield study.ask(space)


def _record(trial: optuna.Trial, outcome: FrozenTrial | None, error: BaseException | None) -> str:
    """Copy how the trial ended on its worker into the study, and say so in a line."""
    outcome = outcome or optuna.create_trial(
        state=TrialState.FAIL, user_attrs={"note": f"failed: {error}"}
    )
    for step, value in outcome.intermediate_values.items():
        trial.report(value, step)
    for key, value in outcome.user_attrs.items():
        trial.set_user_attr(key, value)
    note = outcome.user_attrs.get("note")
    trial.study.tell(trial, None if note else outcome.value, outcome.state)
    settings = " ".join(f"{key.partition('.')[2]}={_short(x)}" for key, x in trial.params.items())
    return f"trial {trial.number}: {note or f'score {outcome.value:.3f}'} ({settings})"


def _write(
    study: optuna.Study, problem: _Problem, space: Space, table: Mapping[str, Any], out: Path
) -> None:
    ended = [trial for trial in study.trials if trial.state.is_finished()]
    if not study.get_trials(states=[TrialState.COMPLETE]):
        raise ValueError(
            f"none of the {len(ended)} trials finished (the last: {ended[-1].user_attrs['note']}). "
            "Ask for more trials, or search other ranges in another directory"
        )
    best, settings = study.best_trial, dict(problem.settings)
    task, recipe = next(iter(problem.given.items()))
    if problem.tasks and recipe.task == task:  # a recipe cannot name a benchmark's task
        settings["task"] = task
    about = (
        f"The best of {len(ended)} trials of gridcomm tune on {', '.join(problem.given)}: trial "
        f"{best.number}, with a score of {best.value:.3f} on tuning seeds."
    )
    text = outputs.best_recipe(problem.recipe, table, settings | best.params, about)
    sheet = outputs.trials_table(ended, [*space], [*problem.given]).csv()
    manifest.write(out, {outputs.BEST_FILE: text.encode(), outputs.TRIALS_FILE: sheet.encode()})


def _short(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
