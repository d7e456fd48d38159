"""Referential: a sender sees an object, and a receiver names it or picks it out."""

from gridcomm.channel import Channel
from gridcomm.engine import Task
from gridcomm.tasks.hooks import hooks_in
from gridcomm.tasks.referential.rules import ReferentialRules

_HOOKS = hooks_in(__name__, "Referential")


def _four_symbols_for_each_attribute(rules: ReferentialRules) -> Channel:
    """Learners rarely find a perfect code if the channel has only just enough capacity."""
    return Channel(length=4 * rules.attributes, vocab=rules.values)


_DEFAULTS = {"channel": _four_symbols_for_each_attribute}

TASKS = [Task("Referential-v0", ReferentialRules, _DEFAULTS, _HOOKS)]
