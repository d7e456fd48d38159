import json
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import filelock
import pytest
import torch
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import gridcomm
from gridcomm.baselines import load_recipe, train
from gridcomm.baselines.algorithms.on_policy import learner as on_policy
from gridcomm.baselines.algorithms.on_policy.team import NetworkTeam
from gridcomm.baselines.runs import run
from gridcomm.baselines.runs.algorithms import find_algorithm
from gridcomm.baselines.runs.checkpoint import load_checkpoint
from gridcomm.cli import main
from tests.baselines.helpers import (
    EVERY_AID,
    TEAM_SEARCH,
    TINY,
    TINY_DDPG,
    assert_same_tensors,
    contents,
    replayed,
    tiny_learner,
    tiny_recipe,
)

pytestmark = pytest.mark.slow


def set_flags(changes):
    return [word for key, value in changes.items() for word in ("--set", f"{key}={value}")]


def learning_figures(folder):
    timings = ("steps_per_second", "cpu_seconds")
    return [{k: v for k, v in row.items() if k not in timings} for row in run.read_metrics(folder)]


def test_the_quickstart_goes_from_scratch_to_certified(tmp_path):
    result = CliRunner().invoke(main, ["train", "quickstart", "--out", tmp_path])
    assert result.exit_code == 0, result.output
    assert "verdict: certified" in result.stdout
    assert "greedy" in result.stdout
    assert "training 100%" in result.stderr
    report = json.loads((tmp_path / "evaluation.json").read_text())
    assert report["conditions"]["normal"]["success"] >= 0.9
    assert "Task-specific training aids: none" in result.stderr

    config = json.loads((tmp_path / "config.json").read_text())
    assert config["task_options"]["max_steps"] == 12
    assert config["versions"]["torch"] == torch.__version__
    assert "sent 100%" in result.stderr
    kl = [row["kl"] for row in run.read_metrics(tmp_path)]
    assert 0 < 10 * kl[-1] < max(kl) < 1  # it falls with the learning rate
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert {"entropy", "kl", "explained_variance", "steps_per_second"} < {*board.Tags()["scalars"]}
    logged = [row["success"] for row in run.read_metrics(tmp_path) if "success" in row]
    assert [event.value for event in board.Scalars("success")] == pytest.approx(logged)


@pytest.mark.parametrize(
    "aids",
    [
        EVERY_AID,
        TEAM_SEARCH | {"success_model": 0.1, "random_search": 2000, "normalise_values": True},
    ],
)
def test_a_seed_gives_one_run_and_an_interrupted_run_ends_the_same(tmp_path, monkeypatch, aids):
    monkeypatch.setattr(run, "_SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(on_policy, "_EPISODES_BETWEEN_PAUSES", 0.5)
    recipe = tiny_recipe(**aids)
    train(recipe, tmp_path / "whole")
    train(tiny_recipe(**aids, seed=1), tmp_path / "other")

    def interrupt(row):
        if load_checkpoint(tmp_path / "resumed").steps == row["steps"]:
            raise KeyboardInterrupt

    for _ in range(3):
        with pytest.raises(KeyboardInterrupt):
            train(recipe, tmp_path / "resumed", on_progress=interrupt)
    with (tmp_path / "resumed" / "metrics.jsonl").open("a") as log:
        log.write('{"steps": 99999}\n{"steps": 1')  # logged after the checkpoint, then cut off
    train(recipe, tmp_path / "resumed")

    whole, other, resumed = (
        load_checkpoint(tmp_path / n).tensors for n in ("whole", "other", "resumed")
    )
    assert_same_tensors(whole, resumed)
    assert learning_figures(tmp_path / "whole") == learning_figures(tmp_path / "resumed")
    board = EventAccumulator(str(tmp_path / "resumed" / "tensorboard")).Reload()
    steps = [row["steps"] for row in run.read_metrics(tmp_path / "whole")]
    assert [event.step for event in board.Scalars("entropy")] == steps
    assert not torch.equal(*(each["0.policy.encoder.weight"] for each in (whole, other)))
    assert {row["size"] for row in run.read_metrics(tmp_path / "whole") if "size" in row} > {4}


def test_a_killed_run_opens_and_resumes(tmp_path):
    arguments = ["train", "forced-6-ldc", "--out", str(tmp_path), "--episodes", "10"]
    arguments += set_flags(TINY | {"steps": 10_000})
    with subprocess.Popen([sys.executable, "-m", "gridcomm", *arguments]) as process:
        while not run.read_metrics(tmp_path) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert load_checkpoint(tmp_path).steps < 10_000
    assert gridcomm.evaluate(tmp_path, episodes=10).unfinished.endswith("of 10,000 steps")
    assert CliRunner().invoke(main, arguments).exit_code == 0
    assert load_checkpoint(tmp_path).steps >= 10_000


def test_nothing_that_exists_is_overwritten(tmp_path):
    train(tiny_recipe(), tmp_path / "run")
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    train(tiny_recipe(), tmp_path / "run")
    with pytest.raises(ValueError, match=r"another run \(its seed is 0, not 1\)"):
        train(tiny_recipe(seed=1), tmp_path / "run")
    for taken in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(ValueError, match="not a run directory"):
            train(tiny_recipe(), taken)
    with (
        filelock.FileLock(tmp_path / "run" / ".lock"),
        pytest.raises(ValueError, match="another process"),
    ):
        train(tiny_recipe(), tmp_path / "run")
    assert contents(tmp_path) == before


def test_a_diverged_run_stops_with_the_cause_and_keeps_a_good_checkpoint(tmp_path):
    with pytest.raises(ValueError, match=r"diverged at step \d+: .* not finite.*last good"):
        train(tiny_recipe(learning_rate=1e30), tmp_path)
    assert all(tensor.isfinite().all() for tensor in load_checkpoint(tmp_path).tensors.values())
    assert gridcomm.evaluate(tmp_path, episodes=10).verdict == "unused"


def test_training_leaves_the_callers_torch_as_it_was(tmp_path):
    state = torch.get_rng_state()
    train(tiny_recipe(steps=10), tmp_path)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    "recipe",
    [tiny_recipe(kind="intention", gru=4, steps=100), load_recipe("spread-through", TINY_DDPG)],
    ids=["ppo", "ddpg"],
)
def test_threads_train_the_weights_that_torchs_own_seed_gives(tmp_path, recipe):
    torch.manual_seed(recipe.seed)
    alone = find_algorithm(recipe.algorithm).learner(recipe)
    while alone.progress < 1:
        alone.iterate()  # and never `metrics`, which therefore changes no weight

    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(train, recipe, tmp_path / name) for name in "ab"]
        while not all(each.done() for each in runs):
            torch.rand(1000)  # as another task on a Dask worker might
    for name in "ab":
        assert_same_tensors(load_checkpoint(tmp_path / name).tensors, alone.weights())


def test_logging_has_no_thread_for_ctrl_c_to_leave_waiting(tmp_path):
    before, during = set(threading.enumerate()), set()

    def interrupt(row):
        during.update(threading.enumerate())
        board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
        assert [event.step for event in board.Scalars("entropy")] == [row["steps"]]
        signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        train(tiny_recipe(), tmp_path, on_progress=interrupt)
    assert during <= before


def test_what_a_learner_keeps_does_not_grow():
    learner = tiny_learner(**EVERY_AID | {"curriculum_from": 0})
    sizes = set()
    for _ in range(5):
        learner.iterate()
        sizes.add(sum(tensor.numel() for tensor in learner.state().values()))
    assert len(sizes) == 1
    assert all(step.state.grad_fn is None for step in learner.last.rollout.tape.decisions[0])


@settings(max_examples=15)
@given(
    kind=st.sampled_from(["silent", "ldc", "intention"]),
    task=st.sampled_from(["Forced-v0", "Navigate-v0", "Paper-v0"]),
    n_agents=st.integers(2, 4),
    last_message=st.booleans(),
    shared=st.booleans(),
    gru=st.sampled_from([0, 4]),
    channel=st.fixed_dictionaries(
        {
            "length": st.integers(1, 3),
            "vocab": st.sampled_from([None, 2, 5]),
            "delay": st.integers(0, 2),
            "noise": st.sampled_from([0.0, 0.2]),
            "gated": st.booleans(),
            "targeted": st.booleans(),
            "talk_rounds": st.integers(0, 1),
        }
    ),
)
def test_every_agent_steps_downhill_and_plays_on_any_channel(**chosen):
    # Without through_channel, whose term only carries a gradient, the loss is what is minimised.
    plain = {"signalling": 0.0, "through_channel": False, "learning_rate": 1e-4}
    learner, twin = (
        tiny_learner(**chosen, **plain, max_steps=5, message_weight=0.1, optimizer="adam")
        for _ in range(2)
    )
    before = {name: tensor.clone() for name, tensor in learner.weights().items()}
    learner.iterate()
    unmoved = [
        name for name, tensor in learner.weights().items() if torch.equal(tensor, before[name])
    ]
    assert unmoved == []
    rollout = learner.last.rollout
    new, old = (e.trainer.estimate(rollout, replayed(e.trainer, rollout)) for e in (learner, twin))
    targets, _ = twin.trainer.targets(rollout, old)
    after, before = (twin.trainer.loss(rollout, each, targets, 1)[0] for each in (new, old))
    assert after < before
    team = NetworkTeam(learner.recipe, learner.weights())
    report = gridcomm.evaluate(team, episodes=4, channel=chosen["channel"])
    assert len(report.conditions) == 5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["quickstrat"], "did you mean 'quickstart'"),
        (["missing.toml"], "missing.toml is not a file"),
        (["quickstart", "--set", "lerning_rate=1"], "did you mean 'learning_rate'"),
        (["quickstart", "--set", "agent.hiden=1"], "did you mean 'hidden'"),
        (["quickstart", "--set", "steps"], "key=value"),
        (["quickstart", "--set", "steps=-1"], "steps"),
        (["quickstart", "--set", "hidden=true"], "agent.hidden"),
        (["quickstart", "--set", "learning_rate=nan"], "finite"),
        (["quickstart", "--set", "size=1"], "size must be"),
        (["quickstart", "--set", "kind=lcd"], "did you mean 'ldc'"),
        (["quickstart", "--set", "channel=none"], "needs a channel"),
        (["quickstart", "--set", "minibatches=1009"], "must divide num_envs"),
        (["hill-ldc", "--set", "epochs=2"], "use ppo"),
        (["hill-ldc", "--set", "random_search=9"], "only success_model learns from it"),
        (["forced-6-ldc", "--set", "channel.delay=50"], "rollout_steps must be at least 52"),
        (["quickstart", "--set", "num_envs=100000000"], "past the limit"),
        (["default", "--set", "task=Spread-v0", "--set", "success_model=1"], "has none"),
        (["quickstart", "--set", "device=abacus"], "device 'abacus' cannot be used"),
        (["quickstart", "--set", "device=mps"], "training runs on cpu or cuda"),
        (["hill-ldc", "--set", "message_weight=0"], "messages get no gradient"),
        (["forced-6-ldc", "--set", "clip=0.1"], "training.clip is no longer a setting"),
        (["quickstart", "--seed", "-1"], "seed"),
        (["quickstart", "--episodes", "0"], "episodes"),
    ],
)
def test_bad_input_is_one_line_and_makes_no_directory(tmp_path, arguments, cause):
    result = CliRunner().invoke(main, ["train", *arguments, "--out", tmp_path / "run"])
    assert isinstance(result.exception, SystemExit)
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert not (tmp_path / "run").exists()
