"""The sentences on a failed run, each on a real run that was planted to fail so."""

import dataclasses

import pytest
import torch
from click.testing import CliRunner

from gridcomm.baselines import train
from gridcomm.baselines.runs.diagnosis import diagnose
from gridcomm.baselines.runs.logs import read_metrics
from gridcomm.cli import main
from tests.baselines import policies

SMALL = {"steps": 4000, "num_envs": 4, "rollout_steps": 20, "channel.length": 2, "size": 5}


def diagnosis_of(folder, **settings):
    train("default", folder, settings=SMALL | settings)
    return " ".join(diagnose(read_metrics(folder)))


def test_a_task_too_large_to_win_shows_no_reward(tmp_path):
    flags = [
        f"--set={key}={value}" for key, value in (SMALL | {"size": 40, "max_steps": 5}).items()
    ]
    line = ["train", "default", *flags, "--set=steps=1000", "--episodes=2", "--out", tmp_path]
    assert "No reward was ever seen" in CliRunner().invoke(main, line).stderr


def test_a_huge_rate_without_a_bonus_collapses_the_entropy(tmp_path):
    settings = {"learning_rate": 1.0, "entropy_weight": 0.0, "log_barrier": 0.0, "size": 3}
    assert "entropy collapsed" in diagnosis_of(tmp_path, **settings, gru=0)


def test_a_speaker_that_reads_nothing_sends_constant_messages(tmp_path, monkeypatch):
    def forward(self, *inputs):
        output = policies.Stock.forward(self, *inputs)
        return dataclasses.replace(output, message=torch.zeros_like(output.message))

    mute = type("Mute", (policies.Stock,), {"forward": forward})
    monkeypatch.setattr(policies, "Mute", mute, raising=False)
    said = diagnosis_of(tmp_path, kind="tests.baselines.policies:Mute", size=3)
    assert "messages are constant" in said
    assert "entropy" not in said


def rows_with(returns):
    fine = {"entropy": 1.0, "message_std": 0.3, "reward_range": 1.0}
    return [fine | {"progress": (i + 1) / 100, "return": x} for i, x in enumerate(returns)]


@pytest.mark.parametrize("units", [1e-3, 1, 1e3])
@pytest.mark.parametrize(
    ("curve", "rising"),
    [
        (lambda x: x**3, True),
        (lambda x: (12 * (x - 0.8)).sigmoid(), True),
        (lambda x: (20 * (x - 0.4)).sigmoid(), False),
        (lambda x: -(-4 * x).exp(), False),
        (lambda x: 0 * x, False),
    ],
    ids=["late", "cut short", "level", "slowing", "flat"],
)
def test_only_a_curve_that_is_still_steep_at_its_end_is_called_rising(curve, rising, units):
    for seed in range(20):
        noise = 0.03 * torch.randn(100, generator=torch.Generator().manual_seed(seed))
        returns = units * (curve(torch.linspace(0, 1, 100)) + noise)
        expected = ["The score was still rising when the budget ran out. Try more steps."]
        assert diagnose(rows_with(returns.tolist())) == (expected if rising else [])
