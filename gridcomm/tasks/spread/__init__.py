"""Spread: put an agent on every landmark, without colliding."""

from gridcomm.channel import Channel
from gridcomm.engine import Task
from gridcomm.tasks.hooks import hooks_in
from gridcomm.tasks.spread.rules import SpreadRules

_HOOKS = hooks_in(__name__, "Spread")


def _one_real_for_each_teammate(rules: SpreadRules) -> Channel:
    return Channel(length=rules.n_agents - 1, vocab=None)


_SPREAD = Task("Spread-v0", SpreadRules, {"channel": _one_real_for_each_teammate}, _HOOKS)

TASKS = [_SPREAD, _SPREAD.preset("Spread-Blind-v0", see_teammates=False, blind_agents=1)]
