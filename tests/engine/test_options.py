import dataclasses
import json
import tracemalloc

import numba
import numpy as np
import pytest
from hypothesis import given

from gridcomm import Channel, make_batch
from gridcomm.channel import kernels as channel_kernels
from gridcomm.engine import TASKS, configure
from gridcomm.engine import kernels as engine_kernels
from gridcomm.engine.batch import MAX_BATCH_BYTES, row_bytes
from gridcomm.tasks.grid import kernels as grid_kernels
from tests.engine.strategies import ROUGH, configs, rollout

BASE = {"size": 5, "n_agents": 3, "max_steps": 8, "channel": Channel(vocab=3, gated=True)}
CHANGES = {
    "size": 6,
    "n_agents": 4,
    "max_steps": 7,
    "slip": 0.5,
    "shaping": 1,
    "frame_stack": 2,
    "channel": None,
    "vision_range": None,
    "see_teammates": True,
    "observation": "paper",
}
CHANNEL_CHANGES = {
    "talk_rounds": 1,
    "window": 2,
    "length": 2,
    "vocab": None,
    "noise": 0.5,
    "drop": 0.5,
    "delay": 1,
    "range": 2,
    "cost": 1,
    "gated": False,
    "targeted": True,
}


def played(task, **options):
    env = make_batch(task, 3, **{**BASE, **options})
    env.reset(0)
    return rollout(env, 10).tolist()


def variations(task):
    """Every option, and every field of the channel, changed alone."""
    for name in configure(task).options():
        yield {name: CHANGES[name]}
    for field in dataclasses.fields(Channel):
        change = {field.name: CHANNEL_CHANGES[field.name]}
        yield {"channel": dataclasses.replace(BASE["channel"], **change)}


@pytest.mark.parametrize("task", ["Navigate-v0", "Forced-v0"])
def test_each_option_has_an_effect(task):
    usual = played(task)
    assert usual == played(task)
    for change in variations(task):
        assert played(task, **change) != usual, change


def test_changing_an_option_never_recompiles():
    def compiled():
        return {
            name: len(kernel.signatures)
            for module in (channel_kernels, engine_kernels, grid_kernels)
            for name, kernel in vars(module).items()
            if isinstance(kernel, numba.core.dispatcher.Dispatcher)
        }

    for task in ("Navigate-v0", "Forced-v0"):
        played(task)
        played(task, shaping=0.1, frame_stack=2, autoreset="next_step", channel={"window": 1})
    before = compiled()
    assert before["send"] > 0
    for task in ("Navigate-v0", "Forced-v0"):
        for change in [*variations(task), {"channel": ROUGH}, {"size": np.int16(9), "slip": 1}]:
            played(task, **change)
        single = make_batch(task, channel=None)
        single.reset(2**80)
        for dtype in (np.int8, np.uint32, np.float32):
            single.step(np.ones((2, 1), dtype).T)
    assert compiled() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vison_range": 2}, "did you mean 'vision_range'"),
        ({"size": 1}, "size must be a whole number from 2 to 1,024, got 1"),
        ({"size": True}, "size .* got True"),
        ({"size": 10.5}, "size .* got 10.5"),
        ({"size": 10**9}, "size .* to 1,024"),
        ({"size": 2, "n_agents": 3}, "needs 6 distinct cells .* has 4"),
        ({"n_agents": 1}, "n_agents .* from 2 to 64"),
        ({"size": 100, "n_agents": 65}, "n_agents .* from 2 to 64"),
        ({"max_steps": 0}, "max_steps .* from 1 to 100,000"),
        ({"max_steps": 5, "max_cycles": 6}, "give only one"),
        ({"frame_stack": 65}, "frame_stack .* from 1 to 64"),
        ({"slip": float("nan")}, "slip .* from 0 to 1"),
        ({"vision_range": -1}, "vision_range .* from 0"),
        ({"see_teammates": "no"}, "see_teammates must be true or false"),
        ({"see_teammates": True, "observation": "paper"}, "see_teammates needs"),
        ({"observation": "papr"}, "did you mean 'paper'"),
        ({"channel": 8}, "channel must be a Channel"),
        ({"channel": {"vocabulary": 8}}, "did you mean 'vocab'"),
        ({"channel": {"vocab": 1}}, "vocab .* from 2 to 4,096"),
        ({"channel": {"length": 0}}, "length .* from 1 to 256"),
        ({"channel": {"length": 65, "vocab": 64}}, "4,160, past the limit of 4,096"),
        ({"channel": {"drop": 1.5}}, "drop .* from 0 to 1, got 1.5"),
        ({"channel": {"noise": 1.5}}, "noise .* from 0 to 1"),
        ({"channel": {"delay": 257}}, "delay .* from 0 to 256"),
        ({"channel": {"cost": 0.1}}, "cost needs gated"),
        ({"num_envs": 0}, "num_envs .* from 1"),
        ({"num_envs": 10**12}, "past the limit of 2,048 MiB .* at most"),
        ({"autoreset": "next"}, "did you mean 'next_step'"),
    ],
)
def test_a_bad_option_is_refused_with_its_cause(options, message):
    with pytest.raises(ValueError, match=message):
        make_batch("Navigate-v0", **options)


def test_an_unknown_task_is_refused_with_the_nearest():
    with pytest.raises(ValueError, match="did you mean 'Forced-v0'"):
        make_batch("Forced")


@pytest.mark.parametrize(
    "options",
    [
        {"size": 1024, "n_agents": 64, "frame_stack": 64, "max_steps": 100_000},
        {"channel": Channel(256, 16, delay=256)},
        {"channel": Channel(1, 4096)},
        {"size": 4, "n_agents": 8},
    ],
)
def test_the_limits_themselves_work(options):
    env = make_batch("Navigate-v0", **options)
    env.reset(0)
    assert np.isfinite(rollout(env, 2)).all()


def test_the_memory_limit_counts_what_a_step_really_takes():
    options = {"n_agents": 4, "frame_stack": 3, "channel": ROUGH}
    played("Navigate-v0", **options)
    tracemalloc.start()
    env = make_batch("Navigate-v0", 2000, **options)
    env.reset(0)
    tracemalloc.reset_peak()
    env.step(np.zeros((2000, 4, env.layout.action_width), np.int64))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= 2000 * row_bytes(env.layout) <= 2 * peak
    with pytest.raises(ValueError, match="past the limit"):
        make_batch("Navigate-v0", MAX_BATCH_BYTES // row_bytes(env.layout) + 1, **options)


def test_forceds_horizon_follows_its_size_unless_given():
    assert configure("Forced-6x6-v0").replace(size=15).max_steps == 30
    assert configure("Forced-v0", max_cycles=7).replace(size=15).max_steps == 7


@given(configs())
def test_options_survive_json(config):
    assert configure(config.task.id, **json.loads(json.dumps(config.options()))) == config


def test_the_presets():
    presets = {id: configure(id) for id in TASKS if id.startswith("Paper")}
    assert {id: (config.size, config.vision_range) for id, config in presets.items()} == {
        "Paper-v0": (10, 2),
        "Paper-6x6-Full-v0": (6, None),
        "Paper-6x6-v0": (6, 3),
        "Paper-10x10-v0": (10, 2),
        "Paper-15x15-v0": (15, 2),
    }
    assert {(c.channel, c.frame_stack, c.max_steps) for c in presets.values()} == {
        (Channel(1, 2), 4, 200)
    }
