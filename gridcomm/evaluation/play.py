"""The one loop in which teams play. Evaluation, recording and watching all go through it."""

import copy
import dataclasses
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gridcomm.channel import Channel
from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.engine.batch import row_bytes
from gridcomm.evaluation import conditions
from gridcomm.evaluation.arena import Numbers, StepResult, TaskArena
from gridcomm.evaluation.conditions import CONDITIONS, Condition
from gridcomm.evaluation.donors import Donors, Step, stored_bytes
from gridcomm.evaluation.episodes import Episodes
from gridcomm.teams import Agent, Team, seat_rng
from gridcomm.teams.protocol import blame

EVALUATION_DOMAIN = "evaluation"
_DONOR_DOMAIN = "donor"
_MAX_BATCH = 2500
BATCH_BYTES = 256 * 2**20


class Turn(NamedTuple):
    """One step of a batch."""

    step: int
    """Steps taken before this one, talk rounds included."""
    active: Array
    """(batch,) bool: the episodes that had not ended before this step."""
    obs: list[Array]
    """What each seat was shown, (batch, D). Only the `active` rows count."""
    actions: list[Array]
    """What each seat did, flat (batch, A)."""
    outcome: StepResult
    talking: bool = False
    """Whether this was a talk round. That is the same in all rows, since they start together."""
    links: Array | None = None
    """(batch, listener, slot) bool: the slots of `obs` that were open, if links can close."""


class ConditionRows(NamedTuple):
    """A condition that applies to some rows of a batch."""

    rows: Array | slice
    condition: Condition | Donors
    reads_inboxes: bool = True
    """Whether the condition depends on what was sent. If not, it is given only one row."""


def play(
    team: Team,
    arena: TaskArena,
    obs: list[Array],
    rngs: Sequence[np.random.Generator],
    condition: Condition | list[ConditionRows] | None = None,
    to_the_limit: bool = False,
) -> Iterator[Turn]:
    """Let fresh agents play each row of a batch to its end. `obs` is from `arena.start`.

    With `to_the_limit`, rows play on after their episodes end, for up to `max_steps` steps. The
    caller can then stop a row by clearing it in a turn's `active`.
    """
    agents = []
    for seat, (spec, rng) in enumerate(zip(arena.specs, rngs, strict=True)):
        with blame(f"agent_{seat}"):
            agents.append(team(spec, seat, rng))
    batch = len(obs[0])
    active = np.ones(batch, np.bool_)
    period = arena.channel.ticks(1) if arena.channel else 1
    if not isinstance(condition, list):
        condition = [ConditionRows(slice(None), condition)] if condition else []
    last = StepResult(obs, np.zeros((batch, len(agents))), ~active, ~active)
    for step in range(arena.max_steps * period):
        shown = _shown(arena, last, condition, step, active)
        flat = np.zeros((batch, len(agents), arena.layout.action_width))
        for seat, agent in enumerate(agents):
            first = (
                np.full(batch, step == 0) if last.first is None else last.first[:, seat] & active
            )
            with blame(f"agent_{seat}"):
                act(agent, arena, seat, shown[seat], first, active, flat[:, seat])
        outcome, actions = arena.advance(flat, active), flat.swapaxes(0, 1)
        talking = (step + 1) % period > 0
        yield Turn(step, active, list(shown), list(actions), outcome, talking, last.links)
        last = outcome
        if not to_the_limit:
            active = active & ~outcome.ended
        if not active.any() or (outcome.ended.all() and not arena.plays_on):
            return


def play_episodes(
    team: Team, arena: TaskArena, episodes: int | Array, seed: int, condition: str = "normal"
) -> Episodes:
    """Play a seed's first evaluation episodes, or those with the given numbers, in one condition.

    To compare conditions use `experiment.play_conditions`, which a team's memory cannot bias.
    """
    checks.one_of("condition", condition, CONDITIONS if arena.channel else ["normal"])
    numbers = episodes if isinstance(episodes, np.ndarray) else np.arange(episodes)
    rngs, parts = seat_rngs(arena, seed), []
    for batch in batches(arena, len(numbers)):
        heard = make_condition(condition, team, arena, batch, seed)
        parts.append(play_batch(team, arena, numbers[batch.start : batch.stop], seed, rngs, heard))
    return gather(parts, arena)


def play_batch(
    team: Team,
    arena: TaskArena,
    numbers: Numbers,
    seed: int,
    rngs: Sequence[np.random.Generator],
    condition: Condition | list[ConditionRows] | None,
) -> Episodes:
    """Play these evaluation episodes together. Success and metrics are those of the last step."""
    count, n = len(numbers), len(arena.specs)
    success, steps = np.zeros(count, np.bool_), np.zeros(count, np.int64)
    returns, sent, messages = np.zeros((count, n)), np.zeros(count), np.zeros(count)
    metrics: dict[str, Array] = defaultdict(lambda: np.zeros(count))
    gates = [part.start for name, part in arena.layout.action.items() if name.startswith("gate")]
    for turn in play(team, arena, arena.start(numbers, seed, EVALUATION_DOMAIN), rngs, condition):
        np.copyto(success, turn.outcome.success, where=turn.active)
        returns += turn.outcome.rewards * turn.active[:, None]
        steps += turn.active & (not turn.talking)
        for name, values in turn.outcome.metrics.items():
            np.copyto(metrics[name], values, where=turn.active)
        for seat in range(n if gates else 0):
            acted = turn.active & (turn.outcome.acted is None or turn.outcome.acted[:, seat])
            sent += (turn.actions[seat][:, gates] > 0).mean(axis=1) * acted
            messages += acted
    if note_batch := getattr(team, "note_batch", None):  # for a language team's transcript
        note_batch(numbers, success if arena.has_success else None, returns.mean(axis=1))
    send_rates = sent / messages.clip(1) if gates else np.ones(count)
    return Episodes(
        success,
        returns.mean(axis=1),
        steps,
        dict(metrics),
        returns,
        send_rates if arena.channel else None,
    )


def gather(parts: Sequence[Episodes], arena: TaskArena) -> Episodes:
    """Join batches. Whether a wrapped game reports success is known only after it is played."""
    played = Episodes.joined(parts)
    return played if arena.has_success else dataclasses.replace(played, success=None)


def seat_rngs(arena: TaskArena, seed: int | str) -> list[np.random.Generator]:
    return [seat_rng(seed, seat) for seat in range(len(arena.specs))]


def batches(arena: TaskArena, episodes: int) -> list[range]:
    """Split the episodes so that a batch and its donors fit in memory."""
    each = row_bytes(arena.layout)
    if arena.channel:
        each += arena.config.max_ticks * stored_bytes(arena.channel, len(arena.specs))
    if each > 4 * BATCH_BYTES:
        raise ValueError(
            f"one episode's messages would take {each // 2**20:,} MiB to evaluate, past the limit "
            f"of {4 * BATCH_BYTES // 2**20:,} MiB: lower max_steps, n_agents or the message length"
        )
    return _split(episodes, min(_MAX_BATCH, arena.max_batch, BATCH_BYTES // each))


def batches_of_blocks(arena: TaskArena, blocks: int, rows: int) -> list[range]:
    """Split blocks of `rows` episodes evenly among batches, for donors that are not stored."""
    batches(arena, 1)  # so that the limit on size is the same for every team
    most = max(1, min(2 * _MAX_BATCH, BATCH_BYTES // row_bytes(arena.layout)) // rows)
    return _split(blocks, math.ceil(blocks / math.ceil(blocks / most)))


def _split(count: int, size: int) -> list[range]:
    return [range(count)[start : start + max(size, 1)] for start in range(0, count, max(size, 1))]


def make_condition(
    name: str, team: Team, arena: TaskArena, batch: range, seed: int
) -> Condition | None:
    """The named condition for one batch. For `shuffled`, the team plays the donors first."""
    if name == "normal" or arena.channel is None:
        return None
    if name == "shuffled":
        return start_donors(team, arena, batch, seed).play_to_the_end()
    if name == "constant":
        return conditions.constant(arena.channel)
    return {"cut": conditions.cut, "echo": conditions.echo}[name]


def start_donors(team: Team, arena: TaskArena, batch: range, seed: int) -> Donors:
    """Start one donor for each of `batch`, and play their first step."""
    channel = arena.channel
    assert channel is not None
    if arena.plays_on:  # donors may play alongside their recipients, so they get their own batch
        arena = copy.copy(arena)
    rngs = seat_rngs(arena, f"{_DONOR_DOMAIN}/{seed}/{batch.start}")
    turns = play(team, arena, arena.start(batch, seed, _DONOR_DOMAIN), rngs, to_the_limit=True)
    first = next(turns)

    def steps() -> Iterator[Step]:
        yield _inboxes(np.array(first.obs), channel), None
        for turn in itertools.chain([first], turns):
            if arena.plays_on or not turn.outcome.ended.all():
                yield _inboxes(np.asarray(turn.outcome.obs), channel), turn.outcome.links

    return Donors(channel, steps(), first.active, links_close=first.outcome.links is not None)


def act(
    agent: Agent, arena: TaskArena, seat: int, obs: Array, first: Array, active: Array, flat: Array
) -> None:
    """Write a seat's actions into `flat`. The agent gets copies, so no seat can reach another's."""
    own = arena.specs[seat].layout
    # Look `act_on` up on the class, or a wrapper that forwards attributes would be bypassed.
    if act_on := getattr(type(agent), "act_on", None):
        column = arena.active_column
        playing = active.copy() if column is None else active & (obs[:, column] > 0)
        if len(rows := playing.nonzero()[0]):
            action: Any = act_on(agent, playing, own.crop(obs[rows]), first[rows])
            flat[rows] = arena.layout.pad(own.flatten(action, rows.shape), own)
    else:
        seen, finished = own.crop(obs).copy(), (~active).nonzero()[0]
        seen[finished] = 0
        flat[:] = arena.layout.pad(own.flatten(agent.act(seen, first), active.shape), own)
        flat[finished] = 0


def _inboxes(obs: Array, channel: Channel) -> Array:
    """A view of `obs` (seat, batch, D) as (batch, listener, slot, flag and message)."""
    n, batch, _ = obs.shape
    return obs.swapaxes(0, 1)[..., -channel.inbox_width(n) :].reshape(batch, n, n - 1, -1)


def _shown(
    arena: TaskArena, last: StepResult, parts: list[ConditionRows], step: int, active: Array
) -> Array:
    """The observations (seat, batch, D) under the conditions. `last.obs` is edited in place."""
    shown, links = np.array(last.obs, copy=None if step else True), last.links
    if not (parts and arena.channel):
        return shown
    inboxes = _inboxes(shown, arena.channel)
    for rows, condition, reads_inboxes in parts:
        if isinstance(condition, Donors):
            heard = condition.advance(active[rows])
        elif reads_inboxes:
            heard = condition(last.offered(rows) if last.offered else inboxes[rows], step)
        else:
            heard = condition(inboxes[:1], step)
        if isinstance(rows, np.ndarray) and len(heard) == 1:  # finished rows need no inbox
            rows = rows[active[rows]]
        inboxes[rows] = heard if links is None else np.where(links[rows, ..., None], heard, 0)
    return shown
