"""A2C and PPO for the grid tasks, on one collector."""

from gridcomm.baselines.algorithms import Algorithm
from gridcomm.baselines.on_policy.recipe import OnPolicyRecipe
from gridcomm.baselines.on_policy.silent_start import make_learner
from gridcomm.baselines.on_policy.team import NetworkTeam

ALGORITHM = Algorithm(OnPolicyRecipe, make_learner, NetworkTeam)
