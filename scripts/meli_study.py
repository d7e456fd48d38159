"""Analyse a finished sweep of baselines/sweeps/meli.toml, for docs/results/meli.md.

Replaces the study's result files, its pictures and the checkpoint spread-blind-learnable.
"""

import shutil
from pathlib import Path

import click
import numpy as np
from matplotlib.figure import Figure

from gridcomm.analysis import attribute, causal_graph, graph_svg, record
from gridcomm.baselines import load_team
from gridcomm.baselines.runs.checkpoint import CHECKPOINT_FILE
from gridcomm.baselines.runs.sweeps.table import median_run
from gridcomm.common import files
from gridcomm.evaluation.statistics import mean_interval

ROOT = Path(__file__).resolve().parents[1]
SWEEP_RESULT = ROOT / "baselines/results/meli.json"
ANALYSIS_RESULT = ROOT / "baselines/results/meli-analysis.json"
SHIPPED = "spread-blind-learnable"

TASKS = {"spread": "Spread-v0", "spread-blind": "Spread-Blind-v0"}
PROTOCOLS = {
    "base": "Base",
    "closest-target": "Closest Target",
    "intent": "Intent",
    "learnable": "Learnable",
    "through": "Learnable, through the receiver",
}
COLOURS = {label: f"C{index}" for index, label in enumerate(PROTOCOLS.values())}
RECORDED_EPISODES, ATTRIBUTED_EPISODES, MAX_LAG = 200, 20, 2


def by_protocol(cells, prefix):
    """One task's cells, for the protocols that the sweep ran."""
    named = {label: f"{prefix}-{protocol}" for protocol, label in PROTOCOLS.items()}
    return {label: cells[name] for label, name in named.items() if name in cells}


def final_return(run):
    return run["evaluation"]["conditions"]["normal"]["return"]


def median_seed(cell):
    return median_run(cell)["seed"]


def analyse(run):
    """What is kept of one run's analysis, its attributions and its causal graph."""
    team = load_team(run)
    live, cut = (record(team, episodes=RECORDED_EPISODES, condition=c) for c in ("normal", "cut"))
    attributions = {
        baseline: attribute(team, live, baseline, episodes=ATTRIBUTED_EPISODES)
        for baseline in ("zero", "neutral")
    }
    graph = causal_graph(live, cut, max_lag=MAX_LAG)
    kept = {
        "attribution": {
            baseline: [
                {
                    "agent": each.agent,
                    "shares": dict(zip(each.inputs, each.shares.round(4).tolist(), strict=True)),
                    "completeness_error": each.completeness_error,
                }
                for each in found
            ]
            for baseline, found in attributions.items()
        },
        "samples": graph.samples,
        "alpha": graph.alpha,
        "live": count_links(graph.links),
        "placebo": count_links(graph.placebo_links),
    }
    return kept, attributions["neutral"], graph


def count_links(links):
    crossing = [link for link in links if link.crosses]
    return {
        "message_message": sum(link.source.kind == link.target.kind for link in crossing),
        "message_state": sum(link.source.kind != link.target.kind for link in crossing),
        "message_then_state": sum(link.steers for link in crossing),
    }


def draw_curves(cells, path):
    figure = Figure(figsize=(10, 4.4), layout="constrained")
    for axes, (prefix, task) in zip(figure.subplots(1, 2, sharey=True), TASKS.items(), strict=True):
        for label, cell in by_protocol(cells, prefix).items():
            runs = cell["runs"]
            steps = np.array(runs[0]["curve"]["steps"]) / 1000
            returns = np.array([run["curve"]["return"] for run in runs])
            (line,) = axes.plot(
                steps, returns.mean(axis=0), COLOURS[label], label=label, linewidth=1.3
            )
            bounds = np.array([mean_interval(column) for column in returns.T]).T
            axes.fill_between(steps, *bounds, color=line.get_color(), alpha=0.15, linewidth=0)
        for name, style in (("silent", ":"), ("oracle", "--")):
            height = runs[0]["evaluation"]["references"][name]["return"]
            axes.axhline(
                height, color="0.3", linestyle=style, linewidth=1, label=f"{name} reference"
            )
        axes.set(title=task, xlabel="environment steps, thousands", ylim=(-20, -5))
        axes.grid(alpha=0.3)
    figure.axes[0].legend(loc="lower right", fontsize="small")
    figure.axes[0].set_ylabel("return on the validation episodes")
    figure.savefig(path, dpi=100)


def draw_attributions(panels, path):
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    for axes, (title, found) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        starts = found.values.cumsum(axis=1) - found.values
        for move, name in enumerate(found.moves):
            axes.barh(found.inputs, found.values[:, move], left=starts[:, move], label=name)
        axes.set(title=title, xlabel="mean absolute attribution")
        axes.invert_yaxis()
        axes.tick_params(labelsize="small")
    figure.axes[0].legend(title="force", fontsize="small")
    figure.savefig(path, dpi=100)


@click.command(help=__doc__)
@click.argument("sweep", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(sweep):
    cells, media = files.read_json(sweep / "results.json")["cells"], ROOT / "docs/media"
    analyses, panels = {}, {}
    for prefix, task in TASKS.items():
        name = f"{prefix}-learnable"
        analyses[name] = []
        for run in cells[name]["runs"]:
            kept, attributions, graph = analyse(sweep / "runs" / name / f"seed-{run['seed']}")
            analyses[name].append({"seed": run["seed"], **kept})
            if run["seed"] == median_seed(cells[name]):
                panels[f"{task}, {attributions[-1].agent}"] = attributions[-1]
                (media / f"meli-graph-{prefix}.svg").write_text(graph_svg(graph), encoding="utf-8")
    draw_curves(cells, media / "meli-curves.png")
    draw_attributions(panels, media / "meli-attribution.png")
    files.write_json(ANALYSIS_RESULT, {"format": 1, "analyses": analyses}, indent=None)
    shutil.copyfile(sweep / "results.json", SWEEP_RESULT)
    shutil.copyfile(
        sweep / "runs" / SHIPPED / f"seed-{median_seed(cells[SHIPPED])}" / CHECKPOINT_FILE,
        ROOT / "baselines/checkpoints" / f"{SHIPPED}.safetensors",
    )


if __name__ == "__main__":
    main()
