"""The tables of docs/results/hill.md: the figures of Hill et al. beside ours."""

import numpy as np

from gridcomm.baselines.runs.sweeps.table import verdicts
from gridcomm.common import files
from gridcomm.evaluation.statistics import mean_interval
from scripts.tables._markdown import table
from scripts.tables.baselines import RESULTS, aid_columns, cells, judged

# In our order of moves: stay, up, down, left, right. By listener, then by the bit received.
PAPER_MOVES = [
    [[31.47, 13.54, 18.80, 16.98, 19.21], [33.95, 4.53, 23.90, 22.86, 14.76]],
    [[13.04, 22.83, 4.44, 21.61, 38.08], [13.81, 24.75, 7.71, 24.55, 29.18]],
]
LEAST_HEARD = 1000  # after a rarer bit, the moves are too few to compare
PAPER_TABLE_3 = {"full sight": ("89.4", "88.6"), "vision 3": ("31.89", "30.26")}
PAPER_TABLE_4 = {10: ("0.0", "30.8", "99.9"), 15: ("0.0", "12.2", "96.5")}
AGENTS = ("silent", "LDC", "Intention")
# A row's label, its sweep, and how that sweep's names end.
TABLE_4 = {
    10: [
        ("the paper's recipe", "hill-table-4-exact", "size=10"),
        ("the state critic", "hill-table-4-state-critic", "size=10"),
        ("`tuned`", "hill-table-4-tuned", "size=10"),
        *(
            (f"`tuned`, `paper_{reading}`", "hill-readings", f"observation=paper_{reading}")
            for reading in ("unsigned", "absolute", "located")
        ),
    ],
    15: [
        ("the paper's recipe", "hill-table-4-exact", "size=15"),
        ("`tuned`", "hill-table-4-tuned", "size=15"),
    ],
}
APPENDIX = {
    "reward influence=0.0": "2 layers of 64",
    "reward influence=0.1": "influence reward 0.1",
    "reward influence=10.0": "influence reward 10",
    "depth layers=1": "1 layer",
    "depth layers=4": "4 layers",
    "width hidden=16": "16 units",
    "width hidden=128": "128 units",
    "forced, the paper's loss": "Forced",
}


def each_seed(cell, condition="normal", measure="success"):
    return [run["evaluation"]["conditions"][condition][measure] for run in cell["runs"]]


def score(cell, condition="normal", measure="success"):
    """The mean over seeds, and half its approximate 95% interval (Student's t)."""
    scale, digits = (100, 1) if measure in ("success", "send_rate") else (1, 2)
    values = scale * np.array(each_seed(cell, condition, measure))
    text = f"{values.mean():.{digits}f}"
    if len(values) == 1:
        return text
    return f"{text}±{mean_interval(values)[1] - values.mean():.{digits}f}"


def _aids(cell):
    general, specific = aid_columns(cell)
    return general + f", and the task-specific {specific}" * (specific != "none")


def _distance(after):
    return f"{np.abs(np.subtract(*after)).sum() / 2:.1f}"


def moves():
    by_seed = files.read_json(RESULTS / "hill-moves.json")["percent"]
    every = [listener for listeners in by_seed.values() for listener in listeners]
    varied = [each["moves"] for each in every if min(each["counts"]) >= LEAST_HEARD]
    return (
        "In the paper's Tables 1 and 2, a listener's moves after the two bits differ by a total "
        f"variation of {' and '.join(map(_distance, PAPER_MOVES))} points. Of our {len(every)} "
        f"listeners, {len(varied)} hear each bit at least {LEAST_HEARD:,} times, and for them it "
        f"is {' and '.join(map(_distance, varied))}."
    )


def table_3():
    found = cells("hill-tables-1-3")
    rows = [
        [name, " / ".join(PAPER_TABLE_3[name]), f"{score(c)} / {score(c, 'constant')}", judged(c)]
        for name, c in found.items()
    ]
    header = ["6×6", "the paper", "here", "verdict"]
    steps = score(found["full sight"], measure="steps_on_success")
    return (
        f"{table(header, rows)}\n\nThese runs use no aids. With full sight a win takes {steps} "
        "steps, against the paper's 4.39."
    )


def table_4():
    rows, aids = [], {}
    for size, studies in TABLE_4.items():
        rows.append([f"**published, {size}×{size}**", *PAPER_TABLE_4[size], ""])
        for label, sweep, ending in studies:
            row = [cells(sweep)[f"{agent} {ending}"] for agent in AGENTS]
            reports = [run["evaluation"] for cell in row for run in cell["runs"]]
            rows.append([label, *map(score, row), verdicts(reports)])
            aids.setdefault(_aids(row[1]), label)
    notes = [f"- Aids of {label}: {used}." for used, label in aids.items()]
    return "\n".join(
        [table(["recipe", "silent network", *AGENTS[1:], "verdicts"], rows), "", *notes]
    )


def table_5():
    found = cells("hill-table-5").values()
    means = [np.mean(each_seed(cell)) for cell in found]
    return (
        f"The paper's Table 5 has LDC pass 1% on only 2 of {len(means)} channels. Here, with no "
        f"aids, the channels' means run from {min(means):.1%} to {max(means):.1%}, and the worst "
        f"seed wins {min(min(each_seed(cell)) for cell in found):.1%}."
    )


def appendix():
    found = cells("hill-appendix")
    rows = [
        [label, ", ".join(f"{100 * share:.1f}" for share in each_seed(found[name]))]
        for name, label in APPENDIX.items()
    ]
    return table(["LDC on 6×6", "success, by seed"], rows)


TABLES = {
    "hill-moves": moves,
    "hill-table-3": table_3,
    "hill-table-4": table_4,
    "hill-table-5": table_5,
    "hill-appendix": appendix,
}
