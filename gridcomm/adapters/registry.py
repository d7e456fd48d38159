"""Making task ids known to Gymnasium and PettingZoo."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import gymnasium
import pettingzoo

from gridcomm.engine import TASKS, Task, configure, find_task, register_task
from gridcomm.worlds.base import Rules

_GYMNASIUM = "gridcomm.adapters.gymnasium_env"
_PETTINGZOO = "gridcomm.adapters.pettingzoo_env"


def register(
    id: str, base: str | type[Rules], /, *, hooks: Mapping[str, str] | None = None, **options: Any
) -> None:
    """Give a task an id of its own, which every interface then takes.

    Args:
        id: Such as "Noisy-v0". Gymnasium and PettingZoo know it as "gridcomm/Noisy-v0".
        base: The id of a task to make a preset of, or a subclass of `Rules`.
        hooks: "module:function" strings for the task's scripts, oracle and painter; see `Task`.
            A preset inherits those of its base.
        **options: The new task's defaults.
    """
    if isinstance(base, str):
        parent = find_task(base)
    elif isinstance(base, type) and issubclass(base, Rules):
        parent = Task(id, base)
    else:
        raise ValueError(f"a task is based on a task id or a subclass of Rules, got {base!r}")
    task = parent.preset(id, **configure(parent, **options).given)
    _announce(register_task(dataclasses.replace(task, hooks={**task.hooks, **(hooks or {})})))


def announce_all() -> None:
    for task in TASKS.values():
        _announce(task)


def _announce(task: Task) -> None:
    id, kwargs = f"gridcomm/{task.id}", {"task": task.id}
    if id in gymnasium.registry:
        return
    gymnasium.register(
        id,
        entry_point=f"{_GYMNASIUM}:GymnasiumEnv",
        vector_entry_point=f"{_GYMNASIUM}:GymnasiumVectorEnv",
        kwargs=kwargs,
    )
    pettingzoo.register("parallel", id, f"{_PETTINGZOO}:parallel_env", kwargs=kwargs)
    pettingzoo.register("aec", id, f"{_PETTINGZOO}:env", kwargs=kwargs)
