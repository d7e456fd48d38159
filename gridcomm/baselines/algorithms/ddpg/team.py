"""A trained actor as a team."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gridcomm.baselines import hardware
from gridcomm.baselines.algorithms.base import Tensors
from gridcomm.baselines.algorithms.ddpg.networks import DeterministicActor
from gridcomm.baselines.algorithms.ddpg.recipe import DDPGRecipe
from gridcomm.baselines.algorithms.team import TrainedTeam
from gridcomm.common.arrays import Array
from gridcomm.teams import Agent, Spec


class ActorTeam(TrainedTeam):
    """DDPG's policy is deterministic, so `greedy()` changes nothing."""

    def __init__(self, recipe: DDPGRecipe, weights: Tensors) -> None:
        super().__init__(recipe)
        self.deterministic = True
        seats = range(self.config.n_agents)
        DeterministicActor(recipe, seats).load_state_dict(weights)  # refuses other shapes
        self.actors = [DeterministicActor(recipe, seats[seat : seat + 1]) for seat in seats]
        for seat, actor in enumerate(self.actors):
            own = {name: stack[seat % len(stack), None] for name, stack in weights.items()}
            actor.requires_grad_(False).load_state_dict(own)

    def agent(self, spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
        return ActorAgent(self.actors[seat], spec)


class ActorAgent:
    def __init__(self, actor: DeterministicActor, spec: Spec) -> None:
        self.actor, self.layout = actor, spec.layout

    def act(self, obs: Array, first: Array) -> Any:
        own = torch.tensor(obs.T[None], dtype=torch.float32)
        with hardware.one_thread():
            flat = self.actor.actions(own, self._choices(own))[0].T.numpy()
        return self.layout.pack(flat) if self.actor.protocol == "base" else flat

    def policy(self, obs: Tensor) -> Tensor:
        """The moves (rows, move width) for `obs` (rows, D), differentiably."""
        return self._choices(obs.T[None].float())[0, : self.actor.move_width].T

    def policy_around(self, obs: Tensor) -> Callable[[Tensor], Tensor]:
        """`policy` with sorted inputs kept in the order that they have in `obs`.

        `policy` jumps wherever sorting changes that order. This one is continuous, and equals it
        at `obs`. Its rows are copies of the rows of `obs`, one after another.
        """

        def held(points: Tensor) -> Tensor:
            sorted_as = obs.repeat(len(points) // len(obs), 1).T[None].float()
            return self._choices(points.T[None].float(), sorted_as)[0, : self.actor.move_width].T

        return held

    def _choices(self, obs: Tensor, sorted_as: Tensor | None = None) -> Tensor:
        return self.actor(self.actor.features.of_actor(obs, sorted_as)[0])[0]
