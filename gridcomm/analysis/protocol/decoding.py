"""Decoding facts from whole messages, which have too many values for a contingency table.

A decoder is fitted on some episodes and tested on the others. By the data processing inequality,
the information in its guesses is a lower bound on that in the messages.
"""

import numpy as np
from scipy import linalg, sparse

from gridcomm.analysis.measures import ABSENT, categories
from gridcomm.common.arrays import Array

_MOST_WORDS = 256
_MOST_FEATURES = 2048
_RIDGE = 1.0


def decode(symbols: Array, facts: Array, training: Array) -> Array:
    """Guess each fact in each row, by ridge regression on the symbols and on the commonest words.

    Args:
        symbols: (rows, positions) codes. A word is a whole row.
        facts: (F, rows) codes. A row in which one is ABSENT is not used to learn that fact.
        training: (rows,) bool: the rows that the decoder may learn from.

    Returns:
        (F, rows) codes.
    """
    most = min(_MOST_WORDS, max(1, _MOST_FEATURES // symbols.shape[1]))
    blocks = [_commonest(column, training, most) for column in symbols.T]
    columns = np.array([*blocks, _commonest(symbols, training, _MOST_WORDS)])
    widths = columns.max(axis=1) + 1
    position, row = np.nonzero(columns >= 0)
    feature = columns[position, row] + (np.cumsum(widths) - widths)[position]
    features = sparse.csr_array((np.ones(len(row)), (row, feature)), (len(symbols), widths.sum()))
    seen = features[training].T
    factor = linalg.cho_factor((seen @ seen.T).toarray() + _RIDGE * np.eye(seen.shape[0]))
    guesses = []
    for fact in facts:
        known = fact[training, None] != ABSENT
        targets = fact[training, None] == np.arange(max(1, fact.max() + 1))
        shares = targets.sum(axis=0) / max(1, known.sum())
        # The scaling lets a rare value be guessed, since the aim is information and not accuracy.
        targets = known * (targets - shares) / np.sqrt(shares + 1e-9)
        guesses.append((features @ linalg.cho_solve(factor, seen @ targets)).argmax(axis=1))
    return np.array(guesses)


def _commonest(values: Array, training: Array, most: int) -> Array:
    """Number the values by how common they are in training; −1 past the first `most`."""
    codes = categories(values)
    counts = np.bincount(codes[training], minlength=codes.max() + 1)
    rank = np.argsort(np.argsort(-counts, kind="stable"))
    return np.where((rank < most) & (counts > 0), rank, -1)[codes]
