"""Everything that `explain` found, as values."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from gridcomm.analysis.attribution.attribution import Attribution
from gridcomm.analysis.causal.discovery import CausalGraph
from gridcomm.analysis.facts import FactFinder
from gridcomm.analysis.interventions import ablation
from gridcomm.analysis.interventions.ablation import InterventionEffect
from gridcomm.analysis.interventions.influence import CausalInfluence
from gridcomm.analysis.protocol import signalling
from gridcomm.analysis.protocol.attention import Attention
from gridcomm.analysis.protocol.components import Component
from gridcomm.analysis.protocol.generalisation import SplitScore
from gridcomm.analysis.protocol.listening import Response
from gridcomm.analysis.protocol.signalling import ComponentMeaning, Said
from gridcomm.analysis.recording import Recording
from gridcomm.evaluation import Report
from gridcomm.language import metering

FALSE_ALARM_RATE = signalling.LEVEL + ablation.LEVEL
FEW_LINKS = 8
"""How many links of a causal graph the page shows first, and a figure at all."""


class ComponentFindings(NamedTuple):
    """One component: what it says, and what swapping it does, if that could be tried."""

    meaning: ComponentMeaning
    swap: InterventionEffect | None

    @property
    def component(self) -> Component:
        return self.meaning.component

    @property
    def informative(self) -> bool:
        return self.meaning.informative

    @property
    def heeded(self) -> bool | None:
        return None if self.swap is None else self.swap.heeded


@dataclasses.dataclass
class Findings:
    """A method that did not run leaves its field empty, and its reason in `skipped`.

    `in_detail` lists the senders whose listeners were examined. In a large team only some are.
    `unfinished` and `mixed` are as in an evaluation's report.
    """

    name: str
    recording: Recording
    seed: int
    evaluation: Report | None = None
    said: Said | None = None
    in_detail: Sequence[int] = ()
    generalisation: Sequence[SplitScore] = ()
    responses: Sequence[Response] = ()
    swaps: Sequence[InterventionEffect] = ()
    groups: Sequence[InterventionEffect] = ()
    influence: Sequence[CausalInfluence] = ()
    attribution: Sequence[Attribution] = ()
    graph: CausalGraph | None = None
    attention: Attention | None = None
    skipped: dict[str, str] = dataclasses.field(default_factory=dict)
    unfinished: str | None = None
    mixed: Sequence[str] | None = None
    facts: FactFinder | None = None
    pictures: Sequence[str] = ()

    @property
    def components(self) -> list[ComponentFindings]:
        effects = {effect.component: effect for effect in self.swaps}
        meanings = self.said.components if self.said else []
        return [ComponentFindings(meaning, effects.get(meaning.component)) for meaning in meanings]

    @property
    def caveats(self) -> list[str]:
        """What a reader of the numbers must know. Every output carries these sentences."""
        found = []
        if self.mixed:
            found.append(f"This team mixes {', '.join(self.mixed)}, one in each seat.")
        if self.unfinished:
            found.append(f"This team is from an unfinished run: {self.unfinished}.")
        if self.evaluation and self.evaluation.language:
            found.append(metering.in_words(self.evaluation.language))
        return found
