"""Who listens to whom, by the weights that the agents themselves give their inboxes."""

import dataclasses
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from gridcomm.channel import slots
from gridcomm.common.arrays import Array
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.play import batches, play, seat_rngs
from gridcomm.teams import Agent, Spec, Team

WATCHED_EPISODES = 100

_DOMAIN = "attention"
_BANDS = 5


class Band(NamedTuple):
    """The messages whose senders were from `nearest` to `furthest` away when they were read."""

    nearest: float
    furthest: float
    messages: int
    weight: float
    even: float


@dataclasses.dataclass(frozen=True)
class Attention:
    """The mean attention weights of the messages that arrived.

    Attributes:
        weight: (listener, sender); NaN where no message arrived.
        even: (listener, sender): the weights of uniform attention.
        by_distance: Bands of about equal counts. Empty in a world without positions.
    """

    episodes: int
    weight: Array
    even: Array
    by_distance: list[Band]


def who_listens(team: Team, arena: TaskArena, episodes: int, seed: int) -> Attention | None:
    """Play fresh episodes, asking each agent for `attention(obs, first)` before it acts.

    Returns None if no agent gives weights to any message.
    """
    if arena.channel is None:
        return None
    n, read = len(arena.specs), []

    def watched(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
        agent: Any = team(spec, seat, rng)

        def act(obs: Array, first: Array) -> Any:
            if (weights := agent.attention(obs, first)) is not None:
                read.append(_messages(arena, seat, spec.layout.read(obs)[0], weights))
            return agent.act(obs, first)

        return SimpleNamespace(act=act) if hasattr(agent, "attention") else agent

    batch = batches(arena, episodes)[0]
    for _ in play(watched, arena, arena.start(batch, seed, _DOMAIN), seat_rngs(arena, seed)):
        if not read:
            return None
    pair, weight, even, distance = map(np.concatenate, zip(*read, strict=True))
    if not len(pair):
        return None
    counts = np.bincount(pair, minlength=n * n)
    counts = np.where(counts, counts, np.nan)
    means = [(np.bincount(pair, each, n * n) / counts).reshape(n, n) for each in (weight, even)]
    return Attention(len(batch), means[0], means[1], _bands(distance, weight, even))


def _messages(arena: TaskArena, seat: int, received: Array, weights: Any) -> tuple[Array, ...]:
    """For each message: listener × n + sender, its weight, the uniform weight, the distance."""
    weights, env = np.asarray(weights, np.float64), arena.env
    if weights.shape != received.shape or not np.isfinite(weights).all():
        raise ValueError(
            f"attention must give a finite weight for each row and inbox slot, shape "
            f"{received.shape}, got shape {weights.shape}"
        )
    row, slot = np.nonzero(received)
    sender = slots.seat_in(seat, slot) if env.senders is None else env.senders[row, seat, slot]
    distance = np.zeros(0)
    if (places := getattr(env.world, "agents", None)) is not None:
        distance = np.linalg.norm(places[row, sender] - places[row, seat], axis=1)
    return seat * env.n_agents + sender, weights[row, slot], 1 / received.sum(1)[row], distance


def _bands(distance: Array, weight: Array, even: Array) -> list[Band]:
    if not len(distance):
        return []
    band = np.digitize(distance, np.quantile(distance, np.arange(1, _BANDS) / _BANDS))
    return [
        Band(distance[x].min(), distance[x].max(), x.sum(), weight[x].mean(), even[x].mean())
        for x in (band == each for each in np.unique(band))
    ]
