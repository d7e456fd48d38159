"""Teams whose protocol is known. Unless said otherwise they play Forced."""

from collections import deque

import numpy as np

from gridcomm import Channel

STAY, UP, DOWN, LEFT, RIGHT = range(5)
SMALL = {"size": 6, "channel": Channel(length=2, vocab=6)}


def team_of(act):
    """A team from `act(agent, obs)`, which returns what `Layout.pack` takes."""

    class Agent:
        def __init__(self, spec, seat, rng):
            self.layout, self.seat, self.rng = spec.layout, seat, rng
            self.step, self.memory = 0, deque()

        def act(self, obs, first):
            action = self.layout.pack(*act(self, obs))
            self.step += 1
            return action

    return Agent


def goal(obs):
    return obs[:, 2:4].astype(int)


def heard(agent, obs, index, teammate=0):
    """One component, or −1 where nothing came."""
    arrived, messages = agent.layout.read(obs)
    return np.where(arrived[:, teammate], messages[:, teammate, index], -1)


def towards(x, obs):
    return np.select([x < 0, x < obs[:, 0], x > obs[:, 0]], [STAY, LEFT, RIGHT], STAY)


def reader(dice=lambda agent, rows: np.ones(rows)):
    """It sends the goal's x and y, and reads x alone. Where `dice` is below 0.3 it goes left."""

    def act(agent, obs):
        move = towards(heard(agent, obs, 0), obs)
        return np.where(dice(agent, len(obs)) < 0.3, LEFT, move), goal(obs)

    return team_of(act)


@team_of
def dice(agent, obs):
    """Null, and awkward: its symbols are drawn once an episode, and its walk is steady."""
    if not agent.memory:
        agent.memory.append(agent.rng.integers(6, size=(len(obs), 2)))
    message = agent.memory[0].copy()
    message[:, 1] = agent.rng.integers(6, size=len(obs))
    wander = agent.rng.integers(5, size=len(obs))
    return np.where(agent.rng.random(len(obs)) < 0.5, towards(obs[:, 2], obs), wander), message


def lagged(wait):
    """It sends dice. The listener goes up, `wait` steps after hearing the middle symbol of 3."""

    def act(agent, obs):
        agent.memory.append(heard(agent, obs, 0))
        old = agent.memory.popleft() if len(agent.memory) > wait else np.full(len(obs), -1)
        obey = (old == 1) & (agent.rng.random(len(obs)) < 0.8)
        move = np.where(obey, UP, agent.rng.integers(5, size=len(obs)))
        return move, agent.rng.integers(3, size=(len(obs), 2))

    return team_of(act)
