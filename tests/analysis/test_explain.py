"""The whole of `explain`: its summary, its page in a browser, and its command."""

import json
import sys

import pytest
from click.testing import CliRunner

import gridcomm
from gridcomm import Channel
from gridcomm.cli import main
from tests.analysis import planted
from tests.analysis.attribution.test_attribution import linear, team_with
from tests.analysis.recording.test_recording import SAMPLE

pytestmark = pytest.mark.slow

MARKUP = '</title></script><img src=x onerror="document.title=1">{{ 7*7 }}'
ATTRIBUTABLE = {"episodes": 40, "max_steps": 6, "size": 6, "channel": Channel(2, 2)}


def flags(summary):
    return [(c["sender"], c["index"], c["informative"], c["heeded"]) for c in summary["components"]]


def run(*arguments):
    return CliRunner().invoke(main, ["explain", *map(str, arguments)])


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    def facts(recording, seat):
        return {f"{MARKUP}.{axis}": recording.sent[:, seat, 0, i] for i, axis in enumerate("xy")}

    team = planted.reader(lambda agent, rows: agent.rng.random(rows))
    found = gridcomm.explain(team, episodes=100, name=MARKUP, facts=facts, **planted.SMALL)
    return found.save(tmp_path_factory.mktemp("report"))


def test_the_summary_of_a_planted_team(report):
    summary = json.loads(report.with_name("summary.json").read_text())
    assert flags(summary) == [
        ("agent_0", 0, True, True),
        ("agent_0", 1, True, False),
        ("agent_1", 0, True, True),
        ("agent_1", 1, True, False),
    ]
    assert summary["verdict"].startswith(summary["headline"])
    assert summary["components"][1]["about"][0] == "teammate_goal.y"
    assert list(summary["skipped"]) == ["Integrated Gradients"]
    assert gridcomm.Recording.load(report.with_name("recording.npz")).episodes == 100


def test_a_team_that_sends_noise_is_neither():
    found = gridcomm.explain(planted.babbler, episodes=60, max_steps=4, **planted.SMALL)
    assert {flag[2:] for flag in flags(found.to_dict())} == {(False, False)}
    assert found.headline == "No meaning was found in the messages, and no listener acts on them."


def test_the_page_opens_offline_with_the_verdict_first(page, report):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(report.as_uri())
    assert [url for url in asked if not url.startswith("data:")] == [report.as_uri()]
    assert page.inner_text("main").startswith("The messages carry information. Changing them")
    assert page.locator("#groups tbody tr").first.inner_text().startswith("all messages\tyes")
    assert "edit, hamming" in page.inner_text("#compositionality")
    rows = page.locator("#verdict tbody tr").all_inner_texts()
    assert rows[1].split()[:3] == ["agent_0.message[1]", "yes", "no"]
    assert page.locator("#dictionary img").count() == 4 * 6 * 2
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.locator("#graph svg .link:visible").count() > 0
    assert "no torch policy" in page.inner_text("#attribution")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_names_stay_text(page, report):
    page.goto(report.as_uri())
    assert page.title() == f"What {MARKUP} says"
    assert page.inner_text("#team") == MARKUP
    assert f"{MARKUP}.x" in page.locator("#said thead th").all_inner_texts()
    assert page.locator("img[onerror]").count() == 0


def test_the_replay_steps_through_the_messages(page, report):
    page.goto(report.as_uri())

    def cells(agent):
        return page.locator(".frame:visible tbody tr").nth(agent).locator("td").all_inner_texts()

    said, first_picture = cells(0)[3], page.get_attribute(".frame:visible img", "src")
    assert cells(1)[1] == "nothing"
    page.click("#next")
    assert (page.inner_text("#clock"), cells(1)[1]) == ("step 1", said)
    assert page.get_attribute(".frame:visible img", "src") != first_picture
    page.click("#back")
    page.click("#back")
    assert page.inner_text("#clock") == "step 0"
    page.fill("#step", "11")
    page.click("#play")
    page.wait_for_function("document.querySelector('#clock').textContent === 'step 12'")
    assert page.inner_text("#play") == "Play"


def test_with_a_torch_policy_nothing_is_skipped(page, tmp_path):
    found = gridcomm.explain(team_with(linear), **ATTRIBUTABLE)
    assert found.skipped == {}
    page.goto(found.save(tmp_path).as_uri())
    assert page.locator("#attribution .bars").count() == 4
    widths = [bar.bounding_box()["width"] for bar in page.locator("#attribution i").all()[:7]]
    assert widths[6] == 0 < widths[5]


def test_a_missing_extra_drops_its_method_alone(monkeypatch):
    for module in ("tigramite.data_processing", "pandas", "pygame"):
        monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.setitem(sys.modules, "gridcomm.analysis.attribution.gradients", None)  # torch's
    monkeypatch.delattr("gridcomm.analysis.attribution.gradients", raising=False)
    for package, name in [("rendering", "picture"), ("rendering", "canvas")]:
        monkeypatch.delitem(sys.modules, f"gridcomm.{package}.{name}", raising=False)
        monkeypatch.delattr(f"gridcomm.{package}.{name}", raising=False)
    found = gridcomm.explain(team_with(linear), **ATTRIBUTABLE)
    assert list(found.skipped) == ["Integrated Gradients", "causal discovery", "replay pictures"]
    assert all("pip install" in reason for reason in found.skipped.values())
    assert found.components[0].heeded is False
    assert "Not run: causal discovery: tigramite" in found.to_html()


@pytest.mark.parametrize(
    ("task", "options", "components"),
    [
        ("Spread-Blind-v0", {}, 6),
        ("Spread-v0", {"n_agents": 2, "channel": Channel(1, 3, gated=True)}, 4),
        ("Paper-v0", {"n_agents": 3, "channel": Channel(1, None, targeted=True)}, 6),
        ("Navigate-v0", {"channel": Channel(1, 300, drop=1.0)}, 2),
    ],
)
def test_any_task_and_channel(task, options, components, tmp_path):
    found = gridcomm.explain("random", task, episodes=40, max_steps=6, **options)
    found.save(tmp_path)
    assert list(found.skipped) == ["Integrated Gradients"]
    assert [(part.informative, part.heeded) for part in found.components] == [
        (False, False)
    ] * components


def test_a_gate_that_never_opens(tmp_path):
    mute = planted.team_of(lambda agent, obs: (agent.rng.integers(5, size=len(obs)),))
    found = gridcomm.explain(mute, episodes=20, max_steps=3, channel=Channel(1, None, gated=True))
    assert "It was never sent." in found.save(tmp_path).read_text(encoding="utf-8")
    assert not any(part.informative or part.heeded for part in found.components)


def test_the_command_prints_the_summary_and_never_overwrites(tmp_path):
    arguments = ["random", "--set", "channel=none", "--set", "size=3", "--episodes", 20]
    result = run(*arguments, "--out", tmp_path, "--json")
    summary = json.loads(result.stdout)
    assert summary == json.loads((tmp_path / "summary.json").read_text())
    assert (summary["components"], summary["team"]) == ([], "random")
    assert "no channel" in summary["skipped"]["what is said"]
    assert "[10/10]" in result.stderr
    again = run(*arguments, "--out", tmp_path)
    assert (again.exit_code, again.stderr.count("\n")) == (1, 1)
    assert "report.html exists" in again.stderr
    assert "There is no channel" in run(*arguments, "--out", tmp_path, "--force").stdout


def test_a_recording_alone(tmp_path):
    summary = json.loads(run(SAMPLE, "--out", tmp_path, "--json").stdout)
    assert {flag[2:] for flag in flags(summary)} == {(True, None)}
    assert "needs the team itself" in summary["skipped"]["component swaps"]


def test_the_committed_summary_has_only_keys_that_are_still_written():
    old = json.loads(SAMPLE.with_name("summary-1.json").read_text())
    new = gridcomm.explain(SAMPLE).to_dict()
    assert (old["format"], flags(old)) == (new["format"], flags(new))
    assert old.keys() <= new.keys()
    assert old["components"][0].keys() <= new["components"][0].keys()


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ([SAMPLE, "--task", "Navigate-v0"], "the recording is of Forced-v0"),
        ([SAMPLE, "--set", "size=9"], "size=9; channel"),
        ([SAMPLE, "--episodes", 50], "need a team"),
        (["missing.npz"], "missing.npz is not a file"),
        (["random", "--skip", "grpah"], "did you mean 'graph'"),
        (["random", "--export", "latex"], "did you mean 'tex'"),
        (["random", "--senders", 3], "senders must be a whole number from 1 to 2"),
        (["talkr"], "did you mean 'talker'"),
        (["random", "--episodes", 3], "episodes must be a whole number from 20"),
        (["random", "--episodes", 10**9], "past the limit"),
        (["random", "--set", "n_agents=50", "--set", "channel.length=64"], "limit of 512"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(arguments, error, tmp_path):
    result = run(*arguments, "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert error in result.stderr.splitlines()[-1]
    assert not (tmp_path / "out").exists()
