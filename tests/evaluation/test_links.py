"""Conditions in worlds that close links, and evaluation with talk rounds and a window."""

import numpy as np
import pytest

import gridcomm
from gridcomm.engine import configure
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.conditions import CONDITIONS
from gridcomm.evaluation.play import make_condition, play, play_episodes, seat_rngs
from tests.engine.lobby import LOBBY, plan
from tests.evaluation import planted

ROWS = 30
SEATED = ("active", "replaced", "hears", "terminated")


def numbering(log, speak=lambda time: True):
    """Says its seat, the time, and its batch: 1 among the donors, and 2 after them."""
    made = []

    def team(spec, seat, rng):
        made.append(seat)
        batch, named = made.count(seat), spec.layout.observation

        def act(obs, first):
            log.append((seat, obs[:, named["active"].start] > 0, first))
            time = obs[:, 0].astype(int)
            message = np.stack([0 * time + seat, time, 0 * time + batch], axis=1)
            action = spec.layout.pack(0 * time, message, send=speak(time))
            return np.where(obs.any(axis=1)[:, None], action, np.nan)  # an empty seat's is ignored

        return planted.Acting(act)

    return team


def heard_under(condition, arrays=SEATED, speak=lambda time: True, **channel):
    """(received, messages) as (step, row, listener, slot, ...)."""
    channel = {"length": 3, "vocab": 8, **channel}
    arena, team = TaskArena(configure(LOBBY, arrays=arrays, channel=channel)), numbering([], speak)
    made = make_condition(condition, team, arena, range(ROWS), 0)
    heard = [(np.arange(ROWS), made)] if made else []
    obs = arena.start(range(ROWS), 0, "evaluation")
    turns = play(team, arena, obs, seat_rngs(arena, 0), heard, to_the_limit=True)
    return arena.env.layout.read(np.array([turn.obs for turn in turns]))


@pytest.mark.parametrize("condition", CONDITIONS[2:])
@pytest.mark.parametrize("channel", [{}, {"delay": 1, "window": 3}, {"talk_rounds": 1}])
def test_every_condition_has_this_episodes_flags(condition, channel):
    normal, _ = heard_under("normal", **channel)
    assert 0.05 < normal.mean() < 0.6
    assert (heard_under(condition, **channel)[0] == normal).all()


def test_shuffled_takes_real_contents_and_gates_from_donors():
    links, _ = heard_under("normal")
    received, messages = heard_under("shuffled", speak=lambda time: time % 2 == 0, gated=True)
    assert (received[1::2] == links[1::2]).all()
    assert not received[::2].any()
    step, _, listener, slot = received.nonzero()
    sender = slot + (slot >= listener)
    assert (messages[received] == np.stack([sender, step - 1, 1 + 0 * step], axis=1)).all()


def test_echo_is_the_listeners_own_message_where_its_teammate_cannot_hear_it():
    received, messages = heard_under("echo")
    assert (messages[received][:, 0] == received.nonzero()[2]).all()


def test_a_window_closes_every_condition():
    for condition in ("normal", "shuffled", "constant", "echo"):
        received, _ = heard_under(condition, arrays=("active",), window=2)
        assert received.any(axis=(1, 2, 3)).tolist() == [False, True, True, False, False]


def test_an_agent_is_told_of_each_new_occupant_and_empty_seats_count_as_zero():
    log, arrays = [], ("active", "replaced", "terminated")
    arena = TaskArena(configure(LOBBY, arrays=arrays, channel={"length": 3, "vocab": 8}))
    played = play_episodes(numbering(log), arena, ROWS, 0)
    for row, key in enumerate(arena.env._keys):
        plans = [plan(key, time, 3) for time in range(6)]
        steps = next((time for time in range(1, 6) if plans[time]["terminated"]), 5)
        active, replaced = (np.array([each[name] for each in plans]) for name in arrays[:2])
        new = active[1:] & (replaced[1:] | ~active[:-1])
        firsts = np.array([first[row] for _, _, first in log]).reshape(-1, 3)
        assert firsts[0].all()
        assert (firsts[1:steps] == new[: steps - 1]).all()
        assert not firsts[steps:].any()
        rewarded = (active[1:] | active[:-1])[:steps]
        assert played.returns[row] == pytest.approx(rewarded.sum() / 3)
        assert (played.steps[row], played.success[row]) == (steps, plans[steps]["success"])


def test_talk_rounds_cost_their_messages_and_count_as_no_steps():
    def team(spec, seat, rng):
        def act(obs, first):
            talking = obs[:, spec.layout.observation["talk_round"].start] > 0
            return spec.layout.pack(np.zeros(len(obs), int), np.zeros((len(obs), 1)), talking)

        return planted.Acting(act)

    channel = gridcomm.Channel(talk_rounds=3, gated=True, cost=0.5)
    score = gridcomm.evaluate(team, episodes=5, max_steps=4, channel=channel).conditions["normal"]
    assert (score.steps, score.send_rate) == (4, 0.75)
    assert score.mean_return == pytest.approx(4 * (-0.01 - 3 * 2 * 0.5))


def test_a_ceiling_on_return_needs_a_range(monkeypatch):
    monkeypatch.setattr(LOBBY.rules, "silent_return_ceiling", lambda rules: 1.0)
    with pytest.raises(ValueError, match="needs a return_range"):
        gridcomm.evaluate("random", configure(LOBBY), episodes=2)
