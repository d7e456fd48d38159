"""Messages with their meanings, as JSON Lines."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from gridcomm.analysis.facts import FactFinder, facts_of, is_move
from gridcomm.analysis.recording import Recording
from gridcomm.channel import text

KEYS = ("episode", "step", "sender", "receiver", "message", "meaning")


def messages_with_meanings(
    recording: Recording, facts: FactFinder | None = None
) -> Iterator[dict[str, Any]]:
    """Each message that was sent and could be heard, in order, with the facts about that step.

    `receiver` is None for a broadcast, and a fact is None where the sender does not know it.
    """
    channel, seats = recording.config.channel, range(recording.config.n_agents)
    if channel is None:
        return
    sent = recording.sent.astype(np.int64) if channel.vocab else recording.sent
    known = [
        {name: each for name, each in facts_of(recording, seat, facts).items() if not is_move(name)}
        for seat in seats
    ]
    for row, seat, outbox in np.argwhere(recording.spoke & recording.audible[..., None]).tolist():
        receiver = f"agent_{recording.layout.teammates(seat)[outbox]}" if channel.targeted else None
        when = int(recording.episode[row]), int(recording.step[row])
        meaning = {name: _number(values[row]) for name, values in known[seat].items()}
        values = sent[row, seat, outbox]
        message = text.decode(values) if channel.is_text else values.tolist()
        yield dict(zip(KEYS, (*when, f"agent_{seat}", receiver, message, meaning), strict=True))


def corpus_files(
    recording: Recording, facts: FactFinder | None, caveats: Sequence[str] = ()
) -> dict[str, bytes]:
    """messages.jsonl and, unless messages are reals, corpus.jsonl with the messages alone."""
    marks = {"caveats": list(caveats)} if caveats else {}
    lines: dict[str, list[Any]] = {
        "messages.jsonl": [each | marks for each in messages_with_meanings(recording, facts)]
    }
    if recording.config.channel and recording.config.channel.vocab:
        lines["corpus.jsonl"] = [each["message"] for each in lines["messages.jsonl"]]
    return {
        name: "".join(f"{json.dumps(each)}\n" for each in entries).encode()
        for name, entries in lines.items()
        if entries
    }


def _number(value: np.floating[Any]) -> int | float | None:
    number = float(value)
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() else number
