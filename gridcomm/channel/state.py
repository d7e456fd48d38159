"""Messages in flight, for a batch of episodes."""

import math
from typing import NamedTuple

import numpy as np

from gridcomm.channel import kernels, slots
from gridcomm.channel.kernels import Delivery
from gridcomm.channel.options import Channel
from gridcomm.common.arrays import Array


class Links(NamedTuple):
    """Who can reach whom on one step. A field that is None restricts nothing.

    Attributes:
        spoke: (batch, n) bool: the seats that were active when they acted.
        stayed: (batch, n) bool: the seats that are still active, with the same occupant.
        hears: (batch, listener, speaker) bool.
        senders: (batch, listener, slot): the seat whose message goes in each slot, or -1.
    """

    spoke: Array | None = None
    stayed: Array | None = None
    hears: Array | None = None
    senders: Array | None = None


class ChannelState:
    """Carries each agent's messages to its teammates. Delivery is decided here alone.

    A tick is one call of `exchange`: a talk round or a world step. The messages of tick t (from 0)
    are stored at index t mod (delay + 1) of a ring buffer. An index is read only after the same
    episode has written it, so a reset need not clear the buffer.

    Attributes:
        status: (batch, ring, sender, slot) `Delivery` values, as if every link were open.
        payloads: (batch, ring, sender, slot, length) as they will arrive, noise included.
            Meaningful only where the status is DELIVERED.
        open: (batch, ring, listener, slot) bool, or None if no link can be closed.
        origins: (batch, ring, listener, slot): whose message each link carries, or None if that
            is always the slot's own teammate.
    """

    def __init__(
        self,
        channel: Channel,
        n_agents: int,
        num_envs: int,
        restricted: bool = False,
        rerouted: bool = False,
    ) -> None:
        """Set `restricted` if `exchange` will get `Links`, and `rerouted` if with `senders`."""
        self.channel = channel
        shape = (num_envs, channel.delay + 1, n_agents, n_agents - 1)
        self.status = np.zeros(shape, np.int8)
        self.payloads = np.zeros((*shape, channel.length), np.float32)
        closes = restricted or rerouted or channel.window is not None
        self.open = np.zeros(shape, np.bool_) if closes else None
        self.origins = np.zeros(shape, np.int8) if rerouted else None
        self._all_rows = np.arange(num_envs, dtype=np.uint32)
        self._settings = int(channel.gated), int(channel.targeted), channel.cost
        self._one_hot = channel.one_hot
        vocab = kernels.TEXT if channel.is_text else channel.one_hot
        reach = math.inf if channel.range is None else channel.range
        self._faults = vocab, channel.noise, channel.drop, reach

    def exchange(
        self,
        actions: Array,
        positions: Array,
        keys: Array,
        ticks: Array,
        rewards: Array,
        obs: Array,
        links: Links = Links(),  # noqa: B008
        rows: Array | None = None,
    ) -> None:
        """Send, charge the cost, and deliver what is due, in all rows or only in `rows`.

        Messages are the last columns of `actions` (batch, n, A), float64 and already checked.
        The inbox is the last columns of `obs` (batch, n, D), which must hold zeros.
        """
        rows = self._all_rows if rows is None else rows
        kernels.send(
            rows,
            ticks,
            keys,
            actions,
            positions,
            self._settings,
            self._faults,
            links.spoke,
            links.senders,
            self.status,
            self.payloads,
            rewards,
        )
        if self.open is not None:
            window = math.inf if self.channel.window is None else float(self.channel.window)
            kernels.open_links(ticks, window, *links, self.open, self.origins)
        kernels.deliver(rows, ticks, self.status, self.payloads, self.open, self._one_hot, obs)

    def links(self, ticks: Array) -> Array | None:
        """(batch, listener, slot) bool: where a message could have arrived, after `ticks`."""
        if self.open is None:
            return None
        return self._due(self.open, ticks) & (ticks > self.channel.delay)[:, None, None]

    def senders(self, ticks: Array) -> Array | None:
        """(batch, listener, slot): whose message each slot holds, after `ticks`."""
        return None if self.origins is None else self._due(self.origins, ticks).astype(np.int64)

    def offered(self, ticks: Array, rows: Array | slice = slice(None)) -> Array:
        """(rows, listener, slot, flag and message): the inboxes if every link were open."""
        status, payloads = self.status[rows], self.payloads[rows]
        batch, _, n, teammates = status.shape
        inboxes = np.zeros((batch, n, self.channel.inbox_width(n)), np.float32)
        every, last_tick = self._all_rows[:batch], ticks[rows] - 1
        kernels.deliver(every, last_tick, status, payloads, None, self._one_hot, inboxes)
        return inboxes.reshape(batch, n, teammates, 1 + self.channel.width)

    def recent(self, row: int, ticks: int) -> tuple[Array, Array]:
        """One row's `status` and `payloads` for rendering: newest first, and by actual sender.

        A closed link is QUIET, and a seat's message to itself is left out.
        """
        _, ring, n, _ = self.status.shape
        newest_first = (ticks - 1 - np.arange(min(ticks, ring))) % ring
        status, payloads = self.status[row, newest_first], self.payloads[row, newest_first]
        if self.open is None:
            return status, payloads
        age, listener, slot = self.open[row, newest_first].nonzero()
        sender = usual = slots.seat_in(listener, slot)
        if self.origins is not None:
            sender = self.origins[row, newest_first][age, listener, slot]
        other = sender != listener
        source = age[other], usual[other], slots.slot_of(usual, listener)[other]
        target = age[other], sender[other], slots.slot_of(sender, listener)[other]
        shown = np.full((len(status), n, n - 1), Delivery.QUIET, np.int8)
        shown[target], payloads[target] = status[source], payloads[source]
        return shown, payloads

    def _due(self, ring: Array, ticks: Array) -> Array:
        return ring[np.arange(len(ticks)), ticks % (self.channel.delay + 1)]
