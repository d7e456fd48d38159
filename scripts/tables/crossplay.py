"""The tables of docs/results/crossplay.md."""

from gridcomm.baselines import load_recipe
from gridcomm.common import files
from gridcomm.evaluation.export.estimates import IntervalEstimate
from scripts.tables._markdown import table
from scripts.tables.baselines import AIDS, RESULTS, aid_columns


def self_and_cross():
    rows = []
    for name, found in files.read_json(RESULTS / "crossplay.json").items():
        parts = [found[part]["success"] for part in ("self_play", "cross_play")]
        scores = [str(IntervalEstimate(part["mean"], *part["ci"], share=True)) for part in parts]
        rows.append(
            [f"`{name}`", *scores, *aid_columns({"aids": load_recipe(name).aids_by_kind()})]
        )
    return table(["recipe", "self-play", "cross-play", *AIDS], rows)


def partner():
    found = files.read_json(RESULTS / "partner.json")

    def span(kind):
        costs = [each[kind] for each in found["costs"].values()]
        return f"{min(costs):.1f} to {max(costs):.1f}"

    return (
        f"On Forced, Navigate and Traffic Junction, a training step takes {span('trained')} times "
        f"the CPU time of self-play beside a trained partner, {span('plain')} times beside one "
        f"without `reuses_rows`, and {span('talker')} times beside `talker` (medians of five "
        f"rounds on an {found['processor']})."
    )


def newcomers():
    scores = files.read_json(RESULTS / "partner.json")["newcomers"]
    mean = IntervalEstimate.over_seeds(scores, share=True)
    return (
        f"With `shaping`, it reaches {mean} success beside that team, as the mean of "
        f"{len(scores)} seeds with its 95% interval."
    )


TABLES = {
    "crossplay": self_and_cross,
    "partner-cost": partner,
    "newcomers": newcomers,
}
