"""The measures of compositionality, on a sample of a recording."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial import distance

from gridcomm.analysis import measures
from gridcomm.analysis.facts import Facts, other_axis, sight_flag
from gridcomm.analysis.measures import ABSENT
from gridcomm.analysis.protocol.components import Component
from gridcomm.analysis.protocol.permutation import EpisodeShuffle, Estimate
from gridcomm.analysis.recording import Recording
from gridcomm.common import streams
from gridcomm.common.arrays import Array

SAMPLES = 400

_LEAST_SAMPLES = 10
_LEAST_SHARE = 0.2
_UNDEFINED = Estimate(math.nan, math.nan, math.nan, math.nan)


@dataclasses.dataclass(frozen=True)
class Compositionality:
    """The measures, with the arguments that reproduce them in `gridcomm.analysis.measures`.

    Attributes:
        attributes: The facts that make up a meaning.
        message_metric: "edit" for symbols, and "euclidean" for reals.
        meaning_metric: "hamming" for symbols about whole numbers, and otherwise "euclidean".
        sample_rows: The rows of the recording that were used, each from another episode.
    """

    attributes: list[str]
    message_metric: str
    meaning_metric: str
    sample_rows: Array
    topographic_similarity: Estimate
    positional_disentanglement: Estimate
    bag_of_symbols_disentanglement: Estimate


def main_topics(facts: Facts, added_bits: dict[str, float]) -> list[str]:
    """The facts that add at least a fifth as many bits as the best one.

    The x and y of a position are chosen together. If no fact adds any bits, the result is all the
    facts that are always known.
    """
    most = max(added_bits.values(), default=0)
    topics = [name for name, bits in added_bits.items() if bits >= _LEAST_SHARE * most]
    # A `seen` flag is nearly constant on the steps on which the other facts are known.
    topics = [name for name in topics if name != sight_flag(name)] or topics
    if not topics:
        return [name for name, values in facts.items() if not np.isnan(values).any()]
    return [name for name in facts if name in topics or other_axis(name) in topics]


def compositionality(
    recording: Recording, components: Sequence[Component], facts: Facts, seed: int, draws: int
) -> Compositionality:
    """Compare one sender's messages with `facts`, on steps on which it spoke and knew them all."""
    parts = [each for each in components if each.kind != "gate"]
    symbolic = parts[0].kind == "symbol"
    sent = np.transpose([part.sent(recording) for part in parts])
    values = np.reshape(list(facts.values()), (len(facts), len(sent))).T
    rng = np.random.default_rng(streams.hashed("compositionality", seed))
    usable = ~np.isnan(sent).all(axis=1) & ~np.isnan(values).any(axis=1)
    # Each sample is from another episode, so permuting the samples permutes episodes.
    shuffled = rng.permutation(np.flatnonzero(usable))
    rows = shuffled[np.unique(recording.episode[shuffled], return_index=True)[1][:SAMPLES]]
    meanings = values[rows]
    whole = not (meanings % 1).any()
    metrics = "edit" if symbolic else "euclidean", "hamming" if symbolic and whole else "euclidean"
    if len(rows) < _LEAST_SAMPLES or not facts:
        return Compositionality(list(facts), *metrics, rows, _UNDEFINED, _UNDEFINED, _UNDEFINED)
    messages = np.nan_to_num(sent[rows], nan=ABSENT if symbolic else 0)
    shuffle = EpisodeShuffle(np.ones(len(rows), np.int64), seed, draws - 1)
    symbols = messages if symbolic else _binned(messages)
    attributes = meanings if whole else _binned(meanings)
    bag = _UNDEFINED
    if symbolic:
        bag = _disentanglement(measures.symbol_counts(symbols), attributes, shuffle)
    return Compositionality(
        list(facts),
        *metrics,
        rows,
        _topographic_similarity(messages, meanings, metrics, shuffle),
        _disentanglement(symbols, attributes, shuffle),
        bag,
    )


def _disentanglement(symbols: Array, attributes: Array, shuffle: EpisodeShuffle) -> Estimate:
    positions = np.array([measures.categories(each) for each in symbols.T])
    bits = [shuffle.information(positions, measures.categories(each)) for each in attributes.T]
    entropies = np.array([measures.entropy(each) for each in positions])
    return Estimate.of(measures.information_gap(np.stack(bits, axis=-1), entropies))


def _topographic_similarity(
    messages: Array, meanings: Array, metrics: tuple[str, str], shuffle: EpisodeShuffle
) -> Estimate:
    # A permutation only reorders the distances, so they are ranked once for all permutations.
    said = distance.squareform(measures.distance_ranks(messages, metrics[0]))
    meant = distance.squareform(measures.distance_ranks(meanings, metrics[1]))
    return Estimate.of(np.array([np.vdot(said[x][:, x], meant) / 2 for x in shuffle.orders]))


def _binned(columns: Array) -> Array:
    return np.apply_along_axis(measures.discretise, 0, columns)
