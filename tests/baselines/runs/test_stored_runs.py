"""A stored run outlives a change to its recipe, and keeps the buffers that its policy needs."""

import pytest
import torch

from gridcomm.baselines import load_team, train
from gridcomm.baselines.agents import LDC
from gridcomm.baselines.runs.checkpoint import Checkpoint, save_checkpoint
from gridcomm.baselines.runs.run_directory import stored_recipe
from gridcomm.baselines.runs.sweeps import sweep
from tests.baselines.helpers import contents, plain_recipe, stop_half_way


class Masked(LDC):
    def __init__(self, spec, options):
        super().__init__(spec, options)
        self.register_buffer("key", torch.full((2, 2), -torch.inf).triu(1))
        self.gain = torch.nn.Parameter(torch.ones(1))


@pytest.mark.parametrize(
    ("name", "value", "opens"),
    [("key", -torch.inf, True), ("key", torch.nan, False), ("gain", torch.inf, False)],
)
def test_only_a_buffer_may_be_infinite(tmp_path, name, value, opens):
    recipe = plain_recipe(kind=f"{__name__}:Masked")
    weights = recipe.build_networks().state_dict()
    weights[f"0.policy.{name}"].fill_(value)
    save_checkpoint(tmp_path / "team", Checkpoint(recipe, 0, weights, True))
    if opens:
        assert load_team(tmp_path / "team").networks[0].policy.key.isneginf().all()
    else:
        with pytest.raises(ValueError, match=f"not finite.*{name}|{name} is not finite"):
            load_team(tmp_path / "team")


def test_a_sweep_whose_recipe_has_changed_gives_the_line_that_resumes_its_run(
    tmp_path, workers_in_this_process
):
    run = tmp_path / "my sweep/runs/row/seed-0"
    stop_half_way(plain_recipe(max_steps=4), run)
    before = contents(tmp_path)
    file = tmp_path / ".sweep.toml"
    file.write_text(
        "seeds = [0, 1]\nepisodes = 2\n[[runs]]\nname = 'row'\nrecipes = ['quickstart']"
    )
    with pytest.raises(ValueError, match=f"recipe has changed since.*gridcomm train '{run}'\n"):
        sweep(file, tmp_path / "my sweep")
    assert contents(tmp_path) == before
    assert train(stored_recipe(run), run).unfinished is None

    (row,) = sweep(file, tmp_path / "my sweep", stored_recipes=True)["cells"].values()
    assert [each["seed"] for each in row["runs"]] == [0, 1]
    assert stored_recipe(run.with_name("seed-1")) == plain_recipe(max_steps=4, seed=1)
    file.write_text(file.read_text() + "\n[[runs]]\nrecipes = ['default']")
    with pytest.raises(ValueError, match="'default' has not begun"):
        sweep(file, tmp_path / "my sweep", stored_recipes=True)
