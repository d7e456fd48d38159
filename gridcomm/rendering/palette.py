"""Colours. Shapes and numbers carry the same information, for readers who cannot tell them."""

from typing import TypeAlias

Colour: TypeAlias = str
"""Written "#rrggbb"."""

PAGE, FLOOR, RULE = "#f3f4f7", "#ffffff", "#dfe2e8"
INK, FAINT, FAILED = "#1f2430", "#667085", "#b54708"

_AGENTS = ("#d62839", "#f783bf", "#f08c00", "#862e9c", "#8d5524", "#f2c230", "#a61e4d", "#b197fc")
_GOALS = ("#1c64d8", "#2b9a48", "#0c8599", "#364fc7", "#5c940d", "#495057", "#087f5b", "#1864ab")

ALL = (PAGE, FLOOR, RULE, INK, FAINT, FAILED, *_AGENTS, *_GOALS)


def agent_colour(index: int) -> Colour:
    return _AGENTS[index % len(_AGENTS)]


def goal_colour(index: int) -> Colour:
    return _GOALS[index % len(_GOALS)]


def ink_on(colour: Colour) -> Colour:
    red, green, blue = bytes.fromhex(colour[1:])
    return INK if 0.299 * red + 0.587 * green + 0.114 * blue > 150 else FLOOR
