"""The verdict, from how the same episodes went under each condition."""

from collections.abc import Mapping

from gridcomm.evaluation.play import Episodes
from gridcomm.evaluation.statistics import Effect, above, paired_effect

VERDICTS = ("leak", "certified", "used", "unused")


def message_effects(played: Mapping[str, Episodes]) -> dict[str, Effect]:
    """The return that is lost under `cut` and under `shuffled`."""
    return {
        name: paired_effect(played["normal"].returns, played[name].returns)
        for name in ("cut", "shuffled")
        if name in played
    }


def verdict(played: Mapping[str, Episodes], ceiling: float | None) -> str | None:
    """The first of `VERDICTS` that holds; None where only `normal` applies."""
    if "cut" not in played:
        return None

    def above_ceiling(condition: str) -> bool:
        success = played[condition].success
        return ceiling is not None and success is not None and above(success, ceiling)

    if above_ceiling("cut") or above_ceiling("shuffled"):
        return "leak"
    if above_ceiling("normal"):
        return "certified"
    return "used" if all(e.positive for e in message_effects(played).values()) else "unused"
