"""The randomised experiment behind a verdict.

Episodes come in blocks, with one for each condition in random order, and conditions share batches.
Each episode is played once. The assignment changes nothing but the inboxes, so a team that ignores
its inbox has outcomes independent of the conditions, even if it drifts or remembers episodes.

A `stateless` team promises that no episode affects another. Its batches can therefore be played in
any order, and a donor can stop as soon as its recipient's episode ends.
"""

import dataclasses
import functools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from gridcomm.common import checks, streams
from gridcomm.common.arrays import Array
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.conditions import CONDITIONS, Condition
from gridcomm.evaluation.donors import Donors, Replay
from gridcomm.evaluation.episodes import Episodes
from gridcomm.evaluation.play import (
    Part,
    batches,
    batches_of_blocks,
    gather,
    make_condition,
    play_batch,
    seat_rngs,
    start_donors,
)
from gridcomm.evaluation.schedule import Work
from gridcomm.teams import Team


def is_stateless(team: Team, arena: TaskArena) -> bool:
    """No team counts as stateless in a wrapped game, whose own copies may share state."""
    return getattr(team, "stateless", False) is True and arena.plays_on


def assign(episodes: int, seed: int, conditions: Sequence[str]) -> dict[str, Array]:
    """The numbers of the episodes that each condition gets, one from each block."""
    rng = np.random.default_rng(streams.hashed("assignment", seed))
    blocks = np.arange(episodes * len(conditions)).reshape(episodes, -1)
    return dict(zip(conditions, rng.permuted(blocks, axis=1).T, strict=True))


def play_conditions(
    team: Team, arena: TaskArena, episodes: int, seed: int, conditions: Sequence[str]
) -> dict[str, Episodes]:
    """Play `episodes` fresh episodes under each condition. Row b of each result is from block b."""
    parts = [job.play() for job in plan(team, arena, episodes, seed, conditions)]
    return by_condition(parts, arena, assign(episodes, seed, conditions))


def by_condition(
    parts: Sequence[Episodes], arena: TaskArena, assigned: Mapping[str, Array]
) -> dict[str, Episodes]:
    played = gather(parts, arena)
    return {name: played[numbers] for name, numbers in assigned.items()}


def plan(
    team: Team, arena: TaskArena, episodes: int, seed: int, conditions: Sequence[str]
) -> list[Work]:
    """The batches of the experiment. Unless the team is stateless, they must be played in order."""
    checks.all_known("condition", conditions, CONDITIONS if arena.channel else ["normal"])
    assigned, count = assign(episodes, seed, conditions), len(conditions)
    if is_stateless(team, arena):
        groups = batches_of_blocks(arena, episodes, count + ("shuffled" in conditions))
        play = functools.partial(_play_stateless, team, arena, seed, assigned)
        return [Work(len(group) * count, functools.partial(play, group)) for group in groups]
    groups = batches(arena, episodes)
    in_order = _play_in_order(team, arena, seed, assigned, groups)
    return [Work(len(group), in_order.__next__) for group in groups for _ in conditions]


def _play_in_order(
    team: Team, arena: TaskArena, seed: int, assigned: Mapping[str, Array], groups: list[range]
) -> Iterator[Episodes]:
    """For each group of blocks, play its donors, and then as many batches as conditions."""
    rngs, count = seat_rngs(arena, seed), len(assigned)
    for group in groups:
        made = {name: make_condition(name, team, arena, group, seed) for name in assigned}
        for first in range(group.start * count, group.stop * count, len(group)):
            numbers = range(first, first + len(group))
            parts = _parts(made, assigned, group, numbers)
            yield play_batch(team, arena, numbers, seed, rngs, parts)


def _play_stateless(
    team: Team, arena: TaskArena, seed: int, assigned: Mapping[str, Array], group: range
) -> Episodes:
    """Play a group of blocks as one batch, while its donors keep one step ahead."""
    made = {
        name: start_donors(team, arena, group, seed)
        if name == "shuffled"
        else make_condition(name, team, arena, group, seed)
        for name in assigned
    }
    numbers = range(group.start * len(assigned), group.stop * len(assigned))
    rngs = seat_rngs(arena, f"{seed}/{group.start}" if group.start else seed)
    return play_batch(team, arena, numbers, seed, rngs, _parts(made, assigned, group, numbers))


def _parts(
    made: Mapping[str, Condition | Donors | None],
    assigned: Mapping[str, Array],
    group: range,
    numbers: range,
) -> list[Part]:
    """Give each condition its rows in the batch of these episodes, which are some of a group's."""
    parts = []
    for name, condition in made.items():
        rows = assigned[name][group.start : group.stop] - numbers.start
        (blocks,) = ((rows >= 0) & (rows < len(numbers))).nonzero()
        if isinstance(condition, Replay) and len(blocks) < len(rows):
            condition = dataclasses.replace(condition, donors=blocks)
        if condition and len(blocks):
            parts.append(Part(rows[blocks], condition, reads=name == "echo"))
    return parts
