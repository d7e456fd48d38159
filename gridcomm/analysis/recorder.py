"""Let a team play, and keep everything."""

from collections import defaultdict
from typing import Any

import numpy as np

from gridcomm.analysis.recording import MAX_RECORDING_BYTES, Recording
from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.engine import Config
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.conditions import CONDITIONS, Condition
from gridcomm.evaluation.play import EVALUATION_DOMAIN, batches, make_condition, play, seat_rngs
from gridcomm.teams import Team, TeamLike, find_team, task_for

DEFAULT_EPISODES = 1000


def record(
    team: TeamLike,
    task: str | Config | None = None,
    *,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    greedy: bool = False,
    condition: str = "normal",
    **options: Any,
) -> Recording:
    """Record the episodes that `evaluate` plays with the same arguments.

    Args:
        team: A factory, a script's or checkpoint's name, a run directory, or "module:factory".
        task: A task id. By default what a trained team was trained on, otherwise Forced-v0.
        episodes: Episodes to record, each to its end.
        seed: Picks the episodes and the agents' dice.
        greedy: Play a trained team's greedy twin.
        condition: What listeners get, as in `evaluate`: "normal", "cut", "shuffled" and so on.
        **options: Any option of the task. Training aids, such as shaping, are set to 0.
    """
    episodes, seed = checks.whole("episodes", episodes, 1), checks.whole("seed", seed, 0)
    players = find_team(team, greedy)
    arena = TaskArena(task_for(players, task, **options))
    checks.one_of("condition", condition, CONDITIONS if arena.channel else ["normal"])
    _check_size(arena, episodes)
    rngs = seat_rngs(arena, seed)
    parts = []
    for batch in batches(arena, episodes):
        heard = make_condition(condition, players, arena, batch, seed)
        parts.append(_record_batch(players, arena, batch, seed, rngs, heard))
    names = list(parts[0])
    return Recording(
        arena.config, **{name: np.concatenate([part.pop(name) for part in parts]) for name in names}
    )


def _check_size(arena: TaskArena, episodes: int) -> None:
    layout, states = arena.specs[0].layout, len(arena.config.rules.state_columns())
    numbers = layout.n_agents * (layout.observation_width + layout.action_width + 2) + states
    each = 4 * numbers * arena.max_steps
    if episodes * each > MAX_RECORDING_BYTES:
        raise ValueError(
            f"{episodes:,} episodes could take {episodes * each >> 20:,} MiB, past the limit of "
            f"{MAX_RECORDING_BYTES >> 20:,} MiB for a recording: with these options at most "
            f"{MAX_RECORDING_BYTES // each:,} fit"
        )


def _record_batch(
    team: Team,
    arena: TaskArena,
    batch: range,
    seed: int,
    rngs: list[np.random.Generator],
    condition: Condition | None,
) -> dict[str, Array]:
    obs = arena.start(batch, seed, EVALUATION_DOMAIN)
    state = arena.env.state()
    final_states, success = state.copy(), np.zeros(len(batch), np.bool_)
    steps, episode = defaultdict(list), []
    for turn in play(team, arena, obs, rngs, condition):
        active = turn.active
        episode.append(np.flatnonzero(active))
        steps["observations"].append(np.stack(turn.obs, axis=1)[active])
        steps["actions"].append(np.stack(turn.actions, axis=1, dtype=np.float32)[active])
        steps["rewards"].append(turn.outcome.rewards[active])
        steps["states"].append(state[active])
        state = arena.env.state()
        final_states[active] = state[active]
        success |= turn.outcome.success & active
    owner = np.concatenate(episode)
    order = np.argsort(owner, kind="stable")
    return {
        **{name: np.concatenate(steps.pop(name))[order] for name in list(steps)},
        "lengths": np.bincount(owner),
        "final_states": final_states,
        **({"success": success} if arena.has_success else {}),
    }
