"""Score a team under every condition, beside the references."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gridcomm.adapters.games.rules import GameRules
from gridcomm.adapters.games.task import GameLike, configure_game
from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.common.trust import Trust
from gridcomm.engine import Config, find_task
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.conditions import CONDITIONS
from gridcomm.evaluation.episodes import Episodes
from gridcomm.evaluation.experiment import assign, by_condition, is_stateless, plan
from gridcomm.evaluation.measures import against_silence, gain, measure_of, score_on
from gridcomm.evaluation.oracle import oracle_in
from gridcomm.evaluation.play import play_episodes
from gridcomm.evaluation.report import Report
from gridcomm.evaluation.schedule import Progress, Work, run
from gridcomm.evaluation.statistics import Span
from gridcomm.evaluation.verdict import (
    ABLATIONS,
    ReturnCeiling,
    beats_ceiling,
    beats_channel,
    bits_proven,
    ceiling_of,
    channel_ceiling_of,
    p_values,
    verdict,
)
from gridcomm.language.metering import Meter, is_language
from gridcomm.teams import SCRIPTED, Team, TeamLike, find_team, task_for
from gridcomm.teams.greedy import greedy_of
from gridcomm.teams.mixed import MixedTeam

MAX_EPISODES = 10_000_000
DEFAULT_EPISODES = 10_000
LANGUAGE_EPISODES = 30
_GAME_AGENT_STEPS, _GAME_EPISODES_UNIT = 20_000, 50


def evaluate(
    team: TeamLike,
    task: str | Config | GameLike | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    conditions: Sequence[str] | None = None,
    greedy: bool = False,
    trust: Trust = False,
    jobs: int | None = None,
    max_calls: int | None = None,
    informed: bool = False,
    progress: Progress = iter,
    **options: Any,
) -> Report:
    """Play fresh episodes under randomly assigned conditions, and say whether messages mattered.

    The same team plays the donors of `shuffled`, whose messages have met the channel's noise, loss
    and range. Where a donor's link is closed, the next donor's message is used.

    Args:
        team: A factory, a script's or checkpoint's name, a run directory, "module:factory"
            or "path/to/file.py:factory". A list seats one team in each seat.
        task: A task id. By default what a trained team was trained on, otherwise Forced-v0.
            Or a game from `with_channel`, or a function that makes one.
        episodes: For each condition, from 2 to 10,000,000. By default 10,000; for a language
            team 30; and for a wrapped game as many as take about 20,000 agent steps.
        seed: Picks the episodes, from a domain that training never uses.
        conditions: Play only these, which must include "normal". With a channel, a verdict needs
            "cut" and "shuffled" too. By default all are played, or for a language team these three.
        greedy: Play a trained team's deterministic (argmax) policy.
        trust: Import a saved run's own modules, which runs them. "changed" also accepts a module
            whose source has changed since training.
        jobs: The most processes that play a trained or other stateless team. By default
            OMP_NUM_THREADS, or else one for each core. The report does not depend on it.
        max_calls: Refuse a run that could call a language model more often. By default the team's
            own limit, which is 10,000 unless it was given another.
        informed: For a language team, add the reference `informed`: the same model, told the hidden
            facts, with no messages. If that fails too, then play is the problem and not talk.
        progress: Wraps a range with an item for each episode, as `rich.progress.track` does.
        **options: Any option of the task. Training aids, such as shaping, are set to 0.
            For a game, only `max_steps` and `return_range`.
    """
    episodes = None if episodes is None else checks.whole("episodes", episodes, 2, MAX_EPISODES)
    jobs = None if jobs is None else checks.whole("jobs", jobs, 1, 1024)
    seed = checks.whole("seed", seed, 0)
    greedy, informed = checks.flag("greedy", greedy), checks.flag("informed", informed)
    if isinstance(task, str):
        find_task(task)  # a module that the caller names is trusted, and a saved run may need it
    players = find_team(team, greedy, trust=trust)
    arena = TaskArena(_config(players, task, options))
    config, span = arena.config, arena.return_range
    meter = Meter(config) if is_language(players) else None
    if informed and not meter:
        raise ValueError("informed is for language teams; other teams have the oracle reference")
    episodes = episodes or (LANGUAGE_EPISODES if meter else default_episodes(config))
    names = _conditions(conditions, arena, ("normal", *ABLATIONS) if meter else CONDITIONS)
    assigned = assign(episodes, seed, names)
    silent_teams = config.rules.other_silent_teams
    mute = TaskArena(config.replace(channel=None))

    def work(team: Team, arena: TaskArena, numbers: Array = assigned["normal"]) -> Work:
        return Work(episodes, functools.partial(play_episodes, team, arena, numbers, seed))

    extras = {name: work(each, mute) for name, each in _references(mute, silent_teams).items()}
    if meter:
        has_donors = "shuffled" in names
        meter.allow([(players, episodes * (len(names) + has_donors + informed))], max_calls)
        if informed:
            control = meter.watch(players, "informed", state=lambda: arena.env.state())
            extras["informed"] = work(control, arena)
    elif conditions is None and (deterministic := greedy_of(players)) is not players:
        unplayed = episodes * len(names) + np.arange(episodes)
        extras = {"greedy": work(deterministic, arena, unplayed), **extras}
    batches = plan(meter.watch(players) if meter else players, arena, episodes, seed, names)
    if meter or not is_stateless(players, arena):  # a meter counts only this process's calls
        jobs = 1
    results = run([*batches, *extras.values()], jobs, progress)
    played = by_condition(results[: len(batches)], arena, assigned)
    others = {
        name: _with_success(each, arena)
        for name, each in zip(extras, results[len(batches) :], strict=True)
    }
    everything, normal = played | others, played["normal"]
    _check_range(everything, span)
    scores = {name: score_on(config, each) for name, each in everything.items()}
    references = [name for name in others if name != "greedy"]
    silent = {name: others[name] for name in ("silent", *silent_teams, "random") if name in others}
    ablations = [name for name in ABLATIONS if name in played]
    measure = measure_of(config)  # a wrapped game's measure is known only after play
    ceiling, channel_ceiling = ceiling_of(config), channel_ceiling_of(config)
    above_channel = beats_channel(normal, channel_ceiling)
    judged = above_channel or not arena.channel or len(ablations) == len(ABLATIONS)
    title = f"{config}; deterministic policy" if greedy else str(config)
    return Report(
        title=title,
        task=config.task.id if config.task.registered else None,
        options=config.options(),
        episodes=episodes,
        seed=seed,
        conditions={name: scores[name] for name in played},
        references={name: scores[name] for name in references},
        greedy=scores.get("greedy"),
        effects={
            name: gain(config, "return", normal, everything[name])
            for name in (*ABLATIONS, "silent")
            if name in everything
        },
        measure=measure,
        measure_effects={name: gain(config, measure, normal, played[name]) for name in ablations},
        against_silence=against_silence(config, normal, silent) if "silent" in silent else [],
        silent_ceiling=None if isinstance(ceiling, ReturnCeiling) else ceiling,
        silent_return_ceiling=ceiling.value if isinstance(ceiling, ReturnCeiling) else None,
        channel_ceiling=channel_ceiling,
        above_channel_ceiling=above_channel,
        bits_proven=bits_proven(normal, ceiling),
        verdict=verdict(played, ceiling, channel_ceiling, measure) if judged else None,
        p_values=p_values(played, measure),
        above_ceiling=beats_ceiling(normal, ceiling),
        return_range=span,
        agents=arena.agents,
        unfinished=getattr(players, "unfinished", None),
        mixed=players.names if isinstance(players, MixedTeam) else None,
        deterministic=greedy,
        unheard=config.why_unheard() if arena.channel else None,
        language=meter.usage() if meter else None,
        transcript=meter.transcript(title, assigned) if meter else None,
    )


def default_episodes(config: Config) -> int:
    """A wrapped game is stepped in Python, about a thousand times as slowly as a task."""
    if not isinstance(rules := config.rules, GameRules):
        return DEFAULT_EPISODES
    steps = max(1, min(rules.max_steps, rules.game.longest_trial))
    units = _GAME_AGENT_STEPS // (rules.n_agents * steps * _GAME_EPISODES_UNIT)
    return max(1, units) * _GAME_EPISODES_UNIT


def play_references(config: Config, episodes: int | Array, seed: int) -> dict[str, Episodes]:
    """Play `random`, and `silent` and `oracle` if the task has them, with no channel."""
    arena = TaskArena(config.replace(channel=None))
    teams = _references(arena, {})
    return {name: play_episodes(team, arena, episodes, seed) for name, team in teams.items()}


def _references(arena: TaskArena, silent_teams: Mapping[str, str]) -> dict[str, Team]:
    hooks, teams = arena.config.task.hooks, {"random": SCRIPTED["random"]}
    if "silent" in hooks:
        teams["silent"] = SCRIPTED["silent"]
    teams |= {name: find_team(factory) for name, factory in silent_teams.items()}
    if "oracle" in hooks:
        teams["oracle"] = oracle_in(arena)
    return teams


def _conditions(
    chosen: Sequence[str] | None, arena: TaskArena, default: Sequence[str]
) -> Sequence[str]:
    """The chosen conditions in the standard order, so that the caller's order has no effect."""
    known = CONDITIONS if arena.channel else ("normal",)
    if chosen is None:
        return [name for name in known if name in default]
    if not isinstance(chosen, list | tuple | set) or "normal" not in chosen:
        raise ValueError(f"conditions must be a list that includes 'normal', got {chosen!r:.80}")
    checks.all_known("condition" if arena.channel else "condition without a channel", chosen, known)
    return [name for name in known if name in chosen]


def _config(team: Team, task: Any, options: dict[str, Any]) -> Config:
    if task is None or isinstance(task, str | Config):
        return task_for(team, task, **options)
    if not (callable(task) or hasattr(task, "step")):
        raise ValueError(f"a task is an id, such as 'Forced-v0', or a game, got {task!r:.80}")
    config, trained_on = configure_game(task, **options), getattr(team, "config", None)
    is_game = isinstance(config.rules, GameRules)
    if is_game and isinstance(trained_on, Config) and not isinstance(trained_on.rules, GameRules):
        raise ValueError(f"this team was trained on {trained_on.task.id}, not on this game")
    return config.without_aids()


def _with_success(played: Episodes, arena: TaskArena) -> Episodes:
    """If a wrapped game first reported success after these episodes, they all failed."""
    if played.success is not None or not arena.config.rules.has_success:
        return played
    return dataclasses.replace(played, success=np.zeros(len(played.returns), np.bool_))


def _check_range(played: dict[str, Episodes], span: Span | None) -> None:
    if span is None:
        return
    slack = 1e-6 * max(1, *map(abs, span))  # for rewards in float32
    for name, each in played.items():
        outside = each.returns[(each.returns < span[0] - slack) | (each.returns > span[1] + slack)]
        if len(outside):
            raise ValueError(
                f"an episode's return was {outside[0]:g} ({name}), outside the declared "
                f"return_range of {span[0]:g} to {span[1]:g}"
            )
