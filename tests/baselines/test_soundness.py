"""A policy as users write it trains, replays and plays alike, or is refused with the cause."""

import random
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from torch import nn

import gridcomm
from gridcomm.baselines import Policy, PolicyOutput, load_recipe, load_team, train
from gridcomm.baselines.agents import KINDS
from gridcomm.baselines.algorithms.on_policy.soundness import check_policy
from gridcomm.baselines.runs.checkpoint import load_checkpoint
from gridcomm.baselines.runs.logs import read_metrics
from gridcomm.cli import main
from tests.baselines import policies
from tests.baselines.helpers import TINY_DDPG, assert_same_tensors, plain_learner

pytestmark = pytest.mark.slow

SMALL = {"size": 3, "steps": 96, "num_envs": 4, "rollout_steps": 6, "channel.length": 2}
KIND = "tests.baselines.policies:Written"


@pytest.fixture
def write(monkeypatch):
    """Define the policy KIND by what it builds, and by what it does to its hidden layer."""

    def define(build=lambda self: None, layer=lambda self, x, **_: x, before=None, state=None):
        class Written(Policy):
            def __init__(self, spec, options):
                super().__init__(spec, options)
                self.body = nn.Linear(self.obs_size + self.n_teammates * self.message_size, 8)
                self.heads = nn.Linear(8, self.move_size + self.message_size + 1)
                build(self)

            def initial_state(self, batch):
                return None if state is None else torch.full((batch, 8), state)

            def forward(self, obs, inbox, received, state):
                if before:
                    before(obs, inbox, received, state)
                x = self.body(torch.cat([obs, inbox.flatten(1)], 1)).tanh()
                x = layer(self, x, received=received)
                if state is not None:
                    x = state = torch.maximum(state, x)
                sizes = [self.move_size, self.message_size, 1]
                move, message, value = self.heads(x).split(sizes, 1)
                move = move + getattr(self, "mask", 0)
                return PolicyOutput(move, message, value[:, 0], state, features=x)

        monkeypatch.setattr(policies, "Written", Written, raising=False)

    return define


def run(folder, **settings):
    return train("default", folder, settings=SMALL | {"kind": KIND} | settings)


def keeping(name, make):
    return lambda self: setattr(self, name, make())


def counting(self, x, **_):
    self.calls += self.training
    return x * min(self.calls / 20, 1)


def centring(self, x, **_):
    if self.training:
        self.mean.lerp_(x.detach().mean(0), 0.5)
    return x - self.mean


def behind_a_zero(self):
    self.projection, self.gain = torch.randn(8, 8), nn.Parameter(torch.zeros(1))


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("name", "build", "layer"),
    [
        ("proj", keeping("proj", lambda: torch.randn(8, 8)), lambda s, x, **_: x @ s.proj),
        (
            "order",
            keeping("order", lambda: np.random.default_rng().permutation(8)),
            lambda s, x, **_: x[:, s.order],
        ),
        ("gain", keeping("gain", random.random), lambda s, x, **_: x * s.gain),
        ("layers", keeping("layers", lambda: [nn.Linear(8, 8)]), lambda s, x, **_: s.layers[0](x)),
        ("calls", keeping("calls", int), counting),
        ("mean", lambda s: s.register_buffer("mean", torch.zeros(8), persistent=False), centring),
        ("projection", behind_a_zero, lambda s, x, **_: x + s.gain * (x @ s.projection)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_a_checkpoint_would_lose_is_named_before_training(
    write, tmp_path, seed, name, build, layer
):
    write(build, layer)
    with pytest.raises(ValueError, match=f"would play differently, because its attribute {name} "):
        run(tmp_path / "run", seed=seed)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("source", "refused"),
    [
        ("GAIN = torch.rand(1)\nclass Mine(Stock): pass", True),
        ("class Mine(Stock):\n    GAIN = torch.rand(1)", True),
        ("GAIN = torch.ones(1)\nclass Mine(Stock): pass", False),
    ],
)
def test_a_tensor_that_is_drawn_on_import_is_named(tmp_path, source, refused):
    file = tmp_path / f"drawn_{len(source)}_{refused}.py"
    file.write_text(f"import torch\nfrom tests.baselines.policies import Stock\n{source}")
    with pytest.raises(ValueError, match="GAIN is drawn anew") if refused else nullcontext():
        assert run(tmp_path / "run", kind=f"{file}:Mine").unfinished is None


def test_weights_from_an_unseeded_generator_are_named(write, tmp_path):
    write(keeping("gain", lambda: nn.Parameter(torch.tensor(np.random.default_rng().random()))))
    with pytest.raises(ValueError, match="one seed gives two values of gain"):
        run(tmp_path)


@pytest.mark.parametrize("kind", KINDS)
def test_the_reference_agents_pass_the_same_checks(kind):
    check_policy(load_recipe("default", SMALL | {"kind": kind, "n_agents": 3}))


def test_what_only_shows_late_keeps_the_run_from_finishing(write, tmp_path):
    def late(self, x, **_):
        self.calls += self.training
        return -x if self.calls > 20 else x

    write(keeping("calls", int), late)
    with pytest.raises(ValueError, match="its attribute calls"):
        run(tmp_path)
    assert load_team(tmp_path).unfinished


@pytest.mark.parametrize(
    ("build", "layer"),
    [
        (keeping("rnn", lambda: nn.GRU(8, 8)), lambda s, x, **_: s.rnn(x)[0]),
        (
            keeping("heed", lambda: nn.MultiheadAttention(8, 1)),
            lambda s, x, **_: s.heed(x, x, x)[0],
        ),
        (lambda s: None, lambda s, x, **_: x - x.mean(0)),
        (lambda s: None, lambda s, x, **_: x + x.roll(2, 0)),
        (lambda s: None, lambda s, x, **_: x / x.max()),
    ],
    ids=["gru", "attention", "mean", "roll", "max"],
)
def test_rows_that_read_each_other_are_refused(write, tmp_path, build, layer):
    write(build, layer)
    with pytest.raises(ValueError, match="rows must be independent"):
        run(tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_attention_over_an_empty_inbox_is_named_although_its_nan_is_hidden(write, tmp_path):
    def attend(self, x, received):
        scores = x[:, :1] + torch.zeros(received.shape).masked_fill(~received, -torch.inf)
        return x + scores.softmax(1).nan_to_num()

    write(layer=attend)
    with pytest.raises(ValueError, match=r"gradient is NaN when no message .* empty inbox"):
        run(tmp_path / "run")


def test_nan_in_play_is_an_error(write, tmp_path):
    write()
    team = run(tmp_path)
    team.networks[0].policy.body.register_forward_hook(lambda _, __, x: x * torch.nan)
    with pytest.raises(ValueError, match="gives NaN"):
        gridcomm.evaluate(team, episodes=4)


def test_infinite_buffers_logits_and_states_train_and_play(write, tmp_path):
    mask = torch.tensor([0, 0, 0, 0, -torch.inf])
    write(lambda self: self.register_buffer("mask", mask), state=-torch.inf)
    team = run(tmp_path)
    assert set(np.unique(gridcomm.record(team, episodes=20).moves)) == {0, 1, 2, 3}
    assert read_metrics(tmp_path)[-1]["entropy"] < np.log(4)


def test_a_seed_fixes_every_way_of_drawing(write, tmp_path):
    def build(self):
        drawn = torch.randn_like(torch.empty(8)) + torch.normal(torch.zeros(8), 1.0)
        drawn += torch.from_numpy(np.random.rand(8)).float() + random.random()  # noqa: NPY002
        self.offset = nn.Parameter(drawn)

    write(build, lambda s, x, **_: x + s.offset + s.training * random.random())
    before = random.getstate()
    for name, seed in (("a", 3), ("b", 3), ("c", 4)):
        run(tmp_path / name, seed=seed)
    a, b, c = (load_checkpoint(tmp_path / name).tensors for name in "abc")
    assert_same_tensors(a, b)
    assert (a["0.policy.offset"] - c["0.policy.offset"]).abs().max() > 0.5
    assert random.getstate() == before


def halving(obs, inbox, received, state):
    obs /= 2
    inbox += 1
    state -= 0.1


@pytest.mark.parametrize(
    "more", [{}, {"through_channel": True}, {"epochs": 2, "minibatches": 2}], ids=str
)
@pytest.mark.parametrize(
    "policy",
    [
        {"layer": lambda s, x, **_: nn.functional.dropout(x, 0.5, s.training)},
        {"build": keeping("norm", lambda: nn.BatchNorm1d(8)), "layer": lambda s, x, **_: s.norm(x)},
        {"build": lambda s: s.register_buffer("mean", torch.zeros(8)), "layer": centring},
        {"before": halving, "state": 0.0},
    ],
    ids=["dropout", "batch norm", "running mean", "in place"],
)
def test_a_replay_gives_what_was_played(write, policy, more):
    write(**policy)
    learner = plain_learner(kind=KIND, size=3, max_steps=5, learning_rate=1e-12, **more)
    learner.check()
    loss, ratios = learner.trainer.loss, []

    def noting(rollout, estimates, targets, scale):
        ratios.append((estimates.move_log_probs - targets.move_log_probs).abs().max().item())
        return loss(rollout, estimates, targets, scale)

    learner.trainer.loss = noting
    for _ in range(2):
        learner.iterate()
        assert learner.metrics()["kl"] < 1e-12
    assert max(ratios) < 1e-6


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [("default", SMALL), ("spread-learnable", TINY_DDPG)],
    ids=["ppo", "ddpg"],
)
def test_the_callers_torch_settings_change_nothing(tmp_path, recipe, settings):
    usual = gridcomm.evaluate(train(recipe, tmp_path / "a", settings=settings), episodes=4)
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad():
            team = train(recipe, tmp_path / "b", settings=settings)
        assert gridcomm.evaluate(team, episodes=4).conditions == usual.conditions
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    assert_same_tensors(*(load_checkpoint(tmp_path / name).tensors for name in "ab"))


def test_a_run_goes_on_from_its_stored_recipe_alone(tmp_path):
    def stop(row):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(load_recipe("default", SMALL | {"gamma": 0.5}), tmp_path, on_progress=stop)
    refused = CliRunner().invoke(main, ["train", str(tmp_path), "--set", "gamma=0.9"])
    assert "takes no --set" in refused.stderr
    assert CliRunner().invoke(main, ["train", str(tmp_path), "--episodes", "2"]).exit_code == 0
    assert load_checkpoint(tmp_path).finished
    assert load_checkpoint(tmp_path).recipe.training.gamma == 0.5
