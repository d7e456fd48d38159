"""What a sender knows, by name. A task's `facts` hook is `hook(recording, seat) -> Facts`."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from gridcomm.analysis.recording import Recording
from gridcomm.analysis.recording.moves import next_moves
from gridcomm.common.arrays import Array

Facts: TypeAlias = dict[str, Array]
"""One (steps,) array of numbers for each name. NaN means that the sender does not know it."""
FactFinder: TypeAlias = Callable[[Recording, int], Facts]

MOVE = "move"
"""The name of the fact that is the move which the sender makes as it sends the message."""

_MOST_STATE_COLUMNS = 64


def facts_of(recording: Recording, seat: int, extra: FactFinder | None = None) -> Facts:
    """The task's facts, any `extra` ones, and the sender's move; NaN where it is inaudible."""
    hook = recording.config.task.hook("facts") or default_facts
    found = {**hook(recording, seat), **(extra(recording, seat) if extra else {})}
    found[MOVE] = next_moves(recording)[:, seat]
    facts = {}
    for name, values in found.items():
        array = np.asarray(values)
        if array.shape != recording.step.shape or array.dtype.kind not in "biuf":
            raise ValueError(
                f"the fact {name!r} must be one number for each step, shape "
                f"{recording.step.shape}, got {array.dtype} of shape {array.shape}"
            )
        facts[str(name)] = np.where(recording.audible[:, seat], array.astype(np.float32), np.nan)
    return facts


def default_facts(recording: Recording, seat: int) -> Facts:
    """The sender's frame, and as `state.<name>` each column of the state that the frame lacks."""
    facts = frame_facts(recording, seat)
    if recording.states is not None and len(recording.state_names) <= _MOST_STATE_COLUMNS:
        # Two columns that partition the steps in the same way hold the same information.
        known = {_partition(values) for values in [np.zeros(len(recording.step)), *facts.values()]}
        for name, values in zip(recording.state_names, recording.states.T, strict=True):
            if _partition(values) not in known:
                facts[f"state.{name}"] = values
    return facts


def frame_facts(recording: Recording, seat: int) -> Facts:
    """Each named column of the sender's newest frame. An object that is not `seen` is NaN."""
    frame = recording.frame(seat)
    return {
        name: np.where(frame[flag] > 0, values, np.nan)
        if (flag := sight_flag(name)) != name and flag in frame
        else values
        for name, values in frame.items()
    }


def is_move(fact: str) -> bool:
    return fact.partition(".")[0] == MOVE


def sight_flag(fact: str) -> str:
    """The name of the fact that says whether this fact's object is in sight."""
    return f"{fact.rpartition('.')[0]}.seen"


def other_axis(fact: str) -> str | None:
    """`goal.y` for `goal.x`, `goal.dx` for `goal.dy`, and so on."""
    if not fact.endswith((".x", ".y", ".dx", ".dy")):
        return None
    return fact[:-1] + ("y" if fact.endswith("x") else "x")


def _partition(values: Array) -> bytes:
    return np.unique(values, return_inverse=True)[1].tobytes()
