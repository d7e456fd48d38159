"""Scripts for Spread: agree on who takes which goal, then steer there.

`silent` agents that see each other match goals to starts with the least travel, and others go by
number. A blind agent waits at the centre. `talker` agents say where they started, and agent 0 tells
each blind agent where to go. `oracle` makes the same match from the state.
"""

import math
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from gridcomm.channel.slots import seat_in
from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv
from gridcomm.tasks.scripting import Oracle, in_talk_round
from gridcomm.tasks.spread.rules import SpreadRules, SpreadWorld
from gridcomm.teams.protocol import Agent, Spec

_POSITION_GAIN, _VELOCITY_GAIN = 6.0, 1.5
_AVOIDANCE_GAIN, _CLEARANCE, _LOOKAHEAD_STEPS = 10.0, 0.34, 2
_LEVELS = 32
"""A coordinate that is sent as symbols has at least this many values."""


def steer(to_target: Array, velocity: Array, to_teammates: Array | None = None) -> Array:
    """The four forces of a PD controller, (batch, 4).

    `to_teammates` (batch, teammates, 2) holds predicted offsets, which the controller avoids.
    """
    push = _POSITION_GAIN * to_target - _VELOCITY_GAIN * velocity
    if to_teammates is not None:
        distance = np.linalg.norm(to_teammates, axis=-1, keepdims=True)
        crowding = np.maximum(_CLEARANCE - distance, 0) / np.maximum(distance, 1e-6)
        push = push - _AVOIDANCE_GAIN * (crowding * to_teammates).sum(axis=1)
    x, y = push.T
    return np.clip(np.stack([-x, x, -y, y], axis=-1), 0, 1)


def extrapolated(offsets: Array, before: Array) -> Array:
    """The offsets a few steps from now, if they keep changing as they did since `before`."""
    return offsets + _LOOKAHEAD_STEPS * (offsets - before)


def match(starts: Array, goals: Array) -> Array:
    """Reorder each row's `goals` so that agent i takes goal i, with the least travel in all."""
    costs = np.linalg.norm(starts[:, :, None] - goals[:, None], axis=-1) ** 1.5
    order = np.array([linear_sum_assignment(cost)[1] for cost in costs], np.intp)
    return np.take_along_axis(goals, order.reshape(*starts.shape[:2], 1), axis=1)


class SilentPlanner:
    """Sighted agents share out the goals: by distance if they see each other, else by number.

    A blind agent waits at a fixed post near the centre. For each blind agent, the sighted ones
    leave out the goal that is closest to a post or to another goal, since that loses least.
    """

    def __init__(self, spec: Spec, seat: int) -> None:
        self.layout, self.rules, self.seat = spec.layout, spec.config.rules_as(SpreadRules), seat
        blind = self.rules.blind_agents
        angles = 2 * np.pi * np.arange(blind) / max(blind, 1)
        radius = 0.5 if blind > 1 else 0.0
        self.posts = radius * np.stack([np.cos(angles), np.sin(angles)], axis=-1)
        self.plan = np.zeros((0, self.rules.n_agents, 2))
        """(batch, n, 2): where this agent thinks that each should go."""

    def act(self, obs: Array, first: Array) -> Any:
        if first.any():
            self.begin(obs, first)
        return self.layout.pack(self.move(obs))

    def begin(self, obs: Array, first: Array) -> None:
        n, sighted = self.rules.n_agents, self.rules.sighted
        if len(self.plan) != len(obs):
            self.plan = np.zeros((len(obs), n, 2))
            self.last_seen = np.zeros((len(obs), n - 1, 2))
        obs = obs[first]
        if self.rules.see_teammates:
            self.last_seen[first] = self.offsets(obs, "teammate", n - 1)
        if self.seat >= sighted:
            self.plan[first, sighted:] = self.posts
            return
        goals = self._by_priority(self.position(obs)[:, None] + self.offsets(obs, "goal", n))
        if self.rules.see_teammates:
            goals[:, :sighted] = match(self.positions(obs)[:, :sighted], goals[:, :sighted])
        self.plan[first] = goals

    def move(self, obs: Array) -> Array:
        ahead = None
        if self.rules.see_teammates:
            seen = self.offsets(obs, "teammate", self.rules.n_agents - 1)
            ahead = extrapolated(seen, self.last_seen)
            talk_round = in_talk_round(self.layout, obs)
            self.last_seen = np.where(talk_round[:, None, None], self.last_seen, seen)
        velocity = obs[:, self.layout.observation["velocity"]]
        return steer(self.plan[:, self.seat] - self.position(obs), velocity, ahead)

    def position(self, obs: Array) -> Array:
        return obs[:, self.layout.observation["position"]]

    def offsets(self, obs: Array, kind: str, count: int) -> Array:
        return np.stack([obs[:, self.layout.observation[f"{kind}_{i}"]] for i in range(count)], 1)

    def positions(self, obs: Array) -> Array:
        """(batch, n, 2) positions, for an agent that sees its teammates."""
        offsets = self.offsets(obs, "teammate", self.rules.n_agents - 1)
        return self.position(obs)[:, None] + np.insert(offsets, self.seat, 0, axis=1)

    def _by_priority(self, goals: Array) -> Array:
        """The goals, with those that are to be left out at the end."""
        rows, n = np.arange(len(goals)), goals.shape[1]
        posts = np.broadcast_to(self.posts, (len(goals), *self.posts.shape))
        gaps = np.linalg.norm(goals[:, :, None] - np.hstack([goals, posts])[:, None], axis=-1)
        gaps[:, range(n), range(n)] = np.inf
        # Two goals that are nearest to each other tie, and rounding must not break the tie.
        gaps += 1e-4 * np.arange(n)[:, None]
        left_out = np.zeros((len(goals), n), np.bool_)
        for _ in self.posts:
            cheapest = np.where(left_out, np.inf, gaps.min(axis=2)).argmin(axis=1)
            left_out[rows, cheapest], gaps[rows, :, cheapest] = True, np.inf
        return goals[rows[:, None], left_out.argsort(axis=1, kind="stable")]


class TalkingPlanner(SilentPlanner):
    """Everyone says where it started, and agent 0 then tells each blind agent where to go.

    That report is cut into messages of the channel's length, and repeated. Until an agent has
    heard enough, it follows the silent plan.
    """

    def __init__(self, spec: Spec, seat: int) -> None:
        super().__init__(spec, seat)
        assert spec.config.channel is not None
        self.channel = channel = spec.config.channel
        self.digits = math.ceil(math.log(_LEVELS, channel.symbols)) if channel.symbols else 1
        self.start_width = 0 if self.rules.see_teammates else 2 * self.digits
        self.report_width = self.start_width + 2 * self.digits * self.rules.blind_agents
        self.period = math.ceil(self.report_width / channel.length)
        # On a reliable gated channel, each report is sent once. Agent 0 sends its report twice,
        # since it learns where the others started only after the first time.
        reliable = not (channel.drop or channel.delay) and channel.range is None
        self.talks_for = self.period * (2 if seat == 0 else 1) if reliable else math.inf

    def act(self, obs: Array, first: Array) -> Any:
        if first.any():
            self.begin(obs, first)
        self._listen(obs)
        rows, sighted = np.arange(len(obs)), self.rules.sighted
        report = self.reports.reshape(len(obs), self.rules.n_agents, -1)
        orders = report[:, 0, self.start_width : self.report_width]
        if self.seat < sighted:
            self._replan(obs, report[..., : self.start_width])
        else:
            told = self._decode(orders)
            self.plan[:, sighted:] = np.where(np.isnan(told), self.plan[:, sighted:], told)
        if self.seat == 0:
            orders[:] = self._encode(self.plan[:, sighted:])
        message = self.reports[rows, self.seat, self.steps % self.period]
        news = ~np.isnan(message).all(axis=1) & (self.steps < self.talks_for)
        self.steps += 1
        return self.layout.pack(self.move(obs), np.nan_to_num(message), news)

    def begin(self, obs: Array, first: Array) -> None:
        n = self.rules.n_agents
        if len(self.plan) != len(obs):
            self.steps = np.zeros(len(obs), np.int64)
            self.settled = np.zeros(len(obs), np.bool_)
            self.reports = np.zeros((len(obs), n, self.period, self.channel.length))
            """What each agent is known to have said; NaN for what has not been heard."""
        super().begin(obs, first)
        self.steps[first], self.settled[first], self.reports[first] = 0, False, np.nan
        if self.start_width:
            own = self._encode(self.position(obs[first])[:, None])
            self.reports.reshape(len(obs), n, -1)[first, self.seat, : self.start_width] = own

    def _listen(self, obs: Array) -> None:
        received, messages = self.layout.read(obs)
        rows, slots = received.nonzero()
        part = (self.steps[rows] - 1 - self.channel.delay) % self.period
        self.reports[rows, seat_in(self.seat, slots), part] = messages[rows, slots]

    def _replan(self, obs: Array, said: Array) -> None:
        """Share out all the goals by distance, once every start is known."""
        ready = ~self.settled & ~np.isnan(said).any(axis=(1, 2))
        if ready.any():
            starts = self._decode(said[ready]) if self.start_width else self.positions(obs[ready])
            self.plan[ready] = match(starts, self.plan[ready])
            self.settled |= ready

    def _encode(self, points: Array) -> Array:
        """(batch, k, 2) points as (batch, 2·k·digits) reals or symbols, coarsest digit first."""
        coordinates = np.clip(points, -1, 1).reshape(len(points), -1)
        if not (vocab := self.channel.symbols):
            return coordinates
        levels = vocab**self.digits
        level = np.minimum((coordinates + 1) / 2 * levels // 1, levels - 1)
        return (level[..., None] // self._place_values(vocab) % vocab).reshape(len(points), -1)

    def _decode(self, said: Array) -> Array:
        digits = said.reshape(len(said), -1, 2, self.digits)
        if not (vocab := self.channel.symbols):
            return digits[..., 0]
        return (digits @ self._place_values(vocab) + 0.5) / vocab**self.digits * 2 - 1

    def _place_values(self, vocab: int) -> Array:
        return vocab ** np.arange(self.digits)[::-1]


def oracle(env: BatchEnv, seat: int) -> Agent:
    """The scripts' controller, given the true positions of all agents and goals."""
    target, before = match(env.world.agents, env.world.goals)[:, seat], env.world.agents.copy()

    def policy(world: SpreadWorld) -> Array:
        now, then = (np.delete(at, seat, axis=1) - at[:, [seat]] for at in (world.agents, before))
        before[:] = world.agents
        to_target = target - world.agents[:, seat]
        return steer(to_target, world.velocities[:, seat], extrapolated(now, then))

    return Oracle(env, policy)


def silent(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    return SilentPlanner(spec, seat)


def talker(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    """Where everyone sees everything, or there is no channel, it has nothing to add to `silent`."""
    rules = spec.config.rules_as(SpreadRules)
    if spec.config.channel is None or (rules.see_teammates and not rules.blind_agents):
        return SilentPlanner(spec, seat)
    return TalkingPlanner(spec, seat)
