"""One seat of a task, in words."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.engine import Config
from gridcomm.engine.batch import layout_of
from gridcomm.language import reading
from gridcomm.worlds.base import ACTIVE, MASK, TALK_ROUND, Column

Frame: TypeAlias = Mapping[str, Array]
"""The numbers of a frame, or of the state, by their columns' group."""


class TextView:
    """A task's `text` hook is a subclass. This default uses the names of columns and moves.

    A view is given its seat's own frames and never the world, so a prompt cannot leak. Only the
    informed control calls `reveal`.

    Attributes:
        most_moves: The most steps of an episode on which this seat's move counts.
        is_heard: Whether this seat's messages can reach anyone.
    """

    def __init__(self, config: Config, seat: int) -> None:
        self.config, self.seat, self.layout = config, seat, layout_of(config, seat)
        self.most_moves, self.is_heard = config.max_steps, True

    def rules(self) -> str:
        """The task and this seat's part in it."""
        return (
            f"You are agent_{self.seat}, one of {self.config.n_agents} agents in the task "
            f"{self.config.task.id}. Earn as much reward as you can."
        )

    def describe(self, frame: Frame, step: int) -> str:
        """What the seat observes. `step` counts the steps that its occupant has seen, from 1."""
        columns = [c for c in self.layout.frame_columns if c.group not in (ACTIVE, TALK_ROUND)]
        return f"Step {step}. You observe {_by_name(columns, frame)}."

    def reveal(self, state: Frame) -> str:
        """The hidden facts."""
        return f"The whole world is {_by_name(self.config.rules.state_columns(), state)}."

    def moves(self, frame: Frame) -> bool:
        """Whether the seat's move counts now. If not, it is not asked for one."""
        return self.most_moves > 0

    def speaks(self, frame: Frame) -> bool:
        """Whether a message that it sends now can be heard. If not, it is not asked for one."""
        return self.is_heard

    def sender(self, slot: int) -> str:
        """Whose message an inbox slot holds."""
        if "senders" in self.config.rules.provides:
            return f"The teammate in slot {slot}"
        return f"agent_{self.layout.teammates(self.seat)[slot]}"

    def ask_message(self) -> str:
        """What to say in a message, where only that is asked for."""
        return "What do you tell your team?"

    def ask_move(self) -> str:
        """What to decide, where only a move is asked for."""
        return f"What is your move? Reply with {self.move_format()}."

    def move_format(self) -> str:
        moves, layout = self.layout.moves, self.layout
        if moves.discrete:
            return f"one of {listed(moves.names, 'or')}"
        ranges = zip(moves.names, layout.action_low, layout.action_high, strict=False)
        each = [f"{name} ({low:g} to {high:g})" for name, low, high in ranges]
        return f"a {'whole ' if moves.whole else ''}number for each of {listed(each)}"

    def read_move(self, reply: str) -> Sequence[float] | None:
        """The move's numbers, or None if the reply holds none."""
        moves = self.layout.moves
        if moves.discrete:
            index = reading.choice(reply, moves.names)
            return None if index is None else [index]
        found = reading.numbers(reply)
        return found[: moves.width] if len(found) >= moves.width else None

    def allowed(self, frame: Frame) -> list[Array]:
        """For each number of a move, the values that the action mask allows, if there is one."""
        if MASK not in frame:
            return []
        choices = self.layout.action_high[self.layout.action["move"]].astype(int) + 1
        return [mask.nonzero()[0] for mask in np.split(frame[MASK], choices.cumsum()[:-1])]


def listed(items: Iterable[str], conjunction: str = "and") -> str:
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def point(values: Iterable[float]) -> str:
    """Coordinates as text, such as (3, -0.25)."""
    return f"({', '.join(_number(value) for value in values)})"


def _number(value: float) -> str:
    return f"{round(float(value), 2) + 0:g}"  # adding 0 makes -0 into 0


def _by_name(columns: Sequence[Column], frame: Frame) -> str:
    values = {group: iter(numbers) for group, numbers in frame.items()}
    return ", ".join(f"{c.name.rstrip('.')} = {next(values[c.group]) + 0:.4g}" for c in columns)
