import json

import pytest
from mpe2 import simple_speaker_listener_v4

import gridcomm
from examples import wrap_mpe2
from gridcomm.evaluation import game_arena
from tests.wrapper.games import Player, Riddle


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

    report = gridcomm.evaluate(wrap_mpe2.team, make, episodes=30)
    assert report.verdict == "used"
    assert report.conditions["normal"].success is None


def test_what_was_set_on_a_game_after_it_was_built_holds():
    game = simple_speaker_listener_v4.parallel_env()
    game.unwrapped.max_cycles = 3
    report = gridcomm.evaluate("random", gridcomm.with_channel(game, {}), episodes=2)
    assert report.conditions["normal"].steps == 3


def test_an_endless_game_needs_max_steps(monkeypatch):
    monkeypatch.setattr(game_arena, "_UNSTATED_STEPS", 20)
    with pytest.raises(ValueError, match="pass max_steps"):
        gridcomm.evaluate(Player, riddle(steps=-1), episodes=2)
    report = gridcomm.evaluate(Player, riddle(steps=-1), episodes=2, max_steps=7)
    assert report.conditions["normal"].steps == 7


def test_what_cannot_be_played_is_refused():
    game = riddle()
    with pytest.raises(ValueError, match="a new game on each call"):
        gridcomm.evaluate(Player, lambda: game, episodes=5)
    with pytest.raises(ValueError, match="own tasks only"):
        gridcomm.evaluate("talker", game, episodes=5)
    with pytest.raises(ValueError, match="unknown option for a game 'size'"):
        gridcomm.evaluate(Player, game, size=5)
    with pytest.raises(ValueError, match="turn-based"):
        gridcomm.evaluate(Player, simple_speaker_listener_v4.env())
