"""EPyMARL is no package. The tests that run its own code need $EPYMARL, the folder of a clone."""

import json
import os
import sys
import types
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces

import gridcomm
from gridcomm.engine.tasks import BUILT_IN
from gridcomm.teams import spec_of

pytestmark = pytest.mark.slow

KEY = "gridcomm:gridcomm-tuple/Forced-v0"
OPTIONS = {"size": 2, "max_steps": 5, "shaping": 0.1, "channel": {"length": 1, "vocab": 3}}
RUN = {
    "mac": "basic_mac",
    "agent": "rnn",
    "agent_output_type": "q",
    "hidden_dim": 17,
    "use_rnn": False,
    "obs_agent_id": True,
    "obs_last_action": True,
    "env_args": {"key": KEY, "time_limit": 5, "pretrained_wrapper": None, "seed": 1, **OPTIONS},
}


def test_the_tuple_view_plays_the_engines_episodes():
    env = gymnasium.make(KEY, **OPTIONS)
    batch = gridcomm.make_batch("Forced-v0", autoreset="disabled", **OPTIONS)
    assert env.action_space == spaces.Tuple([spaces.Discrete(15)] * env.unwrapped.n_agents)
    env.unwrapped.seed(4)
    env.action_space.seed(0)
    batch.reseed(4)
    endings = set()
    for _ in range(30):
        np.testing.assert_equal(np.array(env.reset()[0]), batch.reset()[0][0])
        while not batch.ended_count:
            actions = [int(action) for action in env.action_space.sample()]
            obs, rewards, terminated, truncated, info = env.step(actions)
            *theirs, their_info = batch.step([[divmod(action, 3) for action in actions]])
            assert obs in env.observation_space
            ours = [np.array(obs), np.array(rewards), terminated, truncated]
            np.testing.assert_equal(ours, [part[0] for part in theirs])
            assert info == {"is_success": their_info["is_success"][0], "episode_limit": truncated}
        endings.add(terminated)
    assert endings == {True, False}


@pytest.mark.parametrize("task", sorted(BUILT_IN))
def test_every_task_has_the_view_unless_its_moves_are_continuous(task):
    id, channel = f"gridcomm-tuple/{task}", {"length": 1, "vocab": 2}
    if not gridcomm.make_batch(task, channel=channel).layout.action_whole.all():
        with pytest.raises(ValueError, match="only discrete moves"):
            gymnasium.make(id, channel=channel)
        return
    env = gymnasium.make(id, channel=channel)
    env.reset(seed=0)
    assert env.step(env.action_space.sample())[0] in env.observation_space


def saved(folder, weights, **changes):
    torch.save(weights, folder / "agent.th")
    (folder / "config.json").write_text(json.dumps(RUN | changes))
    return folder, folder / "config.json"


def counter():
    """Weights under which seat 0 starts at action 1 and seat 1 at 7, and both count up by 2."""
    outputs = torch.cat([2 * torch.eye(15).roll(2, 0), torch.eye(15)[:, [1, 7]]], dim=1)
    layers = {"fc1": torch.eye(25)[8:], "rnn": torch.eye(17), "fc2": outputs}
    biases = {f"{name}.bias": torch.zeros(len(weight)) for name, weight in layers.items()}
    return {f"{name}.weight": weight for name, weight in layers.items()} | biases


def test_a_seat_gets_its_own_last_action_and_id(tmp_path):
    team = gridcomm.epymarl_team(*saved(tmp_path, counter()))
    for seat, expected in enumerate([[1, 3, 5, 1], [7, 9, 11, 7]]):
        agent = team(spec_of(team.config), seat, np.random.default_rng(0))
        played = [agent.act(np.ones((1, 8), np.float32), [new]) for new in (1, 0, 0, 1)]
        assert [tuple(action[0]) for action in played] == [divmod(each, 3) for each in expected]
    assert gridcomm.evaluate(team, episodes=10).options["size"] == 2
    with pytest.raises(ValueError, match="differs from"):
        gridcomm.evaluate(team, episodes=10, channel={"vocab": 4})


def test_a_saved_team_plays_alike_when_torch_defaults_to_float64(tmp_path, request):
    files = saved(tmp_path, counter())
    usual = gridcomm.evaluate(gridcomm.epymarl_team(*files), episodes=5)
    request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    torch.set_default_dtype(torch.float64)
    assert gridcomm.evaluate(gridcomm.epymarl_team(*files), episodes=5) == usual


def test_a_run_whose_channel_took_the_defaults_of_channel_still_opens(tmp_path):
    """In 0.2.0 this dict meant one symbol, and now it keeps Forced's eight."""
    env_args = RUN["env_args"] | {"channel": {"vocab": 3}}
    team = gridcomm.epymarl_team(*saved(tmp_path, counter(), env_args=env_args))
    assert team.config.channel == gridcomm.Channel(1, 3)


def test_logits_are_sampled(tmp_path):
    team = gridcomm.epymarl_team(*saved(tmp_path, counter(), agent_output_type="pi_logits"))
    agent = team(spec_of(team.config), 0, np.random.default_rng(0))
    played = agent.act(np.ones((5000, 8), np.float32), np.ones(5000, bool))
    assert (played == [0, 1]).all(axis=1).mean() == pytest.approx(np.e / (np.e + 14), abs=0.02)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"mac": "comm_mac"}, "mac: Input should be"),
        ({"agent": "rnn_feat"}, "agent: Input should be"),
        ({"obs_agent_id": False}, "not those of EPyMARL's 'rnn' agent"),
        ({"use_rnn": True}, "not those of EPyMARL's 'rnn' agent"),
        ({"env_args": {"key": "lbforaging:Foraging-8x8-2p-3f-v3"}}, "not a gridcomm task"),
        ({"env_args": {"key": KEY, "pretrained_wrapper": "RandomTag"}}, "pretrained_wrapper"),
    ],
)
def test_another_kind_of_run_is_refused(changes, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        gridcomm.epymarl_team(*saved(tmp_path, counter(), **changes))


def test_files_that_are_not_weights_are_refused(tmp_path):
    files = saved(tmp_path, torch.nn.Linear(1, 1))  # a pickled object
    with pytest.raises(ValueError, match="not a file of weights"):
        gridcomm.epymarl_team(*files)
    for content in (b"", b"text", b"PK\x03\x04"):
        (tmp_path / "agent.th").write_bytes(content)
        with pytest.raises(ValueError, match="not a file of weights"):
            gridcomm.epymarl_team(*files)
    with pytest.raises(ValueError, match="there is no agent"):
        gridcomm.epymarl_team(tmp_path / "missing", files[1])


def test_a_config_imports_no_module(tmp_path):
    env_args = RUN["env_args"] | {"key": "colorsys:gridcomm-tuple/Forced-v0"}
    sys.modules.pop("colorsys", None)
    gridcomm.epymarl_team(*saved(tmp_path, counter(), env_args=env_args))
    assert "colorsys" not in sys.modules


@pytest.mark.skipif("EPYMARL" not in os.environ, reason="$EPYMARL names no clone of EPyMARL")
@pytest.mark.parametrize("use_rnn", [False, True])
@pytest.mark.parametrize(("mac", "agent"), [("basic_mac", "rnn"), ("non_shared_mac", "rnn_ns")])
def test_seats_act_as_epymarls_own_controller_does(mac, agent, use_rnn, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(os.environ["EPYMARL"]) / "src")
    import controllers
    import envs

    changes = {"mac": mac, "agent": agent, "use_rnn": use_rnn}
    env = envs.REGISTRY["gymma"](common_reward=True, reward_scalarisation="sum", **RUN["env_args"])
    sizes = env.get_env_info()
    args = types.SimpleNamespace(**RUN | changes | sizes, action_selector="soft_policies")
    scheme = {"obs": {"vshape": sizes["obs_shape"]}, "actions_onehot": {"vshape": (15,)}}
    torch.manual_seed(0)
    controller = controllers.REGISTRY[mac](scheme, {}, args)
    for weight in controller.parameters():
        weight.data.normal_()
    team = gridcomm.epymarl_team(*saved(tmp_path, controller.agent.state_dict(), **changes))
    seats = [team(spec_of(team.config), seat, np.random.default_rng(0)) for seat in (0, 1)]

    episode = type("Episode", (dict,), {"batch_size": 1, "device": "cpu"})()
    for name, width in {"obs": 8, "actions_onehot": 15, "avail_actions": 15}.items():
        episode[name] = torch.zeros(1, 5, 2, width)
    for _ in range(10):
        obs, _ = env.reset()
        controller.init_hidden(1)
        for step in range(5):
            episode["obs"][0, step] = torch.tensor(np.array(obs))
            chosen = controller.forward(episode, step)[0].argmax(-1)
            episode["actions_onehot"][0, step] = torch.eye(15)[chosen]
            for seat, own, action in zip(seats, obs, chosen.tolist(), strict=True):
                assert tuple(seat.act(own[None], [step == 0])[0]) == divmod(action, 3)
            obs, _, terminated, truncated, _ = env.step(chosen)
            if terminated or truncated:
                break
