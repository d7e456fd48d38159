"""What a measure reads by chance: the same measure, with the messages of other episodes."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gridcomm.analysis.measures import ABSENT
from gridcomm.common import checks, streams
from gridcomm.common.arrays import Array
from gridcomm.common.jit import kernel

PERMUTATIONS = 199
_GROUP_SIZES = (5, 50)
_MOST_STEPS = 48
FIRST_STEPS = 8
# Without a floor, a symbol and a fact that each occur once would top the family by one coincidence.
_LEAST_SPREAD = 1e-3


class Estimate(NamedTuple):
    """A measure beside its null.

    Attributes:
        value: On the episodes as they were played.
        null: Its mean when whole episodes are permuted.
        null_high: The 95th percentile of that.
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
        reached = np.mean(draws >= draws[0] - 1e-12)
        return cls(*map(float, (draws[0], draws[1:].mean(), np.quantile(draws[1:], 0.95), reached)))

    @property
    def excess(self) -> float:
        return max(0.0, self.value - self.null)


class EpisodeShuffle:
    """Pairs each episode's facts with another episode's messages, step for step.

    Steps within an episode are not independent, so only whole episodes are exchangeable, and only
    if they are equally long. So episodes are grouped by length, each is cut to the shortest of its
    group, and they are permuted within the groups. Of a long episode 48 steps count: the first 8,
    and 40 that are drawn once for its group.

    Attributes:
        rows: The rows of the recording that count.
        episode: The episode of each of those rows.
        step: Its step.
        draws: The permutations, and one more: number 0 leaves the episodes as they were played.
    """

    def __init__(self, lengths: Array, seed: int = 0, permutations: int = PERMUTATIONS) -> None:
        self.draws = 1 + checks.whole("permutations", permutations, 1, 100_000)
        self.rng = rng = np.random.default_rng(streams.hashed("shuffle", seed))
        self._starts = np.cumsum(lengths) - lengths
        self._orders = np.tile(np.arange(len(lengths), dtype=np.int32), (self.draws, 1))
        episode, step = [], []
        for group in _groups(lengths):
            self._orders[1:, group] = rng.permuted(self._orders[1:, group], axis=1)
            steps = np.arange(lengths[group].min())
            rng.shuffle(steps[FIRST_STEPS:])
            steps = np.sort(steps[:_MOST_STEPS])
            episode.append(np.repeat(group, len(steps)))
            step.append(np.tile(steps, len(group)))
        self.episode, self.step = np.concatenate(episode), np.concatenate(step)
        self.rows = self._starts[self.episode] + self.step

    def repeat(
        self, measure: Callable[[Array, Array], float | Array], among: Array | None = None
    ) -> Array:
        """(draws, ...): `measure(rows for messages, rows for facts)` under each permutation.

        `among` picks some of `rows`.
        """
        picked = slice(None) if among is None else among
        episode, step, rows = self.episode[picked], self.step[picked], self.rows[picked]
        return np.array([measure(self._starts[o[episode]] + step, rows) for o in self._orders])

    def partners(self, draw: int) -> Array:
        """For each of `rows`, the row that permutation number `draw` takes its message from."""
        return self._starts[self._orders[draw, self.episode]] + self.step

    def information(self, messages: Array, facts: Array, among: Array | None = None) -> Array:
        """(draws, M, F): the bits between codes `messages` (M, steps) and `facts` (F, steps).

        A row in which a message is ABSENT does not count for that message.
        """
        messages, facts = (np.ascontiguousarray(codes, np.int32) for codes in (messages, facts))
        sizes = messages.max(axis=1) + 1, facts.max(axis=1) + 1
        counts = np.arange(len(self.rows) + 1.0)
        n_log_n = counts * np.log2(np.maximum(counts, 1))
        table = np.zeros((sizes[0].max() + 1, sizes[1].max()), np.int64)
        known = facts[:, self.rows if among is None else self.rows[among]].copy()

        def measure(message_rows: Array, rows: Array) -> Array:
            bits = np.zeros((len(messages), len(facts)))
            _information(messages.take(message_rows, axis=1), known, *sizes, n_log_n, table, bits)
            return bits

        return self.repeat(measure, among)


def family_p(draws: Array) -> Array:
    """p for each of many measures (draws, measures), all counted together (Westfall and Young).

    Each is standardised, then held against the largest of the family under each permutation.
    """
    centre = np.median(draws, axis=0)
    spread = 1.4826 * np.median(np.abs(draws - centre), axis=0) + _LEAST_SPREAD
    scores = (draws - centre) / spread
    return (scores.max(axis=1)[:, None] >= scores[0] - 1e-9).mean(axis=0)


def _groups(lengths: Array) -> list[Array]:
    least = int(np.clip(len(lengths) // 6, *_GROUP_SIZES))
    order = np.argsort(lengths, kind="stable")
    cuts = [0]
    for change in np.flatnonzero(np.diff(lengths[order])) + 1:
        if change - cuts[-1] >= least and len(lengths) - change >= least:
            cuts.append(int(change))
    return np.split(order, cuts[1:])


@kernel
def _information(
    messages: Array,
    facts: Array,
    message_sizes: Array,
    fact_sizes: Array,
    n_log_n: Array,
    table: Array,
    bits: Array,
) -> None:
    """`table` is scratch that holds zeros. Its first row takes the ABSENT messages."""
    for message in range(len(messages)):
        for fact in range(len(facts)):
            for row in range(messages.shape[1]):
                table[messages[message, row] - ABSENT, facts[fact, row]] += 1
            total, weighted = 0, 0.0
            for value in range(fact_sizes[fact]):
                table[0, value] = 0
            for symbol in range(1, message_sizes[message] + 1):
                said = 0
                for value in range(fact_sizes[fact]):
                    count = table[symbol, value]
                    weighted += n_log_n[count]
                    said += count
                    table[0, value] += count
                    table[symbol, value] = 0
                weighted -= n_log_n[said]
                total += said
            for value in range(fact_sizes[fact]):
                weighted -= n_log_n[table[0, value]]
                table[0, value] = 0
            if total:
                bits[message, fact] = max(0.0, (weighted + n_log_n[total]) / total)
