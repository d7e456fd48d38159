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
from gridcomm.evaluation.conditions import CONDITIONS, Condition, cut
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

    def heard(batch: range) -> list[tuple[Array, Condition]]:
        made = make_condition(condition, players, arena, batch, seed)
        return [(np.arange(len(batch)), made)] if made else []

    return record_episodes(players, arena, episodes, seed, EVALUATION_DOMAIN, heard)


def record_with_placebo(
    team: Team, arena: TaskArena, episodes: int, seed: int
) -> tuple[Recording, Recording]:
    """Fresh episodes as played, and as many with the channel cut.

    They share batches and are assigned at random, so that a team's drift affects both alike.
    """
    rng = np.random.default_rng(streams.hashed("placebo", seed))
    is_cut = rng.permutation(2 * episodes) % 2 > 0

    def heard(batch: range) -> list[tuple[Array, Condition]]:
        return [(np.flatnonzero(is_cut[batch]), cut)]

    both = record_episodes(team, arena, 2 * episodes, seed, "placebo", heard)
    return both.select(~is_cut), both.select(is_cut)


def record_episodes(
    team: Team,
    arena: TaskArena,
    episodes: int,
    seed: int,
    domain: str,
    conditions: Callable[[range], list[tuple[Array, Condition]]] = lambda batch: [],
) -> Recording:
    """Each `domain` has episodes of its own. `conditions(batch)` is `heard` in `play`."""
    rngs = seat_rngs(arena, seed if domain == EVALUATION_DOMAIN else f"{domain}/{seed}")
    steps, endings = _Rows(), _Rows()
    for batch in batches(arena, episodes):
        heard = conditions(batch)
        obs = arena.start(batch, seed, domain)
        world = _of_the_world(arena.env)
        for turn in play(team, arena, obs, rngs, heard):
            done = {"observations": turn.obs, "actions": turn.actions, "rewards": turn.rewards}
            steps.add(batch, turn.active, done | world)
            world = _of_the_world(arena.env)
            final = {f"final_{name}": world[name] for name in ("states", "places") if name in world}
            endings.add(batch, turn.active & turn.ended, final | {"success": turn.success})
    arrays = steps.by_episode() | endings.by_episode()
    if not arena.config.rules.has_success:
        del arrays["success"]
    return Recording(arena.config, lengths=np.bincount(np.concatenate(steps.episodes)), **arrays)


def check_size(arena: TaskArena, episodes: int) -> None:
    """Refuse a recording that could pass the limit, judging by the size of one step."""
    obs = arena.start(range(1), 0, EVALUATION_DOMAIN)
    step = obs.nbytes + sum(array.nbytes for array in _of_the_world(arena.env).values())
    step += len(obs) * (4 * arena.layout.action_width + 8)  # the actions and rewards
    each = step * arena.config.max_ticks
    if episodes * each > MAX_RECORDING_BYTES:
        raise ValueError(
            f"{episodes:,} episodes could take {episodes * each >> 20:,} MiB, past the limit of "
            f"{MAX_RECORDING_BYTES >> 20:,} MiB for a recording: with these options at most "
            f"{MAX_RECORDING_BYTES // each:,} fit"
        )


class _Rows:
    """Collects rows of named arrays in the order of play, and sorts them by episode."""

    def __init__(self) -> None:
        self.episodes: list[Array] = []
        self._arrays: dict[str, list[Array]] = defaultdict(list)

    def add(self, batch: range, chosen: Array, arrays: dict[str, Array]) -> None:
        self.episodes.append(batch.start + np.flatnonzero(chosen))
        for name, array in arrays.items():
            self._arrays[name].append(array[chosen])

    def by_episode(self) -> dict[str, Array]:
        order = np.argsort(np.concatenate(self.episodes), kind="stable")
        return {name: np.concatenate(self._arrays.pop(name))[order] for name in list(self._arrays)}


def _of_the_world(env: BatchEnv) -> dict[str, Array]:
    """The world's arrays at the time of the latest observation."""
    found = {"states": env.state(), "links": env.links, "senders": env.senders}
    found |= {"occupied": env.active, "first": env.first} if env.seats else {}
    places = [getattr(env.world, kind) for kind in ("agents", "goals") if hasattr(env.world, kind)]
    named = any(column.name == "agent_0.x" for column in env.config.rules.state_columns())
    if hasattr(env.world, "agents") and not named:
        found["places"] = np.concatenate(places, axis=1, dtype=np.float32)
    return {name: array for name, array in found.items() if array is not None}
