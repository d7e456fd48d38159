"""Integrated Gradients through an actor that lists goals and teammates nearest first."""

import numpy as np
import pytest
import torch

from gridcomm.analysis import attribute, record
from gridcomm.analysis.errors import NotApplicableError
from gridcomm.baselines import load_recipe
from gridcomm.baselines.algorithms.ddpg.networks import DeterministicActor
from gridcomm.baselines.algorithms.ddpg.team import ActorAgent, ActorTeam
from gridcomm.teams import spec_of


def played(name="spread-learnable", **settings):
    """Random weights treat each place in a list differently, so the policy has large jumps."""
    recipe = load_recipe(name, {"max_steps": 2, "hidden": 16, **settings})
    torch.manual_seed(0)
    team = ActorTeam(
        recipe, DeterministicActor(recipe, range(recipe.config().n_agents)).state_dict()
    )
    return team, record(team, episodes=20)


@pytest.mark.parametrize(
    ("baseline", "settings"),
    [("neutral", {}), ("data", {}), ("data", {"n_agents": 4, "frame_stack": 2, "shared": False})],
    ids=str,
)
def test_attributions_converge(baseline, settings):
    for found in attribute(*played(**settings), baseline, episodes=4):
        assert found.completeness_error < 0.03
        assert baseline != "neutral" or found.baseline_error < 0.01


def test_without_the_order_held_there_are_none(monkeypatch):
    monkeypatch.delattr(ActorAgent, "policy_around")
    with pytest.raises(NotApplicableError, match="jumps"):
        attribute(*played(max_steps=1), "data", episodes=4)


def test_from_zero_they_equal_finite_differences_of_the_policy_itself():
    """Scaling an observation keeps its order, so this path has no jump to avoid."""
    team, recording = played(max_steps=1)
    agent, obs = team(spec_of(team.config), 1, None), recording.observations[:, 1]
    points = np.linspace(0.005, 0.995, 100)[:, None, None] * obs
    expected = []
    for nudge in np.eye(obs.shape[1])[:, None] * obs * 1e-4:
        above, below = (
            agent.policy(torch.tensor(points + sign * nudge).flatten(0, 1)) for sign in (1, -1)
        )
        expected.append(((above - below) / 2e-4).view(100, -1, 4).mean(0).abs().mean(0))
    found = attribute(team, recording, "zero")[1]
    assert abs(found.values - np.array(expected)).sum() < 0.03 * found.values.sum()


def test_holding_the_order_is_sorting_by_hand():
    team, recording = played()
    agent, obs = team(spec_of(team.config), 0, None), torch.tensor(recording.observations[:1, 0])
    near_first, far_first = obs.clone(), obs.clone()
    near_first[0, 4:10] = torch.tensor([0.1, 0, 0, 0.5, -0.9, 0])
    far_first[0, 4:10] = torch.tensor([-0.9, 0, 0, 0.5, 0.1, 0])
    as_numbered, reversed_ = agent.policy_around(near_first), agent.policy_around(far_first)
    assert torch.equal(as_numbered(near_first), agent.policy(near_first))
    assert torch.allclose(reversed_(far_first), as_numbered(near_first))
    assert torch.allclose(reversed_(near_first), as_numbered(far_first))
    assert not torch.allclose(as_numbered(far_first), agent.policy(far_first), atol=1e-3)
