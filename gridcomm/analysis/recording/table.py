"""A recording as a pandas table."""

from typing import TYPE_CHECKING, Any

import numpy as np

from gridcomm.analysis.recording.steps import RecordedSteps
from gridcomm.common.arrays import Array
from gridcomm.common.extras import needs

if TYPE_CHECKING:
    import pandas


def table_of(steps: RecordedSteps) -> "pandas.DataFrame":
    with needs("analysis"):
        import pandas

    seats = [pandas.DataFrame(_columns(steps, seat)) for seat in range(steps.config.n_agents)]
    return pandas.concat(seats).sort_index(kind="stable").reset_index(drop=True)


def _columns(steps: RecordedSteps, seat: int) -> dict[str, Any]:
    layout = steps.layouts[seat]
    columns = {"episode": steps.episode, "step": steps.step, "agent": f"agent_{seat}"}
    seen = steps.observations[:, seat, layout.frames].T
    columns |= zip(layout.observation_names(seat), seen, strict=False)
    columns |= _message_columns(steps, seat) if layout.channel else {}
    made = steps.actions[:, seat, layout.action["move"]]
    if layout.moves.discrete:
        columns["move"] = np.take(layout.moves.names, made[:, 0].astype(np.int64), mode="clip")
    else:
        columns |= zip(layout.action_names, made.T, strict=False)
    columns["reward"] = steps.rewards[:, seat]
    if steps.states is not None:
        names = [f"state.{name}" for name in steps.state_names]
        columns |= zip(names, steps.states.T, strict=True)
    return columns


def _message_columns(steps: RecordedSteps, seat: int) -> dict[str, Array]:
    layout = steps.layout
    teammates = [f"agent_{other}" for other in layout.teammates(seat)]
    outboxes = [f"sent.{name}" for name in teammates] if steps.channel.targeted else ["sent"]
    inboxes = teammates if steps.senders is None else [f"slot_{k}" for k in range(len(teammates))]
    parts = [
        ([f"received.{name}" for name in inboxes], steps.received, steps.arrived),
        (outboxes, steps.sent, steps.spoke),
    ]
    return {
        f"{name}[{index}]": np.where(present[:, seat, slot], column, np.nan)
        for names, values, present in parts
        for slot, name in enumerate(names)
        for index, column in enumerate(values[:, seat, slot].T)
    }
