"""Score a team under every condition, beside the references."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from gridcomm.adapters.pettingzoo_env import ParallelEnv
from gridcomm.common import checks
from gridcomm.engine import Config
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.conditions import CONDITIONS
from gridcomm.evaluation.game_arena import Game, GameArena
from gridcomm.evaluation.oracle import play_oracle
from gridcomm.evaluation.play import Episodes, play_episodes
from gridcomm.evaluation.report import Report, Score
from gridcomm.evaluation.statistics import paired_effect
from gridcomm.evaluation.verdict import message_effects, verdict
from gridcomm.teams import SCRIPTED, Team, TeamLike, find_team, task_for
from gridcomm.teams.scripted import quiet_random

MAX_EPISODES = 10_000_000

# The conditions without information go first, so nothing remembered from `normal` can help them.
PLAY_ORDER = ("cut", "shuffled", "normal", "constant", "echo")


def evaluate(
    team: TeamLike,
    task: str | Config | Game | None = None,
    *,
    episodes: int = 10_000,
    seed: int = 0,
    greedy: bool = False,
    progress: Callable[[Sequence[str]], Iterable[str]] = iter,
    **options: Any,
) -> Report:
    """Play one fixed set of episodes under each condition, and say whether messages mattered.

    Args:
        team: A factory, a script's or checkpoint's name, a run directory, or "module:factory".
        task: A task id. By default what a trained team was trained on, otherwise Forced-v0.
            Or a game from `with_channel`, or a function that makes one.
        episodes: Episodes for each condition, each played to its end.
        seed: Picks the episodes, from a domain that training never uses.
        greedy: Play a trained team's greedy twin.
        progress: Wraps the list of conditions to play, as `rich.progress.track` does.
        **options: Any option of the task. Training aids, such as shaping, are set to 0.
            For a game, only `max_steps`.
    """
    episodes = checks.whole("episodes", episodes, 2, MAX_EPISODES)
    seed = checks.whole("seed", seed, 0)
    greedy = checks.flag("greedy", greedy)
    players = find_team(team, greedy)
    arena = _arena(players, task, options)
    config = arena.config
    played = {
        name: play_episodes(players, arena, episodes, seed, name)
        for name in progress(PLAY_ORDER if arena.channel else ["normal"])
    }
    twin = players.greedy() if hasattr(players, "greedy") else players
    twin_played = None if twin is players else play_episodes(twin, arena, episodes, seed)
    if isinstance(config, Config):
        references = play_references(config, episodes, seed)
        ceiling = config.rules.silent_ceiling()
    else:
        references = {"random": play_episodes(quiet_random, arena, episodes, seed)}
        ceiling = None
    effects = message_effects(played)
    if "silent" in references:
        effects["silent"] = paired_effect(played["normal"].returns, references["silent"].returns)
    return Report(
        title=str(config) + "; greedy play" * greedy,
        task=config.task.id if isinstance(config, Config) else None,
        options=config.options(),
        episodes=episodes,
        seed=seed,
        conditions={name: Score.of(played[name]) for name in CONDITIONS if name in played},
        references={name: Score.of(result) for name, result in references.items()},
        greedy=Score.of(twin_played) if twin_played else None,
        effects=effects,
        silent_ceiling=ceiling,
        verdict=verdict(played, ceiling),
    )


def play_references(config: Config, episodes: int, seed: int) -> dict[str, Episodes]:
    """Those of `random`, `silent` and `oracle` that the task has. None of them pays to talk."""
    arena = TaskArena(config.replace(channel=None))
    references = {"random": play_episodes(SCRIPTED["random"], arena, episodes, seed)}
    if "silent" in config.task.hooks:
        references["silent"] = play_episodes(SCRIPTED["silent"], arena, episodes, seed)
    if "oracle" in config.task.hooks:
        references["oracle"] = play_oracle(arena, episodes, seed)
    return references


def _arena(team: Team, task: Any, options: dict[str, Any]) -> TaskArena | GameArena:
    if isinstance(task, ParallelEnv):  # one of our own, which the engine plays far faster
        task = task.config
    if task is None or isinstance(task, str | Config):
        return TaskArena(task_for(team, task, **options))
    if not (callable(task) or hasattr(task, "step")):
        raise ValueError(f"a task is an id, such as 'Forced-v0', or a game, got {task!r:.80}")
    checks.all_known("option for a game", options, ["max_steps"])
    if isinstance(trained_on := getattr(team, "config", None), Config):
        raise ValueError(f"this team was trained on {trained_on.task.id}, not on this game")
    return GameArena(task, **options)
