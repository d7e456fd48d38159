"""The settings that may be "auto", each a formula of what any task declares."""

import math
from collections.abc import Callable

from gridcomm.baselines.nn.encoders import Encoding, encoded_width
from gridcomm.engine import Config
from gridcomm.engine.batch import layout_of

AUTO = "auto"

_SMALL_TEAM = 4
_SHORT_EPISODE, _LONG_EPISODE = 10, 25
_WIDEST_STATE = 1024
_FEW_BITS = 6


def inputs(config: Config) -> Encoding:
    """In a continuous world the bounds are rarely reached, so steps between them are too coarse."""
    # Checkpoints store "auto" and their weights follow this result, so it must never change.
    return "standardised" if _is_continuous(config) else "thermometer"


def num_envs(config: Config) -> int:
    """A larger team gives more samples on each step, so it needs fewer environments."""
    return min(1280 // config.n_agents, 128)


def learning_rate(config: Config) -> float:
    """A long episode's advantages are noisier, so they need smaller steps."""
    return 0.008 if config.max_steps > _LONG_EPISODE else 0.016


def gamma(config: Config) -> float:
    """An episode that fits in one rollout needs no discount, and its last move may be its best."""
    return 1.0 if config.max_steps <= _SHORT_EPISODE else 0.93


def gae_lambda(config: Config) -> float:
    """In a large team, later rewards are mostly the teammates' doing, and only add noise."""
    return 0.8 if config.n_agents <= _SMALL_TEAM else 0.5


def entropy_weight(config: Config) -> float:
    """A Gaussian's entropy has no upper limit, so a strong bonus would only add noise."""
    return 0.01 if _is_continuous(config) else 0.03


def log_barrier(config: Config) -> float:
    """On continuous moves it only has to keep the means within the bounds."""
    return 0.02 if _is_continuous(config) else 0.08


def central_critic(config: Config) -> bool:
    """It learns from far fewer wins, and tells a small force's effect from the teammates' noise."""
    if config.n_agents > _SMALL_TEAM or not (config.rules.has_success or _is_continuous(config)):
        return False
    return encoded_width(config.rules.state_columns(), inputs(config)) <= _WIDEST_STATE


def teammate_prediction(config: Config) -> float:
    """Its cost grows with the square of the team, and large teams learn without it."""
    teammates = config.n_agents - 1
    return round(3 / teammates, 3) if teammates <= _SMALL_TEAM else 0.0


def message_weight(config: Config) -> float:
    """The score function has no bias, but it is too noisy unless a speaker has few choices."""
    channel = config.channel
    if not channel or channel.bits * channel.messages_in_time(config.max_steps) > _FEW_BITS:
        return 0.0
    return 0.5


def message_entropy(config: Config) -> float:
    """Only a narrow channel is short of distinct messages."""
    bits = config.channel.bits if config.channel else math.inf
    return round(0.075 * bits, 3) if bits <= 8 else 0.0


def _is_continuous(config: Config) -> bool:
    return not layout_of(config).action_whole[0]


FORMULAS: dict[str, Callable[[Config], float | str]] = {
    "agent.inputs": inputs,
    "training.num_envs": num_envs,
    "training.learning_rate": learning_rate,
    "training.gamma": gamma,
    "training.gae_lambda": gae_lambda,
    "training.entropy_weight": entropy_weight,
    "training.log_barrier": log_barrier,
    "training.message_weight": message_weight,
    "aids.central_critic": central_critic,
    "aids.teammate_prediction": teammate_prediction,
    "aids.message_entropy": message_entropy,
}
