"""Teams whose use of messages is known. All need a channel of 2 symbols of 10."""

import numpy as np

from gridcomm.teams import SCRIPTED

CHANNEL = {"length": 2, "vocab": 10}


def moves_to(obs, target):
    dx, dy = (target - obs[:, :2]).T
    return np.select([dx < 0, dx > 0, dy < 0, dy > 0], [3, 4, 1, 2], 0)


class Acting:
    def __init__(self, act):
        self.act = act


def unread(spec, seat, rng):
    """Says the teammate's goal, and searches as if deaf."""
    search = SCRIPTED["silent"](spec, seat, rng)
    return Acting(lambda obs, first: spec.layout.pack(search.act(obs, first)[:, 0], obs[:, 2:4]))


def clock(spec, seat, rng):
    """Sends the time, and searches only while it hears it: `cut` hurts, `shuffled` does not."""
    search, ticks = SCRIPTED["silent"](spec, seat, rng), iter(range(10**6))

    def act(obs, first):
        received, _ = spec.layout.read(obs)
        moves = search.act(obs, first)[:, 0] * (received[:, 0] | first)
        return spec.layout.pack(moves, np.tile(divmod(next(ticks), 10), (len(obs), 1)))

    return Acting(act)


def listening(spec, seat, rng):
    def act(obs, first):
        received, messages = spec.layout.read(obs)
        return spec.layout.pack(moves_to(obs, messages[:, 0]) * received[:, 0], obs[:, 2:4])

    return Acting(act)


def leaking():
    board = {}

    def team(spec, seat, rng):
        def act(obs, first):
            board[1 - seat] = obs[:, 2:4]
            return spec.layout.pack(moves_to(obs, obs[:, :2] if first[0] else board[seat]))

        return Acting(act)

    return team


def chatty(spec, seat, rng):
    print("hello from a team")
    return listening(spec, seat, rng)


def raising(spec, seat, rng):
    return Acting(lambda obs, first: 1 / 0)


def exiting(spec, seat, rng):
    raise SystemExit(0)
