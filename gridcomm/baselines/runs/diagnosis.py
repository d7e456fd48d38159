"""What a run's log says about why it did not learn."""

from collections.abc import Sequence

import numpy as np

from gridcomm.baselines.runs.logs import Metrics

_FEWEST_ROWS = 10
_SOLVED, _FAILED = 0.9, 0.5  # rates of success
_COLLAPSED_ENTROPY = 0.05  # as a share of the first row's
_CONSTANT_MESSAGE_STD = 0.02
_LATE_GAIN = 0.2  # as a share of the whole run's


def diagnose(rows: Sequence[Metrics]) -> list[str]:
    """A sentence for each sign of failure in a finished run's metrics, with what to try."""
    scored = [row for row in rows if "return" in row]
    if len(scored) < _FEWEST_ROWS:
        return []
    success = _final_mean(scored, "success")
    if success is not None and success >= _SOLVED:
        return []
    if all(row.get("reward_range") == 0 for row in rows):
        return [
            "No reward was ever seen: every step paid the same, so there was nothing to learn. "
            "Try a smaller task, more steps, or the aids success_model and random_search."
        ]
    sentences = []
    if (success is None or success < _FAILED) and (when := _collapse_time(rows)) is not None:
        sentences.append(
            f"The moves' entropy collapsed at {when:.0%} of the budget, so the team stopped "
            "exploring. Try a higher log_barrier or entropy_weight, or a lower learning_rate."
        )
    if (spread := _final_mean(rows, "message_std")) is not None and spread < _CONSTANT_MESSAGE_STD:
        sentences.append(
            "The messages are constant: they do not depend on what the speaker sees. Check that "
            "the message head reads the observation, or try a higher signalling or "
            "teammate_prediction."
        )
    if _still_rising(scored):
        sentences.append("The score was still rising when the budget ran out. Try more steps.")
    return sentences


def _final_mean(rows: Sequence[Metrics], name: str) -> float | None:
    """The mean over the last twentieth of the rows."""
    values = [row[name] for row in rows[-max(len(rows) // 20, 1) :] if name in row]
    return float(np.mean(values)) if values else None


def _collapse_time(rows: Sequence[Metrics]) -> float | None:
    """When the entropy collapsed, if that was in the first half. Later, it is meant to fall."""
    entropies = np.array([row.get("entropy", 0) for row in rows])
    # A Gaussian's entropy goes below zero. At minus its first value, the deviation is about 0.1.
    share = -1 if entropies.min() < 0 else _COLLAPSED_ENTROPY
    collapsed = np.flatnonzero(entropies < share * entropies[0])
    when = rows[collapsed[0]]["progress"] if len(collapsed) else 1
    return when if when < 0.5 else None


def _still_rising(rows: Sequence[Metrics]) -> bool:
    """Whether the last quarter's linear trend is significant, and a fifth of the whole gain."""
    scores = np.array([row.get("success", row["return"]) for row in rows])
    late = scores[-max(len(scores) // 4, 5) :]
    line = np.polyval(np.polyfit(np.arange(len(late)), late, 1), np.arange(len(late)))
    gain, whole = line[-1] - line[0], line[-1] - scores[: max(len(scores) // 20, 1)].mean()
    noise = np.std(late - line, ddof=2) * np.sqrt(12 / len(late))  # the gain's standard error
    return bool(whole > 0 and gain > _LATE_GAIN * whole and gain > 4 * noise)
