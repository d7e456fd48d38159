"""A task's measure, and how a team compares with silent teams on it."""

import dataclasses
import math
from collections.abc import Mapping
from typing import NamedTuple

from gridcomm.engine import Config
from gridcomm.evaluation.episodes import TIMES, Episodes
from gridcomm.evaluation.score import Score
from gridcomm.evaluation.statistics import Effect, Span, mean_interval, paired_effect


class Comparison(NamedTuple):
    """A team's gain over the silent `reference` that did best on `measure`."""

    measure: str
    reference: str
    gain: Effect


def measure_of(config: Config) -> str:
    """What tables rank by: "success", "return" or "steps"."""
    rules = config.rules
    if rules.judged_by_steps:
        return "steps"
    bounds_return = rules.silent_ceiling() is None and rules.silent_return_ceiling() is not None
    return "success" if rules.has_success and not bounds_return else "return"


def span_of(config: Config, measure: str) -> Span | None:
    """The range of a measure in one episode, if it is known."""
    spans = {"success": (0, 1), "steps": (1, config.max_steps), "return": config.return_range()}
    return spans.get(measure)


def limits_of(config: Config, measure: str) -> Span:
    """The limits of any interval of this measure, which may be infinite."""
    return span_of(config, measure) or (-math.inf, config.rules.highest_return)


def score_on(config: Config, played: Episodes) -> Score:
    """A score whose intervals stay within the task's limits."""
    score = Score.of(played, config.return_range())
    low, high = score.return_ci
    return dataclasses.replace(
        score,
        return_ci=(low, min(high, config.rules.highest_return)),
        steps_ci=mean_interval(played.steps, span_of(config, "steps")),
    )


def gain(config: Config, measure: str, played: Episodes, baseline: Episodes) -> Effect:
    """By how much `played` beats `baseline`. For steps, it is the number saved."""
    return paired_effect(played.merit(measure), baseline.merit(measure), span_of(config, measure))


def against_silence(
    config: Config, played: Episodes, silent: Mapping[str, Episodes]
) -> list[Comparison]:
    """The gain on the measure that the task compares by, and then on a second one."""
    ranked_by = measure_of(config)
    measures = dict.fromkeys([TIMES.join(config.rules.compared_by) or ranked_by, ranked_by])
    if len(measures) == 1:
        measures["return"] = None
    comparisons = []
    for measure in measures:
        means = {name: each.merit(measure).mean() for name, each in silent.items()}
        best = max(means, key=means.__getitem__)
        comparisons.append(Comparison(measure, best, gain(config, measure, played, silent[best])))
    return comparisons
