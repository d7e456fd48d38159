"""Each episode's prompts, replies, messages and outcome, as a page or as JSON Lines."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2

from gridcomm.common import manifest

_FORMAT = 1


@dataclass(frozen=True)
class Transcript:
    """What a language team read and wrote. A model's text is escaped in both formats."""

    title: str
    summary: str
    groups: Mapping[str, Sequence[dict[str, Any]]] = field(repr=False)
    """Each condition's episodes, as JSON data."""

    @staticmethod
    def check(path: str | os.PathLike[str]) -> None:
        """Refuse a path that cannot be written, or that holds a file of the user's."""
        path = Path(path)
        if path.suffix.lower() not in (".html", ".jsonl"):
            raise ValueError(f"a transcript's name ends in .html or .jsonl, got {path}")
        manifest.check(path.parent, [path.name])

    def to_html(self) -> str:
        loader = jinja2.PackageLoader("gridcomm.language", "templates")
        pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True)
        return pages.get_template("transcript.html").render(transcript=self, groups=self.groups)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one .html page, or .jsonl with a line for each episode."""
        self.check(path := Path(path))
        if path.suffix.lower() == ".html":
            content = self.to_html()
        else:
            content = "".join(
                json.dumps({"format": _FORMAT, "condition": condition, **episode}) + "\n"
                for condition, episodes in self.groups.items()
                for episode in episodes
            )
        manifest.write(path.parent, {path.name: content.encode(errors="replace")})
