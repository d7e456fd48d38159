"""How Speaker-Listener is drawn, and what its speaker knows."""

from typing import TYPE_CHECKING

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.engine import Config
from gridcomm.rendering import Scene, View, palette
from gridcomm.tasks.speaker_listener.rules import LISTENER, SPEAKER
from gridcomm.tasks.spread.view import START_SQUARE, view_around

if TYPE_CHECKING:
    from gridcomm.analysis import Recording
    from gridcomm.rendering.canvas import Board

_RADIUS = 0.075


class SpeakerListenerPainter:
    """A ring marks the landmark that is the goal."""

    def __init__(self, config: Config) -> None:
        pass

    def view(self, scene: Scene) -> View:
        return view_around(scene.agents, _RADIUS)

    def paint_ground(self, board: "Board", scene: Scene) -> None:
        board.line(START_SQUARE, palette.RULE)
        for index, landmark in enumerate(scene.goals):
            board.goal(index, landmark, 0.04)
        goal = int(scene.state["goal.landmark"])
        board.ring(scene.goals[goal], 2 * _RADIUS, palette.goal_colour(goal), pixels=3)

    def paint_agents(self, board: "Board", scene: Scene) -> None:
        for seat, agent in enumerate(scene.agents):
            board.agent(seat, agent, _RADIUS)

    def text(self, scene: Scene) -> list[str]:
        things = [(f"g{index}", at) for index, at in enumerate(scene.goals)]
        things.append((f"A{LISTENER}", scene.agents[LISTENER]))
        lines = [f"{name} is at ({x:+.2f}, {y:+.2f})" for name, (x, y) in things]
        return [f"A{SPEAKER} sees that the goal is g{scene.state['goal.landmark']:.0f}", *lines]


def facts(recording: "Recording", seat: int) -> dict[str, Array]:
    """Which landmark is the goal. It is NaN for the listener, which does not see it."""
    frame = recording.frame(seat)
    goal = np.argmax([frame[f"goal.{colour}"] for colour in ("red", "green", "blue")], axis=0)
    return {"goal.landmark": np.where(seat == SPEAKER, goal, np.nan)}
