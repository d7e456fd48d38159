"""Scripts for Predator-Prey.

With vision, the tours of `silent` meet in the middle, and a predator that has seen the prey leads
the others to it. In the other modes, or under options that no id has, all sweep one path.

The `talker`'s message takes 2 × size² values, and it plays as `silent` if the channel has fewer. It
is the same in every mode, although telling lowers the speaker's reward under `competitive`.
"""

from typing import Any

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.common.jit import inline, kernel
from gridcomm.engine import BatchEnv
from gridcomm.tasks.coding import NumberCodec
from gridcomm.tasks.grid.sight import mark_seen
from gridcomm.tasks.grid.walking import offset_of, walk_to_cell
from gridcomm.tasks.predator_prey.rules import PredatorPreyRules
from gridcomm.tasks.predator_prey.sweep import sweep
from gridcomm.tasks.predator_prey.tours import TouringPredator, path_of
from gridcomm.tasks.scripting import Oracle, usable_channel
from gridcomm.teams.protocol import Agent, Spec

_UNSEEN, _HEARD, _SEEN = range(3)
_DISCOUNT, _TEAMMATES_SHARE = 0.4, 0.05


def silent(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    rules = spec.config.rules_as(PredatorPreyRules)
    # In the other modes a predator would give up its own reward to fetch the others.
    if rules.mode == "mixed" and path_of(rules).exists():
        return TouringPredator(spec, seat)
    return SweepingPredator(spec)


def sweeper(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    return SweepingPredator(spec)


def talker(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    channel, size = usable_channel(spec), spec.config.rules_as(PredatorPreyRules).size
    if channel:
        codec = NumberCodec(channel, 2 * size * size)
        if codec.fits:
            return TalkingPredator(spec, codec)
    return silent(spec, seat, rng)


def oracle(env: BatchEnv, seat: int) -> Agent:
    return Oracle(env, lambda world: walk_to_cell(world.agents[:, seat], world.goals[:, 0]))


class SweepingPredator:
    """Looks at the cells in an order that all predators share, and skips those that it has seen.

    The slowest predator sets the score, so it is best if all find the prey at about the same time.
    """

    reuses_rows = True

    def __init__(self, spec: Spec) -> None:
        self.layout, self.rules = spec.layout, spec.config.rules_as(PredatorPreyRules)
        self.view = np.full(self.rules.vision + 1, self.rules.vision)  # a square
        self.maps = np.zeros(0, np.int8)
        """(batch, x, y): what is known of each cell."""

    def act(self, obs: Array, first: Array) -> Any:
        at, sees, prey = self._look(obs, first)
        cells, viewpoints = sweep(self.rules.size, self.rules.vision, self.rules.max_steps)
        unseen = self.maps[:, cells[:, 0], cells[:, 1]].argmin(axis=1)
        return self.layout.pack(walk_to_cell(at, np.where(sees[:, None], prey, viewpoints[unseen])))

    def _look(self, obs: Array, first: Array) -> tuple[Array, Array, Array]:
        """Mark the cells in view. Return the own cell, whether the prey is seen, and its cell."""
        at = obs[:, self.layout.observation["position"]].astype(np.int64)
        sight = obs[:, self.layout.observation["prey"]].astype(np.int64)
        if len(self.maps) != len(obs):
            self.maps = np.zeros((len(obs), self.rules.size, self.rules.size), np.int8)
        self.maps[first] = _UNSEEN
        mark_seen(self.maps, at[:, None], np.full((len(obs), 1), _SEEN), self.view)
        return at, sight[:, 0] > 0, at + (sight[:, 1:] if self.rules.vision else 0)


class TalkingPredator(SweepingPredator):
    """Says the prey's cell if it sees the prey, and otherwise its own.

    Until the prey is reported, it heads for the unsearched cells to which it is the nearest.
    """

    def __init__(self, spec: Spec, codec: NumberCodec) -> None:
        super().__init__(spec)
        self.codec = codec
        self.reported: Any = -1

    def act(self, obs: Array, first: Array) -> Any:
        (at, sees, prey), size, rows = self._look(obs, first), self.rules.size, np.arange(len(obs))
        found, cells = np.divmod(self.codec.read(self.layout, obs), size * size)
        teammates = np.where(found[..., None] == 0, np.dstack(np.divmod(cells, size)), -1)
        mark_seen(self.maps, teammates, _HEARD * (found == 0), self.view)

        news = np.where(found == 1, cells, -1).max(axis=1)
        reported = np.where(news >= 0, news, np.where(first, -1, self.reported))
        x, y = np.divmod(reported, size)
        self.reported = np.where(self.maps[rows, x, y] == _SEEN, -1, reported)  # it was not there
        knows = sees | (self.reported >= 0)
        moves = walk_to_cell(at, np.where(sees[:, None], prey, np.stack([x, y], axis=1)))
        exhausted = ~knows & (self.maps != _UNSEEN).all(axis=(1, 2))  # a report was wrong or lost
        self.maps[exhausted] *= self.maps[exhausted] == _SEEN
        discounts = _DISCOUNT ** np.arange(2 * size)
        _explore(rows[~knows], at, teammates, self.rules.vision, discounts, self.maps, moves)
        # Without the prey in view, `prey` is the predator's own cell.
        return self.layout.pack(moves, self.codec.write(prey @ (size, 1) + sees * size * size))


@inline
def _steps_to_see(x: int, y: int, i: int, j: int, vision: int) -> int:
    return max(abs(i - x) - vision, 0) + max(abs(j - y) - vision, 0)


@kernel
def _explore(
    rows: Array,
    at: Array,
    teammates: Array,
    vision: int,
    discounts: Array,
    maps: Array,
    moves: Array,
) -> None:
    """Take the move that maximises the discounted sum of unsearched cells.

    A cell counts for little if a teammate could see it sooner.
    """
    size = maps.shape[1]
    for row in rows:
        x, y, best = at[row, 0], at[row, 1], -1.0
        up = down = left = right = 0.0
        for i in range(size):
            for j in range(size):
                if maps[row, i, j] != _UNSEEN:
                    continue
                own, weight = _steps_to_see(x, y, i, j, vision), 1.0
                for index in range(teammates.shape[1]):
                    u, v = teammates[row, index, 0], teammates[row, index, 1]
                    if u >= 0 and _steps_to_see(u, v, i, j, vision) < own:
                        weight = _TEAMMATES_SHARE
                        break
                up += weight * discounts[_steps_to_see(x, y - 1, i, j, vision)]
                down += weight * discounts[_steps_to_see(x, y + 1, i, j, vision)]
                left += weight * discounts[_steps_to_see(x - 1, y, i, j, vision)]
                right += weight * discounts[_steps_to_see(x + 1, y, i, j, vision)]
        for move, value in enumerate((up, down, left, right), 1):
            dx, dy = offset_of(move)
            if value > best and 0 <= x + dx < size and 0 <= y + dy < size:
                moves[row], best = move, value
