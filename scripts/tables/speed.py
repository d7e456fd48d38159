"""The speed tables, from what scripts/speed.py measured."""

from pathlib import Path
from statistics import median

from gridcomm.common import files
from scripts.tables._markdown import table

RESULT = Path(__file__).resolve().parents[2] / "baselines" / "results" / "speed.json"

PEERS = {
    "mpe2_reference": "`mpe2` simple_reference",
    "vmas_reference": "VMAS simple_reference",
    "mpe2_spread": "`mpe2` simple_spread",
    "vmas_spread": "VMAS simple_spread",
}
INTERFACES = ["batch", "SB3", "TorchRL", "PettingZoo"]
COMMANDS = ["train", "evaluate", "explain"]
COMPARISONS = [
    ("PettingZoo parallel", "Forced-v0", "parallel_default", "mpe2_reference"),
    ("PettingZoo parallel", "Spread-v0", "parallel_spread", "mpe2_spread"),
    ("`make_batch`", "Forced-v0", "batch_default", "vmas_reference"),
    ("`make_batch`", "Spread-v0", "batch_spread", "vmas_spread"),
]


def result():
    measured = files.read_json(RESULT)
    files.check_format(RESULT, measured.get("format"), 2)
    return measured["rows"]


def rate(rounds):
    steps = median(rounds)
    return f"{steps / 1e6:.3g} million" if steps >= 1e6 else f"{float(f'{steps:.3g}'):,.0f}"


def comparison():
    measured = result()["peers"]
    rates, rows = measured["paths"], []
    for path, task, ours, peer in COMPARISONS:
        ratios = [one / other for one, other in zip(rates[ours], rates[peer], strict=True)]
        digits = 1 if median(ratios) >= 2 else 2
        middle, low, high = (f"{pick(ratios):.{digits}f}" for pick in (median, min, max))
        ratio = f"**{middle}×** ({low}–{high})"
        rows.append([path, task, rate(rates[ours]), PEERS[peer], ratio])
    versions = ", ".join(f"{name} {version}" for name, version in measured["versions"].items())
    return (
        table(["interface", "task", "steps/s", "beside", "ratio (range)"], rows)
        + f"\n\nOne thread of an {measured['processor']}; batches of {measured['batch']:,}; the "
        f"median of {len(rates['batch_default'])} rounds of {measured['round_seconds']} s. "
        f"Python {measured['python']}, {versions}."
    )


def _shown(name):
    """Leave out variants of another row's task, and large tasks that are no slower to step."""
    if name.startswith(("Forced-Final", "Paper")):
        return False
    return " " not in name or "n_agents" in name


def everything():
    measured = result()
    tasks = {name: row for name, row in measured.items() if "commands" in row and _shown(name)}
    others = {name: row for name, row in measured.items() if "outcome" in row}
    first, rows = next(iter(tasks.values())), []
    for name, row in sorted(tasks.items(), key=lambda item: (-item[1]["episodes"], item[0])):
        task, *settings = name.split()
        rates = [short(steps) if (steps := row["rates"][x]) else "refused" for x in INTERFACES]
        label = task.removesuffix("-v0") + "".join(f" `{setting}`" for setting in settings)
        times = [seconds(row["commands"][command]) for command in COMMANDS]
        rows.append([label, *rates, *times])
    runs = [*others.values(), *(run for row in tasks.values() for run in row["commands"].values())]

    def slowest(command):
        timed = [row["commands"][command] for row in measured.values() if "commands" in row]
        return seconds(max(timed, key=lambda run: run["cpu"]))

    busy = sum(run["wall"] for run in runs) > 1.25 * sum(run["cpu"] for run in runs)
    return (
        table(["task", *INTERFACES, *(f"`{x}`" for x in COMMANDS)], rows)
        + f"\n\nOn every task, `crossplay` takes at most {slowest('crossplay')} CPU seconds, and "
        + f"`watch` {slowest('watch')}. The other commands take: "
        + "; ".join(f"{name}, {seconds(run)}" for name, run in others.items())
        + f".\n\nOne thread of an {first['processor']}, Python {first['python']}."
        + " Other work ran beside it, which makes the figures somewhat worse." * busy
    )


def short(steps):
    scale, unit = (1e6, "M") if steps >= 999_500 else (1e3, "k")
    return f"{steps / scale:.3g}{unit}"


def seconds(run):
    memory = f" ({run['peak_bytes'] / 2**30:.1f} GiB)" * (run["peak_bytes"] > 2**30)
    words = {"done": f"{run['cpu']:.1f}", "stopped": f"over {run['cpu']:.0f}", "failed": "failed"}
    return words[run["outcome"]] + memory


def batch_size_and_start():
    measured, start = result()["batch sizes"], median(result()["start"]["cpu"])
    rates, size = measured["batch_sizes"], max(measured["peak_bytes"], key=int)
    best = max(rates, key=lambda n: median(rates[n]))
    return (
        f"On Forced with one symbol, the fastest batch has about {int(best):,} environments, of "
        f"{measured['peak_bytes'][size] / int(size):.0f} bytes each. From `import gridcomm` to the "
        f"end of the first step takes {start:.1f} CPU seconds."
    )


TABLES = {
    "speed": comparison,
    "speed-everything": everything,
    "speed-start": batch_size_and_start,
}
