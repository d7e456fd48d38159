"""The scripted teams by name. `silent` and `talker` hand over to the task's own scripts."""

from typing import Any

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.engine import Layout
from gridcomm.teams.protocol import Agent, Spec
from gridcomm.worlds.base import MASK


class RandomAgent:
    reuses_rows = True

    def __init__(self, spec: Spec, rng: np.random.Generator) -> None:
        self.layout, self.rng = spec.layout, rng

    def act(self, obs: Array, first: Array) -> Any:
        return self.layout.unflatten(random_actions(self.layout, obs, self.rng))


def random_actions(layout: Layout, obs: Array, rng: np.random.Generator) -> Array:
    """A uniform flat action for each of `obs`, among those that its action mask allows."""
    low, high, whole = layout.action_low, layout.action_high, layout.action_whole
    drawn = rng.uniform(low, high + whole, (len(obs), len(low)))
    if MASK in layout.observation:
        choices = high[layout.action["move"]].astype(int) + 1
        masks = np.split(obs[:, layout.observation[MASK]], choices.cumsum()[:-1], axis=1)
        for column, mask in enumerate(masks):
            drawn[:, column] = (mask + rng.random(mask.shape)).argmax(axis=1)
    return np.where(whole, np.floor(drawn), drawn)


def random(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    """Uniform messages, and uniform moves among those that an action mask allows."""
    return RandomAgent(spec, rng)


def silent(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    """The silent script: the best hand-written team that we have without messages."""
    return _script(spec, "silent")(spec, seat, rng)


def talker(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
    """A hand-made protocol that adapts to the channel's capacity."""
    return _script(spec, "talker")(spec, seat, rng)


for _team in (random, silent, talker):
    _team.stateless = True  # type: ignore[attr-defined]


def _script(spec: Spec, name: str) -> Any:
    script = spec.config.task.hook(name)
    if script is None:
        raise ValueError(f"{spec.config.task.id} has no {name!r} script")
    return script
