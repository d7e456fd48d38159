import numpy as np
import pytest
import torch

from gridcomm import Channel
from gridcomm.analysis import attribute, record
from gridcomm.analysis.attribution.gradients import integrated_gradients, neutral_baseline
from gridcomm.analysis.errors import NotApplicableError
from gridcomm.baselines import load_recipe
from gridcomm.baselines.algorithms.on_policy.team import NetworkTeam
from gridcomm.teams import find_team

pytestmark = pytest.mark.slow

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


@pytest.fixture(scope="module")
def one_step():
    """For paths that never converge, which take the longest."""
    return record("random", **OPTIONS | {"max_steps": 1})


@pytest.mark.parametrize("baseline", ["zero", "data"])
def test_a_linear_policy_gets_weight_times_input(recording, baseline):
    found = attribute(team_with(linear), recording, baseline)[1]
    obs = recording.observations[:, 1]
    expected = by_input((obs - obs.mean(axis=0) * (baseline == "data"))[..., None] * WEIGHTS)
    np.testing.assert_allclose(found.values, expected, rtol=1e-4, atol=1e-6)
    assert found.inputs[4:] == ["agent_0.received", "agent_0.message[0]", "agent_0.message[1]"]
    assert found.message_share == pytest.approx(expected[4:].sum() / expected.sum(), rel=1e-4)
    assert found.completeness_error < 1e-5


def test_a_smooth_policy_gets_captums_attributions():
    captum = pytest.importorskip("captum.attr")  # a development dependency only

    def policy(obs):
        return linear(None, obs.tanh()).softmax(1)

    inputs, baselines = np.random.default_rng(0).normal(size=(2, 6, 9)).astype(np.float32)
    ends, method = (
        (torch.tensor(inputs), torch.tensor(baselines)),
        captum.IntegratedGradients(policy),
    )
    theirs = torch.stack([method.attribute(*ends, move, n_steps=200) for move in range(5)], dim=-1)
    ours = integrated_gradients(policy, inputs, baselines).attributions
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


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
        assert found.completeness_error < 0.03


@pytest.mark.parametrize(
    "agent",
    [{"inputs": "thermometer", "gru": 8}, {"inputs": "raw", "reckoning": True, "trail": True}],
    ids=str,
)
def test_networks_converge_whatever_their_encoder_and_memory(agent):
    settings = {f"agent.{key}": value for key, value in agent.items()}
    recipe = load_recipe("hill-ldc", {"task": "Navigate-v0", "max_steps": 3, **settings})
    torch.manual_seed(0)
    networks = recipe.build_networks()
    for network in networks:
        torch.nn.init.normal_(network.policy.move_head.weight)
    team = NetworkTeam(recipe, networks.state_dict())
    for found in attribute(team, record(team, episodes=20), episodes=3):
        assert found.completeness_error < 0.03
        assert found.message_share > 0


def test_a_product_is_split_evenly():
    found = integrated_gradients(lambda x: x[:, :1] * x[:, 1:], np.array([[2.0, 3]]), np.zeros(2))
    np.testing.assert_allclose(found.attributions.ravel(), [3, 3], rtol=1e-5)


@pytest.mark.parametrize("slope", [10, 1e3, 1e5])
def test_a_steep_slope_is_resolved_wherever_it_lies(slope):
    def policy(x):
        return (slope * (x[:, :1] - 1)).sigmoid() + x[:, 1:] / 10

    inputs = np.random.default_rng(0).uniform(1.5, 9, (6, 2))
    found = integrated_gradients(policy, inputs, np.zeros(2))
    expected = np.stack([np.ones(6), inputs[:, 1] / 10], axis=1)
    assert abs(found.attributions[..., 0] - expected).sum() < 0.035 * expected.sum()


@pytest.mark.parametrize("seed", range(4))
def test_a_sum_of_kinked_terms_gives_each_input_the_change_in_its_own_term(seed):
    rng = np.random.default_rng(seed)
    slopes, kinks = torch.tensor(rng.normal(size=(2, 20, 3)), dtype=torch.float32)
    start, end = rng.normal(size=(2, 5, 3)).astype(np.float32)

    def terms(x):
        return (slopes * (5 * (x[:, None] - kinks)).clamp(-1, 1)).sum(1)

    found = integrated_gradients(lambda x: terms(x).sum(1, keepdim=True), end, start)
    expected = (terms(torch.tensor(end)) - terms(torch.tensor(start))).numpy()
    assert abs(found.attributions[..., 0] - expected).sum() < 0.03 * abs(expected).sum()
    assert found.completeness_error <= found.piecewise_error + 1e-6


def test_jumps_that_cancel_are_still_missed():
    def policy(x):
        return x[:, :1] + (x[:, 1:] > 0.3).float() - (x[:, 1:] > 0.6).float()

    found = integrated_gradients(policy, np.ones((1, 2)), np.zeros(2))
    assert (found.completeness_error, found.piecewise_error) == pytest.approx((0, 2), abs=1e-5)


def straight_through(agent, obs):
    soft = linear(agent, obs).softmax(1)
    return torch.eye(5)[soft.argmax(1)] + soft - soft.detach()


def hides_the_position(agent, obs):
    return linear(agent, torch.cat([obs[:, :2].detach(), obs[:, 2:]], dim=1))


def looks_up_a_table(agent, obs):
    """Only a whole number has an entry."""
    return linear(agent, obs) + torch.zeros(30, 5)[(obs[:, 0] + 1e3 * (obs[:, 0] % 1)).long()]


UNFIT = {
    "steps": (lambda a, obs: linear(a, obs).sign(), "has no gradient on the path from the data"),
    "detach": (lambda a, obs: linear(a, obs).detach(), "has no gradient"),
    "argmax": (lambda a, obs: torch.eye(5)[obs[:, :4].argmax(1)], "has no gradient"),
    "some steps": (lambda a, obs: linear(a, obs + 9 * (obs > 9)), "jumps"),
    "straight through": (straight_through, "jumps"),
    "half detached": (hides_the_position, "hides an input"),
    "table": (looks_up_a_table, "not with gradients on the path.*out of bounds"),
    "through numpy": (lambda a, obs: torch.tensor(obs.numpy() @ WEIGHTS), "requires grad"),
    "no derivative": (lambda a, obs: linear(a, obs // 2), "cannot be differentiated"),
    "not finite": (lambda a, obs: linear(a, (obs - obs).sqrt()), "non-finite"),
    "dropout": (lambda a, obs: torch.dropout(linear(a, obs), 0.5, True), "different outputs"),
    "array": (lambda a, obs: obs.numpy() @ WEIGHTS, "ndarray, not a torch tensor"),
    "three outputs": (lambda a, obs: obs[:, :3], r"each move, of shape \(20, 5\), got \(20, 3"),
}


@pytest.mark.parametrize("name", UNFIT)
def test_a_policy_that_gradients_cannot_explain_is_refused_with_the_cause(one_step, name):
    policy, cause = UNFIT[name]
    with pytest.raises(NotApplicableError, match=f"^agent_0's policy .*{cause}"):
        attribute(team_with(policy), one_step, "data")


@pytest.mark.parametrize("name", ["detach", "table", "not finite"])
def test_the_search_for_a_neutral_input_ends_in_the_same_refusal(one_step, name):
    with pytest.raises(NotApplicableError, match="agent_0's policy"):
        attribute(team_with(UNFIT[name][0]), one_step, episodes=2)


def test_a_jump_refuses_only_the_baseline_whose_paths_cross_it(one_step):
    team = team_with(lambda a, obs: linear(a, obs) + 50 * (obs[:, :4].sum(1, keepdim=True) > 1))
    assert attribute(team, one_step, "data")[0].completeness_error < 1e-4
    with pytest.raises(NotApplicableError, match="from the zero baseline"):
        attribute(team, one_step, "zero")


def test_a_choice_that_is_held_fixed_credits_the_input_that_was_chosen(recording):
    def pick(points, obs):
        chosen = obs[:, :2].argmax(1, keepdim=True).repeat(len(points) // len(obs), 1)
        return points[:, 2:4].gather(1, chosen).expand(-1, 5)

    class Holding(team_with(lambda a, obs: pick(obs, obs))):
        def policy_around(self, obs):
            return lambda points: pick(points, obs)

    obs = recording.observations[:, 0]
    chosen = np.eye(2)[obs[:, :2].argmax(1)]
    expected = np.zeros(7)
    expected[2:4] = (chosen * abs(obs - obs.mean(axis=0))[:, 2:4]).mean(axis=0)
    found = attribute(Holding, recording, "data")[0]
    np.testing.assert_allclose(found.values[:, 0], expected, rtol=1e-4)

    Holding.policy_around = lambda self, obs: lambda points: pick(points, -obs)
    with pytest.raises(NotApplicableError, match="differs from policy_around"):
        attribute(Holding, recording, "data")


@pytest.mark.parametrize(
    "policy",
    [lambda a, obs: linear(a, obs.mul_(2)) / 2, lambda a, obs: linear(a, obs).double()],
    ids=["in place", "float64"],
)
def test_ordinary_variants_of_a_policy_read_alike(recording, policy):
    expected = attribute(team_with(linear), recording, episodes=2)[0]
    with torch.no_grad():
        found = attribute(team_with(policy), recording, episodes=2)[0]
    np.testing.assert_allclose(found.values, expected.values, rtol=1e-4, atol=1e-6)


def test_a_policy_that_ignores_its_inputs_credits_none(recording):
    found = attribute(team_with(lambda a, obs: torch.full((len(obs), 5), 0.2)), recording)[0]
    assert (found.values.max(), found.completeness_error) == (0, 0)


def test_rounding_errors_do_not_refuse_a_policy_that_hardly_changes(recording):
    team = team_with(lambda a, obs: 0.2 + 1e-9 * linear(a, obs))
    found, expected = (attribute(each, recording, "data")[0] for each in (team, team_with(linear)))
    np.testing.assert_allclose(found.shares, expected.shares, atol=1e-5)


def test_agents_without_a_policy_of_the_observation_alone(recording):
    class Recurrent(team_with(linear)):
        def policy(self, obs, hidden):
            return obs + hidden

    for team in ("random", Recurrent):
        with pytest.raises(NotApplicableError, match="no torch policy"):
            attribute(team, recording)


def test_a_bug_in_a_policy_is_a_failure(recording):
    with pytest.raises(ValueError, match="agent_0 raised RuntimeError") as caught:
        attribute(team_with(lambda a, obs: obs @ torch.ones(2, 5)), recording)
    assert not isinstance(caught.value, NotApplicableError)


def test_a_flag_that_is_read_as_a_boolean_is_held_and_the_message_gets_the_credit():
    def policy(agent, obs):
        said = obs[:, -1:] * (obs[:, -2:-1] > 0) + (obs[:, -2:-1] > 0)
        return torch.softmax(said * torch.arange(5.0), dim=1)

    team = team_with(policy)
    recording = record(team, "Forced-v0", episodes=4, channel=Channel(length=1, vocab=None))
    found = attribute(team, recording, "data")[0]
    assert found.completeness_error < 0.01
    assert found.shares[found.inputs.index("agent_1.message[0]")] == 1


def test_a_move_of_whole_numbers_is_attributed_value_by_value():
    found = attribute("referential", record("referential", episodes=4), "data")[1]
    assert (len(found.moves), found.moves[13]) == (20, "attribute_1=3")
    assert found.message_share > 0.5  # the receiver sees nothing else but the step
