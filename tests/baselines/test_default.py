"""The one recipe: it learns different kinds of task, in any units, with nothing to tune."""

import tomllib

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from gymnasium import spaces
from pettingzoo import ParallelEnv

import gridcomm
from gridcomm.baselines import load_recipe, load_team, train
from gridcomm.baselines.algorithms.on_policy.learner import OnPolicyLearner
from gridcomm.baselines.nn.encoders import ObservationEncoder
from gridcomm.baselines.runs.checkpoint import load_checkpoint
from gridcomm.baselines.runs.diagnosis import diagnose
from gridcomm.baselines.runs.logs import read_metrics
from gridcomm.baselines.runs.recipes import parse_recipe
from gridcomm.baselines.seeding import seeded_weights
from gridcomm.cli import main
from gridcomm.worlds.base import Column

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("planted_tasks")]


class Gauge(ParallelEnv):
    """Each agent is paid for saying whether its teammate's reading is high."""

    possible_agents = ("a", "b")

    def __init__(self, pay=1.0, shift=0.0, scale=1.0, picture=(1,)):
        self.pay, self.shift, self.scale, self.metadata = pay, shift, scale, {}
        self.state_space = spaces.Box(0, 255, picture, np.float32)
        self.spaces = spaces.Box(-np.inf, np.inf, (1,), np.float32), spaces.Discrete(2)

    def observation_space(self, agent):
        return self.spaces[0]

    def action_space(self, agent):
        return self.spaces[1]

    def state(self):
        return np.zeros(self.state_space.shape, np.float32)

    def reset(self, seed=None, options=None):
        self.agents, self.steps = list(self.possible_agents), 0
        self.readings = np.random.default_rng(seed).normal(size=2)
        return self.seen(), self.each({})

    def step(self, actions):
        self.steps += 1
        last = self.steps == 2
        pairs = zip(self.agents, self.readings[::-1], strict=True)
        rewards = {agent: self.pay * last * float(actions[agent] == (x > 0)) for agent, x in pairs}
        outcome = self.seen(), rewards, self.each(last), self.each(False), self.each({})
        self.agents = [] if last else self.agents
        return outcome

    def seen(self):
        shown = (self.shift + self.scale * self.readings).astype(np.float32)
        return dict(zip(self.possible_agents, shown[:, None], strict=True))

    def each(self, value):
        return dict.fromkeys(self.possible_agents, value)


def gauge(name, **units):
    channel = gridcomm.Channel(length=2, vocab=None)
    gridcomm.register(f"{name}-v0", lambda: gridcomm.with_channel(Gauge(**units), channel))
    return {"task": f"{name}-v0", "num_envs": 8, "hidden": 16, "gru": 8}


def weights_after_some_updates(settings):
    with seeded_weights(0):
        learner = OnPolicyLearner(load_recipe("default", settings))
    for _ in range(4):
        learner.iterate()
    return torch.cat([each.flatten() for each in learner.trainer.networks.parameters()])


@pytest.mark.parametrize(
    ("units", "advantages"),
    [
        *(({"pay": pay}, True) for pay in (1e3, 1e-3, 1e-9)),
        *(({"pay": pay}, "running") for pay in (1e3, 1e-9)),
        *((each, True) for each in ({"shift": 500.0}, {"scale": 1e-4}, {"scale": 1e6})),
    ],
    ids=str,
)
def test_the_units_of_rewards_and_of_unbounded_observations_change_no_update(units, advantages):
    name = "Gauge" + "".join(filter(str.isalnum, f"{units}{advantages}"))
    exact = {"precision": "float32", "normalise_advantages": advantages}
    usual = weights_after_some_updates(gauge(f"Usual{name}") | exact)
    other = weights_after_some_updates(gauge(name, **units) | exact)
    noisy = weights_after_some_updates(gauge(f"Seeded{name}") | exact | {"seed": 1})
    assert (other - usual).norm() < 0.02 * (noisy - usual).norm()


def test_running_statistics_are_stored_and_stay_frozen_in_play(tmp_path):
    settings = gauge("Far", shift=500.0, scale=20.0) | {"steps": 16_000}
    train("default", tmp_path, settings=settings)
    team, stored = load_team(tmp_path), load_checkpoint(tmp_path).tensors
    assert stored["0.encoder.statistics.mean"].item() == pytest.approx(500, abs=2)
    assert stored["0.encoder.statistics.variance"].sqrt().item() == pytest.approx(20, abs=2)
    assert (
        gridcomm.evaluate(team, episodes=200).conditions["normal"].mean_return > 0.75
    )  # guesses get 0.5
    torch.testing.assert_close(dict(team.networks.state_dict()), stored, rtol=0, atol=0)


def test_running_statistics_equal_numpys_and_a_rare_value_stays_within_ten():
    encoder = ObservationEncoder([Column("x", str(i), -np.inf, np.inf) for i in range(3)], "scaled")
    values = np.random.default_rng(0).normal([0, 1e4, 7], [1e-3, 5, 0], (2000, 3))
    values = torch.tensor(values).float()
    for part in values.split([1, 700, 1299]):
        encoder.observe(part)
    expected = (values.double() - values.double().mean(0)) / values.double().std(0, correction=0)
    torch.testing.assert_close(encoder(values), expected.nan_to_num().float())
    rare = torch.tensor([[0, 1e4, 1e6]])
    encoder.observe(rare)
    assert encoder(rare)[0, 2].item() == pytest.approx(10)


def test_standardised_inputs_ignore_the_bounds_and_keep_labels_one_hot():
    columns = [Column("x", "speed", -26, 26), Column("x", "colour", 0, 1, categorical=True)]
    encoder = ObservationEncoder(columns, "standardised")
    values = torch.tensor([[0.1, 0], [0.3, 1]])
    encoder.observe(values)
    torch.testing.assert_close(encoder(values), torch.tensor([[-1.0, 1, 0], [1, 0, 1]]))


def test_default_improves_on_continuous_moves(tmp_path):
    team = train("default", tmp_path, settings={"task": "Spread-Blind-v0", "steps": 200_000})
    report = gridcomm.evaluate(team, episodes=500, conditions=["normal"])
    assert report.conditions["normal"].mean_return > report.references["random"].mean_return + 2


def test_a_state_that_is_an_image_trains_or_names_the_critic(tmp_path):
    settings = gauge("Pictured", picture=(84, 84, 3)) | {"steps": 100, "num_envs": "auto"}
    assert train("default", tmp_path / "a", settings=settings).unfinished is None
    with pytest.raises(ValueError, match="turn central_critic off"):
        train("default", tmp_path / "b", settings=settings | {"central_critic": True})


@pytest.mark.parametrize(
    ("settings", "used"),
    [
        ({"task": "Forced-10x10-v0"}, True),
        ({"task": "Forced-10x10-v0", "n_agents": 5}, False),
        ({"task": "Spread-Blind-v0"}, True),
        ({"task": "SpeakerListener-v0"}, False),
    ],
    ids=str,
)
def test_only_a_small_team_with_success_or_continuous_moves_gets_a_central_critic(settings, used):
    assert ("central_critic" in load_recipe("default", settings).aids_used()) == used


@pytest.mark.parametrize(
    ("task", "reads"),
    [
        ("TrafficJunction-Medium-v0", True),
        ("Navigate-v0", True),
        ("TrafficJunction-Hard-v0", False),
        ("PredatorPrey-Hard-v0", False),
    ],
)
def test_the_formulas_that_shape_a_stored_network_stay_as_they_are(task, reads):
    agent = load_recipe("default", {"task": task}).agent
    assert (agent.inputs, agent.last_move, agent.last_message) == ("thermometer", reads, reads)


def test_a_header_keeps_auto_and_a_dry_run_prints_the_numbers(tmp_path):
    settings = {"task": "TrafficJunction-Hard-v0", "kind": "ic3net"}
    recipe = load_recipe("default", settings)
    assert recipe.model_dump()["training"]["num_envs"] == "auto"
    assert parse_recipe(recipe.model_dump(), "header") == recipe

    flags = [f"--set={key}={value}" for key, value in settings.items()]
    result = CliRunner().invoke(main, ["train", "default", *flags, "--dry-run", "--out", tmp_path])
    printed = tomllib.loads(result.stdout)
    assert printed["training"]["num_envs"] == 64
    assert printed["options"]["channel"]["gated"]
    assert list(tmp_path.iterdir()) == []
    (tmp_path / "printed.toml").write_text(result.stdout)
    assert load_recipe(tmp_path / "printed.toml").in_effect() == recipe.in_effect()


@pytest.mark.parametrize(
    ("settings", "measure", "least"),
    [
        ({"task": "Corridor-v0", "steps": 200_000}, "success", 0.9),
        ({"task": "SpeakerListener-v0", "steps": 400_000}, "mean_return", -11),
        (
            {"task": "Referential-v0", "values": 4, "channel.length": 2, "steps": 150_000},
            "success",
            0.6,
        ),
        ({"task": "TrafficJunction-Easy-v0", "kind": "tarmac", "steps": 500_000}, "success", 0.7),
    ],
    ids=lambda value: value["task"] if isinstance(value, dict) else "",
)
def test_default_learns(tmp_path, settings, measure, least):
    report = gridcomm.evaluate(train("default", tmp_path, settings=settings), episodes=500)
    assert getattr(report.conditions["normal"], measure) > least
    assert report.verdict in ("certified", "used")
    assert [each for each in diagnose(read_metrics(tmp_path)) if "rising" not in each] == []
