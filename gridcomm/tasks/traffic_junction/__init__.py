"""Traffic Junction: cars that cannot see each other cross without a collision."""

from gridcomm.engine import Task
from gridcomm.tasks.hooks import hooks_in
from gridcomm.tasks.traffic_junction.rules import TrafficJunctionRules

_HOOKS = hooks_in(__name__, "TrafficJunction")
_REALS = {"channel": {"length": 8, "vocab": None}}
_MEDIUM = Task("TrafficJunction-Medium-v0", TrafficJunctionRules, _REALS, _HOOKS)
_EASY = _MEDIUM.preset(
    "TrafficJunction-Easy-v0", roads="easy", n_agents=5, max_steps=20, arrival_rate=0.3
)
_HARD = _MEDIUM.preset(
    "TrafficJunction-Hard-v0", roads="hard", n_agents=20, max_steps=60, arrival_rate=0.05
)

TASKS = [
    _EASY,
    _MEDIUM,
    _HARD,
    _EASY.preset("TrafficJunction-Easy-MAGIC-v0", vision=1),
    _MEDIUM.preset("TrafficJunction-Medium-MAGIC-v0", vision=1),
    _HARD.preset("TrafficJunction-Hard-MAGIC-v0", vision=1, max_steps=80),
    _MEDIUM.preset("TrafficJunction-Medium-MASIA-v0", arrival_rate=0.05),
    _HARD.preset("TrafficJunction-Hard-MASIA-v0", arrival_rate=0.02, max_steps=80),
]
