"""Speaker-Listener: one agent knows which landmark is the goal, and the other can move."""

from gridcomm.engine import Task
from gridcomm.tasks.hooks import hooks_in
from gridcomm.tasks.speaker_listener.rules import SpeakerListenerRules

_HOOKS = hooks_in(__name__, "SpeakerListener")
_ONE_OF_THREE = {"channel": {"length": 1, "vocab": 3}}

TASKS = [Task("SpeakerListener-v0", SpeakerListenerRules, _ONE_OF_THREE, _HOOKS)]
