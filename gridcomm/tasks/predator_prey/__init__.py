"""Predator-Prey: short-sighted predators search for one prey, and all must reach it."""

from gridcomm.engine import Task
from gridcomm.tasks.hooks import hooks_in
from gridcomm.tasks.predator_prey.rules import PredatorPreyRules

_HOOKS = hooks_in(__name__, "PredatorPrey")
_REALS = {"channel": {"length": 8, "vocab": None}}
_MEDIUM = Task("PredatorPrey-Medium-v0", PredatorPreyRules, _REALS, _HOOKS)

TASKS = [
    _MEDIUM.preset("PredatorPrey-Easy-v0", size=5, n_agents=3, vision=0, max_steps=20),
    _MEDIUM,
    _MEDIUM.preset("PredatorPrey-Hard-v0", size=20, n_agents=10, max_steps=80),
]
