"""A function that makes a game, as a task.

The task's options are `channel`, `frame_stack`, `max_steps`, `return_range`, and each argument of
the function whose default is JSON data. Other arguments become options if `register` gives them a
value. `max_steps` can lengthen episodes only if the function takes `max_steps` or `max_cycles`.

Up to three random episodes of at most 1,000 steps are played first, to see whether the game reports
`is_success` and to find its time limit. That is the game's `max_cycles` or `max_steps`, or else the
step on which all trials were truncated. Failing both, a registered game gets 100 times its longest
trial, between 1,000 and 10,000 steps, and an unregistered one 10,000. A longer episode is an error.
A critic sees the game's `state()` if that gives a fixed number of finite values on every step of
the trials, and otherwise all observations joined.

Seat i is `spec.config.agents[i]`. A team gets each seat's own spaces, and the trainer gives seats
that differ separate weights. Batches, recordings and the other interfaces instead pad all seats to
one space, with zeros before the inbox and before the message. Moves are then clipped to the seat's
bounds, and `batch.layouts[seat].crop(obs)` removes the padding.
"""

import dataclasses
import functools
import inspect
import json
import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import pettingzoo

from gridcomm.adapters.games.rules import GameRules
from gridcomm.adapters.games.survey import Game, name_of
from gridcomm.adapters.games.wrapper import ChannelWrapper
from gridcomm.adapters.pettingzoo_env import ParallelEnv
from gridcomm.channel import Channel
from gridcomm.common import checks
from gridcomm.common.arrays import as_reals
from gridcomm.engine import Config, Task, configure
from gridcomm.teams.protocol import blame
from gridcomm.worlds.base import MAX_STEPS, Rules

Factory: TypeAlias = Callable[..., pettingzoo.ParallelEnv]
GameLike: TypeAlias = pettingzoo.ParallelEnv | Factory

UNSTATED_STEPS = 10_000
_EVALUATED_TOGETHER = 64
_LIMITS = ("max_steps", "max_cycles")
_ENGINE_OPTIONS = ("channel", "frame_stack", "return_range")


@dataclasses.dataclass(frozen=True, kw_only=True)
class GameTask(Task):
    """Each set of arguments is surveyed once, so configuring the task again makes no game.

    Attributes:
        parameters: The default of each argument of `factory` that is an option.
        evaluated_together: The most games that an evaluation holds.
    """

    factory: Factory
    parameters: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    evaluated_together: int = _EVALUATED_TOGETHER
    surveys: dict[str, Game] = dataclasses.field(default_factory=dict, repr=False, compare=False)

    def option_types(self) -> dict[str, Any]:
        own = {name: type(default) for name, default in self.parameters.items()}
        own.pop("max_cycles", None)
        return {"n_agents": int, "max_steps": int, "return_range": None, **own}

    def make_rules(self, **options: Any) -> GameRules:
        span, limit = options.pop("return_range", None), options.pop("max_steps", None)
        if limit is not None:
            limit = checks.whole("max_steps", limit, 1, MAX_STEPS)
            options |= dict.fromkeys(_LIMITS, limit)
        given = {name: options[name] for name in self.parameters if name in options}
        arguments = _as_json({**self.parameters, **given})
        if (key := json.dumps(arguments)) not in self.surveys:
            self.surveys[key] = Game(functools.partial(self.factory, **given), self.registered)
        game = self.surveys[key]
        n_agents = len(game.seats)
        if "n_agents" not in self.parameters and options.get("n_agents", n_agents) != n_agents:
            raise ValueError(
                f"{self.id} has {n_agents} agents, and the function that makes it takes no n_agents"
            )
        limits = [limit, *(arguments.pop(name, None) for name in _LIMITS)]
        limit = next(filter(None, limits), None)
        return GameRules(
            n_agents=n_agents,
            max_steps=limit or game.limit or self._unstated_limit(game),
            agents=tuple(seat.agent for seat in game.seats),
            arguments=arguments,
            span=None if span is None else _checked_range(span),
            game=game,
            must_end=limit is None,
            evaluated_together=self.evaluated_together,
        )

    def options_of(self, rules: Rules) -> dict[str, Any]:
        assert isinstance(rules, GameRules)
        return {
            "n_agents": rules.n_agents,
            "max_steps": rules.max_steps,
            **rules.arguments,
            "return_range": rules.span and list(rules.span),
        }

    def _unstated_limit(self, game: Game) -> int:
        """A recording's size grows with the limit, so a game with short trials gets a lower one."""
        ample = max(1000, 100 * game.longest_trial) if self.registered else UNSTATED_STEPS
        return min(ample, UNSTATED_STEPS)


def game_task(id: str, factory: Factory, options: Mapping[str, Any]) -> GameTask:
    """The task of a factory. If it takes `**kwargs`, the keys of `options` become its options."""
    parameters: dict[str, Any] = {}
    for name, parameter in inspect.signature(factory).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            ours = {"max_steps", *_ENGINE_OPTIONS}
            extra = {key: options[key] for key in options if key.split(".")[0] not in ours}
            parameters = extra | parameters
        elif parameter.kind is not parameter.POSITIONAL_ONLY and name not in _ENGINE_OPTIONS:
            default = options.get(name, parameter.default)
            if isinstance(default, bool | int | float | str | list | tuple | dict | None):
                parameters[name] = default
    return GameTask(
        id, GameRules, {"channel": _own_channel}, factory=factory, parameters=parameters
    )


def configure_game(game: GameLike, /, **options: Any) -> Config:
    """The task of an unregistered game, or of a function that makes one."""
    with blame("making the game"):
        made = game() if callable(game) else game
    inner = made
    while type(inner) is ChannelWrapper and inner.channel is None:
        inner = inner.env
    # The engine plays its own task far faster, and knows its ceiling.
    if type(inner) is ParallelEnv:
        return configure(inner.config, **options)
    checks.all_known("option for a game", options, ["max_steps", "return_range"])
    task = GameTask(
        name_of(made),
        GameRules,
        {"channel": _own_channel},
        factory=game if callable(game) else lambda: made,
        registered=False,
        evaluated_together=_EVALUATED_TOGETHER if callable(game) else 1,
    )
    return configure(task, **options)


def _own_channel(rules: GameRules) -> Channel | None:
    return rules.game.channel


def _as_json(arguments: Mapping[str, Any]) -> dict[str, Any]:
    try:
        return json.loads(json.dumps(arguments))
    except TypeError as error:
        raise ValueError(f"a game's options are stored with its runs, as JSON: {error}") from None


def _checked_range(span: Any) -> tuple[float, float]:
    low, high = as_reals("return_range", span, (2,)).tolist()
    if not -math.inf < low <= high < math.inf:
        raise ValueError(f"return_range must be (least, most), both finite, got {span!r}")
    return low, high
