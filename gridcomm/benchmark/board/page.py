"""The leaderboard: one self-contained page, made from result files alone."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

import jinja2

from gridcomm.benchmark.board import plots
from gridcomm.benchmark.board.export import csv_table
from gridcomm.benchmark.scoring.standings import Standing, missing_baselines, ranked, same_teams
from gridcomm.benchmark.snapshot import BOARD_MARK, BOARD_PAGE, BOARD_TABLE, is_part_of_a_board
from gridcomm.common import manifest
from gridcomm.evaluation.export import figures

_PARTS = Path(__file__).with_name("templates")


def write_board(standings: Sequence[Standing], folder: Path, alone: bool = False) -> Path:
    """Write the page and its table of scores into `folder`, and return the page's path."""
    # Version 0.2.0 kept no manifest, so its boards are known by their content.
    paths = [folder / BOARD_PAGE, folder / BOARD_TABLE]
    older = all(is_part_of_a_board(path) for path in paths if path.exists())
    manifest.write(folder, files_of(standings, alone), older=older)
    return folder / BOARD_PAGE


def files_of(
    standings: Sequence[Standing], alone: bool = False, notes: Sequence[str] = ()
) -> dict[str, bytes]:
    suite, whole = standings[0].suite, standings[0].submission.the_suite
    if len(suite.tasks) < len(whole.tasks):
        count = f"{len(suite.tasks)} of the suite's {len(whole.tasks)} tasks"
        notes = [f"This page has {count}, and its means are over those alone.", *notes]
    if not alone and (missing := missing_baselines(suite, standings)):
        notes = [*notes, missing]
    # On suite 1, the table has always left out the reference results.
    listed = [each for each in standings if each.suite.version > 1 or not each.is_reference]
    return {
        BOARD_PAGE: _render(standings, notes).encode(),
        BOARD_TABLE: csv_table(listed or standings).encode(),
    }


def _render(standings: Sequence[Standing], notes: Sequence[str]) -> str:
    suite = standings[0].suite
    script = (_PARTS / "sort.js").read_text("utf-8")
    overall = ranked(standings)
    best_first = [standing for _, standing in overall]
    drawn = {"curves": plots.learning_curves(standings)}
    if suite.version == 1:
        drawn["channels"] = plots.scores_by_channel(best_first)
    pictures = {
        name: base64.b64encode(figures.render(figure, "svg")).decode()
        for name, figure in drawn.items()
        if figure.axes
    }
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PARTS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("board.html").render(
        mark=BOARD_MARK,
        table_file=BOARD_TABLE,
        suite=suite,
        any_reference=any(each.is_reference for each in standings),
        standings=best_first + [each for each in standings if not each.submission.tracks],
        overall=overall,
        same=same_teams(standings),
        notes=notes,
        any_in_turn=any(standing.in_turn(standing.plays) for standing in standings),
        by_track={track: ranked(standings, track) for track in suite.tracks},
        pictures=pictures,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
