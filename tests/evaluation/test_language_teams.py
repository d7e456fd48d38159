"""The text channel and language teams, through `evaluate` and `crossplay`."""

import json
import re
import threading

import numpy as np
import pytest
from click.testing import CliRunner

import gridcomm
from gridcomm.channel import Channel
from gridcomm.cli import main
from gridcomm.teams import ProviderError
from tests.evaluation.planted import Acting
from tests.language.planted import TEXT, counted, deaf, follower, parrot

REFERENTIAL = {"task": "Referential-v0", "channel": TEXT}
FORCED = {"task": "Forced-6x6-v0", "channel": TEXT}
parrots = gridcomm.language_team(parrot)


@pytest.mark.parametrize("stateless", [False, True])
def test_every_condition_carries_whole_bytes(stateless):
    heard = []

    def team(spec, seat, rng):
        def act(obs, first):
            received, messages = spec.layout.read(obs)
            heard.append(messages[received])
            dx, dy = (messages[:, 0] - 100 - obs[:, :2]).T
            move = np.select([dx < 0, dx > 0, dy < 0, dy > 0], [3, 4, 1, 2], 0)
            return spec.layout.pack(move * received[:, 0], 100 + obs[:, 2:4])

        return Acting(act)

    team.stateless = stateless
    report = gridcomm.evaluate(team, channel=Channel(2, "text"), episodes=40)
    assert (report.verdict, report.language) == ("certified", None)
    assert len(report.conditions) == 5
    assert {*np.concatenate(heard).flat} == {0, *range(100, 110)}  # `constant` is empty text


def test_the_ceiling_counts_eight_bits_a_byte():
    options = {"attributes": 3, "split": "all", "channel": Channel(1, "text")}
    report = gridcomm.evaluate("random", "Referential-v0", episodes=2, **options)
    assert report.channel_ceiling == 256 / 1000


def test_a_language_team_plays_few_episodes_and_its_calls_are_bounded_and_counted(capsys):
    model = counted(parrot)
    report = gridcomm.evaluate(gridcomm.language_team(model), **REFERENTIAL)
    assert (report.episodes, list(report.conditions)) == (30, ["normal", "cut", "shuffled"])
    # A sender and a receiver in each of 90 episodes, and a sender in each of 30 donors.
    assert report.to_dict()["language"]["calls"] == len(model.calls) == 210
    most = re.search(r"at most (\d+) model calls", capsys.readouterr().err)
    assert 2 * 210 <= int(most[1]) <= 2 * 240  # any reply may be asked for twice
    assert re.search(r"verdict: certified\..*0\.0% of .* unparsed", " ".join(str(report).split()))
    sizes = {name: len(group) for name, group in report.transcript.groups.items()}
    assert sizes == dict.fromkeys(report.conditions, 30)
    assert all(episode["success"] for episode in report.transcript.groups["normal"])


def test_a_run_past_the_limit_is_refused_before_any_call():
    model = counted(parrot)
    team = gridcomm.language_team(model)
    with pytest.raises(ValueError, match="past the limit of 10,000"):
        gridcomm.evaluate(team, episodes=1000, **REFERENTIAL)
    with pytest.raises(ValueError, match="past the limit of 10,000"):
        gridcomm.crossplay([team, team], episodes=1000, **REFERENTIAL)
    with pytest.raises(ValueError, match="past the limit of 50"):
        gridcomm.evaluate(team, max_calls=50, **REFERENTIAL)
    assert not model.calls
    tight = gridcomm.language_team(model, max_calls=5)
    assert gridcomm.evaluate(tight, episodes=2, max_calls=50, **REFERENTIAL).language["calls"]


def test_the_informed_control_tells_bad_talk_from_bad_play():
    def mumbler(messages):
        return follower(messages).replace("Go to", "Hmm")

    talk, play = (
        gridcomm.evaluate(gridcomm.language_team(model), episodes=10, informed=True, **FORCED)
        for model in (mumbler, deaf)
    )
    assert (talk.conditions["normal"].success, talk.references["informed"].success) == (0, 1)
    assert play.references["informed"].success == 0
    assert "informed reference" in str(talk)
    assert "informed" not in gridcomm.evaluate(parrots, episodes=2, **REFERENTIAL).references
    with pytest.raises(ValueError, match="informed is for language teams"):
        gridcomm.evaluate("talker", informed=True)


def test_all_conditions_wait_for_the_model_together():
    together = threading.Barrier(12, timeout=30)

    def model(messages):
        if "The object is" not in messages[-1]["content"]:  # a receiver
            together.wait()
        return parrot(messages)

    report = gridcomm.evaluate(gridcomm.language_team(model), episodes=4, **REFERENTIAL)
    assert report.conditions["normal"].success == 1


@pytest.mark.parametrize("call", [gridcomm.evaluate, gridcomm.crossplay])
def test_a_providers_error_stops_the_run(call):
    def model(messages):
        raise ConnectionError("the quota is spent")

    with pytest.raises(ProviderError, match="the quota is spent"):
        call([gridcomm.language_team(model), parrots], **REFERENTIAL)


def test_cross_play_counts_every_pairs_calls_and_reports_the_unparsed():
    lost = gridcomm.language_team(lambda messages: "")
    found = gridcomm.crossplay([parrots, lost], **REFERENTIAL)
    assert (found.episodes, found.matrix().round().tolist()) == (30, [[1, 0], [0, 0]])
    assert found.to_dict()["language"]["unparsed"] == 4 * 30
    assert "50.0% of the model's 240 turns were unparsed" in str(found)
    assert len(found.transcript.groups) == 4


@pytest.mark.parametrize("command", ["evaluate {0}", "crossplay {0} {0}"])
def test_the_commands_write_a_transcript(command, tmp_path):
    def run(team, *more):
        settings = "--task Referential-v0 --set channel.vocab=text --set channel.length=60"
        words = f"{command.format(team)} {settings} --episodes 2 --json".split()
        return CliRunner().invoke(main, [*words, "--transcript", tmp_path / "t.jsonl", *more])

    assert "is for language teams" in run("random").stderr
    assert "past the limit of 3" in run(f"{__name__}:parrots", "--max-calls", "3").stderr
    assert not list(tmp_path.iterdir())
    assert json.loads(run(f"{__name__}:parrots").stdout)["language"]["calls"]
    lines = (tmp_path / "t.jsonl").read_text().splitlines()
    assert len(lines) == 2 * (3 if command.startswith("evaluate") else 4)
