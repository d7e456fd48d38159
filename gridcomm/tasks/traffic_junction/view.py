"""How Traffic Junction is drawn, and what its senders know."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.engine import Config
from gridcomm.rendering import Scene, View, palette
from gridcomm.tasks.grid.view import outline_of
from gridcomm.tasks.traffic_junction.roads import OFF, roads_of
from gridcomm.tasks.traffic_junction.rules import TrafficJunctionRules
from gridcomm.worlds.base import ACTIVE

if TYPE_CHECKING:
    from gridcomm.analysis import Recording
    from gridcomm.rendering.canvas import Board

_SQUARE = outline_of(0, 1)


class TrafficJunctionPainter:
    """A car's line shows its next cells. A bar ahead of it means that it has just braked."""

    def __init__(self, config: Config) -> None:
        rules = config.rules_as(TrafficJunctionRules)
        self.roads, self.n, self.vision = roads_of(rules.roads), rules.n_agents, rules.vision

    def view(self, scene: Scene) -> View:
        return View(-0.5, -0.5, self.roads.size - 0.5, self.roads.size - 0.5)

    def places(self, scene: Scene) -> Array:
        cells = [int(scene.state[f"car_{seat}.cell"]) for seat in range(self.n)]
        return self.roads.points[cells]

    def paint_ground(self, board: "Board", scene: Scene) -> None:
        for point in self.roads.points:
            board.area(point + 0.94 * _SQUARE, palette.RULE)
        for at, ahead in self.roads.points[np.unique(self.roads.routes[:, :2], axis=0)]:
            forward = 0.15 * (ahead - at)
            aside = 1.5 * forward[::-1]
            board.line([at - forward + aside, at + forward, at - forward - aside], palette.FAINT, 2)
        for cell, seats in self._cars(scene).items():
            point = self.roads.points[cell]
            if self.vision:
                window = point + _SQUARE * (2 * self.vision + 1)
                board.area(window, palette.agent_colour(seats[0]), 0.1)
            if len(seats) > 1:
                board.area(point + 1.3 * _SQUARE, palette.FAILED)
            for seat in seats:
                self._paint_heading(board, scene, seat, cell)
        if not scene.state["traffic.safe"]:
            corner = np.full(2, 0.02 * self.roads.size - 0.5)
            board.text("collision", corner, 24, palette.FAILED, "topleft")

    def paint_agents(self, board: "Board", scene: Scene) -> None:
        for cell, seats in self._cars(scene).items():
            for rank, seat in enumerate(seats):
                at = self.roads.points[cell] + 0.6 * ((rank + 0.5) / len(seats) - 0.5)
                board.agent(seat, at, 0.34 if len(seats) == 1 else 0.26)

    def _paint_heading(self, board: "Board", scene: Scene, seat: int, cell: int) -> None:
        route = self.roads.routes[int(scene.state[f"car_{seat}.route"])]
        path = self.roads.points[route[route != OFF][np.argmax(route == cell) :][:3]]
        if len(path) < 2:
            return
        if scene.state[f"car_{seat}.braked"]:
            forward = path[1] - path[0]
            front, aside = path[0] + 0.48 * forward, 0.4 * forward[::-1]
            board.line([front - aside, front + aside], palette.INK, 3)
        else:
            board.line([*path[:-1], path[-2:].mean(axis=0)], palette.agent_colour(seat), 4)

    def text(self, scene: Scene) -> list[str]:
        marks = np.full((self.roads.size,) * 2, "", object)
        x, y = self.roads.points.T
        marks[y, x] = "."
        for cell, seats in self._cars(scene).items():
            kind = "B" if scene.state[f"car_{seats[0]}.braked"] else "A"
            marks[y[cell], x[cell]] = f"{kind}{seats[0]}" if len(seats) == 1 else "XX"
        lines = ["".join(f"{mark:<4}" for mark in row).rstrip() for row in marks]
        return [*lines, "A car, B car that braked, XX collision, . road"]

    def _cars(self, scene: Scene) -> dict[int, list[int]]:
        """The seats on each occupied cell."""
        found = defaultdict(list)
        for seat in range(self.n):
            if scene.state[f"car_{seat}.active"]:
                found[int(scene.state[f"car_{seat}.cell"])].append(seat)
        return found


def facts(recording: "Recording", seat: int) -> dict[str, Array]:
    """The sender's route and place. All are NaN for an empty seat."""
    roads = roads_of(recording.config.rules_as(TrafficJunctionRules).roads)
    frame = recording.frame(seat)
    route, progress = roads.locate(np.stack([frame["car.route"], frame["car.cell"]], axis=1))
    cell = roads.routes[route, progress]
    known = {
        "car.entry": route * roads.entries // len(roads.routes),
        "car.route": route,
        "car.progress": progress,
        "car.x": roads.points[cell, 0],
        "car.y": roads.points[cell, 1],
        "car.on_junction": roads.crossing[cell],
        "car.braked": frame["car.braked"],
        "cars_in_view": sum(frame[name] for name in frame if name.startswith("cars.")) - 1,
    }
    return {name: np.where(frame[f"{ACTIVE}.flag"], each, np.nan) for name, each in known.items()}
