"""What `explain` found, in sentences. Only the evaluator's verdict says if messages matter."""

from gridcomm.analysis.facts import MOVE
from gridcomm.analysis.interventions.ablation import EVERYTHING, InterventionEffect, message_of
from gridcomm.analysis.protocol.signalling import SLIGHT_BITS, SenderMeaning, Topic
from gridcomm.analysis.recording.moves import are_choices
from gridcomm.analysis.report.findings import Findings
from gridcomm.evaluation.report import leak_clause
from gridcomm.evaluation.statistics import ALPHA
from gridcomm.language.view import listed

_MOST_FACTS = 3
_SLIGHT_CHANGE = 0.01
_WHEN = {
    "swapped": "taken from another episode",
    "forced": "forced to other values",
    "zeroed": "zeroed",
    "crossed": "taken from another sender",
    "cut": "cut",
}


def headline(found: Findings) -> str:
    report = found.evaluation
    if report and report.verdict == "leak":
        return f"{leak_clause(report)}: information leaks another way."
    if (channel := found.recording.config.channel) and channel.is_text:
        if not report:
            return "The messages are text. Whether they help was not evaluated."
        helps = (
            "the team depends on them" if report.verdict != "unused" else "were not shown to help"
        )
        return f"The messages are text, and {helps}."
    if not found.said:
        return "There is no channel, so nothing is said."
    meanings = [*found.said.components, *found.said.senders]
    bits = max((topic.bits.excess for each in meanings for topic in each.topics), default=None)
    carry = "The messages carry information"
    if bits is None:
        carry = "No meaning was found in the messages"
    elif bits < SLIGHT_BITS:
        carry = f"The messages carry almost no information ({bits:.2f} bits)"
    reactions = [each for each in [*found.groups, *found.swaps] if each.heeded]
    most = _size(found, max(reactions, key=_net_change)) if reactions else None
    if not report and found.swaps:
        change = f"alters {most}" if most else "was not found to alter anything"
        return f"{carry}. Changing them {change}. Whether they help was not evaluated."
    if not report:
        return f"{carry}. Whether listeners react to the messages could not be tested."
    if report.verdict in ("certified", "used"):
        if bits is None or bits < SLIGHT_BITS:
            return f"{carry}, but the team depends on them."
        heeded = [part for part in found.components if part.heeded]
        informative = any(part.informative for part in found.components)
        if heeded and informative and not any(part.informative for part in heeded):
            return f"{carry}, but the team depends on components in which none was found."
        return f"{carry}, and listeners act on it."
    if any(p.harms <= ALPHA for p in report.p_values.values()):
        return f"{carry}, and the team does better without them."
    if most:
        return f"{carry}. Changing them alters {most}, but they were not shown to help."
    if not found.swaps or any(p.helps <= ALPHA for p in report.p_values.values()):
        return f"{carry}, and what they say was not shown to help."
    if bits is None:
        return f"{carry}, and no listener acts on them."
    return f"{carry}, but no listener acts on it."


def in_words(found: Findings) -> list[str]:
    lines = [headline(found)]
    senders = found.said.senders if found.said else []
    lines += [_about(found, senders[seat]) for seat in found.in_detail]
    if others := [each for each in senders if each.sender not in found.in_detail]:
        speaking = {part.component.sender for part in found.components if part.informative}
        count = sum(each.informative or each.sender in speaking for each in others)
        lines.append(
            f"Other senders with informative messages: {count} of {len(others)}. Their components "
            f"were not tested one by one. To test them, pass --senders {len(senders)}."
        )
    if accuracy := _generalisation(found):
        lines.append(accuracy)
    if everything := _reaction(found, EVERYTHING):
        lines.append(f"When all messages are {everything}.")
    report = found.evaluation
    if report and report.verdict:
        lines.append(f"Evaluation: {report.verdict}. {report.in_words()}")
    else:  # otherwise the evaluation's sentences include the caveats
        lines += found.caveats
    return lines


def _about(found: Findings, sender: SenderMeaning) -> str:
    own = [part for part in found.components if part.component.sender == sender.sender]
    every = [topic for each in [sender, *(p.meaning for p in own)] for topic in each.topics]
    best: dict[str, Topic] = {}
    for topic in sorted(every, key=lambda topic: -topic.bits.excess):
        best.setdefault(topic.fact, topic)
    topics = [_topic(each, sender) for each in list(best.values())[:_MOST_FACTS]]
    speaks = f"are about {listed(topics)}" if topics else "show no link to what it knows"
    counts = f"Informative components: {sum(part.informative for part in own)} of {len(own)}"
    if found.swaps:
        counts += f"; heeded: {sum(bool(part.heeded) for part in own)}"
    if redundant := sum(bool(part.swap and part.swap.with_others) for part in own):
        counts += f", of which {redundant} only together with others"
    if heeded := [part.swap for part in own if part.swap and part.swap.heeded]:
        if _net_change(most := max(heeded, key=_net_change)) < _SLIGHT_CHANGE:
            counts += f". The strongest alters only {_size(found, most)}"
    else:
        whole = _reaction(found, message_of(sender.sender))
        counts += f". When its whole message is {whole}" if whole else ""
    return f"agent_{sender.sender}'s messages {speaks}. {counts}."


def _generalisation(found: Findings) -> str | None:
    success = {each.split: each.score.success for each in found.generalisation}
    seen, unseen = success.get("train"), success.get("held_out")
    if seen is None or unseen is None:
        return None
    return f"Accuracy is {seen:.1%} on the training split, and {unseen:.1%} held out."


def _reaction(found: Findings, name: str) -> str | None:
    for group in found.groups:
        if group.name == name and group.heeded:
            return f"{_WHEN[group.intervention]}, that alters {_size(found, group)}"
    return None


def _size(found: Findings, effect: InterventionEffect) -> str:
    change = _net_change(effect)
    if are_choices(found.recording.layout.moves):
        return f"{change:.{1 if change >= 0.001 else 3}%} of the listeners' moves"
    return f"the listeners' forces by {change:.2g}"


def _net_change(effect: InterventionEffect) -> float:
    return max(0.0, effect.move_change - effect.move_change_null)


def _topic(topic: Topic, sender: SenderMeaning) -> str:
    """A fact's entropy is over all steps, so it is not shown beside the first messages' bits."""
    name, bits = "its own move" if topic.fact == MOVE else topic.fact, topic.bits.excess
    if not topic.first:
        return f"{name} ({bits:.2f} of {sender.fact_entropy[topic.fact]:.2f} bits)"
    opening = "message" if topic.first == 1 else f"{topic.first} messages"
    return f"{name} ({bits:.2f} bits in the first {opening})"
