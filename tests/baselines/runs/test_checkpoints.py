import json
import pickle
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

import gridcomm
from gridcomm.baselines import load_team, train
from gridcomm.baselines.runs.checkpoint import load_checkpoint, save_checkpoint
from gridcomm.common import shipped
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.play import play_episodes
from tests.baselines.helpers import as_released, tiny_recipe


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
        (None, {"channel": None}, "channel is 'length 8, vocabulary 8', not None"),
        (None, {"channel": {"length": 8, "vocab": 8, "talk_rounds": 1}}, "talk_rounds is 0, not 1"),
        (None, {"channel": {"length": 4, "vocab": 16}}, "channel.length is 8, not 4"),
    ],
)
def test_a_wrong_task_or_channel_is_refused_by_name(run, task, options, difference):
    with pytest.raises(ValueError, match=difference):
        gridcomm.evaluate(run, task, episodes=10, **options)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("forced-10-ldc", {"size": 11}, "position.x from 0 to 9, and would clamp.*size is 10, not"),
        ("forced-10-ldc", {"size": 15}, "would clamp values from 0 to 14"),
        ("navigate-10-silent", {"vision_range": 3}, "goal_0.dx from -2 to 2, and would clamp"),
        ("paper-10-silent", {"size": 11}, "reckoning.reading from 0 to 9, and would clamp"),
        ("spread-blind-learnable", {"blind_agents": 2}, "blind_agents is 1, not 2"),
    ],
)
def test_inputs_that_a_team_would_misread_are_refused(name, options, cause):
    with pytest.raises(ValueError, match=cause):
        gridcomm.evaluate(name, episodes=10, **options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("forced-10-ldc", {"size": 7}),
        ("forced-10-ldc", {"max_steps": 40, "channel": {"length": 8, "vocab": 8, "delay": 1}}),
        ("navigate-15-ldc", {"size": 10, "vision_range": 2.5}),
        ("paper-15-ldc", {"size": 10}),
    ],
)
def test_a_team_still_wins_where_it_reads_its_inputs_rightly(name, options):
    team = load_team(shipped.checkpoints()[name])
    played = play_episodes(team, TaskArena(team.config.replace(**options)), 100, seed=0)
    assert played.success.mean() >= 0.8


def test_scaled_inputs_are_not_clamped_so_they_may_meet_a_larger_grid(run):
    team = load_team(run)
    assert team.networks[0].encoder(torch.full((1, 4), 4.0)).tolist() == [[3, 3, 3, 3]]
    assert gridcomm.evaluate(team, episodes=10, size=5).options["size"] == 5


def overwrite(path, start, content):
    whole = path.read_bytes()
    path.write_bytes(whole[:start] + content + whole[start + len(content) :])


@pytest.mark.parametrize("name", ["forced-10-ldc", "paper-15-intention", "spread-blind-learnable"])
@pytest.mark.parametrize("damage", [bytes(40_000), bytes(4096), b"\xff" * 4096], ids=len)
def test_damage_to_a_file_without_a_checksum_is_named(tmp_path, name, damage):
    copy = Path(shutil.copy(shipped.checkpoints()[name], tmp_path))
    size = copy.stat().st_size
    overwrite(copy, size // 2, damage[: size // 2])
    with pytest.raises(ValueError, match=f"{name}.safetensors is damaged.*Restore it"):
        load_team(copy)


@given(st.data())
def test_one_changed_bit_of_the_weights_is_found(run, data):
    copy = Path(shutil.copy(run / "checkpoint.safetensors", run.parent / "flipped"))
    content = copy.read_bytes()
    at = data.draw(st.integers(8 + int.from_bytes(content[:8], "little"), len(content) - 1))
    overwrite(copy, at, bytes([content[at] ^ 1 << data.draw(st.integers(0, 7))]))
    with pytest.raises(ValueError, match="flipped is damaged"):
        load_team(copy)


def test_the_zeros_of_a_silent_start_are_no_damage(tmp_path):
    train(tiny_recipe(channel__length=20, steps=10), tmp_path)
    stored = load_checkpoint(tmp_path)
    stored.tensors["0.policy.encoder.weight"][:, 4:] = 0  # the inbox's columns
    save_checkpoint(tmp_path / "checkpoint.safetensors", stored)
    as_released(tmp_path / "checkpoint.safetensors")
    policy = load_team(tmp_path).networks[0].policy
    assert not policy.encoder.weight[:, policy.obs_size :].any()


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
        ({"format": 4}, {}, "newer than this gridcomm reads"),
        ({"recipe": None}, {}, "holds no recipe"),
        ({"format": 1}, {}, "do not fit its recipe"),
        ({}, {"0.policy.encoder.weight": torch.zeros(1)}, "do not fit its recipe"),
        ({}, {"0.policy.encoder.weight": torch.tensor([torch.nan])}, "not finite"),
    ],
)
def test_an_altered_checkpoint_is_refused_with_the_cause(run, tmp_path, header, tensors, cause):
    recipe, _, weights, *_ = load_checkpoint(run)
    metadata = {"gridcomm": json.dumps({"format": 2, "recipe": recipe.model_dump()} | header)}
    safetensors.torch.save_file(weights | tensors, tmp_path / "altered", metadata)
    with pytest.raises(ValueError, match=cause):
        load_team(tmp_path / "altered")
