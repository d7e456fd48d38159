"""What only a fresh process can show."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gridcomm

pytestmark = pytest.mark.slow

WITHOUT_EXTRAS = """
import sys
sys.modules.update(dict.fromkeys(["torch", "pygame", "stable_baselines3", "PIL"]))
import gymnasium
env = gymnasium.make("gridcomm:gridcomm/Forced-v0", render_mode="ansi")
env.reset()
env.step(env.action_space.sample())
assert env.render()
heavy = {"scipy.stats", "matplotlib"} & set(sys.modules)
assert not heavy, heavy

import gridcomm
try:
    gridcomm.sb3_env
except ImportError as error:
    print(error)
"""

FORKED = """
import multiprocessing
import gridcomm

def child(pipe):
    env.step([[1, 2]])
    states = [env.state().tobytes()]
    for seed in (None, 5):
        env.reset(seed)
        states.append(env.state().tobytes())
    pipe.send(states)

env = gridcomm.make_batch("Forced-v0", size=256, slip=0.5, channel=None)
env.reset(0)
env.step([[0, 0]])
ours, theirs = multiprocessing.Pipe()
for _ in range(2):
    worker = multiprocessing.get_context("fork").Process(target=child, args=[theirs])
    worker.start()
    worker.join()
    assert worker.exitcode == 0
child(theirs)
print([len(set(states)) for states in zip(*(ours.recv() for _ in range(3)))])
"""

NO_CACHE = """
import gridcomm
env = gridcomm.make_batch("Forced-v0", channel=None)
env.reset(0)
env.step([[0, 0]])
print(gridcomm.__file__, gridcomm.engine.kernels.tick.stats.cache_path)
"""


def run(code, cwd, env=None):
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=cwd, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_a_new_worker_finds_an_id_and_steps_without_any_extra(tmp_path):
    assert 'pip install ".[sb3]"' in run(WITHOUT_EXTRAS, tmp_path)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forks_finish_their_episode_alike_then_part_ways_until_seeded(tmp_path):
    assert run(FORKED, tmp_path) == "[1, 3, 1]"


@pytest.mark.skipif(os.name != "posix", reason="blocks the cache by HOME")
def test_it_runs_where_no_cache_can_be_written(tmp_path):
    package = tmp_path / "gridcomm"
    shutil.copytree(Path(gridcomm.__file__).parent, package, ignore=shutil.ignore_patterns("__py*"))
    # Permissions do not stop root, but a file in a folder's place does.
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    env = {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(tmp_path)}
    assert run(NO_CACHE, tmp_path, env) == f"{package / '__init__.py'} None"
