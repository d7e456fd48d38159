"""What listeners do after each message, as recorded. It shows correlation, not cause."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from gridcomm.analysis import measures
from gridcomm.analysis.measures import ABSENT
from gridcomm.analysis.protocol.components import Component, components_of
from gridcomm.analysis.protocol.permutation import PERMUTATIONS, EpisodeShuffle, Estimate
from gridcomm.analysis.recording import Recording
from gridcomm.analysis.recording.moves import move_names, next_moves
from gridcomm.common.arrays import Array


@dataclasses.dataclass(frozen=True)
class Response:
    """How one listener moves after one component.

    Attributes:
        symbols: The label of each row of `table`: a symbol or a range of reals, then "nothing".
        counts: How often each symbol arrived.
        table: (symbols, moves): P(move | received), as in Hill et al. NaN if it never arrived.
        coordination: Instantaneous coordination, in bits, on the steps with a message.
    """

    component: Component
    listener: int
    symbols: list[str]
    counts: Array
    table: Array
    coordination: Estimate


class Vocabulary:
    """The values that a component was sent with: its symbols, or ranges of its reals."""

    def __init__(self, component: Component, recording: Recording) -> None:
        sent = component.sent(recording)
        sent = sent[~np.isnan(sent)]
        self._edges = None
        if component.kind == "real":
            codes = component.codes(sent)
            spans = [(sent[codes == c].min(), sent[codes == c].max()) for c in np.unique(codes)]
            self.labels = [
                f"{low:+.2f}" if low == high else f"{low:+.2f} to {high:+.2f}"
                for low, high in spans
            ]
            self._edges = (
                np.add([high for _, high in spans[:-1]], [low for low, _ in spans[1:]]) / 2
            )
        elif component.kind == "gate":
            self.labels = ["quiet", "speaks"]
        else:
            self.labels = [str(symbol) for symbol in range(recording.channel.one_hot)]

    def read(self, values: Array) -> Array:
        """The index of each value's label. NaN gets the one after the last."""
        codes = values if self._edges is None else np.searchsorted(self._edges, values)
        return np.where(np.isnan(values), len(self.labels), codes).astype(np.int64)


def what_is_heard(
    recording: Recording,
    *,
    seed: int = 0,
    permutations: int = PERMUTATIONS,
    senders: Sequence[int] | None = None,
) -> list[Response]:
    """For each component and each of its listeners: P(move | received), and the bits in it.

    `senders` limits it to those seats' components.
    """
    senders = recording.seats(senders)
    components = [each for each in components_of(recording) if each.sender in senders]
    shuffle = EpisodeShuffle(recording.lengths, seed, permutations)
    moves = np.nan_to_num(next_moves(recording), nan=ABSENT).astype(np.int64)
    n_moves, responses = len(move_names(recording)), []
    for component in components:
        vocabulary = Vocabulary(component, recording)
        labels = [*vocabulary.labels, "nothing"]
        for listener in component.listeners(recording):
            values, made = component.received(recording, listener), moves[:, listener]
            heard, active = vocabulary.read(values), made != ABSENT
            counts = np.bincount(heard[active], minlength=len(labels))
            table = measures.move_table(heard[active], made[active], len(labels), n_moves)
            bits = shuffle.information(np.where(np.isnan(values), ABSENT, heard)[None], made)
            coordination = Estimate.of(bits[:, 0])
            responses.append(Response(component, listener, labels, counts, table, coordination))
    return responses
