"""What every interface has in common: a batch of the engine, its seed, and a renderer."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from gridcomm import rendering
from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv, Config


def render_metadata() -> dict[str, Any]:
    return {"render_modes": list(rendering.MODES), "render_fps": rendering.FPS}


class EngineView:
    """The attributes of `env.unwrapped`, in every interface.

    Attributes:
        batch: The `BatchEnv` underneath.
        layout: Names every slice of one agent's observation and action.
        state_space: The space of one episode's `state()`.
    """

    render_mode: str | None
    # These are class defaults, since Gymnasium 1.2 calls close() even if __init__ has failed.
    _renderer: rendering.Renderer | None = None
    _np_random: np.random.Generator | None = None
    _np_random_batch_seed: int | None = None
    _np_random_assigned = False

    def __init__(self, batch: BatchEnv, render_mode: str | None) -> None:
        self.batch = batch
        self.layout = batch.layout
        self.state_space = batch.state_space
        self.render_mode = checks.one_of("render_mode", render_mode, [*rendering.MODES, None])
        if render_mode is not None:
            self._renderer = rendering.Renderer(render_mode)

    @property
    def config(self) -> Config:
        return self.batch.config

    @property
    def max_steps(self) -> int:
        return self.batch.max_steps

    @max_steps.setter
    def max_steps(self, limit: int) -> None:
        self.batch.max_steps = limit

    max_cycles = max_steps

    @property
    def np_random_seed(self) -> int:
        """The seed that replays this sequence of episodes, or -1 if `np_random` was assigned."""
        return -1 if self._np_random_assigned else self.batch.seed

    @property
    def np_random(self) -> np.random.Generator:
        """A generator for wrappers, which follows the seed. Assigning one seeds the episodes."""
        return self._np_random or self._renew_np_random()

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self.batch.reseed(int(generator.integers(2**63)))
        self._np_random, self._np_random_batch_seed = generator, self.batch.seed
        self._np_random_assigned = True

    def _renew_np_random(self) -> np.random.Generator:
        self._np_random_batch_seed, self._np_random_assigned = self.batch.seed, False
        self._np_random = np.random.default_rng(self.batch.seed)
        return self._np_random

    def _reset_batch(
        self, seed: int | None, options: Mapping[str, Any] | None, mask: Array | None = None
    ) -> Array:
        obs, _ = self.batch.reset(seed, options, mask=mask)
        if seed is not None or self._np_random_batch_seed != self.batch.seed:
            self._renew_np_random()
        self._show()
        return obs

    def _draw(self, row: int = 0) -> Any:
        if self._renderer is None:
            advice = f"to render, make the environment with a render_mode: {rendering.MODES}"
            warnings.warn(advice, stacklevel=3)
            return None
        return self._renderer.render(self.batch, row)

    def _show(self) -> None:
        """In human mode the window follows every reset and step."""
        if self.render_mode == "human":
            self._draw()

    def _close_window(self) -> None:
        if self._renderer is not None:
            self._renderer.close()


class SingleView(EngineView):
    """One episode at a time."""

    def __init__(self, config: Config, render_mode: str | None) -> None:
        super().__init__(BatchEnv(config, 1, "disabled"), render_mode)

    def state(self) -> Any:
        """The whole world, for critics and analysis. No agent sees it."""
        return self.batch.state()[0]

    def render(self) -> Any:
        return self._draw()

    def close(self) -> None:
        self._close_window()
