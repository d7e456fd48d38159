"""The Gymnasium view that EPyMARL expects: `Tuple` spaces, and a reward for each agent."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium
from gymnasium import spaces

from gridcomm.adapters.flat_action import FlatAction, shared_layout
from gridcomm.adapters.view import SingleView, render_metadata
from gridcomm.common.arrays import Array
from gridcomm.engine import Config, configure


class TupleEnv(SingleView, gymnasium.Env[Any, Any]):
    """Each agent has its own observation, and one `Discrete` action."""

    metadata = render_metadata()

    def __init__(
        self, task: str | Config, *, render_mode: str | None = None, **options: Any
    ) -> None:
        super().__init__(configure(task, **options), render_mode)
        self.n_agents = n = self.batch.n_agents
        self.flat = discrete_action(self.config)
        # Each agent has its own space objects, so that a seeded Tuple samples them independently.
        self.observation_space = spaces.Tuple(self.layout.observation_space() for _ in range(n))
        self.action_space = spaces.Tuple(FlatAction(self.layout).space for _ in range(n))

    def seed(self, seed: int | None = None) -> None:
        """EPyMARL calls this to seed the coming episodes."""
        if seed is not None:
            self.batch.reseed(seed)

    def reset(
        self, *, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[tuple[Array, ...], dict[str, Any]]:
        return tuple(self._reset_batch(seed, options)[0]), {"is_success": False}

    def step(  # type: ignore[override]
        self, action: Sequence[int]
    ) -> tuple[tuple[Array, ...], list[float], bool, bool, dict[str, Any]]:
        flat = self.flat.decode(action, (self.n_agents,))
        obs, rewards, ending, timeout, info = self.batch.step_flat(flat[None])
        self._show()
        terminated, truncated = ending.item(), timeout.item()
        # EPyMARL bootstraps from a time-out only if `episode_limit` marks it.
        info = {"is_success": info["is_success"].item(), "episode_limit": truncated}
        return tuple(obs[0]), rewards[0].tolist(), terminated, truncated, info


def discrete_action(config: Config) -> FlatAction:
    flat = FlatAction(shared_layout(config))
    if not flat.discrete:
        raise ValueError(
            f"EPyMARL takes only discrete moves and a channel with a vocab, and {config} has a "
            "continuous action"
        )
    return flat
