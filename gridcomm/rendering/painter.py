"""What a task provides to draw its world, and what is drawn if it provides nothing."""

import math
from typing import TYPE_CHECKING, Protocol

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.engine import Config
from gridcomm.rendering import palette
from gridcomm.rendering.scene import Scene, View

if TYPE_CHECKING:
    from gridcomm.rendering.canvas import Board

_TEXT_ROWS = 24
_TEXT_WIDTH, _BOARD_WIDTH = 80, 75  # in characters
_ROWS, _ROW_HEIGHT, _TABLE_TOP = 13, 0.04, 0.47


class Painter(Protocol):
    """Draws one task's world. A task's `painter` hook is called with the Config to make one.

    A painter never imports pygame, so that text works without it. Messages are drawn between the
    world's positions. If the world has none, add a method `places(scene)` that returns where each
    seat is drawn, (n_agents, 2).
    """

    def view(self, scene: Scene) -> View: ...

    def paint_ground(self, board: "Board", scene: Scene) -> None:
        """Draw what lies under the messages: the floor, fields of view, goals."""

    def paint_agents(self, board: "Board", scene: Scene) -> None:
        """Draw what lies over them."""

    def text(self, scene: Scene) -> list[str]:
        """The world as lines of plain text."""


def painter_of(config: Config) -> Painter:
    make = config.task.hook("painter")
    return make(config) if make else ColumnPainter()


class ColumnPainter:
    """Draws any world: its seats in a ring, above the named columns of its state."""

    def view(self, scene: Scene) -> View:
        return View(0, 0, 1, 1)

    def places(self, scene: Scene) -> Array:
        angles = np.linspace(0, 2 * np.pi, scene.config.n_agents, endpoint=False)
        return np.stack([0.5 - 0.38 * np.cos(angles), 0.22 - 0.16 * np.sin(angles)], axis=1)

    def paint_ground(self, board: "Board", scene: Scene) -> None:
        top = _TABLE_TOP - _ROW_HEIGHT
        board.line([(0, top), (1, top)], palette.RULE)
        entries = _entries(scene, max(1, _BOARD_WIDTH // _entry_width(scene)) * _ROWS)
        width = 0.96 / max(1, math.ceil(len(entries) / _ROWS))
        for index, entry in enumerate(entries):
            at = (0.03 + index // _ROWS * width, _TABLE_TOP + index % _ROWS * _ROW_HEIGHT)
            board.text(entry, at, anchor="midleft", room=0.96 * width)

    def paint_agents(self, board: "Board", scene: Scene) -> None:
        radius, inactive = min(0.04, 0.45 / scene.config.n_agents), scene.inactive
        for seat, place in enumerate(self.places(scene)):
            if seat in inactive:
                board.ring(place, radius, palette.FAINT)
                board.text(str(seat), place, colour=palette.FAINT)
            else:
                board.agent(seat, place, radius)

    def text(self, scene: Scene) -> list[str]:
        width = _entry_width(scene)
        across = max(1, _TEXT_WIDTH // width)
        entries = [entry.ljust(width) for entry in _entries(scene, across * _TEXT_ROWS)]
        rows = min(len(entries), _TEXT_ROWS)
        return ["".join(entries[row::rows]).rstrip() for row in range(rows)]


def _entry_width(scene: Scene) -> int:
    return max(map(len, scene.state), default=0) + len(" = -1.234e+05 ")


def _entries(scene: Scene, most: int) -> list[str]:
    entries = [f"{name} = {_number(value)}" for name, value in scene.state.items()]
    if len(entries) > most:
        entries[most - 1 :] = [f"and {len(entries) - most + 1:,} more"]
    return entries


def _number(value: float) -> str:
    """Whole numbers are not rounded, since they may be ids."""
    return f"{value:.0f}" if value % 1 == 0 and abs(value) < 1e9 else f"{value:.4g}"
