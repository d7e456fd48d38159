"""Reading facts off whole messages, which are too many to count.

A decoder is fitted on some episodes, and its guesses on the others are compared with the truth.
A guess cannot know more than the message did, so their information is a lower bound.
"""

import numpy as np
from scipy import linalg, sparse

from gridcomm.analysis.measures import categories
from gridcomm.common.arrays import Array

_MOST_WORDS = 256
_MOST_FEATURES = 2048
_RIDGE = 1.0


def decode(symbols: Array, facts: Array, training: Array) -> Array:
    """Guess each fact in each row, by ridge regression on the symbols and on the commonest words.

    Args:
        symbols: (rows, positions) codes. A word is a whole row.
        facts: (F, rows) codes.
        training: (rows,) bool: the rows that the decoder may learn from.

    Returns:
        (F, rows) codes.
    """
    most = min(_MOST_WORDS, max(1, _MOST_FEATURES // symbols.shape[1]))
    blocks = [_commonest(column, training, most) for column in symbols.T]
    features = sparse.hstack([*blocks, _commonest(symbols, training, _MOST_WORDS)], format="csr")
    seen = features[training]
    factor = linalg.cho_factor((seen.T @ seen).toarray() + _RIDGE * np.eye(seen.shape[1]))
    guesses = []
    for fact in facts:
        targets = np.eye(fact.max() + 1)[fact[training]]
        # Scaled so that a rare value can win: information, not accuracy, is the aim.
        targets = (targets - targets.mean(axis=0)) / np.sqrt(targets.mean(axis=0) + 1e-9)
        guesses.append((features @ linalg.cho_solve(factor, seen.T @ targets)).argmax(axis=1))
    return np.array(guesses)


def _commonest(values: Array, training: Array, most: int) -> sparse.csr_array:
    """One-hot columns for the commonest values."""
    codes = categories(values)
    counts = np.bincount(codes[training], minlength=codes.max() + 1)
    kept = np.argsort(-counts, kind="stable")[:most]
    return sparse.eye_array(len(counts), format="csr")[:, kept][codes]
