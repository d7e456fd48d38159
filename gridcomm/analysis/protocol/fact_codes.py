"""Facts as categories, and their mutual information with messages."""

import numpy as np

from gridcomm.analysis import measures
from gridcomm.analysis.facts import Facts, sight_flag
from gridcomm.analysis.measures import ABSENT
from gridcomm.analysis.protocol.permutation import EpisodeShuffle
from gridcomm.common.arrays import Array


class FactCodes:
    """A sender's facts. Each is measured only on the steps on which it is known.

    Information about `goal.x` is conditional on `goal.seen`. A message that only says whether the
    goal is in sight therefore has no information about where it is.

    Attributes:
        values: (facts, steps) codes; ABSENT where the fact is unknown.
        steps: The number of the shuffle's rows in which the sender was `audible`.
    """

    def __init__(self, facts: Facts, shuffle: EpisodeShuffle, audible: Array) -> None:
        self.steps = int(audible[shuffle.rows].sum())
        self.names, self.shuffle = list(facts), shuffle
        self.values = np.array([measures.discretise(fact) for fact in facts.values()], np.int32)
        self.values[np.isnan(list(facts.values()))] = ABSENT
        self._seen = np.zeros_like(self.values)
        for index, name in enumerate(self.names):
            if (flag := sight_flag(name)) != name and flag in facts:
                self._seen[index] = facts[flag] > 0
        self._seen[self.values == ABSENT] = ABSENT

    def information(self, index: int, messages: Array, among: Array) -> Array:
        """(draws, messages): I(message; fact | seen), on the shuffle's rows that `among` marks."""
        fact, seen = self.values[index], self._seen[index]
        bits = self.shuffle.information(messages, fact, among, seen)
        if (seen != seen[0]).any():
            # Messages may vary more on the steps on which a fact is known, which raises their bits
            # by chance. Permuting within those steps allows for that, but breaks up episodes. So
            # the null is the higher of both permutations.
            bits = np.maximum(bits, self.shuffle.information(messages, fact, among, seen, True))
        return bits.round(12)

    def entropy(self, index: int, given: Array | None = None) -> float:
        """H(fact | seen, given), where `given` is a code for each of the shuffle's rows."""
        rows = self.shuffle.rows
        known = self.values[index, rows] != ABSENT
        if not known.any():
            return 0.0
        columns = [self.values[index, rows], self._seen[index, rows]]
        table = np.stack(columns if given is None else [*columns, given], axis=1)[known]
        return max(0.0, measures.entropy(table) - measures.entropy(table[:, 1:]))

    def added_bits(self, bits: dict[str, float]) -> dict[str, float]:
        """Each fact's `bits` per step, less what it shares with the facts that have more bits."""
        facts = self.values[:, self.shuffle.rows]
        known = dict(
            zip(self.names, (facts != ABSENT).sum(axis=1) / max(1, self.steps), strict=True)
        )
        added, counted = {}, np.zeros_like(facts[0])
        for name in sorted(bits, key=lambda name: -bits[name]):
            index = self.names.index(name)
            shared = self.entropy(index) - self.entropy(index, counted)
            if (gain := bits[name] - known[name] * shared) > 1e-9:
                added[name] = float(gain)
                counted = measures.categories(np.stack([counted, facts[index]], axis=1))
        return added
