"""The shipped team, and the study's files."""

import pytest

import gridcomm
from gridcomm.baselines.runs.checkpoint import load_checkpoint
from gridcomm.baselines.runs.recipes import parse_recipe
from gridcomm.baselines.runs.sweeps.plan import plan
from gridcomm.common import files, shipped
from scripts import meli_study as study
from scripts.tables.spread import largest_drop


def test_the_shipped_team_gains_by_its_messages():
    report = gridcomm.evaluate(study.SHIPPED, episodes=300, seed=1)
    assert (report.task, report.verdict) == ("Spread-Blind-v0", "used")
    assert report.effects["silent"].positive


def test_integrated_gradients_find_that_the_blind_agent_listens():
    from gridcomm.analysis import attribute, record

    found = attribute(study.SHIPPED, record(study.SHIPPED, episodes=10), "data", episodes=4)
    blind = dict(zip(found[2].inputs, found[2].shares, strict=True))
    assert not any(share for name, share in blind.items() if name.startswith("goal"))
    assert found[2].message_share > 2 * found[0].message_share
    assert found[2].completeness_error < 0.05


def test_the_results_and_the_checkpoint_are_of_todays_recipes():
    def settled(recipe):
        return recipe.model_dump(exclude={"about", "seed"})

    cells = files.read_json(study.SWEEP_RESULT)["cells"]
    planned = {run.row: run.recipe for run in plan(study.ROOT / "baselines/sweeps/meli.toml")}
    for name, cell in cells.items():
        assert settled(parse_recipe(cell["recipe"], name)) == settled(planned[name])
        assert [run["seed"] for run in cell["runs"]] == [0, 1, 2, 3, 4]
    recipe = load_checkpoint(shipped.checkpoints()[study.SHIPPED]).recipe
    assert settled(recipe) == cells[study.SHIPPED]["recipe"]
    assert recipe.seed == study.median_seed(cells[study.SHIPPED])


@pytest.mark.parametrize(
    ("curve", "drop"), [([0, -9, -5, -4], 0), ([0, 0, 0, 0, -7, -6, -9, -5], 3)]
)
def test_the_largest_drop_by_hand(curve, drop):
    assert largest_drop(curve) == drop
