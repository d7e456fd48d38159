"""The quick part of the calibration suite. `python -m scripts.calibration` runs all of it."""

import pytest
from scipy import stats

from gridcomm.common import files
from gridcomm.evaluation.play import play_episodes
from scripts.calibration import RESULT, trials
from scripts.calibration.outcomes import OUTCOMES
from scripts.calibration.returns import SIMULATED
from scripts.calibration.teams import PLANTED

pytestmark = pytest.mark.slow

TRIALS = 200


def within(rate, count, of=TRIALS):
    """Whether `count` errors are no more than `rate` allows, within sampling error."""
    return stats.binomtest(count, of, rate, alternative="greater").pvalue > 0.001


@pytest.mark.parametrize("name", PLANTED)
def test_planted_teams_get_no_false_verdict(name):
    assert within(0.001, trials.false_verdicts_of_team(PLANTED[name], TRIALS))


@pytest.mark.parametrize("name", ["explores less with each call", "remembers episodes"])
def test_those_teams_do_fool_conditions_played_in_turn_on_the_same_episodes(name):
    def in_turn(team, arena, episodes, seed, conditions):
        order = ("cut", "shuffled", "normal")
        return {each: play_episodes(team, arena, episodes, seed, each) for each in order}

    assert trials.false_verdicts_of_team(PLANTED[name], 20, in_turn) > 10


@pytest.mark.parametrize("name", SIMULATED)
def test_simulated_returns_get_no_false_verdict_and_their_bounds_hold(name):
    assert within(0.001, trials.false_verdicts_of_returns(SIMULATED[name], TRIALS))
    misses = trials.misses(SIMULATED[name], TRIALS)
    assert within(0.05, misses["interval"])
    assert within(0.001, max(misses["low"], misses["high"]))


@pytest.mark.parametrize("name", OUTCOMES)
def test_a_second_measure_adds_no_false_verdicts(name):
    assert within(0.001, trials.false_verdicts_of_outcomes(OUTCOMES[name], TRIALS))


def test_rare_losses_do_fool_students_t():
    misses = trials.misses(SIMULATED["small gains, and a large loss in 1 of 100"], TRIALS, None)
    assert misses["low"] > TRIALS / 4


def test_the_stored_figures_cover_every_case_and_meet_the_stated_levels():
    stored = files.read_json(RESULT)
    kinds = {"teams": PLANTED, "outcomes": OUTCOMES, "returns": SIMULATED}
    assert stored["trials"] >= 10_000
    for kind, cases in kinds.items():
        assert list(stored[kind]) == list(cases)
        for case in stored[kind].values():
            assert within(0.001, case["false_verdicts"], stored["trials"])
