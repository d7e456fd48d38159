"""Scripts for the referential game."""

from typing import Any

import numpy as np

from gridcomm.channel import Channel
from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv
from gridcomm.tasks.coding import SymbolCodec
from gridcomm.tasks.referential.rules import MAX_OBJECTS, SENDER, ReferentialRules
from gridcomm.tasks.scripting import Oracle
from gridcomm.teams.protocol import Agent, Spec


def silent(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    return Guesser(spec)


def talker(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    channel = spec.config.channel
    return Speller(spec, seat, channel) if channel else Guesser(spec)


def oracle(env: BatchEnv, seat: int) -> Agent:
    discrete = env.layout.moves.discrete
    return Oracle(env, lambda world: world.solution[:, 0] if discrete else world.solution)


class Guesser:
    """Always the first candidate, or the split's first object. No silent team does better."""

    def __init__(self, spec: Spec) -> None:
        self.layout, self.rules = spec.layout, spec.config.rules_as(ReferentialRules)

    def act(self, obs: Array, first: Array) -> Any:
        zeros = np.zeros(len(obs), np.int64)
        return self.layout.pack(zeros if self.rules.shown else self.rules.object_at(zeros))


class Speller:
    """The sender repeats one message, and the receiver decodes the latest that arrived.

    The message has a symbol for each attribute if that fits. Otherwise it has the lowest digits of
    the object's number in the split, so that no message is wasted on an object that cannot occur.
    """

    def __init__(self, spec: Spec, seat: int, channel: Channel) -> None:
        self.layout, self.rules = spec.layout, spec.config.rules_as(ReferentialRules)
        self.seat, self.length, self.codec = seat, channel.length, SymbolCodec(channel)
        rules, size = self.rules, self.codec.size
        self.by_attribute = size >= rules.values and channel.length >= rules.attributes
        self.places = size ** np.arange(min(self.codec.digits(MAX_OBJECTS), channel.length))
        self.heard = self.guess = self._spell(rules.object_at(np.zeros((1, 1), np.int64)))[0]

    def act(self, obs: Array, first: Array) -> Any:
        rules, start = self.rules, self.layout.observation["object"].start
        objects = obs[:, start : start + (1 + rules.shown) * rules.attributes].astype(np.int64)
        spelt = self._spell(objects.reshape(len(obs), -1, rules.attributes))
        received, messages = self.layout.read(obs)
        earlier = np.where(first[:, None], self.guess, self.heard)
        self.heard = np.where(received, self.codec.read(messages[:, 0]), earlier)
        if rules.shown:
            move = (spelt[:, 1:] == self.heard[:, None]).sum(axis=2).argmax(axis=1)
        elif self.by_attribute:
            move = self.heard[:, : rules.attributes] % rules.values
        else:
            move = rules.object_at(self.heard[:, : len(self.places)] @ self.places % rules.objects)
        said = self.codec.write(spelt[:, 0])
        return self.layout.pack(move, said if self.seat == SENDER else None)

    def _spell(self, objects: Array) -> Array:
        """(rows, objects, length) symbols."""
        if not self.by_attribute:
            objects = self.rules.number_of(objects)[..., None] // self.places % self.codec.size
        return np.pad(objects, [(0, 0), (0, 0), (0, self.length - objects.shape[2])])
