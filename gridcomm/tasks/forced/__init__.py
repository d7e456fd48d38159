"""Forced: reach your own goal, which only a teammate sees."""

from gridcomm.engine import Task
from gridcomm.tasks.forced.rules import ForcedFinalRules, ForcedRules
from gridcomm.tasks.hooks import hooks_in

_HOOKS = hooks_in(__name__, "Forced") | {"training": "gridcomm.tasks.grid.training:GridAids"}
_FORCED = Task("Forced-v0", ForcedRules, {"channel": {"length": 8, "vocab": 8}}, _HOOKS)

TASKS = [
    _FORCED,
    *(_FORCED.preset(f"Forced-{size}x{size}-v0", size=size) for size in (6, 10, 15)),
    Task("Forced-Final-v0", ForcedFinalRules, _FORCED.defaults, _HOOKS),
]
