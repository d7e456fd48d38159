"""Running a network step by step. Training and play both act through this."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gridcomm.baselines.agents.network import Network
from gridcomm.baselines.agents.sampling import choose
from gridcomm.common.arrays import Array


class Decision(NamedTuple):
    """One step. Tensors are (agents, ..., batch), and arrays (batch, agents, ...)."""

    inputs: Array
    memory: Tensor
    """From before the step."""
    features: Tensor
    dice: Tensor | None
    utterance: Tensor | None
    """What `Network.speak` gave."""
    actions: Array
    """Flat, with reals not yet clipped."""


class Actor:
    """Keeps the memory and the last moves of `agents` seats in `batch` episodes."""

    def __init__(self, network: Network, agents: int, batch: int) -> None:
        self.network = network
        self.device = network.encoder.bias.device
        width = network.options.hidden * network.options.recurrent
        self.memory = torch.zeros(agents, width, batch, device=self.device)
        self.last_moves = np.zeros((batch, agents, network.n_moves), np.float32)
        self._one_hot = np.eye(network.n_moves, dtype=np.float32)

    def inputs(self, obs: Array, first: Array) -> Array:
        if not self.network.options.recurrent:
            return obs
        return np.concatenate([obs, self.last_moves * ~first[:, None, None]], axis=2)

    def encode(self, inputs: Array, first: Array) -> tuple[Tensor, Tensor]:
        return self.network.encode(self.tensor(inputs), self.memory, self.tensor(first[None]))

    def act(self, obs: Array, first: Array, rng: np.random.Generator | None) -> Decision:
        """Decide on `obs` (batch, agents, D); greedily, without `rng`. Call it under no_grad."""
        network, memory = self.network, self.memory
        batch, agents, _ = obs.shape
        inputs = self.inputs(obs, first)
        features, self.memory = self.encode(inputs, first)
        actions = np.empty((batch, agents, network.layout.action_width))
        moves = choose(network.move_head(features).cpu().numpy()[:, None], rng)
        actions[..., :1] = moves
        if network.options.recurrent:
            self.last_moves = self._one_hot[moves[..., 0]]
        dice = utterance = None
        if network.talks:
            if network.dice_per_step and rng is not None:
                dice = self.tensor(rng.random((agents, network.dice_per_step, batch), np.float32))
            utterance = network.speak(features, dice)
            actions[..., 1:] = network.speech.sample(utterance, rng)
        return Decision(inputs, memory, features, dice, utterance, actions)

    def legal(self, actions: Array) -> Array:
        layout = self.network.layout
        return actions.clip(layout.action_low, layout.action_high) if layout.mixed else actions

    def tensor(self, array: Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)
