"""What the scripted teams of all tasks share."""

from collections.abc import Callable
from typing import Any

from gridcomm.channel import Channel
from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv, Layout
from gridcomm.teams.protocol import Spec
from gridcomm.worlds.base import TALK_ROUND


class Oracle:
    """An agent that ignores its observation, and plays the moves that `policy(world)` gives."""

    def __init__(self, env: BatchEnv, policy: Callable[[Any], Array]) -> None:
        self.env, self.policy = env, policy

    def act(self, obs: Array, first: Array) -> Any:
        return self.env.layout.pack(self.policy(self.env.world))


def usable_channel(spec: Spec) -> Channel | None:
    """The channel, unless no message on it can arrive before the last move."""
    channel = spec.config.channel
    arrives = channel and channel.drop < 1 and channel.messages_in_time(spec.config.max_steps)
    return channel if arrives else None


def in_talk_round(layout: Layout, obs: Array) -> Array:
    """(batch,) bool: the rows in which the next move is ignored."""
    return obs[:, layout.observation.get(TALK_ROUND, slice(0))].sum(axis=1) > 0
