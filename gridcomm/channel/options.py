"""A channel's settings, and the widths that follow from them."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Annotated, Any

from annotated_types import Interval

from gridcomm.common import checks

MAX_LENGTH = 256
MAX_TEXT_LENGTH = 2000
MAX_VOCAB = 4096
MAX_WIDTH = 4096
MAX_DELAY = 256
MAX_TALK_ROUNDS = 64
MAX_WINDOW = 10_000_000


@dataclasses.dataclass(frozen=True)
class Channel:
    """How agents talk. As a task's `channel`, a dict changes only the fields that it names.

    Attributes:
        length: Symbols, reals or bytes in one message.
        vocab: Values of a symbol. None makes the message reals in [-1, 1], and "text" makes it
            free text of at most `length` bytes of UTF-8.
        noise: The probability that a symbol becomes another one, or a byte of text another
            printable ASCII character. For reals, a Gaussian's σ.
        drop: The probability that a delivery is lost.
        delay: Steps until delivery. At 0, the observation that the same step returns has it.
        range: The Euclidean distance that a message carries, after the sending step's moves.
        cost: Taken from every agent's reward for each message sent. Needs `gated`.
        gated: Adds an entry after the message: above 0 sends, anything else keeps quiet.
        targeted: One message (and gate) for each teammate, instead of one broadcast.
        talk_rounds: Steps before each move on which the world stands still, and only messages
            and their cost count.
        window: Only messages sent on an episode's first `window` steps, talk rounds included, are
            delivered.
    """

    length: int = 1
    vocab: Any = 2  # an int, None or "text"
    noise: Annotated[float, Interval(ge=0, le=100)] = 0.0
    drop: Annotated[float, Interval(ge=0, le=1)] = 0.0
    delay: Annotated[int, Interval(ge=0, le=MAX_DELAY)] = 0
    range: Annotated[float | None, Interval(ge=0, le=1_000_000)] = None
    cost: Annotated[float, Interval(ge=0, le=1000)] = 0.0
    gated: bool = False
    targeted: bool = False
    talk_rounds: Annotated[int, Interval(ge=0, le=MAX_TALK_ROUNDS)] = 0
    window: Annotated[int | None, Interval(ge=0, le=MAX_WINDOW)] = None

    def __post_init__(self) -> None:
        longest = MAX_TEXT_LENGTH if self.is_text else MAX_LENGTH
        checks.whole("channel length", self.length, 1, longest)
        if isinstance(self.vocab, str):
            checks.one_of("channel vocab", self.vocab, ["text"])
        elif self.vocab is not None:
            checks.settle(self, vocab=checks.whole("channel vocab", self.vocab, 2, MAX_VOCAB))
        if self.vocab is not None:  # for symbols and text it is a probability
            checks.real("channel noise", self.noise, 0, 1)
        checks.fields(self, prefix="channel ")
        if self.cost and not self.gated:
            raise ValueError("channel cost needs gated=True, or no agent could avoid it")
        if self.width > MAX_WIDTH:
            raise ValueError(
                f"channel length times vocab is {self.width:,}, past the limit of {MAX_WIDTH:,}"
            )

    @property
    def is_text(self) -> bool:
        return isinstance(self.vocab, str)

    @property
    def symbols(self) -> int | None:
        """The values of one entry of a message: 256 for text, and None for reals."""
        return 256 if self.is_text else self.vocab

    @property
    def one_hot(self) -> int:
        """The columns of one symbol in an observation, or 0 if it holds plain numbers."""
        return self.vocab if isinstance(self.vocab, int) else 0

    @property
    def width(self) -> int:
        """Columns of one message in an observation: one-hot symbols, the reals or the bytes."""
        return self.length * (self.one_hot or 1)

    @property
    def bits(self) -> float:
        """What one message can carry without noise; infinite for reals."""
        return math.inf if self.symbols is None else self.length * math.log2(self.symbols)

    def ticks(self, steps: int) -> int:
        """The calls of `step` that this many world steps take, talk rounds included."""
        return steps * (self.talk_rounds + 1)

    def messages_in_time(self, steps: int) -> int:
        """How many of a sender's messages can arrive before the last of this many moves."""
        early_enough = max(self.ticks(steps) - 1 - self.delay, 0)
        return early_enough if self.window is None else min(early_enough, self.window)

    def why_unheard(self, steps: int) -> str | None:
        """Why no message can inform any of this many moves, if the settings rule that out."""
        if self.window == 0:
            return "with window 0, no message is delivered"
        if not self.messages_in_time(steps):
            return f"with delay {self.delay} and max_steps {steps}, no message arrives in time"
        if self.drop == 1:
            return "with drop 1, every message is lost"
        if self.one_hot and math.isclose(self.noise, 1 - 1 / self.vocab):
            return f"with noise {self.noise:g}, every symbol arrives as a uniform one"
        return None

    def inbox_values(self, n_agents: int, steps: int) -> float | None:
        """How many different things one agent can hear before the last of this many moves.

        A gate or a range makes "nothing came" one more value. Noise and loss add none, as no agent
        chooses them. Reals are not counted, and give None. Past a float's range it is infinite.
        """
        slots = (n_agents - 1) * self.messages_in_time(steps)
        if not slots or self.drop == 1:
            return 1
        if self.symbols is None:
            return None
        values = self.symbols**self.length + (self.gated or self.range is not None)
        return float(values**slots) if slots * math.log2(values) < 1000 else math.inf

    def messages_per_step(self, n_agents: int) -> int:
        return n_agents - 1 if self.targeted else 1

    def action_width(self, n_agents: int) -> int:
        """Columns that follow the move in an action."""
        return self.messages_per_step(n_agents) * (self.length + self.gated)

    def inbox_width(self, n_agents: int) -> int:
        """Columns that end an observation: a flag and a message for each teammate."""
        return (n_agents - 1) * (1 + self.width)

    def changed(self, fields: Mapping[str, Any]) -> "Channel":
        """A copy with these fields. A dict from `to_dict` replaces the whole channel."""
        own = dataclasses.asdict(self)
        checks.all_known("channel field", fields, own)
        is_whole = fields.keys() >= Channel().to_dict().keys()
        return Channel(**fields) if is_whole else Channel(**own | dict(fields))

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON data. `talk_rounds` and `window` are left out at their defaults."""
        fields = dataclasses.asdict(self)
        for name, default in (("talk_rounds", 0), ("window", None)):
            if fields[name] == default:  # older files lack these keys, and must compare equal
                del fields[name]
        return fields

    def __str__(self) -> str:
        kind = {None: "real-valued", "text": "text"}.get(self.vocab, f"vocabulary {self.vocab}")
        parts = [f"length {self.length}", kind]
        for field in dataclasses.fields(self)[2:]:
            if (value := getattr(self, field.name)) != field.default:
                parts.append(field.name if value is True else f"{field.name} {value:g}")
        return ", ".join(parts)


def as_channel(value: Any) -> Channel | None:
    """A whole channel: the fields that a dict leaves out take `Channel`'s defaults."""
    if value is None or isinstance(value, Channel):
        return value
    if not isinstance(value, Mapping):
        raise ValueError(f"channel must be a Channel, a dict of its fields or None, got {value!r}")
    return Channel().changed(value)
