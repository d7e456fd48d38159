"""Spread's kernels. Each works on a batch. The constants are MPE's."""

import math

from gridcomm.channel import slots
from gridcomm.common import streams
from gridcomm.common.arrays import Array
from gridcomm.common.jit import inline, kernel

LEFT, RIGHT, DOWN, UP = range(4)
TIME_STEP, DAMPING, THRUST = 0.1, 0.25, 5.0
AGENT_RADIUS, COVER_RADIUS = 0.15, 0.1
CONTACT_FORCE, CONTACT_MARGIN = 100.0, 0.001

_TOUCH = 2 * AGENT_RADIUS
# Further apart than this, the contact force is below 1e-18.
_CONTACT_REACH = _TOUCH + 40 * CONTACT_MARGIN
_seat_in = inline(slots.seat_in)


@kernel
def place(
    rows: Array, keys: Array, agents: Array, goals: Array, velocities: Array, collisions: Array
) -> None:
    """Put agents, at rest, and goals anywhere in [-1, 1]². They may overlap."""
    n = agents.shape[1]
    for row in rows:
        key = streams.branch(keys[row], streams.START)
        collisions[row] = 0
        for index in range(n):
            for axis in range(2):
                draw = 4 * index + axis
                agents[row, index, axis] = 2 * streams.uniform(key, draw) - 1
                goals[row, index, axis] = 2 * streams.uniform(key, draw + 2) - 1
                velocities[row, index, axis] = 0


@kernel
def move(actions: Array, forces: Array, agents: Array, velocities: Array) -> None:
    """Positions advance by the old velocity, so a force first moves an agent one step later.

    `forces` (n, 2) is scratch space.
    """
    batch, n, _ = agents.shape
    for row in range(batch):
        for agent in range(n):
            forces[agent, 0] = THRUST * (actions[row, agent, RIGHT] - actions[row, agent, LEFT])
            forces[agent, 1] = THRUST * (actions[row, agent, UP] - actions[row, agent, DOWN])
        for agent in range(n):
            for other in range(agent + 1, n):
                squared = _distance_squared(agents, agents, row, agent, other)
                # Agents on the very same spot have no direction in which to push each other.
                if 0 < squared < _CONTACT_REACH**2:
                    distance = math.sqrt(squared)
                    depth = CONTACT_MARGIN * _softplus((_TOUCH - distance) / CONTACT_MARGIN)
                    for axis in range(2):
                        apart = agents[row, agent, axis] - agents[row, other, axis]
                        push = CONTACT_FORCE * apart / distance * depth
                        forces[agent, axis] += push
                        forces[other, axis] -= push
        for agent in range(n):
            for axis in range(2):
                velocity = velocities[row, agent, axis]
                agents[row, agent, axis] += TIME_STEP * velocity
                velocity = (1 - DAMPING) * velocity + TIME_STEP * forces[agent, axis]
                velocities[row, agent, axis] = velocity


@kernel
def score(
    agents: Array, goals: Array, local_ratio: float, collisions: Array, rewards: Array
) -> None:
    """Penalise all agents for each goal's distance to its nearest agent, and each collision."""
    batch, n, _ = agents.shape
    for row in range(batch):
        distances = 0.0
        for goal in range(n):
            distances += _nearest_distance(agents, goals, row, goal)
        for agent in range(n):
            rewards[row, agent] -= (1 - local_ratio) * distances
            for other in range(agent):
                if _distance_squared(agents, agents, row, agent, other) < _TOUCH**2:
                    rewards[row, agent] -= local_ratio
                    rewards[row, other] -= local_ratio
                    collisions[row] += 2


@kernel
def find_covered(agents: Array, goals: Array, covered: Array) -> None:
    batch, n, _ = goals.shape
    for row in range(batch):
        for goal in range(n):
            covered[row, goal] = _nearest_distance(agents, goals, row, goal) < COVER_RADIUS


@kernel
def observe(
    rows: Array,
    agents: Array,
    velocities: Array,
    goals: Array,
    sighted: int,
    see_teammates: bool,
    obs: Array,
) -> None:
    n = agents.shape[1]
    for row in rows:
        for agent in range(n):
            x, y = agents[row, agent, 0], agents[row, agent, 1]
            obs[row, agent, 0] = velocities[row, agent, 0]
            obs[row, agent, 1] = velocities[row, agent, 1]
            obs[row, agent, 2], obs[row, agent, 3] = x, y
            if agent < sighted:
                for goal in range(n):
                    obs[row, agent, 4 + 2 * goal] = goals[row, goal, 0] - x
                    obs[row, agent, 5 + 2 * goal] = goals[row, goal, 1] - y
            if see_teammates:
                for slot in range(n - 1):
                    teammate = _seat_in(agent, slot)
                    obs[row, agent, 4 + 2 * (n + slot)] = agents[row, teammate, 0] - x
                    obs[row, agent, 5 + 2 * (n + slot)] = agents[row, teammate, 1] - y


@inline
def _nearest_distance(agents: Array, goals: Array, row: int, goal: int) -> float:
    least = math.inf
    for agent in range(agents.shape[1]):
        least = min(least, _distance_squared(agents, goals, row, agent, goal))
    return math.sqrt(least)


@inline
def _distance_squared(these: Array, those: Array, row: int, this: int, that: int) -> float:
    dx, dy = these[row, this, 0] - those[row, that, 0], these[row, this, 1] - those[row, that, 1]
    return dx * dx + dy * dy


@inline
def _softplus(value: float) -> float:
    return max(value, 0.0) + math.log1p(math.exp(-abs(value)))
