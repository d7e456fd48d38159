"""What `explain` found, as tables for a paper."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from gridcomm.analysis.interventions.ablation import InterventionEffect
from gridcomm.analysis.recording.moves import are_choices
from gridcomm.analysis.report.findings import Findings
from gridcomm.evaluation.export.estimates import IntervalEstimate
from gridcomm.evaluation.export.tables import Table, Value
from gridcomm.evaluation.score import Score

Rows: TypeAlias = Iterator[Sequence[Value]]


class ReportTable(NamedTuple):
    headings: Sequence[str]
    rows: Callable[[Findings], Rows]
    note: str

    def of(self, found: Findings) -> Table | None:
        rows = [[_defined(cell) for cell in row] for row in self.rows(found)]
        if not rows:
            return None
        notes = [" ".join(found.caveats)] * len(rows)
        return Table(self.headings, rows, self.note, found.caveats, row_notes=notes)


def success_and_return(score: Score) -> tuple[IntervalEstimate | None, IntervalEstimate]:
    success = None
    if score.success is not None and score.success_ci:
        success = IntervalEstimate.within(score.success, *score.success_ci, share=True)
    return success, IntervalEstimate.within(score.mean_return, *score.return_ci)


def _conditions(found: Findings) -> Rows:
    if report := found.evaluation:
        references = {f"{name} reference": score for name, score in report.references.items()}
        for name, score in (report.conditions | references).items():
            yield name, *success_and_return(score)


def _components(found: Findings) -> Rows:
    for part in found.components:
        topic = part.meaning.topics[0] if part.informative else None
        about = (topic.fact, topic.first, *topic.bits[:2]) if topic else (None,) * 4
        yield part.component.name, _answer(part.informative), _answer(part.heeded), *about


def _interventions(found: Findings) -> Rows:
    discrete = are_choices(found.recording.layout.moves)
    for name, effect in named_effects(found).items():
        how = f"{effect.intervention}, with others" if effect.with_others else effect.intervention
        change = (
            IntervalEstimate(effect.move_change, share=True) if discrete else effect.move_change
        )
        loss = IntervalEstimate.within(effect.return_loss, *effect.return_loss_ci)
        yield name, _answer(effect.heeded), how, change, loss


def _compositionality(found: Findings) -> Rows:
    for each in found.said.senders if found.said else []:
        measures = {
            "topographic similarity": each.topographic_similarity,
            "positional disentanglement": each.positional_disentanglement,
            "bag-of-symbols disentanglement": each.bag_of_symbols_disentanglement,
        }
        for name, estimate in measures.items():
            if not math.isnan(estimate.value):
                yield f"agent_{each.sender}", name, *estimate[:2], ", ".join(each.attributes)


def _generalisation(found: Findings) -> Rows:
    for split, episodes, score, ceiling in found.generalisation:
        chance = None if ceiling is None else IntervalEstimate(ceiling, share=True)
        yield split, episodes, *success_and_return(score), chance


def _influence(found: Findings) -> Rows:
    for each in found.influence:
        own = IntervalEstimate.within(each.cic, *each.cic_ci)
        across = IntervalEstimate.within(each.across_episodes, *each.across_episodes_ci)
        yield f"agent_{each.sender}", f"agent_{each.listener}", own, across, each.null


def _attribution(found: Findings) -> Rows:
    for each in found.attribution:
        yield each.agent, each.baseline, each.message_share, each.completeness_error


def _links(found: Findings) -> Rows:
    for link in found.graph.beyond_placebo if found.graph else []:
        yield link.source.name, link.target.name, link.lag, link.strength


def named_effects(found: Findings) -> dict[str, InterventionEffect]:
    effects: dict[str, InterventionEffect] = {group.name: group for group in found.groups}
    return effects | {swap.component.name: swap for swap in found.swaps}


def _answer(value: bool | None) -> str:
    return "not tested" if value is None else "yes" if value else "no"


def _defined(cell: Value) -> Value:
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


_NULL = "A null is the mean over permutations of whole episodes."
TABLES = {
    "conditions": ReportTable(
        ["condition", "success", "return"], _conditions, "Means over episodes, with 95% intervals."
    ),
    "components": ReportTable(
        ["component", "informative", "heeded", "most about", "first messages", "bits", "null"],
        _components,
        f"Bits are within one step, or in an episode's first so many messages. {_NULL}",
    ),
    "interventions": ReportTable(
        ["target", "heeded", "intervention", "move change", "return lost"],
        _interventions,
        "The share of listeners' moves that change, or the mean change of a force. 95% intervals.",
    ),
    "compositionality": ReportTable(
        ["sender", "measure", "value", "null", "attributes"], _compositionality, _NULL
    ),
    "generalisation": ReportTable(
        ["split", "episodes", "accuracy", "return", "silent ceiling"],
        _generalisation,
        "Means over episodes, with 95% intervals.",
    ),
    "influence": ReportTable(
        ["sender", "listener", "own messages", "other episodes' messages", "null"],
        _influence,
        "Causal influence of communication in bits, less its null. Approximate 95% intervals.",
    ),
    "attribution": ReportTable(
        ["agent", "baseline", "share of messages", "completeness error"],
        _attribution,
        "Integrated Gradients: the messages' share of the mean absolute attribution.",
    ),
    "links": ReportTable(
        ["cause", "effect", "lag", "strength"],
        _links,
        "PCMCI+: the links between one agent's messages and another agent that beat the placebo.",
    ),
}
