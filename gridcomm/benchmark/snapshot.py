"""What an entry's hash covers.

It covers every file in the entry's folder, except names that start with a dot, `__pycache__`,
results and boards. A folder may hold 10,000 files and 1 GiB, and no symbolic links.

Seats run in a copy of exactly the files that were hashed. So nothing that the hash leaves out can
play, and neither an edit in mid-run nor a file that a team writes changes what was scored.
"""

import hashlib
import json
import lzma
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from gridcomm.common import files

MAX_FILES = 10_000
MAX_BYTES = 1024 * files.MEBIBYTE
RESULT_KIND = "gridcomm-result"
BOARD_PAGE, BOARD_TABLE = "index.html", "scores.csv"
BOARD_MARK = '<meta name="generator" content="gridcomm bench board">'

_RESULT = rf'\s*{{\s*"kind"\s*:\s*"{RESULT_KIND}"'
_TABLE = '"entry","authors","link","training_steps","aids","task","training_seed","score",'


@dataclass(frozen=True)
class Snapshot:
    original: Path
    copy: Path
    hashes: dict[str, str]
    """Each file's SHA-256, by its path within the folder."""


@contextmanager
def snapshot(folder: Path) -> Iterator[Snapshot]:
    covered = _covered(folder)
    with tempfile.TemporaryDirectory(prefix="gridcomm-", ignore_cleanup_errors=True) as scratch:
        copy = Path(scratch).resolve()
        hashes = {}
        for name, path in covered.items():
            content = path.read_bytes()
            hashes[name] = content_hash(content)
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(content)
            (copy / name).chmod(path.stat().st_mode)
        yield Snapshot(folder, copy, hashes)


def hash_of(data: object) -> str:
    """The SHA-256 of JSON data, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


def changes(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    """Name the first files that differ; empty if none does."""
    found = []
    for name in sorted({*before, *after}):
        if before.get(name) != after.get(name):
            how = "added" if name not in before else "edited" if name in after else "removed"
            found.append(f"{name!r} was {how}")
    return ", ".join(found[:5]) + (f" and {len(found) - 5} more" if len(found) > 5 else "")


def is_result(path: Path) -> bool:
    return bool(re.match(_RESULT, first_lines(path)))


def is_table(path: Path) -> bool:
    return first_lines(path).startswith(_TABLE)


def is_part_of_a_board(path: Path) -> bool:
    if path.name == BOARD_TABLE:
        return is_table(path) and is_part_of_a_board(path.with_name(BOARD_PAGE))
    return path.name == BOARD_PAGE and BOARD_MARK in first_lines(path)


def first_lines(path: Path) -> str:
    """The start of a file's text, which is enough to tell what wrote it."""
    if path.is_file():
        with suppress(lzma.LZMAError, EOFError):
            return files.read_start(path, 2048).decode("utf-8-sig", errors="replace")
    return ""


def _covered(folder: Path) -> dict[str, Path]:
    covered, size = {}, 0
    for path in _walk(folder):
        covered[path.relative_to(folder).as_posix()] = path
        size += path.stat().st_size
        if len(covered) > MAX_FILES or size > MAX_BYTES:
            raise ValueError(
                f"{folder} is past the limit of {MAX_FILES:,} files and "
                f"{MAX_BYTES // files.MEBIBYTE:,} MiB for a submission"
            )
    return covered


def _walk(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "__pycache__":
            continue
        if path.is_symlink() or not (path.is_dir() or path.is_file()):
            raise ValueError(f"{path} is a link or a special file: a submission holds plain files")
        if path.is_dir():
            yield from _walk(path)
        elif not (is_result(path) or is_part_of_a_board(path)):
            yield path


def content_hash(content: bytes) -> str:
    """Text hashes alike with CRLF or a byte-order mark, as a Windows checkout may have them."""
    if b"\0" not in content:  # git's own rule for what is text
        content = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest()
