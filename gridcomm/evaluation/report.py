"""What an evaluation found, as data and in words."""

import math
import textwrap
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gridcomm.evaluation import tables
from gridcomm.evaluation.measures import Comparison
from gridcomm.evaluation.score import Score
from gridcomm.evaluation.statistics import FEWEST_EPISODES, ROUNDING, Effect, Span
from gridcomm.evaluation.verdict import ABLATIONS, TEST_LEVEL, PValues
from gridcomm.language import metering
from gridcomm.language.transcript import Transcript

REPORT_FORMAT = 1

_WHEN = {"cut": "when they were cut", "shuffled": "when they came from another episode"}


@dataclass(frozen=True)
class Report:
    """Print it, or take `to_dict()`.

    Attributes:
        conditions: The team's score under each condition that applies.
        references: The scores of `random`, `silent` and `oracle`, and of the task's other silent
            teams, on the episodes of `normal`.
        greedy: The score of a trained team's deterministic policy under `normal`.
        effects: The mean return under `normal` minus that under `cut`, under `shuffled`, and of
            the `silent` reference.
        measure: What tables rank this task by: "success", "return" or "steps".
        measure_effects: The gain of `normal` over `cut` and `shuffled` in `measure`. A gain in
            steps is the number saved.
        against_silence: The gain over the best silent script, on the task's own measure and
            then on a second one. It is empty if the task has no `silent` script.
        p_values: From the randomisation tests of `normal` against `cut` and `shuffled`.
        above_ceiling: Whether `normal` is significantly above the silent ceiling.
        silent_return_ceiling: The ceiling on mean return, where the task has none on success.
        channel_ceiling: The proven bound on any team's success with this channel, at most 1.
        above_channel_ceiling: Whether `normal` is significantly above it, which is a leak.
        bits_proven: No team could succeed this often with fewer bits of messages in an episode.
        return_range: The task's range of returns. If it is None, bounds on returns are approximate.
        agents: The name of each seat.
        unfinished: How far the team's training got, if it did not finish.
        mixed: The team that played each seat, if a list of teams was given.
        deterministic: Whether the team played its deterministic policy under every condition.
        unheard: Why no message can be of use with this channel and task, if that is so.
        language: A language team's `calls`, `cached` replies, `tokens` and `turns`, and how many
            turns were `unparsed` or `truncated`. None for other teams.
        transcript: A language team's conversations. Its `save(path)` writes .html or .jsonl.
    """

    title: str
    task: str | None
    options: dict[str, Any]
    episodes: int
    seed: int
    conditions: dict[str, Score]
    references: dict[str, Score]
    greedy: Score | None
    effects: dict[str, Effect]
    silent_ceiling: float | None
    verdict: str | None
    p_values: dict[str, PValues]
    above_ceiling: bool
    return_range: Span | None
    agents: tuple[str, ...]
    unfinished: str | None
    silent_return_ceiling: float | None = None
    channel_ceiling: float | None = None
    above_channel_ceiling: bool = False
    bits_proven: float | None = None
    measure: str = "return"
    measure_effects: dict[str, Effect] = field(default_factory=dict)
    against_silence: list[Comparison] = field(default_factory=list)
    mixed: list[str] | None = None
    deterministic: bool = False
    unheard: str | None = None
    language: dict[str, int] | None = None
    transcript: Transcript | None = field(default=None, repr=False, compare=False)

    @property
    def approximate(self) -> bool:
        """Whether the intervals and bounds on returns rest on a normal approximation."""
        return self.return_range is None

    @property
    def shared_return(self) -> bool:
        return all(len(set(score.agent_returns)) == 1 for score in self.conditions.values())

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": REPORT_FORMAT,
            "task": self.task,
            "options": self.options,
            "episodes": self.episodes,
            "seed": self.seed,
            "agents": list(self.agents),
            "unfinished": self.unfinished,
            "mixed": self.mixed,
            "deterministic": self.deterministic,
            "unheard": self.unheard,
            "conditions": {name: score.to_dict() for name, score in self.conditions.items()},
            "references": {name: score.to_dict() for name, score in self.references.items()},
            "greedy": self.greedy and self.greedy.to_dict(),
            "effects": {name: effect._asdict() for name, effect in self.effects.items()},
            "measure": self.measure,
            "measure_effects": {name: e._asdict() for name, e in self.measure_effects.items()},
            "against_silence": [
                {"measure": measure, "reference": reference, **gain._asdict()}
                for measure, reference, gain in self.against_silence
            ],
            "p_values": {name: each._asdict() for name, each in self.p_values.items()},
            "return_range": self.return_range and list(self.return_range),
            "approximate": self.approximate,
            "silent_ceiling": self.silent_ceiling,
            "silent_return_ceiling": self.silent_return_ceiling,
            "channel_ceiling": self.channel_ceiling,
            "bits_proven": self.bits_proven,
            "language": self.language,
            "verdict": self.verdict,
        }

    def in_words(self) -> str:
        """What the verdict means for this team, and whether it beats silence."""
        sentences = [_meaning(self), _bits(self)]
        if self.language:
            sentences.append(metering.in_words(self.language))
        sentences.append(_against_silence(self))
        if self.approximate:
            sentences.append(
                "Bounds on returns are approximate, as no range of returns is declared."
            )
        if self.mixed:
            seats = ", ".join(f"{team} in seat {seat}" for seat, team in enumerate(self.mixed))
            sentences.append(
                f"This is one mixed team, with {seats}. To compare teams, use crossplay."
            )
        if self.unfinished:
            sentences.append(f"This team is from an unfinished run: {self.unfinished}.")
        return " ".join(filter(None, sentences))

    def labelled_references(self) -> dict[str, Score]:
        """The references' scores, under the names that tables give them."""
        return {
            "silent script" if name == "silent" else f"{name} reference": score
            for name, score in self.references.items()
        }

    def __str__(self) -> str:
        rows = dict(self.conditions)
        if self.greedy:
            rows["normal, greedy"] = self.greedy
        references = self.labelled_references()
        gated = bool(self.options["channel"] and self.options["channel"]["gated"])
        ceilings = {"silent ceiling": self.silent_ceiling}
        if self.options["channel"] and self.channel_ceiling != 1:
            ceilings["channel ceiling"] = self.channel_ceiling
        parts = [
            f"{self.title}\n{self.episodes:,} episodes, seed {self.seed}",
            tables.scores(rows, references, ceilings, self.silent_return_ceiling, gated),
        ]
        if not self.shared_return:
            parts.append(tables.agent_returns(self.agents, self.conditions))
        parts.append(textwrap.fill(f"verdict: {self.verdict or 'none'}. {self.in_words()}", 80))
        return "\n\n".join(parts)


def leak_clause(report: Report) -> str:
    """The ceiling that a leaking team beats, as a clause."""
    if report.above_channel_ceiling and report.options["channel"]:
        return f"The team beats the ceiling of {report.channel_ceiling:.1%} for this channel"
    return "The team beats the silent ceiling without messages"


def _bits(report: Report) -> str:
    bits = math.floor(100 * (report.bits_proven or 0)) / 100  # rounded down, as it is a bound
    if report.verdict == "leak" or not bits:
        return ""
    return f"Its success needs at least {bits:.2f} bits of messages in an episode."


def _meaning(report: Report) -> str:
    match report.verdict:
        case None if report.options["channel"]:
            return "The messages are not judged, since a verdict needs both `cut` and `shuffled`."
        case None:
            return "There is no channel, so there are no messages to judge."
        case "leak":
            return (
                f"{leak_clause(report)}, so its agents share information some other way, such as a "
                "global variable or a shared object, or have seen these episodes before."
            )
        case "certified" if report.silent_return_ceiling is not None:
            return (
                f"No silent team can have a mean return above the ceiling of "
                f"{report.silent_return_ceiling:.3f}, and this one does."
            )
        case "certified":
            return (
                f"No silent team can succeed more often than the ceiling of "
                f"{report.silent_ceiling:.1%}, and this one does."
            )
        case "used":
            return f"The team depends on its messages: {_losses(report, ABLATIONS)}."
    if not report.above_ceiling:
        return _unused(report)
    bounded = "Success" if report.silent_return_ceiling is None else "The return"
    return (
        f"{_unused(report)} {bounded} is above the silent ceiling, and more episodes would tell "
        "whether the messages or a leak are the cause."
    )


def _unused(report: Report) -> str:
    if report.unheard:
        return f"No message can be of use here: {report.unheard}."
    if report.episodes < FEWEST_EPISODES:
        return (
            f"{report.episodes} episodes are too few to judge the messages: no test can pass "
            f"with fewer than {FEWEST_EPISODES}."
        )
    if harmed := [name for name, p in report.p_values.items() if p.harms <= TEST_LEVEL]:
        gains = " and ".join(f"{-report.effects[n].mean:.3f} higher {_WHEN[n]}" for n in harmed)
        return f"The messages do harm: the return was {gains}, which chance does not explain."
    helped = tuple(name for name, p in report.p_values.items() if p.helps <= TEST_LEVEL)
    if helped == ("cut",):
        return (
            f"The team depends on messages arriving: {_losses(report, helped)}. It was not shown "
            f"to depend on their content, which is {_worth(report, ['shuffled'])}."
        )
    if helped:
        return (
            f"Wrong messages mislead the team: {_losses(report, helped)}. It was not shown to do "
            f"worse with none, so its messages are {_worth(report, ['cut'])}."
        )
    return (
        f"No effect of the messages was found in {report.episodes:,} episodes. They are "
        f"{_worth(report, list(ABLATIONS))}."
    )


def _losses(report: Report, ablations: tuple[str, ...]) -> str:
    """What the team lost under each ablation, in the measure that showed the loss."""
    whose, in_return = _lost_return(report, ablations)
    clauses, said = [], None
    for name, loss in zip(ablations, in_return, strict=True):
        match report.p_values[name].measure:
            case "success":
                loss = report.measure_effects[name].mean
                subject, change = "success was", f"{100 * loss:.1f} points lower"
            case "steps":
                loss = report.measure_effects[name].mean
                subject, change = "episodes were", f"{loss:.2f} steps longer"
            case _:
                direction = "lower" if loss >= 0 else "higher"
                subject, change = f"{whose} was", f"{abs(loss):.3f} {direction}"
        clause = f"{change} {_WHEN[name]}"
        clauses.append(clause if subject == said else f"{subject} {clause}")
        said = subject
    return ", and ".join(clauses)


def _lost_return(report: Report, ablations: tuple[str, ...]) -> tuple[str, list[float]]:
    """The team's losses or, if its agents' returns cancel out, those of the one that lost most."""
    if report.shared_return or all(report.effects[name].positive for name in ablations):
        return "the return", [report.effects[name].mean for name in ablations]
    returns = {name: np.array(score.agent_returns) for name, score in report.conditions.items()}
    each = np.array([returns["normal"] - returns[name] for name in ablations])
    seat = each.min(axis=0).argmax()
    return f"the return of {report.agents[seat]}", each[:, seat].tolist()


def _worth(report: Report, ablations: list[str]) -> str:
    most = _round_up(max(0, *(report.effects[name].high for name in ablations)))
    if report.approximate and most == 0:  # Student's t has no width when no episodes differ
        return "worth nothing in these episodes, though rarer ones may differ"
    worth = f"worth at most {'about ' if report.approximate else ''}{most:.3f} in mean return"
    if report.measure == "return":
        return worth
    most = _round_up(max(0, *(report.measure_effects[name].high for name in ablations)))
    return f"{worth}, and {_amount(most, report.measure)}"


def _against_silence(report: Report) -> str:
    """Compare on the task's own measure, and on a second one only if that says more."""
    if not report.against_silence:
        return ""
    own, second = report.against_silence[0], report.against_silence[-1]
    if own.gain.positive and _is_worse(second):
        return f"{_beats(own)}, but it is behind {_reference(second)} ({_signed(second)})."
    if own.gain.positive:
        return f"{_beats(own)}."
    if second.gain.positive and own.gain.mean >= 0:
        return f"{_beats(second)}."
    if worse := next(filter(_is_worse, (own, second)), None):
        return f"It does not beat {_reference(worse)} ({_signed(worse)})."
    low, high = (
        _number(x, own.measure, "+") for x in (-_round_up(-own.gain.low), _round_up(own.gain.high))
    )
    return (
        f"In {report.episodes:,} episodes it could not be told apart from {_reference(own)}: it "
        f"differed by {_signed(own)}, with bounds of {low} and {high}."
    )


def _is_worse(comparison: Comparison) -> bool:
    return comparison.gain.high < -ROUNDING


def _beats(comparison: Comparison) -> str:
    gained = _amount(comparison.gain.mean, comparison.measure)
    return f"It beats {_reference(comparison)}, and gained {gained} over it"


def _reference(comparison: Comparison) -> str:
    name = comparison.reference
    return "the silent script" if name == "silent" else f"the silent script `{name}`"


def _signed(comparison: Comparison) -> str:
    return _amount(comparison.gain.mean, comparison.measure, "+")


def _amount(gain: float, measure: str, sign: str = "") -> str:
    unit = {"success": "points in success", "steps": "in steps saved"}.get(measure, f"in {measure}")
    return f"{_number(gain, measure, sign)} {unit}"


def _number(gain: float, measure: str, sign: str) -> str:
    return f"{100 * gain:{sign}z.1f}" if measure == "success" else f"{gain:{sign}z.3f}"


def _round_up(bound: float) -> float:
    """Round an upper bound so that it still holds when printed to three places."""
    return math.ceil(1000 * bound - ROUNDING) / 1000
