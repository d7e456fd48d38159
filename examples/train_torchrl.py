"""Train TorchRL's multi-agent PPO through the PettingZoo interface, and evaluate it.

Needs torchrl.
"""

import argparse

import numpy as np
import torch
from tensordict.nn import TensorDictModule
from torch import nn
from torchrl.collectors import Collector
from torchrl.envs import PettingZooWrapper
from torchrl.modules import MLP, ProbabilisticActor
from torchrl.objectives import ClipPPOLoss, ValueEstimators

import gridcomm

TASK = "Navigate-v0"
# With as many symbols as moves, an action is two choices out of five, and one head makes both.
OPTIONS = {"size": 6, "channel": gridcomm.Channel(length=1, vocab=5)}
SHAPING = 0.05  # a training aid: paid for each cell of progress. Evaluation switches it off.
STEPS_PER_BATCH, EPOCHS, MINIBATCHES = 500, 4, 2


def move_and_symbol(logits):
    return torch.distributions.Independent(torch.distributions.Categorical(logits=logits), 1)


def train(steps, seed):
    torch.manual_seed(seed)
    game = gridcomm.parallel_env(TASK, shaping=SHAPING, **OPTIONS)
    # agent_0 and agent_1 form the group "agent", whose tensors have a dimension for the seat.
    env = PettingZooWrapper(game, seed=seed, categorical_actions=True)
    width = game.layout.observation_width

    network = nn.Sequential(
        MLP(width, 10, num_cells=[64, 64], activation_class=nn.ReLU), nn.Unflatten(-1, (2, 5))
    )
    actor = ProbabilisticActor(
        TensorDictModule(network, [("agent", "observation")], [("agent", "logits")]),
        in_keys={"logits": ("agent", "logits")},
        out_keys=[env.action_key],
        distribution_class=move_and_symbol,
        return_log_prob=True,
    )
    critic = TensorDictModule(
        MLP(width, 1, num_cells=[64, 64], activation_class=nn.ReLU),
        [("agent", "observation")],
        [("agent", "state_value")],
    )
    ppo = ClipPPOLoss(
        actor, critic, normalize_advantage=True, normalize_advantage_exclude_dims=(-2,)
    )
    ppo.set_keys(
        action=env.action_key,
        reward=env.reward_key,
        value=("agent", "state_value"),
        done=("agent", "done"),
        terminated=("agent", "terminated"),
    )
    ppo.make_value_estimator(ValueEstimators.GAE, gamma=0.95, lmbda=0.6)
    optimizer = torch.optim.Adam(ppo.parameters(), 3e-3)

    collector = Collector(
        env,
        actor,
        frames_per_batch=STEPS_PER_BATCH,
        total_frames=steps,
        auto_register_policy_transforms=False,
    )
    for batch in collector:
        with torch.no_grad():
            ppo.value_estimator(batch)
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(batch)).chunk(MINIBATCHES):
                losses = ppo(batch[rows])
                optimizer.zero_grad()
                sum(
                    losses[f"loss_{part}"] for part in ("objective", "critic", "entropy")
                ).backward()
                optimizer.step()
    return network


class Agent:
    def __init__(self, network, rng):
        self.network, self.rng = network, rng

    @torch.no_grad()
    def act(self, obs, first):
        logits = self.network(torch.from_numpy(obs)).numpy()
        return np.argmax(logits + self.rng.gumbel(size=logits.shape), axis=-1)  # a sample


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=30_000, help="environment steps")
    parser.add_argument("--episodes", type=int, default=1000, help="to evaluate on")
    args = parser.parse_args()

    network = train(args.steps, args.seed)

    def team(spec, seat, rng):
        return Agent(network, rng)

    print(gridcomm.evaluate(team, TASK, episodes=args.episodes, **OPTIONS))


if __name__ == "__main__":
    main()
