"""The conditions, which change what a listener receives.

A condition fills every inbox slot, and `play` then empties those whose links are closed in this
episode. The `received` flags therefore reveal the same about the world, such as which seats are
active, under every condition.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from gridcomm.channel import Channel, slots
from gridcomm.common.arrays import Array

CONDITIONS = ("normal", "cut", "shuffled", "constant", "echo")

Condition: TypeAlias = Callable[[Array, int], Array]
"""Maps inboxes (batch, receiver, teammate, flag and message), and the step, to new inboxes."""


def cut(inboxes: Array, step: int) -> Array:
    return np.zeros_like(inboxes)


def constant(channel: Channel) -> Condition:
    """Symbol 0, zeros or empty text, from the first step on which a message could arrive."""

    def condition(inboxes: Array, step: int) -> Array:
        heard = np.zeros_like(inboxes)
        if step > channel.delay:
            heard[..., 0] = 1
            if channel.one_hot:
                heard[..., 1 :: channel.one_hot] = 1
        return heard

    return condition


def echo(inboxes: Array, step: int) -> Array:
    """Each teammate's slot holds the listener's own message to that teammate."""
    return inboxes[:, *slots.opposite(inboxes.shape[1])]
