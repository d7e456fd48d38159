"""A Stable-Baselines3 model as a team, so that it can be evaluated, watched and explained."""

import copy
from typing import Any

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.common.extras import needs
from gridcomm.engine import Config
from gridcomm.teams import Spec

with needs("sb3"):
    import torch
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.vec_env import VecNormalize
    from stable_baselines3.dqn.policies import DQNPolicy


def sb3_team(model: BaseAlgorithm, normalize: VecNormalize | None = None) -> "ModelTeam":
    """Seat one model in every seat. Each seat's copy sees only that seat's observation.

    Args:
        model: Trained on `gridcomm.sb3_env`, or on the Gymnasium view with a partner.
        normalize: The `VecNormalize` that it was trained under. Found by itself, unless the
            model was loaded without its environment.
    """
    if not isinstance(model, BaseAlgorithm):
        raise ValueError(f"sb3_team takes a Stable-Baselines3 model, got {model!r:.80}")
    if hasattr(model.policy, "lstm_actor"):
        raise ValueError("sb3_team takes no recurrent policy: use the frame_stack option instead")
    if normalize is None:
        normalize = model.get_vec_normalize_env()
    # A saved model does not say that it was normalized, but its last observations often show it.
    last_obs: Any = model._last_obs if isinstance(model._last_obs, np.ndarray) else []
    if normalize is None and not all(obs in model.observation_space for obs in last_obs):
        raise ValueError(
            "this model was trained on normalized observations: pass its VecNormalize as normalize="
        )
    return ModelTeam(model, normalize)


class ModelTeam:
    """`config` is the task of the model's environment, or None if it has none."""

    def __init__(self, model: BaseAlgorithm, normalize: VecNormalize | None) -> None:
        env = model.get_env()
        config = env.get_attr("config")[0] if env is not None and env.has_attr("config") else None
        self.config = config if isinstance(config, Config) else None
        self.network: Any = model.policy
        self.normalize: Any = normalize if normalize is not None and normalize.norm_obs else None
        self.deterministic = False

    def greedy(self) -> "ModelTeam":
        if self.deterministic:
            return self
        twin = copy.copy(self)
        twin.deterministic = True
        return twin

    def __call__(self, spec: Spec, seat: int, rng: np.random.Generator) -> "ModelAgent":
        trained, here = self.network.observation_space.shape, spec.observation_space.shape
        if trained == (spec.config.n_agents, *here):
            raise ValueError(
                "this model controls the whole team and sees every observation, so it cannot be "
                "split into seats: train on gridcomm.sb3_env instead"
            )
        if trained != here or self.network.action_space != spec.action_space:
            raise ValueError(
                f"the model takes observations of shape {trained} and acts in "
                f"{self.network.action_space}, but on {spec.config} an agent has {here} and "
                f"{spec.action_space}: name the task and options that it was trained on"
            )
        return ModelAgent(self, spec, rng)

    def __deepcopy__(self, memo: dict[int, Any]) -> "ModelTeam":
        return self  # playing changes no weight, and a policy in training cannot be copied

    def inputs(self, obs: torch.Tensor) -> torch.Tensor:
        obs = obs.to(self.network.device, torch.float32)
        if self.normalize is None:
            return obs
        moments, limit = self.normalize.obs_rms, self.normalize.clip_obs
        scale = obs.new_tensor(np.sqrt(moments.var + self.normalize.epsilon))
        return ((obs - obs.new_tensor(moments.mean)) / scale).clamp(-limit, limit)


class ModelAgent:
    def __init__(self, team: ModelTeam, spec: Spec, rng: np.random.Generator) -> None:
        self._team, self._moves, self._rng = team, spec.layout.moves, rng

    def act(self, obs: Array, first: Array) -> Array:
        inputs = self._team.inputs(torch.tensor(obs)).cpu().numpy()
        # The library samples from torch's global generator: lend it this seat's dice.
        with torch.random.fork_rng():
            torch.manual_seed(int(self._rng.integers(2**63)))
            return self._team.network.predict(inputs, deterministic=self._team.deterministic)[0]

    def policy(self, obs: torch.Tensor) -> torch.Tensor:
        """Move probabilities or forces, differentiably. For DQN, the softmax of its values."""
        network, inputs = self._team.network, self._team.inputs(obs)
        if isinstance(network, DQNPolicy):
            return network.q_net(inputs).softmax(-1).to(obs.device)
        if self._moves.discrete:
            parts = network.get_distribution(inputs).distribution
            return (parts[0] if isinstance(parts, list) else parts).probs.to(obs.device)
        forces = network._predict(inputs, deterministic=True)[:, : self._moves.width]
        return ((forces + 1) / 2 if network.squash_output else forces.clamp(0, 1)).to(obs.device)
