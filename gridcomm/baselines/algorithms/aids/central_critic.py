"""A critic that sees the state, for centralised training with decentralised execution."""

import torch
from torch import Tensor, nn

from gridcomm.baselines.algorithms.on_policy.recipe import OnPolicyRecipe
from gridcomm.baselines.algorithms.on_policy.rollout import Rollout
from gridcomm.baselines.nn.encoders import ObservationEncoder
from gridcomm.baselines.nn.layers import MLP, linear
from gridcomm.engine.batch import layout_of

_WIDTH = 128


class CentralCritic(nn.Module):
    """Every seat's value, from the state and the share of the time that is used.

    The score-function estimator credits a message with the change in value that it causes. For
    that, the messages just delivered count as part of the state.
    """

    def __init__(self, recipe: OnPolicyRecipe) -> None:
        super().__init__()
        config = recipe.config()
        self.encoder = ObservationEncoder(config.rules.state_columns(), recipe.critic_inputs())
        layout, n = layout_of(config), config.n_agents
        self.inbox = layout.inbox if recipe.training.message_weight else slice(0, 0)
        inputs = self.encoder.width + 1 + n * (self.inbox.stop - self.inbox.start)
        self.body, self.head = MLP(inputs, _WIDTH, _WIDTH), linear(_WIDTH, n, gain=0.1)

    def observe(self, rollout: Rollout) -> None:
        self.encoder.observe(rollout.states.flatten(0, 2))

    def forward(self, rollout: Rollout) -> Tensor:
        """(T + 1, B, n)."""
        inboxes = rollout.obs[..., self.inbox].flatten(0, 1).flatten(1)
        states = self.encoder(rollout.states.flatten(0, 2))
        inputs = torch.cat([states, rollout.clock.reshape(-1, 1), inboxes], dim=1)
        return self.head(self.body(inputs)).view(rollout.obs.shape[:3])
