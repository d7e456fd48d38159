"""The settings that may be "auto", each a formula of what any task declares."""

import math
from collections.abc import Callable

from gridcomm.baselines.nn.encoders import Encoding, encoded_width
from gridcomm.engine import Config
from gridcomm.engine.batch import layout_of

AUTO = "auto"

_SMALL_TEAM = 4
# The most steps of each kind of episode. Any episode past the last is very long.
_SHORTEST, _SHORT, _MEDIUM, _LONG = 10, 25, 40, 60
_AGENT_STEPS_IN_A_ROLLOUT = 12_800
_WIDEST_STATE = 1024
_FEW_BITS = 6


def inputs(config: Config) -> Encoding:
    """In a continuous world the bounds are rarely reached, so steps between them are too coarse."""
    # Checkpoints store "auto" and their weights follow this result, so it must never change.
    return "standardised" if _is_continuous(config) else "thermometer"


def reads_its_last_action(config: Config) -> bool:
    """Traffic Junction Hard is learned much sooner without these inputs."""
    # Stored weights follow this result too, so it has numbers of its own.
    return config.n_agents <= 4 or config.max_steps <= 40


def rollout_steps(config: Config) -> int:
    """Gradients stop at a rollout's start, and a longer search needs a longer memory."""
    return 20 if config.max_steps > _LONG else 10


def num_envs(config: Config) -> int:
    """A larger team gives more samples on each step. A very long episode gives fewer outcomes."""
    filling = _AGENT_STEPS_IN_A_ROLLOUT // (config.n_agents * rollout_steps(config))
    return min(filling, 256 if config.max_steps > _LONG else 128)


def learning_rate(config: Config) -> float:
    """A short episode's advantages are the least noisy, so they allow the largest steps."""
    if config.max_steps <= _SHORT:
        return 0.016
    return 0.008 if config.max_steps <= _MEDIUM else 0.012


def gamma(config: Config) -> float:
    """An episode that fits in one rollout needs no discount, and its last move may be its best."""
    if config.max_steps > _LONG:
        return 0.9 if config.n_agents <= _SMALL_TEAM else 0.95
    return 1.0 if config.max_steps <= _SHORTEST else 0.93


def gae_lambda(config: Config) -> float:
    """In a large team, later rewards are mostly the teammates' doing, and only add noise."""
    if config.n_agents <= _SMALL_TEAM:
        return 0.8
    return 0.6 if _is_large_task(config) else 0.5


def bootstrap_timeouts(config: Config) -> bool:
    """An agent's own critic cannot count to a distant time limit, so the limit is noise to it."""
    return _is_large_task(config)


def normalise_advantages(config: Config) -> bool | str:
    """Most rollouts of a very long episode hold no outcome, and their advantages are only noise."""
    return "running" if config.max_steps > _LONG else True


def value_weight(config: Config) -> float:
    """Where outcomes are rare, the value loss has to teach the features that the policy uses."""
    return 5.0 if _is_large_task(config) else 1.0


def entropy_weight(config: Config) -> float:
    """A Gaussian's entropy has no upper limit, so a strong bonus would only add noise."""
    return 0.01 if _is_continuous(config) else 0.03


def log_barrier(config: Config) -> float:
    """On continuous moves it only has to keep the means within the bounds."""
    if _is_continuous(config):
        return 0.02
    return 0.08 if config.max_steps <= _MEDIUM else 0.04


def central_critic(config: Config) -> bool:
    """It learns from far fewer wins, and tells a small force's effect from the teammates' noise."""
    if config.n_agents > _SMALL_TEAM or not (config.rules.has_success or _is_continuous(config)):
        return False
    return encoded_width(config.rules.state_columns(), inputs(config)) <= _WIDEST_STATE


def teammate_prediction(config: Config) -> float:
    """Its cost grows with the square of the team, and it would drown out a rare reward."""
    teammates = config.n_agents - 1
    weight = 3 / teammates * min(_MEDIUM / config.max_steps, 1) ** 2
    return round(weight, 3) if teammates <= _SMALL_TEAM else 0.0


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


def _is_large_task(config: Config) -> bool:
    return config.n_agents > _SMALL_TEAM and config.max_steps > _MEDIUM


def _is_continuous(config: Config) -> bool:
    return not layout_of(config).action_whole[0]


FORMULAS: dict[str, Callable[[Config], float | str]] = {
    "agent.inputs": inputs,
    "agent.last_move": reads_its_last_action,
    "agent.last_message": reads_its_last_action,
    "training.num_envs": num_envs,
    "training.rollout_steps": rollout_steps,
    "training.learning_rate": learning_rate,
    "training.gamma": gamma,
    "training.gae_lambda": gae_lambda,
    "training.bootstrap_timeouts": bootstrap_timeouts,
    "training.normalise_advantages": normalise_advantages,
    "training.value_weight": value_weight,
    "training.entropy_weight": entropy_weight,
    "training.log_barrier": log_barrier,
    "training.message_weight": message_weight,
    "aids.central_critic": central_critic,
    "aids.teammate_prediction": teammate_prediction,
    "aids.message_entropy": message_entropy,
}
