"""Every interface and command on every task, at its usual size and at about ten times that."""

import contextlib
import functools
import importlib
import multiprocessing.forkserver
import os
import resource
import shlex
import signal
import statistics
import sys
import tempfile
import time
from pathlib import Path

from click.testing import CliRunner

import gridcomm
from gridcomm import cli
from gridcomm.common.settings import parse_assignments
from gridcomm.engine import configure
from gridcomm.engine.batch import layout_of, row_bytes
from scripts.families import families
from scripts.timing import stepping

CROWD = "n_agents=20 size=32"
ROUGH = "channel.noise=0.1 channel.drop=0.1 channel.delay=2 channel.range=5 channel.gated=true"
USUAL = [*(ids[0] for ids in families().values()), f"Forced-v0 {ROUGH}", "Forced-Final-v0"]
LARGE = [
    f"Forced-v0 {CROWD}",
    f"Forced-Final-v0 {CROWD}",
    f"Navigate-v0 {CROWD}",
    "Paper-v0 size=32",
    "Spread-v0 n_agents=20",
    "Referential-v0 attributes=20 values=2",
    "SpeakerListener-v0 max_steps=250",
    "SwitchRiddle-v0 n_agents=30",
    "TrafficJunction-Hard-v0",
    "PredatorPrey-Hard-v0",
]
MOST_ENVS, MOST_BATCH_BYTES = 1024, 2**25
CELL_SECONDS, OTHER_SECONDS = 8, 90

COMMANDS = {
    "train": "train default --set task={task} {set} --set steps={steps} --episodes 2 --out run",
    "evaluate": "evaluate run --episodes {episodes}",
    "evaluate talker": "evaluate talker --task {task} {set} --episodes {episodes}",
    "crossplay": "crossplay run talker --episodes {episodes}",
    "explain": "explain run --episodes 20 --out report "
    "--skip swaps --skip influence --skip attribution --skip graph",
    "watch": "watch talker --task {task} {set} --episodes 1 --out play.gif",
}
USUAL_WORK = {"steps": 10_240, "episodes": 200}
LARGE_WORK = {"steps": 2560, "episodes": 10}

# The last of each list is timed, and those before it prepare for it.
OTHERS = {
    "`list`": ["list"],
    "`evaluate navigate-15-ldc`, 1,000 episodes": ["evaluate navigate-15-ldc --episodes 1000"],
    "`evaluate` of a run on wrapped `mpe2` simple_spread, by default": [
        "train default --set task=Wrapped-v0 --set steps=40 --set num_envs=2 "
        "--episodes 2 --out run",
        "evaluate run",
    ],
    "`check Forced-v0`": ["check Forced-v0"],
    "`sweep` of two runs of 20,000 steps": ["sweep sweep.toml --out runs --jobs 1"],
    "`bench run` of the sample entry": ["bench new entry", "bench run entry --out result.json"],
    "`bench board`": ["bench board"],
}
SWEEP = """
seeds = [0, 1]
episodes = 200
[[runs]]
name = "quick"
recipes = ["quickstart"]
set = { steps = 20_000 }
"""


def time_task(row):
    task, *settings = row.split()
    config = configure(task).with_settings(parse_assignments(settings))
    work = USUAL_WORK if row in USUAL else LARGE_WORK
    flags = " ".join(f"--set {setting}" for setting in settings)
    num_envs = min(MOST_ENVS, MOST_BATCH_BYTES // row_bytes(layout_of(config)))
    rates = _interfaces(task, num_envs, config.given)
    if row in USUAL:  # so that no command is charged for loading this task's kernels
        _here(["train", "evaluate talker"], task, f"{flags} --set max_steps=2")
    with _scratch():
        commands = {
            name: _run(line.format(task=task, set=flags, **work), CELL_SECONDS)
            for name, line in COMMANDS.items()
        }
    return {"num_envs": num_envs, "rates": rates, **work, "commands": commands}


def time_other(name):
    with _scratch():
        Path("sweep.toml").write_text(SWEEP)
        return [_run(line, OTHER_SECONDS) for line in OTHERS[name]][-1]


def _interfaces(task, num_envs, options):
    makers = {
        "batch": lambda: stepping.batch(task, num_envs, **options),
        "vector": lambda: stepping.vector(task, num_envs, **options),
        "SB3": lambda: stepping.sb3(task, num_envs, **options),
        "TorchRL": lambda: stepping.torchrl(task, num_envs, **options),
        "Gymnasium": lambda: stepping.single(task, **options),
        "PettingZoo": lambda: stepping.parallel(gridcomm.parallel_env(task, **options)),
    }
    players = {}
    for name, make in makers.items():
        try:
            players[name] = make()
        except ValueError as error:  # SB3 has no actions that mix symbols and reals
            print(f"  {name} refuses: {error}")
    rates = stepping.race(players, 0.04, rounds=3)
    return {name: statistics.median(rates[name]) if name in rates else None for name in makers}


@functools.cache
def _warm_up():
    """Import what the commands need and load their kernels, which every fork then shares."""
    from mpe2 import simple_spread_v4

    def wrapped():
        return gridcomm.with_channel(simple_spread_v4.parallel_env(), {"length": 2, "vocab": 8})

    gridcomm.register("Wrapped-v0", wrapped)
    importlib.import_module("gridcomm.benchmark.scoring.runner")
    _here(COMMANDS, "Forced-v0", "--set size=4")


def _here(names, task, flags):
    """Run these commands in this process, with next to no work."""
    for_each = {"task": task, "set": flags, "steps": 1, "episodes": 2}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in names:
            line = COMMANDS[name].format(**for_each)
            CliRunner().invoke(cli.main, line, catch_exceptions=False)


@contextlib.contextmanager
def _scratch():
    _warm_up()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        yield


def _run(line, seconds):
    """Run a command in a fork, which the system stops after `seconds` of CPU time."""
    sys.stdout.flush()
    start = time.perf_counter()
    if not (child := os.fork()):
        _be_the_command(line, seconds)
    _, status, usage = os.wait4(child, 0)
    code = os.waitstatus_to_exitcode(status)
    if not (killed := code == -signal.SIGKILL) and code:
        print(f"  gridcomm {line}: {Path('log').read_text().strip().splitlines()[-1:]}")
    cpu = usage.ru_utime + usage.ru_stime
    return {
        "outcome": "done"
        if code == 0
        else "stopped"
        if killed and cpu > 0.9 * seconds
        else "failed",
        "cpu": round(cpu, 2),
        "wall": round(time.perf_counter() - start, 2),
        "peak_bytes": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
    }


def _be_the_command(line, seconds):
    code = 1
    try:
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        log = os.open("log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(log, 1), os.dup2(log, 2)
        cli.main(shlex.split(line))
    except SystemExit as stop:
        code = stop.code or 0
    finally:
        # The benchmark's seats count in our CPU time only once their fork server has ended.
        multiprocessing.forkserver._forkserver._stop()
        os._exit(code)
