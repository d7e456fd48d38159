"""What the second suite adds: classes of channel, budgets, divisions and other measures."""

import json

import numpy as np
import pytest

from gridcomm.benchmark.entries.submission import new_submission, read_submission
from gridcomm.benchmark.scoring.results import Outcomes, Play, read_result, write_result
from gridcomm.benchmark.scoring.standings import ranked
from gridcomm.benchmark.scoring.verification import compare
from gridcomm.benchmark.suites.suite import load_anchors, load_suite
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.episodes import Episodes
from gridcomm.evaluation.oracle import play_oracle
from gridcomm.evaluation.play import play_episodes
from gridcomm.tasks.traffic_junction.kernels import BRAKE
from gridcomm.teams import find_team
from tests.benchmark.helpers import bench, result_of, saved, scoring, standing, submission

pytestmark = pytest.mark.slow

SUITE = load_suite(2)


def entry(name="made up", division="general", training=(), **fields):
    training = {"division": division, **dict(training)}
    return submission(name, suite=2, tracks=list(SUITE.tracks), training=training, **fields)


def won(of, task, wins, delivered=None):
    """A play that wins these many episodes with messages, and none without."""
    count, conditions = of.episodes(task), {}
    for name in ("normal", "cut", "shuffled"):
        success = np.arange(count) < wins * (name == "normal")
        metrics = {"delivered": np.full(count, delivered or 0)}
        played = Episodes(success, success - 1.0, np.full(count, 6), metrics)
        conditions[name] = Outcomes.of(played, SUITE.tasks[task].metric)
    return Play(task=task, training_seed=0, conditions=conditions).judged(of)


def test_every_task_has_one_track_a_budget_and_room():
    in_tracks = [task for track in SUITE.tracks.values() for task in track.tasks]
    assert in_tracks == list(SUITE.tasks) == list(load_anchors(2).tasks) == SUITE.scored_tasks()
    assert all(task.budget for task in SUITE.tasks.values())
    assert max(map(SUITE.noise_floor, SUITE.tasks)) < 0.15


@pytest.mark.parametrize("task", ["traffic-easy", "prey-medium", "switch-3", "final-2"])
def test_the_stored_anchors_come_out_on_other_episodes(task):
    listed, anchor = SUITE.tasks[task], SUITE.anchor(task)
    arena = TaskArena(listed.config().replace(channel=None))
    silent = [play_episodes(find_team(team), arena, 500, seed=99) for team in listed.silent]
    best = max(map(listed.values, silent), key=np.mean)
    assert best.mean() == pytest.approx(anchor.silent, abs=4.5 * best.std() / 500**0.5)
    if listed.top == "ceiling":
        assert anchor.oracle == pytest.approx(2**2 / (4**2 - 3), abs=1e-5)
    else:
        top = listed.values(play_oracle(arena, 500, seed=99))
        assert top.mean() == pytest.approx(anchor.oracle, abs=4.5 * top.std() / 500**0.5)


def test_a_team_that_parks_without_a_collision_scores_below_silence():
    arena = TaskArena(SUITE.tasks["traffic-easy"].config().replace(channel=None))

    class Parker:
        """It sees every car, and queues them up before the end of their roads."""

        def __init__(self, spec, seat, rng):
            self.layout, self.seat = spec.layout, seat
            self.oracle = arena.config.task.hook("oracle")(arena.env, seat)

        def act(self, obs, first):
            full = arena.env.world.active.all(axis=1)
            return np.where(full, BRAKE, self.oracle.act(obs, first))

    played = play_episodes(Parker, arena, 300, seed=0)
    stopped = played[played.metrics["delivered"] == 0]
    assert stopped.success.mean() > 0.9
    assert stopped.returns.mean() > -2  # never braking returns -4.7, and the oracle -0.4
    assert SUITE.scores("traffic-easy", stopped).mean() < 0


def test_traffic_is_scored_stored_and_verified_by_its_safe_deliveries(tmp_path):
    mine, anchor = entry(), SUITE.anchor("traffic-easy")
    play = won(mine, "traffic-easy", wins=500, delivered=6)
    assert play.score == pytest.approx((3 - anchor.silent) / anchor.gap)
    write_result(tmp_path / "result.json", result_of(mine, [play]))
    stored = read_result(tmp_path / "result.json")
    assert (stored.plays, stored.edited()) == ([play], False)
    reasons = compare(mine, [won(mine, "traffic-easy", 500, delivered=7)], [play])
    assert "the mean success × delivered is 3.5000 in the result but 3.0000" in reasons[0]

    data = json.loads((tmp_path / "result.json").read_text())
    del data["plays"][0]["conditions"]["cut"]["metrics"]
    (tmp_path / "result.json").write_text(json.dumps(data))
    with pytest.raises(ValueError, match="metrics must hold"):
        read_result(tmp_path / "result.json")


def test_an_interval_stays_below_the_ceiling_and_allows_for_unseen_losses():
    mine = entry(seeds=[0, 1, 2])
    plays = [
        won(mine, "final-2", wins).model_copy(update={"training_seed": seed})
        for seed, wins in enumerate([300, 600, 610])
    ]
    found = standing(mine, plays)
    assert found.task_score("final-2").high == 1
    assert found.task_score("final-2").low >= -SUITE.anchor("final-2").silent / 0.24
    assert found.track_score("bits").high <= 0.5
    # The Clopper–Pearson bound after 1,000 wins is 0.9963, and no return is above 1.
    perfect = standing(entry(), [scoring(entry(), "referential", 1)]).task_score("referential")
    assert perfect[:3] == pytest.approx((1, 0.996, 1), abs=5e-4)


def test_beating_the_channels_ceiling_is_a_leak():
    mine = entry()
    honest, leaking = (won(mine, "final-2", wins) for wins in (600, 900))  # the ceiling is 615
    assert (honest.verdict, leaking.verdict) == ("certified", "leak")
    assert standing(mine, [leaking]).track_score("bits").value == 0
    assert compare(mine, [honest], [honest]) == []
    assert "above the channel's ceiling of 30.8%" in compare(mine, [leaking], [leaking])[0]


@pytest.mark.parametrize(
    ("task", "channel", "admitted"),
    [
        ("traffic-hard", {"length": 32, "vocab": "none", "gated": True, "talk_rounds": 1}, True),
        ("prey-hard", {"length": 8, "vocab": 8}, True),
        ("prey-hard", {"length": 33, "vocab": "none"}, False),
        ("prey-hard", {"length": 8, "vocab": 65}, False),
        ("prey-hard", {"talk_rounds": 2}, False),
        ("prey-hard", {"targeted": True}, False),
        ("forced-10", {"length": 8, "gated": True}, True),
        ("forced-10", {"vocab": "none"}, False),
        ("noise-30", {"length": 8, "vocab": 8}, False),
        ("final-2", {"length": 2}, False),
        ("final-2", "none", True),
    ],
)
def test_an_entry_chooses_its_channel_within_the_class(task, channel, admitted):
    options = {task: {"channel": channel}}
    if admitted:
        assert entry(options=options).config(task).channel != SUITE.tasks[task].config().channel
    else:
        with pytest.raises(ValueError, match=f"{task} is played with"):
            entry(options=options)


def test_budgets_are_upper_limits_for_each_task():
    tasks = ["referential", "forced-10"]
    with pytest.raises(ValueError, match="referential has a budget of 1,000,000"):
        entry(tasks=tasks, training={"steps": 3_000_000})
    mine = entry(tasks=tasks, training={"steps": 3_000_000, "task_steps": {"referential": 7}})
    assert list(map(mine.training.steps_on, tasks)) == [7, 3_000_000]


def test_a_tasks_steps_may_be_written_as_1e6_but_not_as_a_fraction():
    training = entry(
        tasks=["lossy"], training={"steps": 3e6, "task_steps": {"lossy": 1e6}}
    ).training
    assert repr(training.steps_on("lossy")) == "1000000"
    with pytest.raises(ValueError, match=r"task_steps\.lossy"):
        entry(tasks=["lossy"], training={"steps": 3e6, "task_steps": {"lossy": 1.5}})


def test_suite_1_has_no_divisions():
    with pytest.raises(ValueError, match='must be "general" or "task-specific", got None'):
        entry(division=None)
    with pytest.raises(ValueError, match="need suite = 2"):
        submission(training={"division": "general"})


def test_each_division_is_ranked_apart():
    made = [("shaped", "task-specific", 0.9), ("weak", "general", 0.2), ("good", "general", 0.5)]
    entries = {score: entry(name, division) for name, division, score in made}
    standings = [standing(e, [scoring(e, "forced-10", score)]) for score, e in entries.items()]
    found = [(rank, each.submission.name) for rank, each in ranked(standings, "starter")]
    assert found == [("1", "good"), ("2", "weak"), ("1", "shaped")]


def test_the_sample_submission_fits_the_suite(tmp_path):
    new_submission(tmp_path / "mine", 2)
    assert "forced-10" in read_submission(tmp_path / "mine").entered()
    assert "no version 4" in bench("new", tmp_path / "other", "--suite", 4).stderr


def test_results_of_two_suites_do_not_share_a_board(tmp_path):
    old, new = saved(tmp_path / "a.json", submission(), {}), saved(tmp_path / "b", entry("b"), {})
    assert "do not compare" in bench("board", old, new, "--out", tmp_path).stderr


def test_the_board_shows_an_entry_among_the_references(page, tmp_path):
    result = saved(tmp_path / "mine.json", entry("Random"), {"forced-10": 0.5})
    shaped = saved(tmp_path / "shaped.json", entry("Aided", "task-specific"), {})
    assert bench("board", result, shaped, "--out", tmp_path).exit_code == 0
    page.goto((tmp_path / "index.html").as_uri())
    assert page.locator("#tracks .yours th").all_inner_texts() == ["Random", "Aided"]
    page.locator("#tracks").get_by_role("button", name="entry").click()
    general, by_hand = page.locator("#tracks tbody").all_inner_texts()
    assert general.startswith("General aids")
    assert "Random (reference)" in general
    assert "Aided" in by_hand
