"""A window that shows pictures at a steady pace."""

import os
import sys

from gridcomm.common.arrays import Array
from gridcomm.rendering.canvas import pygame
from gridcomm.rendering.picture import HEIGHT, WIDTH

_WAYLAND = ("XDG_RUNTIME_DIR", "WAYLAND_DISPLAY", "WAYLAND_SOCKET")


class Window:
    """Each environment has its own window, so closing one leaves the others open."""

    def __init__(self) -> None:
        # Otherwise SDL turns SIGTERM into an event, and `kill` no longer ends the process.
        os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
        if sys.platform == "linux" and os.environ.keys().isdisjoint(_WAYLAND):
            # Trying Wayland cannot succeed, and prints an error.
            os.environ.setdefault("SDL_VIDEODRIVER", "x11,kmsdrm,offscreen")
        try:
            pygame.display.init()
            self._window = pygame.Window("gridcomm", (WIDTH, HEIGHT))
        except pygame.error as error:
            raise OSError(f"cannot open a window: {error}") from None
        self._clock = pygame.time.Clock()
        self.is_open = True

    @property
    def is_visible(self) -> bool:
        """Without a display SDL does not fail: it falls back to the offscreen driver."""
        return pygame.display.get_driver() != "offscreen"

    def show(self, pixels: Array, fps: float) -> None:
        if not self.is_open:
            return
        self._clock.tick(fps)
        self._window.get_surface().blit(pygame.surfarray.make_surface(pixels.swapaxes(0, 1)))
        self._window.flip()
        for event in pygame.event.get():
            closed = event.window if event.type == pygame.WINDOWCLOSE else None
            if closed is self._window or event.type == pygame.QUIT:
                self.close()
            elif closed is not None:
                pygame.event.post(event)  # it belongs to another Window

    def close(self) -> None:
        if self.is_open:
            self.is_open = False
            self._window.destroy()
