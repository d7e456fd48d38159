"""The training loop: play a round, compute targets, update the critic and the actor."""

from collections import defaultdict

import numpy as np
import torch
from torch import Tensor

from gridcomm.baselines.algorithms.base import DivergedError, Tensors, named_tensors, put_back
from gridcomm.baselines.algorithms.ddpg import episodes
from gridcomm.baselines.algorithms.ddpg.episodes import Steps
from gridcomm.baselines.algorithms.ddpg.losses import lambda_returns, with_changed_messages
from gridcomm.baselines.algorithms.ddpg.networks import Critic, DeterministicActor
from gridcomm.baselines.algorithms.ddpg.recipe import DDPGRecipe
from gridcomm.baselines.nn.optimizers import make_optimizers
from gridcomm.common import streams
from gridcomm.engine import BatchEnv
from gridcomm.engine.batch import MAX_BATCH_BYTES

# The learning rates fall over the last 70% of the budget, to 2% of what they were.
_DECAY_SHARE, _LEAST_DECAY = 0.7, 0.02


class DDPGLearner:
    """A round's targets are computed before its updates, in place of keeping target networks."""

    def __init__(self, recipe: DDPGRecipe) -> None:
        self.recipe, self.training = recipe, recipe.training
        config, training = recipe.config(), recipe.training
        self.env = BatchEnv(config, training.num_envs, "disabled")
        self.validation_env = BatchEnv(config, training.validation_episodes, "disabled")
        self.actor = actor = DeterministicActor(recipe, range(config.n_agents))
        view_width = actor.features.of_critic(torch.zeros(*self.env.state_space.shape, 1)).shape[1]
        self.buffer = _empty_buffer(recipe, actor, view_width)
        self.critic = Critic(recipe, view_width, actor)
        self.actor_parameters = list(actor.parameters())
        self.actor_optimizers, self.critic_optimizers = (
            make_optimizers(training.optimizer, network.parameters(), training.weight_decay)
            for network in (actor, self.critic)
        )

        is_move = torch.arange(actor.choices)[:, None] < actor.move_width
        self.noise = torch.where(is_move, training.move_noise, training.message_noise)
        self.penalty = torch.where(is_move, training.move_penalty, training.message_penalty)
        through = "through_channel" in recipe.aids_used()
        self.lag = config.channel.delay + 1 if config.channel and through else None
        """Steps from a choice to the inputs that hold it, if the gradient crosses the channel."""
        self.steps = 0
        self._logged: dict[str, list[float]] = defaultdict(list)

    @property
    def progress(self) -> float:
        return self.steps / self.recipe.steps

    def iterate(self) -> None:
        # The seed follows from the count of steps, so a resumed run needs no generator's state.
        seed = streams.hashed("ddpg", self.recipe.seed, self.steps)
        generator = torch.Generator().manual_seed(seed)
        env, training = self.env, self.training
        shape = (env.max_steps, env.n_agents, self.actor.choices, env.num_envs)
        new = episodes.play(
            self.actor, env, seed, self.noise * torch.randn(shape, generator=generator)
        )
        played = self.steps // env.max_steps + env.num_envs
        places = torch.arange(played - env.num_envs, played) % training.buffer_episodes
        for stored, field in zip(self.buffer, new, strict=True):
            stored.index_copy_(0, places, field)
        drawn = torch.randperm(min(played, training.buffer_episodes), generator=generator)
        self._learn(self.buffer.pick(drawn[: training.replayed_episodes]), generator)
        self._logged["exploring_return"].append(new.rewards.sum(dim=1).mean().item())
        self.steps = played * env.max_steps

    def metrics(self) -> dict[str, float]:
        """`return`, `send_rate` and the world's metrics come from the validation episodes."""
        metrics = {name: float(np.mean(values)) for name, values in self._logged.items()}
        self._logged.clear()
        return {
            "episodes": self.steps // self.env.max_steps,
            **episodes.validate(self.actor, self.validation_env),
            **metrics,
        }

    def weights(self) -> Tensors:
        return self.actor.state_dict()

    def check(self) -> None:
        """DDPG takes no network of the user's, so there is nothing to check."""

    def pause(self) -> bool:
        return True

    def state(self) -> Tensors:
        return named_tensors(
            steps=torch.tensor([self.steps]),
            actor=self.actor,
            critic=self.critic,
            **self.buffer._asdict(),
            **{
                f"optimizer_{index}": optimizer
                for index, optimizer in enumerate(self.actor_optimizers + self.critic_optimizers)
            },
        )

    def restore(self, state: Tensors) -> None:
        put_back(self.state(), state)
        self.steps = int(state["steps"])

    def _learn(self, drawn: Steps, generator: torch.Generator) -> None:
        training = self.training
        decay = max(min(1, (1 - self.progress) / _DECAY_SHARE), _LEAST_DECAY)
        steps, targets = drawn.flattened(), self._targets(drawn)
        acted = torch.arange(targets.numel()).view_as(targets)[:, :-1].flatten()
        batches = acted[torch.randperm(len(acted), generator=generator)].split(training.batch_size)
        for picked in batches:
            batch = steps.pick(picked).for_networks()
            values = self.critic(batch.views, batch.choices)
            error = torch.nn.functional.mse_loss(values, targets.take(picked))
            if not error.isfinite():
                raise DivergedError("the critic's loss is not finite")
            error.backward()
            _step(self.critic_optimizers, decay * training.critic_learning_rate)
            self._logged["critic_loss"].append(error.item())
            self._actor_loss(batch, steps, picked).backward(inputs=self.actor_parameters)
            _step(self.actor_optimizers, decay * training.actor_learning_rate)

    def _actor_loss(self, batch: Steps, steps: Steps, picked: Tensor) -> Tensor:
        inputs = batch.inputs
        if self.lag:
            # An index from before an episode's start is harmless: nothing was received from there.
            then = steps.pick((picked - self.lag).clamp(min=0)).for_networks()
            change = (self.actor(then.inputs)[0] - then.choices)[:, self.actor.move_width :]
            inputs = with_changed_messages(inputs, batch.senders, change)
        choices, logits = self.actor(inputs)
        # The penalty keeps the sigmoids from saturating.
        penalty = (self.penalty * logits * logits).sum()
        return (penalty - self.critic(batch.views, choices).sum()) / len(picked)

    @torch.no_grad()
    def _targets(self, drawn: Steps) -> Tensor:
        steps = drawn.flattened().for_networks()
        values = self.critic(steps.views, self.actor(steps.inputs)[0])
        aids = self.recipe.aids
        shaping = aids.shaping * max(0, 1 - self.progress / aids.shaping_until)
        rewards = (drawn.rewards - shaping * drawn.distances).mean(dim=(2, 3))
        return lambda_returns(
            rewards, values.view_as(rewards), self.training.gamma, self.training.td_lambda
        )


def _step(optimizers: list[torch.optim.Optimizer], learning_rate: float) -> None:
    for optimizer in optimizers:
        optimizer.param_groups[0]["lr"] = learning_rate
        optimizer.step()
        optimizer.zero_grad()


def _empty_buffer(recipe: DDPGRecipe, actor: DeterministicActor, view_width: int) -> Steps:
    config, training, options = recipe.config(), recipe.training, recipe.agent
    n = config.n_agents
    widths = (actor.input_width, n - 1, view_width, actor.choices, 1, 1)
    stored = sum(widths) + n - 1  # senders are int64, and so count twice
    replayed = min(training.replayed_episodes, training.buffer_episodes)
    # Collecting a round takes two copies of it, and the distances of all goals to all teammates.
    numbers = training.buffer_episodes * stored + training.num_envs * (2 * stored + 5 * n * n)
    numbers += replayed * (2 * stored + 2 * options.hidden)
    if (needed := 4 * numbers * n * (config.max_steps + 1)) > MAX_BATCH_BYTES:
        raise ValueError(
            f"the replay buffer and a round would take about {needed // 2**20:,} MiB, past the "
            f"limit of {MAX_BATCH_BYTES // 2**20:,} MiB: lower buffer_episodes, "
            "replayed_episodes or num_envs"
        )
    lead = (training.buffer_episodes, config.max_steps + 1, n)
    buffer = Steps(*(torch.zeros(*lead, width) for width in widths))
    return buffer._replace(senders=buffer.senders.long())
