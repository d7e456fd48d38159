"""Scripts for Navigate and Paper: which way of playing suits the task and the channel."""

import math

import numpy as np

from gridcomm.teams.alphabet import carries
from gridcomm.teams.protocol import Agent, Spec
from gridcomm.teams.scouts import Reporter, Scout
from gridcomm.teams.senses import Senses
from gridcomm.teams.sweeper import Matcher, Sweeper


def silent(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    return Matcher(spec, seat) if _sees_all(spec) else Sweeper(spec, seat)


def talker(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    """Scout where news travels fast, report where it is free, and otherwise keep quiet."""
    config, channel = spec.config, spec.config.channel
    if channel is None or not carries(channel, config.max_steps):
        return silent(spec, seat, rng)
    if _sees_all(spec) or Senses(spec).fallible:  # nothing to tell, or nothing sure to tell
        return silent(spec, seat, rng)
    scout = Scout(spec, seat, channel)
    if _scouting_pays(scout):
        return scout
    return silent(spec, seat, rng) if channel.cost else Reporter(spec, seat, channel)


def _sees_all(spec: Spec) -> bool:
    return spec.config.see_teammates and _spans_grid(spec.config.sight, spec.config.size)


def _spans_grid(distance: float | None, size: int) -> bool:
    return distance is None or distance >= math.sqrt(2) * (size - 1)


def _scouting_pays(scout: Scout) -> bool:
    return True
