"""Workers get the caller's code, and end with the sweep."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import distributed
import psutil
import pytest

from gridcomm.baselines.runs.checkpoint import load_checkpoint
from gridcomm.baselines.runs.sweeps import sweep
from gridcomm.baselines.runs.workers import Call, run_calls
from gridcomm.engine import TASKS
from tests.baselines.own_code import GAME, POLICY

pytestmark = pytest.mark.slow

TASK = """
import dataclasses
import gridcomm
from gridcomm.tasks.forced.rules import ForcedRules
from gridcomm.tasks.forced.scripts import silent

@dataclasses.dataclass(frozen=True, kw_only=True)
class Small(ForcedRules):
    size: int = 3

def quiet(spec, seat, rng):
    return silent(spec, seat, rng)

hooks = {"silent": f"{__name__}:quiet"}
gridcomm.register("Small-v0", Small, channel=gridcomm.Channel(), hooks=hooks)
"""
START = """
from gridcomm.baselines.runs.sweeps import sweep
sweep("sweep.toml", "out", jobs=1, on_progress=lambda line: print(line, flush=True))
"""
SWEEP = """
seeds = [0]
episodes = 10
[[runs]]
recipes = ["quickstart"]
set = {{ task = "{task}", kind = "{kind}", num_envs = 4 }}
vary = {{ steps = {steps} }}
"""
ENDLESS = Path("out", "runs", "quickstart-steps=100000000000.0", "seed-0")


def eventually(condition):
    deadline = time.monotonic() + 120  # only so that a failure ends
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_worker_that_grows_for_a_large_task_is_kept(tmp_path):
    def grow(folder, on_progress):
        if folder.name == "large":
            sys.modules["os"].kept = b"1" * 400_000_000
            time.sleep(1.1)  # loky looks at the memory once a second
        return os.getpid()

    calls = [Call(name, grow, tmp_path / name) for name in ("small", "large", "next")]
    [worker] = {pid for _, pid, _ in run_calls(calls, len(calls), 1, None)}
    assert worker not in (None, os.getpid())


def test_local_workers_know_a_notebooks_code_and_end_with_a_killed_sweep(tmp_path):
    """The rules, the hook and the policy live in __main__, so no worker can import them."""
    (tmp_path / "sweep.toml").write_text(
        SWEEP.format(task="Small-v0", kind="__main__:Mine", steps=[100, 1e11])
    )
    process = subprocess.Popen(
        [sys.executable, "-c", TASK + POLICY + START],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        text=True,
    )
    line = [process.stdout.readline() for _ in range(2)][1]
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    try:
        assert line.endswith("steps=100, seed 0: done\n")
        assert eventually((tmp_path / ENDLESS / "metrics.jsonl").exists)
        process.kill()
        assert len(family) > 1
        assert eventually(lambda: not any(map(is_alive, family)))
    finally:
        for member in filter(is_alive, family):
            member.kill()
        process.communicate()


@pytest.fixture
def write_task(tmp_path, monkeypatch):
    """Write a task's module, a policy's file and their sweep, and forget any earlier ones."""

    def forget():
        sys.modules.pop("own_small", None)
        sys.modules.pop("own_agent", None)
        TASKS.pop("Small-v0", None)

    def write(source, steps):
        forget()
        Path("own_small.py").write_text(source)
        Path("agents").mkdir(exist_ok=True)
        Path("agents/own_agent.py").write_text(POLICY)
        names = {"task": "own_small:Small-v0", "kind": "agents/own_agent.py:Mine"}
        Path("sweep.toml").write_text(SWEEP.format(**names, steps=steps))

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield write
    forget()


def test_local_workers_import_a_games_module_and_end_at_ctrl_c(write_task):
    def ctrl_c(line):
        if line.endswith("done"):
            children = psutil.Process().children()
            workers.extend(each for each in children if "popen_loky" in " ".join(each.cmdline()))
            assert eventually((ENDLESS / "metrics.jsonl").exists)
            for pid in [*(worker.pid for worker in workers), os.getpid()]:  # as a terminal does
                os.kill(pid, signal.SIGINT)
            eventually(lambda: False)

    workers = []
    write_task(GAME, [100, 1e11])
    with pytest.raises(KeyboardInterrupt):
        sweep("sweep.toml", "out", jobs=1, on_progress=ctrl_c)
    assert workers
    assert eventually(lambda: not any(map(is_alive, workers)))

    write_task(GAME + "# edited", [100])
    with pytest.raises(ValueError, match=r"own_small\.py has changed since"):
        sweep("sweep.toml", "out")
    assert sweep("sweep.toml", "out", trust="changed")["cells"]


def test_a_dask_worker_is_sent_the_module_and_stops_with_the_sweep(tmp_path, write_task):
    def without_the_disk():
        from gridcomm.baselines.runs import run
        from gridcomm.baselines.runs.user_code import packing

        run._MOST_STEPS_UNLOGGED = 1  # a run is dropped when it logs
        packing._local_files = lambda sources: None
        sys.path[:] = [entry for entry in sys.path if entry and not entry.startswith(str(tmp_path))]

    def is_training():
        (tasks,) = client.run(lambda dask_worker: len(dask_worker.active_threads)).values()
        return tasks > 0

    def stop(line):
        if line.endswith("done"):
            assert is_training()
            raise KeyboardInterrupt

    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        client.run(without_the_disk)
        write_task(TASK, [100, 1e11])
        with pytest.raises(KeyboardInterrupt):
            sweep("sweep.toml", "out", scheduler=cluster.scheduler_address, on_progress=stop)
        assert eventually(lambda: not is_training())
        (copy,) = client.run(lambda: sys.modules["own_small"].__file__).values()
        assert not Path(copy).is_relative_to(tmp_path)

        write_task(GAME, [100])  # the worker still holds the module's old source
        (cell,) = sweep("sweep.toml", "new", scheduler=cluster.scheduler_address)["cells"].values()
    assert cell["runs"][0]["evaluation"]["options"]["max_steps"] == 3
    code = load_checkpoint(next(Path("new").glob("runs/*/seed-0"))).code
    recorded = [Path(source.folder, source.file).relative_to(tmp_path) for source in code]
    assert recorded == [Path("agents/own_agent.py"), Path("own_small.py")]
