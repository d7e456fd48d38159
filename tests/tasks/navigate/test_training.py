"""The hand-made memories, and the aids that pay for a search."""

import itertools
import math

import numpy as np
import pytest
import torch

import gridcomm
from gridcomm.baselines.runs.recipes import check_new_runs
from gridcomm.tasks.navigate.training.goal_memory import GoalMemory, goal_columns
from gridcomm.tasks.navigate.training.shaping import SearchReward, TeamSearchReward
from gridcomm.tasks.navigate.training.visit_map import VisitMap
from tests.baselines.helpers import collect, tiny_learner, tiny_recipe

STAY, UP, DOWN, LEFT, RIGHT = range(5)
GOING_ON = np.array([False])


def batch_of(task, num_envs=1, **options):
    return gridcomm.make_batch(task, num_envs, channel=None, autoreset="next_step", **options)


def walk(env, seed, steps):
    """Yield after each step of a random walk: the reckoning, and the rows that it describes."""
    rng, (obs, _) = np.random.default_rng(seed), env.reset(seed)
    reckoning = GoalMemory(env.num_envs, env.n_agents, env.config)
    first, ended = np.ones(env.num_envs, bool), np.zeros(env.num_envs, bool)
    for _ in range(steps):
        moves = rng.integers(5, size=(env.num_envs, env.n_agents))
        reckoning.read(first)
        reckoning.update(obs, moves)
        obs, _, terminated, truncated, _ = env.step(moves)
        yield reckoning, ~ended
        first, ended = ended, terminated | truncated


@pytest.mark.parametrize("task", ["Navigate-v0", "Paper-v0"])
def test_what_reckoning_is_sure_of_is_true(task):
    env, checked = batch_of(task, 32, size=5, n_agents=3, vision_range=1, max_steps=60), 0
    low, high = np.array([(column.low, column.high) for column in goal_columns(env.config)]).T
    for reckoning, rows in walk(env, seed=0, steps=150):
        agents, bounds = env.world.agents[rows], reckoning.bounds[rows]
        assert ((bounds[..., 0] <= agents) & (agents <= bounds[..., 1])).all()
        assert ((low <= reckoning.readings) & (reckoning.readings <= high)).all()
        was_located = reckoning.beliefs.located.reshape(-1, 3)
        for row, seat in np.argwhere(rows[:, None] & was_located):
            offsets = (env.world.goals[row] - env.world.agents[row, seat]).tolist()
            for known, *signs, dx, dy in reckoning.readings[row, seat, :15].reshape(3, 5):
                assert signs == np.sign([dx, dy]).tolist()
                assert [4 * dx, 4 * dy] in offsets if known else dx == dy == 0
                checked += known
    assert checked > 1000


def test_reckoning_by_hand_on_paper():
    env = batch_of("Paper-v0", size=5, vision_range=1)
    obs, _ = env.reset(0, {"agents": [(2, 2), (4, 4)], "goals": [(3, 2), (0, 4)]})
    reckoning, learned = GoalMemory(1, 2, env.config), []
    assert reckoning.readings[0, 0].tolist() == [0] * 10 + [0, 4, 0, 4]
    for moves in ([LEFT, RIGHT], [LEFT, STAY], [STAY, LEFT]):
        reckoning.update(obs, np.array([moves]))
        obs, *_ = env.step([moves])
        learned.append(reckoning.learned[0, 1])
    # Agent 0 saw a goal on its right, so its x was 3 at most; then it walked left twice.
    assert reckoning.readings[0, 0, -4:].tolist() == [0, 1, 0, 4]
    assert reckoning.readings[0, 1, -4:].tolist() == [0, 3, 0, 4]
    assert learned == [1, 0, 0]


def test_the_locating_aid_pays_once_for_each_row_and_column_ruled_out():
    settings = {"task": "Paper-v0", "size": 4, "reckoning": True, "kind": "silent", "shaping": 0}
    paid, plain = (
        collect(tiny_learner(**settings, locating=weight, rollout_steps="episode"))[0]
        for weight in (1.0, 0.0)
    )
    totals = (paid.rewards - plain.rewards).sum(0)[plain.valid[199]]
    assert len(totals)
    torch.testing.assert_close(totals, torch.full_like(totals, 3 + 3))


def test_the_trail_equals_a_plain_model():
    size, rng = 5, np.random.default_rng(0)
    trail, last_seen = VisitMap(1, 1, size, sight=1), {}
    cells = list(np.ndindex(size, size))
    for step in range(40):
        here, there = rng.integers(size, size=(2, 2))
        trail.step(here[None, None], there[None, None])
        last_seen |= {cell: step for cell in cells if math.dist(cell, here) <= 1}
        pulls = np.zeros(4)
        for cell in cells:
            (dx, dy), distance = cell - there, math.dist(cell, there)
            staleness = min((step - last_seen.get(cell, -math.inf)) / size**2, 1)
            if distance > 1:
                pulls += np.maximum([-dy, dy, -dx, dx], 0) * staleness**3 / distance**5
        np.testing.assert_allclose(trail.shares[0, 0], pulls / pulls.sum(), atol=1e-5)
    trail.forget(np.array([True]))
    assert (trail.stale == size**2).all()


def test_the_trail_of_a_blind_agent_starts_once_it_knows_where_it_is():
    settings = {"task": "Paper-v0", "size": 6, "inputs": "raw", "rollout_steps": 150}
    rollout, _ = collect(tiny_learner(**settings, reckoning=True, trail=True, kind="silent"))
    inputs = torch.stack([step.inputs.obs() for step in rollout.tape.decisions[0]])
    bounds, has_trail = inputs[..., -8:-4], inputs[..., -4:].sum(-1) > 0
    located = (bounds[..., ::2] == bounds[..., 1::2]).all(-1)
    assert not (has_trail & ~located).any()
    assert has_trail[1:][located[1:] & located[:-1]].all()
    assert 0 < has_trail.float().mean() < 1


def test_the_search_reward_by_hand():
    env = gridcomm.make_batch("Navigate-v0", channel=None, vision_range=1, autoreset="next_step")
    env.reset(0, {"agents": [(0, 0), (5, 5)], "goals": [(2, 0), (9, 9)]})
    search, going_on = SearchReward(env, novelty=1, approach=100), np.array([False])
    earned = []
    for moves in ([4, 4], [4, 3], [3, 0]):  # right and right, right and left, left and stay
        env.step([moves])
        earned += search.rewards(going_on).tolist()
    assert earned == [[2 + 100, 3], [2 + 100, 0], [-100, 0]]
    env.reset(1)
    assert not search.rewards(~going_on).any()
    assert search.seen.sum() <= 10


def test_the_team_search_reward_by_hand():
    env = batch_of("Navigate-v0", vision_range=1)
    env.reset(0, {"agents": [(0, 0), (2, 1)], "goals": [(2, 0), (0, 3)]})
    search, earned = TeamSearchReward(env, novelty=1, approach=100), []
    for moves in ([RIGHT, STAY], [DOWN, DOWN], [LEFT, LEFT], [DOWN, UP], [RIGHT, RIGHT]):
        env.step([moves])
        earned += search.rewards(GOING_ON).tolist()
    # Agent 0 first sees only what agent 1 has. It finds the last goal on its fourth step, and on
    # its fifth walks away from it, while agent 1 nears the other.
    assert earned == [[0, 0], [1, 2], [1, 1], [1, 0], [-100, 100]]
    env.reset(1)
    assert not search.rewards(~GOING_ON).any()
    assert search.seen.sum() <= 10


def test_the_team_search_reward_equals_a_plain_model():
    env, rng = batch_of("Navigate-v0", size=6, n_agents=3), np.random.default_rng(0)
    for seed in range(10):
        env.reset(seed)
        search, goals = TeamSearchReward(env, 1, 100), [*map(tuple, env.world.goals[0])]

        def in_sight(place):
            return {cell for cell in np.ndindex(6, 6) if math.dist(cell, place) <= 2}

        seen = set().union(*map(in_sight, env.world.agents[0]))
        while env.steps[0] < 30 and not env.ended[0]:
            before = env.world.agents[0].copy()
            env.step(rng.integers(5, size=(1, 3)))
            after, earned = env.world.agents[0], search.rewards(GOING_ON)[0].tolist()
            if seen >= {*goals}:
                orders = np.array([*itertools.permutations(goals)])
                walks, left = (np.abs(orders - at).sum(2) for at in (before, after))
                best = walks.max(1) == walks.max(1).min()
                assert earned in (100 * (walks - left))[best].tolist()
                continue
            for seat, place in enumerate(after):
                assert earned[seat] == len(in_sight(place) - seen)
                seen |= in_sight(place)


def test_a_blind_agent_finds_nothing_for_the_team_until_it_knows_where_it_is():
    env = batch_of("Paper-v0", size=4, vision_range=0)
    obs, _ = env.reset(0, {"agents": [(3, 3), (3, 0)], "goals": [(0, 3), (2, 2)]})
    reckoning, earned = GoalMemory(1, 2, env.config), []
    search = TeamSearchReward(env, 1, 0, reckoning)
    for move in [UP] * 3 + [LEFT] * 3 + [DOWN]:
        reckoning.update(obs, np.array([[move, STAY]]))
        obs, *_ = env.step([[move, STAY]])
        earned.append(search.rewards(GOING_ON)[0, 0])
    assert earned == [0] * 5 + [1, 1]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"reckoning": True}, "agent.reckoning would have no effect"),
        ({"task": "Navigate-v0", "team_search": True}, "novelty and approach"),
        ({"task": "Paper-v0", "locating": 0.1}, "agent.reckoning"),
        ({"task": "Paper-v0", "trail": True}, "a trail needs reckoning"),
    ],
    ids=str,
)
def test_parts_that_would_do_nothing_are_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        check_new_runs([tiny_recipe(**settings)])
