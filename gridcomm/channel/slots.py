"""Teammate slots. A seat's inbox and outbox list the other seats in order, leaving itself out.

Seats and slots may be ints, numpy arrays or torch tensors.
"""

from typing import Any

import numpy as np

from gridcomm.common.arrays import Array


def seat_in(seat: Any, slot: Any) -> Any:
    """The teammate in one of `seat`'s slots."""
    return slot + (slot >= seat)


def slot_of(seat: Any, other: Any) -> Any:
    """The slot that `seat` has for `other`."""
    return other - 1 * (other > seat)  # torch does not subtract booleans


def teammates(n_agents: int) -> Array:
    """(n_agents, n_agents - 1): the teammate in each slot of each seat."""
    return seat_in(np.arange(n_agents)[:, None], np.arange(n_agents - 1))


def opposite(n_agents: int) -> tuple[Array, Array]:
    """An index for (seat, slot) axes that turns outboxes into inboxes, and back."""
    others = teammates(n_agents)
    return others, slot_of(others, np.arange(n_agents)[:, None])
