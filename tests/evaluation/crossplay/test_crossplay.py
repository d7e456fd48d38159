"""Mixed teams and cross-play, on teams with planted dialects."""

import csv
import dataclasses
import json

import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import gridcomm
from gridcomm.cli import main
from gridcomm.engine import configure
from gridcomm.evaluation.crossplay import crossplay
from gridcomm.teams import SCRIPTED, find_team, lookup


def dialect(speaks, hears):
    """The talker, with the symbols that it says and those that it expects each shifted."""

    class Shifted:
        def __init__(self, spec, seat, rng):
            self.talker, self.layout = find_team("talker")(spec, seat, rng), spec.layout

        def act(self, obs, first):
            slot, vocab = self.layout.observation["message_0"], self.layout.channel.vocab
            heard = obs[:, slot].reshape(len(obs), -1, vocab)
            obs[:, slot] = np.roll(heard, -hears, axis=2).reshape(len(obs), -1)
            action = self.talker.act(obs, first).copy()
            action[:, 1:] = (action[:, 1:] + speaks) % vocab
            return action

    return Shifted


def seat_0_only(spec, seat, rng):
    return find_team("random" if seat else "talker")(spec, seat, rng)


@pytest.fixture(scope="module")
def result():
    return crossplay([dialect(0, 0), dialect(0, 0), dialect(3, 3)], episodes=100)


def test_only_teams_of_one_dialect_understand_each_other(result):
    assert ((result.matrix() > 0.9) == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]).all()
    assert result.matrix()[2, :2].max() < 0.1


def test_the_intervals_are_the_jackknifes_over_teams_with_the_error_of_episodes(result):
    matrix = np.random.default_rng(0).normal(size=(5, 5)) - 20
    scores = [
        [dataclasses.replace(result.scores[0][0], mean_return=x) for x in row] for row in matrix
    ]
    episodes = np.random.default_rng(1).normal(size=(2, 50))
    spread = configure("Spread-v0")  # it declares no range, so Student's t applies to episodes too
    changes = {"scores": scores, "config": spread, "by_episode": {"return": episodes}}
    found = dataclasses.replace(result, **changes).summary("return")

    def means(kept):
        own = np.mean([matrix[i, i] for i in kept])
        cross = np.mean([matrix[i, j] for i in kept for j in kept if i != j])
        return np.array([own, cross, own - cross])

    left_out = np.array([means({*range(5)} - {team}) for team in range(5)])
    margins = stats.t.ppf(0.975, 4) * np.sqrt(4 * left_out.var(axis=0))
    of_episodes = stats.t.ppf(0.975, 49) * stats.sem([*episodes, episodes[0] - episodes[1]], axis=1)
    margins = np.hypot(margins, of_episodes)
    for estimate, mean, margin in zip(found.values(), means(range(5)), margins, strict=True):
        assert estimate[:3] == pytest.approx((mean, mean - margin, mean + margin))
    assert result.summary()["cross_play"][1:3] == (0, 1)  # three teams say little


def test_equal_teams_are_named_and_keep_the_error_of_their_episodes():
    found = crossplay(["silent"] * 3, episodes=500)
    cell, summary = found.scores[0][0], found.summary()
    for part in ("self_play", "cross_play"):
        assert summary[part].low <= cell.success_ci[0] < cell.success_ci[1] <= summary[part].high
    assert summary["gap"].low < 0 < summary["gap"].high
    assert str(found).count("played exactly as silent did") == 2
    assert found.levels()["silent"] <= found.levels()["ceiling"]


def test_intervals_stay_in_each_measures_range():
    found = crossplay(["talker", "random", "silent"], "PredatorPrey-Easy-v0", episodes=20)
    for measure, (least, most) in {"steps": (1, 20), "return": (-1, 0), "success": (0, 1)}.items():
        own, cross, gap = found.summary(measure).values()
        assert least <= min(own.low, cross.low) < max(own.high, cross.high) <= most
        assert least - most <= gap.low < gap.high <= most - least


def test_every_output_names_an_unfinished_run(tmp_path):
    stopped = dialect(1, 1)
    stopped.unfinished = "trained for 5 of 100 steps"
    found = crossplay(["talker", stopped], episodes=10)
    assert found.to_dict()["unfinished"] == [None, stopped.unfinished]
    _, table, latex = (path.read_text() for path in found.save(tmp_path, "svg"))
    printed = "".join(line for line in latex.splitlines() if not line.startswith("%"))
    for text in (str(found), table, printed, found.figure().get_suptitle()):
        assert "team 1 is an unfinished run: trained for 5 of 100 steps" in text


def test_the_command_prints_rows_by_seat_0_and_writes_files(tmp_path):
    teams = [f"{__file__}:seat_0_only", "talker"]
    command = ["crossplay", *teams, "--episodes", "50", "--json", "--out", tmp_path]
    printed = json.loads(CliRunner().invoke(main, command).stdout)
    assert np.round(printed["success"]).tolist() == [[0, 1], [0, 1]]
    assert printed["cross_play"]["success"]["ci"] is None
    with (tmp_path / "crossplay.csv").open() as file:
        cells = {(row["seat_0"], row["other_seats"]): row for row in csv.DictReader(file)}
    assert float(cells[*teams]["return"]) == pytest.approx(printed["return"][0][1])
    assert (tmp_path / "crossplay.pdf").read_bytes().startswith(b"%PDF")
    (tmp_path / "crossplay.csv").write_text("mine")
    refused = CliRunner().invoke(main, command)
    assert "not written by gridcomm" in refused.stderr
    assert not refused.stdout


def test_a_task_without_success_is_judged_by_return():
    found = crossplay(["talker", "random"], "SpeakerListener-v0", episodes=20)
    assert (found.to_dict()["success"], found.measure) == (None, "return")
    assert f"{found.matrix()[0, 0]:.2f}" in str(found)


def test_predator_prey_is_judged_by_steps():
    found = crossplay(["talker", "random"], "PredatorPrey-Easy-v0", episodes=20)
    assert found.measure == "steps"
    assert found.levels()["oracle"] < found.matrix()[0, 0] < found.matrix()[1, 1] <= 20


def test_the_column_fills_every_other_seat():
    matrix = crossplay([seat_0_only, "talker"], episodes=30, n_agents=3, size=6).matrix()
    assert matrix.round().tolist() == [[0, 1], [0, 1]]


def test_evaluate_seats_a_list_in_order():
    def success(teams):
        return gridcomm.evaluate(teams, episodes=30).conditions["normal"].success

    assert success([seat_0_only, "talker"]) > 0.9 > 0.1 > success(["talker", seat_0_only])


def test_a_mixed_team_takes_its_task_and_its_greedy_policy_from_trained_members():
    team = find_team(["navigate-10-silent", "navigate-10-ldc"], greedy=True)
    assert team.config.channel == team.members[1].config.channel is not None
    assert all(member.deterministic for member in team.members)
    assert team.greedy() is team
    with pytest.raises(ValueError, match="only a trained team"):
        find_team(["talker", "silent"], greedy=True)


@pytest.mark.parametrize(
    ("call", "teams", "cause"),
    [
        (gridcomm.evaluate, ["talker"] * 3, "each of 2 seats, got 3"),
        (gridcomm.evaluate, [], "each of 2 seats, got 0"),
        (gridcomm.evaluate, [["talker"], "talker"], "a team is a factory"),
        (crossplay, "talker", "a list of teams"),
        (crossplay, ["talker"], "from 2 to 32"),
        (crossplay, ["forced-10-ldc", "navigate-10-ldc"], "navigate-10-ldc: .*trained on Navigate"),
    ],
)
def test_bad_lists_are_refused(call, teams, cause):
    with pytest.raises(ValueError, match=cause):
        call(teams, episodes=2)


def test_the_command_opens_each_team_once(monkeypatch):
    opened = []
    monkeypatch.setattr(lookup, "_by_name", lambda name, _: opened.append(name) or SCRIPTED[name])
    result = CliRunner().invoke(main, "crossplay talker random --episodes 2")
    assert (result.exit_code, opened) == (0, ["talker", "random"])
