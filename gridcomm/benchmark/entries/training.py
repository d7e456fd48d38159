"""Training planned runs into a folder, which is then an entry."""

import re
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import tomlkit

from gridcomm.baselines.runs.checkpoint import Checkpoint, load_checkpoint
from gridcomm.baselines.runs.sweeps.plan import PlannedRun
from gridcomm.baselines.runs.sweeps.runner import train_all
from gridcomm.baselines.runs.user_code.loading import code_of, recipe_differences
from gridcomm.benchmark.entries import from_runs
from gridcomm.benchmark.entries.planning import RUNS_FOLDER
from gridcomm.benchmark.entries.provenance import Provenance
from gridcomm.benchmark.entries.submission import AIDS, SUBMISSION_FILE, Submission, read_submission
from gridcomm.benchmark.snapshot import content_hash
from gridcomm.benchmark.suites.suite import Suite
from gridcomm.common import files
from gridcomm.common.settings import to_toml

Weights: TypeAlias = Mapping[str, Sequence[Checkpoint]]
"""Each task's checkpoints, in the order of their seeds."""
Log: TypeAlias = Callable[[str], None]


def train_entry(
    suite: Suite,
    planned: Sequence[PlannedRun],
    out: Path,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    log: Log = lambda line: None,
    trust: bool = False,
    **fields: Any,
) -> Submission:
    """Train the runs that `out` does not hold yet, and add them to its entry."""
    check_entry(suite, planned, out, trust)
    for task, recipe in {run.row: run.recipe for run in planned}.items():
        log(f"{task}: {recipe.steps:,} steps; channel: {recipe.config().channel or 'none'}")
    # The longest runs start first, so that the cores finish together.
    longest = sorted(planned, key=lambda run: -run.recipe.steps * run.recipe.config().n_agents)
    train_all(longest, out, jobs, scheduler, log, trust)
    check_entry(suite, planned, out, trust)  # the user may have edited it meanwhile
    add_runs(suite, planned, out)
    return describe_entry(suite, out, log, trust, **fields)


def check_entry(
    suite: Suite, planned: Sequence[PlannedRun], out: Path, trust: bool = False
) -> None:
    """Refuse runs that do not fit the entry in `out`, or that would undo a user's edit to it."""
    if not (out / RUNS_FOLDER).is_dir():
        files.check_new_folder(out)
        sample = {planned[0].row: [Checkpoint(planned[0].recipe, 0, {}, False)]}
        table = from_runs.submission_table(out.resolve().name, suite, sample)
        files.validate(Submission, table, out)  # the folder's name must be a valid name
        return
    for source in code_of(planned[0].recipe):
        if (copy := out / source.file).exists() and not source.matches(copy):
            raise ValueError(
                f"{copy} differs from {Path(source.folder, source.file)}, so one of them has "
                "changed since the entry was trained: restore it, or choose another --out"
            )
    stored = stored_weights(suite, out, trust)
    if (out / SUBMISSION_FILE).exists():
        _check_description(suite, planned, out, _with_every_seed(stored))
    for run in planned:
        for other in stored.get(run.row, [])[:1]:
            if changed := recipe_differences(other.recipe, run.recipe, "seed"):
                raise ValueError(
                    f"{out} holds {run.row} from another recipe (its {changed}): choose "
                    "another --out"
                )


def add_runs(suite: Suite, planned: Sequence[PlannedRun], out: Path) -> None:
    """Copy the weights, curves and modules of finished runs into the entry."""
    contents = {out / RUNS_FOLDER / ".gitignore": b"*\n"}
    for run in planned:
        folder = out / run.folder
        checkpoint = load_checkpoint(folder)
        for path, content in from_runs.files_of(suite, folder, checkpoint, run.row, out).items():
            if not path.exists():
                contents[path] = content
            elif content_hash(path.read_bytes()) != content_hash(content):
                raise ValueError(f"{path} is not that of the run in {folder}: move it away")
    files.write_all(contents)


def stored_weights(suite: Suite, folder: Path, trust: bool = False) -> Weights:
    found = {}
    for task in suite.tasks:
        if paths := list(folder.glob(from_runs.WEIGHTS.format(task=task, training_seed="*"))):
            checkpoints = from_runs.seeds_of_one_recipe(paths, trust)
            found[task] = sorted(checkpoints, key=lambda checkpoint: checkpoint.recipe.seed)
    return found


def describe_entry(
    suite: Suite, folder: Path, log: Log, trust: bool = False, **fields: Any
) -> Submission:
    """Write or update `submission.toml` for the weights. A task enters if it has every seed.

    `fields`, such as the name, go into a new file only.
    """
    stored, path = stored_weights(suite, folder, trust), folder / SUBMISSION_FILE
    every, complete = seeds_of(stored), _with_every_seed(stored)
    if not complete:
        raise ValueError(f"no task in {folder} has all of the seeds {sorted(every)}: train them")
    for task in sorted(stored.keys() - complete.keys()):
        lacking = sorted(every - seeds_of({task: stored[task]}))
        log(f"{task} is left out until it also has the seeds {lacking}")
    text = to_toml(from_runs.submission_table(folder.resolve().name, suite, complete) | fields)
    earlier = files.read_text(path, files.MEBIBYTE) if path.exists() else None
    if earlier is not None:
        text = _updated(earlier, text, read_submission(folder))
    submission = files.validate(Submission, tomlkit.parse(text).unwrap(), folder)
    if text != earlier:  # an unchanged file keeps its hash, so its result stays valid
        files.write_bytes(path, text.encode())
    return submission


def seeds_of(stored: Weights) -> set[int]:
    return {each.recipe.seed for checkpoints in stored.values() for each in checkpoints}


def _with_every_seed(stored: Weights) -> Weights:
    return {task: found for task, found in stored.items() if len(found) == len(seeds_of(stored))}


def _check_description(
    suite: Suite, planned: Sequence[PlannedRun], out: Path, complete: Weights
) -> None:
    """Refuse an edit to a key that `describe_entry` derives from the weights, and would undo."""
    written = read_submission(out)
    if written.suite != suite.version:
        raise ValueError(f"{out} is an entry of suite {written.suite}: choose another --out")
    if not complete:
        return
    table = from_runs.submission_table(written.name, suite, complete)
    implied = files.validate(Submission, table, out)
    kept = [task for task in complete if task in written.entered()]
    seeds = {*written.training.seeds, *(run.recipe.seed for run in planned)}

    def has_its_steps(task: str) -> bool:
        least = Provenance.of(complete[task][0]).planned_steps
        return least <= written.training.steps_on(task) <= implied.training.steps_on(task)

    unedited = {
        "team": written.team == implied.team,
        "tasks": complete.keys() <= {*kept, *(run.row for run in planned)},
        "options": all(written.config(task) == implied.config(task) for task in kept),
        "training.seeds": seeds >= {*implied.training.seeds},
        "training.steps": all(map(has_its_steps, kept)),
    }
    for key, is_unedited in unedited.items():
        if not is_unedited:
            raise ValueError(
                f"{out / SUBMISSION_FILE} has an edit to `{key}`, which training would undo: "
                "restore the key, or move the file away to have a new one written"
            )


def _updated(earlier: str, fresh: str, written: Submission) -> str:
    """The earlier text, comments and all, with new values for the keys derived from weights."""
    document, table = tomlkit.parse(earlier), tomlkit.parse(fresh).unwrap()
    del table["name"], table["authors"]
    if not re.fullmatch(rf"{from_runs.ABOUT_AIDS}[a-z, ]+\.", written.about):
        del table["about"]
    training, options = table.pop("training"), table.pop("options")
    # The authors may know of an aid in their own code that no recipe shows.
    training |= {flag: True for flag in AIDS if getattr(written.training, flag)}
    if written.training.division == list(written.the_suite.divisions)[-1]:
        del training["division"]
    _assign(document, table)
    _assign(document["training"], training)
    _assign(document.setdefault("options", {}), options)
    return tomlkit.dumps(document)


def _assign(table: MutableMapping[str, Any], values: Mapping[str, Any]) -> None:
    """Change only what differs, so that the rest keeps its layout and its comments."""
    for key, value in values.items():
        inner = table.get(key)
        if isinstance(value, dict) and isinstance(inner, dict):
            for stale in inner.keys() - value.keys():
                del inner[stale]
            _assign(inner, value)
        elif inner != value:
            table[key] = value
