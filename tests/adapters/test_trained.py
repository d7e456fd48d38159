"""Teams of other frameworks sample from their seat's generator, and touch no GPU to do so."""

import numpy as np
import pytest
import torch
from stable_baselines3 import A2C

import gridcomm
from gridcomm.adapters.trained import sampling_from
from tests.adapters.torchrl.test_torchrl import SMALL, logits_actor, small


def sb3():
    return gridcomm.sb3_team(A2C("MlpPolicy", gridcomm.sb3_env("Forced-v0", **SMALL), device="cpu"))


def torchrl():
    return gridcomm.torchrl_team(logits_actor(env := small()), env)


@pytest.mark.parametrize("make", [sb3, torchrl])
def test_a_team_on_the_cpu_leaves_the_gpus_alone(make, monkeypatch):
    team, touched = make(), []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
    for name in ("get_rng_state", "set_rng_state", "manual_seed", "manual_seed_all", "_lazy_init"):
        monkeypatch.setattr(torch.cuda, name, lambda *_, name=name, **__: touched.append(name))
    gridcomm.evaluate(team, episodes=2, jobs=1)
    assert touched == []


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_samples_follow_the_seat_and_the_callers_generator_is_restored(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")

    def draw(seed):
        with sampling_from(np.random.default_rng(seed), torch.device(device)):
            return torch.rand(4, device=device).tolist()

    torch.manual_seed(0)
    undisturbed = torch.rand(4, device=device).tolist()
    torch.manual_seed(0)
    assert draw(1) == draw(1) != draw(2)
    assert torch.rand(4, device=device).tolist() == undisturbed
