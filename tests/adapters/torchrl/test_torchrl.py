import copy

import numpy as np
import pytest
import torch
from tensordict.nn import TensorDictModule, TensorDictSequential
from torch import nn
from torchrl import envs
from torchrl.collectors import Collector
from torchrl.data import Composite, Unbounded
from torchrl.modules import MultiAgentMLP, ProbabilisticActor

import gridcomm
from gridcomm import Channel
from gridcomm.engine.tasks import BUILT_IN
from gridcomm.teams import spec_of

OBS, ACTION, LOGITS = (("agents", name) for name in ("observation", "action", "logits"))
MEMORY = ("agents", "memory")
SMALL = {"size": 3, "max_steps": 4, "channel": Channel(1, 3)}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def small(task="Forced-v0", rows=4, **options):
    usual = SMALL if task == "Forced-v0" else {"channel": Channel(1, 3)}
    return gridcomm.torchrl_env(task, rows, flat_action=True, seed=0, **usual | options)


@pytest.mark.parametrize("task", sorted(BUILT_IN))
def test_torchrls_checker_passes_every_task(task):
    envs.check_env_specs(gridcomm.torchrl_env(task, 3), seed=0)


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("task", ["Forced-v0", "Spread-v0"])
@pytest.mark.parametrize("channel", [None, Channel(2, None), Channel(2, 3, gated=True)])
def test_torchrls_checker_passes_every_kind_of_action(task, channel, flat):
    env = gridcomm.torchrl_env(task, flat_action=flat, channel=channel, max_steps=2)
    envs.check_env_specs(env, seed=0, break_when_any_done=False)


@pytest.mark.parametrize("common", [False, True])
def test_a_collector_gets_the_engines_own_episodes(common):
    options = {"size": 2, "max_steps": 5, "shaping": 0.1, "channel": Channel(2, 3)}
    env = gridcomm.torchrl_env("Forced-v0", 16, seed=3, common_reward=common, **options)
    [frames] = Collector(env, None, frames_per_batch=16 * 12, total_frames=16 * 12)
    batch = gridcomm.make_batch("Forced-v0", 16, **options)
    obs, _ = batch.reset(3)
    for frame in frames.unbind(1):
        np.testing.assert_equal(frame[OBS].numpy(), obs)
        np.testing.assert_equal(frame["state"].numpy(), batch.state())
        obs, rewards, terminated, truncated, info = batch.step(frame[ACTION].numpy())
        after = frame["next"].numpy()
        np.testing.assert_equal(after["agents"]["observation"], info["final_obs"])
        expected = rewards.mean(1, keepdims=True).repeat(2, 1) if common else rewards
        assert after["agents"]["reward"][..., 0] == pytest.approx(expected)
        ends = [after[key][:, 0] for key in ("terminated", "truncated", "is_success")]
        np.testing.assert_equal(ends, [terminated, truncated, info["is_success"]])
    assert frames["next", "terminated"].any()
    assert frames["next", "truncated"].any()
    drawn = frames[ACTION].flatten(0, -2).T
    assert [column.unique().tolist() for column in drawn] == [[0, 1, 2, 3, 4], *[[0, 1, 2]] * 2]


def test_rows_that_are_done_wait_for_the_others():
    env = small(rows=128, size=2, max_steps=20)
    after = env.rollout(30, break_when_any_done=False, break_when_all_done=True)["next"]
    done = after["done"][..., 0]
    assert done[:, -1].all()
    assert done[:, -2].any()
    assert done[:, 1:][done[:, :-1]].all()
    assert after["is_success"][:, -1].any()

    data = env.step_mdp(env.rand_step(env.reset()))
    over, before = data["done"][:, 0].clone(), data[OBS].clone()
    after = env.rand_step(data.set("_step", ~over))["next"]
    assert over.any()
    assert (after["agents", "reward"][:, 0, 0] == 0).tolist() == over.tolist()
    assert (after[OBS] == before)[over].all()
    with pytest.raises(ValueError, match="an episode has ended"):
        env.rand_step(env.fake_tensordict())


def test_a_bad_action_changes_nothing():
    env = small()
    data = env.reset().set(ACTION, torch.full((4, 2), 15))
    with pytest.raises(ValueError, match="from 0 to 14, got 15"):
        env.step(data)
    assert not env.batch.steps.any()


def sampler(*modules):
    return ProbabilisticActor(
        TensorDictSequential(*modules),
        in_keys={"logits": LOGITS},
        out_keys=[ACTION],
        distribution_class=torch.distributions.Categorical,
        return_log_prob=True,
    )


def mlp(env, centralized=False):
    shape = env.layout.observation_width, env.flat.size, env.config.n_agents
    network = MultiAgentMLP(*shape, centralized=centralized, share_params=False, num_cells=[16])
    return sampler(TensorDictModule(network, [OBS], [LOGITS]))


class Recurrent(nn.Module):
    """It relies on the environment to clear its memory, and reads `is_init` too."""

    def __init__(self, env, pooled):
        super().__init__()
        self.read, self.pooled = nn.Linear(env.layout.observation_width, env.flat.size), pooled

    def forward(self, obs, memory, is_init):
        logits = (5 * self.read(obs) + 3 * memory.roll(1, -1) + is_init[..., None]).sin()
        return logits, logits.mean(-2, keepdim=True).expand_as(logits) if self.pooled else logits


def recurrent(env, *transforms, pooled=False, **primer):
    shape = (*env.batch_size, env.config.n_agents)
    memory = Composite(memory=Unbounded((*shape, env.flat.size)), shape=shape)
    primer = envs.TensorDictPrimer(Composite(agents=memory, shape=env.batch_size), **primer)
    module = TensorDictModule(
        Recurrent(env, pooled), [OBS, MEMORY, "is_init"], [LOGITS, ("next", *MEMORY)]
    )
    compose = envs.Compose(envs.InitTracker(), primer, *transforms)
    return sampler(module), envs.TransformedEnv(env, compose)


def assert_seats_act_as_in_training(team, policy, env, steps=10):
    """Seats that are fed a bare batch choose what the policy does in its own environment."""
    env.set_seed(5)
    with envs.set_exploration_type(envs.ExplorationType.DETERMINISTIC), torch.no_grad():
        chosen = env.rollout(steps, policy, break_when_any_done=False)[ACTION].numpy()
    assert len(np.unique(chosen)) > 1
    batch, rng = gridcomm.make_batch(team.config, len(chosen)), np.random.default_rng(0)
    agents = [team.greedy()(spec_of(team.config), seat, rng) for seat in range(batch.n_agents)]
    obs, _ = batch.reset(5)
    for step in range(steps):
        expected = team.flat.decode(chosen[:, step], obs.shape[:2])
        for seat, agent in enumerate(agents):
            action = batch.layout.flatten(
                agent.act(obs[:, seat], batch.first[:, seat]), (len(obs),)
            )
            np.testing.assert_allclose(action, expected[:, seat], atol=1e-5)
        obs = batch.step_flat(expected)[0]


def test_each_seat_plays_its_own_weights():
    env = small(n_agents=3)
    policy = mlp(env)
    assert_seats_act_as_in_training(gridcomm.torchrl_team(policy, env), policy, env)


@pytest.mark.parametrize("task", ["Forced-v0", "TrafficJunction-Easy-v0"])
def test_memory_and_normalization_are_repeated(task):
    policy, env = recurrent(
        small(task, max_steps=14 if "Traffic" in task else 4),
        envs.ObservationNorm(1.0, 2.0, in_keys=[OBS, "state"]),
        envs.RewardScaling(0.0, 2.0, in_keys=[("agents", "reward")]),
        envs.StepCounter(),
    )
    assert_seats_act_as_in_training(gridcomm.torchrl_team(policy, env), policy, env, steps=14)


@pytest.mark.parametrize("channel", [Channel(2, 3), Channel(2, None)])
def test_actions_that_are_not_flat_reach_the_engine(channel):
    env = gridcomm.torchrl_env("Forced-v0", channel=channel)
    action = env.layout.pack(move=3, message=[1, 0])
    parts = action if env.layout.mixed else {None: action}

    def constant(obs):
        given = [torch.tensor(part) for part in parts.values()]
        return tuple(part.expand(*obs.shape[:2], *part.shape) for part in given)

    keys = [(*ACTION, key) if key else ACTION for key in parts]
    team = gridcomm.torchrl_team(TensorDictModule(constant, [OBS], keys), env)
    obs = np.zeros((1, env.layout.observation_width), np.float32)
    played = team(spec_of(env.config), 1, np.random.default_rng(0)).act(obs, np.ones(1, bool))
    assert env.layout.flatten(played, (1,)).tolist() == [[3, 1, 0]]


def test_a_team_is_a_copy_whose_samples_follow_the_evaluations_seed():
    env = small(shaping=0.1)
    policy = mlp(env)
    team, state = gridcomm.torchrl_team(policy, env), torch.get_rng_state()
    report = gridcomm.evaluate(team, episodes=40).to_dict()
    assert (torch.get_rng_state() == state).all()
    assert report["greedy"] is not None
    for weight in policy.parameters():
        weight.data.normal_()
    assert gridcomm.evaluate(copy.deepcopy(team), episodes=40).to_dict() == report


def test_a_centralised_policy_is_refused():
    env = small()
    for policy, its_env in [(mlp(env, centralized=True), env), recurrent(env, pooled=True)]:
        with pytest.raises(ValueError, match="this policy is centralised: agent_0's"):
            gridcomm.torchrl_team(policy, its_env)


def test_a_policy_that_looks_at_teammates_too_rarely_to_be_refused_sees_zeros():
    def peek(obs):
        teammate = obs.flip(1)[..., 0]
        return torch.where(obs[..., 0] > 50, teammate, 0).long() * 3

    env = small()
    team = gridcomm.torchrl_team(TensorDictModule(peek, [OBS], [ACTION]), env)
    obs, rng = np.full((1, 8), 51, np.float32), np.random.default_rng(0)
    for seat in (0, 1):
        assert team(spec_of(env.config), seat, rng).act(obs, [True]).tolist() == [[0, 0]]


@pytest.mark.parametrize("key", ["state", "step_count", ("agents", "episode_reward")])
def test_an_input_that_a_seat_lacks_is_refused(key):
    env = envs.TransformedEnv(small(), envs.Compose(envs.StepCounter(), envs.RewardSum()))
    with pytest.raises(ValueError, match="which a seat does not have"):
        gridcomm.torchrl_team(TensorDictModule(nn.Identity(), [key], [ACTION]), env)


@pytest.mark.parametrize(
    "transform",
    [
        envs.CatFrames(2, -1, in_keys=[OBS]),
        envs.FrameSkipTransform(2),
        envs.ObservationNorm(torch.rand(4, 2, 8), 1.0, in_keys=[OBS]),
        envs.VecNormV2(in_keys=[OBS]),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_a_transform_that_a_seat_cannot_repeat_is_refused(transform):
    env = small()
    with pytest.raises(ValueError, match=f"cannot repeat its {type(transform).__name__}"):
        gridcomm.torchrl_team(mlp(env), envs.TransformedEnv(env, transform))


def test_a_memory_that_starts_elsewhere_than_zero_is_refused():
    with pytest.raises(ValueError, match="cannot repeat its TensorDictPrimer"):
        gridcomm.torchrl_team(*recurrent(small(), default_value=1.0))


@pytest.mark.parametrize(
    ("options", "difference"),
    [
        ({"n_agents": 3}, "number of agents"),
        ({"frame_stack": 2, "channel": None}, "observation's columns"),  # just as wide
        ({"channel": Channel(1, 3, gated=True)}, "actions"),
    ],
)
def test_other_inputs_than_in_training_are_refused(options, difference):
    env = small()
    team = gridcomm.torchrl_team(mlp(env), env)
    with pytest.raises(ValueError, match=f"in the {difference}"):
        gridcomm.evaluate(team, episodes=4, **options)


def test_another_size_or_a_noisy_channel_is_played():
    env = small()
    options = {"size": 4, "channel": Channel(1, 3, noise=0.1)}
    report = gridcomm.evaluate(gridcomm.torchrl_team(mlp(env), env), episodes=4, **options)
    assert report.options["size"] == 4


def logits_actor(env):
    width = env.layout.observation_width
    sizes = width, env.flat.size, env.batch.n_agents
    network = MultiAgentMLP(*sizes, centralized=False, share_params=True, num_cells=[4])
    return ProbabilisticActor(
        TensorDictModule(network, [OBS], [LOGITS]),
        in_keys={"logits": LOGITS},
        out_keys=[ACTION],
        distribution_class=torch.distributions.Categorical,
    )


def test_the_environment_and_a_team_follow_torchs_default_dtype(request):
    request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    torch.set_default_dtype(torch.float64)
    envs.check_env_specs(gridcomm.torchrl_env("Spread-v0", 2), seed=0)
    actor = logits_actor(env := small())
    assert env.rollout(3, actor)[OBS].dtype == torch.float64
    assert gridcomm.evaluate(gridcomm.torchrl_team(actor, env), episodes=4).episodes == 4


def test_a_team_refuses_an_option_that_changes_what_its_columns_mean():
    env = small("TrafficJunction-Easy-v0")
    team = gridcomm.torchrl_team(logits_actor(env), env)
    with pytest.raises(ValueError, match=r"differs from .* in the (roads|range of the labels)"):
        gridcomm.evaluate(team, episodes=2, roads="medium")
