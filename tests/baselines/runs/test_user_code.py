"""A saved run's own modules: imported only with consent, found again, and checked for edits."""

import importlib.util
import json
import shutil
import sys
import types
from contextlib import nullcontext
from pathlib import Path

import pytest
from click.testing import CliRunner

import gridcomm
from gridcomm.baselines import load_recipe, load_team, train
from gridcomm.baselines.runs.run_directory import stored_recipe
from gridcomm.baselines.runs.user_code.sources import IMPORTED_COPIES
from gridcomm.cli import main
from gridcomm.common.settings import to_toml
from gridcomm.engine import TASKS
from tests.baselines.helpers import contents, plain_recipe, stop_half_way
from tests.baselines.own_code import POLICY

pytestmark = pytest.mark.slow

TASK = """
import dataclasses, pathlib
import gridcomm
from gridcomm.tasks.spread.rules import SpreadRules
from own_limits import STEPS

pathlib.Path(__file__).with_suffix(".ran").touch()

@dataclasses.dataclass(frozen=True, kw_only=True)
class Short(SpreadRules):
    max_steps: int = STEPS

gridcomm.register("Short-v0", Short, hooks=gridcomm.engine.find_task("Spread-v0").hooks)
"""
NOTEBOOK_TASK = """
import dataclasses, gridcomm
from gridcomm.tasks.forced.rules import ForcedRules

GAIN = 1

@dataclasses.dataclass(frozen=True, kw_only=True)
class Short(ForcedRules):
    def bonus(self):
        return 1

gridcomm.register("Short-v0", Short, channel=gridcomm.Channel())
"""
TINY = {"steps": 64, "hidden": 8, "num_envs": 8, "validation_episodes": 4}


class Project:
    """A user's folder, and a process that can be made to forget it."""

    def __init__(self, folder):
        self.folder, self.run, self.marker = folder, folder / "run", folder / "own_short.ran"
        self.path = list(sys.path)
        folder.mkdir()
        (folder / "own_short.py").write_text(TASK)
        (folder / "own_limits.py").write_text("STEPS = 4\n")

    def recipe(self, task="own_short:Short-v0"):
        sys.path.append(str(self.folder))
        return load_recipe("spread-base", TINY | {"task": task})

    def forget(self):
        sys.path[:] = self.path
        for name, module in list(sys.modules.items()):
            is_ours = str(vars(module).get("__file__")).startswith(str(self.folder.parent))
            if is_ours or name.partition(".")[0] in IMPORTED_COPIES:
                del sys.modules[name]
        IMPORTED_COPIES.clear()
        TASKS.pop("Short-v0", None)
        self.marker.unlink(missing_ok=True)

    def edit(self, name):
        with (self.folder / name).open("a") as file:
            file.write("# edited\n")


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path / "project")
    yield project
    project.forget()


@pytest.fixture
def trained(project):
    train(project.recipe(), project.run)
    project.forget()
    return project


def command(*words):
    return CliRunner().invoke(main, [str(word) for word in words])


@pytest.mark.parametrize("words", [["evaluate"], ["watch", "--text"]])
def test_a_command_runs_a_saved_runs_code_only_with_trust(trained, words):
    refused = command(*words, trained.run, "--episodes", 2)
    assert "needs the code in own_short" in refused.stderr
    assert "--trust" in refused.stderr
    assert not trained.marker.exists()
    assert command(*words, trained.run, "--episodes", 2, "--trust").exit_code == 0
    assert trained.marker.exists()


def test_python_runs_a_saved_runs_code_only_with_trust(trained):
    with pytest.raises(ValueError, match="trust=True"):
        gridcomm.evaluate(trained.run / "checkpoint.safetensors", episodes=2)
    with pytest.raises(ValueError, match="trust must be True, False or 'changed'"):
        load_team(trained.run, trust="no")
    assert not trained.marker.exists()
    assert gridcomm.evaluate(trained.run, episodes=2, trust=True).options["max_steps"] == 4


@pytest.mark.parametrize("name", ["own_short.py", "own_limits.py"])
def test_without_its_copy_an_edited_module_is_refused_before_it_runs(trained, name):
    shutil.rmtree(trained.run / "code")
    trained.edit(name)
    refused = command("evaluate", trained.run, "--episodes", 2, "--trust")
    assert f"{name} has changed since" in refused.stderr
    assert not trained.marker.exists()
    assert command("evaluate", trained.run, "--episodes", 2, "--trust-changed").exit_code == 0
    with pytest.raises(ValueError, match="has changed since"):  # although it is imported by now
        load_team(trained.run)


@pytest.mark.filterwarnings("ignore:Overriding the task")
def test_a_run_plays_its_own_copy_of_an_edited_task(trained):
    (trained.folder / "own_limits.py").write_text("STEPS = 11\n")
    assert "--trust" in command("evaluate", trained.run).stderr
    assert not trained.marker.exists()
    assert gridcomm.evaluate(trained.run, episodes=2, trust=True).options["max_steps"] == 4
    trained.forget()
    assert gridcomm.evaluate(trained.run, episodes=2, trust="changed").options["max_steps"] == 11
    with pytest.raises(ValueError, match="has changed since"):  # an id means one task in a process
        load_team(trained.run, trust=True)
    assert gridcomm.engine.configure("Short-v0").max_steps == 11


def test_an_altered_copy_does_not_run(trained):
    trained.edit("own_limits.py")
    trained.edit(next(trained.run.glob("code/*/own_short.py")))
    with pytest.raises(ValueError, match=r"own_limits\.py has changed since"):
        load_team(trained.run, trust=True)
    assert not trained.marker.exists()


def test_other_line_endings_are_no_edit(trained):
    (trained.folder / "own_limits.py").write_bytes(b"STEPS = 4\r\n")
    assert load_team(trained.run, trust=True).config.max_steps == 4


def test_resuming_needs_no_trust_but_the_same_source(project):
    stop_half_way(project.recipe(), project.run)
    project.forget()
    project.edit("own_limits.py")
    before = contents(project.run)
    with pytest.raises(ValueError, match=r"own_limits\.py has changed since"):
        train(project.recipe(), project.run)
    assert contents(project.run) == before
    assert train(project.recipe(), project.run, trust="changed").unfinished is None
    project.forget()
    assert train(project.recipe(), project.run).unfinished is None


@pytest.mark.parametrize("name", ["config.json", "checkpoint.safetensors"])
def test_training_into_a_strangers_run_imports_nothing(trained, tmp_path, name):
    train("spread-base", tmp_path / "mine", settings=TINY)
    shutil.copy(trained.run / name, tmp_path / "mine")
    sys.path.append(str(trained.folder))
    with pytest.raises(ValueError, match="another task or agent"):
        train("spread-base", tmp_path / "mine", settings=TINY)
    assert not trained.marker.exists()


def test_a_moved_project_says_how_to_find_its_module(trained, tmp_path, monkeypatch):
    moved = trained.folder.rename(tmp_path / "moved")
    assert load_team(moved / "run", trust=True).config.max_steps == 4
    trained.forget()
    shutil.rmtree(moved / "run/code")
    with pytest.raises(ValueError, match=r"needs own_limits\.py.*current directory.*PYTHONPATH"):
        load_team(moved / "run", trust=True)
    monkeypatch.chdir(moved)
    assert load_team("run", trust=True).config.max_steps == 4


@pytest.mark.parametrize("base", ["Short", '"Spread-v0", max_steps=4'])
def test_a_task_under_a_plain_id_reopens(project, base):
    (project.folder / "own_short.py").write_text(TASK.replace("Short, hooks", f"{base}, hooks"))
    project.recipe()
    train(project.recipe("Short-v0"), project.run)
    project.forget()
    assert "--trust" in command("evaluate", project.run).stderr
    assert not project.marker.exists()
    report = command("evaluate", project.run, "--episodes", 2, "--trust", "--json")
    assert json.loads(report.stdout)["task"] == "Short-v0"


def test_a_module_that_the_command_names_is_trusted(trained, monkeypatch):
    monkeypatch.chdir(trained.folder)
    result = command("evaluate", "run", "--episodes", 2, "--task", "own_short:Short-v0")
    assert result.exit_code == 0


@pytest.mark.parametrize(
    ("file", "kind"),
    [
        ("short_policy.py", "short_policy:Mine"),
        ("agents/short_policy.py", "agents/short_policy.py:Mine"),
        ("random.py", "./random.py:Mine"),
    ],
)
def test_a_policy_that_registers_its_task_reopens_from_elsewhere(project, monkeypatch, file, kind):
    path = project.folder / file
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"import own_short\n{POLICY}")
    settings = {"kind": kind, "task": "Short-v0", "width": 5, "steps": 64, "num_envs": 4}
    words = [word for pair in settings.items() for word in ("--set", "{}={}".format(*pair))]
    monkeypatch.chdir(project.folder)
    for outcome in ("The trained team is in", "Nothing was left to train"):
        assert (
            outcome in command("train", "default", "--out", "run", "--episodes", 2, *words).stderr
        )
        project.forget()

    monkeypatch.chdir(project.folder.parent)
    assert "--trust" in command("evaluate", project.run).stderr
    assert not project.marker.exists()
    assert load_team(project.run, trust=True).recipe.agent.width == 5
    project.forget()
    project.edit(file)
    assert command("evaluate", project.run, "--trust", "--episodes", 2).exit_code == 0


LATE = """
    def version(self):
        import own_parts.version

        return own_parts.version.NUMBER
"""
SMALL = {"size": 3, "max_steps": 4, "steps": 32}


def write_policy(project, version, file="own_policy.py", source=POLICY + LATE):
    (project.folder / "own_parts").mkdir(exist_ok=True)
    (project.folder / "own_parts/version.py").write_text(f"NUMBER = {version}")
    (project.folder / file).write_text(source)
    return f"{project.folder / file}:Mine"


def test_versions_of_one_policy_play_side_by_side_and_leave_the_users_own_alone(project):
    for version in (1, 22):
        train(plain_recipe(kind=write_policy(project, version), **SMALL), f"run-{version}")
        project.forget()
    kind = write_policy(project, 333)
    teams = [load_team(f"run-{version}", trust=True) for version in (1, 22)]
    teams.append(train(plain_recipe(kind=kind, **SMALL), "run-333"))
    assert [team.networks[0].policy.version() for team in teams] == [1, 22, 333]
    assert command("crossplay", "run-1", "run-22", "--trust", "--episodes", 2).exit_code == 0


def test_a_run_resumes_with_its_own_copy(project):
    stop_half_way(plain_recipe(kind=write_policy(project, 1), max_steps=4), "run")
    project.forget()
    write_policy(project, 22, source="raise RuntimeError")
    with pytest.raises(ValueError, match="add --trust"):
        stored_recipe(Path("run"))
    assert train(stored_recipe(Path("run"), True), "run").networks[0].policy.version() == 1
    project.forget()
    team = load_team("run", trust=True)
    assert (team.unfinished, team.networks[0].policy.version()) == (None, 1)


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("my-policy.py", POLICY),
        ("2 agents (new).py", POLICY),
        ("agent.v2.py", POLICY),
        ("made.py", POLICY + "Mine = (lambda: type('Made', (Mine,), {}))()"),
        (
            "tuples.py",
            POLICY.replace("width: int = 8", "width: int = 8; a: tuple[int, ...] = (1,)"),
        ),
    ],
    ids=lambda value: value[:8],
)
def test_a_run_opens_whatever_its_agents_file_is_like(project, file, source):
    train(plain_recipe(kind=write_policy(project, 1, file, source), **SMALL), "run")
    project.forget()
    assert load_team("run", trust=True).recipe.agent.width == 8


def test_a_run_that_could_not_be_opened_is_refused_before_training(project):
    source = POLICY.replace("width: int = 8", "width: int = 8; letters: set[str] = {'a'}")
    with pytest.raises(ValueError, match=r"could not be opened again.*set"):
        train(plain_recipe(kind=write_policy(project, 1, source=source), **SMALL), "run")
    assert not Path("run").exists()


def test_no_stray_file_in_the_current_directory_is_imported(project):
    Path("own_stray.py").touch()
    assert command("evaluate", "random", "--episodes", 2).exit_code == 0
    assert not importlib.util.find_spec("own_stray")


def sweep_of(**settings):
    recipe = str(Path(__file__).parents[1] / "plain.toml")
    runs = [{"recipes": [recipe], "set": SMALL | settings}]
    Path("sweep.toml").write_text(to_toml({"seeds": [0], "episodes": 2, "runs": runs}))
    return lambda *words: command("sweep", "sweep.toml", "--out", "out", *words).stderr


def test_a_partner_run_needs_trust_and_may_not_be_replaced(project, workers_in_this_process):
    kind = write_policy(project, 1)
    for seed in (0, 1):
        train(plain_recipe(kind=kind, seed=seed, **SMALL), f"partner-{seed}")
    project.forget()
    run = sweep_of(partner="partner-0")
    assert "add --trust" in run()
    assert "seed 0: done" in run("--trust")
    project.forget()
    with pytest.raises(ValueError, match="add --trust"):
        stored_recipe(Path("out/runs/plain/seed-0"))
    shutil.rmtree("partner-0")
    assert "1 of 1 runs are done" in run()
    Path("partner-1").rename("partner-0")
    assert "the partner partner-0 has changed since" in run()
    assert "1 of 1 runs are done" in run("--trust-changed")


def test_a_partners_module_may_not_be_edited(project, workers_in_this_process):
    source = "import own_limits\nfrom gridcomm.teams.scripted import random as team"
    (project.folder / "own_partner.py").write_text(source)
    run = sweep_of(partner="project/own_partner.py:team")
    assert "seed 0: done" in run()
    project.forget()
    with pytest.raises(ValueError, match="add --trust"):
        stored_recipe(Path("out/runs/plain/seed-0"))
    assert "1 of 1 runs are done" in run()
    project.edit("own_limits.py")
    assert "own_partner.py:team has changed since" in run()


@pytest.mark.filterwarnings("ignore:Overriding the task")
@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        ("relu()", "relu()  # a comment", None),
        ("relu()", "tanh()", "agent"),
        ("GAIN = 1", "GAIN = 2", "agent"),
        ("return 1", "return 2", "task"),
    ],
)
def test_a_notebooks_classes_may_not_be_redefined(project, monkeypatch, old, new, changed):
    notebook = POLICY.replace(".relu()", ".mul(GAIN).relu()") + NOTEBOOK_TASK
    monkeypatch.setitem(sys.modules, "__main__", types.ModuleType("__main__"))
    settings = {"kind": "__main__:Mine", "task": "Short-v0", **SMALL}
    exec(notebook, vars(sys.modules["__main__"]))
    train(plain_recipe(**settings), "run")
    exec(notebook.replace(old, new), vars(sys.modules["__main__"]))
    with (
        pytest.raises(ValueError, match=f"the {changed} has changed") if changed else nullcontext()
    ):
        train(plain_recipe(**settings), "run")
