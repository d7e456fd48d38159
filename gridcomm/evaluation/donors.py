"""The donors: other episodes of the same team, whose inboxes `shuffled` gives to listeners."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from gridcomm.channel import Channel
from gridcomm.common.arrays import Array
from gridcomm.evaluation.conditions import Condition, constant

Step: TypeAlias = tuple[Array, Array | None]
"""One step's inboxes, and its open links if links can close."""


class Donors:
    """A batch of donors, which play only as far as their inboxes are needed.

    Inboxes are (donor, listener, slot, flag and message), and row i of a batch gets donor i's.
    """

    def __init__(
        self, channel: Channel, steps: Iterator[Step], playing: Array, links_close: bool
    ) -> None:
        """Clearing an entry of the mask `playing` stops that donor."""
        self._channel, self._steps = channel, steps
        self._playing, self._links_close = playing, links_close
        self._latest: Array = np.zeros(0)

    def advance(self, listening: Array) -> Array:
        """The next step's inboxes. A donor stops when its recipient is no longer `listening`."""
        # If links can close, any donor may fill in for another, so they all stop together.
        self._playing &= listening.any() if self._links_close else listening
        if step := next(self._steps, None):
            self._fill(*step)
        return self._latest

    def play_to_the_end(self) -> Condition:
        """Store every step, for a team whose donors cannot play alongside their recipients."""
        one_hot, steps = self._channel.one_hot, []
        for step in self._steps:
            self._fill(*step)
            rows = self._latest.reshape(len(self._latest), -1)
            steps.append(np.packbits(rows > 0, axis=1) if one_hot else rows.copy())

        def shuffled(inboxes: Array, step: int) -> Array:
            if not step:
                return np.zeros_like(self._latest)
            heard = steps[min(step, len(steps)) - 1]  # a wrapped game may end early
            if one_hot:
                heard = np.unpackbits(heard, axis=1, count=inboxes[0].size)
            return heard.reshape(self._latest.shape)

        return shuffled

    def _fill(self, inboxes: Array, links: Array | None) -> None:
        """Make these the latest inboxes, with each closed link filled from the next open donor.

        The recipient may have that link open. If no donor does, the link repeats its last message,
        or on the first step has the `constant` message.
        """
        if links is None:
            self._latest = inboxes
            return
        if not len(self._latest):
            self._latest = constant(self._channel)(inboxes, self._channel.delay + 1)
        count = len(inboxes)
        own = np.where(links, np.arange(count)[:, None, None], count)
        source = np.minimum.accumulate(own[::-1])[::-1]
        source = np.where(source == count, source[0], source) % count
        filled, unopened = inboxes[source, *np.indices(links.shape[1:])], ~links.any(axis=0)
        filled[:, unopened] = self._latest[:, unopened]
        self._latest = filled


def stored_bytes(channel: Channel, n_agents: int) -> int:
    """The memory that one stored step of one donor takes."""
    width = n_agents * channel.inbox_width(n_agents)
    return width // 8 + 1 if channel.one_hot else 4 * width
