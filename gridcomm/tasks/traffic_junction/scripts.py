"""Scripts for Traffic Junction.

With vision, `silent` cars never brake on a junction, and others wait for a gap. Blind, they follow
a stored plan, or never brake under options that no id has. The `oracle` lets the car nearest to an
entry move first, with the queue ahead of it.

The `talker`'s message takes 15, 57 or 145 values on the three maps. It plays as `silent` if the
channel has fewer, or if `delay` exceeds `talk_rounds`.
"""

from typing import Any

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv
from gridcomm.tasks.coding import NumberCodec
from gridcomm.tasks.scripting import Oracle, in_talk_round, usable_channel
from gridcomm.tasks.traffic_junction.flags import FlagReader
from gridcomm.tasks.traffic_junction.give_way import GiveWay
from gridcomm.tasks.traffic_junction.kernels import BRAKE, GAS, PROGRESS, ROUTE
from gridcomm.tasks.traffic_junction.planner import edges_of
from gridcomm.tasks.traffic_junction.plans import plan_for
from gridcomm.tasks.traffic_junction.roads import roads_of
from gridcomm.tasks.traffic_junction.rules import TrafficJunctionRules
from gridcomm.tasks.traffic_junction.timetable import Timetable
from gridcomm.teams.protocol import Agent, Spec
from gridcomm.worlds.base import ACTIVE


def never_brake(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    return Timetable(spec, None)


def silent(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    rules = spec.config.rules_as(TrafficJunctionRules)
    plan = None if rules.vision else plan_for(rules, "silent_parking")
    return silent_moving(spec, seat, rng) if plan is None else Timetable(spec, plan)


def silent_moving(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    rules = spec.config.rules_as(TrafficJunctionRules)
    return GiveWay(spec) if rules.vision else Timetable(spec, plan_for(rules, "silent_moving"))


def flags_moving(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    return _flag_reader(spec, "flags_moving")


def flags_parking(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    return _flag_reader(spec, "flags_parking")


def _flag_reader(spec: Spec, team: str) -> Agent:
    channel, rules = spec.config.channel, spec.config.rules_as(TrafficJunctionRules)
    weights = plan_for(rules, team)
    if weights is None:
        raise ValueError(f"{team} has no rule for these roads, seats, steps and arrival rate")
    if not channel or channel.delay or channel.talk_rounds:
        raise ValueError(f"{team} needs a channel, with no delay and no talk rounds")
    return FlagReader(spec, weights)


def talker(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    channel, rules = usable_channel(spec), spec.config.rules_as(TrafficJunctionRules)
    # A message about a car's place is of no use once the car has moved again.
    if channel and channel.delay <= channel.talk_rounds:
        codec = NumberCodec(channel, edges_of(rules.roads).none + 1)
        if codec.fits:
            return Announcer(spec, seat, codec)
    return silent(spec, seat, rng)


def oracle(env: BatchEnv, seat: int) -> Agent:
    """Plans with every car in sight. It cannot foresee arrivals, so it is not optimal."""
    edges = edges_of(env.config.rules_as(TrafficJunctionRules).roads)

    def policy(world: Any) -> Array:
        at = edges.of[world.cars[..., ROUTE], world.cars[..., PROGRESS]]
        goes = edges.right_of_way(np.where(world.active, at, edges.none))
        return np.where(goes[:, seat], GAS, BRAKE)

    return Oracle(env, policy)


class Announcer:
    """Says where its move takes it and which cell comes next, and plans as the oracle does.

    All cars hear the same, so all find the same plan. A new car has neither spoken nor heard yet,
    and drives on.
    """

    def __init__(self, spec: Spec, seat: int, codec: NumberCodec) -> None:
        self.layout, self.seat, self.codec = spec.layout, seat, codec
        name = spec.config.rules_as(TrafficJunctionRules).roads
        self.roads, self.edges = roads_of(name), edges_of(name)

    def act(self, obs: Array, first: Array) -> Any:
        where, edges = self.layout.observation, self.edges
        route, progress = self.roads.locate(obs)
        present = obs[:, where[ACTIVE].start] > 0
        heard = self.codec.read(self.layout, obs)
        own = np.where(present, edges.of[route, progress], edges.none)
        cars = np.insert(np.where(heard < 0, edges.none, heard), self.seat, own, axis=1)
        goes = edges.right_of_way(cars)[:, self.seat]
        moves = goes & ~in_talk_round(self.layout, obs)
        message = self.codec.write(edges.of[route, progress + moves])
        return self.layout.pack(np.where(goes, GAS, BRAKE), message, present)
