"""`gridcomm train`."""

import functools
from pathlib import Path
from typing import Any

import click
from rich.progress import TextColumn

from gridcomm.cli import shared
from gridcomm.common import checks, shipped
from gridcomm.common.settings import to_toml
from gridcomm.common.trust import Trust


@click.command("train")
@click.argument("recipe")
@click.option("--out", type=Path, metavar="DIR", help="The run directory.")
@click.option(
    "--seed", type=shared.WHOLE, help="The training seed. Default: the recipe's, usually 0."
)
@shared.set_option
@shared.episodes_option
@click.option("--dry-run", is_flag=True, help="Check the recipe and print it in full.")
@shared.trust_option
def command(
    recipe: str,
    out: Path | None,
    seed: int | None,
    settings: dict[str, Any],
    episodes: int | None,
    dry_run: bool,
    trust: Trust,
) -> None:
    """Train RECIPE, then evaluate whether the team uses its messages.

    RECIPE is a name from `gridcomm list`, or a TOML file. Run the same command again to resume.
    Or give a run directory as RECIPE, and it goes on from the recipe that it has stored.
    """
    from gridcomm.baselines.runs.diagnosis import diagnose
    from gridcomm.baselines.runs.logs import read_metrics
    from gridcomm.baselines.runs.partners import partner_of
    from gridcomm.baselines.runs.run import check_recipe, train
    from gridcomm.evaluation.evaluator import MAX_EPISODES, evaluate
    from gridcomm.teams import find_team

    if episodes is not None:
        checks.whole("episodes", episodes, 2, MAX_EPISODES)
    loaded, out = _recipe_and_directory(recipe, out, seed, settings, trust)
    if dry_run:
        check_recipe(loaded, trust)
        click.echo(to_toml(loaded.resolved().model_dump()), nl=False)
        return
    if out is None:
        raise click.UsageError("Missing option '--out'.")
    logged = []
    with shared.progress_bar(TextColumn("{task.fields[status]}")) as progress:
        bar = progress.add_task("training", total=1, status="")

        def show(row: dict[str, float]) -> None:
            logged.append(row["steps"])
            # A log file or a notebook shows no bar, so it gets a line for each 10% instead.
            tenth_passed = int(10 * row["progress"]) > int(10 * progress.tasks[bar].completed)
            if tenth_passed and progress.disable:
                shared.stderr.print(f"training {row['progress']:4.0%}  {_status(row)}")
            progress.update(bar, completed=row["progress"], status=_status(row))

        team: Any = train(loaded, out, on_progress=show, trust=trust)
    outcome = "The trained team is in" if logged else "Nothing was left to train in"
    shared.stderr.print(f"{outcome} {out}")
    for kind, aids in team.recipe.aids_by_kind().items():
        label = kind.replace("_", "-").capitalize()
        shared.stderr.print(f"{label} training aids: {', '.join(aids) or 'none'}")
    evaluating = functools.partial(shared.track, description="episodes")
    report = evaluate(team, episodes=episodes, progress=evaluating)
    _store(report.to_dict(), out)
    if partner := partner_of(loaded):
        shared.stderr.print(f"It plays the first seat beside {partner}. {out} has its self-play.")
        seats = [team, *[find_team(partner, trust=trust)] * (team.config.n_agents - 1)]
        report = evaluate(seats, team.config, episodes=episodes, progress=evaluating)
    click.echo(report)
    for sentence in diagnose(read_metrics(out)):
        shared.stderr.print(sentence)


def _recipe_and_directory(
    name: str, out: Path | None, seed: int | None, settings: dict[str, Any], trust: Trust
) -> tuple[Any, Path | None]:
    from gridcomm.baselines.runs.recipes import load_recipe
    from gridcomm.baselines.runs.run_directory import has_begun, stored_recipe

    if seed is not None:
        settings = settings | {"seed": seed}
    run = Path(name)
    # With --out, a shipped recipe's name means that recipe, even if a run is called the same.
    if not has_begun(run) or (out and name in shipped.recipes()):
        return load_recipe(name, settings), out
    if settings or (out and out.resolve() != run.resolve()):
        raise ValueError(
            f"{name} is a run, which goes on in place and as it began: it takes no --set, --seed "
            "or other --out"
        )
    return stored_recipe(run, trust), run


def _store(report: dict[str, Any], out: Path) -> None:
    """Store the report, unless the run has one of the same weights with as many episodes."""
    from gridcomm.baselines.runs import run_directory
    from gridcomm.baselines.runs.checkpoint import load_checkpoint

    stored = run_directory.final_evaluation(out, load_checkpoint(out))
    if stored and stored["episodes"] >= report["episodes"]:
        path = out / run_directory.EVALUATION_FILE
        shared.stderr.print(f"{path} keeps its earlier report, of {stored['episodes']:,} episodes")
    else:
        run_directory.write_evaluation(out, report)


def _status(row: dict[str, float]) -> str:
    status = f"{row['steps']:,} steps, {row['steps_per_second']:,.0f}/s"
    if "send_rate" in row:
        status += f", sent {row['send_rate']:.0%}"
    if "success" in row:
        return f"{status}, success {row['success']:.0%}"
    return f"{status}, return {row['return']:.2f}" if "return" in row else status
