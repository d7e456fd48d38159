"""Navigate and Paper: cover every goal, when goals are seen only from nearby."""

from gridcomm.engine import Task
from gridcomm.tasks.hooks import hooks_in
from gridcomm.tasks.navigate.rules import NavigateRules

_HOOKS = hooks_in(__name__, "Navigate") | {"training": f"{__name__}.training:NavigateAids"}
_NAVIGATE = Task("Navigate-v0", NavigateRules, {"channel": {"length": 8, "vocab": 8}}, _HOOKS)
_PAPER = _NAVIGATE.preset(
    "Paper-v0", observation="paper", frame_stack=4, channel={"length": 1, "vocab": 2}
)

TASKS = [
    _NAVIGATE,
    _PAPER,
    _PAPER.preset("Paper-6x6-Full-v0", size=6, vision_range=None),
    _PAPER.preset("Paper-6x6-v0", size=6, vision_range=3),
    _PAPER.preset("Paper-10x10-v0", size=10),
    _PAPER.preset("Paper-15x15-v0", size=15),
]
