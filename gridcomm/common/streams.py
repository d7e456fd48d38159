"""Counter-based random numbers, keyed by (seed, row, episode number, purpose).

A draw is a pure function of its key and counter (SplitMix64's output function), so no draw
shifts another: the starts are the same under any channel, policy or batch size.
"""

import hashlib
from typing import Any

import numpy as np

from gridcomm.common.jit import inline

START, GOAL_ORDER, SLIP, DROP, NOISE = range(5)

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def hashed(*parts: int | str) -> int:
    """A one-way 64-bit hash of a seed and the names of its use."""
    text = "/".join(str(part) for part in parts)
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


@inline
def branch(key: Any, index: int) -> Any:
    """The `index`-th key below `key`."""
    bits = key + _GOLDEN * np.uint64(index + 1)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def uniform(key: Any, counter: int) -> Any:
    """A real in [0, 1)."""
    return np.int64(branch(key, counter) >> np.uint64(11)) * 2.0**-53


@inline
def below(key: Any, counter: int, bound: int) -> int:
    """An integer in [0, bound)."""
    return int(uniform(key, counter) * bound)


@inline
def normal(key: Any, counter: int) -> Any:
    """A standard Gaussian (Box–Muller). It uses draws 2·counter and 2·counter + 1."""
    radius = np.sqrt(-2.0 * np.log(1.0 - uniform(key, 2 * counter)))
    return radius * np.cos(2.0 * np.pi * uniform(key, 2 * counter + 1))
