"""The interface of a model, and the cache of its replies."""

import contextlib
import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias

from gridcomm.common import files
from gridcomm.language.fingerprint import fingerprint
from gridcomm.teams import ProviderError

Conversation: TypeAlias = list[dict[str, str]]


class Reply(NamedTuple):
    text: str
    tokens: int = 0
    cut_short: bool = False
    """Whether it ended at the model's limit on tokens."""
    cached: bool = False


class Model(Protocol):
    identity: Any
    """JSON data that differs whenever the replies would. Only its hash is stored."""

    def reply(self, conversation: Conversation, reply_length: int) -> Reply:
        """`reply_length` is the expected characters. A failure is a ProviderError."""

    def interrupt(self) -> None:
        """Give up the calls that are under way, if that is possible."""


class FunctionModel:
    def __init__(self, function: Callable[[Conversation], str], name: str | None) -> None:
        self.function, self.identity = function, name or fingerprint(function)

    def reply(self, conversation: Conversation, reply_length: int) -> Reply:
        try:
            text = self.function([dict(message) for message in conversation])
        except Exception as error:
            raise ProviderError(f"the model raised {type(error).__name__}: {error}") from error
        if not isinstance(text, str):
            raise ProviderError(f"a model must return a string, got {text!r:.80}")
        return Reply(text)

    def interrupt(self) -> None:
        pass


def cached_reply(
    model: Model, conversation: Conversation, reply_length: int, draw: str, cache: Path | None
) -> Reply:
    """`draw` identifies one seat's episode, so that no two episodes share a sample."""
    if cache is None:
        return model.reply(conversation, reply_length)
    content = json.dumps([model.identity, conversation, reply_length, draw], sort_keys=True)
    key = hashlib.sha256(content.encode()).hexdigest()
    path = cache / key[:2] / f"{key[2:]}.json"
    with contextlib.suppress(ValueError):  # a missing or damaged entry is asked for again
        match files.read_json(path):
            case {"text": str(text), "cut_short": bool(cut_short)}:
                return Reply(text, 0, cut_short, cached=True)
    reply = model.reply(conversation, reply_length)
    path.parent.mkdir(parents=True, exist_ok=True)
    files.write_json(path, {"text": reply.text, "cut_short": reply.cut_short})
    return reply
