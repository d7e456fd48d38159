"""`gridcomm bench`."""

import functools
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from rich import box
from rich.table import Table

from gridcomm.cli import shared
from gridcomm.common.extras import needs
from gridcomm.common.trust import Trust

if TYPE_CHECKING:
    from gridcomm.benchmark.scoring.standings import Standing

_timeout_option = click.option(
    "--timeout",
    "step_seconds",
    type=float,
    default=10,
    show_default=True,
    metavar="SECONDS",
    help="The time that a seat may take for one step. Starting may take 60 s, or this if longer.",
)
_progress = functools.partial(shared.track, description="playing")
_log = shared.stderr.print

track_option = click.option(
    "--track", "tracks", multiple=True, metavar="NAME", help="A track of the suite. Repeatable."
)
task_option = click.option(
    "--task", "tasks", multiple=True, metavar="NAME", help="A single task. Repeatable."
)


def seed_option(count: int) -> Any:
    return click.option(
        "--seed",
        "seeds",
        multiple=True,
        type=shared.Whole(low=0),
        default=tuple(range(count)),
        help=f"A training seed. Repeatable. Default: 0 to {count - 1}.",
    )


def _suite_option(help: str) -> Any:
    return click.option("--suite", type=shared.WHOLE, metavar="VERSION", help=help)


@click.group("bench")
def command() -> None:
    """Score a team on the benchmark, check a score, and build a leaderboard."""


@command.command()
@click.argument("name", type=Path)
@click.option(
    "--from",
    "runs",
    multiple=True,
    type=Path,
    metavar="RUN",
    help="Enter this run directory or checkpoint, with its own modules. Repeat it for more seeds.",
)
@_suite_option("The suite to enter. Default: the newest, or the newest that admits the runs.")
@shared.trust_option
def new(name: Path, runs: tuple[Path, ...], suite: int | None, trust: Trust) -> None:
    """Write a working entry in the folder NAME."""
    from gridcomm.benchmark.entries.submission import new_submission
    from gridcomm.benchmark.suites.suite import NEWEST

    if runs:
        with needs("baselines"):
            from gridcomm.benchmark.entries.from_runs import entry_from_runs

        entry = entry_from_runs(name, runs, trust, version=suite, log=_log)
        tasks = ", ".join([*entry.entered(), *(f"{task} (own task)" for task in entry.own_tasks)])
        _wrote(name, f"{tasks} of suite {entry.suite}" if entry.tracks else tasks)
    else:
        new_submission(name, NEWEST if suite is None else suite)
        click.echo(f"Wrote {name / 'submission.toml'} and {name / 'team.py'}. Score them with:")
    _how_to_score(name)


@command.command()
@click.argument("recipe")
@shared.out_option("The entry's folder.")
@track_option
@task_option
@seed_option(3)
@_suite_option("The suite to enter. Default: that of the entry in DIR, or else the newest.")
@shared.set_option
@shared.jobs_option
@shared.scheduler_option
@click.option("--trust", is_flag=True, help="Import the modules of other recipes' runs in DIR.")
def train(
    recipe: str,
    out: Path,
    tracks: tuple[str, ...],
    tasks: tuple[str, ...],
    seeds: tuple[int, ...],
    suite: int | None,
    settings: dict[str, Any],
    **options: Any,
) -> None:
    """Train RECIPE on tasks of a suite, by default its starter track, and write the entry.

    Each task trains for its budget, or for fewer with --set steps=N. Name your own Policy with
    --set kind=my_module:Mine. Repeat the command to resume it, or with other tasks to add them.
    """
    with needs("baselines"):
        from gridcomm.benchmark.entries import planning, training
    from gridcomm.benchmark.entries.submission import SUBMISSION_FILE, read_submission
    from gridcomm.benchmark.suites.suite import NEWEST, load_suite

    if suite is None:
        has_begun = (out / planning.RUNS_FOLDER).is_dir() and (out / SUBMISSION_FILE).exists()
        suite = read_submission(out).suite if has_begun else NEWEST
    entered = load_suite(suite)
    first_track = next(iter(entered.tracks.values()))
    chosen = planning.chosen_tasks(entered, tracks, tasks) or first_track.tasks
    planned = planning.plan(entered, recipe, chosen, seeds, settings)
    entry = training.train_entry(entered, planned, out, log=_log, **options)
    _log(f"The runs and their logs are in {out / planning.RUNS_FOLDER}")
    _wrote(out, f"{', '.join(entry.entered())} in the {entry.training.division} division")
    _how_to_score(out)


@command.command()
@click.argument("folder", type=Path)
@click.option("--out", type=Path, required=True, metavar="FILE.json", help="The result file.")
@click.option("--overwrite", is_flag=True, help="Start again, replacing an earlier result.")
@_timeout_option
def run(folder: Path, out: Path, **options: Any) -> None:
    """Score the entry in FOLDER. Repeat the command to resume it.

    This runs the entry's code with your rights. There is no sandbox.
    """
    from gridcomm.benchmark.scoring import runner
    from gridcomm.benchmark.scoring.standings import Standing

    result = runner.run(folder, out, progress=_progress, log=_log, **options)
    _print_scores(Standing.of(result))
    if failed := sorted({play.task for play in result.plays if play.error}):
        raise ValueError(
            f"the team failed on {', '.join(failed)}, for which it scores 0. "
            f"The other scores are in {out}"
        )
    click.echo(f"Wrote {out}")


@command.command()
@click.argument("folder", type=Path)
@click.argument("result", type=Path)
@_timeout_option
def verify(folder: Path, result: Path, **options: Any) -> None:
    """Check RESULT by playing the entry in FOLDER on fresh episodes.

    This runs the entry's code with your rights. There is no sandbox.
    """
    from gridcomm.benchmark.scoring import verification

    if reasons := verification.verify(folder, result, progress=_progress, log=_log, **options):
        raise ValueError("\n  ".join([f"{result} is not verified:", *reasons]))
    click.echo(f"{result} is verified: the same code, no leak, and scores within sampling error.")


@command.command()
@click.argument("results", nargs=-1, type=Path)
@click.option("--out", type=Path, default="board", show_default=True, metavar="DIR")
@click.option("--alone", is_flag=True, help="Leave out the reference results.")
@_suite_option("The suite to show when no result is named. Default: the newest.")
def board(results: tuple[Path, ...], out: Path, alone: bool, suite: int | None) -> None:
    """Write a static leaderboard of RESULTS among the reference results, as DIR/index.html.

    It runs no submitted code.
    """
    from gridcomm.benchmark.board.page import write_board
    from gridcomm.benchmark.scoring.standings import read_standings, with_references
    from gridcomm.benchmark.suites.suite import NEWEST, load_suite

    given = read_standings(results)
    version = given[0].submission.suite if given else NEWEST if suite is None else suite
    if suite not in (None, load_suite(version).version):
        raise ValueError(f"{results[0]} is of suite {version}: leave out --suite")
    if not (standings := given if alone else with_references(given, version)):
        raise ValueError("there is no result to show: name at least one")
    click.echo(f"Wrote {write_board(standings, out, alone)}")


@command.command()
@click.argument("results", nargs=-1, required=True, type=Path)
@click.option("--out", type=Path, required=True, metavar="FILE", help="A .csv or .json file.")
@click.option("--overwrite", is_flag=True, help="Replace FILE if it is an earlier export.")
def export(results: tuple[Path, ...], out: Path, overwrite: bool) -> None:
    """Write RESULTS as a CSV table, or as JSON in marl-eval's layout."""
    from gridcomm.benchmark.board import export
    from gridcomm.benchmark.scoring.standings import read_standings

    export.export(read_standings(results), out, overwrite)
    click.echo(f"Wrote {out}")


def _wrote(folder: Path, tasks: str) -> None:
    click.echo(f"Wrote {folder}, which enters {tasks}. Put your name in submission.toml, then:")


def _how_to_score(folder: Path) -> None:
    result = shlex.quote(f"{folder.resolve().name}.json")
    click.echo(f"  gridcomm bench run {shlex.quote(str(folder))} --out {result}")


def _print_scores(standing: "Standing") -> None:
    table = Table("", "score (approx. 95% interval)", "return", "verdict", box=box.SIMPLE_HEAD)
    entry = standing.submission

    def add_task(task: str, name: str) -> None:
        mean_return = standing.mean(task, "returns")
        figures = ["", ""]
        if mean_return is not None:
            figures = [str(standing.task_score(task) or "not scored"), f"{mean_return: .3f}"]
        table.add_row(name, *figures, standing.verdicts(task))

    for task in entry.entered():
        add_task(task, task)
    table.add_section()
    for track in [*entry.tracks, None] if entry.tracks else []:
        name = f"{track} track" if track else "overall"
        score = "{:z.3f} ({:z.3f} to {:z.3f})".format(*standing.track_score(track) or ())
        table.add_row(name, score, "", standing.coverage(track))
    table.add_section()
    for task in entry.own_tasks:
        add_task(task, f"{task} (own task)")
    shared.plain_console().print(table)
    click.echo(f"Training aids: {', '.join(entry.training.aids()) or 'none'}")
    if entry.training.division:
        click.echo(f"Division: {entry.training.division}")
    if in_turn := [task for task in standing.plays if standing.in_turn([task])]:
        click.echo(f"Played in turn, so that drift could sway the verdict: {', '.join(in_turn)}")
    for task in standing.plays:
        for note in standing.unfinished([task]):
            click.echo(f"{task} was played by an unfinished run: {note}")
