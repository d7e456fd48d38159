"""The critic's targets, and the gradient from a listener back to a speaker."""

import torch
from torch import Tensor

from gridcomm.baselines.algorithms.ddpg.spread import reordered


def lambda_returns(rewards: Tensor, values: Tensor, gamma: float, td_lambda: float) -> Tensor:
    """Peng's Q(λ): G[t] = r[t] + γ·((1 − λ)·V[t+1] + λ·G[t+1]), and G = V at the end.

    Both inputs and the result are (episodes, steps + 1). V is the value of what the actor would
    do now, so λ = 0 is DDPG's own target. The end is a time-out, so it is bootstrapped.
    """
    returns = values.clone()
    for step in reversed(range(values.shape[1] - 1)):
        following = torch.lerp(values[:, step + 1], returns[:, step + 1], td_lambda)
        returns[:, step] = rewards[:, step] + gamma * following
    return returns


def with_changed_messages(inputs: Tensor, senders: Tensor, change: Tensor) -> Tensor:
    """`inputs` as if each agent's message had differed by `change` (agents, length, samples).

    The channel's noise stays as it was, and a lost message stays lost.
    """
    agents, teammates, _ = senders.shape
    inbox_width = teammates * (1 + change.shape[1])
    frames, inbox = inputs.split([inputs.shape[1] - inbox_width, inbox_width], dim=1)
    received, messages = inbox.unflatten(1, (teammates, -1)).tensor_split([1], dim=2)
    messages = messages + received * reordered(change.expand(agents, -1, -1, -1), senders)
    return torch.cat([frames, torch.cat([received, messages], dim=2).flatten(1, 2)], dim=1)
