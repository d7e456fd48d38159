"""A TorchRL policy as a team.

Such a policy takes all agents' observations in one tensor. Each seat runs a copy of its own, with
zeros in its teammates' places, so nothing but the channel can pass between seats.
"""

import copy
from typing import Any

import numpy as np

from gridcomm.adapters.torchrl.env import GROUP, TorchRLEnv, flat_actions
from gridcomm.adapters.trained import check_inputs, restarts, sampling_from
from gridcomm.common.arrays import Array
from gridcomm.common.extras import needs
from gridcomm.engine import BatchEnv
from gridcomm.teams import Spec, spec_of
from gridcomm.teams.greedy import HasGreedy
from gridcomm.worlds.base import ACTIVE

with needs("torchrl"):
    import torch
    from tensordict import TensorDict, TensorDictBase, unravel_key
    from tensordict.nn import TensorDictModuleBase
    from torchrl import envs

# These change neither observations nor actions. A policy that reads a key they add is refused.
_HARMLESS = (envs.DoubleToFloat, envs.RewardSum, envs.StepCounter)
_ROWS, _STEPS = 32, 6  # the size of the test for a centralised policy


def torchrl_team(policy: TensorDictModuleBase, env: envs.EnvBase) -> "PolicyTeam":
    """Make a team of a copy of the policy, as it is now. Each seat sees only its own observation.

    A ValueError refuses a centralised policy, and one whose inputs a seat cannot reproduce.

    The policy may have shared or separate weights, and a memory from `InitTracker` and a
    `TensorDictPrimer` of zeros. The transforms may be `ObservationNorm`, `StepCounter` and those of
    the rewards. Use the task's `frame_stack` in place of `CatFrames`, and replace a `VecNorm`,
    whose statistics all rows must share, with its `to_observation_norm()`. A transform that `env`
    lacks cannot be detected. The team plays only options that keep the number of agents, the
    observation's columns and the actions.

    Args:
        policy: The actor, without an exploration module or a critic.
        env: The `gridcomm.torchrl_env` that it was trained on, with its transforms.
    """
    if not isinstance(policy, TensorDictModuleBase):
        raise ValueError(f"torchrl_team takes a TensorDictModule, got {policy!r:.80}")
    team = PolicyTeam(policy, env)
    _check_decentralised(team)
    return team


class PolicyTeam(HasGreedy):
    def __init__(self, policy: TensorDictModuleBase, env: Any) -> None:
        bare, transforms = _unwrap(env)
        self.config, self.flat, self.device = bare.config, bare.flat, bare.device
        self.dtype = bare.real_dtype
        self.policy = copy.deepcopy(policy).eval().to(self.device)
        self.norms: list[envs.ObservationNorm] = []
        self.init_keys: list[str] = []
        self.blank_memory: dict[Any, torch.Tensor] = {}
        for transform in transforms:
            kind = type(transform)  # a subclass may do anything
            if kind is envs.InitTracker:
                self.init_keys.append(transform.init_key)
            elif kind is envs.TensorDictPrimer and _starts_at_zero(transform):
                for key in transform.primers.keys(True, True):
                    self.blank_memory[key] = env.observation_spec[key].zero()[0]
            elif kind is envs.ObservationNorm and _same_in_every_row(transform):
                self.norms.append(copy.deepcopy(transform.clone()))
                self.norms[-1].set_missing_tolerance(True)  # a seat has no `state`
            elif kind not in _HARMLESS and not _changes_only_rewards(transform):
                raise ValueError(
                    f"this policy cannot be played as it was trained: a seat cannot repeat its "
                    f"{kind.__name__}. It can repeat an ObservationNorm that all rows share, a "
                    "primer of zeros, and the task's own frame_stack"
                )

    def __call__(self, spec: Spec, seat: int, rng: np.random.Generator) -> "PolicyAgent":
        check_inputs(self.config, spec, seat)
        return PolicyAgent(self, spec, seat, rng)


class PolicyAgent:
    def __init__(self, team: PolicyTeam, spec: Spec, seat: int, rng: np.random.Generator) -> None:
        self._team, self._spec, self._seat, self._rng = team, spec, seat, rng
        self._policy = copy.deepcopy(team.policy)  # a shared module could pass data between seats
        self._memory: dict[Any, torch.Tensor] | None = None

    def act(self, obs: Array, first: Array) -> Any:
        layout = self._spec.layout
        flat = flat_actions(self.alone(obs, first), layout, self._team.flat)
        return layout.unflatten(flat[:, self._seat])

    def alone(self, obs: Array, first: Array) -> TensorDictBase:
        """Run the policy with zeros in place of the teammates' observations."""
        seats = (len(obs), self._spec.layout.n_agents)
        shown, new = np.zeros((*seats, obs.shape[1]), np.float32), np.zeros(seats, np.bool_)
        shown[:, self._seat], new[:, self._seat] = obs, first
        return self.forward(shown, new)

    def forward(self, obs: Array, first: Array) -> TensorDictBase:
        """Run the policy on (rows, n_agents, D), as the environment and its transforms would."""
        team, columns = self._team, self._spec.layout.observation
        own: dict[str, Any] = {"observation": torch.tensor(obs, dtype=team.dtype)}
        if ACTIVE in columns:
            own |= {"active": obs[..., columns[ACTIVE]] > 0, "first": first[..., None].copy()}
        data = TensorDict({GROUP: TensorDict(own, first.shape)}, (len(obs),), device=team.device)
        fresh = torch.tensor(restarts(self._spec, first[:, self._seat]) | (self._memory is None))
        data.update({key: fresh[:, None].clone() for key in team.init_keys})
        for key, blank in team.blank_memory.items():
            kept = (self._memory or {}).get(key, blank).expand(len(obs), *blank.shape).clone()
            kept[fresh] = 0
            data[key] = kept
        for norm in team.norms:
            data = norm(data)
        if missing := [key for key in self._policy.in_keys if key not in data.keys(True)]:
            raise ValueError(
                f"this policy reads {missing[0]!r}, which a seat does not have: it has its own "
                "observation, and the memory of the environment's InitTracker and primers"
            )
        modes = envs.ExplorationType
        mode = modes.DETERMINISTIC if team.deterministic else modes.RANDOM
        sampling = sampling_from(self._rng, team.device)
        with torch.no_grad(), envs.set_exploration_type(mode), sampling:
            data = self._policy(data)
        self._memory = {
            key: data.get(unravel_key(("next", key)), data[key]) for key in team.blank_memory
        }
        return data


def _unwrap(env: Any) -> tuple[TorchRLEnv, list[envs.Transform]]:
    if isinstance(env, TorchRLEnv):
        return env, []
    if not isinstance(env, envs.TransformedEnv):
        raise ValueError(f"env must come from gridcomm.torchrl_env, got {type(env).__name__}")
    bare, inner = _unwrap(env.base_env)
    return bare, inner + _leaves(env.transform)


def _leaves(transform: envs.Transform) -> list[envs.Transform]:
    if type(transform) is not envs.Compose:
        return [transform]
    return [leaf for part in transform for leaf in _leaves(part)]


def _changes_only_rewards(transform: envs.Transform) -> bool:
    written = {key if isinstance(key, str) else key[-1] for key in transform.out_keys or ()}
    return written == {"reward"} and not transform.in_keys_inv


def _starts_at_zero(primer: envs.TensorDictPrimer) -> bool:
    values = primer.default_value
    return not primer.random and isinstance(values, dict) and set(values.values()) <= {0}


def _same_in_every_row(norm: envs.ObservationNorm) -> bool:
    return not norm.in_keys_inv and all(
        part.shape[:-2].numel() == 1 for part in (norm.loc, norm.scale)
    )


def _check_decentralised(team: PolicyTeam) -> None:
    """Each seat's outputs must be the same alone as beside its teammates, under equal noise."""
    batch, spec = BatchEnv(team.config, _ROWS), spec_of(team.config)
    together, *seats = (
        team(spec, seat, np.random.default_rng(0)) for seat in (0, *range(batch.n_agents))
    )
    obs, _ = batch.reset(0)
    for _ in range(_STEPS):
        joint = together.forward(obs, batch.first)
        for seat, agent in enumerate(seats):
            alone = agent.alone(obs[:, seat], batch.first[:, seat])
            for key, value in joint[GROUP].items(True, True):
                if not _agree(value[:, seat], alone[GROUP][key][:, seat]):
                    raise ValueError(
                        f"this policy is centralised: agent_{seat}'s {key!r} depends on what its "
                        "teammates observe, so it cannot be split into seats. Train an actor in "
                        "which agents share nothing but weights, and pass it without its critic"
                    )
        obs = batch.step_flat(flat_actions(joint, spec.layout, team.flat))[0]


def _agree(one: torch.Tensor, other: torch.Tensor) -> bool:
    return torch.allclose(one.double(), other.double(), rtol=1e-4, atol=1e-5, equal_nan=True)
