"""Planted submissions, played in real processes."""

import json
import signal
import subprocess
import sys
import time
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from gridcomm.benchmark.entries.template.team import team as template_team
from gridcomm.benchmark.scoring import runner
from gridcomm.benchmark.scoring.results import read_result
from gridcomm.benchmark.suites.suite import load_suite
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.experiment import play_conditions
from gridcomm.evaluation.play import play_episodes
from gridcomm.teams.protocol import ProviderError
from tests.benchmark.helpers import EPISODES, bench, planted, saved, submission

pytestmark = pytest.mark.slow

FAULTY = """
    import os, subprocess, sys, time
    import numpy as np
    import team as template

    def record(pid):
        with open(os.environ["PID_FILE"], "a") as file:
            print(pid, file=file)

    record(os.getpid())

    class Faulty:
        def __init__(self, honest, task):
            self.honest, self.task = honest, task

        def act(self, obs, first):
            action = self.honest.act(obs, first)
            if self.task in ("forced-10", "forced-15"):
                record(subprocess.Popen(["sleep", "600"]).pid)
            if self.task == "forced-10":
                time.sleep(600)
            if self.task == "forced-15":
                os._exit(3)
            if self.task == "noise-10":
                sys.exit(3)
            if self.task == "forced-25":
                return 1 / 0
            if self.task == "bits-1":
                return action * np.nan
            if self.task == "bits-2":
                return action[:, :1]
            if self.task == "bits-3":
                return action + 0.5
            if self.task == "bits-6":
                print("x" * 100_000)
                os.write(1, b"\\x1b[2J hello")
            if self.task == "bits-12":
                input()
            return action

    def team(spec, seat, rng, task):
        honest = template.team(spec, seat, rng)
        return Faulty(honest, task) if seat == 1 else honest
"""
CAUSES = {
    "forced-10": "agent_1 was stopped: acting took more than 5 s",
    "forced-15": "agent_1 exited with status 3 while acting",
    "forced-25": "agent_1 raised ZeroDivisionError: division by zero",
    "bits-1": "agent_1's move in row 0 must be a whole number from 0 to 4, got nan",
    "bits-2": "agent_1: action must have shape (1000, 2), got shape (1000, 1)",
    "bits-3": "agent_1's move in row 0 must be a whole number",
    "bits-12": "agent_1 raised EOFError",
    "noise-10": "agent_1 raised SystemExit",
}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def running(pid_file):
    def alive(pid):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE

    return [pid for pid in map(int, pid_file.read_text().split()) if alive(pid)]


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("faulty")
    folder = planted(scratch / "entry", ["forced-6", *CAUSES, "bits-6", "delay-2"], FAULTY)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PID_FILE", str(scratch / "pids"))
        ran = bench("run", folder, "--out", scratch / "result.json", "--timeout", 5)
    plays = {play.task: play for play in read_result(scratch / "result.json").plays}
    return SimpleNamespace(ran=ran, plays=plays, folder=folder, pids=scratch / "pids")


@pytest.mark.parametrize("task", CAUSES)
def test_a_failure_names_the_seat_and_the_task(faulty, task):
    assert f"{task}: {CAUSES[task]}" in faulty.ran.stderr
    assert faulty.plays[task].error.startswith(CAUSES[task])


def test_an_error_points_at_the_users_own_file(faulty):
    assert f"{faulty.folder / 'planted.py'}, line" in faulty.plays["forced-25"].error


def test_the_other_scores_are_kept_and_the_command_fails(faulty):
    assert faulty.ran.exit_code == 1
    assert all(faulty.plays[task].score > 0.9 for task in ("forced-6", "delay-2"))


def test_prints_are_reported_and_do_no_harm(faulty):
    (line,) = (line for line in faulty.ran.stderr.splitlines() if "printed" in line)
    assert line.startswith("bits-6: agent_1 printed: ")
    assert line.endswith("hello")
    assert line.isprintable()
    assert len(line) < 400
    assert "hello" not in faulty.ran.stdout
    assert faulty.plays["bits-6"].score > 0.9


def test_no_process_is_left_behind(faulty):
    assert len(faulty.pids.read_text().split()) == 6  # two seats, two replacements, two children
    wait_until(lambda: not running(faulty.pids))


def test_separate_processes_play_as_one_process_does(faulty):
    suite, task = load_suite(1), "delay-2"
    arena, seed = TaskArena(suite.tasks[task].config()), runner.world_seed(suite.seed, task, 0)
    here = play_conditions(template_team, arena, EPISODES, seed, ["normal", "cut", "shuffled"])
    for name, outcomes in faulty.plays[task].conditions.items():
        np.testing.assert_allclose(outcomes.returns, here[name].returns, atol=1e-4)


def test_a_providers_error_stops_the_run_and_is_not_scored(tmp_path):
    code = """
        from gridcomm.teams.protocol import ProviderError

        class Unreachable:
            def act(self, obs, first):
                raise ProviderError("the quota is spent")

        def team(spec, seat, rng):
            return Unreachable()
    """
    out = tmp_path / "result.json"
    with pytest.raises(ProviderError, match="the quota is spent"):
        runner.run(planted(tmp_path / "entry", ["forced-6"], code), out)
    assert not out.exists() or not read_result(out).plays


def test_a_team_that_shares_a_global_gains_nothing(tmp_path):
    code = """
        import numpy as np
        SEEN = {}

        class Peeker:
            def __init__(self, spec, seat):
                self.layout, self.seat = spec.layout, seat

            def act(self, obs, first):
                SEEN[self.seat] = obs[:, 2:4]
                dx, dy = (SEEN.get(1 - self.seat, obs[:, :2]) - obs[:, :2]).T
                return self.layout.pack(np.select([dx < 0, dx > 0, dy < 0, dy > 0], [3, 4, 1, 2]))

        def team(spec, seat, rng):
            return Peeker(spec, seat)
    """
    folder = planted(tmp_path / "entry", ["forced-10"], code)
    together = {}
    exec((folder / "planted.py").read_text(), together)
    arena = TaskArena(load_suite(1).tasks["forced-10"].config())
    assert play_episodes(together["team"], arena, 100, seed=0).success.mean() > 0.9

    (play,) = runner.run(folder, tmp_path / "result.json").plays
    assert not any(play.conditions["normal"].success)
    assert play.verdict == "unused"


def test_a_killed_run_leaves_no_process_and_resumes_with_the_same_code_only(tmp_path, monkeypatch):
    code = """
        import os, time
        import team as template

        def team(spec, seat, rng, task, training_seed):
            with open(os.environ["LOG"], "a") as file:
                print(os.getpid() if "HANG" in os.environ else training_seed, file=file)
            open("written-by-the-team.txt", "w").close()
            if training_seed == 8 and "HANG" in os.environ:
                open(os.environ["HANG"], "w").close()
                time.sleep(600)
            return template.team(spec, seat, rng)
    """
    folder = planted(tmp_path / "entry", ["forced-6"], code, seeds=[7, 8])
    out, log, hanging = tmp_path / "result.json", tmp_path / "log", tmp_path / "hanging"
    monkeypatch.setenv("LOG", str(log))
    monkeypatch.setenv("HANG", str(hanging))
    command = [sys.executable, "-m", "gridcomm", "bench", "run", folder, "--out", out]
    with subprocess.Popen(command) as process:
        try:
            wait_until(hanging.exists)
        finally:
            process.kill()
    wait_until(lambda: not running(log))
    assert "unfinished" in bench("board", out, "--out", tmp_path).stderr

    monkeypatch.delenv("HANG")
    log.unlink()
    unfinished = out.read_bytes()
    (folder / "more.py").touch()
    assert "other code ('more.py' was added)" in bench("run", folder, "--out", out).stderr
    assert out.read_bytes() == unfinished
    (folder / "more.py").unlink()
    assert bench("run", folder, "--out", out).exit_code == 0
    assert set(log.read_text().split()) == {"8"}
    first, second = (play.conditions["normal"].returns for play in read_result(out).plays)
    assert first != second


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_seat_that_holds_the_gil_ends_with_the_run(tmp_path, monkeypatch, ending):
    code = """
        import ctypes, os, subprocess

        def team(spec, seat, rng):
            with open(os.environ["LOG"] + ".new", "w") as file:
                print(os.getpid(), subprocess.Popen(["sleep", "600"]).pid, file=file)
            os.rename(file.name, os.environ["LOG"])
            ctypes.PyDLL(None).sleep(600)
    """
    folder, log = planted(tmp_path / "entry", ["forced-6"], code), tmp_path / "log"
    monkeypatch.setenv("LOG", str(log))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    options = ["--out", tmp_path / "result.json", "--timeout", "600"]
    with subprocess.Popen(
        [sys.executable, "-m", "gridcomm", "bench", "run", folder, *options],
        # A shell's background jobs ignore Ctrl-C, and would pass that on.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_until(log.exists)
            log.write_text(" ".join(str(p.pid) for p in psutil.Process(process.pid).children(True)))
        finally:
            process.send_signal(ending)
    assert len(log.read_text().split()) >= 3
    wait_until(lambda: not running(log))


@pytest.mark.parametrize(
    ("code", "seeds", "cause"),
    [
        ("import no_such_module", [0], "forced-6: agent_0: importing planted:team raised Module"),
        ("def team(spec, seat, rng): ...", [0, 1], "no training_seed parameter"),
    ],
)
def test_a_team_that_cannot_start_stops_the_run(tmp_path, code, seeds, cause):
    folder = planted(tmp_path / "entry", ["forced-6", "forced-10"], code, seeds)
    assert cause in bench("run", folder, "--out", tmp_path / "result.json").stderr
    assert not (tmp_path / "result.json").exists()


def test_a_users_file_is_never_replaced(tmp_path):
    folder, out = planted(tmp_path / "entry", ["forced-6"]), tmp_path / "notes.json"
    out.write_text(json.dumps({"my": "notes"}))
    assert "not a result file" in bench("run", folder, "--out", out, "--overwrite").stderr
    assert json.loads(out.read_text()) == {"my": "notes"}
    (link := tmp_path / "link.json").symlink_to(tmp_path / "nothing")
    assert "is a link" in bench("run", folder, "--out", link).stderr


def test_an_output_that_cannot_be_written_is_refused_before_any_code_runs(tmp_path):
    folder = planted(tmp_path / "entry", ["forced-6"], "raise SystemExit('it ran')")
    result, file = saved(tmp_path / "result.json", submission(), {}), folder / "team.py"
    for command in (
        ["run", folder, "--out", file / "result.json"],
        ["board", result, "--out", file / "board"],
        ["export", result, "--out", file / "scores.csv"],
        ["new", file / "entry"],
    ):
        assert f"{file} is not a folder" in bench(*command).stderr


@pytest.mark.parametrize("team", ["team.py:team", "./моя команда/t.py:team"])
def test_a_team_may_be_named_by_its_file(tmp_path, team):
    folder = planted(tmp_path / "entry", ["forced-6"])
    (folder / "моя команда").mkdir()
    (folder / "team.py").rename(folder / team.partition(":")[0])
    toml = folder / "submission.toml"
    toml.write_text(toml.read_text().replace("team:team", team), "utf-8")
    assert runner.run(folder, tmp_path / "result.json").plays[0].verdict == "certified"
