"""The task-specific training aids that a task can offer, through its `training` hook."""

from typing import Any, ClassVar, Protocol

from gridcomm.common.arrays import Array
from gridcomm.common.files import Document
from gridcomm.engine.batch import BatchEnv
from gridcomm.engine.config import Config
from gridcomm.worlds.base import Column


class Memory(Protocol):
    """A hand-made memory for (batch, seats) agents. Each reads its own frames and moves alone.

    It may have `select(rows)`, after which it holds those rows alone. A trained team then skips
    finished episodes.
    """

    def read(self, first: Array) -> Array:
        """(batch, seats, columns). The rows in `first` (batch,) are cleared before reading."""

    def update(self, frames: Array, moves: Array) -> None:
        """Take in the frames (batch, seats, F), and the moves (batch, seats) chosen on them."""


class Shaping(Protocol):
    def rewards(self, first: Array) -> Array:
        """(batch, n_agents) for the step just taken. Rows in `first` are reset, and get 0."""


class TaskAids:
    """A task's training aids. A subclass declares their recipe keys, and checks them when built."""

    Memories: ClassVar[type[Any]] = Document
    """Further keys of a recipe's `[agent]` table. A memory stays on when the team plays."""
    Options: ClassVar[type[Any]] = Document
    """Further keys of a recipe's `[aids]` table."""

    def __init__(self, config: Config, memories: Any, options: Any = None) -> None:
        self.config, self.memories = config, memories
        self.options = options or self.Options()

    @staticmethod
    def offered_by(config: Config) -> type["TaskAids"]:
        return config.task.hook("training") or TaskAids

    def memory_columns(self) -> list[Column]:
        return []

    def memory(self, batch: int, seats: int) -> Memory | None:
        return None

    def shaping(self, env: BatchEnv, memory: Any) -> list[Shaping]:
        return []

    def bytes_per_agent(self) -> int:
        return 0

    def first_stage(self) -> int:
        """Where the curriculum starts. 0 means that there is none."""
        return 0

    def next_stage(self, stage: int, success: float, progress: float) -> int:
        return stage

    def stage_options(self, stage: int) -> dict[str, Any]:
        """The task options under which a stage of the curriculum is played."""
        return {}
