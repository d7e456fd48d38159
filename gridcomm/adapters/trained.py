"""What the teams made from other frameworks' policies have in common."""

import contextlib
from collections.abc import Iterator

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.common.extras import needs
from gridcomm.engine import Config, Layout
from gridcomm.engine.batch import layout_of
from gridcomm.teams import Spec

with needs("baselines"):
    import torch


def check_inputs(trained_on: Config, spec: Spec, seat: int) -> None:
    """Refuse a task whose observations or actions mean something other than in training."""
    then, now = layout_of(trained_on), spec.layout
    if then.n_agents != now.n_agents:
        difference = "number of agents"
    elif then.observation_names(seat) != now.observation_names(seat):
        difference = "observation's columns"
    elif _actions(then) != _actions(now):
        difference = "actions"
    else:
        check_conventions(trained_on, spec)
        return
    raise _mismatch(trained_on, spec, difference)


def check_conventions(trained_on: Config, spec: Spec) -> None:
    now = spec.config.rules.conventions()
    for name, value in trained_on.rules.conventions().items():
        if now.get(name) != value:
            raise _mismatch(trained_on, spec, name)


def _mismatch(trained_on: Config, spec: Spec, difference: str) -> ValueError:
    return ValueError(
        f"this team was trained on {trained_on}, which differs from {spec.config} in the "
        f"{difference}: name the task and options that it was trained on"
    )


def _actions(layout: Layout) -> tuple[object, ...]:
    return layout.moves.names, layout.action_names, layout.action_space()


def restarts(spec: Spec, first: Array) -> Array:
    """The rows whose recurrent state is reset.

    These frameworks reset it only between episodes, so in training a seat's new occupant inherited
    the previous occupant's state. Play must do the same.
    """
    return np.asarray(first, bool) & ("active" not in spec.config.rules.provides)


@contextlib.contextmanager
def sampling_from(rng: np.random.Generator, device: torch.device) -> Iterator[None]:
    """Seed torch's global generators, which the frameworks sample from, and then restore them.

    `torch.manual_seed` and `fork_rng` would reach every GPU, so only `device` and the CPU are set.
    """
    seed = int(rng.integers(2**63))
    with contextlib.ExitStack() as restore:
        restore.callback(torch.set_rng_state, torch.get_rng_state())
        torch.default_generator.manual_seed(seed)
        if device.type != "cpu":
            backend = torch.get_device_module(device)
            restore.callback(backend.set_rng_state, backend.get_rng_state(device), device)
            backend.set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        yield
