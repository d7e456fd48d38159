"""Training aids for any grid task: a curriculum over the size, and an odometer."""

from typing import Any

import numpy as np
from pydantic import Field

from gridcomm.common.arrays import Array
from gridcomm.common.files import Document
from gridcomm.engine import Config
from gridcomm.engine.training import Memory, TaskAids
from gridcomm.tasks.grid.rules import GridRules
from gridcomm.tasks.grid.walking import OFFSETS
from gridcomm.worlds.base import Column

PROMOTION_SUCCESS = 0.8
CURRICULUM_SHARE = 0.6


class GridAids(TaskAids):
    class Memories(Document):
        odometer: bool = False
        """A dead-reckoned position, which starts at the centre and stops at walls."""

    class Options(Document):
        curriculum_from: int = Field(default=0, ge=0)
        """Start on a grid of this size. It grows by one at 80% success, or sooner so as to reach
        the real size at 60% of the budget."""

    def __init__(self, config: Config, memories: Any, options: Any = None) -> None:
        super().__init__(config, memories, options)
        self.size = config.rules_as(GridRules).size
        if start := self.options.curriculum_from:
            if not 2 <= start <= self.size:
                raise ValueError(f"curriculum_from must be from 2 to {self.size}, got {start}")
            config.replace(size=start)  # raises if the agents do not fit on that grid

    def memory_columns(self) -> list[Column]:
        axes = "xy" if self.memories.odometer else ""
        return [Column("odometer", axis, 0, self.size - 1) for axis in axes]

    def memory(self, batch: int, seats: int) -> Memory | None:
        return Odometer(batch, seats, self.size) if self.memories.odometer else None

    def first_stage(self) -> int:
        return self.options.curriculum_from

    def next_stage(self, stage: int, success: float, progress: float) -> int:
        """Grow the grid by one when the team mostly wins, or when the schedule is behind."""
        start = self.first_stage()
        overdue = progress >= CURRICULUM_SHARE * (stage - start + 1) / max(self.size - start, 1)
        return min(stage + (success >= PROMOTION_SUCCESS or overdue), self.size)

    def stage_options(self, stage: int) -> dict[str, Any]:
        return {"size": stage} if stage else {}


class Odometer:
    """A position that starts at the centre and follows the agent's moves, stopping at the walls.

    It is right along an axis once the agent has walked far enough along it.
    """

    def __init__(self, batch: int, seats: int, size: int) -> None:
        self.size = size
        self.position = np.full((batch, seats, 2), size // 2, np.float32)

    def read(self, first: Array) -> Array:
        self.position[first] = self.size // 2
        return self.position

    def update(self, frames: Array, moves: Array) -> None:
        self.position = after_moves(self.position, moves, self.size)


def after_moves(position: Array, moves: Array, size: int) -> Array:
    return (position + OFFSETS[moves]).clip(0, size - 1).astype(np.float32)
