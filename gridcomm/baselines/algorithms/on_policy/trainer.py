"""One update of A2C or PPO: collect, estimate advantages, compute the losses, step."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from gridcomm.baselines.agents.policy import PolicyOutput
from gridcomm.baselines.algorithms.aids import AIDS
from gridcomm.baselines.algorithms.aids.central_critic import CentralCritic
from gridcomm.baselines.algorithms.base import DivergedError
from gridcomm.baselines.algorithms.on_policy import losses
from gridcomm.baselines.algorithms.on_policy.collector import Collector
from gridcomm.baselines.algorithms.on_policy.estimates import Estimates, estimate, team_losses
from gridcomm.baselines.algorithms.on_policy.losses import masked_mean, masked_variance
from gridcomm.baselines.algorithms.on_policy.recipe import OnPolicyRecipe
from gridcomm.baselines.algorithms.on_policy.replayer import Replayer
from gridcomm.baselines.algorithms.on_policy.rollout import Rollout
from gridcomm.baselines.algorithms.on_policy.trees import map_tensors
from gridcomm.baselines.nn.optimizers import Muon, make_optimizers

_CLIP = 0.2
_FINAL_LEARNING_RATE = 1e-4
_SCALE_MOMENTUM = 0.95
_TINY = 1e-30  # it only keeps 0 / 0 from being NaN, so that no unit of reward is special


class Targets(NamedTuple):
    """What stays fixed while a rollout is learned from, each (T, B, n)."""

    advantages: Tensor
    returns: Tensor
    """In the critic's units."""
    move_log_probs: Tensor
    message_log_probs: Tensor | None


class Update(NamedTuple):
    """What an update leaves for the log."""

    rollout: Rollout
    outputs: list[PolicyOutput]
    moves: list[Tensor]
    """Each network's distributions of moves, from before the step."""
    figures: dict[str, float]


class Trainer(nn.Module):
    """The team's networks, the training aids and the optimizers."""

    value_scale: Tensor
    """The unit of the critic's outputs. If values are normalised, it is 0 until a reward comes."""
    advantage_variance: Tensor
    """A running mean over rollouts."""

    def __init__(self, recipe: OnPolicyRecipe) -> None:
        super().__init__()
        self.recipe, self.options = recipe, recipe.training
        self.networks = recipe.build_networks()
        used, self.gradients = recipe.aids_used(), recipe.channel_gradients()
        self.aids: Any = nn.ModuleList(
            aid(recipe, self.networks) for aid in AIDS if aid.key in used
        )
        self.critic = CentralCritic(recipe) if "central_critic" in used else None
        self.channel = recipe.config().channel
        # A shaped reward pays the listener alone for a good message, so the team's mean counts.
        self.team_credit = bool({*used} & {*recipe.config().rules.aids_off})
        scale = 0.0 if self.options.normalise_values else 1.0
        self.register_buffer("value_scale", torch.tensor(scale))
        is_used = self.options.normalise_advantages == "running"
        self.register_buffer("advantage_variance", torch.tensor(0.0), persistent=is_used)
        self.advantage_scale = torch.tensor(1.0)
        self.replayer = Replayer(self.networks, self.gradients)
        self.to(recipe.device)
        self.trained = [each for each in self.parameters() if each.requires_grad]
        self.optimizers = make_optimizers(
            self.options.optimizer, self.trained, self.options.weight_decay
        )

    def update(self, collector: Collector, progress: float, seed: int) -> Update:
        """`progress` is the share of the budget that is spent."""
        options = self.options
        floor = min(_FINAL_LEARNING_RATE, options.learning_rate)
        learning_rate = max(options.learning_rate * (1 - progress), floor)
        exploration_scale = max(1 - progress / options.explore_until, 0)

        # 1. Collect. Keeping the graph saves a replay, unless one batch could replay all steps.
        self.replayer.begin(seed, collector.is_recurrent())
        keeps_graph = options.minibatches == 1 and not self.replayer.at_once
        with torch.set_grad_enabled(keeps_graph):
            rollout, outputs = collector.collect(np.random.default_rng(seed))
            estimates = self.estimate(rollout, outputs)
        pairs = zip(self.networks, outputs, strict=True)
        moves = [network.moves.frozen(output.move) for network, output in pairs]

        # 2. Estimate the advantages.
        targets, explained_variance = self.targets(rollout, estimates)

        size = options.num_envs // options.minibatches
        minibatches = [slice(start, start + size) for start in range(0, options.num_envs, size)]
        for index, envs in enumerate(minibatches * options.epochs):
            # 3. Compute the losses.
            part, part_targets = rollout, targets
            if index or not keeps_graph:
                part, replayed = self.replayer.replay(rollout, envs)
                part_targets = map_tensors(lambda x, envs=envs: x[:, envs], targets)
                estimates = self.estimate(part, replayed)
            loss, figures = self.loss(part, estimates, part_targets, exploration_scale)

            # 4. Step.
            self.step(loss, figures, learning_rate)

        figures["explained_variance"] = explained_variance
        logged = {name: figure.item() for name, figure in figures.items()}
        outputs = map_tensors(Tensor.detach, outputs)
        return Update(rollout, outputs, moves, logged | {"learning_rate": learning_rate})

    def estimate(self, rollout: Rollout, outputs: Sequence[PolicyOutput]) -> Estimates:
        return estimate(self.networks, rollout, outputs, self.options.message_weight > 0)

    @torch.no_grad()
    def targets(self, rollout: Rollout, estimates: Estimates) -> tuple[Targets, Tensor]:
        """The targets, and the share of the returns' variance that the critic explains."""
        options, valid, rewards = self.options, rollout.valid, rollout.rewards
        if options.returns == "team":
            rewards = rewards.mean(2, keepdim=True).expand_as(rewards)
        for aid in self.aids:
            rewards = rewards + aid.rewards(rollout, estimates, self.value_scale)
        if self.critic:
            self.critic.observe(rollout)
            values = self.critic(rollout) * self.value_scale
        else:
            values = torch.cat([estimates.values, rollout.last_values]) * self.value_scale

        # Discounting and credit follow world steps, so a talk round costs neither.
        discounts = torch.where(rollout.talking, 1.0, options.gamma) * rollout.continues
        lambdas = torch.where(rollout.talking, 1.0, options.gae_lambda) * valid.roll(-1, 0)
        advantages = losses.generalized_advantages(rewards, values, discounts, lambdas)
        returns, variance = advantages + values[:-1], masked_variance(advantages, valid)
        explained = 1 - variance / masked_variance(returns, valid).clamp(min=_TINY)

        if options.normalise_values:
            _update_running_mean(self.value_scale, masked_mean(returns.square(), valid).sqrt())
        if options.normalise_advantages == "running":
            _update_running_mean(self.advantage_variance, variance)
        if options.normalise_advantages:
            floor = max(options.min_advantage_std, self.advantage_variance.sqrt().item(), _TINY)
            self.advantage_scale = losses.advantage_scale(advantages, valid).clamp(min=floor)
            advantages = (advantages - masked_mean(advantages, valid)) / self.advantage_scale
        targets = Targets(
            advantages=advantages * valid,
            returns=returns * valid / self.value_scale.clamp(min=_TINY),
            move_log_probs=estimates.move_log_probs.detach(),
            message_log_probs=map_tensors(Tensor.detach, estimates.message_log_probs),
        )
        return targets, explained.clamp(min=-1)

    def loss(
        self, rollout: Rollout, estimates: Estimates, targets: Targets, exploration_scale: float
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """The loss, and the figures to log. `exploration_scale` falls from 1 to 0."""
        options, valid = self.options, rollout.valid

        moves = self._policy_loss(
            estimates.move_log_probs, targets.move_log_probs, targets.advantages
        )
        bonus = options.entropy_weight * estimates.entropies
        if options.log_barrier:
            bonus = bonus + options.log_barrier * estimates.log_barriers
        loss = masked_mean(moves - exploration_scale * bonus, rollout.moving)

        values = self.critic(rollout)[:-1] if self.critic else estimates.values
        value_loss = masked_mean((values - targets.returns).square(), valid)
        loss = loss + options.value_weight * value_loss
        if self.critic and any(aid.reads_values for aid in self.aids):
            own_error = (estimates.values - targets.returns).square()
            loss = loss + options.value_weight * masked_mean(own_error, valid)

        if estimates.message_log_probs is not None and targets.message_log_probs is not None:
            credit = targets.advantages
            if self.team_credit:
                credit = credit.mean(2, keepdim=True)
            each = self._policy_loss(estimates.message_log_probs, targets.message_log_probs, credit)
            loss = loss + options.message_weight * masked_mean(each, valid)

        if self.channel and self.gradients.through_gates and estimates.gate_logits is not None:
            payers = valid.shape[2] if options.returns == "own" else 1  # every own return pays
            cost = payers * self.channel.cost / self.advantage_scale
            each = losses.gate_loss(
                estimates.gate_logits, cost, options.entropy_weight, exploration_scale
            )
            loss = loss + masked_mean(each.sum(3), valid)

        terms = {
            f"loss/{name}": masked_mean(each, valid) for name, each in estimates.losses.items()
        }
        for name, term in team_losses(self.networks, rollout, estimates).items():
            terms[f"loss/{name}"] = terms.get(f"loss/{name}", 0) + term
        for aid in self.aids:
            if (term := aid.loss(rollout, estimates, exploration_scale)) is not None:
                terms[f"aid/{aid.key}"] = term

        entropy = masked_mean(estimates.entropies.detach(), rollout.moving)
        return sum(terms.values(), loss), {"entropy": entropy, "value_loss": value_loss, **terms}

    def step(self, loss: Tensor, figures: dict[str, Tensor], learning_rate: float) -> None:
        if not loss.isfinite():
            names = [name for name, figure in figures.items() if not figure.isfinite()]
            raise DivergedError(f"{names[0] if names else 'the loss'} is not finite")
        loss.backward(inputs=self.trained)
        limit = self.options.max_gradient_norm or torch.inf
        if not nn.utils.clip_grad_norm_(self.trained, limit, foreach=True).isfinite():
            raise DivergedError("the gradient is not finite")
        for optimizer in self.optimizers:
            beside_muon = self.options.optimizer == "muon" and not isinstance(optimizer, Muon)
            share = self.options.adam_share if beside_muon else 1
            optimizer.param_groups[0]["lr"] = share * learning_rate
            optimizer.step()
            optimizer.zero_grad()

    def _policy_loss(self, log_probs: Tensor, old_log_probs: Tensor, advantages: Tensor) -> Tensor:
        # On a rollout's only update the ratio is 1, so PPO's gradient is A2C's.
        if self.options.epochs * self.options.minibatches == 1:
            return losses.policy_gradient(log_probs, advantages)
        return losses.clipped_surrogate(log_probs - old_log_probs, advantages, _CLIP)


def _update_running_mean(mean: Tensor, value: Tensor) -> None:
    """A mean of 0 has seen nothing yet, so it takes the value whole."""
    mean.lerp_(value, 1 - _SCALE_MOMENTUM if mean else 1.0)
