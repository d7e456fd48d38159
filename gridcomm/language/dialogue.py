"""One seat's observations as questions, and its replies as actions."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gridcomm.channel import Channel, text
from gridcomm.common.arrays import Array
from gridcomm.engine import Config
from gridcomm.language import reading
from gridcomm.language.view import Frame, TextView, listed
from gridcomm.worlds.base import ACTIVE, TALK_ROUND, Column

_QUIET = re.compile(r"\W*(none|nothing|null|silent|silence|quiet|no message)?\W*", re.IGNORECASE)


class Question(NamedTuple):
    """One step's prompt, in parts. `request` is empty if nothing is asked."""

    seen: str
    heard: list[str]
    request: str
    wants_move: bool
    wants_message: bool
    allowed: list[Array]

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.seen, *self.heard, self.request]))


class Answer(NamedTuple):
    action: Array
    """A legal, flat action."""
    truncated: bool = False
    """Whether a message was cut to the channel's length."""


class Dialogue:
    """Writes a seat's prompts and reads its replies. It holds no state of an episode.

    Attributes:
        most_turns: The most steps of an episode on which the seat is asked something.
        reply_length: About how many characters a full reply has.
    """

    def __init__(self, config: Config, seat: int, mute: bool = False) -> None:
        """A `mute` seat neither talks nor listens."""
        self.view: TextView = (config.task.hook("text") or TextView)(config, seat)
        self.layout, self.channel = self.view.layout, None if mute else config.channel
        self._period = config.max_ticks // config.max_steps
        self._sends = self.channel.messages_in_time(config.max_steps) if self.channel else 0
        self._outboxes = ["message"]
        if self.channel and self.channel.targeted:
            self._outboxes = [f"agent_{other}" for other in self.layout.teammates(seat)]
        # A new occupant does not know the time, so it may be asked for a message too late.
        sends = config.max_ticks if "active" in config.rules.provides else self._sends
        self.most_turns = min(config.max_ticks, self.view.most_moves + sends * self.view.is_heard)
        self.reply_length = 24 * self.layout.moves.width
        if self.channel and self.view.is_heard:
            per_entry = 1 if self.channel.is_text else 6
            self.reply_length += len(self._outboxes) * self.channel.length * per_entry
        self.rules = self.view.rules()
        self.channel_rules = _channel_rules(self.channel) if self.channel else ""

    def question(self, obs: Array, tick: int, state: Array | None = None) -> Question:
        """`tick` counts the occupant's earlier observations. `state` reveals the hidden facts."""
        view, frame = self.view, _grouped(self.layout.frame_columns, obs)
        if ACTIVE in frame and not frame[ACTIVE].any() and not obs.any():
            return Question("You are not in play.", [], "", False, False, [])
        talking = TALK_ROUND in frame and bool(frame[TALK_ROUND][0])
        move, message = view.moves(frame) and not talking, view.speaks(frame) and tick < self._sends
        seen = view.describe(frame, 1 + tick // self._period)
        if state is not None:
            seen += f" {view.reveal(_grouped(view.config.rules.state_columns(), state))}"
        if talking:
            seen += " This is a talk round, on which nobody moves."
        heard, request = self._inbox(obs), self._request(move, message)
        return Question(seen, heard, request, move, message, view.allowed(frame))

    def default(self, question: Question) -> Answer:
        """The first legal move and the `constant` message. A gate is closed."""
        action = np.zeros(self.layout.action_width).clip(
            self.layout.action_low, self.layout.action_high
        )
        for column, allowed in enumerate(question.allowed):
            action[column] = allowed[0] if len(allowed) else 0
        return Answer(action)

    def read(self, question: Question, reply: str) -> Answer | None:
        """The reply as an action, or None if something that was asked for is missing."""
        fields, action = reading.fields(reply), self.default(question).action
        if question.wants_move:
            move = self.view.read_move(fields.get("move", fields.get("", "")))
            if move is None or not self._is_legal(move, question):
                return None
            action[self.layout.action["move"]] = move
        truncated = False
        if question.wants_message and (channel := self.channel):
            unlabelled = "" if question.wants_move else fields.get("") or fields.get("move", "")
            outboxes = action[self.layout.moves.width :].reshape(len(self._outboxes), -1)
            for name, outbox in zip(self._outboxes, outboxes, strict=True):
                words = reading.unquoted(fields.get(name, fields.get("message", unlabelled)))
                if channel.gated and _QUIET.fullmatch(words) and reply.strip():
                    continue
                values = _values(words, channel)
                if values is None or not reply.strip():
                    return None
                truncated |= len(values) > channel.length
                kept = text.encode(words, channel.length) if channel.is_text else values
                outbox[: min(len(kept), channel.length)] = kept[: channel.length]
                outbox[channel.length :] = 1  # the gate
        return Answer(action.clip(self.layout.action_low, self.layout.action_high), truncated)

    def in_words(self, question: Question, action: Array) -> dict[str, str]:
        """The parts of an action that were asked for, as text by label."""
        moves, found = self.layout.moves, {}
        if question.wants_move:
            numbers = " ".join(f"{value:g}" for value in action[: moves.width])
            found["move"] = moves.names[int(action[0])] if moves.discrete else numbers
        if question.wants_message and (channel := self.channel):
            outboxes = action[moves.width :].reshape(len(self._outboxes), -1)
            for label, outbox in zip(self._labels(), outboxes, strict=True):
                if not channel.gated or outbox[-1] > 0:
                    found[label.lower()] = _written(outbox[: channel.length], channel)
        return found

    def _is_legal(self, move: Sequence[float], question: Question) -> bool:
        """A whole number out of range is illegal. A real one is not, since it is clipped."""
        whole = self.layout.action_whole[0]
        in_range = zip(move, self.layout.action_high, strict=False)
        if whole and not all(value % 1 == 0 and 0 <= value <= high for value, high in in_range):
            return False
        return all(value in each for value, each in zip(move, question.allowed, strict=False))

    def _inbox(self, obs: Array) -> list[str]:
        if self.channel is None:
            return []
        lines, (received, messages) = [], self.layout.read(obs)
        for slot in received.nonzero()[0].tolist():
            # JSON quoting keeps a message from imitating the prompt's lines or a control token.
            quoted = json.dumps(_written(messages[slot], self.channel), ensure_ascii=False)
            for sign in "<\x85\u2028\u2029":
                quoted = quoted.replace(sign, f"\\u{ord(sign):04x}")
            lines.append(f"{self.view.sender(slot)} says: {quoted}")
        return lines

    def _labels(self) -> list[str]:
        return [f"Message to {name}" if name != "message" else "Message" for name in self._outboxes]

    def _request(self, move: bool, message: bool) -> str:
        if not (message and self.channel):
            return self.view.ask_move() if move else ""
        form = _form(self.channel) + (', or "none" to keep quiet' if self.channel.gated else "")
        if not move and not self.channel.targeted:
            is_free = self.channel.is_text and not self.channel.gated
            return self.view.ask_message() + ("" if is_free else f" Reply with {form}.")
        lines = [f"Move: <{self.view.move_format()}>"] if move else []
        lines += [f"{label}: <{form}>" for label in self._labels()]
        return "\n".join(["Reply in this form:", *lines])


def _grouped(columns: Sequence[Column], numbers: Array) -> Frame:
    groups: dict[str, list[int]] = {}
    for index, column in enumerate(columns):
        groups.setdefault(column.group, []).append(index)
    return {group: numbers[indices] for group, indices in groups.items()}


def _form(channel: Channel) -> str:
    if channel.is_text:
        return "your words"
    count = "one number" if channel.length == 1 else f"{channel.length} numbers"
    return f"{count} from 0 to {channel.vocab - 1}" if channel.vocab else f"{count} from -1 to 1"


def _channel_rules(channel: Channel) -> str:
    faults = [
        (channel.is_text, f"holds at most {channel.length} bytes of text"),
        (channel.window is not None, f"is delivered only on the first {channel.window} turns"),
        (channel.delay, f"arrives {channel.delay} turns late"),
        (channel.range is not None, f"carries only a distance of {channel.range or 0:g}"),
        (channel.drop, f"is lost with probability {channel.drop:g}"),
        (channel.noise, "may be garbled"),
        (channel.cost, f"costs the team a reward of {channel.cost:g}"),
    ]
    clauses = [clause for applies, clause in faults if applies]
    return f"A message {listed(clauses)}." if clauses else ""


def _written(message: Array, channel: Channel) -> str:
    if channel.is_text:
        return text.decode(message)
    return " ".join(f"{value:.4g}" for value in message)


def _values(words: str, channel: Channel) -> Sequence[float] | None:
    """All entries of a message, even past its length, or None if the channel lacks one."""
    if channel.is_text:
        return list(words.encode(errors="replace"))
    if 2 <= channel.one_hot <= 10:  # "0110" is four symbols
        words = re.sub(r"(?<![\w.])\d{2,}\b", lambda digits: " ".join(digits[0]), words)
    values = reading.numbers(words)
    if channel.vocab and not all(v in range(channel.vocab) for v in values[: channel.length]):
        return None
    return values or None
