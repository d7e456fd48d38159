"""Parsing a model's reply, in whatever format it comes."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

_THOUGHTS = re.compile(r"<(think|thinking)>.*?(</\1>|\Z)", re.DOTALL | re.IGNORECASE)
_FENCE = re.compile(r"```\w*")
_LABEL = re.compile(
    r"""(?:^[ \t>#-]* | (?<=[,;.|])[ ] | (?<=[ ])(?=[*_]*(?-i:M)) ) [*_]*
    (?:(?:my|final)[ ])? (?:(move|action|answer) | message(?:[ _]to[ _]agent[ _]?(\d{1,2}))?)
    [*_ ]*[:=][*_]*""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")
_QUOTES = ('""', "''", "“”", "``")


def fields(reply: str) -> dict[str, str]:
    """The parts labelled "move", "message" and "agent_<i>", and under "" what has no label.

    A reply may be labelled lines or a JSON object. Of two parts with one label, the last counts.
    """
    reply = _FENCE.sub("", _THOUGHTS.sub("", reply)).replace("\r\n", "\n").strip()
    if found := _json_fields(reply):
        return found
    labels = [(_key(*label.groups()), label) for label in _LABEL.finditer(reply)]
    # If a label starts some line, the same label within a line is part of a message.
    leading = {key for key, label in labels if _starts_a_line(label)}
    labels = [(key, label) for key, label in labels if key not in leading or _starts_a_line(label)]
    ends = [*(label.start() for _, label in labels), len(reply)]
    found = {"": reply[: ends[0]].strip()}
    for (key, label), end in zip(labels, ends[1:], strict=True):
        found[key] = reply[label.end() : end].strip()
    return found


def unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] + text[-1] in _QUOTES and text[0] not in text[1:-1]
    return text[1:-1] if is_quoted else text


def numbers(text: str) -> list[float]:
    return [float(each) for each in _NUMBER.findall(text.replace("−", "-"))]


def mentions(text: str, names: Sequence[str]) -> list[int]:
    """The indices of the names that occur as whole words, in the order in which they do."""
    patterns = [re.escape(name).replace("_", "[_ ]") for name in names]
    found = re.finditer("|".join(rf"\b({each})\b" for each in patterns), text, re.IGNORECASE)
    return [match.lastindex - 1 for match in found if match.lastindex]


def choice(text: str, names: Sequence[str]) -> int | None:
    """The index of the one name that `text` chooses. The text may also be just that index."""
    first_clause = re.split(r"[\n.,;:(]| because | since ", text.strip(), maxsplit=1)[0]
    named, named_first = set(mentions(text, names)), set(mentions(first_clause, names))
    if len(named) == 1:
        return named.pop()
    repeats_the_list = "one of" in first_clause or len(named) == len(names) > 2
    if len(named_first) == 1 and not repeats_the_list:
        return named_first.pop()
    index = re.fullmatch(r"\W*(\d{1,6})\W*", first_clause)
    return int(index[1]) if index and "-" not in index[0] and int(index[1]) < len(names) else None


def _key(move: str | None, seat: str | None) -> str:
    if move:
        return "move"
    return f"agent_{int(seat)}" if seat else "message"


def _starts_a_line(label: re.Match[str]) -> bool:
    return label.start() == 0 or label.string[label.start() - 1] == "\n"


def _json_fields(reply: str) -> dict[str, str]:
    found = {}
    with suppress(ValueError, RecursionError):
        for name, value in json.loads(reply[reply.index("{") : reply.rindex("}") + 1]).items():
            if label := _LABEL.fullmatch(f"{name}:"):
                found[_key(*label.groups())] = "" if value is None else str(value)
    return found
