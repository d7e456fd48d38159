import os

import loky
import pytest

from gridcomm.common.processes import usable_cores


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="there is no CPU affinity here")
def test_a_process_bound_to_one_core_may_use_one():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert usable_cores() == 1
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize(
    ("per_task", "on_node", "cores"), [("", "", 64), ("4", "16", 4), ("", "16", 16), ("99", "", 64)]
)
def test_a_slurm_job_uses_what_it_was_granted(monkeypatch, per_task, on_node, cores):
    monkeypatch.setattr(loky, "cpu_count", lambda: 64)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", per_task)
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", on_node)
    assert usable_cores() == cores
