"""The examples that the manual shows, and their measurements."""

from functools import partial
from pathlib import Path

from gridcomm.common import files
from scripts.tables._markdown import table

ROOT = Path(__file__).resolve().parents[2]


def example(name):
    return f'```python title="{name}"\n{(ROOT / "examples" / name).read_text(encoding="utf-8")}```'


def example_results():
    rows = []
    for name, run in files.read_json(ROOT / "baselines/results/examples.json")["examples"].items():
        if "--seed" in name:
            continue
        report = run["report"]
        normal, size = report["conditions"]["normal"], report["options"].get("size")
        rows.append(
            [
                f"`{name}`",
                report["task"] + (f", size {size}" if size else ""),
                f"{run['cpu_seconds']:.0f}",
                "{:.1%} ({:.1%}–{:.1%})".format(normal["success"], *normal["success_ci"]),
                f"`{report['verdict']}`",
            ]
        )
    header = ["file", "task", "CPU s", "success (95% interval)", "verdict"]
    return table(header, rows)


TABLES = {
    "example-results": example_results,
    "example-own-team": partial(example, "own_team.py"),
    "example-own-policy": partial(example, "own_policy.py"),
    "example-own-task": partial(example, "own_task.py"),
}
