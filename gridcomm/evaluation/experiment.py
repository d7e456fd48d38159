"""The randomised experiment behind a verdict.

Episodes come in blocks, with one for each condition in random order, and all conditions share each
batch. Each episode is played once. A condition changes nothing but the inboxes. So a team that
ignores its inbox has outcomes independent of the conditions, even if it drifts or remembers.

A `stateless` team promises that no episode affects another. Its batches can therefore be played in
any order, and a donor can stop as soon as its recipient's episode ends.
"""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from gridcomm.common import checks, streams
from gridcomm.common.arrays import Array
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.conditions import CONDITIONS, Condition
from gridcomm.evaluation.episodes import Episodes
from gridcomm.evaluation.play import (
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
    """No team counts as stateless in a wrapped game, since the game's copies may share state."""
    return getattr(team, "stateless", False) is True and not arena.is_game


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
    """The groups of blocks to play. Unless the team is stateless, they must be played in order.

    A stateless team plays a group as one batch, with its donors one step ahead. Any other team
    plays a group's donors first, and then as many batches as there are conditions.
    """
    checks.all_known("condition", conditions, CONDITIONS if arena.channel else ["normal"])
    assigned, count = assign(episodes, seed, conditions), len(conditions)
    stateless, shared_rngs = is_stateless(team, arena), seat_rngs(arena, seed)

    def play_group(group: range) -> Episodes:
        rngs = shared_rngs
        if stateless and group.start:
            rngs = seat_rngs(arena, f"{seed}/{group.start}")
        made = {
            name: start_donors(team, arena, group, seed)
            if stateless and name == "shuffled"
            else make_condition(name, team, arena, group, seed)
            for name in conditions
        }
        size, parts = len(group) * count if stateless else len(group), []
        for first in range(group.start * count, group.stop * count, size):
            heard = []
            for name, condition in made.items():
                rows = assigned[name][group] - first
                (blocks,) = np.nonzero((rows >= 0) & (rows < size))
                if name == "shuffled" and callable(condition):
                    condition = functools.partial(_from_donors, condition, blocks)
                if condition and len(blocks):
                    heard.append((rows[blocks], condition))
            parts.append(play_batch(team, arena, range(first, first + size), seed, rngs, heard))
        return Episodes.joined(parts)

    groups = batches(arena, episodes)
    if stateless:
        groups = batches_of_blocks(arena, episodes, count + ("shuffled" in conditions))
    return [Work(len(group) * count, functools.partial(play_group, group)) for group in groups]


def _from_donors(stored: Condition, donors: Array, inboxes: Array, step: int) -> Array:
    return stored(inboxes, step)[donors]
