"""Who listens to whom, on teams with planted weights."""

import numpy as np
import pytest

import gridcomm
from gridcomm.analysis.protocol.attention import who_listens
from gridcomm.engine import configure
from gridcomm.evaluation.arena import TaskArena
from gridcomm.teams import SCRIPTED


def weighing(weights):
    """A random team whose `attention` is `weights(layout, obs)`."""

    def team(spec, seat, rng):
        agent = SCRIPTED["random"](spec, seat, rng)
        agent.attention = lambda obs, first: weights(spec.layout, obs)
        return agent

    return team


FIRST_SLOT = weighing(lambda layout, obs: np.tile([0.75, 0.25], (len(obs), 1)))


def listened(team, task, **options):
    return who_listens(team, TaskArena(configure(task, **options)), 20, 0)


def test_the_report_shows_each_slots_weight_under_its_sender():
    options = {"n_agents": 3, "max_steps": 3, "channel": gridcomm.Channel(length=1)}
    found = gridcomm.explain(FIRST_SLOT, "Forced-6x6-v0", episodes=20, **options)
    summary = found.to_dict()["attention"]
    assert summary["weight"] == [[None, 0.75, 0.25], [0.75, None, 0.25], [0.75, 0.25, None]]
    assert summary["even"] == [[None, 0.5, 0.5], [0.5, None, 0.5], [0.5, 0.5, None]]
    section = found.to_html().partition('<section id="attention">')[2].partition("</section>")[0]
    assert section.count("0.75 <small>(0.50)</small>") == 3


def test_a_team_that_prefers_near_senders_shows_it_by_distance():
    def near(layout, obs):
        offsets = np.stack([obs[:, layout.observation[f"teammate_{k}"]] for k in (0, 1)], axis=1)
        return np.exp(-np.linalg.norm(offsets, axis=2))

    bands = listened(weighing(near), "Spread-v0").by_distance
    assert sum(band.messages for band in bands) == 20 * 24 * 6
    assert len(bands) == 5
    for band in bands:
        assert np.exp(-band.furthest) < band.weight < np.exp(-band.nearest)


def test_a_hidden_sender_is_named_and_only_messages_that_came_count():
    found = listened(
        FIRST_SLOT, "SwitchRiddle-v0", max_steps=6, channel=gridcomm.Channel(talk_rounds=1)
    )
    assert np.nanmin(found.weight) == np.nanmax(found.weight) == 0.75
    assert np.nanmin(found.even) == 1
    assert np.isfinite(np.diag(found.weight)).any()  # an occupant can hear itself
    assert found.by_distance == []


@pytest.mark.parametrize(
    ("team", "channel"), [(SCRIPTED["talker"], {}), (FIRST_SLOT, None), (FIRST_SLOT, {"drop": 1})]
)
def test_without_weights_or_messages_there_is_nothing_to_show(team, channel):
    assert listened(team, "SwitchRiddle-v0", channel=channel) is None


def test_weights_of_another_shape_are_refused():
    with pytest.raises(ValueError, match=r"agent_0: attention must give .* \(20, 3\)"):
        listened(FIRST_SLOT, "SwitchRiddle-v0", n_agents=4)
