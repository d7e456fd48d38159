"""What is said: how messages go with the facts that their sender knows."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from gridcomm.analysis import measures
from gridcomm.analysis.components import Component, components_of
from gridcomm.analysis.decoding import decode
from gridcomm.analysis.facts import MOVE, FactFinder, Facts, facts_of, is_move
from gridcomm.analysis.measures import ABSENT
from gridcomm.analysis.nulls import PERMUTATIONS, EpisodeShuffle, Estimate, family_p
from gridcomm.analysis.recording import Recording
from gridcomm.common.arrays import Array

LEVEL = 0.005
"""The chance that any component of a team is called informative, if none is."""
FIRST_MESSAGES = (1, 2, 4, 8)

_LEAST_EPISODES = 10
_TOPOGRAPHY_SAMPLES = 100
_ENTROPY_DRAWS = 5


@dataclasses.dataclass(frozen=True)
class ComponentMeaning:
    """What one component says.

    Attributes:
        entropy: Its own, in bits.
        information: Its bits about each fact, within one step.
        first: For each k, the bits in its first k values about each fact as it stood by then.
        fact_p: For each fact, the least p of those, with every test of the team counted together.
        context_independence: With the sender's moves as the concepts.
    """

    component: Component
    entropy: float
    information: dict[str, Estimate]
    first: dict[int, dict[str, Estimate]]
    fact_p: dict[str, float]
    context_independence: Estimate

    @property
    def informative(self) -> bool:
        return bool(self.about)

    @property
    def about(self) -> list[str]:
        """The facts that it says something about, the most first."""
        found = [fact for fact, p in self.fact_p.items() if p <= LEVEL]
        return sorted(found, key=lambda fact: -self.best(fact).excess)

    @property
    def speaker_consistency(self) -> Estimate:
        return self.information[MOVE]

    def best(self, fact: str) -> Estimate:
        """The estimate within one step, unless the first messages say twice as much."""
        step = self.information[fact]
        first = max((each[fact] for each in self.first.values()), key=_excess, default=step)
        return first if first.excess > 2 * step.excess and step.p > LEVEL else step


@dataclasses.dataclass(frozen=True)
class SenderMeaning:
    """What one sender's whole messages say.

    Attributes:
        capacity: The bits that the channel offers it on each step; infinite for reals.
        entropy: Of its whole messages. The null takes each component from another episode, and so
            shows what as many independent components would read on these samples.
        bits_used: A lower bound on a message's bits about all the facts together.
        fact_entropy: The bits that there are to know about each fact.
        information: A lower bound on a message's bits about each fact, by a held-out decoder.
        first: The same for an episode's first k messages.
    """

    sender: int
    capacity: float
    entropy: Estimate
    bits_used: float
    fact_entropy: dict[str, float]
    information: dict[str, Estimate]
    first: dict[int, dict[str, Estimate]]
    topographic_similarity: Estimate
    positional_disentanglement: Estimate


@dataclasses.dataclass(frozen=True)
class Said:
    components: list[ComponentMeaning]
    senders: list[SenderMeaning]


def what_is_said(
    recording: Recording,
    *,
    facts: FactFinder | None = None,
    seed: int = 0,
    permutations: int = PERMUTATIONS,
) -> Said:
    """Measure every component and every sender against the facts, each beside its null.

    Args:
        recording: Episodes of a task with a channel.
        facts: `facts(recording, seat)` gives more facts than the task's own, by name.
        seed: For the permutations.
        permutations: With fewer than 199, no component can be called informative.
    """
    if recording.config.channel is None:
        raise ValueError("there is no channel, so nothing is said")
    shuffle = EpisodeShuffle(recording.lengths, seed, permutations)
    speakers = [
        _Speaker(recording, seat, facts_of(recording, seat, facts), shuffle)
        for seat in range(recording.config.n_agents)
    ]
    family = [speaker.bits.reshape(shuffle.draws, -1) for speaker in speakers]
    p = np.split(family_p(np.hstack(family)), np.cumsum([each.shape[1] for each in family])[:-1])
    return Said(
        [each for speaker, own in zip(speakers, p, strict=True) for each in speaker.parts(own)],
        [speaker.whole() for speaker in speakers],
    )


class _Speaker:
    """One sender's messages and facts as codes, (components, steps) and (facts, steps).

    `bits` is (draws, window, component, fact). Window 0 is one step; the others follow `windows`.
    """

    def __init__(
        self, recording: Recording, seat: int, facts: Facts, shuffle: EpisodeShuffle
    ) -> None:
        self.recording, self.seat, self.shuffle = recording, seat, shuffle
        self.components = [c for c in components_of(recording.layout) if c.sender == seat]
        self.messages = np.array([c.codes(c.sent(recording)) for c in self.components], np.int32)
        self.names = list(facts)
        self.facts = np.array([measures.discretise(fact) for fact in facts.values()], np.int32)
        last_steps = {k: shuffle.step == k - 1 for k in FIRST_MESSAGES}
        self.windows = {k: at for k, at in last_steps.items() if at.sum() >= _LEAST_EPISODES}
        bits = [shuffle.information(self.messages, self.facts)]
        bits += [
            shuffle.information(self._sequences(k), self.facts, at)
            for k, at in self.windows.items()
        ]
        self.bits = np.stack(bits, axis=1)
        counted = self.messages[:, shuffle.rows]
        self.entropies = np.array(
            [measures.entropy_of_counts(np.bincount(row[row != ABSENT])) for row in counted]
        )

    def parts(self, family_p: Array) -> list[ComponentMeaning]:
        fact_p = family_p.reshape(self.bits.shape[1:]).min(axis=0)
        return [
            ComponentMeaning(
                component,
                float(self.entropies[index]),
                self._named(self.bits[:, 0, index]),
                {k: self._named(self.bits[:, w, index]) for w, k in enumerate(self.windows, 1)},
                dict(zip(self.names, fact_p[index].tolist(), strict=True)),
                self._context_independence(self.messages[index]),
            )
            for index, component in enumerate(self.components)
        ]

    def whole(self) -> SenderMeaning:
        channel, rows = self.recording.config.channel, self.shuffle.rows
        assert channel is not None
        choices = (
            math.log2(channel.vocab**channel.length + channel.gated) if channel.vocab else None
        )
        outboxes = channel.messages_per_step(self.recording.config.n_agents)
        information = self._decoded(1, np.ones(len(rows), np.bool_))
        states = [not is_move(name) for name in self.names]
        return SenderMeaning(
            sender=self.seat,
            capacity=outboxes * (choices or math.inf),
            entropy=self._entropy(),
            bits_used=self._bits_used(information),
            fact_entropy={
                name: measures.entropy(fact[rows])
                for name, fact in zip(self.names, self.facts, strict=True)
            },
            information=information,
            first={k: self._decoded(k, at) for k, at in self.windows.items()},
            topographic_similarity=self._topography(self.facts[states]),
            positional_disentanglement=Estimate.of(
                measures.information_gap(self.bits[:, 0][..., states], self.entropies)
            ),
        )

    def _named(self, draws: Array) -> dict[str, Estimate]:
        return {name: Estimate.of(each) for name, each in zip(self.names, draws.T, strict=True)}

    def _sequences(self, k: int) -> Array:
        """Each component's first k values as one code, in the row of the last of them."""
        rows = self.shuffle.rows[self.windows[k]]
        codes = np.full_like(self.messages, ABSENT)
        for index, sent in enumerate(self.messages[:, rows[:, None] - np.arange(k)]):
            # Keeping quiet is the gate's doing, so it must not make a component informative.
            spoken = (sent != ABSENT).all(axis=1)
            codes[index, rows] = np.where(spoken, measures.categories(sent), ABSENT)
        return codes

    def _context_independence(self, message: Array) -> Estimate:
        moves, symbols = self.facts[self.names.index(MOVE)], message - ABSENT
        shape = (symbols.max() + 1, moves.max() + 1)

        def measure(message_rows: Array, rows: Array) -> float:
            counts = measures.count_pairs(symbols[message_rows], moves[rows], shape)
            return measures.context_independence_of_counts(counts[1:])

        return Estimate.of(self.shuffle.repeat(measure))

    def _decoded(self, k: int, among: Array) -> dict[str, Estimate]:
        """What the last k messages tell a decoder, in the rows `among` those of the shuffle."""
        rows = self.shuffle.rows[among]
        symbols = self.messages[:, rows[:, None] - np.arange(k)].transpose(1, 0, 2)
        training = self.shuffle.episode[among] % 2 == 0
        guesses = np.full_like(self.facts, ABSENT)
        if training.any():
            guessed = decode(symbols.reshape(len(rows), -1), self.facts[:, rows], training)
            guesses[:, rows[~training]] = guessed[:, ~training]
        bits = [
            self.shuffle.information(guess[None], fact[None], among)[:, 0, 0]
            for guess, fact in zip(guesses, self.facts, strict=True)
        ]
        return self._named(np.transpose(bits))

    def _bits_used(self, information: Mapping[str, Estimate]) -> float:
        """Add the facts up, each less what it shares with those before it."""
        facts = dict(zip(self.names, self.facts[:, self.shuffle.rows], strict=True))
        total, counted = 0.0, np.zeros(len(self.shuffle.rows), np.int64)
        for name in sorted(information, key=lambda name: -information[name].excess):
            gain = information[name].excess - measures.mutual_information(facts[name], counted)
            if gain > 0 and information[name].p <= LEVEL:
                total += gain
                counted = measures.categories(np.stack([counted, facts[name]], axis=1))
        return total

    def _entropy(self) -> Estimate:
        shuffle = self.shuffle
        draws = [measures.entropy(self.messages[:, shuffle.rows].T)]
        for _ in range(_ENTROPY_DRAWS):
            orders = shuffle.rng.integers(shuffle.draws, size=len(self.messages))
            apart = [row[shuffle.partners(o)] for row, o in zip(self.messages, orders, strict=True)]
            draws.append(measures.entropy(np.transpose(apart)))
        return Estimate.of(np.array(draws))._replace(p=math.nan)

    def _topography(self, facts: Array) -> Estimate:
        count = len(self.shuffle.rows)
        among = self.shuffle.rng.choice(count, min(count, _TOPOGRAPHY_SAMPLES), replace=False)
        meanings = (facts / np.maximum(facts.max(axis=1, keepdims=True), 1)).T
        messages: Any = self.messages.T
        metric = "hamming"
        if self.components[0].kind == "real":
            messages = np.nan_to_num([c.sent(self.recording) for c in self.components]).T
            metric = "euclidean"

        def measure(message_rows: Array, rows: Array) -> float:
            return measures.topographic_similarity(messages[message_rows], meanings[rows], metric)

        return Estimate.of(self.shuffle.repeat(measure, among))


def _excess(estimate: Estimate) -> float:
    return estimate.excess
