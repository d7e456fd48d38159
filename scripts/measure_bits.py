"""The talker's exact success at each budget of bits, and the plot of docs/results/bits.md.

The learned agents are those of baselines/sweeps/bits.toml, as scripts/ship.py stored them.
"""

import itertools
from pathlib import Path

import numpy as np

from gridcomm.common import files
from gridcomm.engine import BatchEnv, configure
from gridcomm.evaluation.export import figures
from gridcomm.evaluation.verdict import channel_ceiling_of
from gridcomm.tasks.referential.rules import ReferentialRules
from gridcomm.teams import SCRIPTED, seat_rng, spec_of

ROOT = Path(__file__).resolve().parents[1]
RESULTS = ROOT / "baselines" / "results"
# The task, its options, the most bits, and the recipe that learns it.
PANELS = {
    "Forced-Final 10×10": ("Forced-Final-v0", {}, 7, None),
    "Forced-Final 4×4": ("Forced-Final-v0", {"size": 4, "max_steps": 6}, 4, "forced-final-4"),
    "Referential": ("Referential-v0", {}, 7, "referential-narrow"),
}


def every_episode(config):
    """A batch with each object, or each placing of the goals, once."""
    rules = config.rules
    if isinstance(rules, ReferentialRules):
        cases, arrays = rules.object_at(np.arange(rules.objects)), ("object", "solution")
    else:  # the talker's last cell does not depend on its start
        cells = np.ndindex(rules.size, rules.size)
        cases, arrays = list(itertools.permutations(cells, rules.n_agents)), ("goals",)
    env = BatchEnv(config, len(cases))
    obs, _ = env.reset(0)
    for name in arrays:
        getattr(env.world, name)[:] = cases
    env.world.observe(np.arange(len(cases), dtype=np.uint32), obs)
    if env.rounds:
        env.rounds.frames[:] = obs[..., env.layout.frames]
    return env, obs


def exact_success(task, **options):
    config = configure(task, **options)
    env, obs = every_episode(config)
    seats = range(config.n_agents)
    agents = [SCRIPTED["talker"](spec_of(config), seat, seat_rng(0, seat)) for seat in seats]
    for tick in range(config.max_ticks):
        first = np.full(len(obs), tick == 0)
        actions = np.stack([agents[seat].act(obs[:, seat], first) for seat in seats], axis=1)
        obs, *_, success = env.transition(env.layout.flatten(actions, obs.shape[:2]))
    return float(success.mean())


def measure(task, options, bits):
    options = options | {"channel": {"length": bits, "vocab": 2, "window": 1} if bits else None}
    ceiling = channel_ceiling_of(configure(task, **options))
    return {"bits": bits, "ceiling": ceiling, "talker": exact_success(task, **options)}


def learned(recipe):
    """The sweep's rows for a recipe, as (bits, whether `message_entropy` is switched off, cell)."""
    return [
        (cell["recipe"]["options"]["channel"]["length"], "message_entropy" in name, cell)
        for name, cell in files.read_json(RESULTS / "bits.json")["cells"].items()
        if recipe and name.startswith(recipe)
    ]


def successes(cell):
    return [run["evaluation"]["conditions"]["normal"]["success"] for run in cell["runs"]]


def plot(scripts):
    figure = figures.new(5.5, 5.2)
    *panels, key = figure.subplots(2, 2, sharey=True).flat
    for axes, (name, (*_, recipe)) in zip(panels, PANELS.items(), strict=True):
        bits, ceiling, talker = np.array([list(row.values()) for row in scripts[name]]).T
        between = np.linspace(0, bits[-1], 200)
        frontier = 100 * np.minimum(ceiling[0] * 2**between, 1)
        axes.fill_between(between, frontier, 130, color="0.92", linewidth=0)
        axes.plot(between, frontier, color="0.1", linewidth=1, label="proven ceiling")
        axes.plot(bits, 100 * talker, "s", color="C0", fillstyle="none", label="talker script")
        for budget, control, cell in learned(recipe):
            style, label = (
                ("C3x", "LDC without message_entropy")
                if control
                else ("C1.", "LDC, each of 3 seeds")
            )
            shares = 100 * np.array(successes(cell))
            axes.plot([budget] * len(shares), shares, style, label=label, zorder=3 - control)
        axes.set(title=name, xlabel="bits in an inbox", xticks=bits, yscale="log", ylim=(0.8, 130))
    ticks = [1, 2, 5, 10, 20, 50, 100]
    panels[0].set_yticks(ticks, map(str, ticks))
    figure.supylabel("success, %", fontsize="medium")
    handles, labels = panels[1].get_legend_handles_labels()
    once = dict(zip(labels, handles, strict=True))
    key.legend(once.values(), once, loc="center", frameon=False)
    key.set_axis_off()
    return figure


def main():
    scripts = {
        name: [measure(task, options, bits) for bits in range(most + 1)]
        for name, (task, options, most, _) in PANELS.items()
    }
    files.write_json(RESULTS / "bits-scripts.json", scripts)
    files.write_bytes(ROOT / "docs/media/bits.png", figures.render(plot(scripts), "png"))


if __name__ == "__main__":
    main()
