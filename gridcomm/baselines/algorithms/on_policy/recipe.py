"""The recipe of A2C and PPO."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

import pydantic
from pydantic import Field, SerializeAsAny, model_serializer, model_validator
from torch import nn

from gridcomm.baselines.agents import Policy, find_policy
from gridcomm.baselines.agents.actor_critic import ActorCritic
from gridcomm.baselines.algorithms.on_policy import tables
from gridcomm.baselines.algorithms.on_policy.formulas import AUTO, FORMULAS
from gridcomm.baselines.algorithms.on_policy.network import SeatNetwork
from gridcomm.baselines.algorithms.on_policy.options import GeneralAids, Training
from gridcomm.baselines.algorithms.on_policy.retired import RETIRED, SHAPING_THE_NETWORK
from gridcomm.baselines.algorithms.recipe import Recipe, dotted
from gridcomm.baselines.nn.encoders import Encoding, encoded_width
from gridcomm.baselines.seeding import seeded_weights
from gridcomm.channel import Channel
from gridcomm.common import checks, files
from gridcomm.common.settings import assign
from gridcomm.engine import Config, configure
from gridcomm.engine.batch import MAX_BATCH_BYTES, layout_of
from gridcomm.engine.training import TaskAids
from gridcomm.teams import find_team, seat_rng, spec_of
from gridcomm.teams.protocol import blame

_FOR_MESSAGES = (
    *("agent.horizon", "agent.last_message", "agent.dial_noise"),
    *("agent.temperature", "aids.message_entropy", "aids.message_barrier"),
    *("training.message_weight", "aids.through_channel", "aids.influence", "aids.signalling"),
    "aids.teammate_prediction",
)
# These reach into a teammate's network.
_FOR_SELF_PLAY = ("through_channel", "influence", "teammate_prediction")
_NOT_KEYS = ("unread", "derived", "retired")


class ChannelGradients(NamedTuple):
    """Whether the listeners' gradient reaches the messages, and whether the gates too."""

    through_channel: bool
    through_gates: bool


class OnPolicyRecipe(Recipe):
    algorithm: Literal["a2c", "ppo"]
    agent: SerializeAsAny[Policy.Options] = Policy.Options()
    training: Training = Training()
    aids: SerializeAsAny[GeneralAids] = GeneralAids()
    unread: tuple[str, ...] = Field(default=(), exclude=True, repr=False)
    """Keys that were set, and belong to another agent or task."""
    derived: tuple[str, ...] = Field(default=(), exclude=True, repr=False)
    """Keys that were written as "auto". Their fields hold what the formula gave."""
    retired: dict[str, Any] = Field(default={}, exclude=True, repr=False)
    """Settings of earlier versions that were on. They are kept as a record, and do not act."""

    @classmethod
    def table_models(cls, table: Mapping[str, Any]) -> tables.Models:
        agent = table.get("agent")
        policy = find_policy(agent.get("kind", "ldc") if isinstance(agent, dict) else "ldc")
        # The kind comes first, since its module may be what registers the task.
        return super().table_models(table) | tables.table_models(policy, configure(table["task"]))

    @classmethod
    def other_keys(cls) -> dict[str, str]:
        retired = {key.split(".")[1]: key.split(".")[0] for key in RETIRED}
        return {key: table for table, key, _ in tables.keys_of_others()} | retired

    @model_validator(mode="wrap")
    @classmethod
    def _type_the_tables(cls, data: Any, handler: pydantic.ModelWrapValidatorHandler[Self]) -> Self:
        if isinstance(data, dict) and isinstance(data.get("task"), str):
            checks.all_known("key", data, cls.model_fields.keys() - {*_NOT_KEYS})
            models = cls.table_models(data)
            data = _with_formulas(_without_retired_keys(data))
            data = tables.without_foreign_keys(data, models)
            for name in ("agent", "aids"):
                data[name] = files.validate(models[name], data.get(name, {}), "", within=name)
        return handler(data)

    @model_serializer(mode="wrap")
    def _as_written(self, handler: pydantic.SerializerFunctionWrapHandler) -> dict[str, Any]:
        table = handler(self)
        for key, value in (self.retired | dict.fromkeys(self.derived, AUTO)).items():
            name, field = key.split(".")
            if name in table:
                table[name][field] = value
        for key in self._retired_keys() & {*SHAPING_THE_NETWORK}:
            if table.get("agent", {}).get(field := key.split(".")[1]) == RETIRED[key].off:
                del table["agent"][field]
        return table

    def resolved(self) -> Self:
        return self.model_copy(update={"derived": ()})

    def __reduce__(self) -> tuple[Any, ...]:
        """The tables' classes are made at run time, so pickle cannot name them."""
        return type(self).model_validate, (self.model_dump(),)

    def policy(self) -> type[Policy]:
        return find_policy(self.agent.kind)

    def config(self) -> Config:
        config = super().config()
        return config if self.policy().talks else config.replace(channel=None)

    def training_config(self) -> Config:
        """The task with those of its options switched on that `[aids]` sets."""
        config, aids = self.config(), self.aids.model_dump()
        off = config.rules.aids_off
        return config.replace(**{name: aids[name] for name in off if aids[name] != off[name]})

    def task_aids(self, config: Config) -> TaskAids:
        """A curriculum's stage is a smaller task, on which only the memories and rewards change."""
        return TaskAids.offered_by(config)(config, self.agent, self.aids)

    def build_networks(self) -> Any:
        """One network for all seats, or one for each: seats with other spaces cannot share."""
        config = self.config()
        specs = [spec_of(config, seat) for seat in range(config.n_agents)]
        spaces = [(spec.observation_space, spec.action_space) for spec in specs]
        if self.agent.shared and all(each == spaces[0] for each in spaces):
            groups = [range(config.n_agents)]
        else:
            groups = [range(seat, seat + 1) for seat in range(config.n_agents)]
        score_function = self.training.message_weight > 0
        return nn.ModuleList(
            SeatNetwork(self.policy(), specs[seats.start], self.agent, seats, score_function)
            for seats in groups
        )

    def channel_gradients(self) -> ChannelGradients:
        through = self.aids.through_channel or self.agent.dial_noise > 0
        through = through and self.config().channel is not None
        return ChannelGradients(through, through and not self.training.message_weight)

    def aids_by_kind(self) -> dict[str, list[str]]:
        """Aids for messages do not count for a silent agent, so one recipe serves every kind."""
        config, idle = self.training_config(), self.idle_settings()
        on = self.aids.model_dump() | {"through_channel": self.channel_gradients().through_channel}
        on |= {name: config.options()[name] != off for name, off in config.rules.aids_off.items()}
        used = [name for name, value in on.items() if value and f"aids.{name}" not in idle]
        memories = TaskAids.offered_by(config).Memories.model_fields
        general = [name for name in used if name in GeneralAids.model_fields]
        if config.channel:
            general += [key.split(".")[1] for key in self.retired if key.startswith("aids.")]
        specific = [name for name in used if name not in GeneralAids.model_fields]
        specific += [name for name in memories if getattr(self.agent, name)]
        if self.training.partner:
            specific.append("partner")
        return {"general": general, "task_specific": specific}

    def idle_settings(self) -> dict[str, str]:
        training, idle = self.training, self._without_a_use()
        if (channel := self.config().channel) is None:
            idle |= dict.fromkeys(_FOR_MESSAGES, "a silent agent sends nothing")
        elif self.agent.dial_noise or not channel.vocab:
            idle["agent.temperature"] = "no symbol is sampled"
        if not training.gamma:
            for_the_future = ["training.gae_lambda", "training.bootstrap_timeouts"]
            idle |= dict.fromkeys(for_the_future, "gamma is 0")
        if training.optimizer != "muon":
            idle["training.adam_share"] = "it acts only beside muon"
        fading = self.aids.signalling, self.aids.teammate_prediction, self.aids.message_barrier
        if not (training.entropy_weight or training.log_barrier or any(fading)):
            idle["training.explore_until"] = "no loss that it fades out is on"
        return idle

    def mistaken_settings(self) -> dict[str, str]:
        """A silent agent may carry any talker's settings, so that one recipe serves both."""
        return {
            key: reason
            for key, reason in self._without_a_use().items()
            if (key in self.unread or self.changed_from_default(key))
            and (self.policy().talks or key not in _FOR_MESSAGES)
        }

    def check_trainable(self) -> None:
        super().check_trainable()
        training, config = self.training, self.config()
        retired = self._retired_keys()
        for key, _ in dotted(self.model_dump()):
            if key in retired:
                raise ValueError(f"{key} is no longer a setting. Remove it: {RETIRED[key].upgrade}")
        for name, value in self.training_config().options().items():
            if name in config.rules.aids_off and self.options.get(name, value) != value:
                raise ValueError(
                    f"aids.{name} would override options.{name}: set aids.{name} alone"
                )
        if not training.value_weight and {"influence", "central_critic"} & {*self.aids_used()}:
            raise ValueError(
                "influence and central_critic need trained values: set value_weight above 0"
            )
        if training.partner:
            self._check_partner()
        if config.channel and not training.message_weight:
            self._check_that_aids_train_messages(config.channel)

    def check_memory(self) -> None:
        config = self.config()
        # The keys of a user's policy may mean anything.
        agent = self.agent if isinstance(self.agent, ActorCritic.Options) else ActorCritic.Options()
        layout, channel = layout_of(config), config.channel
        spoken = channel.messages_per_step(layout.n_agents) * channel.width if channel else 0
        # Roughly, the copies of each that a rollout and its graph hold at once.
        units = (4 + 2 * agent.layers) * agent.hidden + 8 * agent.gru
        encoded = encoded_width(layout.frame_columns, self.agent.inputs) * layout.frame_stack
        numbers = 6 * layout.observation_width + 3 * encoded + 6 * spoken + units
        cures = "lower num_envs or rollout_steps"
        if encoded > 4 * layout.observation_width and self.agent.inputs == "thermometer":
            cures += ", or set inputs=scaled"
        if self.aids.teammate_prediction and channel:
            predicted = encoded_width(layout.frame_columns, "thermometer")
            numbers += 6 * predicted * min(layout.n_agents - 1, 4)
            cures += ", or turn teammate_prediction off"
        if self.aids.central_critic:
            state = encoded_width(config.rules.state_columns(), self.critic_inputs())
            numbers += 3 * state // layout.n_agents
            cures += ", or turn central_critic off"
        each = 4 * numbers * self.longest_rollout()
        each += self.task_aids(config).bytes_per_agent()
        if (needed := each * self.training.num_envs * layout.n_agents) > MAX_BATCH_BYTES:
            raise ValueError(
                f"a rollout would take about {needed // 2**20:,} MiB, past the limit of "
                f"{MAX_BATCH_BYTES // 2**20:,} MiB: {cures}"
            )

    def critic_inputs(self) -> Encoding:
        return "standardised" if self.agent.inputs == "standardised" else "thermometer"

    def longest_rollout(self) -> int:
        steps = self.training.rollout_steps
        return self.config().max_ticks if steps == "episode" else steps

    def _retired_keys(self) -> set[str]:
        """A user's policy may have a `message_head` of its own."""
        is_ours = isinstance(self.agent, ActorCritic.Options)
        return {key for key in RETIRED if is_ours or key != "agent.message_head"}

    def _check_partner(self) -> None:
        config = self.config()
        if unusable := [name for name in self.aids_used() if name in _FOR_SELF_PLAY]:
            raise ValueError(
                f"a frozen partner is a black box, so {', '.join(unusable)} cannot work beside it: "
                "turn these off (dial_noise too), and train messages with message_weight"
            )
        if config.channel and not self.training.message_weight:
            raise ValueError("beside a partner, messages learn from reward: raise message_weight")
        checks.whole("beside a partner, num_envs", self.training.num_envs, config.n_agents)
        with blame(f"the partner {self.training.partner}"):
            find_team(str(self.training.partner))(spec_of(config), 0, seat_rng(0, 0))

    def _check_that_aids_train_messages(self, channel: Channel) -> None:
        """For `message_weight` = 0, which takes messages out of the policy gradient."""
        cure = "set message_weight above 0, with gamma and gae_lambda above 0"
        if self.aids.influence:
            raise ValueError(
                f"with message_weight=0 the influence reward gives messages no gradient: {cure}"
            )
        if self.channel_gradients().through_channel:
            return
        with seeded_weights(self.seed):
            network = self.build_networks()[0]
        if not (network.has_own_loss or (self.aids.signalling and channel.vocab)):
            what = "messages"
        elif network.has_gate and not network.has_own_loss:
            what = "the channel's gates"
        else:
            return
        raise ValueError(
            f"with message_weight=0 {what} get no gradient: use through_channel, or {cure}"
        )

    def _without_a_use(self) -> dict[str, str]:
        idle = dict.fromkeys(
            self.unread, f"neither kind={self.agent.kind} nor {self.task} reads it"
        )
        if (channel := self.config().channel) and not channel.vocab:
            idle["aids.message_entropy"] = "it acts only on symbols"
        if not self.aids.success_model:
            idle["aids.random_search"] = "only success_model learns from it"
        return idle

    @model_validator(mode="after")
    def _check_that_the_parts_fit(self) -> Self:
        config, training, aids = self.training_config(), self.training, self.aids
        self.task_aids(config)
        if training.rollout_steps != "episode":
            checks.whole("rollout_steps", training.rollout_steps, 2, 10_000)
        if training.num_envs % training.minibatches:
            raise ValueError("minibatches hold whole rows, so their number must divide num_envs")
        if self.algorithm == "a2c" and training.epochs * training.minibatches > 1:
            raise ValueError("a2c learns from a rollout once: for epochs or minibatches, use ppo")
        if aids.success_model and not config.rules.has_success:
            raise ValueError(f"success_model needs a task with success, and {self.task} has none")
        if channel := config.channel:
            crosses = self.channel_gradients().through_channel or aids.influence
            if crosses and self.longest_rollout() < channel.delay + 2:
                raise ValueError(
                    f"with delay {channel.delay}, rollout_steps must be at least "
                    f"{channel.delay + 2}, or no message would arrive within its rollout"
                )
        return self


def _without_retired_keys(table: dict[str, Any]) -> dict[str, Any]:
    table, retired = assign(table, {}), {}
    for key, value in list(dotted(table)):
        if key in RETIRED and key not in SHAPING_THE_NETWORK:
            name, field = key.split(".")
            del table[name][field]
            if value != RETIRED[key].off:
                retired[key] = value
    return table | {"retired": retired}


def _with_formulas(table: dict[str, Any]) -> dict[str, Any]:
    derived = tuple(key for key in FORMULAS if (key, AUTO) in dotted(table))
    options = table.get("options", {})
    if not (derived and isinstance(options, dict)):
        return table
    config = configure(table["task"]).with_settings(dict(dotted(options)))
    return assign(table, {key: FORMULAS[key](config) for key in derived}) | {"derived": derived}
