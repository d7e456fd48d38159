"""The leaderboard: one self-contained page, made from result files alone."""

import base64
import hashlib
from collections.abc import Sequence
from pathlib import Path

import jinja2

from gridcomm.benchmark import outputs, plots
from gridcomm.benchmark.export import csv_table
from gridcomm.benchmark.scoring import Standing
from gridcomm.benchmark.suite import SUITE_VERSION, anchor, load_suite
from gridcomm.common import files

_PARTS = Path(__file__).with_name("page")


def write_board(standings: Sequence[Standing], folder: Path) -> Path:
    """Write the page and its table of scores into `folder`, and return the page's path."""
    page, table = folder / outputs.BOARD_PAGE, folder / outputs.BOARD_TABLE
    for path in (page, table):
        if path.exists() and not outputs.is_part_of_a_board(path):
            raise ValueError(f"{path} exists and is not part of a board: choose another folder")
    html = _render(ranked(standings))
    folder.mkdir(parents=True, exist_ok=True)
    files.write_bytes(page, html.encode())
    files.write_bytes(table, csv_table(standings).encode())
    return page


def ranked(standings: Sequence[Standing], track: str | None = None) -> list[Standing]:
    """Best first on a track. With none named, by the sum over tracks."""

    def rank(standing: Standing) -> tuple[float, str]:
        scores = map(standing.track_score, [track] if track else load_suite().tracks)
        return -sum(score.value for score in scores if score), standing.submission.name

    return sorted(standings, key=rank)


def _render(standings: Sequence[Standing]) -> str:
    suite = load_suite()
    script = (_PARTS / "sort.js").read_text("utf-8")
    pictures = {axis: plots.plot(axis, standings) for axis in plots.AXES}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PARTS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("board.html").render(
        mark=outputs.BOARD_MARK,
        table_file=outputs.BOARD_TABLE,
        version=SUITE_VERSION,
        suite=suite,
        anchor=anchor,
        standings=standings,
        by_track={
            track: ranked([s for s in standings if track in s.submission.tracks], track)
            for track in suite.tracks
        },
        pictures={axis: base64.b64encode(svg).decode() for axis, svg in pictures.items() if svg},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
