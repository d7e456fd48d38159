"""A function's fingerprint, which identifies it in the cache of replies."""

import contextlib
import dis
import functools
import inspect
import os
from collections.abc import Iterator, Mapping
from itertools import pairwise
from types import CodeType
from typing import Any

_DEPTH = 5
_MUTATING_METHODS = ("append", "extend", "insert", "pop", "update", "setdefault")


def fingerprint(value: Any, depth: int = _DEPTH) -> Any:
    """JSON data: a function's code, and the constants and functions that it refers to.

    A counter or a log is not part of the model, and must not change the fingerprint. So numbers in
    lists and dicts are left out, as are the variables that the function changes.
    """
    if isinstance(value, str | bytes | int | float | os.PathLike | None):
        return repr(value)
    inner = functools.partial(fingerprint, depth=depth - 1)
    if not depth or inspect.ismodule(value) or inspect.isclass(value):
        return getattr(value, "__name__", type(value).__name__)
    if isinstance(value, tuple):
        return list(map(inner, value))
    if isinstance(value, list):
        return [each for each in value if isinstance(each, str)]
    if isinstance(value, Mapping):
        return {str(k): inner(v) for k, v in value.items() if not isinstance(v, int | list)}
    if isinstance(value, functools.partial):
        return [inner(value.func), inner(value.args), inner(tuple(value.keywords.items()))]
    if inspect.isfunction(value):
        return _of_function(value, {}, inner)
    method = value if inspect.ismethod(value) else getattr(value, "__call__", None)  # noqa: B004
    if depth == _DEPTH and inspect.ismethod(method) and inspect.isfunction(method.__func__):
        return _of_function(method.__func__, getattr(method.__self__, "__dict__", {}), inner)
    attributes = getattr(value, "__dict__", {})  # such as a loaded model's `name_or_path`
    named = {name: each for name, each in attributes.items() if isinstance(each, str | float)}
    return [type(value).__name__, inner(named)]


def _of_function(function: Any, attributes: Mapping[str, Any], inner: Any) -> Any:
    steps = [step for code in _codes(function.__code__) for step in dis.get_instructions(code)]
    assigned = {step.argval for step in steps if step.opname.startswith("STORE")}
    assigned |= {step.argval for step, then in pairwise(steps) if then.argval in _MUTATING_METHODS}
    loaded = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    known = {name: each for name, each in function.__globals__.items() if name in loaded}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # the cell is still empty
            known[name] = cell.cell_contents
    known |= attributes
    return [
        [[step.opname, _operand(step.argval)] for step in steps],
        inner((function.__defaults__, *(function.__kwdefaults__ or {}).items())),
        {name: inner(each) for name, each in known.items() if name not in assigned},
    ]


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


def _operand(value: Any) -> str:
    """Text that is the same in every process, unlike a code object's address or a set's order."""
    if isinstance(value, frozenset):
        return repr(sorted(map(repr, value)))
    return "" if isinstance(value, CodeType) else repr(value)
