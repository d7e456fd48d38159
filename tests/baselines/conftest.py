import runpy
from pathlib import Path
from unittest import mock

import pytest
from gymnasium import spaces

import gridcomm
from gridcomm.engine import tasks
from tests.adapters.games.games import Masked, Motley
from tests.engine.lobby import LobbyRules

GAMES = {
    "Motley-v0": Motley,
    "Masked-v0": Masked,
    "MaskedPair-v0": lambda: Masked(actions=spaces.MultiDiscrete([3, 3])),
}


def with_a_channel(game):
    return lambda: gridcomm.with_channel(game(), gridcomm.Channel(length=1, vocab=3))


@pytest.fixture(scope="module")
def planted_tasks():
    """The manual's Corridor, a world whose seats come and go, and games with unusual moves."""
    with mock.patch.dict(tasks.TASKS), mock.patch.object(tasks, "LISTENERS", []):
        runpy.run_path(Path(__file__).parents[2] / "examples" / "own_task.py")
        gridcomm.register("Lobby-v0", LobbyRules, channel={"length": 2, "vocab": 3})
        for name, game in GAMES.items():
            gridcomm.register(name, with_a_channel(game))
        yield


@pytest.fixture(scope="module")
def workers_in_this_process():
    """Starting a worker takes longer than a tiny run does."""
    from gridcomm.baselines.runs import workers

    def run_here(calls, size):
        for call in calls:
            try:
                outcome = call.function(call.folder, lambda row: None), None
            except ValueError as error:
                outcome = None, error
            yield call.key, *outcome

    with mock.patch.object(workers, "_run_locally", run_here):
        yield
