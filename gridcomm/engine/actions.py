"""Where everything lies in one agent's action, and how actions are built and checked."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from gridcomm.channel import Channel
from gridcomm.common.arrays import Array, as_reals
from gridcomm.engine import kernels
from gridcomm.worlds.base import Column, Moves


class ActionLayout:
    """The action half of a `Layout`."""

    def __init__(self, moves: Moves, n_agents: int, channel: Channel | None) -> None:
        self.moves = moves
        self.n_agents = n_agents
        self.channel = channel
        columns = self._action_columns()
        self.action = group_slices(columns)
        self.action_names = tuple(column.name.rstrip(".") for column in columns)
        self.action_width = len(columns)
        self.action_low = np.array([column.low for column in columns], np.float64)
        self.action_high = np.array([column.high for column in columns], np.float64)
        self.action_whole = np.full(len(columns), bool(channel and channel.vocab))
        self.action_whole[self.action["move"]] = moves.discrete or moves.whole
        self.mixed = bool(self.action_whole.any() != self.action_whole.all())
        self._scalar_action = moves.discrete and channel is None

    def action_space(self) -> spaces.Space[Any]:
        move = self.action["move"]
        if self._scalar_action:
            return spaces.Discrete(len(self.moves.names))
        if not self.mixed:
            return self._flat_space(slice(None))
        discrete_move = spaces.Discrete(len(self.moves.names))
        return spaces.Dict(
            [
                ("move", discrete_move if self.moves.discrete else self._flat_space(move)),
                ("message", self._flat_space(slice(move.stop, None))),
            ]
        )

    def pack(self, move: Any, message: Any = None, send: Any = True) -> Any:
        """Build actions in the action space, for one agent or with leading batch dimensions.

        Args:
            move: (...) moves, or (..., forces).
            message: (..., length); with a targeted channel, also (..., teammates, length).
                None sends zeros, or keeps quiet where the channel has a gate. On a text channel,
                strings may stand for the last axis.
            send: (...) bool, or (..., teammates) with a targeted channel. Needs a gate to matter.
        """
        move = np.asarray(move)[..., None] if self.moves.discrete else np.asarray(move)
        lead, width = move.shape[:-1], move.shape[-1]
        if self.channel is None:
            return self._unflatten_whole(move)
        length, count = self.channel.length, self.channel.messages_per_step(self.n_agents)
        if self.channel.is_text and np.asarray(message).dtype.kind == "U":
            from gridcomm.channel import text

            words = np.asarray(message)
            encoded = [text.encode(each, length) for each in words.flat]
            message = np.reshape(encoded, (*words.shape, length))
        given = (move,) if message is None else (move, message, send)
        integers = all(np.asarray(x).dtype.kind in "iub" for x in given)
        outbox_width = self.action_width - self.moves.width
        flat = np.zeros((*lead, width + outbox_width), np.int64 if integers else np.float64)
        flat[..., :width] = move
        outbox = flat[..., width:].reshape(*lead, count, length + self.channel.gated)
        if message is not None:
            message, send = np.asarray(message), np.asarray(send)
            outbox[..., :length] = (
                message if message.ndim > len(lead) + 1 else message[..., None, :]
            )
            if self.channel.gated:
                outbox[..., length] = send if send.ndim > len(lead) else send[..., None]
        return self._unflatten_whole(flat)

    def _unflatten_whole(self, flat: Array) -> Any:
        whole = flat if self.action_whole.all() else flat[..., self.action_whole]
        if whole.dtype.kind == "f" and (fractions := whole - np.floor(whole)).any():
            raise ValueError(
                f"moves and symbols must be whole, got a fraction of {fractions.max()}"
            )
        return self.unflatten(flat)

    def flatten(self, actions: Any, lead: tuple[int, ...] = ()) -> Array:
        """Actions in the action space, after `lead` batch dimensions, as fresh (*lead, A) reals."""
        if self.mixed and isinstance(actions, Mapping):
            if set(actions) != {"move", "message"}:
                raise ValueError(f"an action has the keys 'move' and 'message', got {[*actions]}")
            move_shape = lead if self.moves.discrete else (*lead, self.moves.width)
            move = as_reals("move", actions["move"], move_shape).reshape(*lead, -1)
            message_shape = (*lead, self.action_width - self.moves.width)
            return np.concatenate(
                [move, as_reals("message", actions["message"], message_shape)], -1
            )
        if self._scalar_action:
            return as_reals("action", actions, lead).reshape(*lead, 1)
        return as_reals("action", actions, (*lead, self.action_width))

    def check(self, flat: Array, first_seat: int = 0) -> None:
        """Refuse flat actions (batch, seats, A) with an entry outside its space, naming it."""
        bad = kernels.first_illegal(flat, self.action_low, self.action_high, self.action_whole)
        if bad >= 0:
            row, seat, column = np.unravel_index(bad, flat.shape)
            kind = "a whole number" if self.action_whole[column] else "a number"
            where = f" in row {row}" if len(flat) > 1 else ""
            raise ValueError(
                f"agent_{first_seat + seat}'s {self.action_names[column]}{where} must be {kind} "
                f"from {self.action_low[column]:g} to {self.action_high[column]:g}, "
                f"got {flat[row, seat, column]:.9g}"
            )

    def unflatten(self, flat: Array) -> Any:
        """The inverse of `flatten`."""
        whole = self.action_whole[0]
        if not self.mixed:
            typed = flat.astype(np.int64 if whole else np.float32)
            return typed[..., 0][()] if self._scalar_action else typed
        move = flat[..., : self.moves.width].astype(np.int64 if whole else np.float32)
        message = flat[..., self.moves.width :].astype(np.float32 if whole else np.int64)
        return {"move": move[..., 0][()] if self.moves.discrete else move, "message": message}

    def pad(self, flat: Array, own: "ActionLayout") -> Array:
        """Convert flat actions (..., A) from a seat's `own` layout to this padded one."""
        if own.action_width == self.action_width:
            return flat
        move, outbox = np.split(flat, [own.moves.width], axis=-1)
        zeros = np.zeros((*flat.shape[:-1], self.action_width - own.action_width))
        return np.concatenate([move, zeros, outbox], axis=-1)

    def _action_columns(self) -> list[Column]:
        if self.moves.discrete:
            columns = [Column("move", "", 0, len(self.moves.names) - 1)]
        else:
            bounds = self.moves.bounds or [(0, 1)] * self.moves.width
            named = zip(self.moves.names, bounds, strict=True)
            columns = [Column("move", name, *pair) for name, pair in named]
        if channel := self.channel:
            low, high = (0, channel.symbols - 1) if channel.symbols else (-1, 1)
            for teammate in range(channel.messages_per_step(self.n_agents)):
                to = f"_{teammate}" if channel.targeted else ""
                columns += [
                    Column(f"message{to}", str(i), low, high) for i in range(channel.length)
                ]
                if channel.gated:
                    columns.append(Column(f"gate{to}", "", low, 1))
        return columns

    def _flat_space(self, part: slice) -> spaces.Space[Any]:
        low, high = self.action_low[part], self.action_high[part]
        if self.action_whole[part].all():
            return spaces.MultiDiscrete(high.astype(np.int64) + 1)
        return spaces.Box(low.astype(np.float32), high.astype(np.float32), dtype=np.float32)


def group_slices(columns: Sequence[Column]) -> dict[str, slice]:
    groups: dict[str, slice] = {}
    for index, column in enumerate(columns):
        start = groups[column.group].start if column.group in groups else index
        groups[column.group] = slice(start, index + 1)
    return groups
