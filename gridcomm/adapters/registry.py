"""Making task ids known to Gymnasium and PettingZoo."""

import dataclasses
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import pettingzoo

from gridcomm.engine import TASKS, Task, configure, find_task, register_task
from gridcomm.engine.tasks import BUILT_IN, LISTENERS, TaskId
from gridcomm.worlds.base import Rules

TUPLE_NAMESPACE = "gridcomm-tuple"

_GYMNASIUM = "gridcomm.adapters.gymnasium_env"
_PETTINGZOO = "gridcomm.adapters.pettingzoo_env"


def register(
    id: str,
    base: str | Callable[..., Any],
    /,
    *,
    hooks: Mapping[str, Any] | None = None,
    **options: Any,
) -> None:
    """Give a task an id of its own, which every interface then takes.

    Registering an id again replaces its task, with a warning. gridcomm's own ids are refused.

    Args:
        id: Such as "Noisy-v0". Gymnasium and PettingZoo know it as "gridcomm/Noisy-v0".
        base: The id of a task to make a preset of, a subclass of `Rules`, or a function that makes
            a game from `with_channel`. Such a function's keyword arguments become options.
        hooks: The task's scripts, oracle, painter and facts, each a callable, "module:name" or
            "file.py:name"; see `Task`. A preset inherits those of its base.
        **options: The new task's defaults.
    """
    if isinstance(base, str):
        parent = find_task(base)
    elif isinstance(base, type) and issubclass(base, Rules):
        parent = Task(id, base)
    elif callable(base) and getattr(base, "__module__", "") != "builtins":
        from gridcomm.adapters.games.task import game_task

        parent = game_task(id, base, options)
    else:
        raise ValueError(
            "a task is based on a task id, a subclass of Rules or a function that makes a game, "
            f"got {base!r:.80}"
        )
    task = parent.preset(id, **configure(parent, **options).given)
    caller = sys._getframe(1).f_globals.get("__name__")
    task = dataclasses.replace(task, hooks={**task.hooks, **(hooks or {})}, module=caller)
    earlier = TASKS.get(id, task)
    if register_task(task) != earlier:
        warnings.warn(f"Overriding the task {id}, which was already registered", stacklevel=2)


def announce_all() -> None:
    """Register every task with Gymnasium and PettingZoo, including those that come later."""
    for task in TASKS.values():
        _announce(task)
    LISTENERS.append(_announce)


def _announce(task: Task) -> None:
    id, name = f"gridcomm/{task.id}", task.id
    if name not in BUILT_IN:  # workers get only the spec, so the id must carry the task
        name = TaskId(name)
        name.task = task
    gymnasium.registry.pop(id, None)  # or Gymnasium would warn of the same override again
    gymnasium.register(
        id,
        entry_point=f"{_GYMNASIUM}:GymnasiumEnv",
        vector_entry_point=f"{_GYMNASIUM}:GymnasiumVectorEnv",
        kwargs={"task": name},
    )
    gymnasium.registry.pop(f"{TUPLE_NAMESPACE}/{task.id}", None)
    gymnasium.register(
        f"{TUPLE_NAMESPACE}/{task.id}",
        entry_point="gridcomm.adapters.epymarl.env:TupleEnv",
        disable_env_checker=True,  # it warns of a list of rewards
        kwargs={"task": name},
    )
    if hasattr(pettingzoo, "register"):  # PettingZoo 1.26 has no registry
        pettingzoo.parallel_registry.pop(id, None)
        pettingzoo.aec_registry.pop(id, None)
        pettingzoo.register("parallel", id, f"{_PETTINGZOO}:parallel_env", kwargs={"task": name})
        pettingzoo.register("aec", id, f"{_PETTINGZOO}:env", kwargs={"task": name})
