"""The one loop in which teams play. Evaluation, recording and watching all go through it."""

import copy
import dataclasses
import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv, Layout
from gridcomm.engine.batch import row_bytes
from gridcomm.engine.padding import PaddedLayout
from gridcomm.evaluation import conditions
from gridcomm.evaluation.arena import TaskArena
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
    """One step of a batch. Only the `active` rows of its arrays mean anything.

    Attributes:
        step: The steps taken before this one, talk rounds included.
        active: (batch,) bool: the episodes that had not ended before this step.
        obs: (batch, n_agents, D): what each seat was shown.
        actions: (batch, n_agents, A), flat.
        occupied: (batch, n_agents) bool: the seats whose actions counted.
        next_obs: The observations after the step. The agents will see any edit of them.
    """

    step: int
    active: Array
    obs: Array
    actions: Array
    occupied: Array
    next_obs: Array
    rewards: Array
    success: Array
    ended: Array


def play(
    team: Team,
    arena: TaskArena,
    obs: Array,
    rngs: Sequence[np.random.Generator],
    heard: Sequence[tuple[Array, Condition | Donors]] = (),
    to_the_limit: bool = False,
) -> Iterator[Turn]:
    """Let fresh agents play each row of a batch to its end. `obs` is from `arena.start`.

    `heard` pairs rows of the batch with their condition. With `to_the_limit`, rows play on after
    their episodes end, and the caller can stop a row by clearing it in a turn's `active`.
    """
    agents, env, obs = [], arena.env, obs.swapaxes(0, 1)
    for seat, (spec, rng) in enumerate(zip(arena.specs, rngs, strict=True)):
        with blame(f"agent_{seat}"):
            agents.append(team(spec, seat, rng))
    active = np.ones(len(obs), np.bool_)
    for step in range(arena.config.max_ticks):
        if step and heard:
            _apply(heard, env, inboxes_of(obs, arena.layout), step, active)
        first, occupied = (env.first | (step == 0)) & active[:, None], env.active
        actions = np.zeros((*first.shape, arena.layout.action_width))
        for seat, agent in enumerate(agents):
            act(agent, arena, seat, obs[:, seat], first[:, seat], active, actions[:, seat])
        actions[~occupied] = 0  # an empty seat's action is ignored, so it need not be legal
        if isinstance(arena.layout, PaddedLayout):
            arena.layout.check_seats(actions)
        next_obs, rewards, terminated, truncated, success = env.transition(actions, active)
        ended = terminated | truncated
        yield Turn(step, active, obs, actions, occupied, next_obs, rewards, success, ended)
        obs = next_obs
        if not to_the_limit:
            active = active & ~ended
        if not active.any() or (arena.is_game and ended.all()):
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
        made = make_condition(condition, team, arena, batch, seed)
        heard = [(np.arange(len(batch)), made)] if made else []
        parts.append(play_batch(team, arena, numbers[batch], seed, rngs, heard))
    return gather(parts, arena)


def play_batch(
    team: Team,
    arena: TaskArena,
    numbers: range | Array,
    seed: int,
    rngs: Sequence[np.random.Generator],
    heard: Sequence[tuple[Array, Condition | Donors]],
) -> Episodes:
    """Play these evaluation episodes together. Success and metrics are those of the last step."""
    count, config = len(numbers), arena.config
    success, ticks = np.zeros(count, np.bool_), np.zeros(count, np.int64)
    returns, sent, messages = np.zeros((count, config.n_agents)), np.zeros(count), np.zeros(count)
    metrics: dict[str, Array] = defaultdict(lambda: np.zeros(count))
    gates = [part.start for name, part in arena.layout.action.items() if name.startswith("gate")]
    for turn in play(team, arena, arena.start(numbers, seed, EVALUATION_DOMAIN), rngs, heard):
        np.copyto(success, turn.success, where=turn.active)
        returns += turn.rewards * turn.active[:, None]
        ticks += turn.active
        for name, values in getattr(arena.env.world, "metrics", dict)().items():
            np.copyto(metrics[name], values, where=turn.active)
        if gates:
            sent += (turn.actions[..., gates] > 0).mean(axis=2).sum(axis=1) * turn.active
            messages += turn.occupied.sum(axis=1) * turn.active
    if note_batch := getattr(team, "note_batch", None):  # for a language team's transcript
        note_batch(numbers, success if config.rules.has_success else None, returns.mean(axis=1))
    steps = ticks // (config.max_ticks // config.max_steps)  # talk rounds are not steps
    send_rates = None
    if arena.channel:
        send_rates = sent / messages.clip(1) if gates else np.ones(count)
    return Episodes(success, returns.mean(axis=1), steps, dict(metrics), returns, send_rates)


def gather(parts: Sequence[Episodes], arena: TaskArena) -> Episodes:
    """Join batches. Whether a wrapped game reports success is known only after it is played."""
    played = Episodes.joined(parts)
    return played if arena.config.rules.has_success else dataclasses.replace(played, success=None)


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
    assert arena.channel is not None
    own = arena if arena.is_game else copy.copy(arena)  # the recipients may play at the same time
    rngs = seat_rngs(own, f"{_DONOR_DOMAIN}/{seed}/{batch.start}")
    turns = play(team, own, own.start(batch, seed, _DONOR_DOMAIN), rngs, to_the_limit=True)
    first = next(turns)

    def steps() -> Iterator[Step]:
        for turn in itertools.chain([first], turns):
            if turn is first or not (own.is_game and turn.ended.all()):
                yield inboxes_of(turn.next_obs, own.layout), own.env.links

    return Donors(arena.channel, steps(), first.active, links_close=own.env.links is not None)


def act(
    agent: Agent, arena: TaskArena, seat: int, obs: Array, first: Array, active: Array, flat: Array
) -> None:
    """Write a seat's actions into `flat`. The agent gets copies, so no seat can reach another's."""
    own, column = arena.specs[seat].layout, arena.active_column
    with blame(f"agent_{seat}"):
        # Look `act_on` up on the class, or a wrapper that forwards attributes would be bypassed.
        if act_on := getattr(type(agent), "act_on", None):
            playing = active.copy() if column is None else active & (obs[:, column] > 0)
            if len(rows := playing.nonzero()[0]):
                action: Any = act_on(agent, playing, own.crop(obs[rows]), first[rows])
                flat[rows] = arena.layout.pad(own.flatten(action, rows.shape), own)
        else:
            seen, finished = own.crop(obs).copy(), (~active).nonzero()[0]
            seen[finished] = 0
            action = agent.act(seen, first.copy())
            flat[:] = arena.layout.pad(own.flatten(action, active.shape), own)
            flat[finished] = 0


def inboxes_of(obs: Array, layout: Layout) -> Array:
    """A view of observations (..., D) as (..., slot, flag and message)."""
    return obs[..., layout.inbox].reshape(*obs.shape[:-1], layout.n_agents - 1, -1)


def _apply(
    heard: Sequence[tuple[Array, Condition | Donors]],
    env: BatchEnv,
    inboxes: Array,
    step: int,
    active: Array,
) -> None:
    """Replace the inboxes of each condition's unfinished rows, and keep closed links empty."""
    links = env.links
    for rows, condition in heard:
        playing = active[rows]
        if isinstance(condition, Donors):
            new = condition.advance(playing)
        elif condition is not conditions.echo:
            new = condition(inboxes[:1], step)  # it needs only their shape
        elif env.channel_state and links is not None:
            new = condition(env.channel_state.offered(env.ticks, rows), step)
        else:
            new = condition(inboxes[rows], step)
        new, rows = new[playing] if len(new) > 1 else new, rows[playing]
        inboxes[rows] = new if links is None else np.where(links[rows, ..., None], new, 0)
