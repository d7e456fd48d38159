"""Everything that `explain` found, as values, as JSON data and in words."""

import dataclasses
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gridcomm.analysis import said, swaps
from gridcomm.analysis.attribution import Attribution
from gridcomm.analysis.components import Component
from gridcomm.analysis.discovery import CausalGraph
from gridcomm.analysis.facts import MOVE
from gridcomm.analysis.heard import Response
from gridcomm.analysis.influence import Influence
from gridcomm.analysis.recording import Recording
from gridcomm.analysis.said import ComponentMeaning, Said, SenderMeaning, Topic
from gridcomm.analysis.swaps import SwapEffect
from gridcomm.evaluation import Report

SUMMARY_FORMAT = 1
FALSE_ALARM_RATE = said.LEVEL + swaps.LEVEL

_MOST_FACTS = 3


class Judged(NamedTuple):
    """One component: what it says, and what swapping it does, if that could be tried."""

    meaning: ComponentMeaning
    swap: SwapEffect | None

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
    """A method that did not run leaves its field empty, and its reason in `skipped`."""

    name: str
    recording: Recording
    seed: int
    evaluation: Report | None = None
    said: Said | None = None
    responses: Sequence[Response] = ()
    swaps: Sequence[SwapEffect] = ()
    influence: Sequence[Influence] = ()
    attribution: Sequence[Attribution] = ()
    graph: CausalGraph | None = None
    skipped: dict[str, str] = dataclasses.field(default_factory=dict)

    @property
    def components(self) -> list[Judged]:
        effects = {effect.component: effect for effect in self.swaps}
        meanings = self.said.components if self.said else []
        return [Judged(meaning, effects.get(meaning.component)) for meaning in meanings]

    @property
    def headline(self) -> str:
        parts = self.components
        if not self.said:
            return "There is no channel, so nothing is said."
        informative = any(each.informative for each in [*self.said.components, *self.said.senders])
        if not self.swaps:
            found = "The messages carry information" if informative else "No meaning was found"
            return f"{found}. Whether listeners heed the messages could not be tested."
        if any(part.informative and part.heeded for part in parts):
            return "The messages carry information, and listeners act on it."
        match informative, any(part.heeded for part in parts):
            case True, True:
                return (
                    "The messages carry information, but not in any one component that is heeded."
                )
            case True, False:
                return "The messages carry information, but no listener acts on it."
            case False, True:
                return "Listeners react to the messages, but no meaning was found in them."
        return "No meaning was found in the messages, and no listener acts on them."

    def in_words(self) -> list[str]:
        """The verdict: a sentence for the team, one for each sender, then the evaluator's."""
        lines = [self.headline]
        for sender in self.said.senders if self.said else []:
            lines.append(self._about(sender))
        if self.evaluation and self.evaluation.verdict:
            lines.append(f"Evaluation: {self.evaluation.verdict}. {self.evaluation.in_words()}")
        return lines

    def to_dict(self) -> dict[str, Any]:
        """The content of summary.json. What is undefined or infinite is null."""
        config = self.recording.config
        return _plain(
            {
                "format": SUMMARY_FORMAT,
                "team": self.name,
                "task": config.task.id,
                "options": config.options(),
                "episodes": self.recording.episodes,
                "seed": self.seed,
                "verdict": " ".join(self.in_words()),
                "false_alarm_rate": FALSE_ALARM_RATE,
                "components": [self._component(part) for part in self.components],
                "senders": self.said.senders if self.said else [],
                "influence": self.influence,
                "attribution": self.attribution,
                "causal_graph": self.graph,
                "evaluation": self.evaluation,
                "skipped": self.skipped,
            }
        )

    def _component(self, part: Judged) -> dict[str, Any]:
        meaning = part.meaning
        return {
            **part.component.to_dict(),
            "informative": part.informative,
            "heeded": part.heeded,
            "about": meaning.about,
            **_fields(meaning),
            "speaker_consistency": meaning.speaker_consistency,
            "swap": part.swap,
            "listeners": [each for each in self.responses if each.component == part.component],
        }

    def _about(self, sender: SenderMeaning) -> str:
        own = [part for part in self.components if part.component.sender == sender.sender]
        found = [topic for each in [sender, *(p.meaning for p in own)] for topic in each.topics]
        best: dict[str, Topic] = {}
        for topic in sorted(found, key=lambda topic: -topic.bits.excess):
            best.setdefault(topic.fact, topic)
        topics = [
            f"{'its own move' if fact == MOVE else fact} ({bits.excess:.2f} of "
            f"{sender.fact_entropy[fact]:.2f} bits{f', in {_opening(first)}' if first else ''})"
            for fact, bits, first in list(best.values())[:_MOST_FACTS]
        ]
        speaks = f"are about {_listed(topics)}" if topics else "show no link to what it knows"
        counts = f"Informative components: {sum(part.informative for part in own)} of {len(own)}"
        if self.swaps:
            counts += f"; heeded: {sum(bool(part.heeded) for part in own)}"
        return f"agent_{sender.sender}'s messages {speaks}. {counts}."


def _opening(count: int) -> str:
    return "the first message" if count == 1 else f"the first {count} messages"


def _listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def _fields(result: Any) -> dict[str, Any]:
    """A result's fields, with seats by name. Its component is named by the entry that holds it."""
    return {
        name: f"agent_{value}" if name in ("sender", "listener") else value
        for name, value in vars(result).items()
        if name != "component"
    }


def _plain(value: Any) -> Any:
    if hasattr(value, "to_dict"):
        value = value.to_dict()
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    elif dataclasses.is_dataclass(value):
        value = _fields(value)
    elif isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
