"""The tables of docs/results/language.md."""

from scripts.measure_language import MODELS, RESULT, RUNS
from scripts.tables._markdown import read, table

LABELS = {"Referential-v0": "Referential", "Forced-v0": "Forced 3×3, 3 steps"}
# "text" has its own table, and the wider binary channels score no better than 3 bits.
NOT_SHOWN = {"text", "4 bits", "5 bits", "6 bits", "7 bits"}


def _share(score):
    low, high = score["success_ci"]
    return f"{100 * score['success']:.0f} ({100 * low:.0f} to {100 * high:.0f})"


def verdicts():
    rows = [
        [
            model.split("-")[1],
            *(_share(report["conditions"][name]) for name in ("normal", "cut", "shuffled")),
            f"`{report['verdict']}`",
        ]
        for model, report in read(RESULT)["runs"]["text"].items()
    ]
    return table(["model", "normal", "cut", "shuffled", "verdict"], rows)


def channels():
    runs, rows = read(RESULT)["runs"], []

    for name, options in RUNS.items():
        if name in NOT_SHOWN or not (reports := runs.get(name)):
            continue
        first = next(iter(reports.values()))
        cells = [
            f"{_share(report['conditions']['normal'])}; {_unparsed(report)}"
            if report
            else "not run"
            for report in map(reports.get, MODELS)
        ]
        task = f"{LABELS[options['task']]}; {options['channel']}"
        ceilings = [f"{100 * first[key]:.0f}" for key in ("silent_ceiling", "channel_ceiling")]
        rows.append([task, str(first["episodes"]), *ceilings, *cells])
    header = ["task and channel", "episodes", "silent ceiling", "channel ceiling"]
    return table([*header, *(f"{model.split('-')[1]}; unparsed" for model in MODELS)], rows)


def _unparsed(report):
    return f"{report['language']['unparsed'] / report['language']['turns']:.0%}"


TABLES = {"language-verdicts": verdicts, "language-channels": channels}
