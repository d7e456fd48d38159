"""The tables of docs/reference/speed.md and docs/results/protocols.md."""

from pathlib import Path

from scripts.tables._markdown import read, table

RESULTS = Path(__file__).resolve().parents[2] / "baselines" / "results"

INPUTS = {
    "teammate_goal": "the goal that it sees",
    "position": "its own position",
    "inbox": "the message that it hears",
}


def result(name):
    return read(RESULTS / f"{name}.json")


def cost():
    measured = result("explain")
    runs = measured["runs"]
    seconds, memory = ([run[key] for run in runs] for key in ("cpu_seconds", "peak_bytes"))
    return (
        f"In {len(runs)} cases with up to 20 agents, it took {min(seconds):.0f} to "
        f"{max(seconds):.0f} CPU seconds and at most {max(memory) / 2**30:.1f} GiB, on one thread "
        f"of an {measured['processor']}."
    )


def finding():
    """In words, so that the conclusion follows the checkpoint as the figures do."""
    team = result("protocols")["teams"]["forced-10-intention"]

    def bits(*facts):
        found = [sender["information"][fact] for sender in team["senders"] for fact in facts]
        return sum(each["value"] - each["null"] for each in found) / len(team["senders"])

    seen = bits("teammate_goal.x", "teammate_goal.y")
    plan = max(bits("move.ahead_x", "move.ahead_y"), bits("own_goal.x", "own_goal.y"), bits("move"))
    sight, heard = (team["sources"][name] for name in ("teammate_goal", "inbox"))
    if seen > 2 * plan and sight["symbols"]["mean"] > 2 * heard["symbols"]["mean"]:
        topic = "are about what it sees, far more than about its plan"
    elif plan > 2 * seen:
        topic = "are about its plan, far more than about what it sees"
    else:
        topic = "depend both on what it sees and on its plan"
    return (
        f"**The Intention team's messages {topic}.** Above the null, and averaged over its two "
        f"agents, a message holds {seen:.2f} bits about the goal that the sender sees. It holds "
        f"{plan:.2f} about its next move, next three steps or destination, whichever is most."
    )


def sources():
    found = result("protocols")["teams"]["forced-10-intention"]["sources"]

    def cell(share):
        return "{:.1%} ({:.1f}–{:.1f})".format(share["mean"], *(100 * x for x in share["ci"]))

    rows = [
        [label, cell(found[key]["symbols"]), cell(found[key]["moves"])]
        for key, label in INPUTS.items()
    ]
    return table(["input swapped", "symbols that change", "moves that change"], rows)


TABLES = {
    "explain-cost": cost,
    "protocols-finding": finding,
    "protocols-sources": sources,
}
