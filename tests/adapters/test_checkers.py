"""The libraries' own checkers, on every id and on random configurations."""

import functools
import types

import gymnasium
import pettingzoo.test as zoo
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from stable_baselines3.common.env_checker import check_env as sb3_check_env

import gridcomm
from gridcomm import rendering
from gridcomm.engine.tasks import BUILT_IN
from tests.engine.strategies import configs

# Advice that does not apply. Any other warning from a checker fails the test.
pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings(
        "error::UserWarning",
        "ignore:Action space for each agent probably should be",  # mixed actions are a Dict
        "ignore:Observation numpy array is all zeros",  # Paper, with no goal in sight
        "ignore:.*maximum and minimum.* values are equal",  # a vision range below 1
        "ignore:.*we recommend using a symmetric and normalized",  # forces lie in [0, 1]
        "ignore:We recommend you to use a symmetric and normalized",
        "ignore:Your observation .*has an unconventional shape",  # the team's (n_agents, D)
    ),
]


def check_all(task, **options):
    parallel = functools.partial(gridcomm.parallel_env, task, **options)
    turns = functools.partial(gridcomm.env, task, **options)
    zoo.api_test(turns(), num_cycles=25)
    zoo.parallel_api_test(parallel(), num_cycles=25)
    zoo.seed_test(turns, num_cycles=15)
    zoo.parallel_seed_test(parallel, num_cycles=15)
    zoo.state_test(turns(), parallel())
    for partner in (None, "random"):
        env = gymnasium.make(f"gridcomm/{task}", partner=partner, **options).unwrapped
        check_env(env, skip_render_check=True)
        if not env.layout.mixed:
            sb3_check_env(env)


@pytest.mark.parametrize("task", sorted(BUILT_IN))
def test_every_id(task):
    check_all(task)
    if task == "SwitchRiddle-v0":  # the checker's random moves tell, which ends it before the limit
        return
    # On a large grid, so that no episode is won by chance before the limit.
    large = {"size": 100} if "size" in gridcomm.make_batch(task).config.options() else {}
    makers = {
        name: functools.partial(getattr(gridcomm, name), task, **large)
        for name in ("env", "parallel_env")
    }
    zoo.max_cycles_test(types.SimpleNamespace(**makers))


@settings(max_examples=25)
@given(configs())
def test_random_configurations(config):
    check_all(config.task.id, **{**config.options(), "max_steps": config.max_steps + 2})


@pytest.mark.parametrize("task", sorted(BUILT_IN))
def test_rendering(task, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.setattr(rendering, "Renderer", functools.partial(rendering.Renderer, fps=1000))
    zoo.render_test(functools.partial(gridcomm.env, task))
    check_env(gymnasium.make(f"gridcomm/{task}").unwrapped)
