"""A trained network as a team."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gridcomm.baselines import hardware
from gridcomm.baselines.agents import Network
from gridcomm.baselines.agents.actor import Actor
from gridcomm.baselines.algorithms import Tensors
from gridcomm.baselines.on_policy.recipe import OnPolicyRecipe
from gridcomm.baselines.team import TrainedTeam
from gridcomm.common.arrays import Array
from gridcomm.teams import Agent, Spec


class NetworkTeam(TrainedTeam):
    def __init__(self, recipe: OnPolicyRecipe, weights: Tensors) -> None:
        super().__init__(recipe)
        self.network = recipe.build_network().requires_grad_(False)
        self.network.load_state_dict(weights)

    def agent(self, spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
        own = copy.deepcopy(self.network)
        for parameter in own.parameters():
            if len(parameter) > 1:
                parameter.data = parameter.data[seat : seat + 1].clone()
        return NetworkAgent(own, spec, None if self.is_greedy else rng)


class NetworkAgent:
    """One seat, with that seat's weights alone."""

    def __init__(self, network: Network, spec: Spec, rng: np.random.Generator | None) -> None:
        self.network, self.layout, self.rng = network, spec.layout, rng
        self.actor: Actor | None = None

    def act(self, obs: Array, first: Array) -> Any:
        if self.actor is None:
            self.actor = Actor(self.network, 1, len(obs))
        # A silent network reads the frames alone, which come first.
        own = np.array(obs[:, None, : self.network.layout.observation_width], np.float32)
        with torch.no_grad(), hardware.one_thread():
            decision = self.actor.act(own, np.array(first, np.bool_), self.rng)
        flat = self.actor.legal(decision.actions)[:, 0]
        if self.network.talks:
            return self.layout.unflatten(flat)
        return self.layout.pack(flat[:, 0])

    def policy(self, obs: Tensor) -> Tensor:
        """Move probabilities (rows, moves) for `obs` (rows, D), differentiably; no state changes.

        A recurrent agent uses the memory that its next `act` would, repeated to fill the rows.
        """
        network, rows = self.network, len(obs)
        inputs = obs[:, None, : network.layout.observation_width].float()
        recurrent = network.options.recurrent
        actor = self.actor if self.actor and recurrent else Actor(network, 1, 1)
        repeats = rows // len(actor.last_moves)
        if recurrent:
            last_moves = torch.from_numpy(actor.last_moves).repeat(repeats, 1, 1)
            inputs = torch.cat([inputs, last_moves], dim=2)
        first = torch.zeros(1, rows, dtype=torch.bool)
        features, _ = network.encode(inputs, actor.memory.repeat(1, 1, repeats), first)
        return network.move_head(features)[0].softmax(0).T
