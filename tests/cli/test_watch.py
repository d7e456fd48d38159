import functools
import re

import numpy as np
import pygame
import pytest
from click.testing import CliRunner
from PIL import Image, ImageSequence

import gridcomm
from gridcomm.cli import main
from gridcomm.rendering.window import Window
from gridcomm.teams import SCRIPTED

SHORT = ("random", "--set", "max_steps=2", "--episodes", "1", "--fps", "50")


def watch(*arguments, **environment):
    return CliRunner(env=environment).invoke(main, ["watch", *map(str, arguments)])


@pytest.fixture
def shown(monkeypatch):
    """The pictures that reach a window."""
    pictures, show = [], Window.show

    def spy(window, pixels, fps):
        pictures.append(pixels)
        show(window, pixels, 1000)

    monkeypatch.setattr(Window, "show", spy)
    return pictures


def test_it_plays_the_episodes_that_the_evaluator_plays():
    printed = watch("talker", "--text", "--episodes", 5, "--seed", 3).stdout
    assert printed.startswith(watch("talker", "--text", "--episodes", "2e0", "--seed", 3).stdout)
    lengths = [int(steps) for steps in re.findall(r"step (\d+) of 20, success", printed)]
    assert len(lengths) == 5
    score = gridcomm.evaluate("talker", episodes=5, seed=3).conditions["normal"]
    assert np.mean(lengths) == score.steps


def test_the_gif_has_the_windows_pictures_and_rests_on_the_last(tmp_path, shown):
    out = tmp_path / "new folder" / "play.gif"
    assert watch(*SHORT, "--fps", 2, "--out", out).exit_code == 0
    assert watch(*SHORT, "--fps", 2).exit_code == 0
    with Image.open(out) as gif:
        frames = [
            (np.array(frame.convert("RGB"), int), frame.info["duration"])
            for frame in ImageSequence.Iterator(gif)
        ]
    assert [duration for _, duration in frames] == [500, 500, 1000]
    assert len(shown) == 4
    for (frame, _), pixels in zip(frames, shown[:3], strict=True):
        assert np.abs(frame - pixels).mean() < 3
        assert np.array_equal(frame[:10], frames[0][0][:10])  # the margin does not flicker


def test_closing_the_window_ends_the_show(monkeypatch, shown):
    monkeypatch.setattr(pygame.event, "get", lambda: [pygame.event.Event(pygame.QUIT)])
    assert watch("random").exit_code == 0
    assert len(shown) == 1


def test_without_a_display_it_plays_as_text(monkeypatch):
    monkeypatch.setattr(pygame.display, "get_driver", lambda: "offscreen")
    result = watch(*SHORT)
    assert "no display" in result.stderr
    assert "step 2 of 2, out of time" in result.stdout


def test_a_terminal_gets_colour_and_a_pipe_none():
    assert "\x1b[1" in watch(*SHORT, "--text", TTY_COMPATIBLE="1", TERM="xterm").stdout
    assert "\x1b" not in watch(*SHORT, "--text").stdout


def test_an_existing_file_is_replaced_only_when_asked(tmp_path):
    out = tmp_path / "mine.gif"
    out.write_text("mine")
    assert "--force" in watch(*SHORT, "--out", out).stderr
    assert out.read_text() == "mine"
    assert watch(*SHORT, "--out", out, "--force").exit_code == 0
    assert out.read_bytes().startswith(b"GIF89a")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("talker --out a.mp4", "must end in .gif"),
        ("talker --out a.gif --text", "not both"),
        ("talker --out a.gif --fps nan", "--fps must be"),
        ("talkr --out a.gif", "did you mean 'talker'"),
        ("random --out a.gif --set size=500 --set max_steps=2500", "at most 2,000 frames"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = watch(*arguments.split())
    assert result.exit_code == 1
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1
    assert list(tmp_path.iterdir()) == []


def test_the_folder_is_checked_before_the_team_plays(tmp_path, monkeypatch):
    monkeypatch.setitem(SCRIPTED, "random", lambda *arguments: pytest.fail("it played"))
    (tmp_path / "file").touch()
    assert "file is not a folder" in watch(*SHORT, "--out", tmp_path / "file/a/b.gif").stderr


def test_a_file_that_appears_while_the_team_plays_is_kept(tmp_path, monkeypatch):
    out, random = tmp_path / "mine.gif", SCRIPTED["random"]

    def team(*arguments):
        out.write_text("mine")
        return random(*arguments)

    monkeypatch.setitem(SCRIPTED, "random", team)
    assert "--force" in watch(*SHORT, "--out", out).stderr
    assert out.read_text() == "mine"


def test_an_unfinished_team_is_named_as_such(monkeypatch):
    assert watch(*SHORT, "--text").stderr == ""
    team = functools.partial(SCRIPTED["random"])
    team.unfinished = "trained for 0 of 200 steps"
    monkeypatch.setitem(SCRIPTED, "random", team)
    assert watch(*SHORT, "--text").stderr == "random is unfinished: trained for 0 of 200 steps.\n"


@pytest.mark.parametrize("options", ["--set size=100", "--task Spread-v0"])
def test_text_is_ascii_so_that_any_code_page_prints_it(options):
    printed = watch(*SHORT, "--text", *options.split()).stdout
    assert "step 2 of 2" in printed
    assert printed.isascii()
