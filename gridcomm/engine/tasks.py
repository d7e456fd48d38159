"""Task ids, and what each stands for."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any

from gridcomm.common import checks, importing
from gridcomm.worlds.base import Rules

HOOKS = ("silent", "talker", "oracle", "painter", "facts", "text", "training")


@dataclasses.dataclass(frozen=True)
class Task:
    """Rules with default options. A task registers itself when unpickled in a new process.

    Attributes:
        hooks: What the task adds to its rules: the scripted teams `silent` and `talker`, the
            `oracle`, the `painter` that draws it, the `facts` that its messages are compared with,
            its `text` view, and its own `training` aids. Each is a callable, "module:name" or
            "file.py:name".
        module: The module that called `register`, if one did.
        registered: False for a game that was passed to `evaluate`, whose `id` is only its name.
    """

    id: str
    rules: type[Rules]
    defaults: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    hooks: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    module: str | None = dataclasses.field(default=None, compare=False)
    registered: bool = True

    def __post_init__(self) -> None:
        # A string is not resolved yet, since it may name something that is defined later.
        for name, hook in self.hooks.items():
            checks.one_of("hook", name, HOOKS)
            if not (importing.is_reference(hook) if isinstance(hook, str) else callable(hook)):
                raise ValueError(
                    f"the {name} hook must be a callable, 'module:name' or 'file.py:name', "
                    f"got {hook!r}"
                )

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        # A copy of an old environment must not undo a newer definition.
        if self.registered and self.id not in TASKS:
            register_task(self)

    def preset(self, id: str, **options: Any) -> "Task":
        return dataclasses.replace(self, id=id, defaults={**self.defaults, **options})

    def option_types(self) -> dict[str, Any]:
        """The annotation of each option that `make_rules` takes."""
        return {field.name: field.type for field in dataclasses.fields(self.rules)}

    def make_rules(self, **options: Any) -> Rules:
        return self.rules(**options)

    def options_of(self, rules: Rules) -> dict[str, Any]:
        """The options that make these rules, as JSON data."""
        return dataclasses.asdict(rules)

    def hook(self, name: str) -> Any:
        """The function registered as `name`, or None."""
        found = self.hooks.get(checks.one_of("hook", name, HOOKS))
        try:
            return importing.resolve(found) if isinstance(found, str) else found
        except (ImportError, AttributeError, ValueError) as error:
            raise ValueError(
                f"cannot load {found}, the {name} hook of {self.id}: {error}"
            ) from error


class TaskId(str):
    """An id that carries its task when it is pickled for a worker. In JSON it is plain text."""

    task: Task


TASKS: dict[str, Task] = {}
LISTENERS: list[Callable[[Task], None]] = []
"""Called with each task that is new or has changed."""
BUILT_IN: set[str] = set()
"""The ids of gridcomm's own tasks."""


def register_task(task: Task) -> Task:
    """Add a task, or replace a user's task of the same id."""
    if not isinstance(task.id, str) or not re.fullmatch(r"[A-Za-z][\w.-]*-v\d+", task.id):
        raise ValueError(f"a task id reads like 'Name-v0', got {task.id!r}")
    if TASKS.get(task.id) != task:
        if task.id in BUILT_IN:
            raise ValueError(
                f"the task id {task.id!r} is taken by gridcomm: other rules need another id"
            )
        TASKS[task.id] = task
        for listener in LISTENERS:
            listener(task)
    return task


def find_task(id: str) -> Task:
    """Look an id up. As in Gymnasium, "gridcomm/" may stay on, and "module:" is imported first."""
    if isinstance(id, TaskId):
        return id.task
    module, colon, name = str(id).rpartition(":")
    if colon:
        if not all(part.isidentifier() for part in module.split(".")):
            raise ValueError(f"a task in a module reads like 'my_module:Name-v0', got {id!r}")
        try:
            importing.import_module(module)
        except ImportError as error:
            raise ValueError(f"cannot import the module of the task {id!r}: {error}") from error
    return TASKS[checks.one_of("task", name.removeprefix("gridcomm/"), TASKS)]
