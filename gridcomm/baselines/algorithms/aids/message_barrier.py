"""An aid that keeps messages from saturating before they mean anything."""

from torch import Tensor

from gridcomm.baselines.algorithms.aids.base import Aid
from gridcomm.baselines.algorithms.on_policy.estimates import Estimates
from gridcomm.baselines.algorithms.on_policy.losses import masked_mean
from gridcomm.baselines.algorithms.on_policy.rollout import Rollout
from gridcomm.baselines.nn.distributions import symbol_log_probs


class MessageBarrier(Aid):
    """A saturated softmax or tanh passes no gradient, so a team would keep its first protocol.

    Unlike an entropy bonus, this penalty still has a gradient there.
    """

    key = "message_barrier"

    def loss(
        self, rollout: Rollout, estimates: Estimates, exploration_scale: float
    ) -> Tensor | None:
        if estimates.message_outputs is None or not exploration_scale:
            return None
        messages = self.networks[0].messages
        outputs = estimates.message_outputs.flatten(0, 2)
        penalties = saturation(outputs, messages.channel.vocab, messages.temperature)
        return exploration_scale * self.weight * masked_mean(penalties, rollout.valid.flatten())


def saturation(outputs: Tensor, vocab: int | None, temperature: float) -> Tensor:
    """For each row: minus the mean log-probability of all symbols, or the reals' mean square."""
    if not vocab:
        return outputs.square().flatten(1).mean(1)
    log_probs = symbol_log_probs(outputs, vocab, temperature)
    return -log_probs.mean(0).view(len(outputs), -1).mean(1)
