"""The scripts' steps on Navigate and Paper, for docs/results/baselines.md."""

from scripts.measure_references import RESULT
from scripts.tables._markdown import read, table

TASKS = ["Navigate 10×10", "Navigate 15×15", "Paper 10×10", "Paper 15×15"]
TEAMS = ["silent", "talker", "oracle"]


def _cell(score):
    assert score["success"] == 1, "the page says that every episode is won"
    return f"{score['steps']:.2f}±{score['steps_ci'][1] - score['steps']:.2f}"


def references():
    tasks = read(RESULT)["tasks"]
    rows = [[name, *(_cell(tasks[name][team]) for team in TEAMS)] for name in TASKS]
    return table(["task", "silent script", "`talker`", "`oracle`"], rows)


TABLES = {"reference-figures": references}
