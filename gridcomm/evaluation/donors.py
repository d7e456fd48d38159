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
        self._filled: Array | None = None

    def __iter__(self) -> Iterator[Array]:
        for inboxes, links in self._steps:
            self._latest = inboxes if links is None else self._fill(inboxes, links)
            yield self._latest

    def advance(self, listening: Array) -> Array:
        """The next step's inboxes. A donor stops when its recipient is no longer `listening`."""
        # If links can close, any donor may fill in for another, so they all stop together.
        self._playing &= listening.any() if self._links_close else listening
        next(iter(self), None)
        return self._latest

    def play_to_the_end(self) -> Condition:
        """Store every step, for a team whose donors cannot play alongside their recipients."""
        one_hot = self._channel.one_hot  # then each number takes one bit
        steps = [
            np.packbits(each.reshape(len(each), -1) > 0, axis=1) if one_hot else each.copy()
            for each in self
        ]

        def shuffled(inboxes: Array, step: int) -> Array:
            heard = steps[min(step, len(steps) - 1)]  # a wrapped game may end early
            if one_hot:
                heard = np.unpackbits(heard, axis=1, count=inboxes[0].size)
            return heard.reshape(-1, *inboxes.shape[1:])

        return shuffled

    def _fill(self, inboxes: Array, links: Array) -> Array:
        """Fill each closed link from the next donor in which it is open.

        The recipient may have that link open. If no donor does, the link repeats its last message,
        or on the first step has the `constant` message.
        """
        count = len(inboxes)
        own = np.where(links, np.arange(count)[:, None, None], count)
        source = np.minimum.accumulate(own[::-1])[::-1]
        unopened = source[0] == count
        source = np.where(source == count, source[0], source) % count
        each = links[0].size
        places = source * each + np.arange(each).reshape(links.shape[1:])
        filled = inboxes.reshape(count * each, -1).take(places, axis=0)
        if self._filled is None:
            self._filled = constant(self._channel)(inboxes, self._channel.delay + 1)
        filled[:, unopened] = self._filled[:, unopened]
        self._filled = filled
        return filled


def stored_bytes(channel: Channel, n_agents: int) -> int:
    """The memory that one stored step of one donor takes."""
    width = n_agents * channel.inbox_width(n_agents)
    return width // 8 + 1 if channel.one_hot else 4 * width
