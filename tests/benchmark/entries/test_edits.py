"""`bench train` keeps a user's edits to an entry, or refuses to go on."""

import shutil
import sys
from pathlib import Path

import pytest

from gridcomm.baselines.runs.run import finish_run
from gridcomm.benchmark.entries import training
from gridcomm.benchmark.entries.submission import read_submission
from tests.benchmark.helpers import bench


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Add a task to the entry in `tmp_path / "entry"`, which has one already."""

    def in_this_process(planned, out, *options):
        for job in planned:
            finish_run(job.recipe, out / job.folder)

    monkeypatch.setattr(training, "train_all", in_this_process)
    monkeypatch.setattr(sys, "path", [*sys.path])
    shutil.copy(Path(__file__).parents[1] / "entered_policy.py", tmp_path / "edited_policy.py")
    settings = [f"kind={tmp_path}/edited_policy.py:Linear", "steps=8", "num_envs=2"]
    options = ["--out", tmp_path / "entry", "--seed", 0, *(f"--set={each}" for each in settings)]
    assert bench("train", "default", *options, "--task", "referential").exit_code == 0
    yield lambda: bench("train", "default", *options, "--task", "switch-3")
    del sys.modules["edited_policy"]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_comments_and_descriptions_are_kept(train, tmp_path):
    path = tmp_path / "entry" / "submission.toml"
    edit(path, "[training]\n", "# Ask Ada first.\n[training]\n")
    edit(path, "length = 2", "length = 2  # two digits")
    edit(path, 'about = "', 'about = "Mine. ')
    edit(path, '"one-recipe"', '"open"')
    assert train().exit_code == 0
    entry = read_submission(tmp_path / "entry")
    assert entry.entered() == ["referential", "switch-3"]
    assert (entry.about[:5], entry.training.division) == ("Mine.", "open")
    assert "# Ask Ada first.\n" in path.read_text()
    assert "length = 2  # two digits\n" in path.read_text()


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("edited_policy.py", "import torch", "import torch  # mine", "edited_policy.py differs"),
        ("submission.toml", 'team = "', 'team = "best/', "an edit to `team`"),
        ("submission.toml", "frame_stack = 1", "frame_stack = 2", "an edit to `options`"),
        ("submission.toml", '"referential",', '"forced-10",', "an edit to `tasks`"),
    ],
)
def test_an_edit_that_would_be_undone_is_refused(train, tmp_path, name, old, new, cause):
    edit(path := tmp_path / "entry" / name, old, new)
    before = path.read_text()
    assert cause in train().stderr
    assert path.read_text() == before
    assert not (tmp_path / "entry" / ".training" / "switch-3").exists()
