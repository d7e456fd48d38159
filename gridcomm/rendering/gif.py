"""Scenes as an animated GIF."""

import io
from collections.abc import Iterable

import numpy as np

from gridcomm.common.extras import needs
from gridcomm.rendering import palette
from gridcomm.rendering.renderer import FPS, Renderer
from gridcomm.rendering.scene import Scene

MAX_FRAMES = 2000  # Pillow holds them all, at 0.4 MiB each
_HOLD_MS = 1000
_SAMPLES = 6


def gif_bytes(scenes: Iterable[Scene], fps: float = FPS) -> bytes:
    """A looping GIF. A scene with a note, such as an episode's last, stays for a second."""
    with needs("render"):
        from PIL import Image

    kept = []
    for scene in scenes:
        kept.append(scene)
        if len(kept) > MAX_FRAMES:
            raise ValueError(
                f"a GIF holds at most {MAX_FRAMES:,} frames: play fewer or shorter episodes"
            )
    renderer = Renderer("rgb_array")
    # All frames share one palette, or flat areas would flicker and the file would be larger.
    samples = [renderer.draw(scene) for scene in kept[:: len(kept) // _SAMPLES + 1]]
    colours = Image.fromarray(np.vstack(samples)).quantize(256 - len(palette.ALL))
    named = bytes.fromhex("".join(palette.ALL).replace("#", ""))
    colours.putpalette([*named, *(colours.getpalette() or [])])
    first, *rest = (
        Image.fromarray(renderer.draw(scene)).quantize(palette=colours, dither=Image.Dither.NONE)
        for scene in kept
    )
    durations = [max(1000 / fps, _HOLD_MS if scene.note else 0) for scene in kept]
    content = io.BytesIO()
    first.save(content, "GIF", save_all=True, append_images=rest, duration=durations, loop=0)
    return content.getvalue()
