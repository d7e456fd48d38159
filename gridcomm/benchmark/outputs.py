"""Telling the files that the benchmark wrote from a user's own."""

import re
from pathlib import Path

RESULT_KIND = "gridcomm-result"
BOARD_PAGE, BOARD_TABLE = "index.html", "scores.csv"
BOARD_MARK = '<meta name="generator" content="gridcomm bench board">'


def is_result(path: Path) -> bool:
    return bool(re.match(rf'\ufeff?\s*{{\s*"kind"\s*:\s*"{RESULT_KIND}"', _opening(path)))


def is_part_of_a_board(path: Path) -> bool:
    if path.name not in (BOARD_PAGE, BOARD_TABLE):
        return False
    return BOARD_MARK in _opening(path.with_name(BOARD_PAGE))


def _opening(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(256)
