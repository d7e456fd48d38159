"""Shortest paths on a grid, and matching agents to goals."""

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.common.jit import inline, kernel
from gridcomm.tasks.grid.kernels import DOWN, LEFT, RIGHT, STAY, UP

OFFSETS = np.array([(0, 0), (0, -1), (0, 1), (-1, 0), (1, 0)])
"""The (dx, dy) of each move."""


@inline
def toward(dx: int, dy: int) -> int:
    """A move on a shortest path to the cell at (dx, dy), along the longer axis."""
    if abs(dx) > abs(dy):
        return RIGHT if dx > 0 else LEFT
    if dy == 0:
        return STAY
    return DOWN if dy > 0 else UP


@inline
def offset_of(move: int) -> tuple[int, int]:
    return int(move == RIGHT) - int(move == LEFT), int(move == DOWN) - int(move == UP)


@inline
def approach(at: Array, target: Array, goals: Array) -> int:
    """Like `toward`, but avoid other goals if that is no longer, since sharing one is penalised."""
    dx, dy = target[0] - at[0], target[1] - at[1]
    move = toward(dx, dy)
    if dx and dy:
        step_x, step_y = offset_of(move)
        for goal in range(len(goals)):
            if goals[goal, 0] == at[0] + step_x and goals[goal, 1] == at[1] + step_y:
                return toward(0, dy) if step_x else toward(dx, 0)
    return move


def walk_to(at: Array, goals: Array, chosen: Array) -> Array:
    """(batch,) moves from `at` (batch, 2) to the `chosen` (batch,) of `goals` (batch, n, 2)."""
    moves = np.zeros(len(at), np.int64)
    at, goals, chosen = (np.ascontiguousarray(each, np.int64) for each in (at, goals, chosen))
    _walk_to(at, goals, chosen, moves)
    return moves


def walk_to_cell(at: Array, cell: Array) -> Array:
    """(batch,) moves from `at` to `cell`, both (batch, 2)."""
    return walk_to(at, cell[:, None], np.zeros(len(at)))


def match(agents: Array, goals: Array) -> Array:
    """(batch, n): a goal for each agent that minimises the longest walk (bottleneck assignment)."""
    agents, goals = agents.astype(np.int64), goals.astype(np.int64)
    batch, n, _ = agents.shape
    owners = np.full((batch, n), -1)
    _match(agents, goals, np.zeros((n + 3, n), np.int64), owners)
    return owners.argsort(axis=1)


@kernel
def _walk_to(at: Array, goals: Array, chosen: Array, moves: Array) -> None:
    for row in range(len(moves)):
        moves[row] = approach(at[row], goals[row, chosen[row]], goals[row])


@kernel
def _match(agents: Array, goals: Array, scratch: Array, owners: Array) -> None:
    batch, n = owners.shape
    walks = scratch[:n]
    for row in range(batch):
        for agent in range(n):
            for goal in range(n):
                dx = agents[row, agent, 0] - goals[row, goal, 0]
                walks[agent, goal] = abs(dx) + abs(agents[row, agent, 1] - goals[row, goal, 1])
        for agent in range(n):
            _augment(agent, walks, owners[row], scratch[n], scratch[n + 1], scratch[n + 2])


@kernel
def _augment(
    agent: int, walks: Array, owners: Array, shortest: Array, via: Array, reached: Array
) -> None:
    """Give `agent` a goal, along the augmenting path whose longest walk is shortest."""
    n = len(owners)
    for goal in range(n):
        shortest[goal], via[goal], reached[goal] = walks[agent, goal], -1, 0
    while True:
        nearest = -1
        for goal in range(n):
            if not reached[goal] and (nearest < 0 or shortest[goal] < shortest[nearest]):
                nearest = goal
        if owners[nearest] < 0:
            break
        reached[nearest] = 1
        for goal in range(n):
            if not reached[goal] and walks[owners[nearest], goal] < shortest[goal]:
                shortest[goal], via[goal] = walks[owners[nearest], goal], nearest
    while via[nearest] >= 0:
        owners[nearest] = owners[via[nearest]]
        nearest = via[nearest]
    owners[nearest] = agent
