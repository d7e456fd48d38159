"""A recorded episode, as the renderer takes it."""

import numpy as np

from gridcomm.analysis.errors import NotApplicableError
from gridcomm.analysis.recording.steps import RecordedSteps
from gridcomm.channel import Delivery, slots
from gridcomm.common.arrays import Array
from gridcomm.rendering.scene import Scene, ending


def scenes_of(steps: RecordedSteps, episode: int) -> list[Scene]:
    if steps.states is None:
        raise NotApplicableError("this recording has no states, so it cannot be replayed")
    start, length = steps.starts[episode], steps.lengths[episode]
    rows = slice(start, start + length)
    config, channel = steps.config, steps.config.channel

    def to_the_end(each_step: Array, final: Array | None) -> Array:
        return each_step[rows] if final is None else np.vstack([each_step[rows], final[[episode]]])

    states = to_the_end(steps.states, steps.final_states)
    if steps.places is None:
        places = [_named_places(steps, states, kind) for kind in ("agent", "goal")]
    else:
        places = np.split(to_the_end(steps.places, steps.final_places), [config.n_agents], axis=1)
    agents, goals = (each if (each % 1).any() else each.astype(np.int64) for each in places)
    deliveries = _deliveries(steps, rows, agents) if channel else ()
    won = None if steps.success is None else bool(steps.success[episode])
    active = None if steps.occupied is None else steps.occupied[rows]
    scenes = []
    for step, state in enumerate(states.tolist()):
        ages = min(step, channel.delay + 1) if channel else 0
        status, payloads = [part[step - 1 - np.arange(ages)] for part in deliveries] or (None, None)
        note = ending(won, config) if step == length else ""
        named = dict(zip(steps.state_names, state, strict=True))
        seats = None if active is None else active[min(step, length - 1)]
        scenes.append(
            Scene(config, agents[step], goals[step], step, status, payloads, note, named, seats)
        )
    return scenes


def _named_places(steps: RecordedSteps, states: Array, kind: str) -> Array:
    """(steps, things, 2), from the state's columns `<kind>_<i>.x` and `.y`."""
    names, columns = steps.state_names, list[list[int]]()
    while {(x := f"{kind}_{len(columns)}.x"), (y := f"{kind}_{len(columns)}.y")} <= {*names}:
        columns.append([names.index(x), names.index(y)])
    return states[:, np.array(columns, np.int64).reshape(-1, 2)]


def _deliveries(steps: RecordedSteps, rows: slice, agents: Array) -> tuple[Array, Array]:
    """Each step's status and payloads, (steps, sender, teammate, ...), inferred from the inboxes.

    The last messages were due after the episode ended, so no inbox shows them. If links can close
    they are left out. Otherwise they are shown as sent, and as delivered if they were in range.
    """
    channel, n = steps.channel, steps.config.n_agents
    sender, teammate = np.indices((n, n - 1))
    listener, outbox = slots.teammates(n), teammate * channel.targeted
    due = slice(rows.start + 1 + channel.delay, rows.stop)
    links = np.stack([steps.links_from(seat)[due][:, listener[seat]] for seat in range(n)], axis=1)
    carried = links & steps.arrived[due][:, listener]
    arrived, known = carried.any(axis=-1), len(links)
    payloads = steps.sent[rows][:, sender, outbox]
    heard = steps.received[due][np.arange(known)[:, None, None], listener, carried.argmax(axis=-1)]
    payloads[:known][arrived] = heard[arrived]
    status = np.full(payloads.shape[:3], Delivery.DELIVERED, np.int8)
    status[:known][~arrived] = Delivery.DROPPED
    if channel.range is not None and agents.size:
        far = np.linalg.norm(agents[1:, sender] - agents[1:, listener], axis=-1) > channel.range
        status[: len(far)][far] = Delivery.OUT_OF_RANGE
    on_air = steps.spoke[rows][:, sender, outbox]
    on_air[:known] &= links.any(axis=-1)
    on_air[known:] &= steps.links is None
    return np.where(on_air, status, Delivery.QUIET).astype(np.int8), payloads
