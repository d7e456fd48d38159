"""Sending whole numbers over any channel, each spread over a few steps."""

import math
from typing import NamedTuple

import numpy as np

from gridcomm.channel import Channel, slots
from gridcomm.common import streams
from gridcomm.common.arrays import Array, select_rows
from gridcomm.common.jit import inline, kernel
from gridcomm.engine import Layout
from gridcomm.tasks.coding import SymbolCodec

_CHECK_BITS = 18
_MOST_REPEATS = 15
_seat_in = inline(slots.seat_in)


class _Code(NamedTuple):
    base: int
    digits: int
    check_bits: int
    limit: int
    period: int


class Packets:
    """Broadcasts a number below `values` every `period` steps. 0 means that there is no packet.

    Under noise a packet carries a checksum, and a garbled one reads as 0. Its digits are repeated
    as many times as gives the most intact packets per step.

    Attributes:
        arrival: About the probability that a packet gets through.
        latency: About the number of steps that news takes to arrive.
    """

    def __init__(self, layout: Layout, channel: Channel, seat: int, values: int) -> None:
        self.layout, self.channel, self.seat = layout, channel, seat
        self.codec = SymbolCodec(channel)
        self.check_bits = _CHECK_BITS if self.codec.error else 0
        self.digits = self.codec.digits(values << self.check_bits)
        periods = {
            math.ceil(self.digits * repeats / channel.length)
            for repeats in range(1, _MOST_REPEATS + 1)
        }
        self.period = max(sorted(periods), key=lambda period: self._arrival(period) / period)
        self.arrival = self._arrival(self.period)
        self._code = _Code(self.codec.size, self.digits, self.check_bits, values, self.period)
        self.latency = channel.delay + self.period / max(self.arrival, 1e-9)

    def allocate(self, batch: int) -> None:
        teammates, symbols = self.layout.n_agents - 1, self.period * self.channel.length
        self._heard = np.zeros((batch, teammates, symbols), np.int16)
        self._in_flight = np.zeros((batch, self.channel.delay // self.period + 2), np.int64)

    def select(self, rows: Array) -> None:
        select_rows(self, rows, "_heard", "_in_flight")

    def listen(self, obs: Array, steps: Array) -> Array:
        """(batch, n_agents): the packets that this step completes, this seat's own among them."""
        received, messages = self.layout.read(obs)
        sent_on = steps - 1 - self.channel.delay
        packets = np.zeros((len(obs), self.layout.n_agents), np.int64)
        inbox = (self.seat, received, self.codec.read(messages))
        _listen(inbox, sent_on, self._code, self._heard, self._in_flight, packets)
        return packets

    def speak(self, packets: Array, steps: Array) -> tuple[Array, Array]:
        """This step's (message, send). `packets` (batch,) is read on a period's first step only."""
        symbols = np.zeros((len(steps), self.channel.length), np.int64)
        send = np.zeros(len(steps), np.bool_)
        _spell(packets, steps, self._code, self._in_flight, symbols, send)
        return self.codec.write(symbols), send

    def _arrival(self, period: int) -> float:
        copies, drop = period * self.channel.length // self.digits, self.channel.drop
        right = 1 - self.codec.error
        majority = sum(
            math.comb(copies, good) * right**good * (1 - right) ** (copies - good)
            for good in range(copies // 2 + 1, copies + 1)
        )
        spans = math.ceil(self.digits / self.channel.length)
        return majority**self.digits * (1 - drop ** (period // spans)) ** spans


@inline
def _sealed(packet: int, check_bits: int) -> int:
    """The packet, followed by its checksum."""
    checksum = int(np.int64(streams.branch(np.uint64(packet), 0) >> np.uint64(32)))
    return (packet << check_bits) + (checksum & ((1 << check_bits) - 1))


@inline
def _slot_and_phase(step: int, period: int, in_flight: Array) -> tuple[int, int]:
    """The index of this step's packet in the ring buffer, and how many of its steps have passed."""
    number, phase = divmod(step, period)
    return number % in_flight.shape[1], phase


@kernel
def _spell(
    packets: Array, steps: Array, code: _Code, in_flight: Array, symbols: Array, send: Array
) -> None:
    batch, length = symbols.shape
    for row in range(batch):
        slot, phase = _slot_and_phase(steps[row], code.period, in_flight)
        if not phase:
            in_flight[row, slot] = packets[row]
        send[row] = in_flight[row, slot] > 0
        rest = sealed = _sealed(in_flight[row, slot], code.check_bits)
        digit = phase * length % code.digits if phase else 0
        for _ in range(digit):
            rest //= code.base
        for index in range(length):
            rest, symbols[row, index] = divmod(rest, code.base)
            digit += 1
            if digit == code.digits:
                digit, rest = 0, sealed


@kernel
def _listen(
    inbox: tuple, sent_on: Array, code: _Code, heard: Array, in_flight: Array, packets: Array
) -> None:
    seat, received, symbols = inbox
    batch, teammates, length = symbols.shape
    for row in range(batch):
        if sent_on[row] < 0:
            continue
        slot, phase = _slot_and_phase(sent_on[row], code.period, in_flight)
        for teammate in range(teammates):
            copies, came = heard[row, teammate], received[row, teammate]
            for index in range(length):
                symbol = symbols[row, teammate, index] if came else -1
                copies[np.uint64(phase * length + index)] = symbol
            if phase == code.period - 1:
                sealed = _number(copies, code)
                packet = sealed >> code.check_bits
                if 0 <= packet < code.limit and _sealed(packet, code.check_bits) == sealed:
                    packets[row, _seat_in(seat, teammate)] = packet
        if phase == code.period - 1:
            packets[row, seat] = in_flight[row, slot]


@inline
def _number(heard: Array, code: _Code) -> int:
    """Take each digit's commonest copy. Lost symbols are -1, and so is a number with a gap."""
    number = 0
    for digit in range(code.digits - 1, -1, -1):
        commonest = heard[np.uint64(digit)]
        if code.check_bits or commonest < 0:  # without noise, any copy that came is right
            commonest = _commonest(heard, digit, code.digits)
        if commonest < 0:
            return -1
        number = number * code.base + commonest
    return number


@kernel
def _commonest(heard: Array, first: int, apart: int) -> int:
    most, commonest = 0, -1
    for copy in range(first, len(heard), apart):
        votes = 0
        for other in range(copy, len(heard) if heard[copy] >= 0 else 0, apart):
            votes += heard[other] == heard[copy]
        if votes > most:
            most, commonest = votes, heard[copy]
    return commonest
