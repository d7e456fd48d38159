"""Our speed beside TorchRL's wrapper, other trainers and the code of Singh et al."""

from statistics import median

from gridcomm.common import files
from scripts.tables._markdown import read, table
from scripts.tables.baselines import RESULTS

SINGH = RESULTS / "singh-environments.json"


def trainers():
    measured = files.read_json(RESULTS / "training-speed.json")
    jax, sb3 = measured["jaxmarl"]["rates"], measured["sb3"]

    def row(label, rates, peer):
        ratio = median(rates) / median(peer)
        span = f"{median(rates):,.0f} ({min(rates):,}–{max(rates):,})"
        return [label, span, "" if rates is peer else f"{ratio:.{2 * (ratio < 10)}f}×"]

    rows = [
        row("**JaxMARL's recurrent IPPO**", jax["jaxmarl"], jax["jaxmarl"]),
        row("ours, in bfloat16", jax["bfloat16"], jax["jaxmarl"]),
        row("ours, in float32", jax["float32"], jax["jaxmarl"]),
        row("**Stable-Baselines3's PPO**", sb3["sb3"], sb3["sb3"]),
        row("our `navigate-10-fast`", sb3["ours"], sb3["sb3"]),
    ]
    agents = measured["agents"]
    slowest, fastest = (pick(agents, key=agents.get) for pick in (min, max))
    return (
        table(["trainer", "steps/s", "ratio"], rows)
        + f"\n\nEach rate is the median and range of {len(sb3['sb3'])} alternating rounds on one "
        f"core. JaxMARL first compiles for {measured['jaxmarl']['compile_seconds']:.0f} s, which "
        f"is left out. Under `default` on Forced 10×10, the reference agents train at "
        f"{agents[slowest]:,} (`{slowest}`) to {agents[fastest]:,} (`{fastest}`) steps a second."
    )


def traffic():
    parts = []
    for name, rates in read(SINGH)["steps_per_cpu_second"].items():
        theirs, ours = median(rates["theirs"]), median(rates["ours"])
        parts.append(f"{ours / theirs:.0f} times on {name.title()}")
    return (
        "On Traffic Junction, a batch of 1,024 without a channel is faster than the environment of "
        f"Singh et al.: {' and '.join(parts)}, in the median of five rounds."
    )


def torchrl():
    results = files.read_json(RESULTS / "torchrl.json")
    runs = results["tasks"].values()
    least = min(min(run["native"].values()) / run["pettingzoo"] for run in runs)
    return (
        f"TorchRL {results['torchrl']} collects at least {least:.0f} times as fast from "
        f"`torchrl_env` as through `PettingZooWrapper`, on {len(runs)} tasks with "
        f"{min(map(int, next(iter(runs))['native']))} environments or more (one run of "
        "`scripts/measure_torchrl.py`)."
    )


TABLES = {
    "training-speed": trainers,
    "adapter-speed": lambda: f"{traffic()}\n\n{torchrl()}",
}
