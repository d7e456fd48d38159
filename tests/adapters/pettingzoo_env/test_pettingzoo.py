import numpy as np
import pettingzoo
import pytest
from hypothesis import given

import gridcomm
from tests.engine.strategies import configs, random_flat


@given(configs())
def test_both_interfaces_play_the_engines_episode(config):
    batch = gridcomm.make_batch(config, autoreset="disabled")
    parallel, turns = gridcomm.parallel_env(config), gridcomm.env(config)
    for env in (batch, parallel, turns):
        env.reset(3)
    names, rng = parallel.possible_agents, np.random.default_rng(0)
    returns, collected = np.zeros(len(names)), dict.fromkeys(names, 0.0)
    while parallel.agents:
        flat = random_flat(batch, rng)
        actions = dict(zip(names, map(batch.layout.unflatten, flat[0]), strict=True))
        obs, rewards, terminated, truncated, _ = batch.step_flat(flat)
        expected = [
            dict(zip(names, obs[0], strict=True)),
            dict(zip(names, rewards[0], strict=True)),
            dict.fromkeys(names, terminated[0]),
            dict.fromkeys(names, truncated[0]),
            {name: {"is_success": terminated[0]} for name in names},
        ]
        np.testing.assert_equal([*parallel.step(actions)], expected)
        returns += rewards[0]
        for name in turns.agent_iter(len(names)):
            collected[name] += turns.last()[1]
            turns.step(actions[name])
        np.testing.assert_equal({name: turns.observe(name) for name in names}, expected[0])
        assert (parallel.state() == batch.state()[0]).all()
    for name in turns.agent_iter():
        collected[name] += turns.last()[1]
        turns.step(None)
    assert list(collected.values()) == pytest.approx(returns)


def test_values_are_plain_python():
    env = gridcomm.parallel_env("Forced-v0", channel=None)
    env.reset(0)
    _, *tables, infos = env.step({"agent_0": 0, "agent_1": np.array(1)})
    assert [type(table["agent_0"]) for table in tables] == [float, bool, bool]
    assert infos["agent_0"]["is_success"] is False


def test_actions_go_by_name_and_not_by_order():
    env = gridcomm.parallel_env("Forced-v0", channel=None)
    env.reset(0, {"agents": [(0, 0), (5, 5)], "goals": [(8, 8), (9, 9)]})
    env.step({"agent_1": 1, "agent_0": 4})
    assert env.state()[:4].tolist() == [1, 0, 5, 4]


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        ({"agent_0": 0}, "no action for agent_1"),
        ({"agent_0": 0, "agent1": 0}, "did you mean 'agent_1'"),
        ({"agent_0": 0, "agent_1": 0, "agent_2": 0}, "unknown agent 'agent_2'"),
        ({"agent_0": 0, "agent_1": [0]}, r"agent_1: action must have shape \(\)"),
        ([0, 0], "must be a dict"),
        (np.zeros(2), "must be a dict"),
        (None, "must be a dict"),
    ],
)
def test_a_bad_dict_of_actions(actions, message):
    env = gridcomm.parallel_env("Forced-v0", channel=None)
    env.reset(0)
    with pytest.raises(ValueError, match=message):
        env.step(actions)
    assert env.batch.steps[0] == 0


def test_a_mixed_action_needs_both_keys():
    env = gridcomm.env("Forced-v0", channel=gridcomm.Channel(vocab=None))
    env.reset(0)
    with pytest.raises(ValueError, match="agent_0: an action has the keys 'move' and 'message'"):
        env.step({"move": 0})


def test_max_cycles_can_be_written():
    env = gridcomm.parallel_env("Forced-v0", channel=None)
    env.max_cycles = 3
    env.reset(0)
    truncations = [env.step(dict.fromkeys(env.agents, 0))[3]["agent_0"] for _ in range(3)]
    assert truncations == [False, False, True]
    assert env.config.max_steps == 3
    with pytest.raises(ValueError, match="max_steps"):
        env.max_cycles = 0


def test_each_agent_keeps_a_space_of_its_own():
    env = gridcomm.parallel_env("Forced-v0")
    for space in (env.action_space, env.observation_space):
        assert space("agent_0") is space("agent_0")
        assert space("agent_0") is not space("agent_1")


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="this PettingZoo has no registry")
@pytest.mark.parametrize(
    ("kind", "base"), [("parallel", pettingzoo.ParallelEnv), ("aec", pettingzoo.AECEnv)]
)
def test_pettingzoos_registry(kind, base):
    env = pettingzoo.make(kind, "gridcomm/Forced-6x6-v0", max_cycles=5, slip=0.5)
    assert isinstance(env, base)
    assert (env.config.size, env.config.max_steps, env.config.slip) == (6, 5, 0.5)


@pytest.mark.parametrize(
    "options",
    [
        {"task": "Forced-v0"},
        {"task": "Navigate-v0", "channel": None},
        {"task": "Forced-v0", "channel": gridcomm.Channel(vocab=None)},
        {"task": "Spread-v0"},
    ],
)
def test_torchrl_takes_it(options):
    from torchrl.envs import PettingZooWrapper, check_env_specs

    check_env_specs(PettingZooWrapper(gridcomm.parallel_env(**options), seed=0))
