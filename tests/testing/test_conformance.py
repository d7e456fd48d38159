"""Every task and example goes through `check_task`, and planted faults stop at the right stage."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import gridcomm
from gridcomm import Channel
from gridcomm.cli import main
from gridcomm.engine import TASKS
from gridcomm.engine.tasks import BUILT_IN
from gridcomm.testing import STAGES, ConformanceError, check_task
from gridcomm.worlds.base import Column, Moves, Rules

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
PROCESSES = ("sweep", "bench")
FIRST_OF_ITS_RULES = {TASKS[id].rules: id for id in sorted(BUILT_IN, key=len, reverse=True)}


@pytest.mark.parametrize("task", sorted(BUILT_IN))
def test_every_task_conforms(task):
    """A preset differs only in its defaults, so it skips the stages that take longest."""
    is_preset = task not in FIRST_OF_ITS_RULES.values()
    skip = (*PROCESSES, "explain") if is_preset else ()
    config, small = gridcomm.engine.configure(task), {}
    if config.max_steps > 6:
        small = {"n_agents": 2, "max_steps": 3, "channel": Channel(1, config.channel.vocab)}
    assert check_task(task, skip=skip, **small) == [s for s in STAGES if s not in skip]


def test_the_example_task_conforms_with_the_example_policy_from_the_command_line(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    arguments = ["check", "own_task:Corridor-v0", "--kind", "own_policy:Mine"]
    done = CliRunner().invoke(main, arguments)
    assert done.exit_code == 0, done.output
    assert done.stdout == f"own_task:Corridor-v0 passes: {', '.join(STAGES)}\n"


def test_the_example_game_conforms(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    assert check_task("wrap_mpe2:SpeakerListener-Mute-v0", max_cycles=2) == list(STAGES)


@dataclass(frozen=True, kw_only=True)
class FaultyRules(Rules):
    """A counter that starts at 0 or 1. `fault` plants one mistake."""

    n_agents: int = 2
    max_steps: int = 3
    fault: str = ""
    moves = Moves(("stay", "add"), discrete=True)

    def frame_columns(self):
        return [Column("counter", "value", 0, 1 if self.fault == "frame" else 99)]

    def state_columns(self):
        return [Column("counter", "value", 0, 1 if self.fault == "state" else 99)]

    def return_range(self):
        return 0, 1 if self.fault == "return" else 3

    def build(self, num_envs):
        return FaultyWorld(self.fault, num_envs)


class FaultyWorld:
    def __init__(self, fault, num_envs):
        self.fault, self.counter = fault, np.zeros(num_envs)

    def reset(self, rows, keys):
        start = keys[rows] % 2
        if self.fault == "unseeded":
            start = np.random.default_rng().random(len(rows))
        elif self.fault == "stale":
            start = start + self.counter[rows]
        elif self.fault == "batch":
            start = np.random.default_rng(keys[0]).random(len(rows))
        self.counter[rows] = start

    def step(self, actions, keys, steps, rewards, success):
        self.counter += actions[:, 0, 0]
        rewards[:], success[:] = actions[:, :1, 0], False
        if self.fault == "nan":
            rewards[:] = np.nan

    def observe(self, rows, obs):
        obs[rows, :, 0] = self.counter[rows, None]

    def state(self):
        return self.counter[:, None].astype(np.float32)


def broken(*arguments):
    raise RuntimeError("planted")


@pytest.mark.parametrize(
    ("planted", "stage", "cause"),
    [
        ({"fault": "frame"}, "bounds", "agent_0's counter.value runs from 0 to"),
        ({"fault": "state"}, "bounds", "the state's counter.value runs from 0 to"),
        ({"fault": "return"}, "bounds", "a return runs from"),
        ({"fault": "nan"}, "bounds", "finite"),
        ({"fault": "unseeded"}, "seeding", "from `keys` alone"),
        ({"fault": "stale"}, "seeding", "`reset` must set everything"),
        ({"fault": "batch"}, "batch size", "played alone"),
        ({"hooks": {"training": "math:pi"}}, "train", "AttributeError"),
        ({"hooks": {"oracle": broken}}, "evaluate", "planted"),
        ({"hooks": {"painter": broken}}, "watch", "RuntimeError: planted"),
        ({"hooks": {"facts": lambda recording, seat: {"short": [1]}}}, "explain", "'short'"),
    ],
)
def test_a_planted_fault_fails_its_stage(planted, stage, cause):
    gridcomm.register("Faulty-v0", FaultyRules, channel=Channel(1, 2), **planted)
    try:
        with pytest.raises(ConformanceError, match=f"fails the stage '{stage}'.*{cause}") as error:
            check_task("Faulty-v0", skip=PROCESSES)
    finally:
        del TASKS["Faulty-v0"]
    assert error.value.stage == stage


def test_an_unknown_stage_or_agent_is_named():
    with pytest.raises(ValueError, match="stage 'trian'"):
        check_task("Forced-v0", skip=["trian"])
    with pytest.raises(ConformanceError, match=r"stage 'train'.*nobody"):
        check_task("Forced-v0", kind="nobody:Mine", skip=STAGES[:5])
