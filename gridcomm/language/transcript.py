"""Each episode's prompts, replies, messages and outcome, as a page or as JSON Lines."""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from gridcomm.common import manifest
from gridcomm.language.models import Conversation
from gridcomm.language.team import Exchange


class Episode(NamedTuple):
    number: int
    label: str | None
    success: bool | None
    mean_return: float
    seats: list[tuple[str, list[Exchange]]]


@dataclass(frozen=True)
class Transcript:
    """What a language team read and wrote. A model's text is escaped in both formats."""

    title: str
    summary: str
    groups: Mapping[str, Sequence[Episode]] = field(repr=False)

    @staticmethod
    def check(path: str | os.PathLike[str]) -> None:
        """Refuse a path that cannot be written, or that holds a file of the user's."""
        path = Path(path)
        if path.suffix.lower() not in (".html", ".jsonl"):
            raise ValueError(f"a transcript's name ends in .html or .jsonl, got {path}")
        manifest.check(path.parent, [path.name])

    def episodes(self) -> Iterator[dict[str, Any]]:
        """Each episode as JSON data. A call's `prompt` has only the messages that are new."""
        for condition, episodes in self.groups.items():
            for episode in episodes:
                yield {
                    "format": 1,
                    "condition": condition,
                    "episode": episode.number,
                    "success": episode.success,
                    "return": episode.mean_return,
                    "seats": [{"agent": name, "calls": _calls(its)} for name, its in episode.seats],
                }

    def to_html(self) -> str:
        loader = jinja2.PackageLoader("gridcomm.language", "templates")
        pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
        groups: dict[str, list[Any]] = {}
        for episode in self.episodes():
            groups.setdefault(episode["condition"], []).append(episode)
        return pages.get_template("transcript.html").render(transcript=self, groups=groups)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one .html page, or .jsonl with a line for each episode."""
        self.check(path := Path(path))
        if path.suffix.lower() == ".html":
            content = self.to_html()
        else:
            content = "".join(f"{json.dumps(episode)}\n" for episode in self.episodes())
        manifest.write(path.parent, {path.name: content.encode(errors="replace")})


def _calls(exchanges: Sequence[Exchange]) -> list[dict[str, Any]]:
    calls = []
    before: Conversation = []
    for sent, reply, action in exchanges:
        continues = before and sent[: len(before)] == before
        prompt = sent[len(before) + 1 :] if continues else sent
        calls.append({"prompt": prompt, "reply": reply.text, "action": action})
        before = sent
    return calls
