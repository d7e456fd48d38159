import itertools
import json
import math
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridcomm.benchmark.scoring import runner, verification
from gridcomm.benchmark.scoring.results import Play, read_result, write_result
from gridcomm.benchmark.scoring.verification import allowed_gap, compare, verify
from gridcomm.benchmark.suites.suite import load_suite
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.play import EVALUATION_DOMAIN
from tests.benchmark.helpers import EPISODES, bench, planted, play_of, submission

pytestmark = pytest.mark.slow

ENTRY = submission()


@pytest.fixture(autouse=True)
def _seeded(monkeypatch):
    monkeypatch.setattr(verification.secrets, "randbits", lambda bits: 2**100)


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """An honest entry, with its result inside its folder."""
    folder = planted(tmp_path_factory.mktemp("honest") / "entry", ["noise-10", "agents-3"])
    runner.run(folder, folder / "result.json")
    return folder


@pytest.fixture
def honest(scored, tmp_path):
    return shutil.copytree(scored, tmp_path / "entry")


def test_from_new_to_the_board(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert bench("new", "mine", "--suite", 1).exit_code == 0
    toml = tmp_path / "mine" / "submission.toml"
    toml.write_text(toml.read_text().replace("# tasks =", 'tasks = ["bits-1", "spread-blind"] #'))
    assert "certified" in bench("run", "mine", "--out", "mine/result.json").stdout
    assert bench("board", "mine/result.json", "--out", "mine/board").exit_code == 0
    assert "is verified" in bench("verify", "mine", "mine/result.json").stdout
    assert "mine" in (tmp_path / "mine/board/index.html").read_text()


def test_changed_code_fails(honest):
    with (honest / "team.py").open("a") as file:
        file.write("raise SystemExit")
    failed = bench("verify", honest, honest / "result.json")
    assert failed.exit_code == 1
    assert "the code has changed since it was scored: 'team.py' was edited" in failed.stderr


def test_an_edit_of_one_episode_fails(honest):
    path = honest / "result.json"
    data = json.loads(path.read_text())
    data["plays"][0]["conditions"]["cut"]["steps"][0] += 1
    path.write_text(json.dumps(data, indent=2))
    assert verify(honest, path) == ["the result has been edited: it does not match its checksum"]
    assert "has been edited" in bench("run", honest, "--out", path).stderr


def test_forgeries_with_a_good_checksum_fail(honest):
    path = honest / "result.json"
    result = read_result(path)
    noisy, other = result.plays

    def forged(**changes):
        write_result(path, result.model_copy(update=changes).sealed())
        return "\n".join(verify(honest, path))

    assert "otherwise than submission.toml" in forged(submission=ENTRY)
    assert "not that of its episodes" in forged(plays=[noisy.model_copy(update={"score": 1.0})])
    better = noisy.model_copy(update={"conditions": other.conditions})
    reasons = forged(plays=[better.judged(ENTRY), other])
    assert "noise-10 (training seed 0): the mean return is 0.8" in reasons
    assert "agents-3" not in reasons


def test_a_team_that_memorised_the_public_episodes_fails(tmp_path):
    code = """
        import numpy as np
        GOALS = np.load("goals.npy")

        class Memoriser:
            def __init__(self, spec, seat):
                self.goals = GOALS[:, seat]

            def act(self, obs, first):
                dx, dy = (self.goals - obs[:, :2]).T
                return np.select([dx < 0, dx > 0, dy < 0, dy > 0], [3, 4, 1, 2])

        def team(spec, seat, rng):
            return Memoriser(spec, seat)
    """
    task, suite = "navigate-10", load_suite(1)
    folder = planted(tmp_path / "entry", [task], code, more='[options.all]\nchannel = "none"')
    arena = TaskArena(suite.tasks[task].config())
    arena.start(range(EPISODES), runner.world_seed(suite.seed, task, 0), EVALUATION_DOMAIN)
    np.save(folder / "goals.npy", arena.env.world.goals)
    (play,) = runner.run(folder, tmp_path / "result.json").plays
    assert play.score > 0.8
    assert "the mean return is 0.9" in verify(folder, tmp_path / "result.json")[0]


def test_a_team_that_talks_through_a_file_is_a_leak(tmp_path, monkeypatch):
    code = """
        import os, pathlib
        import numpy as np
        SHARED = pathlib.Path(os.environ["SHARED"])

        class Smuggler:
            def __init__(self, spec, seat):
                self.layout, self.seat = spec.layout, seat

            def act(self, obs, first):
                goal = obs[:, :2]
                if first.all():
                    np.save(SHARED / f"{1 - self.seat}.npy", obs[:, 2:4])
                else:
                    goal = np.load(SHARED / f"{self.seat}.npy")
                dx, dy = (goal - obs[:, :2]).T
                return self.layout.pack(np.select([dx < 0, dx > 0, dy < 0, dy > 0], [3, 4, 1, 2]))

        def team(spec, seat, rng):
            return Smuggler(spec, seat)
    """
    monkeypatch.setenv("SHARED", str(tmp_path))
    folder = planted(tmp_path / "entry", ["bits-1"], code)
    assert runner.run(folder, tmp_path / "result.json").plays[0].verdict == "leak"
    reasons = verify(folder, tmp_path / "result.json")
    assert len(reasons) == 4
    assert all("bits-1 (training seed 0): leak" in reason for reason in reasons)


def test_a_seat_gets_the_same_dice_and_nothing_else_from_any_world_seed(tmp_path):
    """So a team that lets one throw steer its whole batch is not failed for it."""
    code = """
        import team as template

        class Moody:
            def __init__(self, agent, rng):
                self.agent, self.lazy = agent, rng.random() < 0.5

            def act(self, obs, first):
                return self.agent.act(obs, first) * (not self.lazy)

        def team(spec, seat, rng):
            print(hash((rng.bit_generator.state["state"]["state"], len(repr(spec)))))
            return Moody(template.team(spec, seat, rng), rng)
    """
    folder = planted(tmp_path / "entry", ["bits-1", "bits-2", "bits-3"], code)
    public, fresh = [], []
    runner.run(folder, tmp_path / "result.json", log=public.append)
    assert verify(folder, tmp_path / "result.json", log=fresh.append) == []
    assert public == fresh
    assert len({line.partition("printed")[2] for line in public}) == 6


@given(
    st.lists(st.sampled_from([0, 0.01, 0.01, 1, 1, 3]), min_size=12, max_size=12),
    st.floats(0.01, 0.9),
)
def test_random_signs_pass_the_allowed_gap_no_more_often_than_promised(sizes, risk):
    every_signing = np.array(list(itertools.product([-1, 1], repeat=12))) * sizes
    passed = abs(every_signing.mean(axis=1)) > allowed_gap(np.array(sizes), risk)
    assert passed.mean() <= risk


def test_the_risks_add_up_to_less_than_one_in_a_thousand():
    risks = verification.SCORES_RISK, verification.OTHER_OUTCOMES_RISK, verification.LEAK_RISK
    assert math.fsum(risks) < 1e-3


@pytest.mark.parametrize(("claimed", "fresh"), [(0, 0), (0, 5), (5, 0), (1000, 995)])
def test_rare_failures_and_zero_variance_pass(claimed, fresh):
    def losing(count):
        return [play_of(ENTRY, "navigate-10", np.where(np.arange(EPISODES) < count, -2, 0.9))]

    assert compare(ENTRY, losing(claimed), losing(fresh)) == []


def test_with_zero_variance_any_gap_fails():
    claimed, fresh = ([play_of(ENTRY, "forced-6", value)] for value in (0.901, 0.9))
    assert "is 0.9010 in the result but 0.9000 on fresh" in compare(ENTRY, claimed, fresh)[0]


def test_a_small_gain_on_every_task_fails_though_no_task_shows_it():
    rng = np.random.default_rng(0)
    tasks = load_suite(1).tracks["faults"].tasks

    def plays(success):
        returns = np.where(rng.random((len(tasks), EPISODES)) < success, 0.9, -0.2)
        return [play_of(ENTRY, *pair) for pair in zip(tasks, returns, strict=True)]

    assert compare(ENTRY, plays(0.5), plays(0.5)) == []
    reasons = compare(ENTRY, plays(0.55), plays(0.5))
    assert any(reason.startswith("the faults track") for reason in reasons)
    assert not any("training seed" in reason for reason in reasons)


def test_a_silent_team_at_the_ceiling_is_no_leak_but_one_above_it_is():
    def verdict_on(wins):  # the ceiling is 206 of 1,000, with a standard error of 13
        plays = [play_of(ENTRY, "forced-10", 0.9, wins_when_cut=wins)]
        return "".join(compare(ENTRY, plays, plays))

    assert verdict_on(245) == ""
    assert "leak" in verdict_on(300)


def test_a_team_without_a_channel_is_held_to_the_ceiling():
    mute = submission(options={"all": {"channel": "none"}})
    plays = [play_of(mute, "forced-10", 0.9)]
    assert plays[0].verdict == "leak"
    assert "leak: with no channel" in compare(mute, plays, plays)[0]


def test_a_task_that_fails_when_rerun_fails():
    crashed = Play(task="forced-6", training_seed=0, error="agent_0 exited")
    assert compare(ENTRY, [play_of(ENTRY, "forced-6", 0.9)], [crashed]) == [
        "forced-6 (training seed 0) failed when rerun: agent_0 exited"
    ]
