"""Playing whole episodes, and the buffer that replays them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gridcomm.baselines.algorithms.base import DivergedError
from gridcomm.baselines.algorithms.ddpg.networks import DeterministicActor
from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv, Layout


class Steps(NamedTuple):
    """Each field is (episodes, max_steps + 1, agents, width), or with the first two flattened.

    An episode's last entry holds its final observation, which is there to bootstrap from.
    """

    inputs: Tensor
    senders: Tensor
    """The sender of each slot of the inbox, which is the last part of `inputs`."""
    views: Tensor
    """The critic's inputs."""
    choices: Tensor
    rewards: Tensor
    distances: Tensor
    """Agent i's distance to goal i after the step, for the shaping aid."""

    def pick(self, indices: Tensor) -> "Steps":
        return Steps(*(field.index_select(0, indices) for field in self))

    def flattened(self) -> "Steps":
        return Steps(*(field.flatten(0, 1) for field in self))

    def for_networks(self) -> "Steps":
        """Flattened steps as (agents, width, samples) views."""
        return Steps(*(field.permute(1, 2, 0) for field in self))


@torch.no_grad()
def play(actor: DeterministicActor, env: BatchEnv, seed: int, noise: Tensor) -> Steps:
    """An episode in each row, with `noise` (max_steps, agents, choices, rows) on the choices."""
    obs, _ = env.reset(seed, domain="training")
    rewards = np.zeros((env.max_steps + 1, env.num_envs, env.n_agents), np.float32)
    distances = np.zeros_like(rewards)
    seen, states, chosen = [], [], []
    for step in range(env.max_steps + 1):
        frames = _for_networks(obs)
        seen.append(actor.features.of_actor(frames))
        states.append(env.state())
        if step < env.max_steps:
            choices = (actor(seen[-1][0])[0] + noise[step]).clamp_(min=actor.low).clamp_(max=1)
            chosen.append(choices)
            obs, rewards[step], _, _ = env.advance(_flat(actor.actions(frames, choices)))
            distances[step] = np.linalg.norm(env.world.agents - env.world.goals, axis=-1)
    chosen.append(torch.zeros_like(chosen[0]))
    inputs, senders = (torch.stack(part).permute(3, 0, 1, 2) for part in zip(*seen, strict=True))
    state = torch.from_numpy(np.stack(states, axis=1)).flatten(0, 1).T.contiguous()
    return Steps(
        inputs,
        senders,
        actor.features.of_critic(state).permute(2, 0, 1).unflatten(0, inputs.shape[:2]),
        torch.stack(chosen).permute(3, 0, 1, 2),
        torch.from_numpy(rewards).transpose(0, 1)[..., None],
        torch.from_numpy(distances).transpose(0, 1)[..., None],
    )


@torch.no_grad()
def validate(actor: DeterministicActor, env: BatchEnv) -> dict[str, float]:
    """Mean scores without exploration, on fixed episodes that training never plays."""
    obs, _ = env.reset(0, domain="validation")
    total, played = 0.0, []
    for _ in range(env.max_steps):
        frames = _for_networks(obs)
        choices = actor(actor.features.of_actor(frames)[0])[0]
        played.append(_flat(actor.actions(frames, choices)))
        obs, rewards, _, _ = env.advance(played[-1])
        total += float(rewards.mean())
    metrics = {name: float(values.mean()) for name, values in env.world.metrics().items()}
    if env.layout.channel:
        metrics["send_rate"] = _send_rate(env.layout, np.array(played))
    return {"return": total, **metrics}


def _for_networks(obs: Array) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(obs.transpose(1, 2, 0)))


def _flat(actions: Tensor) -> Array:
    flat = actions.numpy().transpose(2, 0, 1).astype(np.float64, order="C")
    if not np.isfinite(flat).all():
        raise DivergedError("an action is not finite")
    return flat


def _send_rate(layout: Layout, actions: Array) -> float:
    """The share of messages that flat `actions` (..., A) send. Without gates, it is 1."""
    gates = [part.start for name, part in layout.action.items() if name.startswith("gate")]
    return float((actions[..., gates] > 0).mean()) if gates else 1.0
