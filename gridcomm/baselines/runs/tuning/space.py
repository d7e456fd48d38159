"""Which settings a search changes, and over what range."""

import math
import re
import typing
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, Literal, TypeAlias

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from pydantic.fields import FieldInfo

from gridcomm.baselines.algorithms.recipe import Recipe, dotted
from gridcomm.common import checks

Range: TypeAlias = tuple[float, float] | list[Any] | None
"""The two ends, a list of choices, or None for the setting's usual range."""
Space: TypeAlias = dict[str, BaseDistribution]

_USUAL = ("learning_rate", "gamma", "gae_lambda", "entropy_weight", "value_weight", "temperature")
_ENDS = {"gamma": (0.8, 0.999), "gae_lambda": (0.5, 1.0)}
# The others range from a fraction of the recipe's value to a multiple of it.
_FACTORS = {"learning_rate": (1 / 30, 10), "entropy_weight": (1 / 10, 5)}
_OTHER_FACTORS = (1 / 4, 4)
# The learning rate matters most, so the first trials change nothing else.
_FIRST_RATES = (1 / 10, 1 / 3, 3)


def space_of(recipes: Sequence[Recipe], search: Mapping[str, Range] | None) -> Space:
    """The ranges by dotted key. By default, the usual settings and a user's policy's options."""
    recipe, fields = recipes[0], _fields(recipes[0])
    idle = set(fields).intersection(*(each.idle_settings() for each in recipes))
    space = {}
    if search:
        for name, wanted in search.items():
            key = _full_key(name, fields)
            if key in idle and len(search) == 1:
                raise ValueError(f"{key} would have no effect: {recipe.idle_settings()[key]}")
            if not (found := _distribution(key, fields[key], attrgetter(key)(recipe), wanted)):
                raise ValueError(f"{name} has no usual range: give one, as in {name}=0.01..1")
            space[key] = found
        return space
    own = _own_options(recipe)
    for key, field in fields.items():
        is_wanted = (_name(key) in _USUAL or key in own) and key not in idle
        if is_wanted and (found := _distribution(key, field, attrgetter(key)(recipe), None)):
            space[key] = found
    return space


def first_trials(recipe: Recipe, space: Space) -> list[dict[str, Any]]:
    """The recipe as it is, and then with other learning rates."""
    written = dict(dotted(recipe.model_dump()))  # "auto" stays, since it depends on the task
    given = {key: written[key] for key in space if _contains(space[key], written[key])}
    trials = [given]
    for key in space:
        if _name(key) == "learning_rate":
            rates = [factor * attrgetter(key)(recipe) for factor in _FIRST_RATES]
            trials += [given | {key: rate} for rate in rates if _contains(space[key], rate)]
    return trials


def extremes(distribution: Any) -> Sequence[Any]:
    if isinstance(distribution, CategoricalDistribution):
        return distribution.choices
    return distribution.low, distribution.high


def _fields(recipe: Recipe) -> dict[str, FieldInfo]:
    """The searchable settings. A task's options are left out, as they change what is scored."""
    tables = {name: type(table) for name, table in recipe if hasattr(type(table), "model_fields")}
    return {
        f"{table}.{name}": field
        for table, model in tables.items()
        for name, field in model.model_fields.items()
        if name not in ("kind", "partner")
    }


def _own_options(recipe: Any) -> set[str]:
    if not hasattr(recipe, "policy"):
        return set()
    options = recipe.policy().Options
    inherited = [base for base in options.__mro__ if base.__module__.startswith("gridcomm.")]
    return {f"agent.{name}" for name in options.model_fields.keys() - inherited[0].model_fields}


def _name(key: str) -> str:
    """The key without its table. DDPG's two learning rates both count as `learning_rate`."""
    return re.sub(r"^\w+\.((actor|critic)_(?=learning_rate))?", "", key)


def _full_key(name: str, fields: Mapping[str, FieldInfo]) -> str:
    keys = {key.partition(".")[2]: key for key in fields} | {key: key for key in fields}
    return keys[checks.one_of("setting to search", name, keys)]


def _distribution(key: str, field: FieldInfo, value: Any, wanted: Range) -> BaseDistribution | None:
    if wanted is None:
        wanted = _usual_range(_name(key), field, value)
    if wanted is None:
        return None
    if isinstance(wanted, list):
        if not wanted or any(isinstance(choice, list | dict) for choice in wanted):
            raise ValueError(f"the choices for {key} must be numbers, flags or words, got {wanted}")
        return CategoricalDistribution(wanted)
    low, high = wanted
    if not ({type(low), type(high)} <= {int, float} and -math.inf < low < high < math.inf):
        raise ValueError(f"the range of {key} must run from a number to a higher one, got {wanted}")
    log = low > 0 and high >= 10 * low
    if type(low) is type(high) is int and "float" not in str(field.annotation):
        return IntDistribution(low, high, log=log)
    return FloatDistribution(low, high, log=log)


def _usual_range(name: str, field: FieldInfo, value: Any) -> Range:
    if isinstance(value, bool):
        return [False, True]
    if typing.get_origin(field.annotation) is Literal:
        return list(typing.get_args(field.annotation))
    if not isinstance(value, int | float):
        return None
    least, most = _bounds(field)
    if isinstance(value, int):
        choices = sorted(x for x in {value // 2 or value, value, 2 * value} if least <= x <= most)
        return choices if len(choices) > 1 else None
    if name in _ENDS:  # a value of 0 is deliberate, so it is not searched
        return (min(value, _ENDS[name][0]), max(value, _ENDS[name][1])) if value else None
    if value <= 0:
        return (least, most) if math.isfinite(most - least) else None
    down, up = _FACTORS.get(name, _OTHER_FACTORS)
    return max(down * value, least), min(up * value, most)


def _bounds(field: FieldInfo) -> tuple[float, float]:
    limits = {"ge": -math.inf, "gt": -math.inf, "le": math.inf, "lt": math.inf}
    for rule in field.metadata:
        limits |= {key: x for key in limits if (x := getattr(rule, key, None)) is not None}
    above, below = math.nextafter(limits["gt"], math.inf), math.nextafter(limits["lt"], -math.inf)
    return max(limits["ge"], above), min(limits["le"], below)


def _contains(distribution: Any, value: Any) -> bool:
    if isinstance(distribution, CategoricalDistribution):
        return value in distribution.choices
    return isinstance(value, int | float) and distribution.low <= value <= distribution.high
