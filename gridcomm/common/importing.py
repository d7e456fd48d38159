"""Finding an object by name: "module:attribute", or "path/to/file.py:attribute".

A user's folder joins `sys.path` so that the user's modules find each other, also in worker
processes. It is hidden from libraries, which try to import optional packages and must not run a
stray file of such a name.
"""

import hashlib
import importlib
import importlib.machinery
import importlib.util
import operator
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

PRIVATE_PREFIX = "_file_"
"""Starts the module name of a file that cannot use its own, such as random.py or a.v2.py."""

_REFERENCE = re.compile(
    r"(?:(?P<file>.+\.py)|(?P<module>[^:/\\]+)):(?P<attribute>[\w.]+)", re.IGNORECASE
)

_folders: set[Path] = set()
"""The folders that a user's modules were loaded from."""
_named: set[str] = set()
"""The top-level modules that the user has named."""


class _UserFolderFinder(importlib.machinery.FileFinder):
    """Finds a module only if the user named it, or if the user's own code imports it."""

    def __init__(self, folder: str) -> None:
        machinery = importlib.machinery
        super().__init__(
            folder,
            (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
            (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
        )

    def find_spec(self, fullname: str, target: Any = None) -> importlib.machinery.ModuleSpec | None:
        spec = super().find_spec(fullname, target)
        is_asked_for = "." in fullname or fullname in _named
        return spec if spec and (is_asked_for or _is_user_code(sys._getframe(1))) else None


def is_reference(name: str) -> bool:
    """Whether `name` has one of the two forms that `resolve` reads."""
    return _REFERENCE.fullmatch(name) is not None


def is_installed(file: Path) -> bool:
    """Whether it belongs to an installed package, in any of the folders that hold those."""
    return not {"site-packages", "dist-packages"}.isdisjoint(file.parts)


def root_of(module: str, file: Path) -> Path:
    """The entry of `sys.path` from which `file` is imported as `module`."""
    depth = module.count(".") + (file.stem == "__init__")
    return file.parents[min(depth, len(file.parents) - 1)]


def resolve(name: str) -> Any:
    """The object that `name` stands for. A file runs once, as a module does."""
    parts = _REFERENCE.fullmatch(name)
    if not parts:
        raise ValueError(f"{name!r} must read module:name or path/to/file.py:name")
    file = parts["file"]
    module = _import_file(_existing(file)) if file else import_module(parts["module"])
    try:
        return operator.attrgetter(parts["attribute"])(module)
    except AttributeError:
        raise ValueError(f"{file or parts['module']} defines no {parts['attribute']!r}") from None


def module_name(reference: str) -> str:
    """The name under which `resolve` imports the module or file of `reference`."""
    where = reference.rpartition(":")[0]
    return _import_file(_existing(where)).__name__ if where.lower().endswith(".py") else where


def import_module(name: str, folder: Path | None = None) -> ModuleType:
    """Import a module that the user named: from Python's path, or else the current directory.

    A `folder` is searched before them.
    """
    top = name.partition(".")[0]
    _named.add(top)
    if folder is None and top not in sys.modules:
        importlib.invalidate_caches()
        here, spec = [str(Path.cwd())], importlib.util.find_spec(top)
        # The current directory wins over the folder of a file that was loaded earlier.
        is_on_the_path = spec and _path_entry(_folder_of(top)) not in sys.path
        if not is_on_the_path and importlib.machinery.PathFinder.find_spec(top, here):
            folder = Path.cwd()
    if folder is None:
        return importlib.import_module(name)
    with searching(folder):
        return importlib.import_module(name)


def import_as(name: str, path: Path) -> ModuleType:
    """Import a file under another name than its own."""
    if name not in sys.modules:
        loader = importlib.machinery.SourceFileLoader(name, str(path))
        spec: Any = importlib.util.spec_from_file_location(name, path, loader=loader)
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


@contextmanager
def searching(folder: Path) -> Iterator[None]:
    """Search `folder` first while a file loads, and afterwards behind the installed packages."""
    entry = str(folder) if str(folder) in sys.path else _path_entry(folder)
    importlib.invalidate_caches()
    if entry not in sys.path:
        sys.path_importer_cache[entry] = _UserFolderFinder(str(folder))
        sys.path.append(entry)
    # A late import, inside a function, should find the folder that was asked for last.
    sys.path.sort(key=lambda each: (_is_user_entry(each), _is_user_entry(each) and each != entry))
    _folders.add(folder)
    sys.path.insert(0, entry)
    try:
        yield
    finally:
        sys.path.remove(entry)


@contextmanager
def hiding_user_folders() -> Iterator[None]:
    """Start a process inside this. It copies `sys.path`, but not the finders that guard it."""
    with ExitStack() as undo:
        hidden = list(filter(_is_user_entry, sys.path))
        undo.callback(sys.path.extend, hidden)
        sys.path[:] = [entry for entry in sys.path if entry not in hidden]
        if "PYTHONSAFEPATH" not in os.environ:
            undo.callback(os.environ.pop, "PYTHONSAFEPATH")
            os.environ["PYTHONSAFEPATH"] = "1"
        yield


def _path_entry(folder: Path | None) -> str:
    """Two trailing slashes tell our entry of `sys.path` from the user's own for that folder."""
    return f"{folder}{os.sep}{os.sep}"


def _is_user_entry(entry: str) -> bool:
    return isinstance(sys.path_importer_cache.get(entry), _UserFolderFinder)


def _is_user_code(frame: FrameType | None) -> bool:
    """Walk up the stack, to see whether a user's module or a library is asking for an import."""
    while frame:
        name, file = str(frame.f_globals.get("__name__")), frame.f_globals.get("__file__")
        is_gridcomms = name.partition(".")[0] == "gridcomm"  # a checkout may be a user's folder
        if file and not is_gridcomms and root_of(name, Path(file)) in _folders:
            return True
        if frame.f_code.co_name == "<module>":
            return False
        frame = frame.f_back
    return False


def _existing(file: str) -> Path:
    for spelling in (file, file.replace("\\", "/")):
        if (path := Path(spelling).expanduser()).is_file():
            return path.resolve()
    raise ValueError(f"there is no file {file}")


def _import_file(path: Path) -> ModuleType:
    """Import under the file's own name if that is free, so that other processes can unpickle it."""
    root = path.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    parts = path.relative_to(root).with_suffix("").parts
    _forget_clashing_modules(root, path)
    _forget_clashing_modules(path.parent, path)
    with searching(Path.cwd()), searching(path.parent), searching(root):
        _named.add(parts[0])
        if path.suffix == ".py" and "." not in "".join(parts) and _folder_of(parts[0]) == root:
            return importlib.import_module(".".join(parts).removesuffix(".__init__"))
        return import_as(PRIVATE_PREFIX + hashlib.sha256(bytes(path)).hexdigest()[:16], path)


def _forget_clashing_modules(folder: Path, file: Path) -> None:
    """Two teams' folders may each have a model.py, and the second must not get the first's."""
    siblings = {entry.stem for entry in folder.iterdir() if entry.is_dir() or entry.suffix == ".py"}
    if folder == file.parent:
        siblings.discard(file.stem)  # the file itself can take a private name instead
    for name in (siblings - {"gridcomm"}) & set(sys.modules):
        if _folder_of(name) in _folders - {folder}:
            for loaded in [key for key in sys.modules if key.partition(".")[0] == name]:
                del sys.modules[loaded]


def _folder_of(name: str) -> Path | None:
    """The folder from which `import name` takes a top-level module or package."""
    module = sys.modules.get(name)
    spec = getattr(module, "__spec__", None) if module else importlib.util.find_spec(name)
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations))).resolve().parent
    if spec and spec.has_location and spec.origin:
        return Path(spec.origin).resolve().parent
    return None
