"""Scripts for Speaker-Listener."""

from typing import Any

import numpy as np

from gridcomm.channel import Channel
from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv
from gridcomm.tasks.coding import SymbolCodec
from gridcomm.tasks.scripting import Oracle
from gridcomm.tasks.speaker_listener.rules import LANDMARKS, LEFT, LISTENER, SPEAKER, STAY
from gridcomm.teams.protocol import Agent, Spec

_LOOK_AHEAD, _NEAR = 0.2, 0.05


def silent(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    return BayesianAgent(spec, seat, None)


def talker(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    return BayesianAgent(spec, seat, spec.config.channel)


def steer(offset: Array, velocity: Array) -> Array:
    """Push along the axis with the larger predicted error, unless that error is small."""
    error = offset - _LOOK_AHEAD * velocity
    axis = np.abs(error).argmax(axis=1)
    along = error[np.arange(len(error)), axis]
    return np.where(np.abs(along) > _NEAR, LEFT + 2 * axis + (along > 0), STAY)


def oracle(env: BatchEnv, seat: int) -> Agent:
    def policy(world: Any) -> Array:
        goal = world.goals[np.arange(env.num_envs), world.target]
        return steer(goal - world.agents[:, LISTENER], world.velocity)

    return Oracle(env, policy)


class BayesianAgent:
    """The speaker repeats the goal's number, and the listener steers for the goal's posterior mean.

    Without messages, that is the landmarks' centroid.
    """

    def __init__(self, spec: Spec, seat: int, channel: Channel | None) -> None:
        self.layout, self.seat, self.channel = spec.layout, seat, channel
        self.log_odds: Any = 0
        if channel:
            self.codec = codec = SymbolCodec(channel)
            places = codec.size ** (np.arange(channel.length) % codec.digits(LANDMARKS))
            self.codewords = np.arange(LANDMARKS)[:, None] // places % codec.size

    def act(self, obs: Array, first: Array) -> Any:
        where = self.layout.observation
        if self.seat == SPEAKER:
            goal = obs[:, where["goal"]].argmax(axis=1)
            said = self.codec.write(self.codewords[goal]) if self.channel else None
            return self.layout.pack(np.full(len(obs), STAY), said)
        self.log_odds = np.where(first[:, None], np.zeros(LANDMARKS), self.log_odds)
        if self.channel:
            received, messages = self.layout.read(obs)
            agreeing = (self.codec.read(messages) == self.codewords).sum(axis=2)
            self.log_odds += self.codec.evidence * agreeing * received
        belief = np.exp(self.log_odds - self.log_odds.max(axis=1, keepdims=True))
        offsets = np.stack([obs[:, where[f"landmark_{i}"]] for i in range(LANDMARKS)], axis=1)
        aim = (belief[..., None] * offsets).sum(axis=1) / belief.sum(axis=1, keepdims=True)
        return self.layout.pack(steer(aim, obs[:, where["velocity"]]))
