"""The newest suite, and its board."""

from gridcomm.benchmark.scoring.standings import ranked, with_references
from gridcomm.benchmark.suites.suite import NEWEST, load_suite
from gridcomm.common import files, shipped
from scripts.tables._markdown import table


def _text(words):
    """An entry's name as character references, which neither Markdown nor HTML acts on."""
    return "".join(c if c.isalnum() or c in " ()-,." else f"&#{ord(c)};" for c in words)


def tasks():
    suite, rows = load_suite(NEWEST), []
    for track_name, track in suite.tracks.items():
        for name in track.tasks:
            task = suite.tasks[name]
            rules, _, channel = str(task.config()).partition("; channel: ")
            limits = ["allowed" if task.gate else "no", f"{task.budget / 1e6:g}M"]
            episodes = f"{suite.episodes_of(name):,}"
            rows.append([f"`{track_name}`", f"`{name}`", rules, channel, *limits, episodes])
    return table(["track", "task", "rules", "channel", "gate", "budget", "episodes"], rows)


def _overall(standing):
    score = standing.track_score(None)
    if not score:
        return "–"
    notes = filter(None, [f"{score.low:.3f}–{score.high:.3f}", standing.coverage(None)])
    return "<br>".join([f"{score.value:.3f}", *(f"<small>{note}</small>" for note in notes)])


def board():
    """The results page has the baselines."""
    suite, standings = load_suite(NEWEST), with_references([], NEWEST)
    rows = [
        [
            ", ".join(filter(None, [rank, standing.submission.training.division])),
            _text(standing.submission.name),
            _overall(standing),
            ", ".join(standing.submission.training.aids()) or "none",
        ]
        for rank, standing in ranked(standings)
        if standing.submission.name not in suite.baselines.values()
    ]
    return table(["rank", "entry", "overall", "training aids"], rows)


def coverage():
    measured = files.read_json(shipped.board(1) / "coverage.json")
    cases = {row["case"]: row for row in measured["cases"]}
    several = min(row["coverage"] for row in cases.values() if row["seeds"] >= 3)
    return (
        f"In {measured['trials']:,} simulated trials (`python scripts/board_coverage.py`, seed "
        f"{measured['seed']}), they covered the true score at least {several:.0%} of the time with "
        "three seeds or more. One seed cannot show how training varies: coverage was then "
        f"{cases['seeds vary, with one seed']['coverage']:.0%}, so `compare` gives it no interval."
    )


TABLES = {
    "bench-tasks": tasks,
    "bench-coverage": coverage,
    "bench-board": board,
}
