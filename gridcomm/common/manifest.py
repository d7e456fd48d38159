"""The record of what gridcomm wrote in an output folder, so that a user's edits are never lost."""

import codecs
import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from gridcomm.common import files

MANIFEST_FILE = ".gridcomm-manifest.json"
EARLIER_FOLDER = "earlier"

_FORMAT = 1


class _Manifest(files.Document):
    format: int
    sha256: dict[str, str]
    """Each file's checksum, by its path from the folder."""


def check(folder: Path, names: Iterable[str], *, older: bool = False) -> None:
    """Refuse to replace a file that gridcomm did not write, or that was edited since.

    Args:
        folder: The output folder, which need not exist yet.
        names: The files to be written, by their paths from `folder`.
        older: The folder holds output of version 0.2.0, which kept no manifest. Edits to those
            files cannot be detected, so `write` keeps copies of them in `earlier/`.
    """
    files.check_writable(folder)
    names, recorded = list(names), _read(folder)
    if unrecorded := _unrecorded_files(folder, names, older):
        names = [name for name in names if name not in unrecorded]
        names += [f"{EARLIER_FOLDER}/{name}" for name in unrecorded]
    changed = [
        str(folder / name)
        for name in names
        if os.path.lexists(folder / name) and not _is_intact(folder / name, recorded.get(name))
    ]
    if changed:
        raise ValueError(
            f"{', '.join(changed)} was not written by gridcomm, or was edited since: move it away, "
            "or choose another directory"
        )


def write(folder: Path, contents: Mapping[str, bytes], *, older: bool = False) -> list[Path]:
    """Write all of the files or none, and record them. It refuses what `check` does."""
    check(folder, contents, older=older)
    recorded = _read(folder) | {name: _digest(content) for name, content in contents.items()}
    everything = {folder / name: content for name, content in contents.items()}
    for name in _unrecorded_files(folder, contents, older):
        everything[folder / EARLIER_FOLDER / name] = (folder / name).read_bytes()
    manifest = _Manifest(format=_FORMAT, sha256=recorded).model_dump_json(indent=1) + "\n"
    files.write_all(everything | {folder / MANIFEST_FILE: manifest.encode()})
    return [folder / name for name in contents]


def unedited(folder: Path) -> list[str]:
    """The recorded files that are still as gridcomm wrote them."""
    inside = folder.resolve()
    return [
        name
        for name, digest in _read(folder).items()
        if (folder / name).resolve().is_relative_to(inside) and _is_intact(folder / name, digest)
    ]


def _read(folder: Path) -> dict[str, str]:
    path = folder / MANIFEST_FILE
    if not os.path.lexists(path):
        return {}
    try:
        stored = files.read_versioned(path, _FORMAT)
        return files.validate(_Manifest, stored, path).sha256
    except ValueError as error:
        raise ValueError(f"{error}. Delete that file, or choose another directory") from None


def _unrecorded_files(folder: Path, names: Iterable[str], older: bool) -> list[str]:
    if not older or os.path.lexists(folder / MANIFEST_FILE):
        return []
    return [name for name in names if _is_plain_file(folder / name)]


def _is_intact(path: Path, digest: str | None) -> bool:
    return digest is not None and _is_plain_file(path) and _digest(path.read_bytes()) == digest


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _digest(content: bytes) -> str:
    """Git and editors may change line endings or add a byte-order mark, which is no edit."""
    return hashlib.sha256(content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")).hexdigest()
