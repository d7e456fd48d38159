"""Give somebody else's game a channel, and ask whether the team uses it. Needs `pip install mpe2`.

In simple_speaker_listener only the speaker knows which landmark the listener must reach. Here it
leaves the game's own voice at 0, and names the landmark over a noisy gridcomm channel instead.
"""

import argparse

import numpy as np
from mpe2 import simple_speaker_listener_v4

import gridcomm


class Speaker:
    def __init__(self, layout):
        self.layout = layout

    def act(self, obs, first):
        colour = obs[:, self.layout.observation["game"]]
        return self.layout.pack(np.zeros(len(obs), int), colour.argmax(axis=1)[:, None])


class Listener:
    """Heads for the landmark that it has heard named most often."""

    def __init__(self, layout):
        self.layout, self.votes = layout, 0

    def act(self, obs, first):
        self.votes = self.votes * ~first[:, None] + obs[:, self.layout.observation["message_0"]]
        velocity, landmarks = obs[:, :2], obs[:, 2:8].reshape(-1, 3, 2)
        dx, dy = (landmarks[np.arange(len(obs)), self.votes.argmax(axis=1)] - 0.4 * velocity).T
        pulls = np.stack(
            [np.full(len(obs), 0.05), -dx, dx, -dy, dy], axis=1
        )  # stay, left, right, down, up
        return self.layout.pack(pulls.argmax(axis=1))


def team(spec, seat, rng):
    return (Speaker if spec.config.agents[seat] == "speaker_0" else Listener)(spec.layout)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=100)
    channel = gridcomm.Channel(length=1, vocab=3, noise=0.1, drop=0.2)
    env = gridcomm.with_channel(simple_speaker_listener_v4.parallel_env(), channel)
    print(gridcomm.evaluate(team, env, episodes=parser.parse_args().episodes))
