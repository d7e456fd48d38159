"""The options of recipes and tasks, read from the code that declares them."""

import ast
import inspect
import json
import textwrap
from functools import partial
from itertools import pairwise
from typing import get_type_hints

from gridcomm.baselines import agents
from gridcomm.baselines.algorithms.on_policy.options import GeneralAids, Training
from gridcomm.baselines.algorithms.on_policy.retired import RETIRED
from gridcomm.baselines.algorithms.recipe import Recipe
from gridcomm.common.files import Document
from gridcomm.engine import configure
from gridcomm.tasks.grid.training import GridAids
from gridcomm.tasks.navigate.training import NavigateAids
from gridcomm.worlds.base import MAX_AGENTS, MAX_STEPS
from scripts.families import base_of, families

COMMON_LIMITS = {"n_agents": (2, MAX_AGENTS), "max_steps": (1, MAX_STEPS)}
"""docs/reference/concepts.md states these once."""


def meanings(model):
    """The docstring under each field, in the class or its bases."""
    found = {}
    for cls in reversed(model.__mro__):
        if issubclass(cls, Document):
            [definition] = ast.parse(textwrap.dedent(inspect.getsource(cls))).body
            for field, text in pairwise(definition.body):
                if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr):
                    found[field.target.id] = " ".join(text.value.value.split())
    return found


def setting(name, value):
    """As `--set` takes it."""
    text = "none" if value is None else json.dumps(value).strip('"')
    return f"`{name}={text}`"


def keys(model, beyond=Document):
    """A line for each key that `beyond` lacks. A key without a docstring is an error."""
    meaning, lines = meanings(model), []
    for name, field in model.model_fields.items():
        if name not in beyond.model_fields and f"agent.{name}" not in RETIRED:
            plain = field.is_required() or field.default_factory or field.default == ""
            label = f"`{name}`" if plain else setting(name, field.default)
            lines.append(f"- {label}: {meaning[name]}")
    return "\n".join(lines)


def agent_keys(policy):
    base = agents.LDC.Options.model_fields
    changed = [
        setting(name, field.default)
        for name, field in policy.Options.model_fields.items()
        if name in base and field.default != base[name].default
    ]
    own = keys(policy.Options, agents.LDC.Options)
    return (
        "It takes [the common options](../recipes.md#agent)"
        + f", with the defaults {', '.join(changed)}" * bool(changed)
        + (f", and:\n\n{own}" if own else ".")
    )


def task_aids():
    groups = [
        ("On Forced, Navigate and Paper", GridAids, None),
        ("On Navigate and Paper", NavigateAids, GridAids),
    ]
    parts = []
    for where, aids, base in groups:
        lines = keys(aids.Options, base.Options if base else Document).splitlines()
        memories = keys(aids.Memories, base.Memories if base else Document).splitlines()
        lines += [line.replace("- `", "- `agent.", 1) for line in memories]
        parts += [f"{where}:", "\n".join(lines)]
    return "\n\n".join(parts)


def presets(ids):
    task = base_of(ids)
    config = configure(task)
    hints, options = get_type_hints(type(config.rules), include_extras=True), config.options()
    defaults = []
    for name in filter(hints.__contains__, options):
        [span] = getattr(hints[name], "__metadata__", [None])
        if not span or span.le is None or (span.ge, span.le) == COMMON_LIMITS.get(name):
            defaults.append(setting(name, options[name]))
        elif span.ge != span.le:
            defaults.append(f"{setting(name, options[name])} ({span.ge:,}–{span.le:,})")
    text = f"`{task}` has {', '.join(defaults)}, and a channel ({config.channel})."
    others = []
    for id in ids:
        if id != task:
            its = configure(id).options()
            changes = [setting(name, its[name]) for name in its if its[name] != options[name]]
            others.append(f"- `{id}`: {', '.join(changes) or 'the same options'}")
    return "\n\n".join([text, "\n".join(others)])


TABLES = {
    "recipe-keys": partial(keys, Recipe),
    "agent-keys": partial(keys, agents.LDC.Options),
    "training-keys": partial(keys, Training),
    "general-aids": partial(keys, GeneralAids),
    "task-aids": task_aids,
    **{f"{kind}-keys": partial(agent_keys, cls) for kind, cls in agents.KINDS.items() if cls.talks},
    **{f"{name}-presets": partial(presets, ids) for name, ids in families().items()},
}
