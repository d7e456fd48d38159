import json
import pickle
from pathlib import Path

import pytest
import safetensors.torch
import torch

import gridcomm
from gridcomm.baselines import load_team, train
from gridcomm.baselines.checkpoint import load_checkpoint
from tests.baselines.helpers import tiny_recipe


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    train(tiny_recipe(steps=50), folder)
    return folder


@pytest.mark.parametrize(
    ("task", "options", "difference"),
    [
        ("Navigate-v0", {}, "task is 'Forced-6x6-v0', not 'Navigate-v0'"),
        (None, {"n_agents": 3}, "n_agents is 2, not 3"),
        (None, {"frame_stack": 2}, "frame_stack is 1, not 2"),
        (None, {"channel": None}, "channel is '8 symbols of 8', not None"),
        (None, {"channel": {"length": 4, "vocab": 16}}, "channel.length is 8, not 4"),
    ],
)
def test_a_wrong_task_or_channel_is_refused_by_name(run, task, options, difference):
    with pytest.raises(ValueError, match=difference):
        gridcomm.evaluate(run, task, episodes=10, **options)


def test_a_team_may_meet_another_size_or_a_faulty_channel(run):
    channel = gridcomm.Channel(length=8, vocab=8, noise=0.1, delay=1)
    assert gridcomm.evaluate(run, episodes=10, size=5, channel=channel).options["max_steps"] == 10


def test_a_pickle_is_refused_and_not_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "checkpoint.safetensors").write_bytes(pickle.dumps(Touch()))
    with pytest.raises(ValueError, match="not a whole gridcomm checkpoint"):
        load_team(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kept", [0, 0.01, 0.9])
def test_a_cut_off_checkpoint_is_refused(run, tmp_path, kept):
    content = (run / "checkpoint.safetensors").read_bytes()
    (tmp_path / "cut").write_bytes(content[: int(kept * len(content))])
    with pytest.raises(ValueError, match="not a whole gridcomm checkpoint"):
        load_team(tmp_path / "cut")


@pytest.mark.parametrize(
    ("header", "tensors", "cause"),
    [
        ({"format": 2}, {}, "newer than this gridcomm reads"),
        ({"recipe": None}, {}, "holds no recipe"),
        ({}, {"encoder.weight": torch.zeros(1)}, "do not fit its recipe"),
        ({}, {"encoder.weight": torch.tensor([torch.nan])}, "not finite"),
    ],
)
def test_an_altered_checkpoint_is_refused_with_the_cause(run, tmp_path, header, tensors, cause):
    recipe, _, weights = load_checkpoint(run)
    metadata = {"gridcomm": json.dumps({"format": 1, "recipe": recipe.model_dump()} | header)}
    safetensors.torch.save_file(weights | tensors, tmp_path / "altered", metadata)
    with pytest.raises(ValueError, match=cause):
        load_team(tmp_path / "altered")
