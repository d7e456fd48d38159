"""An aid for narrow channels: a bonus for using every whole message."""

import math

from torch import Tensor

from gridcomm.baselines.algorithms.aids.base import Aid
from gridcomm.baselines.algorithms.on_policy.estimates import Estimates
from gridcomm.baselines.algorithms.on_policy.rollout import Rollout

_NOISE_PENALTY = 0.5
_SAMPLES = 256  # for each seat; the cost grows with their square


class MessageEntropy(Aid):
    """The signalling loss treats each symbol separately, so it lets symbols repeat each other.

    This rewards the entropy of whole messages, less half of their entropy given the input, so that
    the variety comes from what speakers see. It does not fade: without it, a code drifts until
    different inputs share a message.
    """

    key = "message_entropy"

    def loss(
        self, rollout: Rollout, estimates: Estimates, exploration_scale: float
    ) -> Tensor | None:
        if estimates.message_outputs is None:
            return None
        messages = self.networks[0].messages
        logits = estimates.message_outputs / messages.temperature
        noise_penalty = _NOISE_PENALTY
        if estimates.message_log_probs is not None:  # the score function explores by that noise
            noise_penalty *= 1 - exploration_scale
        counted, entropies = rollout.valid & rollout.in_time, []
        for seat in range(counted.shape[2]):
            if len(said := logits[:, :, seat][counted[:, :, seat]].flatten(0, 1)):
                some = said[:: math.ceil(len(said) / _SAMPLES)]
                probabilities = some.unflatten(1, (-1, messages.channel.vocab)).softmax(2)
                across, within = collision_entropies(probabilities)
                entropies.append(across - noise_penalty * within)
        mean = sum(entropies, logits.new_zeros(())) / counted.shape[2]
        return -self.weight * mean


def collision_entropies(probabilities: Tensor) -> tuple[Tensor, Tensor]:
    """−log P(two messages are equal), for any two inputs and for the same input twice.

    `probabilities` is (samples, symbols, vocab). This is Rényi's entropy of order 2. Unlike
    Shannon's, it needs no sum over all messages.
    """
    by_symbol = probabilities.transpose(0, 1)
    first, *others = (by_symbol @ by_symbol.mT).unbind()
    equal = math.prod(others, start=first)  # the gradient of torch's `prod` is much slower
    return -(equal.mean() + 1e-12).log(), -(equal.diagonal().mean() + 1e-12).log()
