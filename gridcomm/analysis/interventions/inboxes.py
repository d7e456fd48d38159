"""Ways to change some components of the inboxes, in play or in playback."""

from collections.abc import Iterable

import numpy as np

from gridcomm.analysis.protocol.components import Component
from gridcomm.analysis.recording import Recording
from gridcomm.channel import Channel, slots
from gridcomm.common.arrays import Array
from gridcomm.evaluation import conditions
from gridcomm.evaluation.conditions import Condition

SWAPPED, FORCED, ZEROED, CROSSED, CUT = "swapped", "forced", "zeroed", "crossed", "cut"


def mask_of(recording: Recording, components: Iterable[Component]) -> Array:
    """(listener, sender, 1 + length) bool: the components' places. A gate's is the first."""
    n = recording.config.n_agents
    mask = np.zeros((n, n, 1 + recording.channel.length), np.bool_)
    for component in components:
        place = 0 if component.kind == "gate" else 1 + component.index
        listeners = slice(None) if component.receiver is None else component.receiver
        mask[listeners, component.sender, place] = True
    return mask


class InboxEditor:
    """Edits the inboxes of a batch that holds several copies of some episodes, one after another.

    Attributes:
        changed: (copies,) whether it has changed any of a copy's inboxes so far.
    """

    def __init__(self, channel: Channel, donors: Condition, names: Array, masks: Array) -> None:
        """Each copy has the name of its intervention, and a `mask_of` for each episode."""
        self._channel, self._donors, self._names = channel, donors, names
        self._episodes, self._masks = masks.shape[1], np.concatenate(masks)
        self._targeted = self._masks.any(axis=-1)
        self.changed = np.zeros(len(names), np.bool_)

    def __call__(self, inboxes: Array, step: int, senders: Array | None) -> None:
        if senders is None:
            senders = np.broadcast_to(slots.teammates(inboxes.shape[1]), inboxes.shape[:3])
        # A gate can be closed but not opened, since a silent sender's message is unknown.
        targeted = np.take_along_axis(self._targeted, senders, axis=2) & (inboxes[..., 0] > 0)
        widths = [1] + [self._channel.one_hot or 1] * self._channel.length
        found = np.argwhere(targeted)
        for name in np.unique(self._names):
            where = tuple(found[(self._names == name)[found[:, 0] // self._episodes]].T)
            old, new = inboxes[where], self._new_values(name, inboxes, where, step)
            places = self._masks[*where[:2], senders[where]]
            # A replacement that did not arrive clears the whole slot, if the gate is masked.
            places = np.where(new[:, :1] > 0, places, places[:, :1])
            inboxes[where] = edited = np.where(places.repeat(widths, axis=1), new, old)
            self.changed[where[0][(edited != old).any(axis=1)] // self._episodes] = True

    def _new_values(self, name: str, inboxes: Array, where: tuple[Array, ...], step: int) -> Array:
        """The new contents of the slots at `where`, which is (rows, listeners, slots)."""
        row, listener, slot = where
        if name == SWAPPED:
            return self._donors(inboxes, step)[row % self._episodes, listener, slot]
        if name == CROSSED and inboxes.shape[1] > 2:
            return inboxes[row, listener, slot - 1]
        if name == CROSSED:  # in a team of two, the only other sender is the listener itself
            return inboxes[row, 1 - listener, slot]
        new, channel = inboxes[where], self._channel
        if name != FORCED:
            return (conditions.cut if name == CUT else conditions.constant(channel))(new, step)
        values = new[:, 1:]
        if channel.vocab:  # the next symbol
            symbols = values.reshape(-1, channel.length, channel.vocab)
            values[:] = np.roll(symbols, 1, axis=-1).reshape(values.shape)
        else:
            values += np.where(values > 0, -1, 1)
        return new
