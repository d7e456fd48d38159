"""Scripts for Forced, where each agent sees only the next agent's goal.

`silent` agrees on a loop through every cell. At step t, agent 0 stands t cells ahead of the goal
that it sees, and agent 1 t cells behind, so both are right on the same step.

`talker` spells x and y in turn, coarsest digit first, and its listener walks to the posterior
median. Reals are read as evenly spaced levels. With a short range the agents first approach the
centre, and with a cost they stop once the goal has almost surely arrived.

On Forced-Final with b bits, `talker` divides the cells into 2ᵇ bins and sends the bin of the goal
that it sees. Each agent guesses that its own goal has the same place in its bin as the goal that it
sees. The two are therefore right together, about 2ᵇ / (size² − 1) of the time, where independent
guesses would get the square of that. It does not correct noise, and with more than two agents it is
far below the ceiling.
"""

import functools
import math
from typing import Any

import numpy as np

from gridcomm.channel import Channel
from gridcomm.common.arrays import Array
from gridcomm.common.jit import kernel
from gridcomm.engine import BatchEnv
from gridcomm.tasks.coding import SymbolCodec
from gridcomm.tasks.forced.binning import BinTeller
from gridcomm.tasks.forced.rules import ForcedFinalRules, ForcedRules
from gridcomm.tasks.grid.walking import toward, walk_to, walk_to_cell
from gridcomm.tasks.scripting import Oracle, usable_channel
from gridcomm.teams.protocol import Agent, Spec

_RANDOM_CODES = 251
_SURE = 1 - 1e-6


def silent(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    final = isinstance(spec.config.rules, ForcedFinalRules)
    return BinTeller(spec, seat, None) if final else TourSearcher(spec, seat)


def talker(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    channel, rules = usable_channel(spec), spec.config.rules
    if channel is None:
        return silent(spec, seat, rng)
    if isinstance(rules, ForcedFinalRules):
        symbols = channel.length * channel.messages_in_time(rules.max_steps)
        if symbols < 2 * SymbolCodec(channel).digits(rules.size):
            return BinTeller(spec, seat, channel)
    return GoalTeller(spec, seat, channel)


def oracle(env: BatchEnv, seat: int) -> Agent:
    """Walks straight to its goal. Without slip, no team can finish in fewer steps."""
    own = np.full(env.num_envs, seat)
    return Oracle(env, lambda world: walk_to(world.agents[:, seat], world.goals, own))


class TourSearcher:
    """Guess that the goals lie t cells apart on a tour of the grid, at step t."""

    reuses_rows = True

    def __init__(self, spec: Spec, seat: int) -> None:
        rules = spec.config.rules_as(ForcedRules)
        self.layout, size = spec.layout, rules.size
        self.tour = tour(size)
        self.place = np.zeros((size, size), np.int64)
        self.place[self.tour[:, 0], self.tour[:, 1]] = np.arange(size**2)
        # The guess advances more slowly under slip and after the first lap, so agents can catch up.
        lap = size**2 + 2 * size
        ticks = np.arange(rules.max_steps + 2 * size + 1) * (1 - min(rules.slip, 0.5))
        guesses = np.minimum(ticks, (ticks + lap) / 2).astype(np.int64)
        # Each agent guesses the gap from the goal that it sees to its own, and the gaps of all
        # agents must sum to zero. Agents 2, 3, … try their next gaps after each lap of agent 0.
        laps, others = guesses // lap, []
        for _ in range(spec.config.n_agents - 2):
            laps, digit = np.divmod(laps, size**2 - 1)
            others.append(digit + 1)
        self.gaps = [guesses, -guesses - sum(others), *others][seat] % size**2
        self.ticks_per_step = spec.config.max_ticks // rules.max_steps
        self.ticks: Any = 0

    def act(self, obs: Array, first: Array) -> Any:
        self.ticks = np.where(first, 0, self.ticks + 1)
        steps = np.minimum(self.ticks // self.ticks_per_step, len(self.gaps) - 2)
        moves = np.zeros(len(obs), np.int64)
        _intercept(obs[:, :4].astype(np.int64), steps, self.tour, self.place, self.gaps, moves)
        return self.layout.pack(moves)


@functools.lru_cache(maxsize=2)
def tour(size: int) -> Array:
    """Every cell once, each beside the last, in a loop. An odd size needs one diagonal step."""
    cells = [(0, y) for y in reversed(range(size))]
    for y in range(size - 2 * (size % 2)):
        cells += [(x, y) for x in range(1, size)[:: -1 if y % 2 else 1]]
    if size % 2:
        cells += [(size - 1, size - 2), (size - 1, size - 1)]
        for x in reversed(range(1, size - 1)):  # zigzag back through the last two rows
            cells += [(x, y) for y in (size - 2, size - 1)[:: 1 if x % 2 else -1]]
    return np.array(cells)


@kernel
def _intercept(
    frames: Array, steps: Array, cells: Array, place: Array, gaps: Array, moves: Array
) -> None:
    """Head for the earliest of the coming guesses that can be reached by its step."""
    for row in range(len(moves)):
        seen = place[frames[row, 2], frames[row, 3]]
        dx = dy = 0
        for ahead in range(1, len(gaps) - steps[row]):
            guess = (seen + gaps[steps[row] + ahead]) % len(cells)
            dx, dy = cells[guess, 0] - frames[row, 0], cells[guess, 1] - frames[row, 1]
            if abs(dx) + abs(dy) <= ahead:
                break
        moves[row] = toward(dx, dy)


class GoalTeller:
    """Spell the next agent's goal to it, and walk to where your own most likely is.

    The listener counts a vote for each coordinate that agrees with a symbol that it has heard, so
    repeats make up for noise and loss.
    """

    reuses_rows = True

    def __init__(self, spec: Spec, seat: int, channel: Channel) -> None:
        self.layout, self.channel = spec.layout, channel
        self.size = spec.config.rules_as(ForcedRules).size
        self.codec = SymbolCodec(channel)
        teammates, n = self.layout.teammates(seat), spec.config.n_agents
        self.speaker, self.listener = (teammates.index((seat + way) % n) for way in (-1, 1))
        self.code = _code(self.codec, self.size, lossy=bool(channel.noise or channel.drop))
        symbols_per_goal = 2 * self.codec.digits(self.size)
        self.steps_to_tell = max(
            math.ceil(symbols_per_goal * self.codec.repeats(channel.drop) / channel.length),
            math.ceil(math.log(1e-2) / math.log(channel.drop)) if channel.drop else 1,
        )
        self.must_meet = channel.range is not None and channel.range < math.sqrt(2) * self.size
        self.centre = (self.size - 1) // 2
        self.steps = np.zeros(0, np.int64)

    def allocate(self, batch: int) -> None:
        self.steps, self.steps_told = np.zeros((2, batch), np.int64)
        self.votes = np.zeros((batch, 2, self.size), np.int32)
        self.median = np.zeros((batch, 2), np.int64)
        self.sure, self.met = np.zeros((2, batch, 2), np.bool_)

    def act(self, obs: Array, first: Array) -> Any:
        if not len(self.steps):
            self.allocate(len(obs))
        self.steps = np.where(first, 0, self.steps + 1)
        self.steps_told = np.where(first, 0, self.steps_told + 1)
        self.votes[first] = self.sure[first] = self.met[first] = 0
        self.median[first] = self.centre
        received, messages = self.layout.read(obs)
        rows = (received[:, self.speaker] & ~self.sure.all(axis=1)).nonzero()[0]
        heard = self.codec.read(messages[:, self.speaker])
        _vote(rows, heard, self.steps - 1 - self.channel.delay, self.code, self.votes)
        _posterior(rows, self.votes, self.codec.evidence, self.median, self.sure)
        target = self.median.copy()
        if self.must_meet:
            # Range is mutual, so a teammate that is heard has also heard this agent.
            self.met |= received[:, [self.speaker, self.listener]]
            in_touch = self.met.all(axis=1)
            self.steps_told = np.maximum(self.steps_told, 1 + self.channel.delay) * in_touch
            target[self.steps_told < self.steps_to_tell] = self.centre
        moves = walk_to_cell(obs[:, :2], target)

        symbol = self.steps[:, None] * self.channel.length + np.arange(self.channel.length)
        told_goal = np.take_along_axis(obs[:, 2:4].astype(np.int64), symbol % 2, axis=1)
        message = self.codec.write(self.code[symbol // 2 % len(self.code), told_goal])
        send = (self.steps_told < self.steps_to_tell) | (self.channel.cost == 0)
        if self.channel.targeted:
            wanted = [self.listener, self.speaker] if self.must_meet else [self.listener]
            send = send[:, None] & np.isin(np.arange(self.layout.n_agents - 1), wanted)
        return self.layout.pack(moves, message, send)


def _code(codec: SymbolCodec, size: int, lossy: bool) -> Array:
    """(symbols, size): the codeword of each coordinate. The speaker cycles through it."""
    base, digits = codec.size, codec.digits(size)
    values = np.arange(size) if base == size else np.arange(size) * base**digits // size
    rows = [values // base**power % base for power in reversed(range(digits))]
    if lossy and digits > 1:  # random codes correct more errors than repetition does
        agreed = np.random.default_rng(0)
        rows += [agreed.permutation(size) % base for _ in range(_RANDOM_CODES)]
    return np.array(rows)


@kernel
def _vote(rows: Array, heard: Array, sent_on: Array, code: Array, votes: Array) -> None:
    """Give a vote to each x or y whose code has the symbol that was heard."""
    length, size = heard.shape[1], code.shape[1]
    for row in rows:
        for index in range(length):
            symbol = sent_on[row] * length + index
            spelling = code[symbol // 2 % len(code)]
            for value in range(size):
                votes[row, symbol % 2, value] += spelling[value] == heard[row, index]


@kernel
def _posterior(rows: Array, votes: Array, evidence: float, median: Array, sure: Array) -> None:
    """Find the posterior medians of x and y, and whether each is almost certain."""
    size = votes.shape[2]
    for row in rows:
        for axis in range(2):
            counts, best, total = votes[row, axis], -math.inf, 0.0
            for value in range(size):
                best = max(best, counts[value] * evidence)
            for value in range(size):
                total += math.exp(counts[value] * evidence - best)
            value, below = 0, math.exp(counts[0] * evidence - best)
            while 2 * below < total:
                value += 1
                below += math.exp(counts[value] * evidence - best)
            median[row, axis], sure[row, axis] = value, 1 / total > _SURE
