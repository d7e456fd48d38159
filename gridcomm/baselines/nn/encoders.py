"""How named, bounded columns reach a network."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from gridcomm.common.arrays import Array
from gridcomm.worlds.base import Column

Encoding = Literal["raw", "scaled", "thermometer", "standardised"]

_MOST_LEVELS = 32
_WIDEST_RANGE = 1e4  # a wider one is a formal bound, far beyond the values that occur
_MOST_DEVIATIONS = 10


def encoded_width(columns: Sequence[Column], encoding: Encoding) -> int:
    return sum(_count_units(column, encoding) for column in columns)


class ObservationEncoder(nn.Module):
    """Turns each column into one or more input units.

    `raw` keeps a column's values. `scaled` maps its bounds to [-1, 1]. `thermometer` gives it one
    unit for each step between its bounds, -1 below the step and 1 above it, so that one weight
    tells neighbouring values apart. Both standardise an unbounded column, and `standardised` does
    so with every column. Under all encodings, a categorical column is one-hot.

    Attributes:
        source: (width,) the column that each unit comes from.
        is_one_hot: (width,) bool.
    """

    source: Tensor
    is_one_hot: Tensor

    def __init__(self, columns: Sequence[Column], encoding: Encoding) -> None:
        super().__init__()
        self.columns, self.encoding = list(columns), encoding
        counts = [_count_units(column, encoding) for column in columns]
        source = np.repeat(np.arange(len(columns)), counts)
        is_one_hot = np.array([column.categorical for column in columns])[source]
        self.width = len(source)
        _register(self, source=source, is_one_hot=is_one_hot)
        self.ramps = _Ramps(columns, encoding, source, np.flatnonzero(~is_one_hot))
        self.one_hots = _OneHots(columns, source) if is_one_hot.any() else None
        standardised = np.flatnonzero([_is_standardised(column, encoding) for column in columns])
        self.statistics = Standardiser(standardised) if len(standardised) else None

    def forward(self, numbers: Tensor) -> Tensor:
        """(rows, columns) to (rows, width)."""
        ramps = self.ramps(self.statistics(numbers) if self.statistics else numbers)
        if self.one_hots is None:
            return ramps
        units = numbers.new_zeros(len(numbers), self.width).index_copy_(1, self.ramps.units, ramps)
        return self.one_hots(numbers, units)

    def observe(self, numbers: Tensor, counted: Tensor | None = None) -> None:
        """In training, add the `counted` rows to the statistics of the standardised columns."""
        if self.statistics:
            self.statistics.observe(numbers if counted is None else numbers[counted])

    def clamped_range(self, column: Column) -> tuple[float, float] | None:
        """What the column's units cover, if they cannot tell values beyond that apart."""
        if column.categorical:
            return column.low, column.high
        if self.encoding == "thermometer" and not _is_standardised(column, self.encoding):
            return _bounds(column)
        return None


class Standardiser(nn.Module):
    """Standardises some columns by their running mean and standard deviation.

    The divisor is at least a tenth of the largest deviation seen, so that a rare value is not
    blown up. Until it has observed anything, it changes nothing.
    """

    indices: Tensor
    count: Tensor
    mean: Tensor
    variance: Tensor
    largest: Tensor

    def __init__(self, indices: Array) -> None:
        super().__init__()
        _register(self, indices=indices)
        self.register_buffer("count", torch.tensor(0))
        for name in ("mean", "variance", "largest"):
            self.register_buffer(name, torch.zeros(len(indices), dtype=torch.float64))

    def forward(self, numbers: Tensor) -> Tensor:
        spread = torch.maximum(self.variance.sqrt(), self.largest / _MOST_DEVIATIONS)
        standard = (numbers[:, self.indices] - self.mean) / torch.where(spread > 0, spread, 1)
        return numbers.index_copy(1, self.indices, standard.to(numbers.dtype))

    def observe(self, numbers: Tensor) -> None:
        if not len(numbers):
            return
        values = numbers[:, self.indices].double()
        before = values - self.mean
        self.count += len(values)
        self.mean += before.sum(0) / self.count
        after = values - self.mean
        # This is Welford's update, for a batch.
        self.variance += ((before * after).sum(0) - len(values) * self.variance) / self.count
        self.variance.clamp_(min=0)
        torch.maximum(self.largest, after.abs().amax(0), out=self.largest)


class _Ramps(nn.Module):
    """The units of the columns that are not categorical: clamp(scale × value + shift)."""

    units: Tensor
    source: Tensor
    scale: Tensor
    shift: Tensor
    low: Tensor
    high: Tensor

    def __init__(
        self, columns: Sequence[Column], encoding: Encoding, source: Array, units: Array
    ) -> None:
        super().__init__()
        self.clamps = encoding == "thermometer"
        scale, shift = np.ones(len(source)), np.zeros(len(source))
        limit = np.full(len(source), math.inf)
        for index, column in enumerate(columns):
            if encoding == "raw" or column.categorical or _is_standardised(column, encoding):
                continue
            own = slice(*source.searchsorted([index, index + 1]))
            edges = np.linspace(*_bounds(column), own.stop - own.start + 1)
            scale[own] = 2 / np.diff(edges)
            shift[own] = -(edges[1:] + edges[:-1]) / np.diff(edges)
            limit[own] = 1
        _register(self, units=units, source=source[units])
        reals = {"scale": scale, "shift": shift, "low": -limit, "high": limit}
        _register(self, **{name: each[units].astype(np.float32) for name, each in reals.items()})

    def forward(self, numbers: Tensor) -> Tensor:
        sources = numbers.gather(1, self.source.expand(len(numbers), -1))
        ramps = torch.addcmul(self.shift, sources, self.scale)
        return ramps.clamp(self.low, self.high) if self.clamps else ramps


class _OneHots(nn.Module):
    """The units of the categorical columns.

    A value between two categories, as on an attribution's path, is shared between them. One that
    is a whole step outside its bounds gives zeros.
    """

    indices: Tensor
    first_units: Tensor
    last_units: Tensor
    offsets: Tensor

    def __init__(self, columns: Sequence[Column], source: Array) -> None:
        super().__init__()
        indices = np.flatnonzero([column.categorical for column in columns])
        first_units = source.searchsorted(indices)
        _register(
            self,
            indices=indices,
            first_units=first_units,
            last_units=source.searchsorted(indices + 1) - 1,
            offsets=first_units - np.array([int(columns[index].low) for index in indices.tolist()]),
        )

    def forward(self, numbers: Tensor, units: Tensor) -> Tensor:
        place = numbers[:, self.indices] + self.offsets
        below = place.detach().long().clamp_(self.first_units, self.last_units)
        share = place - below
        units.scatter_(1, below, (1 - share.abs()).relu())
        above = (below + 1).minimum(self.last_units)
        return units.scatter_add_(1, above, share.relu() * (below < self.last_units))


def _register(module: nn.Module, **arrays: Array) -> None:
    """Constants follow the module to its device, and stay out of its checkpoint."""
    for name, array in arrays.items():
        module.register_buffer(name, torch.from_numpy(array), persistent=False)


def _count_units(column: Column, encoding: Encoding) -> int:
    if column.categorical:
        return int(column.high) - int(column.low) + 1
    if encoding != "thermometer" or _is_standardised(column, encoding):
        return 1
    low, high = _bounds(column)
    return min(math.ceil(high - low), _MOST_LEVELS)


def _is_standardised(column: Column, encoding: Encoding) -> bool:
    if column.categorical or encoding == "raw":
        return False
    return encoding == "standardised" or column.high - column.low > _WIDEST_RANGE


def _bounds(column: Column) -> tuple[float, float]:
    return column.low, column.high if column.high > column.low else column.low + 1
