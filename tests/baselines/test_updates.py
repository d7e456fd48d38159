"""Advantages, replay and the PPO update."""

import copy
import itertools

import numpy as np
import pytest
import torch
from torch.distributions import Bernoulli, Categorical, Normal, kl_divergence

from gridcomm.baselines.algorithms.on_policy import losses
from gridcomm.baselines.algorithms.on_policy.estimates import by_seat
from tests.baselines.helpers import collect, gradients, plain_learner, replayed, watch

pytestmark = pytest.mark.usefixtures("planted_tasks")

SHORT = {"size": 3, "n_agents": 3, "max_steps": 3}
FAULTS = {"length": 2, "vocab": 3, "noise": 0.2, "drop": 0.2, "delay": 1, "targeted": True}
THROUGH = {"through_channel": True, "last_message": True, "last_move": True}
VARIANTS = {
    "one batch": SHORT | {"recurrent": False},
    "through time": SHORT | {"shared": True},
    "through the channel": SHORT | THROUGH | {"channel": FAULTS | {"gated": True}},
    "gates": SHORT | THROUGH | {"channel": FAULTS | {"gated": True}, "message_weight": 0.0},
    "temperature": SHORT | THROUGH | {"channel": FAULTS, "temperature": 0.5, "clock": True},
    "sampled reals": SHORT | THROUGH | {"channel": FAULTS | {"vocab": None}},
    "dial": SHORT | {"kind": "dial", "hidden": 8, "gru": 4, "channel": FAULTS},
    "intention": SHORT | THROUGH | {"kind": "intention", "hidden": 8, "gru": 4},
    "lstm": SHORT | {"kind": "tests.baselines.policies:Noisy", "memory": "LSTMCell"},
    "lobby": THROUGH | {"task": "Lobby-v0", "shared": True, "channel.talk_rounds": 1},
    "spread": THROUGH | {"task": "Spread-v0", "max_steps": 5},
    "motley": THROUGH | {"task": "Motley-v0"},
    "masked": {"task": "MaskedPair-v0", "shared": True},
}


@pytest.mark.parametrize(
    "settings",
    [
        {"task": "Lobby-v0", "channel": {"talk_rounds": 1, "gated": True, "cost": 0.1}},
        {"task": "Lobby-v0", "returns": "team"},
        {"task": "Lobby-v0", "bootstrap_timeouts": False, "channel.talk_rounds": 2},
        {"task": "Lobby-v0", "rollout_steps": "episode"},
        {"size": 2, "max_steps": 3, "options.shaping": 0.5},
        {"size": 2, "max_steps": 3, "gae_lambda": 0.0, "central_critic": True},
    ],
    ids=str,
)
def test_advantages_equal_a_plain_sum_over_each_occupants_steps(settings):
    fixed = {"gamma": 0.8, "gae_lambda": 0.7, "num_envs": 16, "rollout_steps": 14}
    learner = plain_learner(**fixed | settings, normalise_advantages=False)
    steps, training, trainer = watch(learner), learner.training, learner.trainer
    with torch.no_grad():
        rollout, outputs = collect(learner)
        estimates = trainer.estimate(rollout, outputs)
    targets, values = (
        trainer.targets(rollout, estimates)[0],
        torch.cat([estimates.values, rollout.last_values]),
    )
    values = (trainer.critic(rollout).detach() if trainer.critic else values).numpy()

    def advantage(start, row, seat):
        total, weight = 0, 1
        for t, step in enumerate(steps[start:], start):
            reward = (
                step.rewards[row].mean() if training.returns == "team" else step.rewards[row, seat]
            )
            gamma, trace = (1, 1) if step.talking[row] else (0.8, training.gae_lambda)
            final = step.terminated[row] or not step.stays[row, seat]
            final |= step.truncated[row] and not training.bootstrap_timeouts
            following = 0 if final else gamma * values[t + 1, row, seat]
            total += weight * (reward + following - values[t, row, seat])
            weight *= gamma * trace
            if final or step.truncated[row]:
                break
        return total

    valid = np.array([step.active & ~step.over[:, None] for step in steps])
    np.testing.assert_array_equal(rollout.valid, valid)
    expected = [advantage(*index) for index in np.argwhere(valid)]
    np.testing.assert_allclose(targets.advantages[valid], expected, atol=1e-4)
    np.testing.assert_allclose(targets.returns[valid], expected + values[:-1][valid], atol=1e-4)
    assert any(step.terminated.any() for step in steps)

    timeouts = np.argwhere([step.truncated & ~step.over for step in steps])
    assert len(timeouts)
    for t, row in timeouts:
        if training.bootstrap_timeouts and steps[t].stays[row].any():
            np.testing.assert_array_equal(rollout.obs[t + 1, row], steps[t].next_obs[row])
    assert learner.collector.steps == sum((~s.over & ~s.talking).sum() for s in steps)


def test_the_last_value_of_a_rollout_is_the_first_of_the_next():
    learner = plain_learner(**SHORT | THROUGH, rollout_steps=5)
    (before, _), (rollout, outputs) = collect(learner), collect(learner)
    values = by_seat([output.value for output in outputs], rollout)
    torch.testing.assert_close(before.last_values, values[:1].detach())


def test_scaling_the_values_changes_no_advantage():
    learner = plain_learner(task="Spread-v0", normalise_values=True, normalise_advantages=False)
    trainer = learner.trainer
    trainer.value_scale.fill_(1)
    with torch.no_grad():
        rollout, outputs = collect(learner)
        estimates = trainer.estimate(rollout, outputs)
    plain, _ = trainer.targets(rollout, estimates)
    scale = trainer.value_scale.item()
    rollout.last_values /= scale
    scaled, _ = trainer.targets(rollout, estimates._replace(values=estimates.values / scale))
    assert 1 < scale < trainer.value_scale
    torch.testing.assert_close(scaled.advantages, plain.advantages)
    torch.testing.assert_close(scaled.returns * trainer.value_scale, plain.returns * scale)


@pytest.mark.parametrize(
    ("mode", "sizes"), [(True, [1, 1, 1]), ("running", [1, 0.1 / (0.95 + 0.05 * 0.01) ** 0.5, 1])]
)
def test_running_advantages_shrink_a_quiet_rollout_and_never_enlarge_a_loud_one(mode, sizes):
    learner = plain_learner(gamma=0.0, bootstrap_timeouts=False, normalise_advantages=mode)
    with torch.no_grad():
        rollout, outputs = collect(learner)
        estimates = learner.trainer.estimate(rollout, outputs)
    estimates.values.zero_()
    for reward, size in zip([1.0, 0.1, 10.0], sizes, strict=True):
        rollout.rewards = torch.tensor([reward, -reward]).expand_as(rollout.rewards)
        advantages = learner.trainer.targets(rollout, estimates)[0].advantages
        torch.testing.assert_close(advantages, rollout.rewards * size / reward)


@pytest.mark.parametrize("name", VARIANTS)
def test_a_replay_gives_the_outputs_and_the_gradient_of_the_collection(name):
    learner = plain_learner(**VARIANTS[name])
    trainer = learner.trainer
    collect(learner)  # so that states and messages are under way
    rollout, outputs = collect(learner)
    played, again = (trainer.estimate(rollout, o) for o in (outputs, replayed(trainer, rollout)))
    torch.testing.assert_close(again, played)
    targets, _ = trainer.targets(rollout, played)
    found = [gradients(learner, trainer.loss(rollout, e, targets, 1)[0]) for e in (again, played)]
    torch.testing.assert_close(*found)

    part, outputs = trainer.replayer.replay(rollout, slice(1, 3))
    for ours, whole in zip(trainer.estimate(part, outputs), played, strict=True):
        if torch.is_tensor(whole):  # an inactive seat may be skipped in one batch and not the other
            torch.testing.assert_close(ours[part.valid], whole[:, 1:3][part.valid])


@pytest.mark.parametrize("form", [{}, {"channel.vocab": None}, {"dial_noise": 1.0}], ids=str)
def test_later_epochs_replay_the_values_that_were_delivered(form):
    learner = plain_learner(**THROUGH | form, shared=True, epochs=3, learning_rate=0.1)
    policy = learner.trainer.networks[0].policy
    policy.seen.clear()
    before = policy.message.weight.clone()
    learner.iterate()
    inboxes = torch.stack([seen["inbox"] for seen in policy.seen])
    assert (policy.message.weight - before).abs().max() > 0.1
    assert inboxes[:8].any()
    assert torch.equal(inboxes[9:], inboxes[:8].repeat(2, 1, 1, 1))  # step 8 gave the last values


def test_minibatches_show_each_row_once_an_epoch(monkeypatch):
    learner = plain_learner(**SHORT, num_envs=6, epochs=2, minibatches=3)
    loss, shown = learner.trainer.loss, []

    def noting(part, estimates, targets, exploring):
        shown.append((part.obs, estimates.move_log_probs, targets.move_log_probs))
        return loss(part, estimates, targets, exploring)

    monkeypatch.setattr(learner.trainer, "loss", noting)
    monkeypatch.setattr(learner.trainer, "step", lambda *_: None)
    learner.iterate()
    obs, new, old = (torch.cat(parts, 1) for parts in zip(*shown, strict=True))
    assert len(shown) == 6
    assert torch.equal(obs, learner.last.rollout.obs.repeat(1, 2, 1, 1))
    torch.testing.assert_close(new, old)


def test_clipped_surrogate_by_hand():
    ratios, advantages = torch.tensor([1.5, 1.5, 0.5, 0.5]), torch.tensor([2.0, -2, 2, -2])
    found = losses.clipped_surrogate(ratios.log(), advantages, clip=0.2)
    assert found.tolist() == pytest.approx([-2.4, 3, -1, 1.6])


def test_masked_mean_divides_by_what_it_keeps():
    values = torch.tensor([[1.0, 100, 3], [5, 100, 7]])
    assert losses.masked_mean(values, values < 100) == 4


def test_the_ppo_loss_by_hand_after_the_weights_have_moved():
    learner = plain_learner(task="Lobby-v0", shared=True, epochs=2, channel__talk_rounds=1)
    trainer, steps = learner.trainer, watch(learner)
    with torch.no_grad():
        rollout, [old] = collect(learner)
        targets, _ = trainer.targets(rollout, trainer.estimate(rollout, [old]))
        for parameter in learner.trainer.trained:
            parameter += 0.1 * torch.randn_like(parameter)
        [new] = replayed(trainer, rollout)
        loss, _ = trainer.loss(rollout, trainer.estimate(rollout, [new]), targets, 0.5)

    actions = torch.tensor(np.array([step.flat for step in steps])).flatten(0, 2)
    advantage, valid = targets.advantages.flatten(), rollout.valid.flatten()
    moving = (rollout.valid & ~rollout.talking).flatten()
    assert advantage[valid].mean() == pytest.approx(0, abs=1e-5)
    assert advantage[valid].std(correction=0) == pytest.approx(1, abs=1e-4)

    def surrogate(part, taken):
        now, then = (
            Categorical(logits=getattr(output, part).view(*taken.shape, -1)).log_prob(taken).sum(1)
            for output in (new, old)
        )
        ratio = (now - then).exp()
        assert (ratio > 1.2).any()
        return torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage)

    expected = (
        -surrogate("move", actions[:, :1])[moving].mean()
        - 0.1 * surrogate("message", actions[:, 1:])[valid].mean()
        + 0.5 * (new.value - targets.returns.flatten())[valid].square().mean()
        - 0.5 * 0.01 * Categorical(logits=new.move).entropy()[moving].mean()
    )
    torch.testing.assert_close(loss, expected)


def test_the_clip_holds_many_epochs_near_the_policy_that_played(monkeypatch):
    kl = {}
    for clip in (0.02, 100):
        monkeypatch.setattr("gridcomm.baselines.algorithms.on_policy.trainer._CLIP", clip)
        learner = plain_learner(**SHORT, recurrent=False, epochs=20, learning_rate=0.01)
        learner.iterate()
        kl[clip] = learner.metrics()["kl"]
    assert kl[0.02] < kl[100] / 5


@pytest.mark.parametrize("more", [{}, {"epochs": 3, "minibatches": 2}], ids=str)
@pytest.mark.parametrize("task", ["Forced-v0", "Spread-v0"])
def test_kl_is_from_the_policy_before_the_update_to_that_after(task, more):
    learner = plain_learner(
        task=task, shared=True, max_steps=5, learning_rate=0.02, inputs="raw", **more
    )
    [new] = learner.trainer.networks
    old = copy.deepcopy(new)
    learner.iterate()
    rollout = learner.last.rollout
    frames = new.encoder(rollout.obs[:-1][rollout.valid][:, new.layout.frames])

    def moves(network):
        output = network.policy.move(frames).double()
        if task == "Forced-v0":
            return Categorical(logits=output)
        return torch.distributions.Independent(Normal(output, network.moves.log_std.exp()), 1)

    expected = kl_divergence(moves(old), moves(new)).mean().item()
    assert expected > 1e-5
    assert learner.metrics()["kl"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("returns", ["own", "team"])
def test_a_gate_trained_through_the_channel_trades_its_entropy_for_its_cost(returns):
    """Nobody listens, so a gate follows its entropy and its cost in the seats' summed returns."""
    channel = {"gated": True, "cost": 0.3}
    settings = {"through_channel": True, "message_weight": 0.0, "normalise_advantages": False}
    settings |= {"entropy_weight": 0.2}
    learner = plain_learner(**SHORT | settings, channel=channel, returns=returns, shared=True)
    trainer, [network] = learner.trainer, learner.trainer.networks
    torch.nn.init.zeros_(network.policy.cell.weight)
    rollout, [output] = collect(learner)
    estimates = trainer.estimate(rollout, [output])
    loss, _ = trainer.loss(rollout, estimates, trainer.targets(rollout, estimates)[0], 0.25)
    gates = Bernoulli(logits=output.gate[rollout.valid.flatten()])
    cost = 0.3 * -(1 - gates.probs).log().mean() * (3 if returns == "own" else 1)
    found, expected = (
        gradients(learner, each)["networks.0.policy.gate.weight"]
        for each in (loss, 0.75 * cost - 0.25 * 0.2 * gates.entropy().mean())
    )
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize("task", ["Masked-v0", "MaskedPair-v0"])
def test_a_masked_move_is_never_sampled_and_has_no_entropy(task):
    learner = plain_learner(task=task, shared=True)  # the game itself refuses a masked move
    torch.nn.init.zeros_(learner.trainer.networks[0].policy.move.weight)
    torch.nn.init.zeros_(learner.trainer.networks[0].policy.move.bias)
    learner.iterate()
    metrics = learner.metrics()
    assert metrics["entropy"] == pytest.approx((1 + ("Pair" in task)) * np.log(2))
    assert 0 < metrics["kl"] < 0.01


def test_seats_with_other_spaces_have_their_own_weights_and_distributions():
    learner = plain_learner(task="Motley-v0", shared=True, num_envs=16)
    steps = watch(learner)
    rollout, outputs = collect(learner)
    flat = torch.tensor(np.array([step.flat for step in steps])).flatten(0, 1).float()
    one, pair, reals = (output.move for output in outputs)
    drawn = torch.from_numpy(rollout.tape.moves(2))
    torch.testing.assert_close(flat[:, 2, :3], 1.5 + drawn.clamp(-1, 1) / 2)  # Box(1, 2)
    assert (drawn - reals).std().item() == pytest.approx(0.6, abs=0.07)
    expected = [
        Categorical(logits=one).log_prob(flat[:, 0, 0]),
        Categorical(logits=pair.view(-1, 2, 3)).log_prob(flat[:, 1, :2]).sum(1),
        Normal(reals, 0.6).log_prob(drawn).sum(1),
    ]
    found = learner.trainer.estimate(rollout, outputs).move_log_probs
    torch.testing.assert_close(found.flatten(0, 1), torch.stack(expected, 1))
    assert {*map(tuple, flat[:, 1, :2].tolist())} == {*itertools.product(range(3), repeat=2)}


def test_continuous_moves_learn_a_planted_best_force():
    settings = {"num_envs": 32, "rollout_steps": 4, "gamma": 0.0, "learning_rate": 0.02}
    learner = plain_learner(
        task="Spread-v0", kind="silent", hidden=8, shared=True, steps=8000, **settings
    )
    env, best, errors = learner.collector.env, [0.2, 0.9, 0.5, 0.7], []
    transition = env.transition

    def paying(flat):
        obs, _, *endings = transition(flat)
        errors.append(abs(flat - best).mean(2))
        return obs, -errors[-1], *endings

    env.transition = paying
    while learner.progress < 1:
        learner.iterate()
    assert np.mean(errors[-4:]) < 0.6 * np.mean(errors[:4])
    assert (learner.trainer.networks[0].moves.log_std.exp() < 0.55).all()
