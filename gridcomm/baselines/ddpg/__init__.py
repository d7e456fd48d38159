"""DDPG with a centralised critic, for Spread, and the message protocols of Meli et al."""

from gridcomm.baselines.algorithms import Algorithm
from gridcomm.baselines.ddpg.learner import DDPGLearner
from gridcomm.baselines.ddpg.recipe import DDPGRecipe
from gridcomm.baselines.ddpg.team import ActorTeam

ALGORITHM = Algorithm(DDPGRecipe, DDPGLearner, ActorTeam)
