"""Drawing with pygame: a Canvas in pixels, and on it a Board in a world's own units."""

import bisect
import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.common.extras import needs
from gridcomm.rendering import palette
from gridcomm.rendering.palette import Colour
from gridcomm.rendering.scene import View

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
with needs("render"):
    import pygame

_FINE = 2  # pygame does not smooth the edges of shapes, so draw larger and shrink
_SMALLEST_AGENT = 8  # the radius, in pixels, that a number still fits in


class Canvas:
    """An off-screen picture. Points are (x, y) pixels from the top left."""

    def __init__(self, width: int, height: int, colour: Colour) -> None:
        pygame.font.init()
        self._size = (width, height)
        self._surface = pygame.Surface((width * _FINE, height * _FINE), depth=32)
        self._surface.fill(colour)
        self._font = functools.cache(lambda size: pygame.font.Font(None, round(size * _FINE)))

    def pixels(self) -> Array:
        """(height, width, 3) uint8."""
        small = pygame.transform.smoothscale(self._surface, self._size)
        content = bytearray(pygame.image.tobytes(small, "RGB"))
        return np.frombuffer(content, np.uint8).reshape(*self._size[::-1], 3)

    @contextmanager
    def within(self, box: tuple[int, int, int, int]) -> Iterator[None]:
        """Draw only inside (left, top, width, height)."""
        self._surface.set_clip(_fine(box))
        yield
        self._surface.set_clip(None)

    def box(self, corner: Any, size: Any, colour: Colour, rounding: float = 0) -> None:
        rect = _fine((*corner, *size))
        pygame.draw.rect(self._surface, colour, rect, border_radius=round(rounding * _FINE))

    def disc(self, centre: Any, radius: float, colour: Colour, outline: float = 0) -> None:
        pygame.draw.circle(
            self._surface, colour, _fine(centre), radius * _FINE, round(outline * _FINE)
        )

    def line(self, points: Any, colour: Colour, width: float = 1) -> None:
        thickness = max(1, round(width * _FINE))
        pygame.draw.lines(self._surface, colour, False, _fine(points), thickness)

    def polygon(self, points: Any, colour: Colour, opacity: float = 1) -> None:
        corners = np.array(_fine(points))
        low, high = corners.min(axis=0), corners.max(axis=0)
        area = pygame.Rect(*low, *(high - low + 1)).clip(self._surface.get_clip())
        layer = pygame.Surface(area.size, pygame.SRCALPHA)
        tint = pygame.Color(colour)
        tint.a = round(255 * opacity)
        pygame.draw.polygon(layer, tint, (corners - area.topleft).tolist())
        self._surface.blit(layer, area)

    def text(
        self,
        words: str,
        at: Any,
        size: float,
        colour: Colour = palette.INK,
        anchor: str = "midleft",
        room: float = np.inf,
    ) -> None:
        """Write one line, cut short if it is wider than `room`. `anchor` is a pygame.Rect's."""
        font = self._font(round(size))
        words = words[:120]
        if words[1:] and font.size(words)[0] > room * _FINE:
            cuts = [f"{words[:kept].rstrip(' .')}…" for kept in range(len(words) - 1)]
            fitting = bisect.bisect(cuts, room * _FINE, key=lambda cut: font.size(cut)[0])
            words = cuts[max(0, fitting - 1)]
        image = font.render(words, True, colour)
        self._surface.blit(image, image.get_rect(**{anchor: _fine(at)}))

    def agent(self, index: int, centre: Any, radius: float) -> None:
        colour = palette.agent_colour(index)
        self.disc(centre, radius + 1.5, palette.FLOOR)
        self.disc(centre, radius, colour)
        self._number(index, centre, radius, palette.ink_on(colour))

    def goal(self, index: int, centre: Any, half: float) -> None:
        corner = np.asarray(centre) - half
        self.box(corner, (2 * half, 2 * half), palette.goal_colour(index), rounding=half / 4)
        self._number(index, centre, 0.8 * half, palette.FLOOR)

    def _number(self, index: int, centre: Any, radius: float, colour: Colour) -> None:
        size = radius * (1.9 if index < 10 else 1.6)
        self.text(str(index), (centre[0], centre[1] + size / 20), size, colour, "center")


class Board:
    """The square of a canvas that shows a world. Points and lengths are in the world's units."""

    def __init__(self, canvas: Canvas, corner: tuple[int, int], side: int, view: View) -> None:
        self.canvas = canvas
        self._box = (*corner, side, side)
        self._corner = np.array(corner)
        self._origin = np.array([view.left, view.top])
        self._stretch = side / (np.array([view.right, view.bottom]) - self._origin)
        self.scale = float(abs(self._stretch[0]))
        """Pixels in one unit of the world."""
        self.shows_goals = False

    def to_pixels(self, points: Any) -> Array:
        return self._corner + (np.asarray(points) - self._origin) * self._stretch

    def line(self, points: Any, colour: Colour, pixels: float = 1) -> None:
        with self.canvas.within(self._box):
            self.canvas.line(self.to_pixels(points), colour, pixels)

    def area(self, corners: Any, colour: Colour, opacity: float = 1) -> None:
        with self.canvas.within(self._box):
            self.canvas.polygon(self.to_pixels(corners), colour, opacity)

    def ring(self, centre: Any, radius: float, colour: Colour, pixels: float = 1) -> None:
        with self.canvas.within(self._box):
            self.canvas.disc(self.to_pixels(centre), radius * self.scale, colour, outline=pixels)

    def agent(self, index: int, centre: Any, radius: float) -> None:
        """A numbered disc, enlarged if it would be too small to read."""
        pixels = max(radius * self.scale, _SMALLEST_AGENT)
        self.canvas.agent(index, self.to_pixels(centre), pixels)

    def goal(self, index: int, centre: Any, half: float) -> None:
        """A numbered square, enlarged so that an agent on it cannot hide it."""
        pixels = max(half * self.scale, _SMALLEST_AGENT + 3)
        self.canvas.goal(index, self.to_pixels(centre), pixels)
        self.shows_goals = True

    def text(
        self,
        words: str,
        at: Any,
        pixels: float = 18,
        colour: Colour = palette.INK,
        anchor: str = "center",
        room: float = np.inf,
    ) -> None:
        """One line, cut short if it is wider than `room`. `anchor` is a pygame.Rect's."""
        with self.canvas.within(self._box):
            self.canvas.text(words, self.to_pixels(at), pixels, colour, anchor, room * self.scale)


def _fine(numbers: Any) -> Any:
    return np.rint(np.asarray(numbers) * _FINE).astype(int).tolist()
