"""Checks on values that users give. Each returns a plain Python value or raises ValueError.

A constraint is an annotation, such as `Annotated[int, Interval(ge=2, le=64)]`, and pydantic
enforces it. The first check imports pydantic, so no check may run during `import gridcomm`.
"""

import dataclasses
import difflib
import functools
import math
from collections.abc import Callable, Collection, Iterable
from numbers import Integral, Real
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import numpy as np
from annotated_types import Interval


def fields(frozen: Any, prefix: str = "") -> None:
    """Check a frozen dataclass against its annotations, from its `__post_init__`."""
    for name, annotation in _annotations(frozen.__class__).items():
        settle(frozen, **{name: validate(prefix + name, getattr(frozen, name), annotation)})


def validate(name: str, value: Any, annotation: Any) -> Any:
    """Check one value. Types are strict, but numpy's scalars count, and so does 1e3 for 1000."""
    if get_origin(annotation) is Literal:
        return one_of(name, value, get_args(annotation))
    plain = value.item() if isinstance(value, np.generic) else value
    try:
        return _validator(annotation)(ints_as_annotated(annotation, plain))
    except ValueError as error:  # pydantic's own message takes four lines
        wanted = _in_words(annotation) or f"valid ({error.errors()[0]['msg']})"  # type: ignore[attr-defined]
        raise ValueError(f"{name} must be {wanted}, got {value!r}") from None


def whole(name: str, value: Any, low: int, high: int | None = None) -> int:
    return validate(name, value, Annotated[int, Interval(ge=low, le=high)])


def real(name: str, value: Any, low: float, high: float) -> float:
    return validate(name, value, Annotated[float, Interval(ge=low, le=high)])


def flag(name: str, value: Any) -> bool:
    return validate(name, value, bool)


def int_if_whole(value: Any) -> Any:
    """An int for any number with no fraction, such as 1e3. Anything else is returned as it is."""
    number: Any = value
    if isinstance(value, bool) or not isinstance(value, Real):
        return value
    is_whole = isinstance(value, Integral) or (math.isfinite(number) and number == int(number))
    return int(number) if is_whole else value


def ints_as_annotated(annotation: Any, value: Any) -> Any:
    """`int_if_whole` for a value, or a list's or dict's values, if `annotation` asks for ints."""
    if get_origin(annotation) is dict and get_args(annotation) and isinstance(value, dict):
        of_items = get_args(annotation)[1]
        return {key: ints_as_annotated(of_items, item) for key, item in value.items()}
    if not _mentions_int(annotation):
        return value
    return list(map(int_if_whole, value)) if isinstance(value, list) else int_if_whole(value)


def one_of(what: str, value: Any, known: Collection[Any]) -> Any:
    """Refuse a name that is not `known`, naming the nearest one."""
    if value in list(known):
        return value
    names = [str(name) for name in known]
    nearest = difflib.get_close_matches(str(value), names, n=1, cutoff=0.5)
    hint = f"; did you mean {nearest[0]!r}?" if nearest else "."
    raise ValueError(f"unknown {what} {value!r}{hint} Known: {', '.join(names)}")


def all_known(what: str, values: Iterable[Any], known: Collection[str]) -> None:
    for value in values:
        one_of(what, value, known)


def settle(frozen: object, **checked: Any) -> None:
    """Store checked values on a frozen dataclass, from its `__post_init__`."""
    for name, value in checked.items():
        object.__setattr__(frozen, name, value)


def _mentions_int(annotation: Any) -> bool:
    return annotation in (int, "int") or any(map(_mentions_int, get_args(annotation)))


@functools.cache
def _annotations(cls: Any) -> dict[str, Any]:
    hints = get_type_hints(cls, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls)}


@functools.lru_cache(maxsize=256)
def _validator(annotation: Any) -> Callable[[Any], Any]:
    import pydantic

    return pydantic.TypeAdapter(annotation, config={"strict": True}).validate_python


def _in_words(annotation: Any) -> str | None:
    match get_args(annotation):
        case (kind, Interval(ge=low, le=high, gt=None, lt=None)) if low is not None:
            span = f"from {low:,} up" if high is None else f"from {low:,} to {high:,}"
            return f"{'a whole number' if _mentions_int(kind) else 'a number'} {span}"
    return "true or false" if annotation is bool else None
