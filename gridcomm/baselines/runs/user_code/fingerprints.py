"""Checksums of classes and functions that have no source file, such as those of a notebook.

A stored run is reused only while these are unchanged. A pickle would not do, since it changes with
line numbers, comments and the state of objects.
"""

import functools
import hashlib
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from torch import Tensor

from gridcomm.baselines.runs.user_code.copies import public_name
from gridcomm.baselines.runs.user_code.sources import digest, loaded_file
from gridcomm.common import importing

_CONSTANTS = (bool, int, float, complex, str, bytes, type(None), np.generic)


class Definition:
    """The bytecode and constants of some classes and functions, and of all that they use.

    Anything from a module with a source file is only named, since `sources` checks that file.
    """

    def __init__(self, parts: Iterable[Any]) -> None:
        self.modules: set[str] = set()
        """The modules that they come from or use."""
        self._seen: dict[int, Any] = {}
        self._parts = [part for part in parts if part is not None]
        self._words = [word for part in self._parts for word in self._describe(part)]

    def fingerprint(self, name: str) -> dict[str, str]:
        """It is empty for gridcomm's own classes. The key names Python's version of bytecode."""
        words = self._words + [word for part in self._parts for word in _installed_package(part)]
        checksum = hashlib.sha256(repr(words).encode()).hexdigest()
        return {f"{name}/{sys.implementation.cache_tag}": checksum} if words else {}

    def _describe(self, thing: Any) -> Iterator[str]:
        if isinstance(thing, _CONSTANTS):
            yield repr(thing)
        elif isinstance(thing, frozenset | set):
            yield from sorted(repr(each) for each in thing if isinstance(each, _CONSTANTS))
        elif isinstance(thing, np.ndarray | Tensor):
            yield hashlib.sha256(repr(thing.tolist()).encode()).hexdigest()
        elif isinstance(thing, ModuleType):
            self.modules.add(thing.__name__)
        elif id(thing) not in self._seen:
            self._seen[id(thing)] = thing  # holding it keeps its id from being reused
            for part in self._parts_of(thing):
                yield from self._describe(part)

    def _parts_of(self, thing: Any) -> Iterable[Any]:
        if isinstance(thing, tuple):
            return thing
        if isinstance(thing, dict):
            return thing.items()
        if isinstance(thing, functools.partial):
            return thing.func, thing.args, thing.keywords
        if isinstance(thing, CodeType):
            return thing.co_code, thing.co_names, thing.co_consts
        if isinstance(thing, property):
            return [thing.fget]
        if not isinstance(thing, type | FunctionType):
            # An object's state, such as a list of losses, changes in use, so only its code counts.
            is_method = isinstance(thing, staticmethod | classmethod)
            is_kernel = hasattr(thing, "py_func")  # compiled by numba
            return [thing.__wrapped__ if is_method or is_kernel else type(thing)]
        module = str(thing.__module__)
        if module.partition(".")[0] in ("gridcomm", *sys.stdlib_module_names):
            return ()
        self.modules.add(module)
        if loaded_file(module):
            return public_name(module), thing.__qualname__, *_captured_values(thing)
        if isinstance(thing, type):
            return *thing.__bases__, *filter(_is_user_attribute, sorted(vars(thing).items()))
        used = {name: thing.__globals__.get(name) for name in _names(thing.__code__)}
        used = {name: value for name, value in used.items() if value is not None}
        return thing.__code__, used, *_captured_values(thing)


def _is_user_attribute(attribute: tuple[str, Any]) -> bool:
    name, value = attribute
    return isinstance(value, FunctionType) or not name.startswith("__")


def _captured_values(function: Any) -> tuple[Any, ...]:
    """A function's default arguments and its closure."""
    if not isinstance(function, FunctionType):
        return ()
    cells = tuple(cell.cell_contents for cell in function.__closure__ or ())
    return function.__defaults__, function.__kwdefaults__, cells


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _installed_package(part: Any) -> list[str]:
    """An installed agent or task may be reinstalled with changes in any of its package's files."""
    file = loaded_file(str(getattr(part, "__module__", "")).partition(".")[0])
    if not (file and importing.is_installed(file)):
        return []
    paths: Iterable[Path] = file.parent.rglob("*.py") if file.stem == "__init__" else [file]
    return sorted(map(digest, paths))
