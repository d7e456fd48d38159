"""A task with the value of every option."""

import dataclasses
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from gridcomm.channel import Channel, as_channel
from gridcomm.common import checks
from gridcomm.common.settings import assign, with_nulls
from gridcomm.engine.tasks import Task, find_task
from gridcomm.worlds.base import MAX_AGENTS, MAX_STEPS, Rules

MAX_FRAMES = 64

TaskRules = TypeVar("TaskRules", bound=Rules)


@dataclasses.dataclass(frozen=True)
class Config:
    """Every option is an attribute: `config.size`, `config.channel`, `config.max_steps`."""

    task: Task = dataclasses.field(repr=False, compare=False)
    rules: Rules
    channel: Channel | None
    frame_stack: int
    given: Mapping[str, Any] = dataclasses.field(repr=False, compare=False)

    if not TYPE_CHECKING:  # for users; gridcomm's own code goes through `rules_as`, which is typed

        def __getattr__(self, name: str) -> Any:
            if name == "rules":  # not set yet, while a copy is being built
                raise AttributeError(name)
            return getattr(self.rules, name)

    @property
    def n_agents(self) -> int:
        return self.rules.n_agents

    @property
    def max_steps(self) -> int:
        return self.rules.max_steps

    @property
    def max_ticks(self) -> int:
        """The most calls of `step` in an episode, talk rounds included."""
        return self.channel.ticks(self.max_steps) if self.channel else self.max_steps

    def rules_as(self, kind: type[TaskRules]) -> TaskRules:
        """The rules, for code that serves one task and reads its options."""
        if not isinstance(self.rules, kind):
            raise ValueError(
                f"this needs a task with {kind.__name__}, and {self.task.id} is not one"
            )
        return self.rules

    def replace(self, **options: Any) -> "Config":
        """Change options. A default that depends on one, such as Forced's horizon, follows it."""
        return configure(self, **options)

    def with_settings(self, settings: Mapping[str, Any]) -> "Config":
        """`replace`, for settings as users type them, in which "none" stands for None."""
        return self.replace(**with_nulls(settings))

    def without_aids(self) -> "Config":
        return self.replace(**self.rules.aids_off)

    def return_range(self) -> tuple[float, float] | None:
        """The rules' range of returns, with what the channel can cost."""
        span, n = self.rules.return_range(), self.rules.n_agents
        if span is None or self.channel is None:
            return span
        messages = self.max_ticks * n * self.channel.messages_per_step(n)
        return span[0] - messages * self.channel.cost, span[1]

    def why_unheard(self) -> str | None:
        """Why no message can inform a move, if the channel's settings rule that out."""
        if (channel := self.channel) is None:
            return "there is no channel"
        window = math.inf if channel.window is None else channel.window
        return channel.why_unheard(self.max_steps) or self.rules.why_unheard(
            delay=channel.delay, talk_rounds=channel.talk_rounds, window=window
        )

    def options(self) -> dict[str, Any]:
        """Every option as plain JSON data, which `configure` takes back."""
        channel = self.channel and self.channel.to_dict()
        return {
            **self.task.options_of(self.rules),
            "frame_stack": self.frame_stack,
            "channel": channel,
        }

    def __str__(self) -> str:
        usual = configure(self.task).options()
        changed = [
            f"{name}={value}"
            for name, value in self.options().items()
            if name != "channel" and value != usual[name]
        ]
        return f"{', '.join([self.task.id, *changed])}; channel: {self.channel or 'none'}"


def configure(task: str | Task | Config, /, **options: Any) -> Config:
    """Fill in and check a task's options. `max_cycles` is another name for `max_steps`.

    A dict `channel`, or a key such as "channel.noise", changes only the fields that it names.
    """
    if "max_cycles" in options:
        limit = options.pop("max_cycles")
        if options.setdefault("max_steps", limit) != limit:
            raise ValueError("max_cycles is another name for max_steps: give only one")
    changes = _pop_channel_changes(options)
    if dotted := {key: options.pop(key) for key in list(options) if "." in key}:
        options = assign(options, dotted)
    if isinstance(task, Config):
        options = {**task.given, **options}
        task = task.task
    if not isinstance(task, Task):
        task = find_task(task)
    chosen = {**task.defaults, **options}
    types = task.option_types()
    checks.all_known(f"{task.id} option", chosen, [*types, "frame_stack", "channel"])
    channel = chosen.pop("channel", None)
    frame_stack = checks.whole("frame_stack", chosen.pop("frame_stack", 1), 1, MAX_FRAMES)
    rules = task.make_rules(**{k: checks.ints_as_annotated(types[k], v) for k, v in chosen.items()})
    checks.whole("n_agents", rules.n_agents, 2, MAX_AGENTS)  # a user's own Rules may not check
    checks.whole("max_steps", rules.max_steps, 1, MAX_STEPS)
    if callable(channel) and "channel" not in options:  # a default may depend on the rules
        channel = channel(rules)
    channel = as_channel(channel)
    if changes is not None:
        channel = options["channel"] = (channel or Channel()).changed(changes)
    return Config(task, rules, channel, frame_stack, options)


def _pop_channel_changes(options: dict[str, Any]) -> dict[str, Any] | None:
    """Remove and return the options that change single fields of the channel, if any do."""
    dotted = [key for key in options if key.startswith("channel.")]
    fields = {key.removeprefix("channel."): with_nulls(options.pop(key)) for key in dotted}
    if isinstance(options.get("channel"), Mapping):
        return {**options.pop("channel"), **fields}
    return fields or None
