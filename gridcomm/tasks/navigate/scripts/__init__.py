"""Scripts for Navigate and Paper.

`silent` agents sweep an agreed walk from opposite ends, and each takes the first goal from its end.
Further agents take the second, and so on. Without a position they first walk into a corner and then
use dead reckoning. Under slip that drifts, so they start over when an episode runs long, and lose
some episodes, or most under `paper_absolute`.

`talker` sends cells as packets, and discards garbled ones. Where news travels fast and cheaply,
agents share out the search and match goals by position. Otherwise they sweep and report the goals
that they see. If messages cost too much or cannot arrive in time, they play as `silent`.
"""

import math

import numpy as np

from gridcomm.channel import Channel
from gridcomm.engine import BatchEnv
from gridcomm.tasks.grid.walking import match, walk_to
from gridcomm.tasks.navigate.beliefs import BeliefTracker
from gridcomm.tasks.navigate.rules import NavigateRules
from gridcomm.tasks.navigate.scripts.looker import Looker
from gridcomm.tasks.navigate.scripts.scouts import Reporter, Scout
from gridcomm.tasks.navigate.scripts.sweeper import Matcher, Sweeper
from gridcomm.tasks.navigate.scripts.sweeps import one_lane
from gridcomm.tasks.scripting import Oracle, usable_channel
from gridcomm.teams.protocol import Agent, Spec

_LARGEST_FOR_LOOKER = 20


def silent(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    rules, beliefs = spec.config.rules_as(NavigateRules), BeliefTracker(spec)
    if _sees_all(spec):
        return Matcher(spec, seat)
    small = rules.size <= _LARGEST_FOR_LOOKER and one_lane(rules.size, rules.sight)
    if small and beliefs.blind and not beliefs.absolute:
        return Looker(spec, seat)
    return Sweeper(spec, seat)


def talker(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    """Scout where news travels fast, report where it is cheap, and otherwise keep quiet."""
    channel, quiet = usable_channel(spec), silent(spec, seat, rng)
    # Agents that see everything have nothing to tell, and unreliable beliefs are not worth telling.
    if channel is None or _sees_all(spec) or BeliefTracker(spec).fallible:
        return quiet
    scout = Scout(spec, seat, channel)
    if _scouting_helps(scout, channel):
        return scout
    reporter = Reporter(spec, seat, channel)
    cheap = reporter.packet_price * spec.config.n_agents <= len(reporter.sweep.path) / 15
    # A Looker usually finishes before it knows its position, which it would need to name a cell.
    return reporter if cheap and not isinstance(quiet, Looker) else quiet


def oracle(env: BatchEnv, seat: int) -> Agent:
    own = match(env.world.agents, env.world.goals)[:, seat]
    return Oracle(env, lambda world: walk_to(world.agents[:, seat], world.goals, own))


def _sees_all(spec: Spec) -> bool:
    rules = spec.config.rules_as(NavigateRules)
    return rules.see_teammates and _spans_grid(rules.sight, rules.size)


def _spans_grid(distance: float | None, size: int) -> bool:
    return distance is None or distance >= math.sqrt(2) * (size - 1)


def _scouting_helps(scout: Scout, channel: Channel) -> bool:
    """Rules of thumb, from trials against `Reporter`: the longer the search, the more to gain."""
    size, n, search = scout.rules.size, scout.rules.n_agents, len(scout.sweep.path)
    if scout.beliefs.blind and (scout.can_rank_unlocated or search * n < 200):
        return False  # finding a wall takes most of the time
    if channel.window is not None:
        return False  # once it closes, the agents would match on different positions
    if channel.cost and (scout.packets.arrival < 1 or scout.packet_price * n > search / 75):
        return False
    return _spans_grid(channel.range, size) and scout.packets.latency <= max(1, search * n / 40)
