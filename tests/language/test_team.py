"""Planted models under the evaluator: verdicts, counts, concurrency and the cache."""

import functools
import itertools
import json
import threading
from collections import deque

import pytest
from click.testing import CliRunner

import gridcomm
from gridcomm import Channel, language_team
from gridcomm.cli import main
from gridcomm.language.fingerprint import fingerprint
from gridcomm.teams import ProviderError
from tests.language.planted import TEXT, counted, deaf, follower, parrot

pytestmark = pytest.mark.slow

SMALL = {"task": "Forced-6x6-v0", "max_steps": 8, "channel": TEXT}
NAMING = {"task": "Referential-v0", "channel": TEXT}


@pytest.mark.parametrize(("model", "verdict"), [(follower, "certified"), (deaf, "unused")])
def test_planted_models_get_their_verdicts(model, verdict):
    report = gridcomm.evaluate(language_team(model, connections=1), **SMALL)
    assert report.verdict == verdict
    assert report.language["unparsed"] == 0


def test_a_pair_that_shares_a_variable_is_a_leak():
    seen = deque(maxlen=90)  # the three conditions' objects, which come after the donors'

    def sender(messages):
        seen.append(parrot(messages))
        return "hello"

    def receiver(messages):
        seen.rotate(-1)
        return seen[-1]

    report = gridcomm.evaluate(language_team([sender, receiver], connections=1), **NAMING)
    assert report.conditions["cut"].success == 1
    assert report.verdict == "leak"


def test_an_unreadable_reply_is_asked_for_once_more_and_then_counted():
    options = {"task": "Forced-v0", "max_steps": 3, "episodes": 2, "conditions": ["normal"]}
    usage = gridcomm.evaluate(language_team(lambda messages: "???"), **options).language
    assert (usage["turns"], usage["calls"], usage["unparsed"]) == (12, 24, 12)

    def second_time(messages):
        return "Move: up\nMessage: " + "1 " * 9 if "not be read" in messages[-1]["content"] else "?"

    usage = gridcomm.evaluate(language_team(second_time), **options).language
    assert (usage["calls"], usage["unparsed"], usage["truncated"]) == (24, 0, 8)


@pytest.mark.parametrize(
    "task", ["SwitchRiddle-v0", "TrafficJunction-Easy-v0", "SpeakerListener-v0", "Referential-v0"]
)
def test_the_printed_bound_holds_for_the_worst_model(task, capsys):
    model, channel = counted(lambda messages: ""), Channel(9, "text", talk_rounds=1)
    gridcomm.evaluate(language_team(model), task, episodes=2, max_steps=3, channel=channel)
    most = int(capsys.readouterr().err.split("at most ")[1].split()[0].replace(",", ""))
    assert 0 < len(model.calls) <= most


def test_32_calls_are_under_way_at_once():
    barrier = threading.Barrier(32, timeout=60)

    def waiting(messages):
        barrier.wait()
        return parrot(messages)

    report = gridcomm.evaluate(language_team(waiting), episodes=32, **NAMING)
    assert report.conditions["normal"].success == 1


def test_each_seat_and_occupant_has_its_own_conversation():
    model = counted(lambda messages: "Move: gas\nMessage: hi")
    options = {"arrival_rate": 1, "n_agents": 2, "channel": TEXT, "conditions": ["normal"]}
    gridcomm.evaluate(language_team(model), "TrafficJunction-Easy-v0", episodes=2, **options)
    assert max(map(len, model.calls)) == 2 * 7  # a route has seven cells
    for messages in model.calls:
        steps = [each["content"].split(".")[0] for each in messages[1::2]]
        assert steps == [f"Your step {step + 1}" for step in range(len(steps))]


def test_the_prompt_can_be_replaced():
    model = counted(parrot)
    gridcomm.evaluate(language_team(model, prompt='{"be": {agent}}'), episodes=2, **NAMING)
    systems = {messages[0]["content"] for messages in model.calls}
    assert systems == {'{"be": agent_0}', '{"be": agent_1}'}
    model = counted(follower)
    gridcomm.evaluate(language_team(model, prompt=lambda all: all[-1:]), episodes=2, **SMALL)
    assert set(map(len, model.calls)) == {1}


def test_a_failed_run_resumes_and_pays_for_nothing_twice(tmp_path):
    paid, broken = [], [True]

    def model(messages):
        if broken[0] and len(paid) >= 50:
            raise ConnectionError("the line is down")
        paid.append(messages)
        return parrot(messages)

    with pytest.raises(ProviderError, match="ConnectionError: the line is down"):
        gridcomm.evaluate(language_team(model, tmp_path), **NAMING)
    before, broken[0] = len(paid), False
    resumed = gridcomm.evaluate(language_team(model, tmp_path), **NAMING)
    fresh = gridcomm.evaluate(language_team(parrot), **NAMING)
    assert (resumed.language["cached"], len(paid)) == (before, fresh.language["calls"])
    assert resumed.conditions == fresh.conditions
    next(tmp_path.glob("*/*.json")).write_text('{"text": ')
    assert gridcomm.evaluate(language_team(model, tmp_path), **NAMING).language["calls"] == 1


def test_no_sample_is_shared_and_no_changed_model_or_prompt_is_replayed(tmp_path):
    def saying(word):
        return lambda messages: f"{word} red circle"

    def cached(model, seed=0, **options):
        team = language_team(model, tmp_path, **options)
        return gridcomm.evaluate(team, episodes=10, seed=seed, **NAMING).language["cached"]

    assert cached(saying("a"), connections=1) == 0  # although many conversations are equal
    assert cached(saying("a")) > 0
    assert cached(saying("b")) == cached(saying("a"), prompt="Be brief.") == 0
    assert cached(saying("a"), seed=1) == 0


class Client:
    def __init__(self, size):
        self.size, self.calls = size, 0

    def __call__(self, messages):
        self.calls += 1
        return str(self.size)


def test_a_fingerprint_follows_the_model_and_not_its_counters():
    def chat(messages, temperature=0):
        return str(temperature)

    models = [Client(1), Client(2), chat, functools.partial(chat, temperature=1), counted(chat)]
    models += [counted(parrot), lambda messages: "a", lambda messages: "b"]
    models += [(lambda said: lambda messages: said[0])([word]) for word in "ab"]
    before = [json.dumps(fingerprint(model)) for model in models]
    assert all(one != other for one, other in itertools.combinations(before, 2))
    for model in models:
        model([{"content": ""}])
    assert [json.dumps(fingerprint(model)) for model in models] == before


def test_play_outside_the_evaluator_has_the_same_limit():
    model = counted(follower)
    with pytest.raises(ProviderError, match="80,000 model calls, past the limit of 10,000"):
        gridcomm.record(language_team(model), "Forced-v0")
    assert not model.calls


@pytest.mark.parametrize("channel", [TEXT, Channel(2, 10)], ids=str)
def test_explain_keeps_to_the_bound_that_it_prints(channel, capsys, tmp_path):
    model = counted(parrot)
    with pytest.raises(ProviderError, match="840 model calls"):
        gridcomm.explain(language_team(model), "Referential-v0", channel=channel, max_calls=839)
    assert not model.calls
    found = gridcomm.explain(
        language_team(model), "Referential-v0", channel=channel, skip="pictures"
    )
    assert capsys.readouterr().err == "This run makes at most 840 model calls.\n"
    assert len(model.calls) <= 840 / 2
    assert (found.evaluation.verdict, found.recording.episodes) == ("certified", 30)
    assert (found.said is None) == channel.is_text
    found.save(tmp_path)
    assert "What is the color" in (tmp_path / "transcript.html").read_text()


def test_a_models_text_stays_text_in_every_file(tmp_path):
    hostile = "=<script>alert(1)</script>\x1b[2J\ud800 red circle"
    found = gridcomm.explain(language_team(lambda messages: hostile), episodes=20, **NAMING)
    found.save(tmp_path, export=["csv", "jsonl"])
    for page in ("report.html", "transcript.html"):
        assert "&lt;script&gt;alert" in (text := (tmp_path / page).read_text())
        assert "<script>alert" not in text
    first = (tmp_path / "export" / "messages.jsonl").read_text().splitlines()[0]
    assert json.loads(first)["message"] == hostile.replace("\ud800", "?")


def test_a_transcript_ties_each_conversation_to_its_condition_and_outcome(tmp_path):
    report = gridcomm.evaluate(language_team(parrot), episodes=5, informed=True, **NAMING)
    report.transcript.save(tmp_path / "t.jsonl")
    episodes = [json.loads(line) for line in (tmp_path / "t.jsonl").read_text().splitlines()]
    assert [each["condition"] for each in episodes[::5]] == [
        "normal",
        "cut",
        "shuffled",
        "informed",
    ]
    for each in episodes[:15]:
        sender, receiver = (seat["calls"][0] for seat in each["seats"])
        heard = sender["action"]["message"] in receiver["prompt"][-1]["content"]
        assert heard == each["success"]
        assert heard == (each["condition"] == "normal") or each["condition"] == "shuffled"
    (tmp_path / "mine.html").write_text("<!doctype html>")
    with pytest.raises(ValueError, match="not written by gridcomm"):
        report.transcript.save(tmp_path / "mine.html")
    report.transcript.save(tmp_path / "t.jsonl")
    with (tmp_path / "t.jsonl").open("a") as file:
        file.write('{"my": "note"}\n')
    with pytest.raises(ValueError, match="was edited"):
        report.transcript.save(tmp_path / "t.jsonl")


team = language_team(follower)


def test_watch_shows_the_words_within_the_limit():
    command = f"watch {__file__}:team --task Forced-6x6-v0 --text --episodes 1".split()
    command += ["--set", "channel.vocab=text", "--set", "channel.length=40"]
    assert 'A0 -> A1 delivered: "Go to (' in CliRunner().invoke(main, command).stdout
    assert "48 model calls" in CliRunner().invoke(main, [*command, "--max-calls", "47"]).stderr
