"""The actor, with its message protocols, and the centralised critic."""

import torch
from torch import Tensor, nn

from gridcomm.baselines.algorithms.ddpg.layers import StackedLinear, StackedMLP
from gridcomm.baselines.algorithms.ddpg.recipe import DDPGRecipe
from gridcomm.baselines.algorithms.ddpg.spread import SpreadFeatures
from gridcomm.engine.batch import layout_of

_HEAD_GAIN = 0.2


class DeterministicActor(nn.Module):
    """Chooses the move and, under the learnable protocol, the rest of the action."""

    def __init__(self, recipe: DDPGRecipe, seats: range) -> None:
        super().__init__()
        config, options = recipe.config(), recipe.agent
        self.protocol, layout = options.protocol, layout_of(config)
        self.features = SpreadFeatures(config, seats)
        self.move_width = layout.moves.width
        self.choices = layout.action_width if self.protocol == "learnable" else self.move_width
        self.low = torch.tensor(layout.action_low[: self.choices, None], dtype=torch.float32)
        self.span = 1 - self.low
        blank = torch.zeros(len(seats), layout.observation_width, 1)
        self.input_width = self.features.of_actor(blank)[0].shape[1]
        stack = 1 if options.shared else len(seats)
        self.body = StackedMLP(stack, self.input_width, *[options.hidden] * options.layers)
        self.head = StackedLinear(stack, options.hidden, self.choices, _HEAD_GAIN)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The choices, within their bounds, and their logits."""
        logits = self.head(self.body(inputs))
        return torch.addcmul(self.low, logits.sigmoid(), self.span), logits

    def actions(self, obs: Tensor, choices: Tensor) -> Tensor:
        """Whole flat actions: the choices, followed by a fixed protocol's message."""
        if self.protocol == "intent":
            return torch.cat([choices, choices], dim=1)
        if self.protocol == "closest_target":
            return torch.cat([choices, self.features.closest_target(obs)], dim=1)
        return choices


class Critic(nn.Module):
    """The team's value: a sum of one term for each agent, each of which sees the whole state.

    This is the factored critic of FACMAC (Peng et al. 2021), with a plain sum as its mixer.
    """

    def __init__(self, recipe: DDPGRecipe, view_width: int, actor: DeterministicActor) -> None:
        super().__init__()
        options, n = recipe.agent, recipe.config().n_agents
        stack = 1 if options.shared else n
        self.features, self.move_width = actor.features, actor.move_width
        self.speakers = ((torch.arange(n)[:, None] + torch.arange(n)) % n).flatten()
        moves = self.features.of_moves(torch.zeros(n, self.move_width, 1))
        width = view_width + moves.shape[1] + n * (actor.choices - self.move_width)
        self.body = StackedMLP(stack, width, *[options.hidden] * options.layers)
        self.head = StackedLinear(stack, options.hidden, 1, _HEAD_GAIN)

    def forward(self, views: Tensor, choices: Tensor) -> Tensor:
        """(samples,) values. A term takes its own agent's move, and every learned message."""
        n, _, samples = choices.shape
        moves, messages = choices.tensor_split([self.move_width], dim=1)
        parts = [views, self.features.of_moves(moves)]
        if messages.numel():
            parts.append(messages.index_select(0, self.speakers).view(n, -1, samples))
        return self.head(self.body(torch.cat(parts, dim=1))).sum(dim=(0, 1))
