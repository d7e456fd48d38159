"""Moves as categories, whatever their space."""

import numpy as np

from gridcomm.analysis.recording.steps import RecordedSteps
from gridcomm.common.arrays import Array
from gridcomm.worlds.base import Moves

_OPPOSITE = {"left": "right", "right": "left", "up": "down", "down": "up"}


def are_choices(moves: Moves) -> bool:
    """Whether moves are categories, as opposed to forces, which have a distance."""
    return moves.discrete or moves.whole


def move_labels(moves: Moves, made: Array) -> Array:
    """Moves (..., width) as indices into `label_names`.

    Forces are labelled by the direction of the largest net force. Other bounded numbers are
    labelled by the one that is furthest from the middle of its range, and by its side.
    """
    if moves.discrete:
        return made[..., 0].astype(np.int64).clip(max=len(moves.names) - 1)
    if moves.bounds:
        low, high = np.transpose(moves.bounds)
        offset = (made - (low + high) / 2) / np.maximum(high - low, 1e-12)
        return np.concatenate([-offset, offset], axis=-1).argmax(axis=-1)
    push = made.astype(np.float64)
    for index, name in enumerate(moves.names):
        if _OPPOSITE.get(name) in moves.names:
            push[..., index] -= made[..., moves.names.index(_OPPOSITE[name])]
    return push.argmax(axis=-1)


def label_names(moves: Moves) -> list[str]:
    if moves.discrete or not moves.bounds:
        return list(moves.names)
    return [f"{name} {side}" for side in ("low", "high") for name in moves.names]


def move_names(steps: RecordedSteps) -> list[str]:
    """The labels of all seats' moves."""
    return list(dict.fromkeys(name for own in steps.layouts for name in label_names(own.moves)))


def move_codes(steps: RecordedSteps, actions: Array) -> Array:
    """Flat `actions` (..., n_agents, A) as indices into `move_names`, (..., n_agents)."""
    names, codes = move_names(steps), []
    for seat, own in enumerate(steps.layouts):
        indices = np.array([names.index(name) for name in label_names(own.moves)])
        codes.append(indices[move_labels(own.moves, actions[..., seat, own.action["move"]])])
    return np.stack(codes, axis=-1)


def next_moves(steps: RecordedSteps) -> Array:
    """(steps, n_agents): the code of the next move after any talk rounds; NaN for an empty seat."""
    rows = (np.arange(len(steps.step)) + steps.rounds_left).clip(max=len(steps.step) - 1)
    return np.where(steps.active, move_codes(steps, steps.actions)[rows], np.nan)
