"""The text channel, against the bytes that Python's own codec gives."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gridcomm
from gridcomm import Channel
from gridcomm.channel import text
from gridcomm.engine import configure
from gridcomm.evaluation.verdict import channel_ceiling_of
from gridcomm.rendering import Renderer
from tests.engine.strategies import random_flat


def after_saying(words, rows=1, **fields):
    env = gridcomm.make_batch("Forced-v0", rows, channel=Channel(vocab="text", **fields))
    env.reset(seed=0)
    obs, *_ = env.step(env.layout.pack(np.zeros((rows, 2), int), [words] * rows))
    return env, obs


@given(st.text(st.characters(exclude_categories=["Cs"], min_codepoint=1)), st.integers(1, 12))
def test_the_longest_start_that_fits_is_kept(words, length):
    starts = [words[:count] for count in range(len(words) + 1)]
    fitting = [start for start in starts if len(start.encode()) <= length]
    assert text.decode(text.encode(words, length)) == fitting[-1]


def test_an_observation_holds_the_bytes_as_numbers():
    env, obs = after_saying(["né", "x" * 3000], length=2000)
    assert obs.shape == (1, 2, 4 + 1 + 2000)
    assert obs[0, 1, 4:9].tolist() == [1, 110, 0xC3, 0xA9, 0]
    assert env.observation_space.contains(obs[0, 1])
    assert [env.layout.read_text(each) for each in obs[0]] == [["x" * 2000], ["né"]]


def test_text_meets_the_same_faults_as_256_symbols():
    faults = {"drop": 0.3, "delay": 1, "range": 5, "gated": True, "cost": 0.1, "targeted": True}
    faults |= {"talk_rounds": 1, "window": 6}
    envs = [
        gridcomm.make_batch("Forced-v0", 20, n_agents=3, channel=Channel(9, vocab, **faults))
        for vocab in ("text", 256)
    ]
    rng, arrived = np.random.default_rng(0), 0
    for env in envs:
        env.reset(seed=1)
    for _ in range(9):
        flat = random_flat(envs[0], rng)
        (words, paid, *_), (symbols, also_paid, *_) = (env.step_flat(flat) for env in envs)
        np.testing.assert_equal(envs[0].layout.read(words), envs[1].layout.read(symbols))
        assert (paid == also_paid).all()
        arrived += envs[0].layout.read(words)[0].sum()
    assert arrived > 20


def test_noise_makes_typing_errors_and_leaves_the_padding():
    env, obs = after_saying(["a" * 50, "é"], rows=200, length=60, noise=0.25)
    heard = env.layout.read(obs[:, 1])[1][:, 0]
    assert not heard[:, 50:].any()
    assert set(heard[:, :50].flat) == set(range(32, 127))
    assert (heard[:, :50] != ord("a")).mean() == pytest.approx(0.25, abs=0.015)


def test_a_ceiling_counts_eight_bits_a_byte():
    config = configure("Referential-v0", attributes=3, channel=Channel(1, "text"))
    assert channel_ceiling_of(config) == 256 / 900
    assert channel_ceiling_of(config.replace(channel={"length": 2000})) == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"length": 2001, "vocab": "text"}, "length .* from 1 to 2,000"),
        ({"length": 257}, "length .* from 1 to 256"),
        ({"vocab": "txt"}, "did you mean 'text'"),
        ({"vocab": "text", "noise": 2}, "noise .* from 0 to 1"),
    ],
)
def test_limits_are_named(fields, cause):
    with pytest.raises(ValueError, match=cause):
        Channel(**fields)


@pytest.mark.parametrize("task", ["Forced-6x6-v0", "Referential-v0"])
def test_a_script_that_spells_in_bytes_is_certified(task):
    report = gridcomm.evaluate("talker", task, episodes=60, channel=Channel(4, "text"), jobs=1)
    assert report.verdict == "certified"
    assert report.conditions["normal"].success == 1


def test_the_words_are_shown_without_control_characters():
    env, _ = after_saying(["go to\n(3, 4)", "\x1b[2Jhi"], length=40)
    shown = Renderer("ansi").render(env, 0)
    assert 'A0 -> A1 delivered: "go to (3, 4)"' in shown
    assert 'A1 -> A0 delivered: "?[2Jhi"' in shown
