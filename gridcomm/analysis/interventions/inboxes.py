"""Ways to change some components of the inboxes, in play or in playback."""

from collections.abc import Iterable, Mapping

import numpy as np

from gridcomm.analysis.protocol.components import Component
from gridcomm.analysis.recording import Recording
from gridcomm.analysis.recording.playback import Edit
from gridcomm.channel import Channel, slots
from gridcomm.common.arrays import Array
from gridcomm.common.jit import kernel
from gridcomm.evaluation import conditions
from gridcomm.evaluation.conditions import Condition

SWAPPED, FORCED, ZEROED, CROSSED, CUT = "swapped", "forced", "zeroed", "crossed", "cut"


def replacements(channel: Channel, donors: Condition) -> dict[str, Condition]:
    """For each intervention, the condition that supplies the new values."""

    def forced(inboxes: Array, step: int) -> Array:
        other, values = inboxes.copy(), inboxes[..., 1:]
        if channel.vocab:
            symbols = values.reshape(*values.shape[:-1], channel.length, channel.vocab)
            other[..., 1:] = np.roll(symbols, 1, axis=-1).reshape(values.shape)
        else:
            other[..., 1:] = np.where(values > 0, values - 1, values + 1) * inboxes[..., :1]
        return other

    def crossed(inboxes: Array, step: int) -> Array:
        # In a team of two, the only other sender is the listener itself.
        return np.roll(inboxes, 1, 2) if inboxes.shape[2] > 1 else conditions.echo(inboxes, step)

    return {
        SWAPPED: donors,
        FORCED: forced,
        ZEROED: conditions.constant(channel),
        CROSSED: crossed,
        CUT: conditions.cut,
    }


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
        changed: (batch,) whether it has changed any of a row's inboxes so far.
    """

    def __init__(self, replacements: Mapping[str, Condition], names: Array, masks: Array) -> None:
        """Each copy has the name of its intervention, and a mask (episodes, ...) in `masks`."""
        self._episodes, n = masks.shape[1:3]
        self._replacements, self._masks = replacements, masks.reshape(-1, *masks.shape[2:])
        self._any_masked = np.asarray(self._masks.any(axis=-1))
        self._teammates = slots.teammates(n)[None]
        names = names.repeat(self._episodes)
        self._rows = {name: np.flatnonzero(names == name) for name in replacements if name in names}
        self.changed = np.zeros(len(self._masks), np.bool_)

    def in_playback(self, inboxes: Array, step: int, senders: Array | None) -> Edit:
        """In playback all copies have the same inboxes, so `inboxes` holds only one copy."""
        return self._edit(dict.fromkeys(self._rows, inboxes), step, senders)

    def in_play(self, inboxes: Array, step: int, senders: Array | None) -> None:
        """Edit the inboxes in place. Each copy has its own, but all copies share the donors."""
        given = {
            name: inboxes[rows] if name in (FORCED, CROSSED) else inboxes[: self._episodes]
            for name, rows in self._rows.items()
        }
        edit = self._edit(given, step, senders)
        for listener in range(inboxes.shape[1]):
            edit(inboxes[:, listener], listener)

    def _edit(self, given: Mapping[str, Array], step: int, senders: Array | None) -> Edit:
        new = {name: self._replacements[name](inboxes, step) for name, inboxes in given.items()}
        senders = (self._teammates if senders is None else senders).astype(np.int64)
        masks = self._any_masked, self._masks

        def edit(inboxes: Array, seat: int) -> None:
            for name, rows in self._rows.items():
                _replace(inboxes, new[name], rows, seat, masks, senders, self.changed)

        return edit


@kernel
def _replace(
    inboxes: Array,
    new: Array,
    rows: Array,
    seat: int,
    masks: tuple[Array, Array],
    senders: Array,
    changed: Array,
) -> None:
    """Copy the masked values of `new` into one seat's `rows`. `new` and `senders` are tiled."""
    any_masked, masked = masks
    width = (inboxes.shape[2] - 1) // (masked.shape[3] - 1)
    for index, row in enumerate(rows):
        for slot in range(inboxes.shape[1]):
            sender = senders[row % len(senders), seat, slot]
            # A gate can be closed but not opened, since a silent sender's message is unknown.
            if not (any_masked[row, seat, sender] and inboxes[row, slot, 0]):
                continue
            mask, values = masked[row, seat, sender], new[index % len(new), seat, slot]
            if values[0]:
                for place in range(1, len(mask)):
                    if mask[place]:
                        for k in range(1 + (place - 1) * width, 1 + place * width):
                            changed[row] |= inboxes[row, slot, k] != values[k]
                            inboxes[row, slot, k] = values[k]
            elif mask[0]:
                inboxes[row, slot], changed[row] = 0, True
