import json

import pytest
from click.testing import CliRunner

from gridcomm.cli import main
from gridcomm.engine import TASKS

PLANTED = "tests.evaluation.planted"


def run(line):
    return CliRunner().invoke(main, line.split())


def test_evaluate_prints_the_table_and_the_verdict():
    result = run("evaluate talker --episodes 200 --set size=15")
    assert result.exit_code == 0
    for words in ("size=15", "shuffled", "oracle reference", "13.51%", "verdict: certified"):
        assert words in result.stdout


def test_json_is_one_object_whatever_the_team_prints():
    settings = "--set channel.length=2 --set channel.vocab=10"
    result = run(f"evaluate {PLANTED}:chatty --episodes 100 --seed 3 --json {settings}")
    report = json.loads(result.stdout)
    assert (report["verdict"], report["seed"], report["episodes"]) == ("certified", 3, 100)
    keys = {"success", "success_ci", "return", "steps", "steps_on_success"}
    assert keys <= set(report["conditions"]["normal"])
    assert report["conditions"]["cut"]["steps_on_success"] is None
    assert "hello from a team" in result.stderr


@pytest.mark.parametrize("command", ["evaluate", "crossplay forced-10-ldc"])
def test_the_json_says_that_the_deterministic_policy_played(command):
    assert json.loads(run(f"{command} forced-10-ldc --episodes 2 --greedy --json").stdout)[
        "deterministic"
    ]


def test_the_channel_can_be_taken_away():
    report = json.loads(run("evaluate silent --episodes 50 --set channel=none --json").stdout)
    assert (list(report["conditions"]), report["verdict"]) == (["normal"], None)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("talkr", "did you mean 'talker'"),
        ("runs/missing", "no run directory"),
        ("no_such_module:team", "No module named 'no_such_module'"),
        (f"{PLANTED}:absent", "'absent'"),
        (f"{PLANTED}:CHANNEL", "is not a team"),
        (f"{PLANTED}:raising", "agent_0 raised ZeroDivisionError"),
        (f"{PLANTED}:exiting", "agent_0 raised SystemExit"),
        ("talker --task Forcd-v0", "did you mean 'Forced-v0'"),
        ("talker --set size", "key=value"),
        ("talker --set size=big", "size must be a whole number"),
        ("talker --set size=1000000000", "1,024"),
        ("talker --set channel.nois=0.1", "did you mean 'noise'"),
        ("talker --set episodes=5", "unknown Forced-v0 option"),
        ("talker --episodes 0", "episodes must be"),
        ("talker --seed -1", "--seed"),
        ("talker --greedy", "deterministic policy"),
    ],
)
def test_bad_input_gets_one_clear_error(arguments, words):
    result = run(f"evaluate {arguments}")
    assert isinstance(result.exception, SystemExit)
    assert result.exit_code != 0
    assert words in result.stderr.splitlines()[-1]
    assert not result.stdout


def test_list_names_every_task_and_script():
    result = run("list")
    assert result.exit_code == 0
    assert {*TASKS, "random", "silent", "talker"} <= set(result.stdout.split())
    assert run("list extra").exit_code == 2
