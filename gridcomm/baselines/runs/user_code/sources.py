"""The source files of a user's modules: which ones a run depends on, and their checksums."""

import ast
import hashlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from gridcomm.common import files, importing


class Source(files.Document):
    """A module's file, as it was when training began."""

    module: str
    folder: str
    """The entry of `sys.path` that it came from."""
    file: str
    """Its path from that folder."""
    sha256: str
    lazy: bool = False
    """Whether it had not been imported yet, because its import is inside a function."""

    @classmethod
    def of(cls, module: str, path: Path) -> Self:
        folder, lazy = importing.root_of(module, path), module not in sys.modules
        file = path.relative_to(folder).as_posix()
        return cls(module=module, folder=str(folder), file=file, sha256=digest(path), lazy=lazy)

    def matches(self, path: Path) -> bool:
        return path.is_file() and digest(path) == self.sha256

    def is_installed(self) -> bool:
        return _is_library(self.module, Path(self.folder))

    def has_private_name(self) -> bool:
        return self.module.startswith(importing.PRIVATE_PREFIX)

    def candidates(self, run: Path) -> list[Path]:
        """Where the file may be: on Python's path, where it was in training, or beside the run."""
        usual = [] if self.has_private_name() else [*sys.path, "."]
        folders = [*usual, self.folder, str(run), "."]
        return [Path(folder, self.file).absolute() for folder in folders]


Code = Sequence[Source]

IMPORTED_COPIES: dict[str, Code] = {}
"""The sources of each run's copy that has been imported, by the name of its private package."""
RECEIVED: dict[str, Source] = {}
"""The modules that were sent to this worker, as they are on the sender's machine."""


def sources_of(named: Iterable[str], used: Iterable[str] = ()) -> tuple[Source, ...]:
    """These modules and all that they import. An installed one counts only if it is `named`."""
    named, seen = list(named), set()
    found: list[Source] = []
    waiting = [(name, loaded_file(name)) for name in (*named, *used)]
    while waiting:
        name, path = waiting.pop()
        if name in seen or path is None:
            continue
        seen.add(name)
        if originals := IMPORTED_COPIES.get(name.partition(".")[0]):
            found += originals
        elif not _is_library(name, path):
            found.append(RECEIVED.get(name) or Source.of(name, path))
            folder = importing.root_of(name, path)
            waiting += [(each, _file_of(each, folder)) for each in _imports(name, path)]
        elif name in named:
            found.append(Source.of(name, path))
    return tuple(sorted(set(found), key=lambda source: source.module))


def loaded_file(module: str) -> Path | None:
    """An imported module's file. It is None for gridcomm's own, a script and a notebook."""
    file = getattr(sys.modules.get(module), "__file__", None)
    top = module.partition(".")[0]
    if not file or top in ("gridcomm", "__main__", "__mp_main__"):
        return None
    return Path(file).absolute() if top in IMPORTED_COPIES or Path(file).is_file() else None


def import_sources(paths: Mapping[Source, Path]) -> None:
    """Import each module from its file. They may import each other, so all folders are searched."""
    folders = {source: path.parents[source.file.count("/")] for source, path in paths.items()}
    with ExitStack() as stack:
        for folder in dict.fromkeys(folders.values()):
            stack.enter_context(importing.searching(folder))
        for source in (source for source in paths if not source.lazy):
            if source.has_private_name():
                importing.import_as(source.module, paths[source])
            else:
                importing.import_module(source.module, folders[source])


def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()


def _file_of(module: str, folder: Path) -> Path | None:
    if module in sys.modules:
        return loaded_file(module)
    stem = folder.joinpath(*module.split("."))
    candidates = [stem / "__init__.py", Path(f"{stem}.py")]
    return next(filter(Path.is_file, candidates), None)


def _imports(module: str, path: Path) -> Iterator[str]:
    """The module's package, and every name in its import statements that could be a module."""
    parent = module.rpartition(".")[0]
    package = module if path.stem == "__init__" else parent
    if parent:
        yield parent
    try:
        tree = ast.parse(path.read_bytes() if path.suffix.lower() == ".py" else "")
    except SyntaxError:  # a half-written module that has not been imported
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package and package.split(".")):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{alias.name}" for alias in node.names))


def _is_library(module: str, path: Path) -> bool:
    in_stdlib = module.partition(".")[0] in sys.stdlib_module_names
    return importing.is_installed(path) or (in_stdlib and path.is_relative_to(sys.base_prefix))
