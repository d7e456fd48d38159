import hashlib

import pytest

from gridcomm.analysis import what_is_said
from gridcomm.analysis.recording.recorder import record_episodes
from gridcomm.common import shipped
from gridcomm.evaluation.arena import TaskArena
from gridcomm.teams import find_team, task_for
from scripts.tables.analysis import result


def test_the_protocols_page_reads_the_checkpoints_that_ship():
    for name, team in result("protocols")["teams"].items():
        digest = hashlib.sha256(shipped.checkpoints()[name].read_bytes()).hexdigest()
        assert team["checkpoint_sha256"] == digest, "run scripts/measure_protocols.py"


def test_the_protocols_page_prints_what_explain_finds_without_its_added_facts():
    measured, team = result("protocols"), find_team("forced-10-ldc")
    arena, seed = TaskArena(task_for(team, None)), measured["seed"]
    recording = record_episodes(team, arena, measured["episodes"], seed, "explanation")
    found = what_is_said(recording, seed=seed, permutations=9).senders
    for sender, printed in zip(found, measured["teams"]["forced-10-ldc"]["senders"], strict=True):
        assert sender.attributes == printed["attributes"]
        for name in ("topographic_similarity", "positional_disentanglement"):
            # Another processor's rounding may sample a few other symbols.
            assert getattr(sender, name).value == pytest.approx(printed[name]["value"], abs=0.02)
