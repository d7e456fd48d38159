"""A team for Forced in which each agent says the x and y of the goal that it sees."""

import numpy as np

import gridcomm

STAY, UP, DOWN, LEFT, RIGHT = range(5)


class Agent:
    def __init__(self, layout):
        self.layout = layout

    def act(self, obs, first):
        position = obs[:, self.layout.observation["position"]]
        teammate_goal = obs[:, self.layout.observation["teammate_goal"]]
        received, messages = self.layout.read(obs)  # (batch, teammates), (batch, teammates, 2)

        dx, dy = (messages[:, 0] - position).T
        move = np.select([dx < 0, dx > 0, dy < 0, dy > 0], [LEFT, RIGHT, UP, DOWN], STAY)
        return self.layout.pack(np.where(received[:, 0], move, STAY), teammate_goal)


def team(spec, seat, rng):
    return Agent(spec.layout)


if __name__ == "__main__":
    channel = gridcomm.Channel(length=2, vocab=10)
    print(gridcomm.evaluate(team, "Forced-v0", size=10, channel=channel, episodes=1000))
