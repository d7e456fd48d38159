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


def sources(channel: Channel, donors: Condition) -> dict[str, Condition]:
    """For each intervention, the inboxes that it takes its values from."""

    def forced(inboxes: Array, step: int) -> Array:
        other, values = inboxes.copy(), inboxes[..., 1:]
        if channel.vocab:
            symbols = values.reshape(*values.shape[:-1], channel.length, channel.vocab)
            other[..., 1:] = np.roll(symbols, 1, axis=-1).reshape(values.shape)
        else:
            other[..., 1:] = np.where(values > 0, values - 1, values + 1) * inboxes[..., :1]
        return other

    def crossed(inboxes: Array, step: int) -> Array:
        # Of two agents, the only other sender is the listener.
        return np.roll(inboxes, 1, 2) if inboxes.shape[2] > 1 else conditions.echo(inboxes, step)

    return {
        SWAPPED: donors,
        FORCED: forced,
        ZEROED: conditions.constant(channel),
        CROSSED: crossed,
        CUT: conditions.cut,
    }


def marks_of(recording: Recording, components: Iterable[Component]) -> Array:
    """(listener, sender, 1 + length) bool: where they arrive. A gate is the first place."""
    assert recording.config.channel is not None
    n = recording.config.n_agents
    marks = np.zeros((n, n, 1 + recording.config.channel.length), np.bool_)
    for component in components:
        place = 0 if component.kind == "gate" else 1 + component.index
        listeners = slice(None) if component.receiver is None else component.receiver
        marks[listeners, component.sender, place] = True
    return marks


class Intervention:
    """Changes a batch that is several copies of some episodes, one copy after another.

    Attributes:
        changed: (batch,) whether it has changed any of a row's inboxes so far.
    """

    def __init__(self, sources: Mapping[str, Condition], names: Array, marks: Array) -> None:
        """Each copy takes its `marks` (copies, episodes, ...) from the source that `names` says."""
        self._episodes, n = marks.shape[1:3]
        self._sources, self._marks = sources, marks.reshape(-1, *marks.shape[2:])
        self._usual, self.changed = slots.teammates(n)[None], np.zeros(len(self._marks), np.bool_)
        self._is_marked = np.asarray(self._marks.any(axis=-1))
        names = names.repeat(self._episodes)
        self._rows = {name: np.flatnonzero(names == name) for name in sources if name in names}

    def in_playback(self, inboxes: Array, step: int, senders: Array | None) -> Edit:
        """The copies are alike, and `inboxes` are those of one."""
        return self._edit(dict.fromkeys(self._rows, inboxes), step, senders)

    def in_play(self, inboxes: Array, step: int, senders: Array | None) -> None:
        """Edit the inboxes in place. Each copy has its own, but they share their donors."""
        given = {
            name: inboxes[: self._episodes] if name in (SWAPPED, ZEROED, CUT) else inboxes[rows]
            for name, rows in self._rows.items()
        }
        edit = self._edit(given, step, senders)
        for listener in range(inboxes.shape[1]):
            edit(inboxes[:, listener], listener)

    def _edit(self, given: Mapping[str, Array], step: int, senders: Array | None) -> Edit:
        others = {name: self._sources[name](inboxes, step) for name, inboxes in given.items()}
        whose = (self._usual if senders is None else senders).astype(np.int64)
        marks = self._is_marked, self._marks

        def edit(inboxes: Array, seat: int) -> None:
            for name, rows in self._rows.items():
                _take(inboxes, others[name], rows, seat, marks, whose, self.changed)

        return edit


@kernel
def _take(
    inboxes: Array,
    others: Array,
    rows: Array,
    seat: int,
    marks: tuple[Array, Array],
    senders: Array,
    changed: Array,
) -> None:
    """Give `rows` of one seat's inboxes what is marked. `others` and `senders` repeat to fit."""
    is_marked, places = marks
    width = (inboxes.shape[2] - 1) // (places.shape[3] - 1)
    for index, row in enumerate(rows):
        source, whose = index % len(others), row % len(senders)
        for slot in range(inboxes.shape[1]):
            sender = senders[whose, seat, slot]
            # A gate can only be shut: what a quiet sender would have said is not known.
            if not (is_marked[row, seat, sender] and inboxes[row, slot, 0]):
                continue
            own, other = places[row, seat, sender], others[source, seat, slot]
            if other[0]:
                for place in range(1, len(own)):
                    if own[place]:
                        for k in range(1 + (place - 1) * width, 1 + place * width):
                            changed[row] |= inboxes[row, slot, k] != other[k]
                            inboxes[row, slot, k] = other[k]
            elif own[0]:
                inboxes[row, slot], changed[row] = 0, True
