"""Figures, tables and the corpus of a report, and accuracy on held-out objects."""

import csv
import json
from xml.etree import ElementTree

import numpy as np
import pytest

import gridcomm
from gridcomm import Channel
from gridcomm.analysis import CausalGraph, Link, Variable, messages_with_meanings, record
from gridcomm.analysis.explanation import OPTIONAL_STEPS
from gridcomm.analysis.protocol.generalisation import generalisation
from gridcomm.engine import configure
from gridcomm.teams import find_team
from tests.analysis import planted
from tests.analysis.recording.test_recording import SAMPLE
from tests.analysis.test_explain import run

pytestmark = pytest.mark.slow

HOSTILE = r"=1+1 $x_\input{a}$ & 100%"
GAME = {"values": 4, "channel": Channel(2, 4)}


def memoriser(spec, seat, rng):
    """The talker, except that it has no word for an object whose attributes add up to 0 or 4."""
    agent = find_team("talker")(spec, seat, rng)

    class Forgetful:
        def act(self, obs, first):
            new = obs[:, 2:4].sum(axis=1) % 4 == 0
            obs[new & (seat == 0), 2:4] = (0, 1)
            return agent.act(obs, first)

    return Forgetful()


@pytest.fixture(scope="module")
def found():
    def facts(recording, seat):
        return {HOSTILE: recording.frame(seat)["object.0"] * 4 + recording.frame(seat)["object.1"]}

    skip = ["influence", "pictures"]
    return gridcomm.explain(
        memoriser, "Referential-v0", episodes=80, facts=facts, skip=skip, **GAME
    )


@pytest.fixture(scope="module")
def folder(found, tmp_path_factory):
    page = found.save(tmp_path_factory.mktemp("report"), export=["svg", "csv", "tex", "jsonl"])
    return page.with_name("export")


def rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_team_that_memorises_fails_on_held_out_objects_and_the_talker_does_not(found):
    scores = found.to_dict()["generalisation"]
    assert [(s["split"], s["success"], s["silent_ceiling"]) for s in scores] == [
        ("train", 1, 1 / 12),
        ("held_out", 0, 1 / 4),
    ]
    assert "Accuracy is 100.0% on the training split, and 0.0% held out." in found.in_words()
    assert found.groups[0].move_change == found.groups[1].move_change  # only one seat listens
    assert "% of the listeners' moves" in found.in_words()[-2]
    talker = generalisation(find_team("talker"), found.recording.config, 40, 0)
    assert [each.score.success for each in talker] == [1, 1]


@pytest.mark.parametrize("trained", [{"split": "all"}, {"split": "held_out"}, {"held_out": 2}])
def test_objects_are_not_called_held_out_for_a_team_that_trained_on_another_split(trained):
    team = planted.team_of(None)
    team.config = configure("Referential-v0", **trained)
    with pytest.raises(gridcomm.analysis.NotApplicableError, match="training split"):
        generalisation(team, configure("Referential-v0"), 20, 0)


def test_each_line_of_the_corpus_is_a_message_that_was_heard_beside_its_object(found, folder):
    entries = lines(folder / "messages.jsonl")
    assert [(e["episode"], e["step"], e["sender"]) for e in entries] == [
        (episode, 0, "agent_0") for episode in range(80)
    ]
    assert all(
        e["message"] == [e["meaning"]["object.0"], e["meaning"]["object.1"]] for e in entries
    )
    corpus = lines(folder / "corpus.jsonl")
    assert corpus == found.recording.received[1::2, 1, 0].tolist()
    assert {type(symbol) for message in corpus for symbol in message} == {int}


def test_a_shut_gate_gives_no_line_and_an_unknown_fact_is_null():
    channel = Channel(1, None, gated=True, targeted=True)
    recording = record(
        "random", "Navigate-v0", episodes=5, max_steps=4, n_agents=3, channel=channel
    )
    entries = list(messages_with_meanings(recording))
    assert 0 < len(entries) == recording.spoke.sum() < recording.spoke.size
    assert all(each["receiver"] not in (None, each["sender"]) for each in entries)
    assert all(
        (each["meaning"]["goal_0.dx"] is None) == (not each["meaning"]["goal_0.seen"])
        for each in entries
    )


def test_the_tables_hold_the_summarys_numbers(found, folder):
    summary = found.to_dict()
    for row, split in zip(
        rows(folder / "generalisation.csv"), summary["generalisation"], strict=True
    ):
        interval = [float(row[f"accuracy_{end}"]) for end in ("low", "high")]
        assert interval == pytest.approx(split["success_ci"], abs=1e-6)
    changes = {
        row["target"]: float(row["move change"]) for row in rows(folder / "interventions.csv")
    }
    for each in summary["components"]:
        assert changes[each["name"]] == pytest.approx(each["swap"]["move_change"], abs=1e-6)
    assert not (folder / "influence.csv").exists()


def test_a_users_fact_stays_text(folder):
    assert rows(folder / "components.csv")[0]["most about"] in ("object.0", f"'{HOSTILE}")
    assert r"\input" not in (folder / "components.tex").read_text()
    texts = list(ElementTree.parse(folder / "information.svg").getroot().itertext())
    assert {HOSTILE, "agent_0.message[1]", "bits above the null"} <= set(texts)


def test_force_replaces_the_earlier_exports_and_leaves_a_users_files(found, tmp_path):
    found.save(tmp_path, export=["csv", "jsonl"])
    (tmp_path / "export" / "links.tex").write_text("mine")
    found.save(tmp_path, force=True, export="jsonl")
    names = sorted(path.name for path in (tmp_path / "export").iterdir())
    assert names == ["corpus.jsonl", "links.tex", "messages.jsonl"]


@pytest.mark.parametrize("name", ["corpus.jsonl", "messages.jsonl", "graph.pdf", "components.csv"])
def test_a_users_file_in_the_way_is_found_before_any_work(name, tmp_path):
    (path := tmp_path / "export" / name).parent.mkdir()
    path.write_text("[1, 2]\n")
    result = run(SAMPLE, "--out", tmp_path, "--force", "--export", path.suffix[1:])
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert f"{name} was not written by gridcomm" in result.stderr
    assert path.read_text() == "[1, 2]\n"


def test_the_graph_opens_on_a_few_links_that_the_placebo_lacks(page, tmp_path):
    found = gridcomm.explain(SAMPLE, skip=OPTIONAL_STEPS)
    said = [Variable(f"said_{i}", "agent_0", "message") for i in range(20)]
    reply, move = Variable("reply", "agent_1", "message"), Variable("move", "agent_1", "move")
    links = [
        Link(each, move if i > 14 else reply, 1, strength, 0.0, in_placebo=i % 2 == 0)
        for i, (each, strength) in enumerate(zip(said, np.linspace(0.9, 0.1, 20), strict=True))
    ]
    by_chance = Link(said[0], move, 2, 0.12, 0.0, in_placebo=True)  # stronger than said_19's
    found.graph = CausalGraph(
        [*said, reply, move], links, [*links[::2], by_chance], {}, {}, 3, 0.001, 100
    )
    page.goto(found.save(tmp_path, export=["pdf"]).as_uri())
    shown = page.locator("#graph svg:visible text").all_text_contents()
    assert [name for name in shown if name.startswith("said")] == [
        f"said_{i}" for i in (1, 3, 5, 7, 9, 11, 15, 17)
    ]
    assert page.locator("#graph .link.placebo").count() == 10
    assert (tmp_path / "export" / "graph.pdf").read_bytes().startswith(b"%PDF")


def test_every_output_says_that_the_team_is_unfinished_and_mixed(tmp_path):
    def early(spec, seat, rng):
        return find_team("talker")(spec, seat, rng)

    early.unfinished = "trained for 0 of 100 steps"
    found = gridcomm.explain(
        [early, "talker"],
        "Referential-v0",
        episodes=20,
        channel=Channel(2, 10),
        skip=OPTIONAL_STEPS,
    )
    found.save(tmp_path, export=["csv", "tex", "svg", "jsonl"])
    paths = [path for path in (tmp_path / "export").iterdir() if path.name != "corpus.jsonl"]
    assert {path.suffix for path in paths} == {".csv", ".tex", ".svg", ".jsonl"}
    for text in [str(found), found.to_html(), *(path.read_text() for path in paths)]:
        assert "unfinished" in text
        assert "mixes team 0" in text


def test_the_figure_of_conditions_leaves_out_a_tasks_further_references(tmp_path):
    skip = [step for step in OPTIONAL_STEPS if step != "evaluation"]
    found = gridcomm.explain(
        "random", "TrafficJunction-Easy-v0", episodes=20, max_steps=3, skip=skip
    )
    assert "never_brake" in found.evaluation.references
    found.save(tmp_path, export="svg")
    assert "silent script" in (tmp_path / "export" / "conditions.svg").read_text()


def test_force_keeps_an_export_that_was_edited(found, tmp_path):
    found.save(tmp_path, export="csv")
    edited = tmp_path / "export" / "components.csv"
    edited.write_text(mine := edited.read_text() + "my own row\n")
    with pytest.raises(ValueError, match=r"components\.csv .* was edited"):
        found.save(tmp_path, force=True, export="csv")
    found.save(tmp_path, force=True)
    assert edited.read_text() == mine
