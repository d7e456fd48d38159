import numpy as np
import pytest
import torch

from gridcomm import Channel
from gridcomm.analysis import attribute, record
from gridcomm.analysis.gradients import integrated_gradients, neutral_baseline
from gridcomm.teams import find_team

# Frames (4), the flag, and two symbols of 2. The second symbol is never read.
OPTIONS = {"episodes": 20, "size": 30, "max_steps": 4, "channel": Channel(2, 2)}
WEIGHTS = np.random.default_rng(0).normal(size=(9, 5)).astype(np.float32)
WEIGHTS[7:] = 0


def team_with(policy):
    class Agent:
        def __init__(self, spec, seat, rng):
            self.inner, self.steps = find_team("random")(spec, seat, rng), 0

        def act(self, obs, first):
            self.steps += 1
            return self.inner.act(obs, first)

        def policy(self, obs):
            return policy(self, obs)

    return Agent


def linear(agent, obs):
    return obs @ torch.from_numpy(WEIGHTS)


def by_input(signed):
    """(rows, 9, moves) to the mean size for each named input."""
    symbols = signed[:, 5:].reshape(len(signed), 2, 2, -1).sum(axis=2)
    return np.abs(np.concatenate([signed[:, :5], symbols], axis=1)).mean(axis=0)


@pytest.fixture(scope="module")
def recording():
    return record("random", **OPTIONS)


@pytest.mark.parametrize("baseline", ["zero", "data"])
def test_a_linear_policy_gets_weight_times_input(recording, baseline):
    found = attribute(team_with(linear), recording, baseline)[1]
    obs = recording.observations[:, 1]
    expected = by_input((obs - obs.mean(axis=0) * (baseline == "data"))[..., None] * WEIGHTS)
    np.testing.assert_allclose(found.values, expected, rtol=1e-4, atol=1e-6)
    assert found.inputs[4:] == ["agent_0.received", "agent_0.message[0]", "agent_0.message[1]"]
    assert found.message_share == pytest.approx(expected[4:].sum() / expected.sum(), rel=1e-4)
    assert found.completeness_error < 1e-5


def test_a_policy_with_memory_is_attributed_as_it_stood_on_each_step(recording):
    found = attribute(team_with(lambda a, obs: linear(a, obs) * a.steps), recording, "zero")[0]
    signed = (recording.observations[:, 0] * recording.step[:, None])[..., None] * WEIGHTS
    np.testing.assert_allclose(found.values, by_input(signed), rtol=1e-4, atol=1e-6)


def test_the_neutral_baseline_levels_the_outputs_and_leaves_constant_inputs_alone():
    start, scale = np.ones((1, 9), np.float32), np.arange(9) > 0
    found = neutral_baseline(lambda obs: linear(None, obs), start, scale)
    assert np.ptp(found @ WEIGHTS) < 2e-3 < np.ptp(start @ WEIGHTS)
    assert found[0, 0] == 1
    np.testing.assert_array_equal(
        neutral_baseline(lambda obs: linear(None, obs), found, scale), found
    )


def test_the_neutral_baseline_of_a_softmax_is_uniform(recording):
    found = attribute(team_with(lambda a, obs: (linear(a, obs) / 8).softmax(1)), recording)[0]
    assert found.baseline_error < 1e-3
    assert found.completeness_error < 1e-3
    assert found.shares[-1] == 0 < found.shares[-2]


def test_a_neutral_input_is_found_for_a_shipped_team_whose_softmax_is_saturated():
    recording = record("forced-10-ldc", episodes=50)
    for found in attribute("forced-10-ldc", recording, episodes=2):
        assert found.baseline_error < 0.01
        assert found.completeness_error < 0.1


def test_a_product_is_split_evenly():
    found = integrated_gradients(lambda x: x[:, :1] * x[:, 1:], np.array([[2.0, 3]]), np.zeros(2))
    np.testing.assert_allclose(found.attributions.ravel(), [3, 3], rtol=1e-5)


def test_a_step_that_gradients_cannot_see_shows_as_completeness_error(recording):
    found = attribute(team_with(lambda a, obs: linear(a, obs).sign()), recording, "data")[0]
    assert (found.values.max(), found.completeness_error) == (0, 1)


def test_teams_that_cannot_be_attributed(recording):
    with pytest.raises(ValueError, match="no torch policy"):
        attribute("random", recording)
    with pytest.raises(ValueError, match="one output for each of stay"):
        attribute(team_with(lambda a, obs: obs[:, :3]), recording, "zero")
    with pytest.raises(ValueError, match="agent_0 raised RuntimeError"):
        attribute(team_with(lambda a, obs: linear(a, obs).detach()), recording)
