"""How the talking scripts put symbols and numbers on any channel."""

import math

import numpy as np

from gridcomm.channel import Channel
from gridcomm.common.arrays import Array
from gridcomm.engine import Layout

_MOST_LEVELS = 4096
_SIGMAS_APART = 5


class SymbolCodec:
    """Treats any channel as symbols. Reals are quantised as finely as the noise allows.

    Attributes:
        size: Values of a symbol.
        error: The probability that a symbol arrives as another one.
    """

    def __init__(self, channel: Channel) -> None:
        self._reals = channel.vocab is None
        self.size, self.error = channel.symbols or _MOST_LEVELS, channel.noise
        if self._reals and channel.noise:
            self.size = int(np.clip(1 + 2 / (_SIGMAS_APART * channel.noise), 2, _MOST_LEVELS))
            half_gap = 1 / (self.size - 1)
            self.error = (1 - 1 / self.size) * math.erfc(half_gap / channel.noise / math.sqrt(2))

    @property
    def evidence(self) -> float:
        """The log-likelihood ratio of the symbol that was heard, against any other."""
        error = min(max(self.error, 1e-9), 1 - 1e-9)
        return math.log((1 - error) * (self.size - 1) / error)

    def digits(self, values: int) -> int:
        """How many symbols are needed to write a number below `values`."""
        count = 1
        while self.size**count < values:
            count += 1
        return count

    def repeats(self, drop: float) -> int:
        """How often to repeat a symbol so that it is decoded about 999 times in 1,000."""
        right, wrong = 1 - self.error, self.error / (self.size - 1)
        # Bhattacharyya's bound on the probability that one delivery leaves two symbols confused.
        confusion = drop + (1 - drop) * (2 * math.sqrt(right * wrong) + (self.size - 2) * wrong)
        return math.ceil(math.log(1e-3) / math.log(min(max(confusion, 1e-4), 0.999)))

    def write(self, symbols: Array) -> Array:
        return symbols * (2 / (self.size - 1)) - 1 if self._reals else symbols

    def read(self, messages: Array) -> Array:
        if self._reals:
            return np.rint((messages + 1) * ((self.size - 1) / 2)).astype(np.int64)
        return messages


class NumberCodec:
    """Writes a number below `values` as digits, and repeats them to fill the message."""

    def __init__(self, channel: Channel, values: int) -> None:
        self._symbols, self._values, self._length = SymbolCodec(channel), values, channel.length
        self._digits = self._symbols.digits(values)
        self._weights = self._symbols.size ** np.arange(self._digits)
        # Spread over all the levels, so that real-valued messages lie as far apart as they can.
        self._stride = self._symbols.size**self._digits // values
        self.fits = self._digits <= channel.length

    def write(self, numbers: Array) -> Array:
        spread = numbers * self._stride + self._stride // 2
        weights = np.resize(self._weights, self._length)
        return self._symbols.write(spread[:, None] // weights % self._symbols.size)

    def read(self, layout: Layout, obs: Array) -> Array:
        """(batch, teammates) numbers, with -1 where none came. Noisy repeats give their median."""
        received, messages = layout.read(obs)
        repeats = self._length // self._digits if self._symbols.error else 1
        copies = self._symbols.read(messages[..., : repeats * self._digits])
        copies = copies.reshape(*received.shape, repeats, self._digits)
        digits = np.sort(copies, axis=-2)[..., repeats // 2, :] if repeats > 1 else copies[:, :, 0]
        numbers = digits @ self._weights // self._stride
        return np.where(received & (numbers < self._values), numbers, -1)
