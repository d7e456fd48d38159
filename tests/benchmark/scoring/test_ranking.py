"""How seeds and tasks add up to scores and ranks."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from gridcomm.benchmark.scoring.aggregation import over_seeds, over_tasks
from gridcomm.benchmark.scoring.results import Play
from gridcomm.benchmark.scoring.standings import ranked
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.play import play_episodes
from gridcomm.teams import find_team
from scripts import board_coverage
from tests.benchmark.helpers import EPISODES, SUITE, play_of, scoring, standing, submission

pytestmark = pytest.mark.slow

SCORES = st.floats(-2, 1.2)
TABLES = arrays(float, st.tuples(st.integers(1, 8), st.integers(1, 9)), elements=SCORES)
MARGIN = 0.05


def mean_of(scores, error=0.01):
    return over_tasks(scores, np.full(scores.shape, error), np.full(len(scores), MARGIN))


def entry_with(name, scores, **fields):
    entry = submission(name, tasks=list(scores) or None, **fields)
    return standing(entry, [scoring(entry, *item) for item in scores.items()])


def ranks(standings, track=None):
    return [(rank, each.submission.name) for rank, each in ranked(standings, track)]


def test_the_interquartile_mean_is_over_seeds_and_the_mean_over_tasks():
    entry = submission(seeds=range(4), tracks=["team"])
    scores = {
        "forced-10": [0.1, 0.2, 0.3, 1.0],
        "agents-3": [0.4, 0.5, 0.6, 1.0],
        "agents-4": [0.0, 0.7, 0.9, 1.0],
    }
    plays = [
        scoring(entry, task, score, seed=seed)
        for task, row in scores.items()
        for seed, score in enumerate(row)
    ]
    found = standing(entry, plays)
    assert found.task_score("forced-10").value == pytest.approx(0.25, abs=1e-3)
    assert found.track_score("team").value == pytest.approx((0.25 + 0.55 + 0.8) / 3, abs=1e-3)
    assert found.track_score(None).value == pytest.approx((0.25 + 0.55 + 0.8) / 29, abs=1e-4)
    assert found.track_score("scale") is None


@given(TABLES)
def test_it_agrees_with_a_plain_model(scores):
    means = [stats.trim_mean([max(score, 0) for score in row], 0.25) for row in scores]
    lowest, highest = (
        sum(mean for mean in means if mean > MARGIN + slack) / len(means) for slack in (1e-9, -1e-9)
    )
    found = mean_of(scores)
    assert lowest - 1e-9 <= found.value <= highest + 1e-9
    assert 0 <= found.low <= found.value <= found.high


@given(TABLES, st.data(), st.floats(0, 1))
def test_better_scores_never_lower_the_mean_however_noisy(scores, data, error):
    gains = data.draw(arrays(float, scores.shape, elements=st.floats(0, 2)))
    assert mean_of(scores + gains, error).value >= mean_of(scores).value


@given(st.dictionaries(st.sampled_from(SUITE.scored_tasks()), SCORES, max_size=3), st.data())
def test_a_task_that_rises_clear_of_silence_raises_every_score_that_holds_it(scores, data):
    task = data.draw(st.sampled_from(SUITE.scored_tasks()))
    higher = max(scores.get(task, 0), SUITE.noise_floor(task)) + 0.01
    before, after = entry_with("before", scores), entry_with("after", scores | {task: higher})
    holding = [name for name, track in SUITE.tracks.items() if task in track.tasks]
    for track in [None, *holding]:
        assert ranks([before, after], track) == [("1", "after"), ("2", "before")]


def test_one_good_task_ranks_above_the_silent_scripts_luck():
    lucky = entry_with("silent", dict.fromkeys(SUITE.scored_tasks("scale"), 0.008))
    talks = entry_with("talks", {"forced-10": 0.95})
    assert ranks([lucky, talks], "scale") == [("1", "talks"), ("2", "silent")]
    assert talks.track_score("scale").value == pytest.approx(0.95 / 8, abs=1e-4)
    assert lucky.track_score("scale").value == 0


def test_the_margin_is_the_silent_scripts_sampling_error():
    arena = TaskArena(SUITE.tasks["forced-6"].config().replace(channel=None))
    returns = play_episodes(find_team("silent"), arena, EPISODES, seed=5).returns
    fixed = SUITE.anchor("forced-6")
    assert SUITE.noise_floor("forced-6") == pytest.approx(
        2 * stats.sem(returns) / fixed.gap, rel=0.1
    )


def test_a_task_in_four_tracks_counts_once_overall():
    entries = [entry_with("four", {"forced-10": 0.5}), entry_with("one", {"forced-15": 0.6})]
    assert ranks(entries) == [("1", "one"), ("2", "four")]


@given(st.permutations(["a", "b", "c"]))
def test_equal_scores_share_a_rank_whatever_the_names(names):
    tied = [entry_with(name, {"forced-6": 0.5}) for name in names]
    entries = [entry_with("A", {"forced-6": 0.2}), *tied, entry_with("z", {"forced-6": 0.9})]
    assert ranks(entries) == [("1", "z"), *(("=2", name) for name in names), ("5", "A")]


def test_unplayed_failed_leaked_and_below_silence_all_count_as_zero():
    entry = submission(tracks=["team"])
    for rest, status, coverage in (
        ([], "unplayed", "1 of 3 played"),
        ([Play(task="agents-3", training_seed=0, error="exited")], "failed", "2 of 3 played"),
        ([scoring(entry, "agents-3", 1, wins_when_cut=EPISODES)], "leak", "2 of 3 played"),
        ([scoring(entry, "agents-3", -5)], "unused", "2 of 3 played"),
    ):
        found = standing(entry, [scoring(entry, "forced-10", 0.9), *rest])
        assert found.track_score("team").value == pytest.approx(0.3, abs=1e-3)
        assert (found.verdicts("agents-3"), found.coverage("team")) == (status, coverage)


def test_a_task_without_room_is_listed_but_not_scored():
    entry = submission(tracks=["paper"])
    plays = [scoring(entry, task, 0.5) for task in SUITE.scored_tasks("paper")]
    found = standing(entry, [play_of(entry, "paper-6-full", -2), *plays])
    assert (found.task_score("paper-6-full"), found.mean("paper-6-full", "returns")) == (None, -2)
    assert found.track_score("paper").value == pytest.approx(0.5, abs=1e-3)


def test_one_seed_has_the_interval_of_its_episodes():
    entry = submission(tracks=["spread"])
    returns = np.random.default_rng(0).normal(-8, 3, EPISODES)
    score = standing(entry, [play_of(entry, "spread-blind", returns)]).track_score("spread")
    width = 2 * 1.96 * 3 / EPISODES**0.5 / SUITE.anchor("spread-blind").gap
    assert score.high - score.low == pytest.approx(width, rel=0.1)


def test_several_seeds_have_the_interval_of_a_trimmed_mean():
    scores = np.random.default_rng(0).normal(0.5, 0.1, 12)
    found = over_seeds(scores, np.zeros(12))
    by_scipy = stats.mstats.trimmed_mean_ci(scores, (0.25, 0.25))
    assert found.high - found.low == pytest.approx(by_scipy[1] - by_scipy[0], rel=0.15)


@pytest.mark.parametrize(
    "case",
    [
        "wins half, on a track",
        "just within silence's error, on a track",
        "seeds vary, with three",
        "one team for all tasks",
    ],
)
def test_intervals_cover_the_true_score_of_simulated_entries(case):
    assert board_coverage.coverage(board_coverage.CASES[case], trials=300, seed=1) > 0.91
