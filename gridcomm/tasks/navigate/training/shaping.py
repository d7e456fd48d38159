"""Shaped rewards for the search for goals. Each is a `Shaping`."""

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv
from gridcomm.tasks.grid.sight import in_sight, mark_seen, widths
from gridcomm.tasks.grid.walking import match
from gridcomm.tasks.navigate.rules import NavigateRules
from gridcomm.tasks.navigate.training.goal_memory import GoalMemory


class SearchReward:
    """Pays `novelty` for each cell that is new to an agent, and `approach` for nearing a seen goal.

    The task's own `shaping` also pays for nearing a goal that is out of sight. To the agent, that
    is noise with a bias towards the centre, so on a large grid it learns to stay there.
    """

    def __init__(self, env: BatchEnv, novelty: float, approach: float) -> None:
        self.env, self.novelty, self.approach = env, novelty, approach
        rules = env.config.rules_as(NavigateRules)
        self.sight, self.view = min(rules.sight, 2 * rules.size), widths(rules.size, rules.sight)
        self.seen = np.zeros((env.num_envs * env.n_agents, rules.size, rules.size), np.int8)
        self.distance = np.zeros((env.num_envs, env.n_agents), np.int64)
        self.rewards(np.ones(env.num_envs, np.bool_))

    def rewards(self, first: Array) -> Array:
        agents, goals = self.env.world.agents, self.env.world.goals
        self.seen[first.repeat(self.env.n_agents)] = 0
        looking = np.ones((len(self.seen), 1))
        new_cells = mark_seen(self.seen, agents.reshape(-1, 1, 2), looking, self.view)
        dx, dy = (goals[:, None, :, axis] - agents[:, :, None, axis] for axis in range(2))
        unseen = int(self.sight * 2**0.5) + 1  # more steps than to any goal in sight
        distance = np.where(in_sight(dx, dy, self.sight), abs(dx) + abs(dy), unseen).min(axis=2)
        progress, self.distance = self.distance - distance, distance
        rewards = self.novelty * new_cells.reshape(progress.shape) + self.approach * progress
        return rewards * ~first[:, None]


class TeamSearchReward:
    """Pays `novelty` for each cell that is new to the team, until every goal has been seen.

    From then on it pays `approach` for nearing the agent's goal in the oracle's matching. Only a
    teammate may have seen that goal, so this is a dense reward for listening.
    """

    def __init__(
        self, env: BatchEnv, novelty: float, approach: float, memory: GoalMemory | None = None
    ) -> None:
        """With `memory`, what an agent sees counts only once it knows its position."""
        self.env, self.novelty, self.approach, self.memory = env, novelty, approach, memory
        rules = env.config.rules_as(NavigateRules)
        self.view = widths(rules.size, rules.sight)
        self.seen = np.zeros((env.num_envs, rules.size, rules.size), np.int8)
        self.before = env.world.agents.copy()
        self.rewards(np.ones(env.num_envs, np.bool_))

    def rewards(self, first: Array) -> Array:
        agents, goals = self.env.world.agents, self.env.world.goals
        rows, self.seen[first] = np.arange(len(first))[:, None], 0
        all_found = self.seen[rows, goals[..., 0], goals[..., 1]].all(axis=1, keepdims=True)
        looking = np.ones(agents.shape[:2], np.bool_)
        if self.memory and self.memory.beliefs.blind:
            looking = (self.memory.uncertainty() == 0) & ~first[:, None]
        new_cells = mark_seen(self.seen, agents, looking & ~all_found, self.view)
        targets = goals[rows, match(self.before, goals)]
        progress = (abs(targets - self.before) - abs(targets - agents)).sum(axis=2)
        self.before[:] = agents
        rewards = np.where(all_found, self.approach * progress, self.novelty * new_cells)
        return rewards * ~first[:, None]


class LocatingReward:
    """Pays for each row or column that an agent rules out as its own."""

    def __init__(self, memory: GoalMemory, weight: float) -> None:
        self.memory, self.weight = memory, weight

    def rewards(self, first: Array) -> Array:
        return self.weight * self.memory.learned * ~first[:, None]
