"""Helpers for NumPy arrays. `Array` is any array: docstrings give the shapes and dtypes."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def as_reals(name: str, value: Any, shape: tuple[int, ...]) -> Array:
    """A fresh float64 copy of `value`, which must be numbers of this shape."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} must have shape {shape}, got rows of unequal length") from None
    if array.dtype.kind not in "iuf":
        raise ValueError(f"{name} must be numbers of shape {shape}, got {value!r:.80}")
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got shape {array.shape}")
    return array.astype(np.float64, "C")


def select_rows(owner: object, rows: Array, *names: str) -> None:
    """Leave only these rows in the named arrays of `owner`."""
    for name in names:
        setattr(owner, name, getattr(owner, name).take(rows, axis=0))
