"""Ways to change some components of the inboxes, in play or in playback."""

from collections.abc import Iterable

import numpy as np

from gridcomm.analysis.protocol.components import Component
from gridcomm.analysis.recording import Recording
from gridcomm.channel import Channel, slots
from gridcomm.common.arrays import Array
from gridcomm.common.jit import kernel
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
        self._channel, self._donors, self._names, self._masks = channel, donors, names, masks
        self._targeted = np.asarray(masks.any(axis=-1))
        self._copies = np.flatnonzero(self._targeted.any(axis=(1, 2, 3)))
        self.changed = np.zeros(len(names), np.bool_)

    def __call__(self, inboxes: Array, step: int, senders: Array | None) -> None:
        episodes, n = self._masks.shape[1:3]
        donated = self._donors(inboxes, step) if SWAPPED in self._names else inboxes
        for copy in self._copies:
            rows, name = slice(copy * episodes, (copy + 1) * episodes), self._names[copy]
            new = donated if name == SWAPPED else self._new_values(name, inboxes[rows], step)
            whose = slots.teammates(n)[None] if senders is None else senders[rows].astype(np.int64)
            masks = self._targeted[copy], self._masks[copy]
            self.changed[copy] |= _replace(inboxes[rows], new, whose, *masks)

    def _new_values(self, name: str, inboxes: Array, step: int) -> Array:
        channel, values = self._channel, inboxes[..., 1:]
        if name == CROSSED and inboxes.shape[1] > 2:
            return np.roll(inboxes, 1, axis=2)
        if name == CROSSED:  # in a team of two, the only other sender is the listener itself
            return np.ascontiguousarray(conditions.echo(inboxes, step))
        if name != FORCED:
            condition = conditions.cut if name == CUT else conditions.constant(channel)
            return condition(inboxes[:1], step)
        if channel.vocab:  # the next symbol
            symbols = values.reshape(*values.shape[:-1], channel.length, channel.vocab)
            values = np.roll(symbols, 1, axis=-1).reshape(values.shape)
        else:
            values = np.where(values > 0, values - 1, values + 1)
        return np.concatenate([inboxes[..., :1], values], axis=-1)


@kernel
def _replace(inboxes: Array, new: Array, senders: Array, targeted: Array, masks: Array) -> bool:
    """Copy the masked values of `new`, and say if any differed. It and `senders` may be one row."""
    width, changed = (inboxes.shape[3] - 1) // (masks.shape[3] - 1), False
    for row, seat, slot in np.ndindex(inboxes.shape[:3]):
        sender = senders[row % len(senders), seat, slot]
        # A gate can be closed but not opened, since a silent sender's message is unknown.
        if not (targeted[row, seat, sender] and inboxes[row, seat, slot, 0]):
            continue
        old, values = inboxes[row, seat, slot], new[row % len(new), seat, slot]
        for place in range(1, masks.shape[3]):
            if values[0] and masks[row, seat, sender, place]:
                for k in range(1 + (place - 1) * width, 1 + place * width):
                    changed |= old[k] != values[k]
                    old[k] = values[k]
        if masks[row, seat, sender, 0] and not values[0]:
            old[:], changed = 0, True
    return changed
