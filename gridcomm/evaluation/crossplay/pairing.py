"""Playing every ordered pair of teams."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from gridcomm.common import checks
from gridcomm.common.trust import Trust
from gridcomm.engine import Config, find_task
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.crossplay.result import MEASURES, CrossPlay
from gridcomm.evaluation.evaluator import LANGUAGE_EPISODES, MAX_EPISODES, play_references
from gridcomm.evaluation.measures import score_on
from gridcomm.evaluation.play import play_episodes
from gridcomm.language.metering import Meter, is_language
from gridcomm.teams import TeamError, find_team, task_for
from gridcomm.teams.lookup import OneTeam
from gridcomm.teams.mixed import MixedTeam, mixed

MAX_TEAMS = 32
DEFAULT_EPISODES = 2000


def crossplay(
    teams: Sequence[OneTeam] | MixedTeam,
    task: str | Config | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    greedy: bool = False,
    trust: Trust = False,
    max_calls: int | None = None,
    progress: Callable[[Sequence[Any]], Iterable[Any]] = iter,
    **options: Any,
) -> CrossPlay:
    """Play every ordered pair of teams, and each team with itself, on the same episodes.

    Args:
        teams: Usually the seeds of one recipe. Each is anything that `evaluate` takes as one team.
        task: A task id. By default what the first trained team was trained on.
        episodes: For each pair. By default 2,000, or 30 if any team is a language team.
        seed: Picks the episodes.
        greedy: Play the trained teams' deterministic policies.
        trust: Import the saved runs' own modules, as in `evaluate`.
        max_calls: The limit on a language model's calls, as in `evaluate`, for all pairs together.
        progress: Wraps the list of pairs to play.
        **options: Any option of the task.
    """
    check_teams(teams.members if isinstance(teams, MixedTeam) else teams)
    if isinstance(task, str):
        find_task(task)  # a module that the caller names is trusted, and a saved run may need it
    everyone: Any = find_team(teams, checks.flag("greedy", greedy), trust=trust)
    config = task_for(everyone, task, **options)
    meter = Meter(config) if is_language(everyone) else None
    if episodes is None:
        episodes = LANGUAGE_EPISODES if meter else DEFAULT_EPISODES
    episodes = checks.whole("episodes", episodes, 2, MAX_EPISODES)
    seed, arena = checks.whole("seed", seed, 0), TaskArena(config)
    names, members, count = everyone.names, everyone.members, len(everyone.members)
    # Self-play comes first, so that a team which cannot play the task is named early.
    pairs = sorted(itertools.product(range(count), repeat=2), key=lambda pair: pair[0] != pair[1])
    others = config.n_agents - 1
    seated = {pair: mixed([members[pair[0]], *[members[pair[1]]] * others]) for pair in pairs}
    if meter:
        meter.allow([(team, episodes) for team in seated.values()], max_calls)
    scores, by_episode = {}, {measure: np.zeros((2, episodes)) for measure in MEASURES}
    for row, column in progress(pairs):
        team, label = seated[row, column], f"{names[row]} beside {names[column]}"
        try:
            played = play_episodes(
                meter.watch(team, label) if meter else team, arena, episodes, seed
            )
        except TeamError as error:
            raise TeamError(f"{label}: {error}") from error
        scores[row, column] = score_on(config, played)
        part, cells = (0, count) if row == column else (1, count * (count - 1))
        for measure in MEASURES[1:] if played.success is None else MEASURES:
            by_episode[measure][part] += played.values(measure) / cells
    references = play_references(config, episodes, seed)
    return CrossPlay(
        teams=names,
        config=config,
        episodes=episodes,
        seed=seed,
        scores=[[scores[row, column] for column in range(count)] for row in range(count)],
        references={name: score_on(config, each) for name, each in references.items()},
        by_episode=by_episode,
        unfinished=[getattr(member, "unfinished", None) for member in members],
        deterministic=greedy,
        language=meter.usage() if meter else None,
        transcript=meter.transcript(str(config)) if meter else None,
    )


def check_teams(teams: Any) -> None:
    if not isinstance(teams, list | tuple):
        raise ValueError(f"cross-play takes a list of teams, got {teams!r:.80}")
    checks.whole("the number of teams", len(teams), 2, MAX_TEAMS)
