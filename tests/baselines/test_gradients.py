"""Back-propagation through time and through the channel."""

import itertools

import numpy as np
import pytest
import torch
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from gridcomm.baselines.algorithms.on_policy.estimates import by_seat
from tests.baselines.helpers import collect, gradients, plain_learner, watch

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("planted_tasks")]

NETWORK = "gridcomm.baselines.algorithms.on_policy.network"
THROUGH = {"through_channel": True, "message_weight": 0.0, "last_message": True}
FORCED = {"size": 4, "n_agents": 3, "max_steps": 5}
RIDDLE = {"task": "SwitchRiddle-v0", "num_envs": 32, "recurrent": False}
LOBBY = {"task": "Lobby-v0", "num_envs": 8}
EVERY_FAULT = {"noise": 0.3, "drop": 0.2, "delay": 1, "targeted": True, "gated": True}
CASES = {
    "perfect": (FORCED, {}),
    "shared weights": (FORCED | {"shared": True}, {"targeted": True}),
    "no memory": (FORCED | {"recurrent": False, "last_message": False}, {}),
    "noise": (FORCED, {"noise": 0.5}),
    "drop": (FORCED, {"drop": 0.4}),
    "delay": (FORCED, {"delay": 2}),
    "range": (FORCED, {"range": 2}),
    "window": (FORCED, {"window": 2}),
    "gates": (FORCED, {"gated": True}),
    "talk rounds": (FORCED | {"max_steps": 2}, {"talk_rounds": 2}),
    "every fault": (FORCED | {"shared": True}, EVERY_FAULT | {"window": 3}),
    "Switch Riddle": (RIDDLE, {}),
    "Switch Riddle, targeted": (RIDDLE, {"targeted": True}),
    "seats come and go": (LOBBY, {"delay": 1}),
    "seats come and go, every fault": (LOBBY, EVERY_FAULT | {"talk_rounds": 1}),
}


def learner_of(case, vocab, **more):
    settings, channel = CASES[case]
    channel = {"length": 2, "vocab": vocab} | channel
    return plain_learner(**THROUGH | settings | more, channel=channel)


def values_of(rollout, outputs):
    return by_seat([output.value for output in outputs], rollout)


def weighted(values, rollout):
    """A loss in which each step, row and seat counts differently."""
    weights = torch.randn(values.shape, generator=torch.Generator().manual_seed(1))
    return (values.double() * weights * rollout.valid).sum()


@pytest.mark.parametrize("form", [{"vocab": None}, {"vocab": 3, "dial_noise": 0.5}], ids=str)
@pytest.mark.parametrize("case", CASES)
def test_the_gradient_equals_a_finite_difference_of_whole_rollouts(case, form):
    """The engine plays each changed rollout again, with its own draws. Only the messages change."""
    learner = learner_of(case, **form)
    weights = [network.policy.message.weight for network in learner.trainer.networks]
    start = parameters_to_vector(weights).detach()

    def loss(change):
        vector_to_parameters(start + change, weights)
        learner.collector.restart(0)
        rollout, outputs = collect(learner)
        return weighted(values_of(rollout, outputs), rollout)

    gradient = parameters_to_vector(torch.autograd.grad(loss(0), weights))
    assert gradient.norm() > 0.1
    for direction in (gradient, torch.randn_like(gradient)):
        step = 1e-3 * direction / direction.norm()
        with torch.no_grad():
            slope = (loss(step) - loss(-step)) / 2
        assert abs(gradient @ step - slope) < 1e-5 * gradient.norm()


def plain_values(learner, rollout, steps):
    """Symbols and gates as a differentiable model, one agent and one message at a time."""
    layout, networks = learner.collector.env.layout, learner.trainer.networks
    channel, n = layout.channel, layout.n_agents
    values, vocab = torch.zeros(rollout.valid.shape), channel.vocab
    for row in range(3):
        states, said = {}, {}
        for (t, step), seat in itertools.product(enumerate(steps), range(n)):
            if not rollout.valid[t, row, seat]:
                continue
            network, others = networks[seat % len(networks)], [*range(seat), *range(seat + 1, n)]
            obs, policy = rollout.obs[t, row, seat], network.policy
            slots, inbox = obs[layout.inbox].view(n - 1, -1), []
            for slot, (came, heard) in enumerate(zip(slots[:, 0], slots[:, 1:], strict=True)):
                is_open = step.links is None or step.links[row, seat, slot]
                if step.ticks[row] > channel.delay and is_open:
                    who = others[slot] if step.senders is None else step.senders[row, seat, slot]
                    to = seat - (seat > who) if channel.targeted and who != seat else 0
                    message, sent = (part[to] for part in said[t - 1 - channel.delay, who])
                    if came:  # noise turns each symbol by a number of places
                        turns = heard.view(-1, vocab).argmax(1) - message.argmax(1)
                        heard = torch.cat(list(map(torch.roll, message, turns.tolist())))
                    elif not sent:
                        heard = (1 - channel.drop) * message.flatten()
                inbox.append(heard)
            inputs = [network.encoder(obs[None, layout.frames])[0]]
            if policy.reads_seat:
                inputs.append(torch.eye(n)[seat])
            if step.first[row, seat]:
                states[seat], last = policy.initial_state(1), torch.zeros(policy.n_messages, 6)
            else:
                last = said[t - 1, seat][0]
            if policy.options.last_message:
                inputs.append(last.flatten())
            output = policy(torch.cat(inputs)[None], torch.stack(inbox)[None], None, states[seat])
            states[seat], values[t, row, seat] = output.state, output.value[0]

            outbox = torch.tensor(step.flat[row, seat, 1:]).view(policy.n_messages, -1)
            soft = output.message.view(policy.n_messages, -1, vocab).softmax(2)
            message = torch.eye(vocab)[outbox[:, :2].long()] + (soft - soft.detach())
            sent = outbox[:, 2].float() if channel.gated else torch.ones(len(outbox))
            if channel.gated:
                chance = output.gate.view(-1).sigmoid()
                message = message * (sent + (chance - chance.detach()))[:, None, None]
            said[t, seat] = message, sent
    return values


@pytest.mark.parametrize("case", CASES)
def test_the_straight_through_gradient_equals_that_of_a_plain_model(case):
    learner = learner_of(case, vocab=3, num_envs=3, rollout_steps=12)
    steps = watch(learner)
    rollout, outputs = collect(learner)
    ours, plain = values_of(rollout, outputs), plain_values(learner, rollout, steps)
    torch.testing.assert_close(ours * rollout.valid, plain)
    found, expected = (gradients(learner, weighted(each, rollout)) for each in (ours, plain))
    assert any(expected[name].any() for name in expected if "message" in name)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def reach(learner, value):
    """(T, B, n) bool: the steps whose hidden layer `value` has a gradient to."""
    [network] = learner.trainer.networks
    taps = [seen["tap"] for seen in network.policy.seen if seen["tap"].requires_grad]
    found = torch.autograd.grad(value, taps, retain_graph=True, materialize_grads=True)
    return torch.stack(found).any(2).view(len(taps), learner.training.num_envs, -1).numpy()


@pytest.mark.parametrize("through", [True, False])
def test_a_gradient_crosses_any_number_of_messages_if_the_aid_is_on(through):
    learner = plain_learner(
        **THROUGH | {"through_channel": through, "last_message": False},
        recurrent=False,
        shared=True,
    )
    reached = reach(learner, values_of(*collect(learner))[7, 0, 0])
    to_and_fro = [[t, 0, (7 - t) % 2] for t in range(8)]
    assert np.argwhere(reached).tolist() == (to_and_fro if through else to_and_fro[-1:])


@pytest.mark.parametrize("channel", [None, {"delay": 1, "gated": True}], ids=["silent", "talking"])
def test_no_gradient_crosses_to_another_episode_or_to_a_seats_earlier_occupant(
    channel, monkeypatch
):
    monkeypatch.setattr(f"{NETWORK}._PARTS", 1)  # no row is skipped, so the taps line up
    learner = plain_learner(**THROUGH | LOBBY, shared=True, channel=channel, rollout_steps=12)
    steps = watch(learner)
    rollout, outputs = collect(learner)
    values, newcomers = values_of(rollout, outputs), 0
    for t, row, seat in rollout.valid[:, :2].nonzero().tolist():
        reached = np.argwhere(reach(learner, values[t, row, seat])).tolist()
        arrived = max(u for u in range(t + 1) if steps[u].first[row, seat])
        stay = [[u, row, seat] for u in range(arrived, t + 1)]
        newcomers += steps[arrived].ticks[row] > 0
        if channel is None or arrived == t:
            assert reached == stay
        for u, other_row, other in reached:
            assert other_row == row
            assert u >= t - steps[t].ticks[row]
            assert steps[u].active[row, other]
    assert newcomers > 5


def test_skipping_inactive_seats_changes_no_value_and_no_gradient(monkeypatch):
    found, rows = [], []
    for parts in (1, 8):
        monkeypatch.setattr(f"{NETWORK}._PARTS", parts)
        learner = learner_of("seats come and go", None, shared=True, task="TrafficJunction-Easy-v0")
        rollout, outputs = learner.collector.collect(None)
        values = values_of(rollout, outputs) * rollout.valid
        found.append((values, gradients(learner, weighted(values, rollout))))
        rows.append(sum(len(seen["tap"]) for seen in learner.trainer.networks[0].policy.seen))
    torch.testing.assert_close(*found)
    assert rows[1] < rows[0]


def test_a_gradient_stops_at_the_rollouts_start_and_the_state_does_not():
    whole, halves = (learner_of("delay", None, max_steps=20, rollout_steps=n) for n in (8, 4))
    expected = values_of(*whole.collector.collect(None))
    first = values_of(*halves.collector.collect(None))
    first.sum().backward()  # which frees its graph
    second = values_of(*halves.collector.collect(None))
    second.sum().backward()
    torch.testing.assert_close(torch.cat([first, second]), expected)


def test_dials_listener_reads_the_soft_form_of_what_the_engine_delivered():
    learner = learner_of("every fault", 3, dial_noise=2.0)
    rollout, _ = collect(learner)
    soft = torch.stack([step.inputs.inbox for step in rollout.tape.decisions[0]]).reshape(-1, 2, 3)
    slots = rollout.obs[:-1, ..., learner.collector.env.layout.inbox].reshape(-1, 7)
    came, hard = slots[:, 0] > 0, slots[:, 1:].view(-1, 2, 3)
    assert 0 < came.sum() < len(came)
    assert not soft[~came].any()
    assert soft[came].amax(2).mean() < 0.9
    assert torch.equal(soft[came].argmax(2), hard[came].argmax(2))


def test_a_closed_gate_gets_no_credit_from_a_listener_out_of_range():
    found = {}
    for reach in (0, 100):
        channel = {"length": 2, "vocab": 3, "gated": True, "range": reach}
        learner = plain_learner(**THROUGH | {"last_message": False}, size=30, channel=channel)
        for network in learner.trainer.networks:
            torch.nn.init.zeros_(network.policy.gate.weight)
            torch.nn.init.constant_(network.policy.gate.bias, -8)
        rollout, outputs = collect(learner)
        loss = weighted(values_of(rollout, outputs), rollout)
        found[reach] = gradients(learner, loss)["networks.0.policy.gate.bias"]
    assert found[0] == 0 != found[100]
