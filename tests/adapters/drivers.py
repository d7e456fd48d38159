"""Every interface behind one face, so that a promise is tested on all of them.

`step` takes one action for each agent. Both calls return what the library returned.
"""

import gymnasium
import numpy as np

import gridcomm


class Batch:
    def __init__(self, task, **options):
        self.env = gridcomm.make_batch(task, autoreset="disabled", **options)
        self.batch = self.env

    def reset(self, seed, options=None):
        return self.env.reset(seed, options)

    def step(self, actions):
        return self.env.step([actions])


class Parallel:
    def __init__(self, task, **options):
        self.env = gridcomm.parallel_env(task, **options)
        self.batch = self.env.batch

    def reset(self, seed, options=None):
        return self.env.reset(seed, options)

    def step(self, actions):
        return self.env.step(dict(zip(self.env.possible_agents, actions, strict=True)))


class Turns:
    def __init__(self, task, **options):
        self.env = gridcomm.env(task, **options)
        self.batch = self.env.batch

    def reset(self, seed, options=None):
        self.env.reset(seed, options)
        return self.env.last()

    def step(self, actions):
        for action in actions[self.env.possible_agents.index(self.env.agent_selection) :]:
            self.env.step(action)
        return self.env.last()


class Team:
    def __init__(self, task, **options):
        self.env = gymnasium.make(f"gridcomm/{task}", **options).unwrapped
        self.batch = self.env.batch

    def reset(self, seed, options=None):
        return self.env.reset(seed=seed, options=options)

    def step(self, actions):
        return self.env.step(np.hstack(actions))


class Partnered(Team):
    """Agent 1's action is the one that counts."""

    def __init__(self, task, **options):
        super().__init__(task, partner="random", seat=1, **options)

    def step(self, actions):
        return self.env.step(actions[1])


class Vector(Team):
    def __init__(self, task, **options):
        self.env = gymnasium.make_vec(f"gridcomm/{task}", autoreset_mode="SameStep", **options)
        self.batch = self.env.batch

    def step(self, actions):
        return self.env.step([np.hstack(actions)])


class Sb3:
    def __init__(self, task, **options):
        self.env = gridcomm.sb3_env(task, **options)
        self.batch = self.env.batch

    def reset(self, seed, options=None):
        if seed is not None:
            self.env.seed(seed)
        self.env.set_options(options)
        return self.env.reset()

    def step(self, actions):
        *arrays, infos = self.env.step(actions)
        for info in infos:
            info.get("episode", {}).pop("t", None)  # the wall clock
        return *arrays, infos


SINGLE = [Batch, Parallel, Turns, Team, Partnered]
ALL = [*SINGLE, Vector, Sb3]
