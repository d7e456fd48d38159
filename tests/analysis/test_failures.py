"""`explain` loses no work and hides no crash."""

import errno
import os
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import gridcomm
from gridcomm import Channel, Recording
from gridcomm.analysis import explanation
from gridcomm.analysis.explanation import OPTIONAL_STEPS
from gridcomm.cli import main
from gridcomm.teams.protocol import TeamError
from tests.analysis import planted
from tests.analysis.recording.test_recording import SAMPLE
from tests.analysis.test_explain import run

pytestmark = pytest.mark.slow

OUTPUTS = ["report.html", "summary.json", "recording.npz"]
QUICK = {"episodes": 20, "size": 3, "max_steps": 2}


@pytest.fixture(scope="module")
def found():
    return gridcomm.explain(SAMPLE)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("out", ["file/report", "dangling", "x" * 300])
def test_an_unwritable_folder_is_found_before_any_work(out, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "dangling").symlink_to(tmp_path / "gone" / "away")
    result = run("talker", "--out", tmp_path / out)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert "cannot write in" in result.stderr


@pytest.mark.parametrize("room", [0, 1, 2])
def test_a_full_disk_leaves_the_old_report_whole(room, found, tmp_path, monkeypatch):
    gridcomm.explain("random", skip=OPTIONAL_STEPS, **QUICK).save(tmp_path)
    before, files_written = contents(tmp_path), iter(range(9))

    def fsync(descriptor):
        if next(files_written) >= room:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match="No space left"):
            found.save(tmp_path, force=True)
    assert contents(tmp_path) == before
    found.save(tmp_path, force=True)
    assert all(content != before[name] for name, content in contents(tmp_path).items())


@pytest.mark.parametrize("name", OUTPUTS)
def test_force_never_replaces_a_users_file(name, tmp_path):
    if name == "recording.npz":
        np.savez(tmp_path / name, header=np.arange(3))
    else:
        (tmp_path / name).write_text('{"format": 1, "title": "What mine says"}')
    before = contents(tmp_path)
    result = run(SAMPLE, "--out", tmp_path, "--force")
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert f"{name} was not written by gridcomm" in result.stderr
    with pytest.raises(ValueError, match="did not write it"):
        Recording.load(SAMPLE).save(tmp_path / name, force=True)
    assert contents(tmp_path) == before


def test_force_replaces_files_of_version_1(found, tmp_path):
    shutil.copy(SAMPLE, tmp_path / "recording.npz")
    shutil.copy(SAMPLE.with_name("summary-1.json"), tmp_path / "summary.json")
    found.save(tmp_path, force=True)
    assert "headline" in (tmp_path / "summary.json").read_text()
    gridcomm.record("random", episodes=1).save(tmp_path / "recording.npz", force=True)
    assert Recording.load(tmp_path / "recording.npz").episodes == 1


def test_damage_to_any_byte_is_named_or_harmless(tmp_path):
    whole, path, sample = SAMPLE.read_bytes(), tmp_path / "bad.npz", Recording.load(SAMPLE)
    errors = []
    for place in [*range(0, len(whole), 41), *range(len(whole) - 500, len(whole))]:
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :])
        try:
            assert Recording.load(path).to_bytes() == sample.to_bytes()
        except ValueError as error:
            errors.append(str(error))
    assert len(errors) > 200
    assert all("bad.npz" in error for error in errors)


@pytest.mark.parametrize(
    "method",
    ["evaluate", "what_is_heard", "effects", "attribute", "causal_graph", "replay_pictures"],
)
def test_a_crash_inside_a_step_is_an_error(method, monkeypatch):
    monkeypatch.setattr(explanation, method, lambda *_, **__: np.zeros(2) + np.zeros(3))
    with pytest.raises(ValueError, match=r"(?s)could not be broadcast.*in the step"):
        gridcomm.explain("random", **QUICK)


def test_the_command_names_the_step_and_debug_shows_the_traceback(monkeypatch, tmp_path):
    monkeypatch.setattr(explanation, "what_is_heard", lambda *_, **__: np.zeros(2) + np.zeros(3))
    arguments = ["explain", str(SAMPLE), "--out", str(tmp_path / "out")]
    plain, debug = (CliRunner().invoke(main, flags + arguments) for flags in ([], ["--debug"]))
    assert (plain.exit_code, debug.exit_code) == (1, 1)
    assert "in the step 'what is heard'" in plain.stderr
    assert ("Traceback" in plain.stderr, "Traceback" in debug.stderr) == (False, True)
    assert not (tmp_path / "out").exists()


def test_a_team_that_crashes_in_one_step_only_is_an_error():
    def act(agent, obs):
        assert len(obs) < 100  # only causal influence plays so large a batch
        return (np.zeros(len(obs), int),)

    with pytest.raises(TeamError, match="causal influence"):
        gridcomm.explain(planted.team_of(act), **QUICK)


def test_methods_that_do_not_apply_are_skipped():
    skipped = gridcomm.explain("random", channel=Channel(delay=20), **QUICK).skipped
    assert "ends before a message can arrive" in skipped["causal influence"]
    assert "past the limit of 16" in skipped["causal discovery"]
