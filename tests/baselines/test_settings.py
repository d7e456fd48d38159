"""A setting does what it says, or training is refused. Logged figures mean what they say."""

from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import gridcomm
from gridcomm.baselines import load_recipe, train
from gridcomm.baselines.algorithms.ddpg.learner import DDPGLearner
from gridcomm.baselines.runs.checkpoint import load_checkpoint
from gridcomm.baselines.runs.recipes import check_new_runs
from gridcomm.baselines.runs.run import finish_run
from gridcomm.common import shipped
from tests.baselines.helpers import (
    TINY_DDPG,
    assert_same_tensors,
    first_gradient,
    replayed,
    tiny_learner,
    tiny_recipe,
)

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(("optimizer", "rate"), [("adam", 1e-5), ("muon", 4e-5)])
def test_adams_first_step_is_as_long_as_its_learning_rate(optimizer, rate):
    learner = tiny_learner(optimizer=optimizer, learning_rate=rate, adam_share=0.25)
    learner.iterate()
    assert learner.weights()["0.policy.move_head.bias"].abs().max() == pytest.approx(1e-5, rel=1e-3)


@settings(max_examples=50)
@given(
    message_weight=st.sampled_from([0.0, 0.1]),
    through_channel=st.booleans(),
    signalling=st.sampled_from([0.0, 0.1]),
    central_critic=st.booleans(),
    kind=st.sampled_from(["ldc", "intention"]),
    gated=st.booleans(),
    fault=st.sampled_from([{}, {"drop": 0.5}, {"delay": 2}]),
)
def test_training_is_refused_just_where_a_message_or_a_gate_gets_no_gradient(
    gated, fault, **chosen
):
    channel = {"length": 1, "vocab": 2, "gated": gated, **fault}
    learner = tiny_learner(**chosen, channel=channel, max_steps=4, entropy_weight=0.0)
    by_part = first_gradient(learner)["networks.0.policy.message_head.bias"].view(1 + gated, 2)
    if by_part.abs().amax(1).all():
        check_new_runs([learner.recipe])
    else:
        with pytest.raises(ValueError, match="no gradient"):
            check_new_runs([learner.recipe])


def test_influence_trains_the_values_that_it_reads_beside_a_central_critic():
    both = {"central_critic": True, "message_weight": 0.1, "influence": 1.0}
    with_it, without = (first_gradient(tiny_learner(**both | {"influence": i})) for i in (1.0, 0.0))
    assert with_it["networks.0.policy.value_head.weight"].any()
    assert not without["networks.0.policy.value_head.weight"].any()

    learner = tiny_learner(**both | {"influence": 1e-6, "gamma": 0.0, "learning_rate": 0.05})
    learner.collector.shaping = [mock.Mock(rewards=lambda first: 3.0)]
    errors = []
    for _ in range(12):
        learner.iterate()
        values = replayed(learner.trainer, learner.last.rollout)[0].value
        errors.append((values - 3).abs().mean().item())
    assert errors[-1] < errors[0] / 2


@pytest.mark.parametrize("weight", [1.0, 0.0], ids=["score function", "through the channel"])
def test_a_gate_learns_to_close_when_sending_costs(weight):
    learner = tiny_learner(
        channel={"gated": True, "cost": 1.0}, message_weight=weight, steps=6000, num_envs=32
    )
    learner.iterate()
    assert 0.3 < learner.metrics()["send_rate"] < 0.7
    while learner.progress < 1:
        learner.iterate()
    assert learner.metrics()["send_rate"] < 0.1


def test_ddpg_trains_its_gates_and_logs_their_send_rate():
    torch.manual_seed(0)
    plain = {"channel.gated": True, "message_penalty": 0.0, "weight_decay": 0.0}
    learner = DDPGLearner(load_recipe("spread-learnable", TINY_DDPG | plain))
    learner.iterate()
    assert learner.actor.head.bias.all()
    with torch.no_grad():
        learner.actor.head.bias[:, -1] = -100
    assert learner.metrics()["send_rate"] == 0


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("forced-6-ldc", {"final_learning_rate": 0.5}, "final_learning_rate is no longer a set"),
        ("forced-6-ldc", {"aids.listening": 0.1}, "listening is no longer a setting"),
        ("forced-6-ldc", {"odometer": True}, "odometer is no longer a setting. .* gru"),
        ("forced-6-ldc", {"message_head": "transformer"}, "message_head is no longer a setting"),
        ("default", {"channel.window": 0}, "no message is delivered.*kind=silent"),
        ("default", {"channel.drop": 1.0, "message_weight": 0.1}, "every message is lost"),
        ("default", {"task": "SwitchRiddle-v0", "channel.delay": 1}, "delay.*kind=silent"),
        ("spread-learnable", {"channel.window": 0}, "no message is delivered.*protocol=base"),
        ("default", {"channel.vocab": "text"}, "cannot learn a text channel"),
        ("spread-learnable", {"channel.vocab": "text"}, "ddpg sends reals"),
        ("forced-6-ldc", {"options.shaping": 0.5}, "would override options.shaping"),
        ("forced-6-ldc", {"influence": 0.1}, "influence reward gives messages no gradient"),
        ("forced-6-ldc", {"central_critic": True, "value_weight": 0}, "need trained values"),
        ("forced-6-ldc", {"signalling": 0, "channel.noise": 7 / 8}, "arrives as a uniform one"),
        ("forced-6-ldc", {"horizon": 5}, "agent.horizon would have no effect"),
        ("forced-6-ldc", {"prediction": 0.1}, "aids.prediction is no longer a setting"),
        ("tuned", {"task": "Paper-15x15-v0"}, "would override the 15 of Paper-15x15-v0"),
        ("spread-base", {"replayed_episodes": 1000}, "more than the buffer holds"),
        ("spread-intent", {"through_channel": True}, "only the learnable protocol"),
    ],
    ids=str,
)
def test_a_setting_that_could_not_act_is_refused(tmp_path, name, changes, cause):
    with pytest.raises(ValueError, match=cause):
        train(name, tmp_path / "run", settings=changes)
    assert not (tmp_path / "run").exists()


def test_every_shipped_recipe_and_its_silent_twin_may_start():
    recipes = [load_recipe(name) for name in shipped.recipes()]
    for name, recipe in zip(shipped.recipes(), recipes, strict=True):
        silence = {"protocol": "base"} if recipe.algorithm == "ddpg" else {"kind": "silent"}
        check_new_runs([recipe])
        if not getattr(recipe.training, "partner", None):  # a frozen partner needs its channel
            check_new_runs([load_recipe(name, silence)])
    assert len(recipes) > 30


def test_a_stored_run_whose_recipe_is_now_refused_still_opens_and_plays(tmp_path):
    recipe = tiny_recipe(channel__gated=True, through_channel=False, steps=50)
    with pytest.raises(ValueError, match="gates get no gradient"):
        check_new_runs([recipe])
    finish_run(recipe, tmp_path)
    report = gridcomm.evaluate(train(recipe, tmp_path), episodes=50)
    assert 0.3 < report.conditions["normal"].send_rate < 0.7


@pytest.mark.parametrize(
    ("start", "change"),
    [
        ({}, {"horizon": 5, "gae_lambda": 0.5}),
        ({}, {"bootstrap_timeouts": False}),
        ({"entropy_weight": 0.0, "signalling": 0.0}, {"explore_until": 0.1}),
        ({"kind": "silent"}, {"message_weight": 1.0, "influence": 1.0, "channel__noise": 0.3}),
    ],
    ids=str,
)
def test_settings_that_are_called_idle_change_no_weight(tmp_path, start, change):
    recipes = tiny_recipe(**start, steps=150), tiny_recipe(**start | change, steps=150)
    assert recipes[0].in_effect() == recipes[1].in_effect()
    for name, recipe in zip("ab", recipes, strict=True):
        finish_run(recipe, tmp_path / name)
    assert_same_tensors(*(load_checkpoint(tmp_path / name).tensors for name in "ab"))
