"""Checking a loaded model against the inputs that it was trained on.

A saved model keeps no wrapper, but it keeps its spaces and its last observations. It also
keeps the last raw observations, if it was trained under a `VecNormalize` or is off-policy.
"""

from typing import Any

import numpy as np
from gymnasium import spaces

from gridcomm.adapters.games.rules import GameRules
from gridcomm.adapters.gymnasium_env.controls import TeamControl
from gridcomm.adapters.sb3.wrappers import WHOLE_TEAM
from gridcomm.common.arrays import Array
from gridcomm.common.extras import needs
from gridcomm.engine import BatchEnv
from gridcomm.teams import Spec

with needs("sb3"):
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm

_WITH_ITS_ENV = (
    "load it with an environment that has the same wrappers and no worker processes, as in "
    "PPO.load(path, env=...)"
)


def last_inputs(model: BaseAlgorithm) -> Array | None:
    """(rows, width), or None if the model is untrained or was loaded with an environment."""
    last = model._last_obs
    return last.reshape(len(last), -1) if isinstance(last, np.ndarray) else None


def check_normalization(model: BaseAlgorithm, normalize: Any) -> None:
    """Refuse a model that has lost its `VecNormalize`, or has gained one since training."""
    last, raw = last_inputs(model), model._last_original_obs
    trained_in_this_process = (
        last is not None and model.env is not None and hasattr(model, "_logger")
    )
    if trained_in_this_process or not model.num_timesteps:
        return
    if normalize is not None:
        if normalize.norm_obs and raw is None:
            raise ValueError(
                "this model was trained on raw observations, but its environment has a "
                "VecNormalize: load it without one, or pass normalize=False"
            )
        return
    off_policy = isinstance(model, OffPolicyAlgorithm)
    if not isinstance(raw, np.ndarray) or (last is not None and _are_raw(last, raw, off_policy)):
        return
    if off_policy:
        raise ValueError(
            "this model may have been trained on normalized observations, and a loaded "
            f"{type(model).__name__} keeps no sure record of it: pass its VecNormalize as "
            "normalize=, or normalize=False if it had none"
        )
    raise ValueError(
        "this model was trained on normalized observations or rewards, and has lost its "
        "VecNormalize: pass it as normalize=, or normalize=False if it had norm_obs=False"
    )


def _are_raw(last: Array, raw: Array, off_policy: bool) -> bool:
    """Whether the last inputs show that they were not normalized."""
    raw = raw.reshape(len(raw), -1)
    # A normalized value is almost never a whole number, except 0 and the clipping limit.
    if (last == 1).any() or (last.any() and not (last % 1).any()) or np.array_equal(last, raw):
        return True
    if not off_policy or last.shape != raw.shape:
        return False
    # Under a VecNormalize both are from one step, and normalizing keeps the order within a column.
    # Without one, an off-policy model's `raw` is from the step before.
    in_order = np.take_along_axis(last, raw.argsort(axis=0), axis=0)
    return bool((np.diff(in_order, axis=0) < 0).any())


def check_unwrapped(
    trained: spaces.Box, actions: spaces.Space[Any], last: Array | None, spec: Spec
) -> None:
    """For a model whose wrappers are unknown: refuse it unless it saw this task's raw inputs."""
    here = spec.observation_space
    is_task = not isinstance(spec.config.rules, GameRules)
    if is_task and actions == TeamControl(BatchEnv(spec.config)).action_space:
        raise ValueError(WHOLE_TEAM)
    if actions != spec.action_space:
        difference = f"acts in {actions}"
    elif trained.shape == here.shape:
        if not (np.allclose(trained.low, here.low) and np.allclose(trained.high, here.high)):
            difference = "was trained on observations with other bounds"
        elif last is not None and is_task and not _could_come_from(last, spec):
            difference = "was last shown observations that this task does not give"
        else:
            return
    else:
        difference = f"takes observations of shape {trained.shape}"
        frames, rest = divmod(trained.low.size, here.low.size)
        if frames > 1 and not rest:
            difference += f", as a frame stack of {frames} would give"
    raise ValueError(
        f"the model {difference}, but on {spec.config} an agent has {here.shape} and "
        f"{spec.action_space}: name the task and options that it was trained on. If a wrapper "
        f"changed its observations or actions, {_WITH_ITS_ENV}"
    )


def _could_come_from(last: Array, spec: Spec) -> bool:
    """Whether `last` is within bounds, and whole in the columns that random play keeps whole."""
    space, env = spec.observation_space, BatchEnv(spec.config, 32)
    env.action_space.seed(0)
    moves = [env.layout.flatten(env.action_space.sample()) for _ in range(32 * env.n_agents)]
    flat = np.reshape(moves, (32, env.n_agents, -1))
    seen = np.concatenate([env.reset(0)[0], *(env.step_flat(flat)[0] for _ in range(8))])
    whole = ~(seen % 1).any(axis=(0, 1)) & seen.any(axis=(0, 1))
    return bool(
        ((space.low <= last) & (last <= space.high)).all() and not (last % 1)[:, whole].any()
    )
