import math

import numpy as np
import pytest
from hypothesis import given
from scipy import stats

from gridcomm import Channel, make_batch
from gridcomm.channel import Delivery
from gridcomm.engine import configure, find_task
from tests.engine.strategies import configs, random_flat

ROWS = 20_000


def started(channel, num_envs=1, start=None, **options):
    env = make_batch("Forced-v0", num_envs, channel=channel, **options)
    env.reset(0, start)
    return env


def say(env, message, send=True, move=0):
    """Returns (received, messages, rewards)."""
    seats = (env.num_envs, env.n_agents)
    message = np.broadcast_to(message, (*seats, *np.shape(message)))
    send = np.broadcast_to(send, (*seats, *np.shape(send)))
    obs, rewards, *_ = env.step(env.layout.pack(np.broadcast_to(move, seats), message, send))
    return *env.layout.read(obs), rewards


def test_noise_turns_symbols_into_other_ones_at_its_rate():
    received, heard, _ = say(started(Channel(2, 4, noise=0.3), ROWS), [2, 2])
    assert received.all()
    chances = np.array([0.1, 0.1, 0.7, 0.1])
    pairs = np.bincount((4 * heard[..., 0] + heard[..., 1]).ravel())
    assert stats.chisquare(pairs, 2 * ROWS * np.outer(chances, chances).ravel()).pvalue > 0.001


def test_noise_on_reals_is_gaussian_then_clipped():
    _, heard, _ = say(started(Channel(2, None, noise=0.1), ROWS), [0.25, 1])
    assert stats.kstest(heard[..., 0].ravel(), stats.norm(0.25, 0.1).cdf).pvalue > 0.001
    assert heard.max() == 1
    assert (heard[..., 1] == 1).mean() == pytest.approx(0.5, abs=0.01)


def test_each_delivery_is_dropped_at_its_rate_and_independently():
    env = started(Channel(drop=0.3), ROWS, n_agents=3)
    links = np.hstack([say(env, [1])[0].reshape(ROWS, 6) for _ in range(2)])
    assert links.mean(axis=0) == pytest.approx(0.7, abs=0.012)
    assert np.corrcoef(links.T) == pytest.approx(np.eye(12), abs=0.03)


@pytest.mark.parametrize("delay", [0, 1, 3])
def test_delay(delay):
    env = started(Channel(vocab=9, delay=delay))
    heard = [say(env, [symbol])[1].item(0) for symbol in range(1, 7)]
    assert heard == ([0] * delay + [1, 2, 3, 4, 5, 6])[:6]


def test_range_is_measured_when_sent_and_after_the_moves():
    start = {"agents": [(0, 0), (2, 4)], "goals": [(9, 9), (8, 8)]}
    env = started(Channel(range=math.sqrt(13), delay=1), start=start)
    say(env, [1], move=[0, 1])  # to (2, 3), just in range
    assert say(env, [1], move=[0, 2])[0].all()
    assert (env.channel_state.status[0, 1] == Delivery.OUT_OF_RANGE).all()
    assert not say(env, [1], move=[0, 1])[0].any()


def test_nothing_is_not_symbol_zero():
    env = started(Channel(gated=True))
    obs = env.step([[[0, 0, 1], [0, 0, 0]]])[0]
    assert obs[0, :, env.layout.inbox].tolist() == [[0, 0, 0], [1, 1, 0]]


def test_everyone_pays_for_each_message_sent_even_a_lost_one():
    broadcast = started(Channel(gated=True, cost=0.5, drop=1), n_agents=3)
    assert say(broadcast, [1])[2] == pytest.approx(np.full((1, 3), -1.51))
    assert say(broadcast, [1], send=False)[2] == pytest.approx(np.full((1, 3), -0.01))
    targeted = started(Channel(gated=True, cost=0.5, targeted=True), n_agents=3)
    assert say(targeted, [1])[2] == pytest.approx(np.full((1, 3), -3.01))
    assert say(targeted, [1], send=[True, False])[2] == pytest.approx(np.full((1, 3), -1.51))


def test_a_targeted_message_reaches_its_teammate_alone():
    env = started(Channel(vocab=30, targeted=True), n_agents=3)
    obs = env.step([[[0, 1, 2], [0, 10, 12], [0, 20, 21]]])[0]  # 10 × sender + receiver
    assert env.layout.read(obs)[1][0, ..., 0].tolist() == [[10, 20], [1, 21], [2, 12]]


@pytest.mark.parametrize("ending", ["reset", "same_step", "next_step"])
def test_no_frame_and_no_message_crosses_into_the_next_episode(ending):
    mode = ending.replace("reset", "disabled")
    env = started(Channel(delay=2), frame_stack=3, max_steps=4, autoreset=mode)
    for _ in range(5 if ending == "next_step" else 4):
        obs = env.step([[[0, 1], [0, 1]]])[0]
    if ending == "reset":
        obs = env.reset()[0]
    assert not obs[..., env.layout.frame_width :].any()
    assert [say(env, [1])[0].any() for _ in range(3)] == [False, False, True]


@given(configs())
def test_the_layout_names_every_number_once(config):
    layout = make_batch(config).layout
    assert len(set(layout.observation_names(1))) == layout.observation_width
    assert len(set(layout.action_names)) == layout.action_width
    columns = range(layout.action_width)
    assert [column for part in layout.action.values() for column in columns[part]] == [*columns]


@given(configs())
def test_flatten_undoes_unflatten(config):
    env = make_batch(config, 3)
    flat = random_flat(env, np.random.default_rng(0))
    assert (env.layout.flatten(env.layout.unflatten(flat), flat.shape[:2]) == flat).all()


@pytest.mark.parametrize("channel", [None, Channel()])
def test_pack_does_not_round_a_fraction_away(channel):
    with pytest.raises(ValueError, match="whole"):
        started(channel).layout.pack(1.5)


def test_a_dict_is_a_channel_and_may_change_afterwards():
    fields = {"length": 2, "vocab": 5}
    config = configure("Forced-v0", channel=fields)
    fields["vocab"] = 6
    assert config.replace(size=4).channel == Channel(2, 5)


def test_a_setting_changes_one_field_of_the_channel_that_the_other_settings_give():
    defaults = {"channel": lambda rules: Channel(rules.n_agents - 1, None)}
    config = configure(find_task("Forced-v0").preset("Wide-v0", **defaults))
    assert config.with_settings({"n_agents": 6}).channel == Channel(5, None)
    noisy = config.with_settings({"channel.noise": 0.1, "n_agents": 6})
    assert noisy.channel == Channel(5, None, noise=0.1)
    assert config.with_settings({"channel": "none"}).channel is None


@pytest.mark.parametrize("change", [{"channel": {"noise": 0.3}}, {"channel.noise": 0.3}])
def test_a_dict_or_a_dotted_key_changes_only_the_fields_that_it_names(change):
    assert make_batch("Forced-v0", **change).config.channel == Channel(8, 8, noise=0.3)
    assert configure("Spread-v0", n_agents=5, **change).channel == Channel(4, None, noise=0.3)
    trained = configure("Forced-v0", channel=Channel(2, 5, delay=1))
    for config in (trained.replace(**change), trained.with_settings(change)):
        assert config.channel == Channel(2, 5, noise=0.3, delay=1)
    assert trained.replace(channel=None).replace(**change).channel == Channel(noise=0.3)


def test_a_dotted_key_changes_the_channel_that_is_given_beside_it():
    gated = {"channel.gated": True}
    assert configure("Forced-v0", channel=Channel(3), **gated).channel == Channel(3, gated=True)
    costly = configure("Forced-v0", channel={"cost": 0.1}, **gated)
    assert costly.channel == Channel(8, 8, cost=0.1, gated=True)
    with pytest.raises(ValueError, match="did you mean 'noise'"):
        configure("Forced-v0", **{"channel.nois": 0.1})


def test_a_channel_or_its_stored_form_replaces_the_whole():
    talky = configure("Forced-v0", channel={"talk_rounds": 2, "window": 3, "drop": 0.5})
    for whole in (Channel(2), Channel(2).to_dict()):
        assert talky.replace(channel=whole).channel == Channel(2)


@pytest.mark.parametrize(
    ("task", "channel", "cause"),
    [
        ("Forced-v0", {"window": 0}, "window 0"),
        ("Forced-v0", {"drop": 1}, "drop 1"),
        ("Forced-v0", {"delay": 19}, "delay 19"),
        ("Forced-v0", {"noise": 0.875}, "uniform"),
        ("Referential-v0", {"delay": 1}, "delay 1"),
        ("SwitchRiddle-v0", {"delay": 1}, "delay"),
        ("Referential-v0", {"delay": 1, "talk_rounds": 1}, None),
        ("Forced-v0", {"delay": 18, "window": 1, "drop": 0.99, "noise": 1}, None),
    ],
)
def test_a_channel_that_can_inform_no_move_says_why(task, channel, cause):
    why = configure(task, channel=channel).why_unheard()
    assert cause in why if cause else why is None
