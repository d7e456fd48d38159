"""Drawing from categorical distributions in one call, which matters most at small batches."""

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.common.jit import kernel


def choose(logits: Array, rng: np.random.Generator | None) -> Array:
    """(agents, parts, values, batch) logits to (batch, agents, parts); greedy without `rng`."""
    if rng is None:
        return logits.argmax(2).transpose(2, 0, 1)
    agents, parts, _, batch = logits.shape
    choices = np.zeros((agents, parts, batch), np.int32)
    weights = np.exp(logits - logits.max(2, keepdims=True))
    _invert_cdf(
        weights, rng.random(choices.shape, np.float32), np.empty(batch, np.float32), choices
    )
    return choices.transpose(2, 0, 1)


@kernel
def _invert_cdf(weights: Array, dice: Array, left: Array, choices: Array) -> None:
    agents, parts, values, batch = weights.shape
    for agent in range(agents):
        for part in range(parts):
            for row in range(batch):
                left[row] = 0
            for value in range(values):
                for row in range(batch):
                    left[row] += weights[agent, part, value, row]
            for row in range(batch):
                left[row] *= dice[agent, part, row]
            for value in range(values - 1):
                for row in range(batch):
                    left[row] -= weights[agent, part, value, row]
                    choices[agent, part, row] += left[row] >= 0
