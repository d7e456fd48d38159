"""What `explain` found, as tables for a paper. A table has no rows if its method did not run."""

import math

from gridcomm.analysis.recording.moves import are_choices
from gridcomm.analysis.report.findings import Findings
from gridcomm.evaluation.export.estimates import IntervalEstimate, success_and_return
from gridcomm.evaluation.export.tables import Table

_MEANS = "Means over episodes, with 95% intervals."
_NULL = "A null is the mean over permutations of whole episodes."
_ANSWER = {True: "yes", False: "no", None: "not tested"}


def conditions(found: Findings) -> Table:
    scores = {}
    if report := found.evaluation:
        scores = report.conditions | report.labelled_references()
    rows = [(name, *success_and_return(score)) for name, score in scores.items()]
    return Table(["condition", "success", "return"], rows, _MEANS)


def components(found: Findings) -> Table:
    rows = []
    for part in found.components:
        topic = part.meaning.topics[0] if part.informative else None
        about = (topic.fact, topic.first, *topic.bits[:2]) if topic else (None,) * 4
        rows.append((part.component.name, _ANSWER[part.informative], _ANSWER[part.heeded], *about))
    return Table(
        ["component", "informative", "heeded", "most about", "first messages", "bits", "null"],
        rows,
        f"Bits are within one step, or in an episode's first so many messages. {_NULL}",
    )


def interventions(found: Findings) -> Table:
    discrete, rows = are_choices(found.recording.layout.moves), []
    for each in [*found.groups, *found.swaps]:
        how = f"{each.intervention}, with others" if each.with_others else each.intervention
        change = IntervalEstimate(each.move_change, share=True) if discrete else each.move_change
        loss = IntervalEstimate(each.return_loss, *each.return_loss_ci)
        rows.append((each.name, _ANSWER[each.heeded], how, change, loss))
    return Table(
        ["target", "heeded", "intervention", "move change", "return lost"],
        rows,
        "The share of listeners' moves that change, or the mean change of a force. 95% intervals.",
    )


def compositionality(found: Findings) -> Table:
    rows = [
        (f"agent_{each.sender}", name, estimate.value, estimate.null, ", ".join(each.attributes))
        for each in (found.said.senders if found.said else [])
        for name, estimate in [
            ("topographic similarity", each.topographic_similarity),
            ("positional disentanglement", each.positional_disentanglement),
            ("bag-of-symbols disentanglement", each.bag_of_symbols_disentanglement),
        ]
        if not math.isnan(estimate.value)
    ]
    return Table(["sender", "measure", "value", "null", "attributes"], rows, _NULL)


def generalisation(found: Findings) -> Table:
    rows = []
    for split, episodes, score, ceiling in found.generalisation:
        chance = None if ceiling is None else IntervalEstimate(ceiling, share=True)
        rows.append((split, episodes, *success_and_return(score), chance))
    return Table(["split", "episodes", "accuracy", "return", "silent ceiling"], rows, _MEANS)


def influence(found: Findings) -> Table:
    rows = []
    for each in found.influence:
        own = IntervalEstimate(each.cic, *each.cic_ci)
        across = IntervalEstimate(each.across_episodes, *each.across_episodes_ci)
        rows.append((f"agent_{each.sender}", f"agent_{each.listener}", own, across, each.null))
    return Table(
        ["sender", "listener", "own messages", "other episodes' messages", "null"],
        rows,
        "Causal influence of communication in bits, less its null. Approximate 95% intervals.",
    )


def attribution(found: Findings) -> Table:
    return Table(
        ["agent", "baseline", "share of messages", "completeness error"],
        [(x.agent, x.baseline, x.message_share, x.completeness_error) for x in found.attribution],
        "Integrated Gradients: the messages' share of the mean absolute attribution.",
    )


def links(found: Findings) -> Table:
    beyond = found.graph.beyond_placebo if found.graph else []
    return Table(
        ["cause", "effect", "lag", "strength"],
        [(link.source.name, link.target.name, link.lag, link.strength) for link in beyond],
        "PCMCI+: the links between one agent's messages and another agent that beat the placebo.",
    )


TABLES = {
    "conditions": conditions,
    "components": components,
    "interventions": interventions,
    "compositionality": compositionality,
    "generalisation": generalisation,
    "influence": influence,
    "attribution": attribution,
    "links": links,
}
