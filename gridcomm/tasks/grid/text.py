"""Grids in words."""

from gridcomm.common.arrays import Array
from gridcomm.language.view import point
from gridcomm.tasks.grid.rules import GridRules
from gridcomm.tasks.grid.sight import offsets


def geometry(size: int) -> str:
    return (
        f"The grid is {size} by {size}, and a cell is written (x, y), from 0 to {size - 1}. "
        "Moving right adds 1 to x, and left takes 1 from x. "
        "Moving down adds 1 to y, and up takes 1 from y."
    )


def rewards(rules: GridRules) -> str:
    slip = f" A move is replaced by a random one with probability {rules.slip:g}."
    return f"Success pays 1, and each step costs 0.01.{slip if rules.slip else ''}"


def others_in_view(counts: Array, vision: int, things: str) -> str:
    """`counts` is a square window that includes the agent itself."""
    places = [
        point(offset)
        for offset, count in zip(offsets(vision), counts, strict=True)
        for _ in range(int(count) - (offset == (0, 0)))
    ]
    if not places:
        return f"You see no other {things}."
    return f"You see other {things} at these offsets from you: {', '.join(places)}."
