"""Loads the policy that examples/train_sb3.py saved for each task."""

from pathlib import Path

import safetensors.torch
import torch
from stable_baselines3 import PPO

import gridcomm


def team(spec, seat, rng, task):
    settings = {"policy_kwargs": {"activation_fn": torch.nn.ReLU}, "device": "cpu"}
    model = PPO("MlpPolicy", gridcomm.sb3_env(spec.config), **settings)
    weights = safetensors.torch.load_file(Path(__file__).with_name(f"{task}.safetensors"))
    model.policy.load_state_dict(weights)
    return gridcomm.sb3_team(model)(spec, seat, rng)
