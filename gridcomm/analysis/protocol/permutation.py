"""Permutation tests, which repeat a measure with the messages of other episodes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gridcomm.analysis.measures import ABSENT
from gridcomm.common import checks, streams
from gridcomm.common.arrays import Array
from gridcomm.common.jit import inline, kernel

PERMUTATIONS = 199
_GROUP_SIZES = (20, 100)
_MOST_STEPS = 48
_FIRST_STEPS = 8


class Estimate(NamedTuple):
    """A measure beside its null.

    Attributes:
        value: The measure on the episodes as they were played.
        null: Its mean when whole episodes are permuted.
        null_high: Its 95th percentile when they are permuted.
        p: The share of permutations that reach `value`, the one played included.
    """

    value: float
    null: float
    null_high: float
    p: float

    @classmethod
    def of(cls, draws: Array) -> "Estimate":
        """`draws[0]` is the value, and the others are its permutations."""
        if np.isnan(draws).any():
            return cls(math.nan, math.nan, math.nan, math.nan)
        value, others = float(draws[0]), np.sort(draws[1:])
        reached = np.count_nonzero(draws >= value - 1e-12) / len(draws)
        return cls(value, float(others.mean()), float(others[len(others) * 95 // 100]), reached)

    @property
    def excess(self) -> float:
        return max(0.0, self.value - self.null)


class _Samples(NamedTuple):
    """The kernels' input. `episode`, `step` and `fact` hold the rows in which the fact is known."""

    orders: Array
    starts: Array
    episode: Array
    step: Array
    fact: Array
    strata: Array
    within_strata: bool
    symbols: Array
    """(steps, messages) codes plus 1, so that an ABSENT message is symbol 0."""


class EpisodeShuffle:
    """Pairs each episode's facts with another episode's messages, step for step.

    The steps of an episode are not independent, so only whole episodes of equal length are
    exchangeable. Each episode is therefore cut to the shortest. If that would lose over half of the
    steps, episodes are grouped by length, and are cut and permuted within their groups.
    At most 48 steps of an episode are used: the first 8, and 40 drawn once for its group.

    Attributes:
        rows: The rows of the recording that are used.
        episode: The episode of each of those rows.
        step: The step of each of those rows.
        held_out: Whether a row is in the half of the episodes that decoders are tested on. Each
            half is permuted separately, so that the null is also measured on held-out data.
        draws: The number of permutations plus one. Draw 0 leaves the episodes as they were played.
        orders: (draws, episodes): the episode that each episode takes its messages from.
    """

    def __init__(self, lengths: Array, seed: int = 0, permutations: int = PERMUTATIONS) -> None:
        self.draws = 1 + checks.whole("permutations", permutations, 1, 100_000)
        self.rng = rng = np.random.default_rng(streams.hashed("shuffle", seed))
        self._starts = np.cumsum(lengths) - lengths
        self.orders = np.tile(np.arange(len(lengths)), (self.draws, 1))
        episode, step, held_out = [], [], np.zeros(len(lengths), np.bool_)
        for group in _groups(lengths):
            held_out[group[1::2]] = True
            for half in (group[::2], group[1::2]):
                self.orders[1:, half] = rng.permuted(self.orders[1:, half], axis=1)
            steps = np.arange(lengths[group].min())
            rng.shuffle(steps[_FIRST_STEPS:])
            steps = np.sort(steps[:_MOST_STEPS])
            episode.append(np.repeat(group, len(steps)))
            step.append(np.tile(steps, len(group)))
        self.episode, self.step = np.concatenate(episode), np.concatenate(step)
        self.rows, self.held_out = self._starts[self.episode] + self.step, held_out[self.episode]

    def counts(self, messages: Array, fact: Array) -> Iterator[Array]:
        """For each draw, the contingency tables (messages, symbols, values of the fact)."""
        samples = self._samples(messages, fact, True, None, False)
        for draw in range(self.draws):
            tables = _empty_tables(samples)
            _count(samples, draw, tables)
            yield tables[0].transpose(1, 2, 0)[:, 1:]

    def information(
        self,
        messages: Array,
        fact: Array,
        among: Array | bool = True,
        strata: Array | None = None,
        within_strata: bool = False,
    ) -> Array:
        """(draws, M): I(message; fact | stratum), on the rows in which neither is ABSENT.

        Args:
            messages: (M, steps) codes.
            fact: (steps,) codes.
            among: A mask over `rows`.
            strata: (steps,) codes to condition on.
            within_strata: A row takes its message from the next episode along the permutation
                that is in the same stratum on that step.
        """
        samples = self._samples(messages, fact, among, strata, within_strata)
        counts = np.arange(len(samples.fact) + 1.0)
        n_log_n = counts * np.log2(np.maximum(counts, 1))
        bits = np.zeros((self.draws, len(messages)))
        _information(samples, n_log_n, _empty_tables(samples), bits)
        return bits

    def _samples(
        self, messages: Array, fact: Array, among: Array | bool, strata: Array | None, within: bool
    ) -> _Samples:
        known = (fact[self.rows] != ABSENT) & among
        return _Samples(
            orders=self.orders,
            starts=self._starts,
            episode=self.episode[known],
            step=self.step[known],
            fact=fact[self.rows[known]].astype(np.uint32),
            strata=np.zeros(len(fact), np.int32) if strata is None else strata.astype(np.int32),
            within_strata=within,
            symbols=np.ascontiguousarray(messages.T + 1, np.uint32),
        )


def family_p(draws: Array, episodes: Array | int) -> Array:
    """The p-values of many measures in bits (draws, measures), adjusted for multiple testing.

    This is the max-T method of Westfall and Young: each standardised measure is compared with the
    largest of all under each permutation. `episodes` is how many each measure is based on.
    """
    centre, high = np.quantile(draws, [0.5, 0.975], axis=0)
    # Without the second term, one coincidence of a rare symbol and a rare fact would dominate.
    spread = (high - centre) / 2 + 1 / episodes
    scores = (draws - centre) / spread
    return (scores.max(axis=1)[:, None] >= scores[0] - 1e-9).mean(axis=0)


def _groups(lengths: Array) -> list[Array]:
    # Grouping hides any fact that decides an episode's length, so it is avoided where possible.
    order = np.argsort(lengths, kind="stable")
    if 2 * lengths.min() >= lengths.mean():
        return [order]
    least = int(np.clip(len(lengths) // 4, *_GROUP_SIZES))
    cuts = [0]
    for change in np.flatnonzero(np.diff(lengths[order])) + 1:
        if change - cuts[-1] >= least and len(lengths) - change >= least:
            cuts.append(int(change))
    return np.split(order, cuts[1:])


def _empty_tables(samples: _Samples) -> Array:
    """(strata, values of the fact, messages, symbols)."""
    strata, values = samples.strata.max(initial=0) + 1, samples.fact.max(initial=0) + 1
    symbols = samples.symbols.max(initial=1) + 1
    return np.zeros((strata, values, samples.symbols.shape[1], symbols), np.uint32)


@kernel
def _count(samples: _Samples, draw: int, tables: Array) -> None:
    """Add one permutation's pairs of a fact and a symbol to the contingency tables."""
    orders, starts, episode, step, fact, strata, within_strata, symbols = samples
    for row in range(len(fact)):
        stratum, other = strata[starts[episode[row]] + step[row]], orders[draw, episode[row]]
        while within_strata and strata[starts[other] + step[row]] != stratum:
            other = orders[draw, other]  # the cycle comes back to the row's own episode
        sent, table = symbols[starts[other] + step[row]], tables[stratum, fact[row]]
        for message in range(len(sent)):
            table[message, sent[message]] += 1


@kernel
def _information(samples: _Samples, n_log_n: Array, tables: Array, bits: Array) -> None:
    for draw in range(len(bits)):
        _count(samples, draw, tables)
        for message in range(bits.shape[1]):
            total, count = 0.0, 0
            for stratum in range(len(tables)):
                its_total, its_count = _total_information(tables[stratum, :, message], n_log_n)
                total, count = total + its_total, count + its_count
            bits[draw, message] = max(0.0, total / max(count, 1))
        tables.fill(0)


@inline
def _total_information(table: Array, n_log_n: Array) -> tuple[float, int]:
    """N times the mutual information of a table (values, symbols), and N. Symbol 0 is left out."""
    total, count = 0.0, 0
    for value in range(table.shape[0]):
        margin = 0
        for symbol in range(1, table.shape[1]):
            total += n_log_n[table[value, symbol]]
            margin += table[value, symbol]
        total, count = total - n_log_n[margin], count + margin
    for symbol in range(1, table.shape[1]):
        total -= n_log_n[table[:, symbol].sum()]
    return total + n_log_n[count], count
