"""Positive signalling: the information in messages about the facts that their sender knows."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gridcomm.analysis import measures
from gridcomm.analysis.facts import MOVE, FactFinder, Facts, facts_of, is_move
from gridcomm.analysis.measures import ABSENT
from gridcomm.analysis.protocol.components import Component, components_of
from gridcomm.analysis.protocol.compositionality import (
    Compositionality,
    compositionality,
    main_topics,
)
from gridcomm.analysis.protocol.decoding import decode
from gridcomm.analysis.protocol.fact_codes import FactCodes
from gridcomm.analysis.protocol.permutation import PERMUTATIONS, EpisodeShuffle, Estimate, family_p
from gridcomm.analysis.recording import Recording
from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.common.forking import spread

LEVEL = 0.005
"""The probability that any component of a team is called informative, if none is."""
FIRST_MESSAGES = (1, 2, 4, 8)
SLIGHT_BITS = 0.1
"""Fewer bits than this are negligible, even if they are statistically significant."""

_LEAST_EPISODES = 10
_ENTROPY_DRAWS = 5


class Topic(NamedTuple):
    """The bits about a fact in one message or, if `first` is k, in an episode's first k."""

    fact: str
    bits: Estimate
    first: int | None


@dataclasses.dataclass(frozen=True)
class Meaning:
    """What a component, or a whole message, says.

    Attributes:
        information: Its bits about each fact, within one step.
        first: For each k, the bits in an episode's first k messages about each fact at step k.
        fact_p: For each fact, the least p-value of those, adjusted for all of the team's tests.
    """

    information: dict[str, Estimate]
    first: dict[int, dict[str, Estimate]]
    fact_p: dict[str, float]

    @property
    def informative(self) -> bool:
        return bool(self.topics)

    @property
    def about(self) -> list[str]:
        return [topic.fact for topic in self.topics]

    @property
    def topics(self) -> list[Topic]:
        """The facts that it has information about, in descending order of bits."""
        found = [self._topic(fact) for fact, p in self.fact_p.items() if p <= LEVEL]
        return sorted(found, key=lambda topic: -topic.bits.excess)

    def _topic(self, fact: str) -> Topic:
        """One step has the most samples, so it is preferred unless a window has 50% more bits."""
        topic = Topic(fact, self.information[fact], None)
        for k, first in self.first.items():
            if first[fact].p <= LEVEL and first[fact].excess > 1.5 * topic.bits.excess:
                topic = Topic(fact, first[fact], k)
        return topic


@dataclasses.dataclass(frozen=True)
class ComponentMeaning(Meaning):
    """One component. Its information comes from counts.

    Attributes:
        entropy: The component's entropy, in bits.
        speaker_consistency: Its bits about the sender's move.
        context_independence: With the sender's moves as the concepts.
    """

    component: Component
    entropy: float
    speaker_consistency: Estimate
    context_independence: Estimate


@dataclasses.dataclass(frozen=True)
class SenderMeaning(Compositionality, Meaning):
    """One sender's whole messages. Their information is a lower bound, by a held-out decoder.

    Attributes:
        capacity: The bits that the channel offers it on each step; infinite for reals.
        entropy: The entropy of its whole messages. The null takes each component from another
            episode, so it is the estimate that independent components would get.
        bits_used: A lower bound on one message's bits about all the facts together.
        fact_entropy: The entropy of each fact, over the steps on which it is known.
    """

    sender: int
    capacity: float
    entropy: Estimate
    bits_used: float
    fact_entropy: dict[str, float]


@dataclasses.dataclass(frozen=True)
class Said:
    components: list[ComponentMeaning]
    senders: list[SenderMeaning]


def what_is_said(
    recording: Recording,
    *,
    facts: FactFinder | None = None,
    attributes: Sequence[str] | None = None,
    seed: int = 0,
    permutations: int = PERMUTATIONS,
    jobs: int | None = None,
) -> Said:
    """Measure every component and every sender against the facts, each beside its null.

    Where there is a fact `thing.seen`, the bits about `thing.x` are conditional on it. A `state.`
    fact need not be known to the sender, and a message may correlate with it by causing it. A state
    of over 64 columns gives no facts. Inactive seats, closed gates and messages that nobody could
    hear do not count. A talk round's message is compared with the next move that is played.

    Only episodes of one length can be permuted, so each is cut to the shortest. Where that would
    lose over half of the steps, they are permuted within groups of similar length, which hides a
    fact that fixes an episode's length. At most 48 steps of an episode count. For a fact that is
    not always known, the null is also drawn among the episodes that know it, and the higher counts.

    By default a fact is among the `attributes` if the message holds at least 0.1 bits about it, and
    it adds a fifth as much as the best fact. The x and y of a position are chosen together. If none
    qualifies, all that are always known are taken.

    Args:
        recording: Episodes of a task with a channel.
        facts: `facts(recording, seat)` gives more facts than the task's own, by name.
        attributes: The facts that topographic similarity and disentanglement compare messages
            with. By default those of the task's own that each sender mainly speaks of.
        seed: For the permutations.
        permutations: With fewer than 199, no component can be called informative.
        jobs: The most processes. By default one for each core, if the work is long.
    """
    shuffle = EpisodeShuffle(recording.lengths, seed, permutations)
    speakers = [
        _Speaker(recording, seat, facts_of(recording, seat, facts), shuffle)
        for seat in range(recording.config.n_agents)
    ]
    attributes = [attributes] if isinstance(attributes, str) else attributes
    known = dict.fromkeys(name for speaker in speakers for name in speaker.names)
    checks.all_known("fact", attributes or (), list(known))
    for speaker, bits in zip(speakers, spread(_Speaker.measure, speakers, jobs), strict=True):
        speaker.bits = bits
    family = [speaker.bits.reshape(shuffle.draws, -1) for speaker in speakers]
    episodes = np.concatenate([speaker.episodes.ravel() for speaker in speakers])
    ends = np.cumsum([each.shape[1] for each in family])
    p = np.split(family_p(np.hstack(family), episodes), ends[:-1])
    meanings = [
        speaker.meanings(own, speaker.composition(attributes, seed))
        for speaker, own in zip(speakers, p, strict=True)
    ]
    return Said([part for parts, _ in meanings for part in parts], [whole for _, whole in meanings])


class _Speaker:
    """One sender's messages and facts as codes, (components, steps) and (facts, steps).

    `bits` is (draws, window, component, fact). Window 0 is one step, and the others follow
    `windows`. The last component is the whole message.
    """

    bits: Array

    def __init__(
        self, recording: Recording, seat: int, facts: Facts, shuffle: EpisodeShuffle
    ) -> None:
        self.recording, self.seat, self.shuffle = recording, seat, shuffle
        self.components = [each for each in components_of(recording) if each.sender == seat]
        self.messages = np.array([c.codes(c.sent(recording)) for c in self.components], np.int32)
        self.names, self.facts = list(facts), facts
        self.codes = FactCodes(facts, shuffle, recording.audible[:, seat])
        last_steps = {k: shuffle.step == k - 1 for k in FIRST_MESSAGES}
        self.windows = {k: at for k, at in last_steps.items() if at.sum() >= _LEAST_EPISODES}
        self._spans = [(self.messages, 1, np.ones(len(shuffle.rows), np.bool_))]
        self._spans += [(self._sequences(k), k, at) for k, at in self.windows.items()]
        self.episodes = np.array([self._episodes(codes, at) for codes, _, at in self._spans])

    def measure(self) -> Array:
        """Compute `bits`. This is most of the work, so it may run in another process."""
        return np.stack([self._bits(*span) for span in self._spans], axis=1)

    def composition(self, attributes: Sequence[str] | None, seed: int) -> Compositionality:
        if attributes is None:
            # The choice ignores a user's facts and the adjusted p-values, so added facts cannot
            # change the scores.
            own = facts_of(self.recording, self.seat)
            heard = self.recording.audible[:, self.seat]
            own = {name: self.facts[name][heard] for name in own if not is_move(name)}
            bits = self._step_bits(self._excess >= SLIGHT_BITS)
            attributes = main_topics(own, self.codes.added_bits({name: bits[name] for name in own}))
        facts = {name: self.facts[name] for name in attributes if name in self.facts}
        return compositionality(self.recording, self.components, facts, seed, self.shuffle.draws)

    def meanings(
        self, family_p: Array, composition: Compositionality
    ) -> tuple[list[ComponentMeaning], SenderMeaning]:
        fact_p = family_p.reshape(self.bits.shape[1:]).min(axis=0)
        *parts, whole = (
            Meaning(
                self._named(bits[:, 0]),
                {k: self._named(bits[:, window]) for window, k in enumerate(self.windows, 1)},
                dict(zip(self.names, p.tolist(), strict=True)),
            )
            for bits, p in zip(np.moveaxis(self.bits, 2, 0), fact_p, strict=True)
        )
        move = self.names.index(MOVE)
        tables = self.shuffle.counts(self.messages, self.codes.values[move])
        independence = np.array([measures.context_independence_of_counts(each) for each in tables])
        sent = [row[row != ABSENT] for row in self.messages[:, self.shuffle.rows]]
        components = [
            ComponentMeaning(
                **vars(part),
                component=self.components[index],
                entropy=float(measures.entropy_of_counts(np.bincount(sent[index]))),
                speaker_consistency=part.information[MOVE],
                context_independence=Estimate.of(independence[:, index]),
            )
            for index, part in enumerate(parts)
        ]
        return components, self._sender(whole, fact_p, composition)

    def _sender(
        self, whole: Meaning, fact_p: Array, composition: Compositionality
    ) -> SenderMeaning:
        channel, bits = self.recording.channel, math.inf
        if channel.vocab:
            bits = math.log2(channel.vocab**channel.length + channel.gated)
        outboxes = channel.messages_per_step(self.recording.config.n_agents)
        return SenderMeaning(
            **vars(whole),
            **vars(composition),
            sender=self.seat,
            capacity=outboxes * bits,
            entropy=self._entropy(),
            bits_used=sum(self.codes.added_bits(self._step_bits(fact_p <= LEVEL)).values(), 0.0),
            fact_entropy={name: self.codes.entropy(i) for i, name in enumerate(self.names)},
        )

    def _named(self, draws: Array) -> dict[str, Estimate]:
        return {name: Estimate.of(each) for name, each in zip(self.names, draws.T, strict=True)}

    def _sequences(self, k: int) -> Array:
        """Each component's first k values as one code, in the row of the last of them."""
        rows = self.shuffle.rows[self.windows[k]]
        codes = np.full_like(self.messages, ABSENT)
        for index, sent in enumerate(self.messages[:, rows[:, None] - np.arange(k)]):
            # A silent step is the gate's information, so a sequence with one is left out.
            spoken = (sent != ABSENT).all(axis=1)
            codes[index, rows] = np.where(spoken, measures.categories(sent), ABSENT)
        return codes

    def _episodes(self, components: Array, among: Array) -> Array:
        """(component, fact): the most episodes in which one is sent and the other is known."""
        rows, episode = self.shuffle.rows[among], self.shuffle.episode[among]
        sent, known = (
            [max(1, len(np.unique(episode[each != ABSENT]))) for each in codes[:, rows]]
            for codes in (components, self.codes.values)
        )
        return np.minimum.outer([*sent, max(sent)], known)

    def _bits(self, components: Array, k: int, among: Array) -> Array:
        """(draws, component, fact) for the last k messages, in the rows `among` the shuffle's."""
        rows = self.shuffle.rows[among]
        symbols = self.messages[:, rows[:, None] - np.arange(k)].transpose(1, 0, 2)
        training = ~self.shuffle.held_out[among]
        guesses = np.full_like(self.codes.values, ABSENT)
        guessed = decode(symbols.reshape(len(rows), -1), self.codes.values[:, rows], training)
        guesses[:, rows[~training]] = guessed[:, ~training]
        tested = among & self.shuffle.held_out
        bits = np.zeros((self.shuffle.draws, len(components) + 1, len(guesses)))
        for fact, guess in enumerate(guesses):
            bits[:, :-1, fact] = self.codes.information(fact, components, among)
            bits[:, -1:, fact] = self.codes.information(fact, guess[None], tested)
        return bits

    @property
    def _excess(self) -> Array:
        """(component, fact): the bits above the null, within one step."""
        return (self.bits[0, 0] - self.bits[1:, 0].mean(axis=0)).clip(0)

    def _step_bits(self, chosen: Array) -> dict[str, float]:
        """For each fact, the most bits per step of any `chosen` (component, fact) pair."""
        rows = self.shuffle.rows
        sent = np.vstack([self.messages[:, rows] != ABSENT, np.ones(len(rows))])
        shares = sent @ (self.codes.values[:, rows] != ABSENT).T / max(1, self.codes.steps)
        return dict(zip(self.names, (self._excess * shares * chosen).max(axis=0), strict=True))

    def _entropy(self) -> Estimate:
        shuffle = self.shuffle
        heard = self.recording.audible[shuffle.rows, self.seat]
        words, steps = self.messages[:, shuffle.rows[heard]], shuffle.step[heard]
        draws = [words]
        for _ in range(_ENTROPY_DRAWS):  # shuffle each component among the rows of one step
            orders = (steps + shuffle.rng.random(words.shape)).argsort(axis=1)
            draws.append(np.take_along_axis(words, orders, axis=1))
        bits = [measures.entropy(each.T) if heard.any() else 0.0 for each in draws]
        return Estimate.of(np.array(bits))._replace(p=math.nan)
