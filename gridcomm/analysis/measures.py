"""The measures as plain functions of arrays. Information is in bits, from raw counts.

A sequence of categories is (samples,), or (samples, k) where a whole row is one category. NaN
means unknown, and a sample that holds one is left out.
"""

from typing import Any

import numpy as np
from scipy import special
from scipy.spatial import distance

from gridcomm.common.arrays import Array
from gridcomm.common.jit import kernel

ABSENT = -1
"""The code of a message that was not sent, or did not arrive."""

BINS = 8
MOST_CATEGORIES = 32


def entropy(values: Any) -> float:
    return float(entropy_of_counts(np.bincount(categories(*_known(values)))))


def mutual_information(first: Any, second: Any) -> float:
    """I(first; second). On finite data it is above zero even by chance: compare it with a null."""
    first, second = map(categories, _known(first, second))
    return max(0.0, entropy(first) + entropy(second) - entropy(first * (second.max() + 1) + second))


def speaker_consistency(messages: Any, own_moves: Any) -> float:
    """I(message; the speaker's own move), of Jaques et al. as Lowe et al. define it."""
    return mutual_information(messages, own_moves)


def instantaneous_coordination(received: Any, moves: Any) -> float:
    """I(message received; the listener's next move). It shows correlation, not cause."""
    return mutual_information(received, moves)


def move_table(received: Any, moves: Any, n_symbols: int, n_moves: int) -> Array:
    """(n_symbols, n_moves): P(move | symbol received). NaN for a symbol that never came."""
    counts = count_pairs(np.asarray(received), np.asarray(moves), (n_symbols, n_moves))
    with np.errstate(invalid="ignore"):
        return counts / counts.sum(axis=1, keepdims=True)


def context_independence(messages: Any, concepts: Any) -> float:
    """Bogin et al.: the mean over concepts c of p(m | c)·p(c | m), for the m of highest p(c | m).

    It is 1 when each concept has one symbol of its own.
    """
    messages, concepts = map(categories, _known(messages, concepts))
    counts = count_pairs(messages, concepts, (messages.max() + 1, concepts.max() + 1))
    return float(context_independence_of_counts(counts))


def topographic_similarity(
    messages: Any, meanings: Any, metric: str = "edit", meaning_metric: str = "hamming"
) -> float:
    """Spearman's correlation, over pairs of samples, of message distance with meaning distance.

    Args:
        messages: (samples, length).
        meanings: (samples, attributes).
        metric: The distance between messages: "edit" (Levenshtein), or any that scipy's `pdist`
            takes. "euclidean" suits reals.
        meaning_metric: The same for meanings. "hamming" counts the attributes that differ.

    Returns:
        NaN if either distance never varies.
    """
    messages, meanings = _known(messages, meanings)
    return float(distance_ranks(messages, metric) @ distance_ranks(meanings, meaning_metric))


def positional_disentanglement(messages: Any, meanings: Any) -> float:
    """Chaabouni et al.: how far each position of a message is about one attribute alone.

    Args:
        messages: (samples, length) symbols.
        meanings: (samples, attributes) categories.

    Returns:
        The mean, over the positions that vary, of the gap between a position's information about
        its two best attributes, as a share of its entropy. NaN if no position varies, or if
        there is only one attribute.
    """
    messages, meanings = _known(messages, meanings)
    bits = [[mutual_information(each, fact) for fact in meanings.T] for each in messages.T]
    return float(information_gap(np.array(bits), np.array([entropy(each) for each in messages.T])))


def bag_of_symbols_disentanglement(messages: Any, meanings: Any) -> float:
    """Chaabouni et al.: `positional_disentanglement` of how often a message holds each symbol."""
    messages, meanings = _known(messages, meanings)
    return positional_disentanglement(symbol_counts(messages), meanings)


def causal_influence(moves_given_message: Any, message_chances: Any = None) -> float:
    """Lowe et al.'s one-step causal influence of communication: I(message; move), state by state.

    In each state p(m, a) = p(m)·p(a | do(m)), and p(a) is its sum over m. States are averaged.

    Args:
        moves_given_message: (..., messages, moves): the listener's p(a | do(m)) in each state.
        message_chances: (..., messages): the speaker's p(m) in each state. By default uniform.
    """
    responses = np.asarray(moves_given_message, np.float64)
    if responses.ndim < 2 or responses.min() < 0 or not np.allclose(responses.sum(axis=-1), 1):
        raise ValueError("moves_given_message must be (..., messages, moves) probabilities")
    return float(influence_by_state(responses, message_chances).mean())


def discretise(values: Any) -> Array:
    """Numbers as categories from 0, in order. NaN is one more, the last.

    Up to 32 distinct values stay apart. More fall into 8 bins of about equal counts.
    """
    values = np.asarray(values, np.float64)
    known = values[~np.isnan(values)]
    edges = np.unique(known)
    if len(edges) > MOST_CATEGORIES:
        edges = np.unique(np.quantile(known, np.arange(1, BINS + 1) / BINS, method="lower"))
    return np.searchsorted(edges, values)


def categories(values: Any) -> Array:
    """(samples,) codes from 0, one for each distinct value or row."""
    table = _table(values)
    codes = _ranks(table[:, 0])
    for ranks in map(_ranks, table.T[1:]):
        codes = _ranks(codes * (ranks.max() + 1) + ranks)
    return codes


def influence_by_state(responses: Array, message_chances: Any = None) -> Array:
    weights = np.asarray(1.0 if message_chances is None else message_chances)
    probabilities = np.broadcast_to(weights, responses.shape[:-1])
    probabilities = probabilities / probabilities.sum(axis=-1, keepdims=True)
    moves = (probabilities[..., None] * responses).sum(axis=-2)
    bits = entropy_of_counts(moves) - (probabilities * entropy_of_counts(responses)).sum(axis=-1)
    return np.abs(bits.round(12))


def count_pairs(first: Array, second: Array, shape: tuple[int, int]) -> Array:
    cells = np.ravel_multi_index((first, second), shape)
    return np.bincount(cells.ravel(), minlength=shape[0] * shape[1]).reshape(shape)


def entropy_of_counts(counts: Array) -> Array:
    """The entropy along the last axis. It is 0 where every count is 0."""
    total = counts.sum(axis=-1, keepdims=True)
    return special.entr(counts / np.where(total > 0, total, 1)).sum(axis=-1) / np.log(2)


def context_independence_of_counts(counts: Array) -> Array:
    """`counts` is (..., symbols, concepts). Concepts that never occur are left out."""
    occurrences = counts.sum(axis=-2, keepdims=True)
    concept_given_symbol = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    alignment = concept_given_symbol * counts / np.maximum(occurrences, 1)
    best = np.take_along_axis(alignment, concept_given_symbol.argmax(axis=-2, keepdims=True), -2)
    with np.errstate(invalid="ignore"):
        return best.sum(axis=(-2, -1)) / (occurrences > 0).sum(axis=(-2, -1))


def symbol_counts(messages: Array) -> Array:
    """(samples, symbols): how often each message holds each symbol."""
    symbols = categories(messages.ravel()).reshape(messages.shape)
    return count_pairs(np.indices(symbols.shape)[0], symbols, (len(symbols), symbols.max() + 1))


def information_gap(bits: Array, entropies: Array) -> Array:
    """Positional disentanglement from `bits` (..., positions, attributes)."""
    varies = entropies > 0
    if not varies.any() or bits.shape[-1] < 2:
        return np.full(bits.shape[:-2], np.nan)
    ranked = np.sort(bits[..., varies, :], axis=-1)
    return ((ranked[..., -1] - ranked[..., -2]) / entropies[varies]).mean(axis=-1)


def distance_ranks(rows: Array, metric: Any) -> Array:
    """The ranks of the distances between rows, as a centred unit vector. NaN if all are equal.

    `metric` is "edit", or any that scipy's `pdist` takes.
    """
    rows = np.reshape(rows, (len(rows), -1))
    if metric in ("edit", "hamming"):  # these take symbols of any type
        rows = np.unique(rows, return_inverse=True)[1].reshape(rows.shape)
    if metric == "edit":
        distances = np.zeros(len(rows) * (len(rows) - 1) // 2)
        _levenshtein(np.ascontiguousarray(rows), np.zeros(rows.shape[1] + 1, np.int64), distances)
    else:
        distances = distance.pdist(rows, metric)
    _, which, ties = np.unique(distances, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - (ties + len(distances)) / 2)[which]
    if not ranks.any() or np.isnan(distances).any():
        return np.full(max(1, len(ranks)), np.nan)
    return ranks / np.linalg.norm(ranks)


@kernel
def _levenshtein(rows: Array, costs: Array, distances: Array) -> None:
    """Fill `distances` in the order of `pdist`. `costs` holds one row of the table of edits."""
    count, length = rows.shape
    pair = 0
    for first in range(count):
        for second in range(first + 1, count):
            for j in range(length + 1):
                costs[j] = j
            for i in range(length):
                diagonal, costs[0] = costs[0], i + 1
                for j in range(length):
                    replaced = diagonal + (rows[first, i] != rows[second, j])
                    diagonal = costs[j + 1]
                    costs[j + 1] = min(replaced, diagonal + 1, costs[j] + 1)
            distances[pair] = costs[length]
            pair += 1


def _ranks(values: Array) -> Array:
    return np.unique(values, return_inverse=True)[1]


def _table(values: Any) -> Array:
    array = np.asarray(values)
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"expected (samples,) or (samples, k) values, got shape {array.shape}")
    return array.reshape(len(array), -1)


def _known(*sequences: Any) -> list[Array]:
    """Each sequence as (samples, k), without the samples in which any of them is NaN."""
    tables = [_table(each) for each in sequences]
    if len({len(table) for table in tables}) > 1:
        sizes = " and ".join(f"{len(table):,}" for table in tables)
        raise ValueError(f"the two need as many samples, got {sizes}")
    known = np.logical_and.reduce([(table == table).all(axis=1) for table in tables])
    if not known.any():
        raise ValueError("every sample holds a NaN, so nothing is known")
    return [table[known] for table in tables]
