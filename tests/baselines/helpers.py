import numpy as np
import torch

from gridcomm.baselines import load_recipe
from gridcomm.baselines.on_policy.learner import OnPolicyLearner

TINY = {"size": 3, "steps": 600, "num_envs": 8, "rollout_steps": 6, "hidden": 8, "inputs": "scaled"}


def tiny_recipe(**settings):
    """The quickstart, shrunk. Write a dotted key with two underscores."""
    return load_recipe("quickstart", TINY | {k.replace("__", "."): v for k, v in settings.items()})


def tiny_learner(**settings):
    torch.manual_seed(0)
    return OnPolicyLearner(tiny_recipe(**settings))


def collect(learner, steps=None):
    return learner.collector.collect(
        steps or learner.training.rollout_steps,
        np.random.default_rng(0),
        states=learner.recipe.aids.central_critic,
        utterances=learner.objective.network.talks,
    )


def assert_same_tensors(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name in ours:
        assert torch.equal(ours[name], theirs[name]), name
