"""The code blocks of the README and the manual."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

from scripts.update_docs import ROOT, all_pages

PAGES = {str(page.relative_to(ROOT)): page for page in all_pages()}

_BLOCK = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    line: int
    code: str
    runs: bool


def blocks(page: Path, *languages: str) -> list[Block]:
    """A block is excused from running by `<!-- not run: reason -->` on the line before it."""
    text = page.read_text(encoding="utf-8")
    found = []
    for match in _BLOCK.finditer(text):
        if match[2] in languages:
            before = text[: match.start()]
            excused = re.search(r"<!-- not run: .+ -->\s*\Z", before)
            found.append(Block(before.count("\n") + 2, textwrap.dedent(match[3]), not excused))
    return found
