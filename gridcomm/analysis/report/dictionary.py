"""For each symbol: where things were when it was sent, and what the listener does next."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gridcomm.analysis.facts import Facts, other_axis
from gridcomm.analysis.measures import discretise
from gridcomm.analysis.protocol.listening import Response, Vocabulary
from gridcomm.analysis.protocol.signalling import ComponentMeaning
from gridcomm.analysis.recording import Recording
from gridcomm.analysis.recording.moves import move_names
from gridcomm.common.arrays import Array

MOST_SYMBOLS = 16

_OWN_PLACE = "position"


class DictionaryEntry(NamedTuple):
    """One symbol, or one range of a real.

    Attributes:
        share: Its share of the steps on which the component was sent.
        maps: For each object, (y, x): P(this symbol | the object is there). NaN if it never was.
        moves: (moves,): P(move | this symbol received), over all listeners. NaN if it never came.
    """

    label: str
    share: float
    maps: dict[str, Array]
    moves: Array


def dictionary(
    recording: Recording, meaning: ComponentMeaning, facts: Facts, responses: Sequence[Response]
) -> list[DictionaryEntry]:
    """A component's commonest symbols, mapped by the sender's position and its main topic's."""
    component = meaning.component
    vocabulary = Vocabulary(component, recording)
    symbols, size = vocabulary.read(component.sent(recording)), len(vocabulary.labels)
    counts = np.bincount(symbols, minlength=size + 1)[:size]
    shown = np.sort(np.argsort(-counts, kind="stable")[: min(MOST_SYMBOLS, (counts > 0).sum())])
    maps = {
        thing: _shares(facts[x], facts[y], symbols, size, shown)
        for thing, (x, y) in _things_to_map(meaning, facts).items()
    }
    moves = np.zeros((size + 1, len(move_names(recording))))
    for response in responses:
        if response.component == component:
            moves += np.nan_to_num(response.table) * response.counts[:, None]
    with np.errstate(invalid="ignore"):
        moves /= moves.sum(axis=1, keepdims=True)
    return [
        DictionaryEntry(
            vocabulary.labels[symbol],
            float(counts[symbol] / counts.sum()),
            {thing: shares[index] for thing, shares in maps.items()},
            moves[symbol],
        )
        for index, symbol in enumerate(shown)
    ]


def _things_to_map(meaning: ComponentMeaning, facts: Facts) -> dict[str, tuple[str, str]]:
    places = {
        name.removesuffix(".x") if name.endswith(".x") else f"{name[:-3]} offset": (name, partner)
        for name in facts
        if name.endswith((".x", ".dx"))
        and (partner := other_axis(name) or "") in facts
        and np.isfinite(facts[name] + facts[partner]).any()
    }
    others = sorted(
        (thing for thing in places if thing != _OWN_PLACE),
        key=lambda thing: -sum(meaning.information[axis].excess for axis in places[thing]),
    )
    return {thing: places[thing] for thing in [*others[:1], _OWN_PLACE] if thing in places}


def _shares(x: Array, y: Array, symbols: Array, size: int, shown: Array) -> Array:
    """(shown, y, x): how often each shown symbol is sent in each cell."""
    counted = np.isfinite(x + y) & (symbols < size)
    if not counted.any():
        return np.full((len(shown), 1, 1), np.nan)
    column, row = discretise(x[counted]), discretise(y[counted])
    shape = (row.max() + 1, column.max() + 1)
    cell, cells = row * shape[1] + column, shape[0] * shape[1]
    sent = [np.bincount(cell, symbols[counted] == symbol, cells) for symbol in shown]
    with np.errstate(invalid="ignore"):
        return (sent / np.bincount(cell, minlength=cells)).reshape(-1, *shape)
