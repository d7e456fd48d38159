import itertools
import json
import re
from types import SimpleNamespace

import numpy as np
import pytest
from gymnasium import spaces
from mpe2 import simple_speaker_listener_v4, simple_spread_v4
from pettingzoo import ParallelEnv
from pettingzoo.utils import BaseParallelWrapper, aec_to_parallel, parallel_to_aec

import gridcomm
from examples import wrap_mpe2
from gridcomm.adapters.games import task
from gridcomm.evaluation.evaluator import default_episodes
from gridcomm.teams import SCRIPTED
from tests.adapters.games.games import Duel, Masked, Motley, Player, Reporting, Riddle

pytestmark = pytest.mark.slow


def riddle(**options):
    return gridcomm.with_channel(Riddle(**options), {"vocab": 3})


def test_the_conditions_work_on_a_game_whose_agents_come_and_go():
    report = gridcomm.evaluate(Player, riddle, episodes=150)
    data = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    normal = data["conditions"].pop("normal")
    assert (normal["success"], normal["steps"]) == (1, 4)
    assert normal["return"] == 2  # two of the three seats are there to be paid 3
    for score in [*data["conditions"].values(), *data["references"].values()]:
        assert score["success"] == pytest.approx(1 / 3, abs=0.13)
    assert (data["verdict"], data["silent_ceiling"], data["task"]) == ("used", None, None)


def test_a_game_and_a_function_that_makes_it_give_one_result():
    by_game, by_function = (gridcomm.evaluate(Player, g, episodes=20) for g in (riddle(), riddle))
    assert by_game.conditions == by_function.conditions


def test_a_team_that_ignores_messages_is_unused():
    assert gridcomm.evaluate("random", riddle, episodes=50).verdict == "unused"


def test_a_game_without_a_channel_has_no_verdict():
    report = gridcomm.evaluate("random", Riddle(), episodes=10)
    assert (list(report.conditions), report.verdict) == (["normal"], None)


def test_the_mpe2_example_uses_its_messages():
    def make():
        return gridcomm.with_channel(simple_speaker_listener_v4.parallel_env(), {"vocab": 3})

    report = gridcomm.evaluate(wrap_mpe2.team, make, episodes=70)
    assert report.verdict == "used"
    assert report.conditions["normal"].success is None


def test_what_was_set_on_a_game_after_it_was_built_holds():
    game = simple_speaker_listener_v4.parallel_env()
    game.unwrapped.max_cycles = 3
    report = gridcomm.evaluate("random", gridcomm.with_channel(game, {}), episodes=2)
    assert report.conditions["normal"].steps == 3


def test_an_endless_game_needs_max_steps(monkeypatch):
    monkeypatch.setattr(task, "UNSTATED_STEPS", 20)
    with pytest.raises(ValueError, match="pass max_steps"):
        gridcomm.evaluate(Player, riddle(steps=-1), episodes=2)
    report = gridcomm.evaluate(Player, riddle(steps=-1), episodes=2, max_steps=7)
    assert report.conditions["normal"].steps == 7


def test_what_cannot_be_played_is_refused():
    game = riddle()
    with pytest.raises(ValueError, match="a new game on each call"):
        gridcomm.evaluate(Player, lambda: game, episodes=5)
    with pytest.raises(ValueError, match="riddle has no 'talker' script"):
        gridcomm.evaluate("talker", game, episodes=5)
    with pytest.raises(ValueError, match="unknown option for a game 'size'"):
        gridcomm.evaluate(Player, game, size=5)
    with pytest.raises(ValueError, match="turn-based"):
        gridcomm.evaluate(Player, simple_speaker_listener_v4.env())


def test_each_seat_acts_in_its_own_space_and_is_held_to_it():
    def make():
        return gridcomm.with_channel(Motley(), {"gated": True, "talk_rounds": 1})

    normal = gridcomm.evaluate("random", make, episodes=10).conditions["normal"]
    assert normal.steps == 4

    def team(spec, seat, rng):
        """A move of 2 fits the padded space, but `knower` has only 0 and 1."""
        shape = () if spec.layout.moves.discrete else (spec.layout.moves.width,)
        move = np.full((2, *shape), 2)
        return SimpleNamespace(act=lambda obs, first: spec.layout.pack(move))

    with pytest.raises(ValueError, match=r"agent_0's move in row 0 must be .* from 0 to 1"):
        gridcomm.evaluate(team, make, episodes=2)


def test_opposite_rewards_are_reported_and_judged_for_each_agent():
    report = gridcomm.evaluate(Player, gridcomm.with_channel(Duel(), {"vocab": 3}), episodes=60)
    data = report.to_dict()
    assert data["conditions"]["normal"]["return"] == 0
    assert data["agents"] == ["knower", "guesser", "late"]
    assert data["conditions"]["normal"]["agent_returns"] == [0, 3, -3]
    assert report.verdict == "used"
    assert "the return of guesser was" in report.in_words()
    assert re.search(r"late +-3\.000", str(report))


@pytest.mark.parametrize(
    ("infos", "success"),
    [
        (lambda agent, step: {"is_success": step == 2}, 0),
        (lambda agent, step: {"is_success": True} if step == 2 else {}, 0),
        (lambda agent, step: {"is_success": agent == "late"}, 0),
        (lambda agent, step: {"is_success": step == 4}, 1),
        (lambda agent, step: {"is_success": True} if agent == "guesser" else {}, 1),
        (lambda agent, step: {}, None),
    ],
)
def test_success_is_what_all_report_on_the_last_step(infos, success):
    report = gridcomm.evaluate("random", Reporting(infos), episodes=3)
    assert report.conditions["normal"].success == report.references["random"].success == success


@pytest.mark.parametrize("channel", [None, {"vocab": 3}, {"vocab": None}], ids=str)
@pytest.mark.parametrize(
    "options", [{}, {"in_observation": True}, {"actions": spaces.MultiDiscrete([3, 3])}], ids=str
)
def test_action_masks_reach_teams_and_references(channel, options):
    masks = []

    def team(spec, seat, rng):
        agent = SCRIPTED["random"](spec, seat, rng)

        def act(obs, first):
            if seat == 1:
                masks.append(obs[0, spec.layout.observation["action_mask"]][:3].tolist())
            return agent.act(obs, first)

        return SimpleNamespace(act=act)

    gridcomm.evaluate(team, gridcomm.with_channel(Masked(**options), channel), episodes=10)
    assert masks[:4] == [[0, 1, 1], [1, 0, 1], [1, 1, 0], [0, 1, 1]]


class Holder(ParallelEnv):
    """A wrapper that follows no convention."""

    def __init__(self, inner):
        self.inner, self.possible_agents = inner, inner.possible_agents
        self.observation_space, self.action_space = inner.observation_space, inner.action_space
        self.reset, self.step = inner.reset, inner.step


@pytest.mark.parametrize("inner", [riddle, lambda: gridcomm.parallel_env("Forced-v0")])
@pytest.mark.parametrize(
    "wrap",
    [
        BaseParallelWrapper,
        Holder,
        lambda env: aec_to_parallel(parallel_to_aec(BaseParallelWrapper(env))),
        lambda env: gridcomm.with_channel(BaseParallelWrapper(env), {}),
    ],
)
def test_a_channel_beneath_a_wrapper_is_refused_with_the_way_out(inner, wrap):
    for game in (wrap(inner()), lambda: wrap(inner())):
        with pytest.raises(ValueError, match="Add the channel last"):
            gridcomm.evaluate("random", game, episodes=2)


def test_a_declared_range_makes_the_bounds_exact_and_is_checked():
    report = gridcomm.evaluate(Player, riddle, episodes=20, return_range=(0, 2))
    assert not report.approximate
    assert 1 < report.conditions["normal"].return_ci[0] < 2
    with pytest.raises(ValueError, match=r"return was 2 .* outside the declared return_range"):
        gridcomm.evaluate(Player, riddle, episodes=20, return_range=(0, 1))
    with pytest.raises(ValueError, match="return_range must"):
        gridcomm.evaluate(Player, riddle, episodes=20, return_range=(1, 0))


def test_a_team_that_improves_with_time_is_unused_on_a_game_played_one_episode_at_a_time():
    calls = itertools.count()

    def team(spec, seat, rng):
        """It peeks at the game, more and more often."""

        def act(obs, first):
            knows = rng.random() < next(calls) / 10_000
            return spec.layout.pack([game.secret if knows else (game.secret + 1) % 3])

        return SimpleNamespace(act=act)

    game = Riddle()
    report = gridcomm.evaluate(team, gridcomm.with_channel(game, {}), episodes=150)
    assert report.verdict == "unused"


@pytest.mark.parametrize(("cycles", "episodes"), [(25, 250), (200, 50)])
def test_a_games_default_episodes_fall_with_its_length(cycles, episodes):
    config = task.configure_game(lambda: simple_spread_v4.parallel_env(max_cycles=cycles))
    assert default_episodes(config) == episodes  # 20,000 steps among 3 agents, in fifties
