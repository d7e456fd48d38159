"""The general training aids, each by hand or with a planted answer."""

import itertools
import math

import numpy as np
import pytest
import torch

from gridcomm.baselines.algorithms.aids.message_barrier import saturation
from gridcomm.baselines.algorithms.aids.message_entropy import collision_entropies
from gridcomm.baselines.algorithms.aids.signalling import signalling_loss
from gridcomm.baselines.algorithms.aids.success_model import random_search
from gridcomm.engine import configure
from tests.baselines.helpers import (
    EVERY_AID,
    TEAM_SEARCH,
    estimated,
    first_gradient,
    plain_learner,
    tiny_learner,
    tiny_recipe,
    watch,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("planted_tasks")]

LINEAR = {"kind": "ldc", "hidden": 4, "layers": 1, "shared": True, "channel.length": 1}


def hearing_symbol_1(**settings):
    """A learner whose first feature counts the inbox's slots that hold symbol 1. The rest are 0."""
    learner = plain_learner(**LINEAR | settings, channel__vocab=2)
    policy = learner.trainer.networks[0].policy
    with torch.no_grad():
        for parameter in policy.parameters():
            parameter.zero_()
        policy.encoder.weight[0, policy.obs_size + 1 : -policy.n_teammates : 2] = 1
    return learner, policy, learner.trainer.aids[0]


@pytest.mark.parametrize(
    "task", [{"n_agents": 3, "max_steps": 4, "channel.delay": 1}, {"task": "SwitchRiddle-v0"}]
)
def test_influence_pays_the_speaker_what_its_listeners_values_gained(task):
    learner, policy, aid = hearing_symbol_1(**task, influence=2.0, num_envs=16)
    steps, lag = watch(learner), 1 + learner.recipe.config().channel.delay
    with torch.no_grad():
        policy.value_head.weight[0, 0] = 0.25
        rollout, estimates = estimated(learner)
        paid = aid.rewards(rollout, estimates, value_scale=3.0)
    expected = torch.zeros_like(paid)
    for t, row, seat in rollout.valid.nonzero().tolist():
        for slot in rollout.obs[t, row, seat, -6:].view(2, 3)[:, 2].nonzero()[:, 0].tolist():
            senders = steps[t].senders
            speaker = slot + (slot >= seat) if senders is None else senders[row, seat, slot]
            assert steps[t - lag].flat[row, speaker, 1] == 1
            expected[t - lag, row, speaker] += 2.0 * 3.0 * 0.25 / 2
    assert expected.any()
    torch.testing.assert_close(paid, expected)


def test_signalling_by_hand():
    valid, log_two = torch.tensor([[[1.0, 1, 0]]]), math.log(2)
    informative, constant = (
        50 * torch.eye(2)[None, None, :, symbols] for symbols in ([0, 1, 0], [0, 0, 1])
    )
    assert signalling_loss(informative, valid) == pytest.approx(-log_two + log_two**2 / 4)
    assert signalling_loss(constant, valid) == pytest.approx(log_two**2 / 4)


def test_the_signalling_aid_takes_each_seat_and_symbol_apart():
    learner = plain_learner(signalling=2.0, max_steps=3, channel={"length": 2, "vocab": 3})
    rollout, estimates = estimated(learner)
    terms = []
    for output, symbol in itertools.product(estimates.message_outputs.unbind(2), range(2)):
        logits = output.reshape(-1, 2, 3)[rollout.valid[..., 0].flatten(), symbol]
        given = torch.distributions.Categorical(logits=logits)
        overall = torch.distributions.Categorical(given.probs.mean(0))
        terms.append((given.entropy() - math.log(3) / 2).square().mean() - overall.entropy())
    found = learner.trainer.aids[0].loss(rollout, estimates, 0.5)
    torch.testing.assert_close(found, 0.5 * 2.0 * torch.stack(terms).mean())


@pytest.mark.parametrize(("message_weight", "noise_penalty"), [(0.0, 0.5), (0.1, 0.25)])
@pytest.mark.parametrize(("channel", "useful"), [({"window": 1}, 1), ({"delay": 1}, 2), ({}, 3)])
def test_message_entropy_equals_a_sum_over_every_message(
    channel, useful, message_weight, noise_penalty
):
    channel = {"length": 2, "vocab": 3} | channel
    settings = {"temperature": 0.5, "max_steps": 4, "message_weight": message_weight}
    learner = plain_learner(message_entropy=2.0, channel=channel, **settings)
    rollout, estimates = estimated(learner)
    counted = rollout.valid[..., 0] & ((4 * rollout.clock[:-1, :, 0]).round() < useful)
    terms = []
    for output in estimates.message_outputs.unbind(2):
        first, second = (2 * output.reshape(-1, 2, 3)[counted.flatten()]).softmax(2).unbind(1)
        shares = [(first[:, a] * second[:, b]).mean() for a in range(3) for b in range(3)]
        repeats = sum((first[:, a] * second[:, b]) ** 2 for a in range(3) for b in range(3)).mean()
        terms.append(sum(share**2 for share in shares).log() - noise_penalty * repeats.log())
    found = learner.trainer.aids[0].loss(rollout, estimates, 0.5)
    torch.testing.assert_close(found, 2.0 * torch.stack(terms).mean())


def test_a_symbol_that_repeats_another_adds_no_entropy():
    repeated, distinct = (
        torch.eye(2)[torch.tensor(messages)]
        for messages in ([[0, 0], [1, 1]] * 2, [[0, 0], [0, 1], [1, 0], [1, 1]])
    )
    assert collision_entropies(repeated)[0] == pytest.approx(math.log(2))
    assert collision_entropies(distinct)[0] == pytest.approx(math.log(4))


def test_the_message_barrier_by_hand():
    # At temperature 0.5 these logits give the probabilities (1/2, 1/2) and (1/10, 9/10).
    symbols = torch.tensor([[[0, 0, 0, math.log(3)]]])
    expected = -(2 * math.log(0.5) + math.log(0.1) + math.log(0.9)) / 4
    assert saturation(symbols, 2, 0.5).tolist() == pytest.approx([expected])
    assert saturation(torch.tensor([[[1.0, -3.0]], [[0, 0]]]), None, 0.5).tolist() == [5, 0]


@pytest.mark.parametrize("vocab", [2, None])
def test_the_message_barrier_still_pulls_on_a_saturated_message(vocab):
    outputs = torch.tensor([[[40.0, -40.0]]], requires_grad=True)
    saturation(outputs, vocab, 1.0).sum().backward()
    assert outputs.grad[0, 0, 0] >= 0.5
    assert outputs.grad[0, 0, 1] <= -0.5


def test_teammate_prediction_by_hand():
    learner = plain_learner(task="Lobby-v0", teammate_prediction=2.0)
    aid, (rollout, estimates) = learner.trainer.aids[0], estimated(learner)
    errors = []
    for t, row, seat in rollout.valid.nonzero().tolist():
        features = estimates.features[t, row, seat]
        predictions = aid.heads[seat](features).view(2, -1).sigmoid()
        for other, predicted in zip({0, 1, 2} - {seat}, predictions, strict=True):
            time, door, _ = rollout.obs[t, row, other, :3].tolist()
            if rollout.valid[t, row, other]:
                thermometer = (time * 32 / 99 - torch.arange(32)).clamp(0, 1).tolist()
                truth = torch.tensor([*thermometer, door == 0, door == 1, 1])
                errors.append(torch.nn.functional.binary_cross_entropy(predicted, truth))
    torch.testing.assert_close(
        aid.loss(rollout, estimates, 0.25), 0.25 * 2 * torch.stack(errors).mean()
    )


def test_teammate_prediction_alone_teaches_speakers_to_describe_what_they_see():
    errors = {}
    for drop in (0.0, 1.0):
        settings = {"hidden": 16, "size": 3, "num_envs": 16, "learning_rate": 0.03, "steps": 5000}
        learner = plain_learner(
            **LINEAR | settings | {"channel": {"length": 4, "vocab": None, "drop": drop}},
            teammate_prediction=10.0,
            through_channel=True,
            message_weight=0.0,
            explore_until=100,
        )
        while learner.progress < 1:
            learner.iterate()
            errors[drop] = learner.metrics()["aid/teammate_prediction"]
    assert errors[0.0] < 0.8 * errors[1.0]


def test_the_central_critic_learns_what_no_agent_sees_and_is_not_shipped():
    """Each seat is paid for where its own goal lies, which only its teammate sees."""
    explained, shipped = {}, []
    for central in (False, True):
        settings = {"size": 6, "gamma": 0.0, "num_envs": 32, "learning_rate": 0.01, "steps": 6000}
        learner = plain_learner(kind="silent", hidden=8, central_critic=central, **settings)
        env = learner.collector.env

        def paying(flat, env=env, transition=env.transition):
            obs, _, *endings = transition(flat)
            return obs, env.world.goals[..., 0] / 5.0, *endings

        env.transition = paying
        while learner.progress < 1:
            learner.iterate()
            explained[central] = learner.metrics()["explained_variance"]
        shipped.append(learner.weights().keys())
    assert explained[False] < 0.3 < 0.7 < explained[True]
    assert shipped[0] == shipped[1]


def test_random_search_returns_won_states_within_its_budget():
    wins, steps = random_search(configure("Forced-v0", size=4), 10_000, seed=0)
    assert len(wins) > 5
    assert 10_000 <= steps < 10_000 + 2048
    np.testing.assert_array_equal(wins[:, :4], wins[:, 4:])  # each agent is on its goal
    many, steps = random_search(configure("Forced-v0", size=2), 10**9, seed=0)
    assert len(many) >= 256
    assert steps < 10**5


def test_the_success_model_pays_for_steps_towards_a_win():
    settings = {"success_model": 0.5, "num_envs": 32, "learning_rate": 0.03, "steps": 10**6}
    learner = plain_learner(task="Corridor-v0", random_search=4000, recurrent=False, **settings)
    aid = learner.trainer.aids[0]
    for _ in range(30):
        learner.iterate()
    assert 0 < learner.metrics()["search_steps"] <= 4096
    with torch.no_grad():
        rollout, estimates = estimated(learner)
        paid = aid.rewards(rollout, estimates, 1.0)[rollout.valid[..., 0]][:, 0]
    before, after = (
        (states[..., 0, 0] - states[..., 0, 1]).abs()[rollout.valid[..., 0]]
        for states in (rollout.states[:-1], rollout.next_states)
    )
    assert paid.std(correction=0).item() == pytest.approx(0.5, rel=1e-3)
    assert np.corrcoef(paid, before - after)[0, 1] > 0.6


def test_the_success_model_does_nothing_until_it_has_seen_wins():
    plain, aided = (first_gradient(plain_learner(success_model=weight)) for weight in (0.0, 1.0))
    torch.testing.assert_close({name: aided[name] for name in plain}, plain)


def test_no_aid_takes_its_gradient_from_rounding():
    exact, rounded = tiny_learner(**EVERY_AID), tiny_learner(**EVERY_AID)
    with torch.no_grad():
        for parameter in rounded.trainer.trained:
            parameter *= 1 + 2e-7 * torch.randn_like(parameter)
    torch.testing.assert_close(first_gradient(rounded), first_gradient(exact), atol=1e-5, rtol=1e-3)


ALL = TEAM_SEARCH | {"curriculum_from": 3, "size": 5, "vision_range": 1, "rollout_steps": 12}
ALL |= {"max_steps": 30, "success_model": 0.1, "random_search": 30_000, "num_envs": 4}


@pytest.fixture(scope="module")
def with_every_aid():
    return first_gradient(tiny_learner(**ALL))


@pytest.mark.parametrize("aid", sorted(tiny_recipe(**ALL).aids.model_dump()))
def test_each_aid_changes_the_teams_gradient_beside_all_the_others(with_every_aid, aid):
    assert aid in tiny_recipe(**ALL).aids_used()
    off = type(getattr(tiny_recipe(**ALL).aids, aid))()
    without = first_gradient(tiny_learner(**ALL | {aid: off}))
    team = [name for name in without if name.startswith("networks")]
    assert not all(torch.allclose(with_every_aid[name], without[name]) for name in team)
