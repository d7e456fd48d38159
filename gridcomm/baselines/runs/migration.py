"""Weights and training state as earlier versions stored them.

In format 1, an A2C or PPO team held all seats' weights in a stack. Up to format 2, the state of
training had other names, and no running statistics.
"""

import re

import torch
from torch import Tensor

from gridcomm.baselines.algorithms.base import Tensors
from gridcomm.baselines.algorithms.on_policy.recipe import OnPolicyRecipe
from gridcomm.baselines.algorithms.on_policy.team import STATISTICS
from gridcomm.baselines.algorithms.recipe import Recipe

_RENAMED = {
    "gru.from_input.weight": "gru.weight_ih",
    "gru.from_input.bias": "gru.bias_ih",
    "gru.from_memory.weight": "gru.weight_hh",
    "gru.from_memory.bias": "gru.bias_hh",
}


def from_format_1(recipe: Recipe, tensors: Tensors) -> Tensors:
    """Convert the weights exactly. Of a resume file, only the weights and the counters are kept."""
    if not isinstance(recipe, OnPolicyRecipe):
        return tensors
    stages = [name.removesuffix("counters") for name in tensors if name.endswith("counters")]
    if not stages:
        return _unstacked(recipe, tensors)
    state = {}
    for stage in stages:
        old = f"{stage}objective.network."
        stacked = {
            name.removeprefix(old): tensors[name] for name in tensors if name.startswith(old)
        }
        for name, tensor in _unstacked(recipe, stacked).items():
            state[f"{stage}objective.networks.{name}"] = tensor
        state[f"{stage}counters"] = tensors[f"{stage}counters"]
    return state


def is_earlier_state(saved: Tensors) -> bool:
    return any("objective.networks." in name for name in saved)


def from_earlier_state(saved: Tensors, weights: Tensors, fresh: Tensors) -> Tensors:
    """A new learner's `fresh` state, with every saved tensor that still has a place in it.

    A run with `silent_start` had two learners. Their counters are added, and `weights` is used.
    """
    counters = [saved[name] for name in saved if name.endswith("counters")]
    if len(counters) > 1:
        saved = {"counters": counters[0] + counters[1]}
        saved |= {f"objective.networks.{name}": tensor for name, tensor in weights.items()}
    stored = {_unnumbered(name.replace("objective.", "trainer.")): saved[name] for name in saved}
    state = {}
    for name, tensor in fresh.items():
        found = stored.get(_unnumbered(name), tensor)
        state[name] = found if found.shape == tensor.shape else tensor
        # These weights expect raw inputs, so the statistics are frozen at mean 0 and variance 1.
        if name.endswith(f"{STATISTICS}count"):
            state[name] = torch.tensor(2**60)
        if name.endswith(f"{STATISTICS}variance"):
            state[name] = torch.ones_like(tensor)
    return state


def _unnumbered(name: str) -> str:
    """Aids are matched without their index, which changed when some aids were retired."""
    return re.sub(r"aids\.\d+", "aids", name)


def _unstacked(recipe: OnPolicyRecipe, stacked: Tensors) -> Tensors:
    weights = {}
    for index in range(len(stacked["encoder.weight"])):
        own = {_RENAMED.get(name, name): stack[index] for name, stack in stacked.items()}
        own |= {name: own[name][:, 0] for name in own if "bias" in name}
        if "message_head.tokens" in own:
            own["message_head.tokens"] = own["message_head.tokens"][..., 0].T
        own["encoder.weight"] = _reordered(recipe, own["encoder.weight"], stacked)
        if recipe.agent.shared:
            own["encoder.bias"] = torch.zeros_like(own["encoder.bias"])
        if (log_std := own.pop("speech.log_spread", None)) is not None:
            # Reals were sampled whether or not their deviation was learned.
            learned = recipe.training.message_weight > 0
            name, value = ("log_std", log_std) if learned else ("std", log_std.exp())
            weights[f"{index}.messages.{name}"] = value.reshape(())
        weights |= {f"{index}.policy.{name}": value.contiguous() for name, value in own.items()}
    return weights


def _reordered(recipe: OnPolicyRecipe, weight: Tensor, stacked: Tensors) -> Tensor:
    """Put the first layer's columns in today's order.

    Format 1 read the frames, then a flag and a message for each teammate, then the last move.
    With shared weights it had a bias for each seat, which is now a one-hot input's weights.
    """
    config = recipe.config()
    channel = config.channel if any("message_head" in name for name in stacked) else None
    inbox = channel.inbox_width(config.n_agents) if channel else 0
    move = len(stacked["move_head.weight"][0]) * recipe.agent.last_move
    frames, slots, last_move = weight.split([weight.shape[1] - inbox - move, inbox, move], dim=1)
    slots = slots.reshape(len(weight), config.n_agents - 1, inbox // (config.n_agents - 1))
    seats = [stacked["encoder.bias"][..., 0].T] * recipe.agent.shared
    return torch.cat(
        [frames, last_move, *seats, slots[..., 1:].flatten(1), slots[..., :1].flatten(1)], 1
    )
