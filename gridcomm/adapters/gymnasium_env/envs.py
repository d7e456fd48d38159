"""The single and the vector environment."""

import copy
from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from gridcomm.adapters.gymnasium_env.controls import SeatControl, TeamControl, control_of
from gridcomm.adapters.view import EngineView, SingleView, render_metadata
from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv, Config, configure
from gridcomm.teams import TeamLike

# Gymnasium's names, such as "NextStep", and the engine's, such as "next_step".
_AUTORESET = {name: mode for mode in AutoresetMode for name in (mode.value, mode.name.lower())}


class _Controlled(EngineView):
    """What the single and the vector environment share."""

    control: TeamControl | SeatControl
    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        """Wrappers read the time limit here. The engine enforces it, without a `TimeLimit`."""
        if self._spec is not None:
            self._spec.max_episode_steps = self.config.max_ticks
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = copy.copy(spec)

    def _begin(self, seed: int | None, obs: Array) -> Array:
        self.control.note(obs, seeded=seed is not None)
        return self.control.seen(obs)


class GymnasiumEnv(SingleView, _Controlled, gymnasium.Env[Any, Any]):
    """The whole team under one controller or, given a `partner`, one `seat` beside that team.

    A policy over the whole team sees every observation, so it needs no messages.
    """

    metadata = render_metadata()

    def __init__(
        self,
        task: str | Config,
        *,
        partner: TeamLike | None = None,
        seat: int | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if "frameskip" in options and not hasattr(configure(task), "frameskip"):
            # TorchRL always passes `frameskip`, and tries again without it only after this error.
            raise TypeError("GymnasiumEnv got an unexpected keyword argument 'frameskip'")
        super().__init__(configure(task, **options), render_mode)
        self.metadata = render_metadata()  # Gymnasium's vector environments write to it
        self.control = control_of(self.batch, partner, seat)
        self.observation_space = self.control.observation_space
        self.action_space = self.control.action_space

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        return self._begin(seed, self._reset_batch(seed, options))[0], {"is_success": False}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        control = self.control
        obs, rewards, terminated, truncated, info = self.batch.step_flat(
            control.flatten(action, ())
        )
        control.note(obs)
        self._show()
        reward = control.reward(rewards).item()
        info["is_success"] = info["is_success"].item()
        return control.seen(obs)[0], reward, terminated.item(), truncated.item(), info


class GymnasiumVectorEnv(_Controlled, gymnasium.vector.VectorEnv):
    """`GymnasiumEnv` over a whole batch of the engine."""

    metadata = {**render_metadata(), "autoreset_mode": AutoresetMode.NEXT_STEP}  # noqa: RUF012

    def __init__(
        self,
        task: str | Config,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        partner: TeamLike | None = None,
        seat: int | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        name = autoreset_mode.value if isinstance(autoreset_mode, AutoresetMode) else autoreset_mode
        mode = _AUTORESET[checks.one_of("autoreset_mode", name, _AUTORESET)]
        config = configure(task, **options)
        if max_episode_steps not in (None, -1):  # as in gymnasium.make, it can only shorten
            ticks = config.max_ticks // config.max_steps  # the limit counts talk rounds too
            limit = checks.whole("max_episode_steps", max_episode_steps, ticks) // ticks
            config = config.replace(max_steps=min(limit, config.max_steps))
        super().__init__(BatchEnv(config, num_envs, mode.name.lower()), render_mode)
        self.metadata = {**render_metadata(), "autoreset_mode": mode}
        self.autoreset_mode = mode
        self.num_envs = self.batch.num_envs
        self.control = control_of(self.batch, partner, seat)
        self.single_observation_space = self.control.observation_space
        self.single_action_space = self.control.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        mask = options.get("reset_mask") if isinstance(options, Mapping) else None
        manual_reset = self.autoreset_mode is AutoresetMode.DISABLED
        if mask is not None and not manual_reset:
            raise ValueError("reset_mask needs make_vec(..., autoreset_mode='Disabled')")
        obs = self._reset_batch(seed, options, mask)
        begun = np.ones(self.num_envs, np.bool_) if mask is None else np.array(mask)
        if not begun.all():
            obs[~begun] = self._last_obs[~begun]
        if manual_reset:
            self._last_obs: Array = obs.copy()
        return self._begin(seed, obs), {"is_success": np.zeros_like(begun), "_is_success": begun}

    def step(self, actions: Any) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        control, manual_reset = self.control, self.autoreset_mode is AutoresetMode.DISABLED
        if manual_reset and self.batch.ended_count:  # checked before a partner can act
            raise ValueError("an episode has ended: call reset(), with a reset_mask in its options")
        flat = control.flatten(actions, (self.num_envs,))
        obs, rewards, terminated, truncated, info = self.batch.step_flat(flat)
        if manual_reset:
            self._last_obs = obs.copy()
        control.note(obs)
        self._show()
        info["_is_success"] = np.ones(self.num_envs, np.bool_)
        final_obs = info.pop("final_obs", None)
        if final_obs is not None and (ended := terminated | truncated).any():
            info["final_obs"] = control.seen(final_obs)
            info["final_info"] = {
                "is_success": info["is_success"].copy(),
                "_is_success": ended.copy(),
            }
            info["_final_obs"], info["_final_info"] = ended, ended.copy()
        return control.seen(obs), control.reward(rewards), terminated, truncated, info

    def state(self) -> Array:
        """(num_envs, S): the whole world, for critics and analysis. No agent sees it."""
        return self.batch.state()

    def render(self) -> Any:
        """A frame for each environment. In human mode, the window shows the first."""
        if self.render_mode in ("human", None):
            return self._draw()
        return tuple(self._draw(row) for row in range(self.num_envs))

    def close_extras(self, **kwargs: Any) -> None:
        self._close_window()
