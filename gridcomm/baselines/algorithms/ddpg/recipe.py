"""Every hyperparameter of DDPG."""

import dataclasses
from typing import Literal, Self

from pydantic import Field, model_validator

from gridcomm.baselines.algorithms.recipe import Recipe
from gridcomm.common.files import Document
from gridcomm.engine import Config
from gridcomm.tasks.spread.rules import SpreadRules

_FIXED_LENGTHS = {"closest_target": 2, "intent": 4}
_FOR_LEARNED_MESSAGES = (
    "aids.through_channel",
    "training.message_noise",
    "training.message_penalty",
)


class AgentOptions(Document):
    """A recipe's `[agent]` table. The sizes are the actor's and the critic's alike."""

    protocol: Literal["base", "closest_target", "intent", "learnable"] = "learnable"
    """What is sent: a `learnable` vector, the `closest_target`, the agent's forces (`intent`), or
    nothing (`base`)."""
    hidden: int = Field(default=64, ge=1, le=4096)
    """The width of the actor and the critic."""
    layers: int = Field(default=2, ge=1, le=16)
    """The depth of the actor and the critic."""
    shared: bool = True
    """Parameter sharing."""


class DDPGTraining(Document):
    """A recipe's `[training]` table.

    A round plays `num_envs` episodes. It then draws `replayed_episodes` from the last
    `buffer_episodes`, and learns from each of their steps once, `batch_size` steps at a time.
    """

    num_envs: int = Field(default=64, ge=1)
    """The episodes that a round plays."""
    buffer_episodes: int = Field(default=512, ge=1)
    """The size of the replay buffer, within about 2 GiB."""
    replayed_episodes: int = Field(default=128, ge=1)
    """The episodes that a round replays."""
    batch_size: int = Field(default=128, ge=1)
    """The steps in a minibatch."""
    optimizer: Literal["adam", "muon"] = "muon"
    """`muon` or `adam`."""
    critic_learning_rate: float = Field(default=1e-2, gt=0)
    """The critic's initial learning rate."""
    actor_learning_rate: float = Field(default=1.5e-2, gt=0)
    """The actor's initial learning rate."""
    weight_decay: float = Field(default=0.03, ge=0)
    """The optimiser's weight decay."""
    gamma: float = Field(default=0.88, ge=0, lt=1)
    """The discount. Truncations are bootstrapped."""
    td_lambda: float = Field(default=0.4, ge=0, le=1)
    """λ of the critic's targets."""
    move_noise: float = Field(default=0.25, ge=0)
    """The σ of exploration on moves."""
    message_noise: float = Field(default=0.25, ge=0)
    """The σ of exploration on learned messages."""
    move_penalty: float = Field(default=2e-4, ge=0)
    """An L2 penalty on move logits, against saturation."""
    message_penalty: float = Field(default=1e-3, ge=0)
    """An L2 penalty on message logits."""
    validation_episodes: int = Field(default=200, ge=1)
    """The episodes behind each logged score."""


class Aids(Document):
    """A recipe's `[aids]` table. An aid exists in training only, and 0 or false turns it off."""

    through_channel: bool = False
    """The listener's gradient reaches the speaker of the latest message. The channel must be
    neither gated nor targeted."""
    shaping: float = Field(default=0.0, ge=0)
    """The weight of a penalty on agent i's distance to goal i."""
    shaping_until: float = Field(default=0.7, gt=0, le=1)
    """The share of the budget by which `shaping` fades to 0."""


class DDPGRecipe(Recipe):
    SILENCE = "set protocol=base"

    algorithm: Literal["ddpg"]
    agent: AgentOptions = AgentOptions()
    training: DDPGTraining = DDPGTraining()
    aids: Aids = Aids()

    def config(self) -> Config:
        """`base` has no channel, and each fixed protocol sets the length of its message."""
        config, protocol = super().config(), self.agent.protocol
        if protocol == "base":
            return config.replace(channel=None)
        if protocol in _FIXED_LENGTHS and config.channel:
            channel = dataclasses.replace(config.channel, length=_FIXED_LENGTHS[protocol])
            return config.replace(channel=channel)
        return config

    def aids_by_kind(self) -> dict[str, list[str]]:
        """`through_channel` counts only if the message is learned."""
        general = ["central_critic"]
        if self.aids.through_channel and self.agent.protocol == "learnable":
            general.insert(0, "through_channel")
        return {"general": general, "task_specific": ["shaping"] if self.aids.shaping else []}

    def idle_settings(self) -> dict[str, str]:
        idle: dict[str, str] = {}
        if self.agent.protocol != "learnable":
            idle |= dict.fromkeys(_FOR_LEARNED_MESSAGES, "only the learnable protocol uses it")
        if not self.aids.shaping:
            idle["aids.shaping_until"] = "shaping is 0"
        if not self.training.gamma:
            idle["training.td_lambda"] = "gamma is 0"
        return idle

    def mistaken_settings(self) -> dict[str, str]:
        """`base` ignores the settings for messages, so a recipe can train its silent control."""
        if self.agent.protocol not in _FIXED_LENGTHS:
            return {}
        idle = self.idle_settings()
        return {key: idle[key] for key in _FOR_LEARNED_MESSAGES if self.changed_from_default(key)}

    def check_trainable(self) -> None:
        super().check_trainable()
        training = self.training
        too_many = training.replayed_episodes > training.buffer_episodes
        if too_many and self.changed_from_default("training.replayed_episodes"):
            raise ValueError(
                f"replayed_episodes ({training.replayed_episodes:,}) is more than the buffer "
                f"holds ({training.buffer_episodes:,}): raise buffer_episodes"
            )

    @model_validator(mode="after")
    def _check_that_the_parts_fit(self) -> Self:
        config, protocol = self.config(), self.agent.protocol
        if not isinstance(config.rules, SpreadRules):
            raise ValueError(f"ddpg trains only on Spread; train {self.task} with ppo or a2c")
        if self.device != "cpu":
            raise ValueError(f"ddpg trains on the CPU only, got device {self.device!r}")
        if self.training.buffer_episodes < self.training.num_envs:
            raise ValueError("buffer_episodes must hold a round: at least num_envs episodes")
        if protocol == "base":
            return self
        if (channel := config.channel) is None:
            raise ValueError(f"the {protocol} protocol needs a channel; for silence, use base")
        if channel.talk_rounds:
            raise ValueError("ddpg sends one message with each move: set channel.talk_rounds to 0")
        if channel.vocab:
            raise ValueError("ddpg sends reals, not symbols: set channel.vocab to none")
        by_critic_alone = protocol == "learnable" and not self.aids.through_channel
        if (channel.gated or channel.targeted) and not by_critic_alone:
            raise ValueError(
                "a gated or targeted channel needs the learnable protocol, without through_channel"
            )
        asked = self.options.get("channel")
        if isinstance(asked, dict) and asked.get("length", channel.length) != channel.length:
            raise ValueError(f"{protocol} sends {channel.length} reals: leave channel.length out")
        return self
