"""Run directories and sweeps that the release wrote."""

import copy

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import gridcomm
from gridcomm.baselines.algorithms.on_policy.learner import OnPolicyLearner
from gridcomm.baselines.runs.checkpoint import load_checkpoint
from gridcomm.baselines.runs.recipes import parse_recipe
from tests.released import replay
from tests.released.comparing import (
    assert_close,
    assert_holds,
    assert_same_schema,
    assert_untouched,
    contents,
)
from tests.released.stored import OUTPUTS, SAMPLES, load_golden, read_json, read_rows

pytestmark = pytest.mark.slow

every_run = pytest.mark.parametrize("name", ["ldc", "gru", "silent-start", "ddpg"])


@pytest.fixture(autouse=True)
def upgraded_base(samples):
    """The changelog's step for a recipe that was built on the `quickstart` of 0.1.0."""
    path = samples / "recipes/ldc.toml"
    path.write_text(path.read_text().replace('"quickstart"', '"forced-6-ldc"'))


def stored_results(folder):
    """A recipe no longer lists keys of other agents and tasks, or retired ones that were off."""
    results = read_json(folder / "results.json")
    for cell in results["cells"].values():
        today = parse_recipe(cell["recipe"], folder)
        assert not today.unread
        for table in ("agent", "training", "aids"):
            own, stored = today.model_dump()[table], cell["recipe"][table]
            cell["recipe"][table] = {key: stored[key] for key in stored if key in own}
    return results


@every_run
def test_a_finished_run_is_only_evaluated_again(name, samples, command):
    before = contents(samples / "finished" / name)
    printed = command(f"train recipes/{name}.toml --out finished/{name} --episodes 20")
    assert "verdict: " in printed
    assert "unfinished" not in printed.lower()
    assert_untouched(before)


def resume(name, run):
    """Finish a run, and check its log against that of the run that was never stopped."""
    before, never_stopped, logged = read_rows(run), read_rows(SAMPLES / "finished" / name), []
    saved = next(row for row in before if row["progress"] >= 0.5)

    team = gridcomm.train(f"recipes/{name}.toml", run, on_progress=logged.append)

    kept = [row for row in before if row["steps"] <= saved["steps"]]
    assert len(kept) < len(before)
    assert read_rows(run) == kept + logged
    assert saved["steps"] < logged[0]["steps"] <= never_stopped[len(kept) + 1]["steps"]
    assert abs(len(kept + logged) - len(never_stopped)) <= 1
    assert team.unfinished is None
    assert not (run / "resume.safetensors").exists()
    return team


def test_an_unfinished_ddpg_run_resumes_to_the_team_of_one_never_stopped(samples):
    run = samples / "unfinished" / "ddpg"
    team = resume("ddpg", run)
    assert [row["steps"] for row in read_rows(run)] == [
        row["steps"] for row in read_rows(SAMPLES / "finished" / "ddpg")
    ]
    _, golden = load_golden(OUTPUTS / "finished-ddpg.npz")
    today = replay.outputs(team, golden, replay.public_outputs)
    assert_close(today["policy"], golden["policy"], "policy", 1e-3)  # updates compound rounding


@pytest.mark.parametrize("name", ["ldc", "gru", "silent-start"])
def test_an_unfinished_on_policy_run_goes_on_from_its_weights_and_steps(name, samples, monkeypatch):
    """Its episodes in play and its optimizer start afresh, so it ends on other weights."""
    run, starts, iterate = samples / "unfinished" / name, [], OnPolicyLearner.iterate
    stored = load_checkpoint(run)  # test_checkpoints.py vouches for reading these weights

    def noting(learner):
        starts.append((learner.steps, copy.deepcopy(learner.weights())))
        iterate(learner)

    monkeypatch.setattr(OnPolicyLearner, "iterate", noting)
    resume(name, run)
    assert starts[0][0] == stored.steps > 0
    torch.testing.assert_close(dict(starts[0][1]), stored.tensors, rtol=0, atol=0)


def test_a_resume_file_from_a_gpu_opens_without_one(samples):
    path = samples / "unfinished/ldc/resume.safetensors"
    with safe_open(path, "pt") as file:
        header = file.metadata()["gridcomm"].replace('"cpu"', '"cuda:99"')
    save_file(load_file(path), "moved", {"gridcomm": header})
    moved = load_checkpoint("moved")
    assert moved.recipe.device == "cuda:99"
    torch.testing.assert_close(moved.tensors, load_checkpoint(path).tensors, rtol=0, atol=0)


def test_a_command_whose_shipped_recipe_has_changed_gives_the_line_that_resumes(samples, command):
    before = contents(samples / "unfinished/ldc")
    with pytest.raises(ValueError, match=r"has changed since.* use: gridcomm train unfinished/ldc"):
        gridcomm.train("quickstart", "unfinished/ldc", settings={"steps": 960, "size": 4})
    assert_untouched(before)
    command("train unfinished/ldc --episodes 20")
    resumed = load_checkpoint("unfinished/ldc")
    assert resumed.finished
    assert resumed.recipe.aids.shaping == 1


@pytest.mark.parametrize(("file", "folder"), [("sweep", "finished"), ("cyrillic", "cyrillic")])
def test_a_finished_sweep_keeps_its_runs_and_results(file, folder, samples, command):
    out = samples / "sweeps" / folder
    before, results = contents(out / "runs"), stored_results(out)
    table = command(f"sweep recipes/{file}.toml --out sweeps/{folder} --jobs 1")
    assert all(f"| {cell} |" in table for cell in results["cells"])
    assert_untouched(before)
    assert_holds(read_json(out / "results.json"), results)


def test_a_half_done_sweep_goes_on(samples, command):
    out = samples / "sweeps" / "half-done"
    done, stopped = contents(out / "runs/tiny-kind=silent"), out / "runs/tiny-kind=ldc/seed-0"
    first_row = read_rows(stopped)[0]
    command("sweep recipes/sweep.toml --out sweeps/half-done --jobs 1")
    assert_untouched(done)
    assert read_rows(stopped)[0] == first_row  # it holds timings, which a restart would change
    results = read_json(out / "results.json")
    whole = stored_results(SAMPLES / "sweeps/finished")
    assert_same_schema(results, whole)
    for name, cell in whole["cells"].items():
        for ours, theirs in zip(results["cells"][name]["runs"], cell["runs"], strict=True):
            assert ours["seed"] == theirs["seed"]
            assert ours["steps"] == pytest.approx(theirs["steps"], abs=64)  # a rollout
