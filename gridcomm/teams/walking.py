"""Steps on a grid, for scripts."""

from gridcomm.common.arrays import Array
from gridcomm.common.jit import inline, kernel
from gridcomm.worlds.grid_kernels import DOWN, LEFT, RIGHT, STAY, UP


@inline
def toward(dx: int, dy: int) -> int:
    """A move on a shortest path to the cell at (dx, dy), along the longer axis."""
    if abs(dx) > abs(dy):
        return RIGHT if dx > 0 else LEFT
    if dy == 0:
        return STAY
    return DOWN if dy > 0 else UP


@kernel
def head_for(offsets: Array, moves: Array) -> None:
    """`toward`, for (batch, 2) offsets."""
    for row in range(len(moves)):
        moves[row] = toward(offsets[row, 0], offsets[row, 1])
