"""Swaps and causal influence, on teams whose listening is planted."""

import itertools
import math

import numpy as np
import pytest

from gridcomm import Channel
from gridcomm.analysis import influence_of_messages, record, swap_effects, what_is_said
from gridcomm.analysis.report.findings import FALSE_ALARM_RATE
from tests.analysis import planted
from tests.analysis.planted import SMALL, STAY, UP, goal, heard, reader, team_of, towards

pytestmark = pytest.mark.slow

_fresh_seeds = itertools.count()


def unseedable(agent, rows):
    return np.random.default_rng(next(_fresh_seeds)).random(rows)


def heeded(team, **options):
    return [effect.heeded for effect in swap_effects(team, **({"episodes": 60} | SMALL | options))]


@pytest.mark.parametrize(
    ("noise", "exact"),
    [
        (lambda agent, rows: np.ones(rows), True),
        (lambda agent, rows: agent.rng.random(rows), True),
        (lambda agent, rows: np.random.random(rows), True),  # noqa: NPY002
        (unseedable, False),
    ],
)
def test_of_two_informative_components_only_the_one_that_is_read_is_heeded(noise, exact):
    effects = swap_effects(reader(noise), episodes=100, **SMALL)
    assert [effect.heeded for effect in effects] == [True, False, True, False]
    assert {effect.exact for effect in effects} == {exact}
    assert (effects[1].move_change == effects[1].move_change_null == 0) == exact


def test_global_generators_are_put_back():
    np.random.seed(1)  # noqa: NPY002
    heeded(reader())
    assert np.random.random() == np.random.RandomState(1).random()  # noqa: NPY002


def test_a_component_that_only_shifts_the_random_numbers_is_not_heeded():
    def act(agent, obs):
        agent.rng.random(max(0, heard(agent, obs, 1).sum()))
        return agent.rng.integers(5, size=len(obs)), goal(obs)

    effects = swap_effects(team_of(act), episodes=60, **SMALL)
    assert effects[1].move_change > 0.3
    assert not any(effect.heeded for effect in effects)


def test_a_message_that_is_read_once_and_remembered_is_heeded():
    def act(agent, obs):
        agent.memory.append(heard(agent, obs, 1))
        told = agent.memory[1] if agent.step > 5 else np.full(len(obs), -1)
        return towards(told, obs), goal(obs)

    assert heeded(team_of(act)) == [False, True] * 2


@pytest.mark.parametrize("vocab", [6, None])
def test_a_constant_that_is_read_is_heeded(vocab):
    def act(agent, obs):
        return np.where(heard(agent, obs, 0) == 1, UP, STAY), np.ones((len(obs), 2))

    effects = swap_effects(team_of(act), episodes=20, channel=Channel(2, vocab))
    assert [(effect.heeded, effect.forced) for effect in effects[:2]] == [
        (True, True),
        (False, True),
    ]


def test_targeted_messages_among_three_with_a_gate_and_a_delay():
    def act(agent, obs):  # only agent_0 listens, and only to agent_2's second symbol
        move = towards(heard(agent, obs, 1, teammate=1), obs) * (agent.seat == 0)
        return move, goal(obs), agent.rng.random((len(obs), 2)) < 0.7

    channel = Channel(2, 6, targeted=True, gated=True, delay=1)
    effects = swap_effects(team_of(act), episodes=30, size=6, n_agents=3, channel=channel)
    assert [effect.component.name for effect in effects if effect.heeded] == [
        "agent_2.message[1]→agent_0",
        "agent_2.gate→agent_0",
    ]


def test_forces_on_spread():
    def act(agent, obs):
        push = np.abs(heard(agent, obs, 1)) * (agent.seat == 2)
        return np.outer(push, [1, 0, 0, 0]), np.tanh(obs[:, 2:4])

    effects = swap_effects(team_of(act), "Spread-v0", episodes=20, max_steps=5)
    assert [effect.heeded for effect in effects] == [False, True, False, False, False, False]


def test_the_size_of_the_effect():
    def act(agent, obs):  # of 12 moves, 11 copy a fair die of 5
        return heard(agent, obs, 0).clip(0), agent.rng.integers(5, size=(len(obs), 2))

    copied = swap_effects(team_of(act), episodes=300, **SMALL)[0]
    assert copied.move_change == pytest.approx(0.8 * 11 / 12, abs=0.02)
    assert copied.return_loss_ci[0] <= 0 <= copied.return_loss_ci[1]
    # With its x swapped the talker wins only by passing its goal, or when the donor's x is alike.
    needed = swap_effects("talker", episodes=100, **SMALL)[0]
    assert 0.5 < needed.return_loss_ci[0] < needed.return_loss < 1


def test_false_alarms_over_100_seeds_of_a_null_team():
    alarms, unadjusted = 0, 0
    for seed in range(100):
        options = {**SMALL, "episodes": 40, "seed": seed, "size": 3, "max_steps": 3}
        said = what_is_said(record(planted.babbler, **options), seed=seed)
        flags = [each.informative for each in said.components + said.senders]
        alarms += any(flags + heeded(planted.babbler, **options))
        unadjusted += any(
            e.p <= 0.05 for part in said.components for e in part.information.values()
        )
    assert alarms <= 100 * FALSE_ALARM_RATE
    assert unadjusted > 30


def test_false_alarms_when_the_noise_cannot_be_seeded():
    team = team_of(lambda agent, obs: ((5 * unseedable(agent, len(obs))).astype(int), goal(obs)))
    global _fresh_seeds
    _fresh_seeds = itertools.count()
    alarms = sum(any(heeded(team, episodes=30, seed=seed, max_steps=2)) for seed in range(100))
    assert alarms <= 100 * FALSE_ALARM_RATE


@pytest.mark.parametrize("delay", [0, 2])
def test_an_obeyed_coin_has_one_bit_of_influence(delay):
    def act(agent, obs):  # only agent_1 obeys
        return heard(agent, obs, 0).clip(0) * agent.seat, agent.rng.integers(2, size=(len(obs), 1))

    team = team_of(act)
    obeyed, ignored = influence_of_messages(
        team, record(team, episodes=99, channel=Channel(delay=delay))
    )
    # The entropy of 16 fair bits falls short of 1 by about 1 / (2·16·ln 2).
    expected = pytest.approx(1 - 1 / (32 * math.log(2)), abs=0.03)
    assert (obeyed.cic, obeyed.across_episodes, obeyed.null) == (expected, expected, 0)
    assert (ignored.cic, ignored.across_episodes) == (0, 0)


def test_a_deterministic_sender_has_influence_only_across_episodes():
    team = reader(lambda agent, rows: agent.rng.random(rows))
    influence = influence_of_messages(team, record(team, episodes=50, **SMALL))[0]
    assert influence.cic == influence.null == 0
    assert influence.across_episodes > 0.5


def test_noise_that_cannot_be_seeded_shows_in_the_null():
    team = reader(unseedable)
    influence = influence_of_messages(team, record(team, episodes=50, **SMALL), states=16)[0]
    assert 0 < influence.null < 0.2 < influence.across_episodes
