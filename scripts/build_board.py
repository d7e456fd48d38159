"""Train and score the newest suite's reference agents, and store their results for shipping.

Every agent trains on one task before any goes on to the next, and on every task before the next
seed. So whenever it is stopped, the stored results compare all agents at the same seeds. Repeat the
command to resume it. The weights stay in --work, where `gridcomm bench verify` can check them.

A stored result keeps its other tasks if it has the same seeds, so the board can be trained one task
at a time, on several machines.
"""

import itertools
from pathlib import Path

import click

from gridcomm.baselines.runs.checkpoint import load_checkpoint, save_checkpoint
from gridcomm.baselines.runs.sweeps.runner import train_all
from gridcomm.benchmark.compare import RECIPE
from gridcomm.benchmark.entries import from_runs, planning, training
from gridcomm.benchmark.entries.provenance import curve_file
from gridcomm.benchmark.entries.submission import AIDS, SUBMISSION_FILE
from gridcomm.benchmark.scoring import runner
from gridcomm.benchmark.scoring.results import Result, read_result, write_result
from gridcomm.benchmark.snapshot import content_hash, hash_of
from gridcomm.benchmark.suites.suite import NEWEST, load_suite
from gridcomm.cli import bench, shared
from gridcomm.common import checks, files, shipped
from gridcomm.common.settings import to_toml

SUITE = load_suite(NEWEST)
AUTHOR = "The gridcomm developers"
TALKER = "talker-script"

# IC3Net is CommNet with a gate and with each agent's own return. These tasks have no gate, and pay
# every agent the same reward.
SAME_AS = {("ic3net", task): "commnet" for task, each in SUITE.tasks.items() if not each.gate}


def weights_of(folder, task, seed):
    return folder / from_runs.WEIGHTS.format(task=task, training_seed=seed)


def train(kinds, task, seed, settings, work, jobs, scheduler):
    """Add one task and seed to each agent's entry."""
    planned = {
        kind: planning.plan(SUITE, RECIPE, [task], [seed], settings | {"kind": kind})[0]
        for kind in kinds
    }
    twins = {kind: SAME_AS[kind, task] for kind in kinds if SAME_AS.get((kind, task)) in kinds}
    runs = {kind: run for kind, run in planned.items() if kind not in twins}
    within = [
        run._replace(row=f"{kind} on {task}", folder=kind / run.folder)
        for kind, run in runs.items()
    ]
    train_all(within, work, jobs, scheduler, click.echo)
    for kind, run in runs.items():
        training.add_runs(SUITE, [run], work / kind)
    for kind, twin in twins.items():
        curve = curve_file(work / twin, task, seed).read_bytes()
        files.write_all({curve_file(work / kind, task, seed): curve})
        checkpoint = load_checkpoint(weights_of(work / twin, task, seed))
        own = checkpoint._replace(recipe=planned[kind].recipe)
        save_checkpoint(weights_of(work / kind, task, seed), own)


def publish(folder, results):
    """Score what the entry has gained. A stored result is never replaced by a smaller one."""
    scored = folder.with_suffix(".json")
    result = runner.run(folder, scored, incremental=True, step_seconds=120, log=click.echo)
    if failed := [play.task for play in result.plays if play.error]:
        raise click.ClickException(f"{folder.name} failed on {', '.join(failed)}")
    out = results / f"{folder.name}.json.xz"
    stored = read_result(out) if out.exists() else result
    if stored.submission.training.seeds == result.submission.training.seeds:
        result = with_other_tasks(result, stored)
    if {play.key for play in stored.plays} <= {play.key for play in result.plays}:
        write_result(out, result)
        click.echo(f"{out} has {len(result.plays)} plays")


def with_other_tasks(new, stored):
    """The result of an entry that also holds the stored result's other tasks."""
    ours, theirs = new.submission, stored.submission
    others = [task for task in theirs.entered() if task not in ours.entered()]
    if not others:
        return new
    source = {task: stored if task in others else new for task in SUITE.tasks}
    tasks = [task for task in SUITE.tasks if task in others or task in ours.entered()]
    steps = {task: source[task].submission.training.steps_on(task) for task in tasks}
    aids = [each.about.removeprefix(from_runs.ABOUT_AIDS)[:-1] for each in (theirs, ours)]
    named = [aid for aid in dict.fromkeys(", ".join(aids).split(", ")) if aid != "none"]
    table = ours.model_dump(exclude_none=True) | {
        "about": f"{from_runs.ABOUT_AIDS}{', '.join(named) or 'none'}.",
        "tracks": [track for track in SUITE.tracks if track in {*ours.tracks, *theirs.tracks}],
        "tasks": tasks,
        "options": {task: source[task].submission.options[task].model_dump() for task in tasks},
    }
    table["training"] |= {"steps": max(steps.values()), "task_steps": steps}
    table["training"] |= {aid: True for aid in AIDS if getattr(theirs.training, aid)}
    hashes = stored.files | new.files | {SUBMISSION_FILE: content_hash(to_toml(table).encode())}
    return Result(
        suite=SUITE.version,
        versions=new.versions,
        submission=table,
        hash=hash_of(hashes),
        files=hashes,
        plays=[play for task in tasks for play in source[task].plays if play.task == task],
    ).sealed()


def publish_agent(folder, results):
    """An entry lists the same seeds for every task, so a seed is published when it is complete."""
    stored = training.stored_weights(SUITE, folder)
    if all(len(found) == len(training.seeds_of(stored)) for found in stored.values()):
        name = SUITE.baselines[folder.name]
        training.describe_entry(SUITE, folder, click.echo, name=name, authors=[AUTHOR])
        publish(folder, results)


def write_talker(folder):
    table = {
        "suite": SUITE.version,
        "name": "Talker script",
        "authors": [AUTHOR],
        "about": "A hand-made protocol for each task.",
        "team": "gridcomm.teams.scripted:talker",
        "tracks": list(SUITE.tracks),
        "training": {"steps": 0, "seeds": [0], "division": "open"} | dict.fromkeys(AIDS, False),
    }
    files.write_all({folder / SUBMISSION_FILE: to_toml(table).encode()})


@click.command(help=__doc__)
@click.option("--entry", "names", multiple=True, help=f"Only this kind, or {TALKER}. Repeatable.")
@bench.track_option
@bench.task_option
@bench.seed_option(5)
@shared.set_option
@shared.jobs_option
@shared.scheduler_option
@click.option("--work", type=Path, default=f"runs/suite-{NEWEST}", show_default=True)
@click.option("--results", type=Path, default=shipped.board(NEWEST) / "results")
def main(names, tracks, tasks, seeds, settings, jobs, scheduler, work, results):
    checks.all_known("entry", names, [*SUITE.baselines, TALKER])
    if settings and results == shipped.board(NEWEST) / "results":
        raise click.UsageError(
            "the shipped baselines have no --set: give a trial its own --results"
        )
    kinds = [kind for kind in SUITE.baselines if kind in names or not names]
    chosen = planning.chosen_tasks(SUITE, tracks, tasks) or list(SUITE.tasks)
    for seed, task in itertools.product(seeds, chosen if kinds else []):
        is_done = all(weights_of(work / kind, task, seed).exists() for kind in kinds)
        if is_done and (seed, task) != (seeds[-1], chosen[-1]):
            continue
        train(kinds, task, seed, settings, work, jobs, scheduler)
        for kind in kinds:
            publish_agent(work / kind, results)
    # This comes last, because the first entry decides whether all seats share one import of torch.
    if TALKER in names or not names:
        write_talker(work / TALKER)
        publish(work / TALKER, results)


if __name__ == "__main__":
    main()
