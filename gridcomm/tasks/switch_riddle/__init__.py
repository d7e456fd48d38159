"""Switch Riddle: find out, through one bit left in a room, when everyone has been in it."""

from gridcomm.engine import Task
from gridcomm.tasks.hooks import hooks_in
from gridcomm.tasks.switch_riddle.rules import SwitchRiddleRules

_HOOKS = hooks_in(__name__, "SwitchRiddle")
_ONE_BIT = {"channel": {"length": 1, "vocab": 2}}

TASKS = [Task("SwitchRiddle-v0", SwitchRiddleRules, _ONE_BIT, _HOOKS)]
