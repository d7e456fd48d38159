"""The scripted teams by name. `silent` and `talker` hand over to the task's own scripts."""

from typing import Any

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.engine import Config
from gridcomm.teams.protocol import Agent, Spec


class RandomAgent:
    def __init__(self, spec: Spec, rng: np.random.Generator, talks: bool = True) -> None:
        self.layout, self.rng, self.talks = spec.layout, rng, talks

    def act(self, obs: Array, first: Array) -> Any:
        low, high, whole = self.layout.action_low, self.layout.action_high, self.layout.action_whole
        drawn = self.rng.uniform(low, high + whole, (len(obs), len(low)))
        if not self.talks:
            drawn[:, self.layout.moves.width :] = 0
        return self.layout.unflatten(np.where(whole, np.floor(drawn), drawn))


def random(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    """Uniform moves and messages."""
    return RandomAgent(spec, rng)


def quiet_random(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    """Uniform moves, and no message to pay for."""
    return RandomAgent(spec, rng, talks=False)


def silent(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    """The best script that we have for this task without messages."""
    return _script(spec, "silent")(spec, seat, rng)


def talker(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    """A hand-made protocol that adapts to the channel's capacity."""
    return _script(spec, "talker")(spec, seat, rng)


def _script(spec: Spec, name: str) -> Any:
    if not isinstance(spec.config, Config):
        raise ValueError(f"the {name!r} script plays gridcomm's own tasks only")
    script = spec.config.task.hook(name)
    if script is None:
        raise ValueError(f"{spec.config.task.id} has no {name!r} script")
    return script
