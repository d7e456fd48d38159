import json
import re
import shutil
from pathlib import Path
from unittest import mock

import pytest
from scipy import stats

from gridcomm.baselines import load_recipe, load_team, train
from gridcomm.baselines.runs.checkpoint import load_checkpoint
from gridcomm.baselines.runs.recipes import parse_recipe
from gridcomm.baselines.runs.sweeps.plan import plan
from gridcomm.baselines.runs.sweeps.table import measure_of
from gridcomm.common import shipped
from gridcomm.engine import tasks
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.play import play_episodes
from gridcomm.teams import find_team
from scripts.tables.baselines import RESULTS, cells, headlines, shipped_run

pytestmark = pytest.mark.slow

SHIPPED = cells(
    "forced", "sparse", "navigate", "paper", "unaided", "narrow", "grounded", "field-best"
)
SWEEPS = [path for path in sorted(RESULTS.parent.glob("sweeps/*.toml")) if path.stem != "meli"]


@pytest.fixture
def own_registry():
    """A sweep may name an example's task, which must not outlast the test."""
    with mock.patch.dict(tasks.TASKS), mock.patch.object(tasks, "LISTENERS", []):
        yield


@pytest.mark.parametrize("name", SHIPPED)
def test_a_checkpoint_is_its_recipes_and_scores_what_the_docs_say(name):
    run, path = shipped_run(SHIPPED[name]), shipped.checkpoints()[name]
    stored, recipe = load_checkpoint(path).recipe, load_recipe(name, {"seed": run["seed"]})
    assert stored.in_effect() == recipe.in_effect()
    team = load_team(path)
    played = play_episodes(team, TaskArena(team.config), 200, seed=2)
    if (measure := measure_of(SHIPPED[name])) != "success":
        found = played.steps if measure == "steps" else played.returns
        assert stats.ttest_1samp(found, run["fresh"][measure]).pvalue > 1e-4
        return
    wins = played.success.sum()
    claimed = round(10_000 * run["fresh"]["success"])
    assert stats.fisher_exact([[wins, 200 - wins], [claimed, 10_000 - claimed]]).pvalue > 1e-4


@pytest.mark.parametrize("sweep", SWEEPS, ids=lambda path: path.stem)
def test_stored_results_are_of_the_sweep_file_as_it_stands(sweep, own_registry):
    jobs, stored = plan(sweep), cells(sweep.stem)
    assert jobs
    runs = [(name, run["seed"]) for name, cell in stored.items() for run in cell["runs"]]
    assert runs == [(job.row, job.recipe.seed) for job in jobs]
    for job in jobs:
        left_out = job.recipe.model_dump(include={"seed", "about"})
        recipe = parse_recipe(stored[job.row]["recipe"] | left_out, sweep)
        assert recipe.in_effect() == job.recipe.in_effect()


def test_each_headline_names_the_aids_that_its_checkpoint_was_trained_with():
    rows = headlines().strip().splitlines()[2:]
    for row in rows:
        name, *_, general, specific = (cell.strip() for cell in row.strip("|").split("|"))
        recipe = load_checkpoint(shipped.checkpoints()[name.strip("`")]).recipe
        memories = ("odometer", "reckoning", "trail")
        aids = recipe.aids.model_dump() | recipe.agent.model_dump(include=set(memories))
        assert set(re.findall("`(.+?)`", general + specific)) == {aid for aid in aids if aids[aid]}
        assert (specific == "none") == ("unaided" in name or "traffic" in name)
    assert rows


def test_the_shipped_tarmac_drives_with_fewer_seats():
    team = load_team(shipped.checkpoints()["traffic-medium-tarmac"])
    arena = TaskArena(team.config.replace(n_agents=6))
    assert play_episodes(team, arena, 100, seed=2).success.mean() > 0.8


def test_the_navigate_talker_gains_by_its_messages():
    team = load_team(shipped.checkpoints()["navigate-15-ldc"])
    arena = TaskArena(team.config)
    talking, cut = (play_episodes(team, arena, 300, 2, name).steps for name in ("normal", "cut"))
    script = play_episodes(find_team("silent"), arena, 300, 2).steps
    for slower in (cut, script):
        assert stats.ttest_rel(talking, slower, alternative="less").pvalue < 1e-3


def test_an_unfinished_run_of_format_1_opens_and_resumes(tmp_path):
    run = shutil.copytree(Path(__file__).with_name("samples") / "run-format-1", tmp_path / "run")
    before = load_checkpoint(run)
    assert json.loads((run / "config.json").read_text())["format"] == 1
    assert 0 < before.steps < before.recipe.steps
    logged = (run / "metrics.jsonl").read_text()
    train(before.recipe, run)
    assert load_checkpoint(run).steps >= before.recipe.steps
    assert (run / "metrics.jsonl").read_text().startswith(logged)
