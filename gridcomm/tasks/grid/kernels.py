"""The kernels that the grid tasks share. Each works on a batch."""

from gridcomm.common import streams
from gridcomm.common.arrays import Array
from gridcomm.common.jit import inline, kernel

STAY, UP, DOWN, LEFT, RIGHT = range(5)
STEP_REWARD, SUCCESS_REWARD, SHARED_GOAL_REWARD = -0.01, 1.0, -0.10


@kernel
def place(rows: Array, keys: Array, size: int, agents: Array, goals: Array) -> None:
    """Put agents and goals on distinct cells, uniformly, by redrawing a cell that is taken."""
    n = agents.shape[1]
    for row in rows:
        key = streams.branch(keys[row], streams.START)
        placed = draws = 0
        while placed < n + goals.shape[1]:
            x, y = streams.below(key, draws, size), streams.below(key, draws + 1, size)
            draws += 2
            taken = _count_at(agents, row, min(placed, n), x, y)
            if taken + _count_at(goals, row, placed - n, x, y):
                continue
            if placed < n:
                agents[row, placed, 0], agents[row, placed, 1] = x, y
            else:
                goals[row, placed - n, 0], goals[row, placed - n, 1] = x, y
            placed += 1


@kernel
def move(actions: Array, keys: Array, steps: Array, size: int, slip: float, agents: Array) -> None:
    batch, n, _ = agents.shape
    for row in range(batch):
        for agent in range(n):
            chosen = int(actions[row, agent, 0])
            if slip > 0:
                key, draw = streams.branch(keys[row], streams.SLIP), 2 * (steps[row] * n + agent)
                if streams.uniform(key, draw) < slip:
                    chosen = streams.below(key, draw + 1, 5)
            x = agents[row, agent, 0] + (chosen == RIGHT) - (chosen == LEFT)
            y = agents[row, agent, 1] + (chosen == DOWN) - (chosen == UP)
            agents[row, agent, 0] = min(max(x, 0), size - 1)
            agents[row, agent, 1] = min(max(y, 0), size - 1)


@kernel
def judge(
    agents: Array,
    goals: Array,
    assigned: bool,
    judged: Array | None,
    rewards: Array,
    success: Array,
) -> None:
    """Add the team's reward. With `assigned` goals, only agent i counts on goal i.

    Only the rows that are `judged` can succeed. None stands for all.
    """
    batch, n, _ = agents.shape
    for row in range(batch):
        covered, shared = 0, False
        for goal in range(n):
            if assigned:
                covered += _distance(agents, goals, row, goal, goal) == 0
            else:
                standing = _count_at(agents, row, n, goals[row, goal, 0], goals[row, goal, 1])
                covered += standing > 0
                shared |= standing > 1
        won = covered == n
        if judged is not None:
            won &= judged[row]
        success[row] = won
        reward = STEP_REWARD + SUCCESS_REWARD * won + SHARED_GOAL_REWARD * shared
        for agent in range(n):
            rewards[row, agent] += reward


@kernel
def reward_distance(
    agents: Array, goals: Array, assigned: bool, rate: float, matched: Array, rewards: Array
) -> None:
    """Add `rate` for each cell between an agent and its goal.

    Where goals are not assigned, they are matched to agents closest pair first.
    """
    batch, n, _ = agents.shape
    for row in range(batch):
        if assigned:
            for agent in range(n):
                rewards[row, agent] += rate * _distance(agents, goals, row, agent, agent)
            continue
        for index in range(n):
            matched[0, index] = matched[1, index] = False
        for _ in range(n):
            least, best_agent, best_goal = 1 << 30, 0, 0
            for agent in range(n):
                for goal in range(n):
                    distance = _distance(agents, goals, row, agent, goal)
                    if distance < least and not (matched[0, agent] or matched[1, goal]):
                        least, best_agent, best_goal = distance, agent, goal
            matched[0, best_agent] = matched[1, best_goal] = True
            rewards[row, best_agent] += rate * least


@inline
def _count_at(cells: Array, row: int, among_first: int, x: int, y: int) -> int:
    count = 0
    for index in range(among_first):
        count += (cells[row, index, 0] == x) & (cells[row, index, 1] == y)
    return count


@inline
def _distance(agents: Array, goals: Array, row: int, agent: int, goal: int) -> int:
    dx = agents[row, agent, 0] - goals[row, goal, 0]
    return abs(dx) + abs(agents[row, agent, 1] - goals[row, goal, 1])
