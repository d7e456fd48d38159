"""Tuning, with planted scores where the search is under test and with real runs elsewhere."""

import csv
import math
import tomllib
from pathlib import Path

import distributed
import optuna
import pytest
from click.testing import CliRunner
from pydantic import Field

from gridcomm.baselines import load_recipe, train
from gridcomm.baselines.agents import LDC
from gridcomm.baselines.runs.checkpoint import load_checkpoint
from gridcomm.baselines.runs.tuning import search, tune
from gridcomm.baselines.runs.tuning.space import extremes, space_of
from gridcomm.baselines.runs.tuning.trial import Scale, TrialRun, run_trial, scales_of
from gridcomm.baselines.runs.user_code.packing import PackedRecipe
from gridcomm.cli import main
from gridcomm.engine import configure
from tests.baselines.helpers import contents, plain_recipe

pytestmark = pytest.mark.slow

PLAIN = str(Path(__file__).parents[2] / "plain.toml")
TINY = {"size": 3, "max_steps": 4, "steps": 64}


class Optional(LDC):
    class Options(LDC.Options):
        heads: int = Field(default=2, le=3)
        dropout: float = Field(default=0.5, ge=0, le=1)
        residual: bool = False
        title: str = "mine"


@pytest.fixture
def planted(monkeypatch, workers_in_this_process):
    """The score peaks at a learning rate of 0.001. It gives the recipes that were tried."""
    tried = []

    def score(runs, earlier, folder, on_progress):
        tried.append([run.packed.recipe for run in runs])
        rate = runs[0].packed.recipe["training"]["learning_rate"]
        value = -abs(math.log10((0.016 if rate == "auto" else rate) / 0.001))
        scores = {"scores": {run.task: value for run in runs}}
        return optuna.create_trial(value=value, intermediate_values={2: value}, user_attrs=scores)

    monkeypatch.setattr(search, "run_trial", score)
    monkeypatch.setattr(search, "scales_of", lambda config, episodes: (None, None))
    return tried


def command(out, *words):
    return CliRunner().invoke(main, ["tune", *words, "--out", str(out)])


def test_the_search_finds_a_planted_peak_and_writes_it_as_a_recipe(planted, tmp_path):
    settings = {"learning_rate": 0.02, "kind": "commnet", "channel.noise": 0.1}
    study = tune(PLAIN, tmp_path, trials=20, settings=settings)
    assert planted[0][0]["training"] == plain_recipe(**settings).model_dump()["training"]
    best = load_recipe(tmp_path / "best.toml")
    assert 0.0005 < best.training.learning_rate < 0.002 + 1e-9
    assert best == load_recipe(PLAIN, settings | study.best_params | {"about": best.about})
    assert "20 trials" in best.about
    with (tmp_path / "trials.csv").open() as sheet:
        assert max(float(row["score"]) for row in csv.DictReader(sheet)) == round(
            study.best_value, 6
        )


def test_an_interrupted_search_ends_as_an_unbroken_one(planted, tmp_path, monkeypatch):
    def interrupt(*arguments):
        if len(planted) == 5:
            raise KeyboardInterrupt
        return score(*arguments)

    score = search.run_trial
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(search, "run_trial", interrupt)
        tune(PLAIN, tmp_path / "broken", trials=8)
    tune(PLAIN, tmp_path / "broken", trials=8)
    tune(PLAIN, tmp_path / "broken", trials=10)
    tune(PLAIN, tmp_path / "whole", trials=10)
    assert planted[:10] == planted[10:]

    (tmp_path / "whole/best.toml").write_text("# mine")
    before = contents(tmp_path)
    assert "was edited since" in command(tmp_path / "whole", PLAIN, "--trials", "11").stderr
    other = command(tmp_path / "broken", PLAIN, "--trials", "11", "--set", "steps=9")
    assert "holds another search (its recipe.0.steps is 600, not 9)" in other.stderr
    assert contents(tmp_path).keys() == before.keys()
    assert len(planted) == 20


def test_one_setting_serves_ids_and_benchmark_tasks_on_tuning_seeds(planted, tmp_path):
    words = ["--task", "Referential-v0", "--task", "switch-3", "--seeds", "2", "--trials", "3"]
    result = command(tmp_path, "default", *words, "--search", "hidden=[8,16]", "--search", "gamma")
    assert result.exit_code == 0, result.stderr
    for recipes in planted:
        assert [each["seed"] for each in recipes] == [1000, 1000, 1001, 1001]
        assert len({each["task"] for each in recipes}) == 2
        assert len({(each["agent"]["hidden"], each["training"]["gamma"]) for each in recipes}) == 1
    assert planted[-1][0]["agent"]["hidden"] in (8, 16)
    assert tomllib.loads(result.stdout)["base"] == "default"


def test_a_derived_rate_is_tried_first_and_then_its_multiples(planted, tmp_path):
    tune("default", tmp_path, trials=4, tasks=["Referential-v0"])
    first, *others = (recipes[0]["training"]["learning_rate"] for recipes in planted)
    assert first == "auto"
    assert others == pytest.approx([0.0016, 0.016 / 3, 0.048])


def test_a_users_own_options_are_searched_within_their_bounds():
    space = space_of([plain_recipe(kind=f"{__name__}:Optional", gamma=0.0)], None)
    found = {key: list(extremes(space[key])) for key in space}
    assert found["agent.heads"] == [1, 2]
    assert found["agent.dropout"] == [0.125, 1]
    assert found["agent.residual"] == [False, True]
    assert not {"agent.title", "agent.hidden", "training.gae_lambda"} & found.keys()
    assert any("learning_rate" in key for key in space_of([load_recipe("spread-base")], None))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("--search gama", "did you mean 'gamma'"),
        ("--search size=3..5", "unknown setting to search"),
        ("--search gamma=0.9", "write KEY"),
        ("--search gamma=0.9..0.5", "to a higher one"),
        ("--search gamma=0.5..2", "less than or equal to 1"),
        ("--search gae_lambda --set gamma=0", "no effect"),
        ("--set seed=3", "its own seeds"),
        ("--task swich-3", "did you mean 'switch-3'"),
        ("--trials 1e9", "trials must be"),
    ],
)
def test_a_bad_search_is_refused_before_anything_is_written(tmp_path, words, cause):
    assert cause in command(tmp_path / "out", PLAIN, "--trials", "2", *words.split()).stderr
    assert not (tmp_path / "out").exists()


def test_scores_are_scaled_so_that_more_is_better_and_parked_cars_lose():
    steps, _ = scales_of(configure("PredatorPrey-Easy-v0"), 50)
    assert steps.normalised(5) > steps.normalised(15)
    cars, _ = scales_of(configure("TrafficJunction-Easy-v0"), 50)
    assert "delivered" in cars.measure


@pytest.mark.parametrize(("others", "pruned"), [(5.0, True), (-5.0, False)])
def test_a_run_below_the_median_stops_early(tmp_path, others, pruned):
    reported = dict.fromkeys(range(3), others)
    earlier = [optuna.trial.create_trial(value=others, intermediate_values=reported)] * 4
    scale = Scale("success", 0, 1)
    run = TrialRun(
        "a", "run", PackedRecipe.of(plain_recipe(**TINY | {"steps": 640})), scale, scale, 10
    )
    rows = []
    outcome = run_trial([run], earlier, tmp_path, rows.append)
    assert outcome.state.name == ("PRUNED" if pruned else "COMPLETE")
    assert [*outcome.user_attrs] == ["note" if pruned else "scores"]
    assert (rows[-1]["progress"] < 0.5) == pruned


def test_a_cluster_trains_what_a_single_run_would(tmp_path):
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=1, processes=False, dashboard_address=None
    ) as cluster:
        study = tune(PLAIN, tmp_path, trials=2, settings=TINY, scheduler=cluster.scheduler_address)
    alone = train(plain_recipe(**TINY | study.trials[1].params, seed=1000), tmp_path / "alone")
    tuned = load_checkpoint(tmp_path / "trials/1/task-0/seed-1000").tensors
    assert all(tensor.equal(tuned[name]) for name, tensor in alone.checkpoint.tensors.items())
    assert all(trial.value is not None for trial in study.trials)
