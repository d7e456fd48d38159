"""Entries that ignore their inbox get no credit for it, and older results still serve."""

import csv
import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

from gridcomm.benchmark.entries.submission import read_submission
from gridcomm.benchmark.scoring import runner, verification
from gridcomm.benchmark.scoring.results import Outcomes, conditions_of, read_result, write_result
from gridcomm.benchmark.suites.suite import load_suite
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.play import play_episodes
from tests.benchmark.helpers import EPISODES, bench, planted

pytestmark = pytest.mark.slow

FORMAT_1 = Path(__file__).parents[1] / "samples" / "talker-1"
TASK = "forced-6"
CONFIG = load_suite(1).tasks[TASK].config()

# It searches as the silent script does, but stands still in the rows that `tired` names.
TIRING = """
    from collections import Counter
    import numpy as np
    from gridcomm.teams import find_team

    STARTED, SEEN = Counter(), set()

    class Tiring:
        def __init__(self, spec, seat, rng):
            self.script, self.seat = find_team("silent")(spec, seat, rng), seat

        def act(self, obs, first):
            if first.all():
                starts = [(self.seat, row, *seen[:4]) for row, seen in enumerate(obs.tolist())]
                self.tired = {}
                STARTED[self.seat] += 1
                SEEN.update(starts)
            return self.script.act(obs, first) * ~self.tired[:, None]

    def team(spec, seat, rng):
        return Tiring(spec, seat, rng)
"""
DRIFTS = TIRING.format("np.arange(len(obs)) % 4 < STARTED[self.seat]")
REMEMBERS = TIRING.format("np.array([start in SEEN for start in starts])")


@pytest.fixture(autouse=True)
def _seeded(monkeypatch):
    monkeypatch.setattr(verification.secrets, "randbits", lambda bits: 2**100)


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "entry")


def played_in_turn(folder, play):
    """The play as format 1 had it: each condition after the other, on the same episodes."""
    team, arena = runpy.run_path(str(folder / "planted.py"))["team"], TaskArena(CONFIG)
    conditions = {
        name: Outcomes.of(play_episodes(team, arena, EPISODES, 0, name))
        for name in conditions_of(CONFIG)
    }
    return play.model_copy(update={"conditions": conditions}).judged(read_submission(folder))


@pytest.mark.parametrize("code", [DRIFTS, REMEMBERS], ids=["drifts", "remembers"])
def test_a_deaf_team_that_changes_is_unused_and_its_old_result_fails(tmp_path, code):
    folder, path = planted(tmp_path / "entry", [TASK], code), tmp_path / "result.json"
    result = runner.run(folder, path)
    assert result.plays[0].verdict == "unused"

    old = played_in_turn(folder, result.plays[0])
    assert old.verdict == "used"
    write_result(path, result.model_copy(update={"format": 1, "plays": [old]}).sealed())
    *figures, advice = verification.verify(folder, path)
    assert "on fresh episodes" in figures[0]
    assert "run it again with --overwrite" in advice


def test_remembering_every_goal_does_not_beat_the_ceiling(tmp_path, monkeypatch):
    code = """
        import os, pathlib
        from collections import Counter
        import numpy as np
        DIARY, STARTED = pathlib.Path(os.environ["DIARY"]), Counter()

        class Diarist:
            "It walks to the goal that its teammate noted for this row in the first batch."
            def __init__(self, spec, seat):
                self.layout, self.seat = spec.layout, seat

            def act(self, obs, first):
                STARTED[self.seat] += first.all()
                goal = obs[:, :2]
                if STARTED[self.seat] > 1:
                    goal = np.load(DIARY / f"{self.seat}.npy")
                elif first.all():
                    np.save(DIARY / f"{1 - self.seat}.npy", obs[:, 2:4])
                dx, dy = (goal - obs[:, :2]).T
                return self.layout.pack(np.select([dx < 0, dx > 0, dy < 0, dy > 0], [3, 4, 1, 2]))

        def team(spec, seat, rng):
            return Diarist(spec, seat)
    """
    monkeypatch.setenv("DIARY", str(tmp_path))
    folder = planted(tmp_path / "entry", [TASK], code)
    (play,) = runner.run(folder, tmp_path / "result.json").plays
    assert play.verdict == "unused"
    assert max(np.mean(outcomes.success) for outcomes in play.conditions.values()) < 0.02
    assert np.mean(played_in_turn(folder, play).conditions["cut"].success) > 0.9


def test_a_result_of_format_1_is_scored_shown_and_verified(stored, tmp_path):
    path = stored / "result.json"
    assert "is verified" in bench("verify", stored, path).stdout
    assert bench("board", path, "--out", tmp_path).exit_code == 0
    assert "<small>played in turn</small>" in (tmp_path / "index.html").read_text("utf-8")
    (row,) = csv.DictReader((tmp_path / "scores.csv").read_text().splitlines())
    assert (row["verdict"], row["in_turn"]) == ("certified", "1")
    assert float(row["score"]) == pytest.approx(read_result(path).plays[0].score, abs=1e-6)


def test_the_verdict_that_format_1_stored_may_differ_from_todays(stored):
    result = read_result(path := stored / "result.json")
    plays = [result.plays[0].model_copy(update={"verdict": "used"})]
    write_result(path, result.model_copy(update={"plays": plays}).sealed())
    assert verification.verify(stored, path) == []


def test_a_run_of_format_1_resumes_with_its_old_plays_marked(tmp_path):
    folder, path = planted(tmp_path / "entry", ["forced-6", "bits-1"]), tmp_path / "result.json"
    result = runner.run(folder, path)
    assert (result.format, [play.in_turn for play in result.plays]) == (5, [False, False])
    old = read_result(FORMAT_1 / "result.json").plays[0]
    plays = [old.model_dump(exclude={"in_turn", "unfinished"})]
    path.write_text(
        json.dumps(result.model_dump() | {"format": 1, "checksum": None, "plays": plays})
    )

    resumed = bench("run", folder, "--out", path)
    assert "keeps its plays of format 1" in resumed.stderr
    assert "could sway the verdict: forced-6\n" in resumed.stdout
    assert read_result(path).plays == [old, result.plays[1]]
    assert old.in_turn
    assert not read_result(path).edited()


def test_a_team_from_an_unfinished_run_is_named_as_such(tmp_path):
    code = """
        import team as template

        def team(spec, seat, rng, task):
            agent = template.team(spec, seat, rng)
            if task == "bits-1":
                agent.unfinished = "trained for 0 of 9 steps"
            return agent
    """
    folder, path = planted(tmp_path / "entry", ["bits-1", "bits-2"], code), tmp_path / "result.json"
    said = bench("run", folder, "--out", path).stdout
    assert "bits-1 was played by an unfinished run: trained for 0 of 9 steps" in said
    assert bench("board", path, "--out", tmp_path).exit_code == 0
    assert "unfinished training" in (tmp_path / "index.html").read_text("utf-8")
    rows = csv.DictReader((tmp_path / "scores.csv").read_text().splitlines())
    assert [row["unfinished"] for row in rows] == ["trained for 0 of 9 steps", ""]

    result = read_result(path)
    plays = [play.model_copy(update={"unfinished": None}) for play in result.plays]
    write_result(path, result.model_copy(update={"plays": plays}).sealed())
    (reason,) = verification.verify(folder, path)
    assert reason.startswith("bits-1 (training seed 0): the result omits")
