"""How Spread is drawn, and what its senders know."""

import math
from typing import TYPE_CHECKING

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.engine import Config
from gridcomm.rendering import palette
from gridcomm.rendering.scene import Scene, View
from gridcomm.tasks.spread.kernels import AGENT_RADIUS, COVER_RADIUS
from gridcomm.tasks.spread.rules import SpreadRules

if TYPE_CHECKING:
    from gridcomm.analysis import Recording
    from gridcomm.rendering.canvas import Board

_USUAL_REACH = 1.3
_TEXT_CELLS = 21
START_SQUARE = [(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]


def view_around(points: Array, radius: float) -> View:
    """There are no walls, so the view widens to include every point."""
    reach = max(_USUAL_REACH, 1.05 * (float(np.abs(points).max()) + radius))
    return View(-reach, reach, reach, -reach)


class SpreadPainter:
    def __init__(self, config: Config) -> None:
        self.sighted = config.rules_as(SpreadRules).sighted

    def view(self, scene: Scene) -> View:
        return view_around(np.concatenate([scene.agents, scene.goals]), AGENT_RADIUS)

    def paint_ground(self, board: "Board", scene: Scene) -> None:
        board.line(START_SQUARE, palette.RULE)
        for index, goal in enumerate(scene.goals):
            board.goal(index, goal, 0.6 * COVER_RADIUS)

    def paint_agents(self, board: "Board", scene: Scene) -> None:
        """A dark rim marks a blind agent, and a ring of a goal's colour the agent on that goal."""
        for index, agent in enumerate(scene.agents):
            board.agent(index, agent, AGENT_RADIUS)
            if index >= self.sighted:
                board.ring(agent, AGENT_RADIUS, palette.INK, pixels=5)
        for agent, goal in _covering(scene):
            board.ring(scene.agents[agent], 1.25 * AGENT_RADIUS, palette.goal_colour(goal), 3)

    def text(self, scene: Scene) -> list[str]:
        reach = self.view(scene).top
        covering = {agent for agent, _ in _covering(scene)}
        things = [("g", index, goal) for index, goal in enumerate(scene.goals)]
        things += [("@" if i in covering else "A", i, at) for i, at in enumerate(scene.agents)]
        marks = np.full((_TEXT_CELLS, _TEXT_CELLS), ".", object)
        for kind, index, (x, y) in things:
            cell = tuple(math.floor((at / reach + 1) / 2 * _TEXT_CELLS) for at in (-y, x))
            shared = marks[cell] != "." and marks[cell].startswith("g") == (kind == "g")
            marks[cell] = kind + ("+" if shared else str(index))
        lines = ["".join(f"{mark:<3}" for mark in row).rstrip() for row in marks]
        return [*lines, f"A agent, g goal, @ agent on a goal, + several; edges at +/-{reach:.1f}"]


def _covering(scene: Scene) -> list[list[int]]:
    """The (agent, goal) pairs in which the agent covers the goal."""
    distances = np.linalg.norm(scene.agents[:, None] - scene.goals, axis=-1)
    return np.argwhere(distances < COVER_RADIUS).tolist()


def facts(recording: "Recording", seat: int) -> dict[str, Array]:
    """The sender's position and velocity, what it sees, its nearest goal and its net force."""
    frame = recording.frame(seat)
    groups = dict.fromkeys(column.group for column in recording.layout.frame_columns)
    things = [group for group in groups if group.startswith(("goal_", "teammate_"))]
    known = {name: frame[name] for name in frame if name.startswith(("position.", "velocity."))}
    own = np.stack([frame["position.x"], frame["position.y"]])
    offsets = {thing: np.stack([frame[f"{thing}.dx"], frame[f"{thing}.dy"]]) for thing in things}
    offsets = {thing: offset for thing, offset in offsets.items() if offset.any()}
    if goals := [offset for thing, offset in offsets.items() if thing.startswith("goal_")]:
        nearest = np.linalg.norm(goals, axis=1).argmin(axis=0)
        offsets["nearest_goal"] = np.array(goals)[nearest, :, np.arange(len(nearest))].T
    for thing, offset in offsets.items():
        known[f"{thing}.x"], known[f"{thing}.y"] = own + offset
    left, right, down, up = recording.moves[:, seat].T
    return known | {"move.right": right - left, "move.up": up - down}
