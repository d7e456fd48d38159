import os
import re

import pytest

from gridcomm import Channel
from gridcomm.benchmark import snapshot as snapshots
from gridcomm.benchmark.entries.submission import new_submission, read_submission
from gridcomm.benchmark.entries.template.team import team as template_team
from gridcomm.benchmark.scoring.results import read_result
from gridcomm.benchmark.snapshot import changes, snapshot
from gridcomm.benchmark.suites.suite import load_suite
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.play import play_episodes
from tests.benchmark.helpers import bench, planted, saved, submission

pytestmark = pytest.mark.slow


def hashes(folder):
    with snapshot(folder) as code:
        return code.hashes


def test_the_template_plays_every_task_and_wins_forced_on_a_clean_channel():
    for name, task in load_suite(1).tasks.items():
        config = task.config()
        if task.id != "Forced-v0":
            config = config.replace(max_steps=3)
        played = play_episodes(template_team, TaskArena(config), 30, seed=0)
        if name.startswith(("forced", "agents")) or name in ("bits-3", "delay-2"):
            assert played.success.mean() > 0.9, name


@pytest.mark.parametrize("name", ['a "quoted" \\ name', "=1+1", "名前 🙂"])
def test_new_names_the_entry_after_its_folder(tmp_path, name):
    new_submission(tmp_path / name, 1)
    assert read_submission(tmp_path / name).name == name


def test_new_keeps_what_is_there(tmp_path):
    (tmp_path / "team.py").write_text("mine")
    assert "not an empty folder" in bench("new", tmp_path).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('link = ""', 'link = "javascript:alert(1)"', "link: must be an http"),
        ('link = ""', 'link = " javascript://https://example.org"', "link: must be an http"),
        ('link = ""', 'link = "https:///path"', "link: must be an http"),
        ('link = ""', 'lnik = ""', "did you mean 'link'"),
        ('name = "entry"', 'name = " "', "name: must not be blank"),
        ('name = "entry"', 'name = "a\\u001b[2J"', "control characters"),
        ('name = "entry"', "name = entry", "not valid TOML"),
        ("format = 1", "format = 2", "upgrade gridcomm"),
        ('"team:team"', '"weights"', "module:factory"),
        ('"team:team"', '"../team.py:team"', "must lie in the entry's folder"),
        ('"team:team"', '"/code/team.py:team"', "must lie in the entry's folder"),
        ("steps = 0", "steps = 0.5", "training.steps"),
        ('"bandwidth"', '"bandwith"', "did you mean 'bandwidth'"),
        ('"forced-6"', '"forced-7"', "unknown task 'forced-7'"),
        ('"scale", ', "", "forced-6 is in none of the tracks"),
        ("seeds = [0]", "seeds = [1, 1]", "twice"),
        ("seeds = [0]", "seeds = []", "at least 1"),
        ("shaping = false", "", "training.shaping: Field required"),
        ("# [options.all]", "[options.all]\nsize = 2", "unknown key 'size'"),
        ("# [options.all]", "[options.all]\nframe_stack = 0", "frame_stack must be"),
        ("# [options.all]", "[options.all]\nchannel = 8", 'must be "none" or a table'),
        (
            "# [options.all]",
            "[options.all]\nchannel = {length = 9}",
            "not with length 9, vocabulary 2",
        ),
    ],
)
def test_a_bad_description_is_refused_with_the_cause(tmp_path, old, new, cause):
    path = planted(tmp_path / "entry", ["forced-6"]) / "submission.toml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ValueError, match=re.escape(cause)):
        read_submission(path.parent)


def test_options_apply_to_all_tasks_and_then_to_one():
    wide = {"channel": {"length": 8, "vocab": 8}, "frame_stack": 2}
    options = {"all": {"frame_stack": 3}, "paper-10": wide, "forced-6": {"channel": "none"}}
    entry = submission(options=options)
    configs = [entry.config(task) for task in ("paper-10", "paper-15", "forced-6")]
    assert [config.frame_stack for config in configs] == [2, 3, 3]
    assert [config.channel for config in configs] == [Channel(8, 8), Channel(1, 2), None]


def test_none_and_1e3_read_as_meant(tmp_path):
    options = """
        [options.all]
        frame_stack = 2e0
        [options.forced-6]
        channel = "None"
        frame_stack = "none"
        [options.spread-blind]
        channel = { length = LENGTH, vocab = "none" }
        [options.paper-10]
        channel = { length = 8e0, vocab = 8, range = "NONE" }
    """
    reals = load_suite(1).tasks["spread-blind"].config().channel
    tasks = ["forced-6", "spread-blind", "paper-10"]
    folder = planted(tmp_path / "none", tasks, more=options.replace("LENGTH", str(reals.length)))
    text = (folder / "submission.toml").read_text().replace("steps = 0", "steps = 1e7")
    text = text.replace('link = ""', 'link = "none"').replace("seeds = [0]", "seeds = [1e3]")
    (folder / "submission.toml").write_text(text)
    entry = read_submission(folder)
    assert (entry.name, entry.link) == ("none", "")
    assert repr([entry.training.steps, *entry.training.seeds]) == "[10000000, 1000]"
    assert [entry.config(task).channel for task in tasks] == [None, reals, Channel(8, 8)]
    assert [entry.config(task).frame_stack for task in tasks] == [1, 2, 2]
    assert read_result(saved(tmp_path / "result.json", entry, {})).submission == entry


def test_a_windows_checkout_reads_and_hashes_the_same(tmp_path):
    folder = planted(tmp_path / "entry", ["forced-6"])
    before = read_submission(folder), hashes(folder)
    for path in folder.iterdir():
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert (read_submission(folder), hashes(folder)) == before


def test_the_hash_sees_every_change_to_what_plays(tmp_path):
    folder = planted(tmp_path / "entry", ["forced-6"])
    (folder / "weights").mkdir()
    (folder / "weights/a.bin").write_bytes(b"\0\r\n")
    before = hashes(folder)
    (folder / "weights/a.bin").write_bytes(b"\0\n")
    (folder / "team.py").rename(folder / "team2.py")
    assert changes(before, hashes(folder)) == (
        "'team.py' was removed, 'team2.py' was added, 'weights/a.bin' was edited"
    )


def test_what_the_hash_leaves_out_is_not_there_to_play(tmp_path):
    folder = planted(tmp_path / "entry", ["forced-6"])
    before = hashes(folder)
    for hidden in ("__pycache__", ".git"):
        (folder / hidden).mkdir()
        (folder / hidden / "team.pyc").write_text("other code")
    result = saved(folder / "any name.json", submission(), {"forced-6": 1})
    assert bench("board", result, "--out", folder).exit_code == 0
    with snapshot(folder) as code:
        assert code.hashes == before
        assert sorted(path.name for path in code.copy.iterdir()) == ["submission.toml", "team.py"]
    assert not code.copy.exists()


def test_links_and_oversized_folders_are_refused(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path)
    with pytest.raises(ValueError, match="is a link"):
        hashes(tmp_path)
    (tmp_path / "link").unlink()
    (tmp_path / "big").touch()
    os.truncate(tmp_path / "big", snapshots.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="past the limit"):
        hashes(tmp_path)
