import json
import os
import signal
import threading
import time

import distributed
import psutil
import pytest
from click.testing import CliRunner
from PIL import Image

from gridcomm.baselines import load_team, train
from gridcomm.baselines.runs.checkpoint import load_checkpoint
from gridcomm.baselines.runs.logs import learning_curve
from gridcomm.baselines.runs.sweeps import sweep
from gridcomm.baselines.runs.sweeps.plan import plan
from gridcomm.cli import main
from tests.baselines.helpers import assert_same_tensors

pytestmark = pytest.mark.slow

SWEEP = """\
seeds = [0, 1]
episodes = 50

[[runs]]
name = "tiny"
recipes = ["forced-6-ldc"]
set = { size = 3, steps = 600, num_envs = 8, hidden = 8 }
vary = { agent.kind = ["silent", "ldc"] }
"""
SAME_NAME = """\
[[runs]]
name = "tiny"
recipes = ["forced-6-ldc"]
seeds = [7]
vary = { agent.kind = ["ldc"] }
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "sweep.toml").write_text(SWEEP)
    return tmp_path / "sweep.toml"


def test_a_block_can_have_its_own_number_of_episodes(file):
    file.write_text(f'{SWEEP}[[runs]]\nrecipes = ["referential"]\nepisodes = 7\n')
    assert [job.episodes for job in plan(file)] == [50] * 4 + [7] * 2


def assert_equals_single_runs(file, out, tmp_path):
    for index, job in enumerate(plan(file)):
        train(job.recipe, tmp_path / f"single-{index}")
        single = load_checkpoint(tmp_path / f"single-{index}")
        assert_same_tensors(load_checkpoint(out / job.folder).tensors, single.tensors)
        assert not (out / job.folder / "resume.safetensors").exists()


def test_a_local_sweep_outlives_its_worker_and_skips_what_is_done(file, tmp_path):
    out, killed = tmp_path / "out", []

    def kill_the_worker():
        while not list(out.glob("runs/*/*/metrics.jsonl")):
            time.sleep(0.01)
        for child in psutil.Process().children():
            if "popen_loky" in " ".join(child.cmdline()):
                child.kill()
                killed.append(child)

    threading.Thread(target=kill_the_worker, daemon=True).start()
    results = sweep(file, out, jobs=1)
    assert killed
    assert list(results["cells"]) == ["tiny agent.kind=silent", "tiny agent.kind=ldc"]
    assert_equals_single_runs(file, out, tmp_path)
    assert Image.open(out / "curves.png").size[0] > 300

    again = CliRunner().invoke(main, ["sweep", str(file), "--out", out])
    assert "4 of 4 runs are done already" in again.stderr
    assert json.loads((out / "results.json").read_text()) == results
    runs = results["cells"]["tiny agent.kind=ldc"]["runs"]
    scores = [run["evaluation"]["conditions"]["cut"]["success"] for run in runs]
    assert f"| {sum(scores) / 2:.1%} (" in again.stdout

    file.write_text(SWEEP.replace("600", "700"))
    with pytest.raises(ValueError, match="steps is 600, not 700"):
        sweep(file, out)


def test_a_dask_sweep_needs_no_shared_disk_and_outlives_its_worker(file, tmp_path, monkeypatch):
    def interrupt(row):
        raise KeyboardInterrupt

    with (
        distributed.LocalCluster(
            n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        # The worker stays in another directory, so these relative paths mean nothing to it.
        monkeypatch.chdir(tmp_path)
        half_done = plan(file)[0]
        with pytest.raises(KeyboardInterrupt):
            train(half_done.recipe, "out" / half_done.folder, on_progress=interrupt)
        assert load_team("out" / half_done.folder).unfinished
        (first_worker,) = client.run(os.getpid).values()

        def kill_after_one_run(line):
            if line.startswith("[1/4]"):
                os.kill(first_worker, signal.SIGKILL)

        sweep(file, "out", scheduler=cluster.scheduler_address, on_progress=kill_after_one_run)
        assert first_worker not in client.run(os.getpid).values()
    assert_equals_single_runs(file, tmp_path / "out", tmp_path)


def test_a_setting_may_be_shared_by_rows_of_which_only_some_use_it(file):
    file.write_text(SWEEP.replace("silent", "intention").replace("set = {", "set = { horizon = 5,"))
    assert [getattr(job.recipe.agent, "horizon", None) for job in plan(file)] == [5, 5, None, None]


def test_a_curve_weighs_rows_by_their_episodes():
    one_win = {"steps": 1195, "episodes": 1, "success": 1.0}
    many_losses = {"steps": 1200, "episodes": 10, "success": 0.0}
    assert learning_curve([one_win, many_losses], "success") == {"steps": [1200], "success": [0.1]}


def test_a_curve_of_episode_lengths_is_pooled_too():
    rows = [{"steps": 1195, "episodes": 1, "episode_steps": 2}]
    rows.append({"steps": 1200, "episodes": 10, "episode_steps": 22})
    assert learning_curve(rows, "episode_steps")["episode_steps"] == [20]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("seeds = [0, 1]", "seeds = [0, 0]", "would share"),
        ("seeds", "seed", "did you mean 'seeds'"),
        ('["silent", "ldc"]', '"ldc"', "must be a list"),
        ("vary = {", "vary = { seed = [1, 2, 3],", "Write seeds = [1, 2, 3]"),
        ("set = {", "set = { seed = 4,", "Write seeds = [1, 2, 3]"),
        ("vary = {", "vary = { channel.noise = [0.0, 0.1],", "are the same run"),
        ("vary = {", "vary = { gae_lambda = [0.5, 0.9],", "no effect: gamma is 0"),
        ("vary = {", 'vary = { about = ["a", "b"],', "are the same run"),
        ("vary = {", 'vary = { task = ["Forced-v0", "Forced-6x6-v0"],', "are the same run"),
        ("vary = {", "vary = { weight_decay = [0, 0.0],", "are the same run"),
        ("set = {", "set = { through_channel = false, signalling = 0.0,", "no gradient"),
        ("set = {", "set = { horizon = 5,", "would have no effect"),
        ("[[runs]]", SAME_NAME + "[[runs]]", "would average different runs"),
        ('"ldc"]', '"lcd"]', "did you mean 'ldc'"),
        ("vary = {", "vary = { agent.hidden = [4, 6],", "hidden would have no effect"),
        ("set = {", "set = { kind = 'dial',", "kind would have no effect"),
        ("vary = {", "vary = { channel = {},", "vary.channel must be a list"),
        ("vary = {", "test = { channel.noise = 0.1 }\nvary = {", "must be a list"),
        ("vary = {", "test = { channel.nois = [0.1] }\nvary = {", "did you mean 'noise'"),
        ("vary = {", "test = { channel.drop = [0, 0.0] }\nvary = {", "listed twice"),
        ("vary = {", "test = { channel.length = [9] }\nvary = {", "cannot test 'tiny"),
        ("vary = {", "test = { shaping = [0.1] }\nvary = {", "is a training aid"),
        ("vary = {", "test = { gamma = [0.1] }\nvary = {", "unknown Forced-6x6-v0 option"),
        (', "ldc"] }', "] }\ntest = { channel.noise = [0.1] }", "no effect on silent agents"),
        ("episodes = 50", "labels = { lcd = 'LDC' }", "did you mean 'ldc'"),
        ("episodes = 50", "labels = { ldc = 'silent' }", "would both be labelled"),
        ("seeds = [0, 1]", f"seeds = {list(range(6000))}", "limit of 10,000"),
    ],
    ids=range(27),
)
def test_a_bad_sweep_is_refused_before_anything_trains(file, tmp_path, old, new, cause):
    file.write_text(SWEEP.replace(old, new))
    result = CliRunner().invoke(main, ["sweep", str(file), "--out", tmp_path / "out"])
    assert cause in result.stderr
    assert not (tmp_path / "out").exists()
