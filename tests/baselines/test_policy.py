"""The Policy contract: a user's own module trains, resumes and plays."""

import dataclasses
import logging
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from click.testing import CliRunner

import gridcomm
from gridcomm.baselines import Policy, load_recipe, train
from gridcomm.baselines.runs.checkpoint import load_checkpoint
from gridcomm.baselines.runs.logs import read_metrics
from gridcomm.cli import main
from tests.baselines import policies
from tests.baselines.helpers import (
    assert_same_tensors,
    collect,
    first_gradient,
    gradients,
    plain_learner,
    plain_recipe,
    stop_half_way,
)

pytestmark = pytest.mark.slow

STOCK = {"kind": "tests.baselines.policies:Stock", "size": 3, "max_steps": 2}
EXAMPLE = Path(__file__).parents[2] / "examples" / "own_policy.py"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "options",
    [
        {"memory": "GRUCell", "optimizer": "muon", "normalise_advantages": "running"},
        {"memory": "LSTMCell", "epochs": 2, "minibatches": 2, "teammate_prediction": 1.0},
        {"layer": "Dropout", "penalty": 0.1, "hidden": [5]},
        {"layer": "BatchNorm1d", "shared": True},
        {"channel": None, "memory": "GRUCell"},
        {"channel.gated": True, "channel.vocab": None},
        {"kind": "tests.baselines.policies:Noisy", "epochs": 2},
    ],
    ids=str,
)
def test_stock_modules_train_resume_exactly_and_play(tmp_path, options):
    recipe = plain_recipe(**STOCK | options, steps=200, through_channel=True)
    team = train(recipe, tmp_path / "whole")
    stop_half_way(recipe, tmp_path / "resumed")
    half = load_checkpoint(tmp_path / "resumed").tensors
    train(recipe, tmp_path / "resumed")
    whole, resumed = (load_checkpoint(tmp_path / name).tensors for name in ("whole", "resumed"))
    assert_same_tensors(whole, resumed)
    assert [name for name in whole if "policy" in name and whole[name].equal(half[name])] == []

    # One row at a time, which BatchNorm could not take in training mode.
    spec, obs = gridcomm.teams.spec_of(team.config), gridcomm.make_batch(team.config).reset(0)[0]
    seen = torch.from_numpy(obs[:, 0])
    agent = team(spec, 0, None)
    assert torch.equal(agent.policy(seen), agent.policy(seen))
    first, second = (gridcomm.evaluate(team, episodes=4).to_dict() for _ in range(2))
    assert first["conditions"] == second["conditions"]


def test_a_policy_reads_its_frames_then_its_last_move_seat_clock_and_last_message():
    asked = {"last_move": True, "last_message": True, "seat": True, "clock": True, "inputs": "raw"}
    learner = plain_learner(**STOCK | asked, channel={"length": 2, "vocab": 3})
    rollout, _ = collect(learner)
    policy, steps = learner.trainer.networks[1].policy, rollout.tape.decisions[1]
    assert (policy.obs_size, policy.move_size) == (4 + 5 + 2 + 2 + 6, 5)
    assert (policy.message_size, policy.n_teammates) == (6, 1)
    for t, step in enumerate(steps[1:], 1):
        going_on, before = ~step.inputs.first[:, None], steps[t - 1]
        expected = [
            rollout.obs[t, :, 1, :4],
            torch.eye(5)[before.move[:, 0]] * going_on,
            torch.tensor([[0.0, 1]] * 4),
            torch.cat([~going_on, going_on], 1),  # an episode has two steps
            torch.eye(3)[torch.from_numpy(before.message.content)].flatten(1) * going_on,
        ]
        assert torch.equal(step.inputs.obs(), torch.cat(expected, 1))
        assert torch.equal(step.inputs.inbox[:, 0], rollout.obs[t, :, 1, 5:])
        assert torch.equal(step.inputs.received, going_on)
    assert steps[3].inputs.first.any()


def test_a_policys_own_losses_are_minimised_and_logged():
    plain, penalised, twin = (plain_learner(**STOCK, penalty=w, shared=True) for w in (0, 2, 2))
    rollout, [output] = collect(twin)
    own = gradients(twin, output.losses["size"][rollout.valid.flatten()].mean())
    assert own["networks.0.policy.body.0.weight"].any()
    expected = {name: own[name] + rest for name, rest in first_gradient(plain).items()}
    torch.testing.assert_close(first_gradient(penalised), expected)
    penalised.iterate()
    assert 0 < penalised.metrics()["loss/size"] < 2


@pytest.mark.parametrize("own_gate", [True, False])
def test_a_policys_gate_decides_what_is_sent_and_without_one_all_is(own_gate):
    learner = plain_learner(channel__gated=True, gate=own_gate)
    for network, bias in zip(learner.trainer.networks, (-99, 99), strict=True):
        torch.nn.init.constant_(network.policy.gate.bias, bias)
    learner.iterate()
    flags = learner.last.rollout.obs[1:, :, :, 4].mean((0, 1))
    assert flags.tolist() == [1, not own_gate]
    assert learner.metrics()["send_rate"] == (0.5 if own_gate else 1)


def test_without_features_or_a_state_the_auxiliary_heads_are_skipped_aloud(tmp_path, caplog):
    with caplog.at_level(logging.WARNING):
        train(plain_recipe(**STOCK, teammate_prediction=1.0, steps=10), tmp_path)
    assert "teammate_prediction is skipped" in caplog.text
    assert read_metrics(tmp_path)[0]["skipped/teammate_prediction"] == 1
    from_state = plain_learner(**STOCK, teammate_prediction=1.0, memory="LSTMCell")
    assert first_gradient(from_state)["aids.0.heads.0.weight"].any(0).tolist() == [True] * 16


def altered(**fields):
    def forward(self, *inputs):
        return dataclasses.replace(policies.Stock.forward(self, *inputs), **fields)

    return type("Broken", (policies.Stock,), {"forward": forward})


def attending_to_nobody(self, obs, inbox, received, state):
    weights = torch.zeros(received.shape).masked_fill(~received, -torch.inf).softmax(1)
    return policies.Stock.forward(self, obs, inbox * weights[..., None], received, state)


def overriding(**members):
    return type("Broken", (policies.Stock,), members)


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (altered(move=torch.zeros(7, 4)), r"move must have shape \(7, 5\), got \(7, 4\)"),
        (altered(value=torch.zeros(7, 1)), r"value must have shape \(7,\), got \(7, 1\)"),
        (altered(value=None), r"value must have shape \(7,\), got None"),
        (altered(message=None), r"message must have shape \(7, 64\), got None"),
        (altered(message=torch.zeros(7, 8, 8)), r"message must have shape \(7, 64\)"),
        (altered(gate=torch.zeros(7, 2)), r"gate must have shape \(7,\), got \(7, 2\)"),
        (altered(features=torch.zeros(7, 2, 3)), "features must have shape"),
        (altered(losses={"mine": torch.zeros(())}), r"losses\['mine'\] must have shape \(7,\)"),
        (altered(state=None), "initial_state gives 1 tensors, but forward's state has 0"),
        (altered(state=torch.zeros(1, 7, 8)), r"state\[0\] must have shape \(7, 8\)"),
        (altered(state={"h": 0}), "a state is a tensor or a tuple of tensors"),
        (overriding(forward=lambda *_: (1, 2)), "must return a PolicyOutput, got tuple"),
        (overriding(forward=lambda *_: 1 / 0), "policies:Broken.*ZeroDivisionError"),
        (overriding(forward=Policy.forward), "Broken must define forward"),
        (overriding(forward=attending_to_nobody), "NaN when no message is received"),
        (overriding(Options=dict), "must be a subclass of Policy.Options"),
        (torch.nn.Linear, "is not a subclass of gridcomm.baselines.Policy"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_policy_is_refused_with_the_cause_before_any_file(
    tmp_path, monkeypatch, policy, cause
):
    monkeypatch.setattr(policies, "Broken", policy, raising=False)
    settings = {"kind": "tests.baselines.policies:Broken", "memory": "GRUCell"}
    with pytest.raises(ValueError, match=cause):
        train(plain_recipe(**settings, channel__gated=True), tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"penalty": "high"}, "agent.penalty"),
        ({"penlty": 1}, "did you mean 'penalty'"),
        ({"gru": 4}, "agent.gru would have no effect"),
        ({"kind": "no_such_module:Mine"}, "no_such_module"),
    ],
    ids=str,
)
def test_a_policys_own_options_are_checked(tmp_path, settings, cause):
    with pytest.raises(ValueError, match=cause):
        train("default", tmp_path, settings=STOCK | settings)


def test_the_example_learns_to_use_its_messages(tmp_path):
    settings = {"size": 4, "width": 32, "steps": 60_000, "num_envs": 32}
    team = train("forced-6-ldc", tmp_path, settings=settings | {"kind": f"{EXAMPLE}:Mine"})
    assert gridcomm.evaluate(team, episodes=500).verdict == "certified"


def test_the_example_trains_resumes_and_opens_only_with_trust(tmp_path, monkeypatch):
    def command(line):
        sys.modules.pop("own_policy", None)
        return CliRunner().invoke(main, [*line.split(), "--episodes", "2"])

    settings = {"task": "Forced-6x6-v0", "kind": "own_policy:Mine", "size": 3, "width": 32}
    settings |= {"steps": 1000, "num_envs": 4, "rollout_steps": 6, "minibatches": 1}
    monkeypatch.syspath_prepend(EXAMPLE.parent)
    monkeypatch.setitem(sys.modules, "own_policy", None)  # so that it is forgotten afterwards
    del sys.modules["own_policy"]
    monkeypatch.chdir(tmp_path)
    stop_half_way(load_recipe("default", settings), Path("run"))
    logged = read_metrics(Path("run"))

    flags = " ".join(f"--set {key}={value}" for key, value in settings.items())
    assert command(f"train default {flags} --out run").exit_code == 0
    assert read_metrics(Path("run"))[: len(logged)] == logged
    assert load_checkpoint("run").finished

    for line in ("evaluate run", "watch run --text"):
        refused = command(line)
        assert refused.exit_code == 1
        assert "--trust" in refused.stderr
        assert "own_policy" not in sys.modules
    assert command("evaluate run --trust").exit_code == 0
    watch = "-m gridcomm watch run --text --trust --episodes 1"  # its path lacks the examples
    assert subprocess.check_output([sys.executable, *watch.split()])
