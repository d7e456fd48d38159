"""The verdict, from the outcomes of episodes under randomly assigned conditions."""

import math
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from scipy import special

from gridcomm.engine import Config
from gridcomm.evaluation.episodes import Episodes
from gridcomm.evaluation.statistics import ALPHA, FEWEST_EPISODES, Span, above, mean_above, p_value

VERDICTS = ("leak", "certified", "used", "unused")
ABLATIONS = ("cut", "shuffled")

# The probabilities of a false `leak` and of a false `used` add up to at most `ALPHA`.
_LEAK_RISK = ALPHA / 50
TEST_LEVEL = ALPHA - _LEAK_RISK


class PValues(NamedTuple):
    """The p-values of the tests that the messages help, and that they lower the return.

    `helps` is adjusted for testing several measures, and `measure` names one that showed it.
    """

    helps: float
    harms: float
    measure: str = "return"


class ReturnCeiling(NamedTuple):
    """A bound on a silent team's mean return, and the range of one episode's."""

    value: float
    span: Span


Ceiling: TypeAlias = float | ReturnCeiling | None
"""A score that no silent team can beat. A plain number is a success rate."""


def ceiling_of(config: Config) -> Ceiling:
    on_success, on_return = config.rules.silent_ceiling(), config.rules.silent_return_ceiling()
    if on_success is not None or on_return is None:
        return on_success
    if (span := config.return_range()) is None:
        raise ValueError(
            f"{config.task.id} has a silent_return_ceiling, so it needs a return_range"
        )
    return ReturnCeiling(on_return, span)


def channel_ceiling_of(config: Config) -> float | None:
    """The proven bound on any team's success with this channel, if the task has one."""
    channel = config.channel
    values = channel.inbox_values(config.n_agents, config.max_steps) if channel else 1
    return None if values is None else config.rules.channel_ceiling(values)


def bits_proven(played: Episodes, ceiling: Ceiling) -> float | None:
    """log₂ of the Clopper–Pearson lower bound on success over the silent ceiling, or 0."""
    if ceiling is None or isinstance(ceiling, ReturnCeiling) or played.success is None:
        return None
    if not beats_ceiling(played, ceiling):
        return 0.0
    wins = int(played.success.sum())
    least = special.betaincinv(wins, len(played.success) - wins + 1, ALPHA)
    return math.log2(least / ceiling) if ceiling else None  # a ceiling of 0 gives no finite bound


def beats_channel(played: Episodes, channel_ceiling: float | None) -> bool:
    return beats_ceiling(played, channel_ceiling, _LEAK_RISK / (len(ABLATIONS) + 1))


def verdict(
    played: Mapping[str, Episodes],
    ceiling: Ceiling,
    channel_ceiling: float | None = None,
    measure: str = "return",
) -> str | None:
    """The first of `VERDICTS` that holds. Without a channel it is `leak` or None.

    For `used`, the task's `measure` is tested as well as the return.
    """
    normal = played["normal"]
    ablated = [played[name] for name in ABLATIONS if name in played]
    if not ablated:
        return "leak" if beats_ceiling(normal, ceiling) else None
    level = _LEAK_RISK / (len(ABLATIONS) + (channel_ceiling is not None and channel_ceiling < 1))
    without_messages = any(beats_ceiling(each, ceiling, level) for each in ablated)
    if without_messages or beats_channel(normal, channel_ceiling):
        return "leak"
    # A slight leak could also beat the ceiling, so the messages must be shown to be the cause.
    if beats_ceiling(normal, ceiling) and all(_better(normal, each, ceiling) for each in ablated):
        return "certified"
    helped = all(_helps(normal, each, measure)[0] <= TEST_LEVEL for each in ablated)
    return "used" if helped else "unused"


def p_values(played: Mapping[str, Episodes], measure: str = "return") -> dict[str, PValues]:
    """The tests of `normal` against each ablation that was played."""
    normal, found = played["normal"], {}
    for name in filter(played.__contains__, ABLATIONS):
        helps, shown_by = _helps(normal, played[name], measure)
        found[name] = PValues(helps, p_value(played[name].returns - normal.returns), shown_by)
    return found


def beats_ceiling(played: Episodes, ceiling: Ceiling, alpha: float = ALPHA) -> bool:
    if isinstance(ceiling, ReturnCeiling):
        return mean_above(played.returns, ceiling.span, ceiling.value, alpha)
    if ceiling is None or played.success is None:
        return False
    return above(played.success, ceiling, alpha)


def _better(normal: Episodes, ablated: Episodes, ceiling: Ceiling) -> bool:
    """Whether the messages raise the measure that the ceiling applies to."""
    if isinstance(ceiling, ReturnCeiling):
        return p_value(normal.returns - ablated.returns) <= TEST_LEVEL
    assert normal.success is not None
    return p_value(normal.success.astype(float) - ablated.success) <= TEST_LEVEL


def _helps(normal: Episodes, ablated: Episodes, measure: str) -> tuple[float, str]:
    """The p-value that the messages help, and "return" unless only `measure` shows it.

    Each gets half of the level (Bonferroni). If the measure differs in too few pairs to pass, the
    return gets the whole level. That choice ignores the differences' signs, so the test is exact.
    """
    of_returns = _p_of_returns(normal, ablated)
    gains = normal.merit(measure) - ablated.merit(measure)
    if measure == "return" or (gains != 0).sum() <= FEWEST_EPISODES:
        return of_returns, "return"
    of_measure, of_returns = 2 * p_value(gains), 2 * of_returns
    shown_by = measure if of_measure <= TEST_LEVEL < of_returns else "return"
    return min(1.0, of_measure, of_returns), shown_by


def _p_of_returns(normal: Episodes, ablated: Episodes) -> float:
    """If agents' returns differ, one's gain may be another's loss, so each is tested too.

    Half of the level goes to the team, and the agents share the other half.
    """
    of_team = p_value(normal.returns - ablated.returns)
    if normal.shared_return and ablated.shared_return:
        return of_team
    assert normal.agent_returns is not None
    gains = (normal.agent_returns - ablated.agent_returns).T
    return min(1.0, 2 * of_team, 2 * len(gains) * min(map(p_value, gains)))
