"""Where everything lies in one agent's observation and action."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from gridcomm.channel import Channel, slots
from gridcomm.common.arrays import Array
from gridcomm.engine import kernels
from gridcomm.engine.actions import ActionLayout, group_slices
from gridcomm.worlds.base import ACTIVE, TALK_ROUND, Column, Moves


class Layout(ActionLayout):
    """Names every slice of an observation and an action. Only a wrapped game's seats differ.

    An agent's teammates are numbered from 0 in agent order, leaving itself out.

    Attributes:
        observation: Slices by name: the newest frame's groups (such as `position` and `goal_0`),
            `frames`, `frame_<age>`, `inbox`, and `received_<k>` and `message_<k>` for teammate k.
        action: Slices of the flat action: `move`, then `message` and `gate`, or with a targeted
            channel `message_<k>` and `gate_<k>` for teammate k.
        frame_columns: The name and bounds of each number in one frame.
        action_names: The name of each number in the flat action.
    """

    def __init__(
        self,
        frame_columns: Sequence[Column],
        moves: Moves,
        n_agents: int,
        channel: Channel | None,
        frame_stack: int = 1,
    ) -> None:
        super().__init__(moves, n_agents, channel)
        if channel and channel.talk_rounds:
            rounds = Column(TALK_ROUND, "next", 0, channel.talk_rounds, categorical=True)
            frame_columns = with_column(frame_columns, rounds)
        self.frame_columns = tuple(frame_columns)
        self.frame_stack = frame_stack
        self.frame_width = len(frame_columns)
        frames_end = self.frame_width * frame_stack
        self.observation_width = frames_end + (channel.inbox_width(n_agents) if channel else 0)
        self.frames = slice(0, frames_end)
        self.inbox = slice(frames_end, self.observation_width)
        self.observation = self._observation_slices()

    def __repr__(self) -> str:
        return f"Layout(observation={self.observation}, action={self.action})"

    def teammates(self, seat: int) -> list[int]:
        return [slots.seat_in(seat, slot) for slot in range(self.n_agents - 1)]

    def observation_names(self, seat: int) -> list[str]:
        """The name of each number that `seat` observes."""
        names = [
            column.name + (f"[t-{age}]" if age else "")
            for age in range(self.frame_stack)
            for column in self.frame_columns
        ]
        if self.channel:
            values = [f"={symbol}" for symbol in range(self.channel.one_hot)] or [""]
            parts = [f"message[{i}]{value}" for i in range(self.channel.length) for value in values]
            for sender in self.teammates(seat):
                names += [f"agent_{sender}.{part}" for part in ["received", *parts]]
        return names

    def observation_space(self) -> spaces.Box:
        low = np.zeros(self.observation_width, np.float32)
        high = np.ones(self.observation_width, np.float32)
        low[self.frames] = [column.low for column in self.frame_columns] * self.frame_stack
        high[self.frames] = [column.high for column in self.frame_columns] * self.frame_stack
        if ACTIVE in self.observation:  # an inactive seat sees zeros
            low, high = np.minimum(low, 0), np.maximum(high, 0)
        if self.channel and not self.channel.one_hot:
            for teammate in range(self.n_agents - 1):
                message = self.observation[f"message_{teammate}"]
                low[message], high[message] = (0, 255) if self.channel.is_text else (-1, 1)
        return spaces.Box(low, high, dtype=np.float32)

    def crop(self, obs: Array) -> Array:
        """This seat's own observations, from padded ones (..., D)."""
        padding = obs.shape[-1] - self.observation_width
        if not padding:
            return obs
        return np.concatenate([obs[..., self.frames], obs[..., self.frames.stop + padding :]], -1)

    def read(self, obs: Array) -> tuple[Array, Array]:
        """Decode the inbox of `obs` (..., D).

        Returns:
            received: (..., teammates) bool.
            messages: (..., teammates, length) symbols, reals or bytes; zeros where nothing came.
        """
        if self.channel is None:
            raise ValueError("there is no channel, so there are no messages to read")
        inbox = obs[..., self.inbox].reshape(*obs.shape[:-1], self.n_agents - 1, -1)
        messages = inbox[..., 1:]
        if self.channel.is_text:
            messages = messages.astype(np.int64)
        elif self.channel.one_hot:
            lines = np.asarray(inbox, np.float32).reshape(-1, *inbox.shape[-2:])
            messages = np.empty((*inbox.shape[:-1], self.channel.length), np.int64)
            kernels.read_symbols(lines, messages.reshape(*lines.shape[:2], self.channel.length))
        return inbox[..., 0] > 0, messages

    def read_text(self, obs: Array) -> list[str | None]:
        """Each teammate's words in one observation (D,), or None where nothing came."""
        from gridcomm.channel import text

        if not (self.channel and self.channel.is_text):
            raise ValueError('read_text needs a channel with vocab="text"')
        inbox = zip(*self.read(obs), strict=True)
        return [text.decode(message) if received else None for received, message in inbox]

    def _observation_slices(self) -> dict[str, slice]:
        named = {**group_slices(self.frame_columns), "frames": self.frames}
        for age in range(self.frame_stack):
            named[f"frame_{age}"] = slice(age * self.frame_width, (age + 1) * self.frame_width)
        if self.channel:
            named["inbox"] = self.inbox
            for teammate in range(self.n_agents - 1):
                flag = self.inbox.start + teammate * (1 + self.channel.width)
                named[f"received_{teammate}"] = slice(flag, flag + 1)
                named[f"message_{teammate}"] = slice(flag + 1, flag + 1 + self.channel.width)
        return named


def with_column(frame: Sequence[Column], added: Column) -> list[Column]:
    """The frame with one of the engine's own columns appended."""
    if any(column.group == added.group for column in frame):
        raise ValueError(f"the engine adds the group {added.group!r}: rename the task's own")
    return [*frame, added]
