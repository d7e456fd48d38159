"""DDPG: its parts against hand-worked values and the real channel, and whole runs."""

import copy
import itertools

import numpy as np
import pytest
import torch

import gridcomm
from gridcomm.baselines import load_recipe, train
from gridcomm.baselines.algorithms.base import DivergedError
from gridcomm.baselines.algorithms.ddpg import episodes
from gridcomm.baselines.algorithms.ddpg.learner import DDPGLearner
from gridcomm.baselines.algorithms.ddpg.losses import lambda_returns, with_changed_messages
from gridcomm.baselines.algorithms.ddpg.team import ActorTeam
from gridcomm.baselines.runs.checkpoint import load_checkpoint
from gridcomm.baselines.runs.run import read_metrics
from gridcomm.engine import configure
from gridcomm.teams import spec_of
from tests.baselines.helpers import TINY_DDPG

START = {"agents": [(0, 0), (0.9, 0.9), (-0.5, 0)], "goals": [(0.8, 0.7), (0.1, -0.2), (-1, -1)]}


def learner_of(name, **settings):
    torch.manual_seed(0)
    return DDPGLearner(load_recipe(name, TINY_DDPG | settings))


def agents_of(learner, config=None):
    team = ActorTeam(learner.recipe, learner.weights())
    spec = spec_of(config or team.config)
    return [team(spec, seat, None) for seat in range(spec.config.n_agents)]


def actions_of(agents, obs):
    first = np.ones(len(obs), bool)
    return np.stack([agent.act(obs[:, seat], first) for seat, agent in enumerate(agents)], axis=1)


def first_actions(name, start=START):
    learner = learner_of(name)
    obs, _ = gridcomm.make_batch(learner.recipe.config()).reset(0, start)
    return actions_of(agents_of(learner), obs)[0]


@pytest.mark.parametrize(
    ("td_lambda", "expected"), [(0, [11, 22, 40]), (1, [12, 22, 40]), (0.5, [11.5, 22, 40])]
)
def test_lambda_returns_by_hand(td_lambda, expected):
    rewards, values = torch.tensor([[1.0, 2, 99]]), torch.tensor([[10.0, 20, 40]])
    assert lambda_returns(rewards, values, 0.5, td_lambda).tolist() == [expected]


def test_closest_target_sends_the_closest_goal_and_a_blind_agent_zeros():
    expected = [(0.1, -0.2), (0.8, 0.7), (0.1, -0.2)]
    assert first_actions("spread-closest-target")[:, 4:] == pytest.approx(np.array(expected))
    expected[2] = (0, 0)
    assert first_actions("spread-blind-closest-target")[:, 4:] == pytest.approx(np.array(expected))


def test_intent_sends_the_forces():
    actions = first_actions("spread-intent")
    assert actions[:, :4].tolist() == actions[:, 4:].tolist()


def test_with_full_sight_the_order_of_the_goals_does_not_matter():
    usual = first_actions("spread-learnable")
    for goals in itertools.permutations(START["goals"]):
        assert first_actions("spread-learnable", START | {"goals": goals}) == pytest.approx(usual)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("spread-learnable", {"shared": False}),
        ("spread-learnable", {"channel.gated": True, "channel.targeted": True}),
        ("spread-through", {"n_agents": 2, "frame_stack": 2, "optimizer": "adam"}),
        ("spread-blind-through", {"n_agents": 4, "see_teammates": True, "channel.delay": 1}),
        ("spread-blind-intent", {}),
        ("spread-blind-base", {"layers": 1}),
    ],
    ids=str,
)
def test_each_seat_alone_plays_as_it_did_in_training(name, settings):
    learner = learner_of(name, **settings)
    learner.iterate()
    env, actor = learner.env, learner.actor
    played = episodes.play(actor, env, 3, torch.zeros(6, env.n_agents, actor.choices, 8))
    agents = agents_of(learner)
    obs, _ = env.reset(3, domain="training")
    for step in range(6):
        actions = actions_of(agents, obs)
        assert actions[..., : actor.choices] == pytest.approx(played.choices[:, step], abs=1e-5)
        forces = copy.deepcopy(agents[1]).policy(torch.from_numpy(obs[:, 1]))
        assert forces.numpy() == pytest.approx(actions[:, 1, :4])
        obs, rewards, *_ = env.step(actions)
        assert rewards == pytest.approx(played.rewards[:, step, :, 0], abs=1e-4)


@pytest.mark.parametrize("name", ["spread-through", "spread-blind-through"])
def test_reheard_equals_what_the_real_channel_delivers(name):
    learner = learner_of(name, n_agents=4, **{"channel.drop": 0.4})
    said = np.random.default_rng(0).uniform(-1, 1, (2, 8, 4, 3))
    heard = []
    for messages in said:
        learner.env.reset(0)
        obs = learner.env.step(learner.env.layout.pack(np.zeros((8, 4, 4)), messages))[0]
        heard.append(learner.actor.features.of_actor(torch.from_numpy(obs).permute(1, 2, 0)))
    change = torch.from_numpy(said[1] - said[0]).float().permute(1, 2, 0)
    assert not torch.allclose(heard[0][0], heard[1][0])
    assert torch.allclose(with_changed_messages(*heard[0], change), heard[1][0], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "delay", "drop", "taught"),
    [
        ("through", 0, 0, True),
        ("through", 2, 0, True),
        ("through", 0, 1, False),
        ("learnable", 0, 0, False),
    ],
)
def test_only_a_delivered_message_carries_the_receivers_gradient(name, delay, drop, taught):
    """With a critic that ignores messages, nothing else could change the message's weights."""
    settings = {"channel.delay": delay, "channel.drop": drop, "message_penalty": 0.0}
    learner = learner_of(f"spread-blind-{name}", optimizer="adam", weight_decay=0.0, **settings)
    learner.critic.register_forward_pre_hook(
        lambda _, given: (given[0], given[1] * (torch.arange(6) < 4)[:, None])
    )
    before = learner.actor.head.weight[0, 4:].clone()
    learner.iterate()
    assert (learner.actor.head.weight[0, 4:] != before).any() == taught


def test_shaping_fades_out_of_the_targets():
    shaped, plain = (learner_of("spread-blind-base", shaping=weight) for weight in (4.0, 0.0))
    drawn = episodes.play(plain.actor, plain.env, 0, torch.zeros(6, 3, 4, 8))
    distance = np.linalg.norm(plain.env.world.agents - plain.env.world.goals, axis=-1).mean(axis=1)
    for progress, weight in [(0, 4), (0.35, 2), (0.8, 0)]:
        shaped.steps = progress * TINY_DDPG["steps"]
        charged = (plain._targets(drawn) - shaped._targets(drawn))[:, -2]
        assert charged.numpy() == pytest.approx(weight * distance, abs=1e-4)


def test_a_silent_team_ignores_a_channel():
    learner, config = learner_of("spread-base"), configure("Spread-v0")
    env = gridcomm.make_batch(config, 5)
    env.reset(0)
    obs = env.step(np.ones((5, 3, 6)))[0]
    actions = actions_of(agents_of(learner, config), obs)
    assert actions[..., :4].tolist() == actions_of(agents_of(learner), obs[..., :14]).tolist()
    assert not actions[..., 4:].any()


def test_a_seed_gives_one_run_and_a_stopped_run_resumes(tmp_path, monkeypatch):
    def stop_half_way(row):
        if row["progress"] >= 0.5:
            raise KeyboardInterrupt

    def weights(name, seed=0, **more):
        train("spread-blind-through", tmp_path / name, seed=seed, settings=TINY_DDPG, **more)
        return load_checkpoint(tmp_path / name).tensors["head.weight"].tolist()

    monkeypatch.setattr("gridcomm.baselines.runs.run._SECONDS_BETWEEN_SAVES", 0)
    with pytest.raises(KeyboardInterrupt):
        weights("stopped", on_progress=stop_half_way)
    assert load_checkpoint(tmp_path / "stopped").steps == 96
    assert weights("stopped") == weights("whole") != weights("other", seed=1)
    curves = [[r["return"] for r in read_metrics(tmp_path / run)] for run in ("stopped", "whole")]
    assert curves[0] == curves[1]


def test_base_learns():
    """Doing nothing returns about -24, and making for the nearest goal about -15."""
    torch.manual_seed(0)
    learner = DDPGLearner(load_recipe("spread-base", {"steps": 24_000, "num_envs": 32}))
    while learner.progress < 1:
        learner.iterate()
    assert learner.metrics()["return"] > -13


def test_divergence_is_named():
    learner = learner_of("spread-base", critic_learning_rate=1e30)
    with pytest.raises(DivergedError, match="not finite"):
        [learner.iterate() for _ in range(4)]


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("spread-base", {"task": "Forced-v0"}, "train Forced-v0 with ppo"),
        ("spread-base", {"device": "cuda"}, "CPU only"),
        ("spread-base", {"num_envs": 13}, "buffer_episodes must hold a round"),
        ("spread-base", {"buffer_episodes": 10**8}, "past the limit"),
        ("spread-base", {"protocol": "intend"}, "agent.protocol"),
        ("spread-learnable", {"channel": "none"}, "needs a channel"),
        ("spread-learnable", {"channel.vocab": 4}, "reals, not symbols"),
        ("spread-learnable", {"channel.talk_rounds": 1}, "set channel.talk_rounds to 0"),
        ("spread-through", {"channel.gated": True}, "without through_channel"),
        ("spread-intent", {"channel.targeted": True}, "needs the learnable protocol"),
        ("spread-intent", {"channel.length": 3}, "intent sends 4 reals"),
    ],
    ids=str,
)
def test_what_cannot_be_trained_is_refused(name, settings, cause):
    with pytest.raises(ValueError, match=cause):
        learner_of(name, **settings)
