"""What the wrappers of a model's environment do to its observations.

Each wrapper is looked up by name in one table, and any other is refused.
"""

import abc
import inspect
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import gymnasium
import numpy as np
from gymnasium import spaces, wrappers

from gridcomm.adapters.games.wrapper import ChannelWrapper
from gridcomm.adapters.gymnasium_env.controls import TeamControl
from gridcomm.adapters.sb3.inputs import Append, Normalize, Rescale, Stack, Transform
from gridcomm.adapters.view import EngineView
from gridcomm.common.extras import needs
from gridcomm.engine import Config

with needs("sb3"):
    from stable_baselines3.common import vec_env
    from stable_baselines3.common.monitor import Monitor

WHOLE_TEAM = (
    "this model controls the whole team and sees every observation, so it cannot be split into "
    "seats: train on gridcomm.sb3_env instead"
)

# These and their subclasses change neither observations nor actions.
_HARMLESS: tuple[type, ...] = (
    Monitor,
    gymnasium.RewardWrapper,
    wrappers.NormalizeReward,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.TimeLimit,
    vec_env.DummyVecEnv,
    vec_env.VecCheckNan,
    vec_env.VecMonitor,
    vec_env.VecVideoRecorder,
)


class _Layer(NamedTuple):
    """One wrapper as one agent meets it, with the observation spaces inside and outside it."""

    wrapper: Any
    agent: Any
    before: spaces.Box
    after: spaces.Box


def _unchanged(layer: _Layer) -> list[Transform] | None:
    return [] if np.can_cast(np.float32, layer.after.dtype) else None


def _rescaled(layer: _Layer) -> list[Transform] | None:
    _, _, before, after = layer
    if not (before.is_bounded() and after.is_bounded()):
        return None
    span = before.high - before.low
    scale = (after.high - after.low) / np.where(span > 0, span, 1)
    return [Rescale(scale.ravel(), (after.low - scale * before.low).ravel())]


def _stacked(layer: _Layer, padding: str = "zero") -> list[Transform] | None:
    """A stack along a later axis is refused, since flattening would interleave its frames."""
    wrapper, _, before, after = layer
    on_first_axis = len(before.shape) == 1 or isinstance(wrapper, wrappers.FrameStackObservation)
    if padding not in ("zero", "reset") or not on_first_axis:
        return None
    return [Stack(after.low.size // before.low.size, pad_with_first=padding == "reset")]


def _timed(layer: _Layer) -> list[Transform]:
    step = 1 / layer.wrapper.max_timesteps if layer.wrapper.normalize_time else 1
    return [Append(np.zeros(1), np.full(1, step))]


def _extended(layer: _Layer) -> list[Transform] | None:
    """SuperSuit appends constant columns, so apply its function to zeros to read them."""
    if len(layer.before.shape) > 1:
        return None
    zeros = np.zeros(layer.before.shape, layer.before.dtype)
    extra = layer.wrapper._modify_observation(layer.agent, zeros)[len(zeros) :]
    return [Append(extra, np.zeros_like(extra))]


# An effect returns None for settings under which a seat cannot apply it.
_EFFECTS: dict[str, Callable[[_Layer], list[Transform] | None]] = {
    # Stable-Baselines3
    "VecNormalize": lambda layer: [Normalize(layer.wrapper)] if layer.wrapper.norm_obs else [],
    "VecFrameStack": _stacked,
    # Gymnasium
    "FlattenObservation": _unchanged,
    "FrameStackObservation": lambda layer: _stacked(layer, layer.wrapper.padding_type),
    "RescaleObservation": _rescaled,
    "TimeAwareObservation": _timed,
    # SuperSuit
    "agent_indicator_v0": _extended,
    "dtype": _unchanged,
    "flatten": _unchanged,
    "frame_stack_v1": _stacked,
    "frame_stack_v2": lambda layer: _stacked(layer, "reset"),
    "normalize_obs": _rescaled,
    "pad_observations_v0": _extended,
}
# PettingZoo's and SuperSuit's converters and reward wrappers. SuperSuit may not be installed.
_HARMLESS_NAMES = {
    *("aec_to_parallel_wrapper", "parallel_to_aec_wrapper", "OrderEnforcingWrapper"),
    *("SB3VecEnvWrapper", "ConcatVecEnv", "MarkovVectorEnv", "SingleVecEnv"),
    *("aec_reward_lambda", "gym_reward_lambda", "black_death_par"),
}


class Pipeline(NamedTuple):
    """How observations reached a model in training.

    Attributes:
        config: The task, if it is one of gridcomm's.
        seats: Each seat's transforms, or one list for all. None if the wrappers cannot be reached.
        shared: The transforms of the VecEnv wrappers, which follow those of `seats`.
        widths: For each list in `seats`, the width of an observation before its transforms.
        space: If `seats` is None, the observation space beneath the VecEnv wrappers.
    """

    config: Config | None = None
    seats: list[list[Transform]] | None = None
    shared: tuple[Transform, ...] = ()
    widths: tuple[int, ...] = ()
    space: Any = None


class _OtherWrapper(abc.ABC):  # noqa: B024
    """Any wrapper outside `_HARMLESS` is an instance, so `env_is_wrapped` can look for one."""

    @classmethod
    def __subclasshook__(cls, kind: type) -> bool:
        return not issubclass(kind, _HARMLESS)


def examine(venv: Any, ignore: tuple[type, ...]) -> Pipeline:
    """Raises ValueError for a wrapper that is neither in the table nor an instance of `ignore`."""
    chain = [venv]  # the innermost comes first
    while (inner := _inside(chain[0])) is not None:
        chain.insert(0, inner)
    bare = chain[0]
    pairs = [pair for pair in itertools.pairwise(chain) if not isinstance(pair[1], ignore)]
    outer = [pair for pair in pairs if isinstance(pair[1], vec_env.VecEnvWrapper)]
    shared = tuple(_transforms(outer))
    if isinstance(bare, EngineView | ChannelWrapper):
        if isinstance(getattr(bare, "control", None), TeamControl):
            raise ValueError(WHOLE_TEAM)
        agents = getattr(bare, "possible_agents", [None])
        seats = [_transforms([pair for pair in pairs if pair not in outer], a) for a in agents]
        widths = tuple(spaces.flatdim(_space(bare, agent)) for agent in agents)
        if not any(seats) and len(set(widths)) == 1:
            seats, widths = [[]], widths[:1]
        config = bare.config if isinstance(bare, EngineView) else None
        return Pipeline(config, seats, shared, widths)
    if isinstance(bare, vec_env.SubprocVecEnv) and not bare.closed and bare.has_attr("config"):
        [config] = bare.get_attr("config", 0)
        if isinstance(config, Config):
            return Pipeline(config, [[]], shared, _widths_in_workers(bare))
    return Pipeline(shared=shared, space=outer[0][0].observation_space if outer else None)


def _inside(env: Any) -> Any:
    """The first environment that `env` wraps, or None. Libraries store it under various names."""
    if isinstance(env, EngineView | ChannelWrapper):
        return None
    for name in ("venv", "envs", "vec_envs", "par_env", "gym_env", "env", "aec_env"):
        if (inner := getattr(env, "__dict__", {}).get(name)) is not None:
            return inner[0] if isinstance(inner, list) else inner
    return None


def _transforms(pairs: list[tuple[Any, Any]], agent: Any = None) -> list[Transform]:
    """The effects of each (inner environment, wrapper) pair on one agent's observations."""
    found = []
    for inner, wrapper in pairs:
        name = _name(wrapper)
        if isinstance(wrapper, _HARMLESS) or name in _HARMLESS_NAMES:
            continue
        layer = _Layer(wrapper, agent, _space(inner, agent), _space(wrapper, agent))
        known = name in _EFFECTS and isinstance(layer.after, spaces.Box)
        if (effect := _EFFECTS[name](layer) if known else None) is None:
            raise ValueError(
                f"this model cannot be played as it was trained: a seat cannot repeat its wrapper "
                f"{name}. If that changes neither observations nor actions, pass its class in "
                "ignore="
            )
        found += effect
    return found


def _name(wrapper: Any) -> str:
    """SuperSuit's wrappers share a few classes, so each is named after its inner function."""
    own = vars(wrapper)
    code = own.get("modifier_class") or own.get("change_observation_fn")
    code = code or type(own.get("modifier", wrapper))
    if not getattr(code, "__module__", "").startswith("supersuit"):
        return type(wrapper).__name__
    name = code.__qualname__.partition(".")[0]
    if name == "basic_obs_wrapper":
        return inspect.getclosurevars(code).nonlocals["module"].__name__.rpartition(".")[2]
    return name


def _space(env: Any, agent: Any) -> Any:
    space = env.observation_space
    return space(agent) if callable(space) else space


def _widths_in_workers(venv: vec_env.SubprocVecEnv) -> tuple[int, ...]:
    if any(venv.env_is_wrapped(cast(Any, _OtherWrapper), 0)):
        raise ValueError(
            f"a wrapper in {venv.env_method('__repr__', indices=0)[0]} may change this model's "
            "observations, and in a SubprocVecEnv it cannot be examined: load the model with the "
            "same wrappers in a DummyVecEnv"
        )
    shape = venv.observation_space.shape or ()
    if len(shape) > 1:
        raise ValueError(WHOLE_TEAM)
    return shape
