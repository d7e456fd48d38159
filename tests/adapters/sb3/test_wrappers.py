"""A model whose inputs were transformed plays as it was trained, or is refused with the cause."""

import pickle
import random

import gymnasium
import numpy as np
import pytest
import supersuit
import torch
from gymnasium import wrappers
from mpe2 import simple_reference_v3
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecCheckNan,
    VecEnvWrapper,
    VecFrameStack,
    VecNormalize,
)

import gridcomm
from gridcomm.analysis.attribution.attribution import attribute
from gridcomm.engine import configure
from gridcomm.teams import spec_of

GRID = configure("Forced-v0", size=6, max_steps=5, channel=gridcomm.Channel(vocab=3))
SILENT = GRID.replace(channel=None)
SPREAD = configure("Spread-v0", max_steps=5)


def native(config=GRID):
    return gridcomm.sb3_env(config, 2)


def seat(*wraps, config=GRID):
    env = gymnasium.make("gridcomm/Forced-v0", partner="random", **config.options())
    for wrap in wraps:
        env = wrap(env)
    return DummyVecEnv([lambda: env])


def suited(*wraps, env=None):
    env = env or gridcomm.parallel_env(GRID)
    for wrap in wraps:
        env = wrap(env)
    venv = supersuit.pettingzoo_env_to_vec_env_v1(env)
    return supersuit.concat_vec_envs_v1(venv, 2, base_class="stable_baselines3")


def trained(env, algorithm=A2C, **options):
    if algorithm in (DQN, SAC):
        options |= {"buffer_size": 100, "learning_starts": 100}
    if isinstance(env, DummyVecEnv):  # SuperSuit's vector environment takes no seed
        options = {"seed": 0} | options
    options |= {"device": "cpu", "policy_kwargs": {"net_arch": [8]}}
    return algorithm("MlpPolicy", env, **options).learn(28)


def reloaded(model, folder, env=None):
    model.save(folder / "model")
    return type(model).load(folder / "model", env, device="cpu")


def seated(team, config=GRID, index=0, seed=0):
    return team(spec_of(config), index, np.random.default_rng(seed))


def assert_sees_what_the_wrappers_show(team, wrapped, bare, monkeypatch, seats=2, steps=12):
    """Play both environments in step, and compare what reaches the network."""
    shown = []
    monkeypatch.setattr(team.network, "predict", lambda obs, **_: (shown.append(obs), None))
    if normalize := team.normalize:
        normalize.training = False
    for venv in (wrapped, bare):
        inner = venv
        while hasattr(inner, "venv"):
            inner = inner.venv
        if hasattr(inner, "vec_envs"):  # SuperSuit passes no seed on
            inner.reset(seed=3)
        else:
            venv.seed(3)
    agents = [seated(team, index=index) for index in range(seats)]
    expected, raw, first = wrapped.reset(), bare.reset(), np.ones(bare.num_envs, bool)
    bare.action_space.seed(0)
    for _ in range(steps):
        for index, agent in enumerate(agents):
            agent.act(raw[index::seats], first[index::seats])
            np.testing.assert_allclose(shown.pop(), expected[index::seats], atol=1e-4)
        actions = np.array([bare.action_space.sample() for _ in raw])
        expected, (raw, _, first, _) = wrapped.step(actions)[0], bare.step(actions)


class Bonus(gymnasium.Wrapper):
    def step(self, action):
        obs, reward, *rest = self.env.step(action)
        return obs, reward + 1, *rest


class VecBonus(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        obs, rewards, *rest = self.venv.step_wait()
        return obs, rewards + 1, *rest


class VecHalf(VecBonus):
    def step_wait(self):
        obs, *rest = self.venv.step_wait()
        return obs / 2, *rest


def halve(env):
    return wrappers.TransformObservation(env, lambda obs: obs / 2, env.observation_space)


def rescale(env):
    return wrappers.RescaleObservation(env, np.float32(-1), np.float32(1))


def stack(env):
    return wrappers.FrameStackObservation(env, 2)


PLAYED = {
    "stack": (native, lambda: VecFrameStack(native(), 3)),
    "stack, normalize": (native, lambda: VecNormalize(VecFrameStack(native(), 3))),
    "normalize, stack": (native, lambda: VecFrameStack(VecNormalize(VecCheckNan(native())), 3)),
    "a user's reward": (native, lambda: VecBonus(VecNormalize(native()))),
    "gymnasium reward": (seat, lambda: seat(Bonus, wrappers.FlattenObservation)),
    "gymnasium stack": (seat, lambda: VecNormalize(seat(rescale, stack))),
    "gymnasium clock": (seat, lambda: seat(wrappers.TimeAwareObservation)),
    "gymnasium share of time, zeros": (
        seat,
        lambda: seat(
            lambda env: wrappers.FrameStackObservation(env, 3, padding_type="zero"),
            lambda env: wrappers.TimeAwareObservation(env, normalize_time=True),
        ),
    ),
    "supersuit on gymnasium": (seat, lambda: seat(supersuit.flatten_v0, supersuit.frame_stack_v2)),
    "supersuit reward": (
        suited,
        lambda: suited(
            supersuit.clip_reward_v0,
            lambda env: supersuit.dtype_v0(env, np.float64),
            supersuit.frame_stack_v2,
        ),
    ),
    "supersuit": (suited, lambda: suited(supersuit.pad_observations_v0, supersuit.black_death_v3)),
    "supersuit stack": (
        suited,
        lambda: suited(
            supersuit.normalize_obs_v0, supersuit.agent_indicator_v0, supersuit.frame_stack_v1
        ),
    ),
}


@pytest.mark.parametrize("load", [False, True])
@pytest.mark.parametrize("name", PLAYED)
def test_the_network_is_shown_what_it_was_in_training(name, load, tmp_path, monkeypatch):
    bare, wrapped = PLAYED[name]
    model = trained(env := wrapped())
    model = reloaded(model, tmp_path, env) if load else model
    team = gridcomm.sb3_team(model, ignore=[Bonus] if bare is seat else [VecBonus])
    assert team.config == GRID
    steps = 5 if name == "supersuit" else 12  # black_death ends each episode a step late
    seats = 1 if bare is seat else 2
    assert_sees_what_the_wrappers_show(team, env, bare(), monkeypatch, seats, steps)


@pytest.mark.parametrize("inside", [False, True])
def test_a_given_normalization_finds_its_side_of_a_stack(inside, tmp_path, monkeypatch):
    model = trained(env := PLAYED["normalize, stack" if inside else "stack, normalize"][1]())
    loaded = reloaded(model, tmp_path, VecFrameStack(native(), 3))
    team = gridcomm.sb3_team(loaded, model.get_vec_normalize_env())
    assert_sees_what_the_wrappers_show(team, env, native(), monkeypatch)


def test_a_stack_restarts_only_the_rows_that_begin():
    team = pickle.loads(pickle.dumps(gridcomm.sb3_team(trained(VecFrameStack(native(SILENT), 2)))))
    agent, shown = seated(team, SILENT), []
    team.network.predict = lambda obs, **_: (shown.append(obs[:, ::4].tolist()), None)
    for value, first in [(1, [True, True]), (2, [False, True]), (3, [False, False])]:
        agent.act(np.full((2, 4), value, np.float32), np.array(first))
    assert shown == [[[0, 1], [0, 1]], [[1, 2], [0, 2]], [[2, 3], [2, 3]]]
    expected = team.network.get_distribution(torch.tensor([[3.0] * 4 + [4.0] * 4])).distribution
    assert torch.allclose(agent.policy(torch.full((6, 4), 4.0)), expected.probs)


def test_a_model_trained_on_a_wrapped_game_is_evaluated_on_it():
    def game():
        return gridcomm.with_channel(simple_reference_v3.parallel_env(max_cycles=3), {"vocab": 2})

    team = gridcomm.sb3_team(trained(suited(supersuit.frame_stack_v1, env=game())))
    assert gridcomm.evaluate(team, game, episodes=4).verdict == "unused"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: seat(halve), "wrapper TransformObservation"),
        (lambda: seat(wrappers.NormalizeObservation), "wrapper NormalizeObservation"),
        (lambda: seat(lambda env: wrappers.DelayObservation(env, 1)), "DelayObservation"),
        (lambda: seat(Bonus), "wrapper Bonus. If .* ignore="),
        (lambda: VecFrameStack(seat(stack), 2), "wrapper VecFrameStack"),
        (lambda: suited(lambda env: supersuit.dtype_v0(env, np.int64)), "wrapper dtype"),
        (
            lambda: suited(lambda env: supersuit.observation_lambda_v0(env, lambda o, _: o / 2)),
            "observation_lambda",
        ),
        (lambda: seat(lambda env: wrappers.StickyAction(env, 0.5)), "wrapper StickyAction"),
        (lambda: VecHalf(native()), "wrapper VecHalf"),
        (lambda: suited(lambda env: supersuit.delay_observations_v0(env, 1)), "delay_observations"),
        (lambda: suited(lambda env: supersuit.frame_skip_v0(env, 2)), "frame_skip"),
    ],
)
def test_any_other_wrapper_is_refused_by_name(make, message):
    with pytest.raises(ValueError, match=message):
        gridcomm.sb3_team(trained(make()))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: VecFrameStack(native(), 3), "a frame stack of 3"),
        (lambda: seat(stack), "a frame stack of 2"),
        (lambda: seat(rescale), "other bounds"),
        (lambda: seat(halve), "observations that this task does not give"),
        (lambda: suited(supersuit.agent_indicator_v0), r"shape \(10,\).* If a wrapper"),
        (lambda: gymnasium.make("gridcomm/Forced-v0", **GRID.options()), "the whole team"),
    ],
)
def test_without_its_environment_a_model_of_other_inputs_is_refused(make, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        seated(gridcomm.sb3_team(reloaded(trained(make()), tmp_path)))


kinds = pytest.mark.parametrize(
    ("algorithm", "config"),
    [(A2C, GRID), (DQN, SILENT), (SAC, SPREAD), (SAC, SPREAD.replace(channel=None))],
)


@kinds
@pytest.mark.parametrize("with_env", [False, True])
def test_a_lost_normalization_is_refused(algorithm, config, with_env, tmp_path):
    model = trained(VecNormalize(native(config)), algorithm, seed=0)
    loaded = reloaded(model, tmp_path, native(config) if with_env else None)
    with pytest.raises(ValueError, match="trained on normalized observations"):
        gridcomm.sb3_team(loaded)
    obs, first = native(config).reset(), np.ones(2 * config.n_agents, bool)
    agent = seated(gridcomm.sb3_team(loaded, model.get_env()).greedy(), config)
    expected = model.predict(model.get_env().normalize_obs(obs), deterministic=True)[0]
    assert agent.act(obs, first) == pytest.approx(expected, abs=1e-5)


@kinds
@pytest.mark.parametrize("with_env", [False, True])
def test_a_loaded_model_of_raw_inputs_plays(algorithm, config, with_env, tmp_path):
    model = trained(native(config), algorithm, seed=0)
    loaded = reloaded(model, tmp_path, native(config) if with_env else None)
    unsure = with_env and algorithm is not A2C  # loading has dropped the only evidence
    agent = seated(gridcomm.sb3_team(loaded, False if unsure else None).greedy(), config)
    obs, first = native(config).reset(), np.ones(2 * config.n_agents, bool)
    assert agent.act(obs, first) == pytest.approx(model.predict(obs, deterministic=True)[0])


def test_normalized_rewards_alone_are_no_obstacle(tmp_path):
    model = trained(VecNormalize(native(), norm_obs=False), n_steps=3)
    assert gridcomm.sb3_team(reloaded(model, tmp_path)).normalize is None


@pytest.mark.parametrize(
    ("wrap", "message"),
    [(VecNormalize, "VecNormalize is new"), (VecCheckNan, "on raw observations")],
)
def test_a_normalization_that_it_was_not_trained_under_is_refused(wrap, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        gridcomm.sb3_team(reloaded(trained(wrap(native())), tmp_path, VecNormalize(native())))


def test_workers_tell_their_task_and_whether_a_wrapper_is_unknown(tmp_path):
    options = {"env_kwargs": {"partner": "random", **GRID.options()}, "vec_env_cls": SubprocVecEnv}
    options["vec_env_kwargs"] = {"start_method": "fork"}
    plain = make_vec_env("gridcomm/Forced-v0", monitor_dir=tmp_path, **options)
    halved = make_vec_env("gridcomm/Forced-v0", wrapper_class=halve, **options)
    try:
        assert gridcomm.sb3_team(PPO("MlpPolicy", plain, device="cpu")).config == GRID
        with pytest.raises(ValueError, match=r"TransformObservation.* may change"):
            gridcomm.sb3_team(PPO("MlpPolicy", halved, device="cpu"))
    finally:
        plain.close()
        halved.close()


@pytest.mark.parametrize("use_sde", [False, True])
@pytest.mark.parametrize("algorithm", [A2C, SAC])
def test_all_randomness_follows_the_seat_and_global_generators_stay(algorithm, use_sde):
    model = trained(native(SPREAD), algorithm, use_sde=use_sde)
    team, obs = gridcomm.sb3_team(model), native(SPREAD).reset()[:1].repeat(3, axis=0)

    def states():
        return random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()  # noqa: NPY002

    runs = []
    for seed in (0, 0, 1):
        if use_sde:
            model.policy.reset_noise()  # as further training or loading does
        agent, before = seated(team, SPREAD, seed=seed), states()
        runs.append(np.array([agent.act(obs, np.full(3, step == 0)) for step in range(2)]))
        np.testing.assert_equal(states(), before)
    assert (runs[0] == runs[1]).all()
    assert (runs[0] != runs[2]).any()
    assert (runs[0][0, 0] != runs[0][0, 1]).any()  # each row has noise of its own
    assert (runs[0][0] == runs[0][1]).all() == use_sde  # gSDE's lasts for the episode


def test_attribution_runs_through_a_frame_stack():
    team = gridcomm.sb3_team(trained(VecFrameStack(native(), 2), seed=0))
    found = attribute(team, gridcomm.record(team, episodes=8))
    assert [(agent.completeness_error < 0.01, agent.values.any()) for agent in found] == [
        (1, 1)
    ] * 2
