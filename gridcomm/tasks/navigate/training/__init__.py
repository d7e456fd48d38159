"""Training aids for the search for goals: hand-made memories and shaped rewards."""

from typing import Any

import numpy as np
from pydantic import Field

from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv, Config
from gridcomm.engine.batch import layout_of
from gridcomm.engine.training import Memory, Shaping
from gridcomm.tasks.grid.training import GridAids, Odometer, after_moves
from gridcomm.tasks.navigate.rules import NavigateRules
from gridcomm.tasks.navigate.training.goal_memory import GoalMemory, goal_columns
from gridcomm.tasks.navigate.training.shaping import LocatingReward, SearchReward, TeamSearchReward
from gridcomm.tasks.navigate.training.visit_map import DIRECTIONS, VisitMap
from gridcomm.worlds.base import Column


class NavigateAids(GridAids):
    class Memories(GridAids.Memories):
        reckoning: bool = False
        """The offset of each goal seen so far, and bounds on the agent's position if the frame
        lacks it."""
        trail: bool = False
        """The share of the cells not seen lately that lie in each direction, up to size 64."""

    class Options(GridAids.Options):
        novelty: float = Field(default=0.0, ge=0)
        """A reward for each cell seen for the first time in the episode."""
        approach: float = Field(default=0.0, ge=0)
        """A reward for each step towards the nearest goal in sight."""
        team_search: bool = False
        """`novelty` counts cells that are new to the team, until all goals are seen. `approach`
        then follows the oracle's matching."""
        locating: float = Field(default=0.0, ge=0)
        """With `reckoning`, a reward for each row or column that the agent rules out as its own."""

    def __init__(self, config: Config, memories: Any, options: Any = None) -> None:
        super().__init__(config, memories, options)
        self.searches = bool(self.options.novelty or self.options.approach)
        located = "position" in layout_of(config).observation
        if memories.trail and not (located or memories.odometer or memories.reckoning):
            raise ValueError(
                "this task does not tell an agent its position: a trail needs reckoning"
            )
        if self.options.team_search and not self.searches:
            raise ValueError("team_search modifies the novelty and approach rewards: set one")
        if self.options.locating and not memories.reckoning:
            raise ValueError("the locating reward needs the goal memory: set agent.reckoning")

    def memory_columns(self) -> list[Column]:
        goals = goal_columns(self.config) if self.memories.reckoning else []
        shares = [Column("trail", "share", 0, 1)] * DIRECTIONS if self.memories.trail else []
        return super().memory_columns() + goals + shares

    def memory(self, batch: int, seats: int) -> Memory | None:
        return SearchMemory(self, batch, seats) if self.memory_columns() else None

    def shaping(self, env: BatchEnv, memory: Any) -> list[Shaping]:
        options, goals = self.options, memory and memory.goals
        terms: list[Shaping] = [LocatingReward(goals, options.locating)] if options.locating else []
        if options.team_search:
            terms.append(TeamSearchReward(env, options.novelty, options.approach, goals))
        elif self.searches:
            terms.append(SearchReward(env, options.novelty, options.approach))
        return terms

    def bytes_per_agent(self) -> int:
        return (4 * self.memories.trail + self.searches) * self.size**2


class SearchMemory:
    """The memories that the recipe enables. The visit map takes its position from the others."""

    def __init__(self, aids: NavigateAids, batch: int, seats: int) -> None:
        on, config = aids.memories, aids.config
        self.size, self.position = aids.size, layout_of(config).observation.get("position")
        self.odometer = Odometer(batch, seats, aids.size) if on.odometer else None
        self.goals = GoalMemory(batch, seats, config) if on.reckoning else None
        # An odometer may be a cell or two off, so the map then trusts half of the agent's sight.
        sight = config.rules_as(NavigateRules).sight / (2 if on.odometer else 1)
        self.visits = VisitMap(batch, seats, aids.size, sight) if on.trail else None

    def select(self, rows: Array) -> None:
        if self.odometer:
            self.odometer.position = self.odometer.position[rows]
        for part in (self.goals, self.visits):
            if part:
                part.select(rows)

    def read(self, first: Array) -> Array:
        parts = (self.odometer, self.goals, self.visits)
        return np.concatenate([part.read(first) for part in parts if part], axis=2)

    def update(self, frames: Array, moves: Array) -> None:
        if self.goals:
            self.goals.update(frames, moves)
        if self.visits and self.goals and not self.odometer:
            beliefs = self.goals.beliefs
            self.visits.step(beliefs.at.reshape(*moves.shape, 2), self.goals.bounds[..., 0])
            if beliefs.blind:  # the map is useless until the agent knows its position
                self.visits.forget(~beliefs.located.reshape(moves.shape))
        elif self.visits:
            here = self.odometer.position if self.odometer else frames[..., self.position]
            self.visits.step(here, after_moves(here, moves, self.size))
        if self.odometer:
            self.odometer.update(frames, moves)
