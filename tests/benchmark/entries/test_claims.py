"""What an entry declares, against the headers of its checkpoints."""

import pytest

import gridcomm
from gridcomm.baselines.runs.checkpoint import load_checkpoint, save_checkpoint
from gridcomm.baselines.runs.recipes import load_recipe
from gridcomm.benchmark.entries import claims, training
from gridcomm.benchmark.entries.provenance import Provenance
from gridcomm.benchmark.entries.submission import read_submission
from gridcomm.benchmark.suites.suite import load_suite
from tests.benchmark.helpers import bench, submission

pytestmark = pytest.mark.slow

SUITE = load_suite(3)
TINY = {"task": "Forced-10x10-v0", "steps": 8, "num_envs": 2}
BUDGET = SUITE.tasks["forced-10"].budget
WRAPPER = """
import gridcomm.teams

class Wrapper:
    def __init__(self, spec, seat, rng):
        self.act = gridcomm.teams.find_team("forced-10-seed-0.safetensors")(spec, seat, rng).act
"""


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    """The same weights, under the header of a run with other settings."""
    run = tmp_path_factory.mktemp("run")
    gridcomm.train("default", run, settings=TINY)

    def with_header(taken=None, **settings):
        recipe = load_recipe("default", TINY | settings)
        return load_checkpoint(run)._replace(recipe=recipe, steps=taken or recipe.steps)

    return with_header


def entry_of(folder, **checkpoints):
    folder.mkdir(exist_ok=True)
    for task, each in checkpoints.items():
        name = f"{task.replace('_', '-')}-seed-{each.recipe.seed}.safetensors"
        save_checkpoint(folder / name, each)
    return training.describe_entry(SUITE, folder, print)


def edit(folder, old, new):
    path = folder / "submission.toml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("settings", "declared", "cause"),
    [
        ({"steps": BUDGET, "taken": BUDGET + 2560}, {}, None),
        ({"steps": BUDGET + 1}, {}, f"has a budget of {BUDGET:,}"),
        ({"steps": 1, "taken": 2 * BUDGET}, {}, f"was trained for {2 * BUDGET:,}"),
        ({"steps": BUDGET, "success_model": 1, "random_search": 9}, {}, "has a budget of"),
        ({"steps": 2 * BUDGET, "taken": 50}, {}, None),
        ({}, {"steps": 0}, "declares 0 training steps on forced-10"),
        ({"shaping": 0.1}, {}, "task-specific aids: shaping"),
        ({"success_model": 1}, {}, "added rewards: success_model"),
        ({"max_steps": 99}, {}, "other rules than the suite's"),
        ({"shaping": 0.1}, {"division": "open"}, "declare training.shaping = true"),
        ({"central_critic": True}, {"privileged_state": False}, "training.privileged_state"),
        ({"kind": "dial"}, {"gradients_across_agents": False}, "gradients_across_agents = true"),
    ],
)
def test_a_header_is_held_against_the_declaration(checkpoint, settings, declared, cause):
    declared = {"steps": BUDGET, "division": "one-recipe"} | declared
    fields = {"suite": 3, "tracks": ["starter"], "tasks": ["forced-10"], "team": "a.safetensors"}
    aids = ["privileged_state", "gradients_across_agents"]
    entry = submission(aids=aids, training=declared, **fields)
    team = Provenance.of(checkpoint(**settings))
    if cause:
        with pytest.raises(ValueError, match=cause):
            claims.check_team(entry, "forced-10", team)
    else:
        assert claims.check_team(entry, "forced-10", team) is None


def test_one_recipe_needs_checkpoints():
    with pytest.raises(ValueError, match="must name checkpoints"):
        submission(suite=3, tracks=["starter"], training={"division": "one-recipe"})


@pytest.mark.parametrize(
    ("settings", "division"),
    [
        ({"steps": 9, "channel.gated": True}, "one-recipe"),
        ({"learning_rate": 0.123}, "open"),
        ({"frame_stack": 2}, "open"),
        ({"kind": "tarmac"}, "open"),
    ],
)
def test_only_the_task_channel_steps_and_seed_may_differ(checkpoint, tmp_path, settings, division):
    other = checkpoint(task="Navigate-v0", **settings)
    entry = entry_of(tmp_path, forced_10=checkpoint(), navigate_10=other)
    assert entry.training.division == division


def test_verify_refuses_one_recipe_if_the_checkpoints_differ_in_a_setting(checkpoint, tmp_path):
    folder, faults = tmp_path / "entry", dict(SUITE.tasks["faulty"].settings)
    gridcomm.train(
        "default",
        tmp_path / "run",
        settings=TINY | faults | {"task": "Forced-6x6-v0", "learning_rate": 0.123},
    )
    entry_of(folder, forced_10=checkpoint(), faulty=load_checkpoint(tmp_path / "run"))
    edit(folder, '"open"', '"one-recipe"')
    done = bench("verify", folder, tmp_path / "result.json")
    assert done.exit_code == 1
    assert "differ in a setting: training.learning_rate" in done.stderr
    assert "0.123 on faulty" in done.stderr


def test_one_team_is_not_counted_as_two_seeds(checkpoint, tmp_path):
    entry_of(tmp_path / "entry", forced_10=checkpoint())
    entry_of(tmp_path / "entry", forced_10=checkpoint(seed=1))
    done = bench("run", tmp_path / "entry", "--out", tmp_path / "result.json")
    assert "the training seeds [0, 1] have the same weights" in done.stderr
    assert not (tmp_path / "result.json").exists()


def test_a_checkpoint_behind_a_factory_is_checked_too(checkpoint, tmp_path):
    entry_of(tmp_path, forced_10=checkpoint(steps=70))
    (tmp_path / "wrapper.py").write_text(WRAPPER)
    edit(tmp_path, "{task}-seed-{training_seed}.safetensors", "wrapper:Wrapper")
    edit(tmp_path, '"one-recipe"', '"open"')
    edit(tmp_path, "= 70", "= 0")
    done = bench("run", tmp_path, "--out", tmp_path / "result.json")
    assert done.exit_code == 1
    assert (
        "declares 0 training steps on forced-10, and its checkpoint was trained for 70"
        in done.stderr
    )


def test_a_run_over_the_budget_is_told_so(checkpoint, tmp_path):
    save_checkpoint(path := tmp_path / "long.safetensors", checkpoint(steps=2_999_999 + BUDGET))
    cause = f"forced-10 has a budget of {BUDGET:,} training steps, and the run took"
    refused = bench("new", tmp_path / "entry", "--from", path, "--suite", 3)
    assert (refused.exit_code, cause in " ".join(refused.stderr.split())) == (1, True)
    assert cause in bench("new", tmp_path / "entry", "--from", path).stderr
    assert read_submission(tmp_path / "entry").suite == 1
