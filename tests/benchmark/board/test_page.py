import base64
import errno
import json
import os
from unittest import mock
from xml.etree import ElementTree

import pytest

from gridcomm.benchmark.scoring.results import read_result
from gridcomm.benchmark.suites.suite import VERSIONS, load_suite
from gridcomm.common import shipped
from gridcomm.common.manifest import MANIFEST_FILE
from tests.benchmark.helpers import bench, saved, submission

pytestmark = pytest.mark.slow

MARKUP = "<script>x=1</script>"
MATHS = r"_$\frac$ {{7*7}}"
LINK = 'https://example.org/"onmouseover="x=1'


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    folder = tmp_path_factory.mktemp("board")
    hostile = submission(MARKUP, authors=["<img src=x onerror=x=1>"], about="</td><b>", link=LINK)
    results = [
        saved(folder / "a.json", hostile, {"forced-10": 0.3, "noise-10": -12}),
        saved(folder / "b.json", submission(MATHS, aids=["shaping"]), {"forced-10": 0.9}),
        saved(folder / "c.json", submission("=1+1", tracks=["faults"]), {"noise-10": -2}),
    ]
    assert bench("board", *results, "--out", folder / "out", "--alone").exit_code == 0
    return (folder / "out" / "index.html").as_uri()


def names(page, table):
    return page.locator(f"#{table} tbody th").all_inner_texts()


def test_users_text_stays_text(page, board):
    page.goto(board)
    assert sorted(names(page, "entries")) == sorted([MARKUP, MATHS, "=1+1"])
    assert page.evaluate("typeof x") == "undefined"
    assert [page.locator(tag).count() for tag in ("script", "b", "table img")] == [1, 0, 0]
    assert page.locator("#entries a").get_attribute("href") == LINK


def test_columns_sort_both_ways_with_blanks_last(page, board):
    page.goto(board)
    by_team = page.locator("#tracks").get_by_role("button", name="team")
    by_team.click()
    assert names(page, "tracks") == [MATHS, MARKUP, "=1+1"]
    by_team.click()
    assert names(page, "tracks") == [MARKUP, MATHS, "=1+1"]
    page.locator("#faults").get_by_role("button", name="noise-10").click()
    assert names(page, "faults") == ["=1+1", MARKUP, MATHS]  # -2 is above -12
    page.locator("#tracks").get_by_role("button", name="training aids").click()
    assert names(page, "tracks")[-1] == MATHS


def test_it_shows_intervals_verdicts_aids_and_plots(page, board):
    page.goto(board)
    cells = page.locator("#team tbody tr").first.locator("td").all_inner_texts()
    assert [" ".join(cell.split()) for cell in cells] == [
        "1",
        "0.300 0.299 to 0.301 1 of 3 played",
        "0.90 0.90 to 0.90 wins 100.0% certified",
        "– unplayed",
        "– unplayed",
        "shaping",
    ]
    assert page.locator("#spread td.rank").all_inner_texts() == ["=1", "=1"]
    assert "shaping" in page.locator("#tracks tbody tr", has_text=MATHS).inner_text()
    assert "not scored" in page.locator("#paper thead").inner_text()
    plot = page.get_by_alt_text("Scores against the channel")
    assert plot.evaluate("image => image.naturalWidth") > 0
    svg = ElementTree.fromstring(base64.b64decode(plot.get_attribute("src").split(",")[1]))
    assert {MATHS, "bits a step", "delay in steps"} <= {text.strip() for text in svg.itertext()}
    assert not svg.findall(".//{*}script")


def test_an_edited_result_is_marked_and_scored_from_its_episodes(tmp_path):
    path = saved(tmp_path / "result.json", submission(), {"forced-10": 0.25})
    data = json.loads(path.read_text())
    data["plays"][0]["score"] = 0.77
    path.write_text(json.dumps(data))
    assert bench("board", path, "--out", tmp_path, "--alone").exit_code == 0
    html = (tmp_path / "index.html").read_text()
    assert "edited after its run" in html
    assert ">0.25<" in html
    assert ">0.77<" not in html


@pytest.mark.parametrize("name", ["index.html", "scores.csv"])
def test_a_users_own_files_are_not_replaced(tmp_path, name):
    result = saved(tmp_path / "result.json", submission(), {})
    (tmp_path / name).write_text("mine")
    assert "not written by gridcomm" in bench("board", result, "--out", tmp_path).stderr
    assert (tmp_path / name).read_text() == "mine"


@pytest.mark.parametrize("name", ["index.html", "scores.csv"])
def test_an_edit_to_a_board_is_not_lost(tmp_path, name):
    result = saved(tmp_path / "result.json", submission(), {})
    board = ["board", result, "--out", tmp_path, "--alone"]
    for _ in range(2):
        assert bench(*board).exit_code == 0
    edited = (tmp_path / name).read_text("utf-8") + "my note\n"
    (tmp_path / name).write_text(edited, "utf-8")
    assert "was edited since" in bench(*board).stderr
    assert (tmp_path / name).read_text("utf-8") == edited
    (tmp_path / MANIFEST_FILE).unlink()  # as a board of version 0.2.0
    assert bench(*board).exit_code == 0
    assert (tmp_path / "earlier" / name).read_text("utf-8") == edited


def test_a_full_disk_leaves_the_old_board_whole(tmp_path, monkeypatch):
    old, new = (saved(tmp_path / f"{name}.json", submission(name), {}) for name in ("old", "new"))
    assert bench("board", old, "--out", tmp_path, "--alone").exit_code == 0
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    full = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr(os, "fsync", mock.Mock(side_effect=[None, full]))
    assert "No space left" in bench("board", new, "--out", tmp_path).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.filterwarnings("error")
def test_names_in_any_script_are_shown(tmp_path):
    name = "名前 टीम Моя فريق 🙂"
    result = saved(tmp_path / "result.json", submission(name), {"forced-10": 1})
    assert bench("board", result, "--out", tmp_path, "--alone").exit_code == 0
    assert all(
        name in (tmp_path / file).read_text("utf-8") for file in ("index.html", "scores.csv")
    )


def test_two_entries_of_one_name_are_refused(tmp_path):
    result = saved(tmp_path / "result.json", submission(), {})
    assert "both named" in bench("board", result, result, "--out", tmp_path).stderr


@pytest.mark.parametrize("suite", VERSIONS)
def test_the_shipped_results_are_whole_and_within_the_suites_budgets(suite):
    for path in shipped.results(suite):
        result = read_result(path)
        assert (result.suite, result.edited()) == (suite, False)
        assert not any(play.error or play.in_turn or play.unfinished for play in result.plays)
        if suite > 2 and result.submission.training.steps:
            for task in result.submission.entered():
                assert (
                    result.submission.training.steps_on(task)
                    >= load_suite(suite).tasks[task].budget
                )
