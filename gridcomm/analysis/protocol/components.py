"""Components: the parts of a message that are analysed one by one."""

from typing import Any, NamedTuple

import numpy as np

from gridcomm.analysis.errors import refuse_text
from gridcomm.analysis.measures import ABSENT, discretise
from gridcomm.analysis.recording import Recording
from gridcomm.channel.slots import slot_of
from gridcomm.common.arrays import Array


class Component(NamedTuple):
    """One symbol or real of a sender's message, or its gate.

    Attributes:
        sender: The seat that sends it.
        index: Its place in the message. A gate comes last.
        kind: "symbol", "real" or "gate".
        receiver: The seat that a targeted message is for; None for a broadcast.
    """

    sender: int
    index: int  # type: ignore[assignment]
    kind: str
    receiver: int | None = None

    @property
    def part(self) -> str:
        return "gate" if self.kind == "gate" else f"message[{self.index}]"

    @property
    def name(self) -> str:
        to = "" if self.receiver is None else f"→agent_{self.receiver}"
        return f"agent_{self.sender}.{self.part}{to}"

    @property
    def outbox(self) -> int:
        return 0 if self.receiver is None else slot_of(self.sender, self.receiver)

    def listeners(self, recording: Recording) -> list[int]:
        return recording.listeners(self.sender) if self.receiver is None else [self.receiver]

    def sent(self, recording: Recording) -> Array:
        """(steps,) its values; NaN where the sender kept quiet, or nobody could hear it."""
        where = (slice(None), self.sender, self.outbox)
        values = self._pick(recording.sent[where], recording.spoke[where])
        return np.where(recording.audible[:, self.sender], values, np.nan)

    def received(self, recording: Recording, listener: int) -> Array:
        """(steps,) its values as they arrived; NaN where nothing did."""
        links = recording.links_from(self.sender, listener)
        where = (np.arange(len(links)), listener, links.argmax(axis=1))
        values = self._pick(recording.received[where], recording.arrived[where])
        return np.where(links.any(axis=1), values, np.nan)

    def codes(self, values: Array) -> Array:
        """Its values as categories: the symbols, or reals in bins. NaN becomes ABSENT."""
        codes = discretise(values) if self.kind == "real" else values
        return np.where(np.isnan(values), ABSENT, codes).astype(np.int64)

    def to_dict(self) -> dict[str, Any]:
        return {
            "sender": f"agent_{self.sender}",
            "index": self.index,
            "kind": self.kind,
            "receiver": None if self.receiver is None else f"agent_{self.receiver}",
            "name": self.name,
        }

    def _pick(self, messages: Array, present: Array) -> Array:
        if self.kind == "gate":
            return present.astype(np.float32)
        return np.where(present, messages[:, self.index], np.nan)


def components_of(recording: Recording) -> list[Component]:
    """Every sender's components, in the order of its action."""
    channel, layout = recording.channel, recording.layout
    refuse_text(channel)
    kinds = ["symbol" if channel.vocab else "real"] * channel.length
    if channel.gated:
        kinds.append("gate")
    return [
        Component(sender, index, kind, receiver)
        for sender in range(layout.n_agents)
        for receiver in (layout.teammates(sender) if channel.targeted else [None])
        for index, kind in enumerate(kinds)
    ]
