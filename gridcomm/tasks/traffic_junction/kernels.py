"""The rules of Traffic Junction, over a batch."""

from gridcomm.common import streams
from gridcomm.common.arrays import Array
from gridcomm.common.jit import kernel
from gridcomm.tasks.traffic_junction.roads import OFF

GAS, BRAKE = range(2)
AGE_REWARD, COLLISION_REWARD = -0.01, -10.0

ROUTE, PROGRESS, CELL, AGE, BRAKED = range(5)
"""The last axis of `cars`. A car that leaves keeps its cell, for its last message's range."""


@kernel
def drive(
    actions: Array,
    routes: Array,
    cars: Array,
    active: Array,
    replaced: Array,
    counts: Array,
    delivered: Array,
) -> None:
    """Move the cars. `replaced` marks the seats that they leave, until `arrive` has run."""
    batch, n = active.shape
    for row in range(batch):
        for seat in range(n):
            replaced[row, seat] = False
            if not active[row, seat]:
                continue
            car, braked = cars[row, seat], int(actions[row, seat, 0])
            car[PROGRESS] += 1 - braked
            cell = routes[car[ROUTE], car[PROGRESS]]
            counts[row, car[CELL]] -= 1
            if cell == OFF:
                active[row, seat], replaced[row, seat] = False, True
                delivered[row] += 1
                car[ROUTE] = car[PROGRESS] = car[AGE] = car[BRAKED] = 0
            else:
                counts[row, cell] += 1
                car[CELL], car[AGE], car[BRAKED] = cell, car[AGE] + 1, braked


@kernel
def arrive(
    keys: Array,
    steps: Array,
    rate: float,
    entries: int,
    routes: Array,
    cars: Array,
    active: Array,
    counts: Array,
) -> None:
    """Add new cars. Each entry and step has its own draws, so moves do not change later ones."""
    batch, n = active.shape
    choices = len(routes) // entries
    for row in range(batch):
        key, free = streams.branch(keys[row], streams.START), n
        for seat in range(n):
            free -= active[row, seat]
        for entry in range(entries):
            draw = 3 * (steps[row] * entries + entry)
            if free == 0 or streams.uniform(key, draw) >= rate:
                continue
            skip, seat = streams.below(key, draw + 1, free), -1
            while skip >= 0:
                seat += 1
                skip -= not active[row, seat]
            route = entry * choices + streams.below(key, draw + 2, choices)
            cars[row, seat, ROUTE], cars[row, seat, CELL] = route, routes[route, 0]
            counts[row, routes[route, 0]] += 1
            active[row, seat] = True
            free -= 1


@kernel
def judge(
    cars: Array,
    active: Array,
    replaced: Array,
    counts: Array,
    collisions: Array,
    rewards: Array,
    success: Array,
) -> None:
    batch, n = active.shape
    for row in range(batch):
        for seat in range(n):
            replaced[row, seat] &= active[row, seat]
            collided = active[row, seat] & (counts[row, cars[row, seat, CELL]] > 1)
            rewards[row, seat] += AGE_REWARD * cars[row, seat, AGE] + COLLISION_REWARD * collided
            collisions[row] += collided
        success[row] = collisions[row] == 0


@kernel
def observe(rows: Array, windows: Array, cars: Array, counts: Array, obs: Array) -> None:
    """A cell off the road is `OFF`, which indexes an extra column of zeros in `counts`."""
    for row in rows:
        for seat in range(cars.shape[1]):
            car, frame = cars[row, seat], obs[row, seat]
            frame[0], frame[1], frame[2] = car[ROUTE], car[CELL], car[BRAKED]
            for index in range(windows.shape[1]):
                frame[3 + index] = counts[row, windows[car[CELL], index]]
