"""The task registry, and the batched environment that every interface wraps."""

from gridcomm.engine.batch import BatchEnv, make_batch
from gridcomm.engine.config import Config, configure
from gridcomm.engine.layout import Layout
from gridcomm.engine.tasks import TASKS, Task, find_task, register_task

__all__ = [
    "TASKS",
    "BatchEnv",
    "Config",
    "Layout",
    "Task",
    "configure",
    "find_task",
    "make_batch",
    "register_task",
]
