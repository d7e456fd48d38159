import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch

from gridcomm.baselines import load_recipe, train
from gridcomm.baselines.algorithms.on_policy.learner import OnPolicyLearner
from gridcomm.baselines.algorithms.on_policy.unroll import replay
from gridcomm.baselines.runs import run
from gridcomm.baselines.runs.checkpoint import load_checkpoint

TINY = {"size": 3, "steps": 600, "num_envs": 8, "rollout_steps": 6, "hidden": 8, "inputs": "scaled"}
TINY_DDPG = {
    "steps": 192,
    "max_steps": 6,
    "hidden": 8,
    "num_envs": 8,
    "buffer_episodes": 12,
    "replayed_episodes": 8,
    "validation_episodes": 4,
}
EVERY_AID = {
    "kind": "intention",
    "task": "Navigate-v0",
    "max_steps": 10,
    "novelty": 0.01,
    "approach": 0.1,
    "size": 4,
    "gru": 4,
    "curriculum_from": 2,
    "central_critic": True,
    "teammate_prediction": 0.1,
    "influence": 0.1,
    "signalling": 0.1,
    "message_entropy": 0.1,
    "message_barrier": 0.1,
    "message_weight": 0.1,
    "frame_stack": 2,
    "slip": 0.1,
    "channel": {"length": 2, "vocab": 3, "noise": 0.1, "drop": 0.1, "delay": 1},
    "trail": True,
    "epochs": 2,
    "minibatches": 2,
}
TEAM_SEARCH = EVERY_AID | {
    "task": "Paper-v0",
    "slip": 0.0,
    "reckoning": True,
    "team_search": True,
    "locating": 0.1,
}


def tiny_recipe(**settings):
    """A shipped recipe, shrunk. Write a dotted key with two underscores."""
    dotted = {key.replace("__", "."): value for key, value in settings.items()}
    return load_recipe("forced-6-ldc", TINY | dotted)


def tiny_learner(**settings):
    torch.manual_seed(0)
    return OnPolicyLearner(tiny_recipe(**settings))


def plain_recipe(**settings):
    dotted = {key.replace("__", "."): value for key, value in settings.items()}
    return load_recipe(Path(__file__).with_name("plain.toml"), dotted)


def plain_learner(**settings):
    torch.manual_seed(0)
    return OnPolicyLearner(plain_recipe(**settings))


def watch(learner):
    """A list that gains what the engine itself says before and after each training step."""
    env, steps = learner.collector.env, []
    transition, over = env.transition, np.zeros(env.num_envs, bool)

    def noting(flat):
        over[env.ticks == 0] = False
        step = SimpleNamespace(flat=flat.copy(), over=over.copy(), ticks=env.ticks)
        step.first, step.active, step.talking = env.first, env.active, env.talking
        step.senders, step.links = env.senders, env.links
        outcome = transition(flat)
        step.next_obs, step.rewards, step.terminated, step.truncated, _ = map(np.copy, outcome)
        step.stays = step.active & env.active & ~env.first
        over[:] |= step.terminated | step.truncated
        steps.append(step)
        return outcome

    env.transition = noting
    return steps


def stop_half_way(recipe, folder):
    """Interrupt a run just after its first save past 50%."""

    def stop(row):
        if 0.5 <= row["progress"] < 1 and load_checkpoint(folder).steps == row["steps"]:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(run, "_SECONDS_BETWEEN_SAVES", 0)
        train(recipe, folder, on_progress=stop)


def as_released(path):
    """Take from a checkpoint's header what version 0.1.0 did not write."""
    with safetensors.safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["gridcomm"])
    del header["sha256"], header["finished"]
    tensors = safetensors.torch.load(path.read_bytes())
    path.write_bytes(safetensors.torch.save(tensors, {"gridcomm": json.dumps(header)}))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def collect(learner):
    """The next rollout, and the outputs that played it, with their graph."""
    return learner.collector.collect(np.random.default_rng(0))


def estimated(learner):
    """The next rollout, and the estimates of the outputs that played it."""
    rollout, outputs = collect(learner)
    return rollout, learner.trainer.estimate(rollout, outputs)


def replayed(trainer, rollout):
    return replay(trainer.networks, rollout.tape, *trainer.gradients)


def gradients(learner, loss):
    """By name, with zeros where the loss does not reach."""
    names, parameters = zip(*learner.trainer.named_parameters(), strict=True)
    found = torch.autograd.grad(loss, parameters, materialize_grads=True, retain_graph=True)
    return {name: gradient.cpu() for name, gradient in zip(names, found, strict=True)}


def first_gradient(learner):
    torch.manual_seed(0)
    trainer, (rollout, outputs) = learner.trainer, collect(learner)
    with torch.no_grad():
        targets, _ = trainer.targets(rollout, trainer.estimate(rollout, outputs))
    loss, _ = trainer.loss(rollout, trainer.estimate(rollout, outputs), targets, 1.0)
    return gradients(learner, loss)


def assert_same_tensors(ours, theirs):
    assert ours.keys() == theirs.keys()
    for name in ours:
        assert torch.equal(ours[name], theirs[name]), name
