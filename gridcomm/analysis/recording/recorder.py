"""Recording a team's play."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from gridcomm.analysis.recording import Recording
from gridcomm.analysis.recording.archive import MAX_RECORDING_BYTES
from gridcomm.common import checks, streams
from gridcomm.common.arrays import Array
from gridcomm.common.trust import Trust
from gridcomm.engine import BatchEnv, Config
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.conditions import CONDITIONS, Condition
from gridcomm.evaluation.play import (
    EVALUATION_DOMAIN,
    Turn,
    batches,
    make_condition,
    play,
    seat_rngs,
)
from gridcomm.teams import SCRIPTED, Team, TeamLike, find_team, task_for

DEFAULT_EPISODES = 1000


def record(
    team: TeamLike,
    task: str | Config | None = None,
    *,
    episodes: int = DEFAULT_EPISODES,
    seed: int = 0,
    greedy: bool = False,
    condition: str = "normal",
    trust: Trust = False,
    **options: Any,
) -> Recording:
    """Let a team play a seed's first evaluation episodes, and keep every step.

    Args:
        team: A factory, a script's or checkpoint's name, a run directory, or "module:factory".
        task: A task id. By default what a trained team was trained on, otherwise Forced-v0.
        episodes: Episodes to record, each to its end.
        seed: Picks the episodes and the agents' random numbers.
        greedy: Play a trained team's deterministic (argmax) policy.
        condition: What listeners get, as in `evaluate`: "normal", "cut", "shuffled" and so on.
        trust: Import the modules that a saved run names, which runs them.
        **options: Any option of the task. Training aids, such as shaping, are set to 0.
    """
    episodes, seed = checks.whole("episodes", episodes, 1), checks.whole("seed", seed, 0)
    players = find_team(team, greedy, trust=trust)
    arena = TaskArena(task_for(players, task, **options))
    checks.one_of("condition", condition, CONDITIONS if arena.channel else ["normal"])
    check_size(arena, episodes)

    def heard(batch: range) -> Condition | None:
        return make_condition(condition, players, arena, batch, seed)

    return record_episodes(players, arena, episodes, seed, EVALUATION_DOMAIN, heard)


def record_with_placebo(
    team: Team, arena: TaskArena, episodes: int, seed: int
) -> tuple[Recording, Recording]:
    """Fresh episodes as played, and as many with the channel cut.

    They share batches and are assigned at random, so that a team's drift affects both alike.
    """
    is_cut = (
        np.random.default_rng(streams.hashed("placebo", seed)).permutation(2 * episodes) % 2 > 0
    )

    def heard(batch: range) -> Condition:
        return lambda inboxes, step: inboxes * ~is_cut[batch, None, None, None]

    both = record_episodes(team, arena, 2 * episodes, seed, "placebo", heard)
    return both.select(~is_cut), both.select(is_cut)


def record_episodes(
    team: Team,
    arena: TaskArena,
    episodes: int,
    seed: int,
    domain: str,
    condition: Callable[[range], Condition | None] = lambda batch: None,
) -> Recording:
    """Each `domain` has episodes of its own. `condition(batch)` makes each batch's condition."""
    rngs = seat_rngs(arena, seed if domain == EVALUATION_DOMAIN else f"{domain}/{seed}")
    parts = [
        _record_batch(team, arena, batch, seed, domain, rngs, condition(batch))
        for batch in batches(arena, episodes)
    ]
    if len(parts) == 1:
        return Recording(arena.config, **parts[0])
    names = list(parts[0])
    return Recording(
        arena.config, **{name: np.concatenate([part.pop(name) for part in parts]) for name in names}
    )


def check_size(arena: TaskArena, episodes: int) -> None:
    """Refuse a recording that could pass the limit, judging by the size of one step."""
    obs = arena.start(range(1), 0, EVALUATION_DOMAIN)
    turn = next(play(SCRIPTED["random"], arena, obs, seat_rngs(arena, 0)))
    step = _of_the_turn(turn) | _of_the_world(arena.env)
    each = sum(array.nbytes for array in step.values()) * arena.config.max_ticks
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
    domain: str,
    rngs: list[np.random.Generator],
    condition: Condition | None,
) -> dict[str, Array]:
    obs = arena.start(batch, seed, domain)
    world, success = _of_the_world(arena.env), np.zeros(len(batch), np.bool_)
    final = {name: world[name].copy() for name in ("states", "places") if name in world}
    steps, episode = defaultdict(list), []
    for turn in play(team, arena, obs, rngs, condition):
        running = turn.active
        episode.append(np.flatnonzero(running))
        for name, array in (_of_the_turn(turn) | world).items():
            steps[name].append(array[running])
        world = _of_the_world(arena.env)
        for name, array in final.items():
            array[running] = world[name][running]
        success[running] = turn.outcome.success[running]
    lengths = np.bincount(np.concatenate(episode))
    starts = np.cumsum(lengths) - lengths

    def by_episode(each_step: list[Array]) -> Array:
        array = np.empty((lengths.sum(), *each_step[0].shape[1:]), each_step[0].dtype)
        for step, (rows, values) in enumerate(zip(episode, each_step, strict=True)):
            array[starts[rows] + step] = values
        return array

    return {
        **{name: by_episode(steps.pop(name)) for name in list(steps)},
        **{f"final_{name}": array for name, array in final.items()},
        "lengths": lengths,
        **({"success": success} if arena.has_success else {}),
    }


def _of_the_turn(turn: Turn) -> dict[str, Array]:
    return {
        "observations": np.stack(turn.obs, axis=1),
        "actions": np.stack(turn.actions, axis=1, dtype=np.float32),
        "rewards": turn.outcome.rewards,
    }


def _of_the_world(env: BatchEnv) -> dict[str, Array]:
    """The world's arrays at the time of the latest observation."""
    found = {"states": env.state(), "links": env.links, "senders": env.senders}
    found |= {"occupied": env.active, "first": env.first} if env.seats else {}
    places = [getattr(env.world, kind) for kind in ("agents", "goals") if hasattr(env.world, kind)]
    named = any(column.name == "agent_0.x" for column in env.config.rules.state_columns())
    if hasattr(env.world, "agents") and not named:
        found["places"] = np.concatenate(places, axis=1, dtype=np.float32)
    return {name: array for name, array in found.items() if array is not None}
