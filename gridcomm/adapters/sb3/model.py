"""A Stable-Baselines3 model as a team, so that it can be evaluated, watched and explained."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, Literal, cast

import numpy as np
from gymnasium import spaces

from gridcomm.adapters.games.rules import GameRules
from gridcomm.adapters.sb3 import records
from gridcomm.adapters.sb3.inputs import Normalize, Stack, Transform, apply
from gridcomm.adapters.sb3.wrappers import Pipeline, examine
from gridcomm.adapters.trained import check_conventions, restarts, sampling_from
from gridcomm.common.arrays import Array
from gridcomm.common.extras import needs
from gridcomm.teams import Spec
from gridcomm.teams.greedy import HasGreedy

with needs("sb3"):
    import torch
    from stable_baselines3.common.base_class import BaseAlgorithm
    from stable_baselines3.common.vec_env import VecNormalize
    from stable_baselines3.dqn.policies import DQNPolicy


def sb3_team(
    model: BaseAlgorithm,
    normalize: VecNormalize | Literal[False] | None = None,
    *,
    ignore: Sequence[type] = (),
) -> "ModelTeam":
    """Put one model in every seat. Each seat's copy sees only that seat's observation.

    Observations are transformed as the wrappers of the model's environment did in training. Where
    that cannot be done, a ValueError names the cause.

    - These wrappers are applied: `VecNormalize` and `VecFrameStack`; Gymnasium's
      `FrameStackObservation`, `RescaleObservation`, `TimeAwareObservation` and
      `FlattenObservation`; and SuperSuit's `frame_stack`, `normalize_obs`, `agent_indicator`,
      `pad_observations`, `flatten` and `dtype`. In a `SubprocVecEnv` they are refused.
    - Those libraries' monitors, recorders, time limits and reward wrappers are ignored, and so is
      `black_death`. Any other wrapper is refused, unless its class is in `ignore`.
    - A model that has lost its `VecNormalize`, or has a new one, needs `normalize`. So does a DQN,
      SAC, TD3 or DDPG model that was loaded with an environment that has none.
    - A model loaded without an environment needs its task named in `evaluate`. Its spaces and last
      observations must fit that task, as must those of SuperSuit with `num_cpus` above 1. A lost
      wrapper that changes neither, such as a delay, cannot be detected.

    The team samples its actions from the evaluation's seed, and `greedy()` is deterministic.

    Args:
        model: Trained on `gridcomm.sb3_env`, on the Gymnasium view with a partner, or on the
            parallel environment through SuperSuit. It may be sb3-contrib's `RecurrentPPO`.
        normalize: The `VecNormalize` that it was trained under, or False if its observations were
            not normalized. By default, that of the model's environment.
        ignore: Classes of further wrappers that you know to leave observations and actions alone.
    """
    if not isinstance(model, BaseAlgorithm):
        raise ValueError(f"sb3_team takes a Stable-Baselines3 model, got {model!r:.80}")
    if not isinstance(model.observation_space, spaces.Box):
        raise ValueError(
            f"a wrapper made this model's observations a {type(model.observation_space).__name__}, "
            "which a seat cannot repeat: train on observations that are a Box"
        )
    if not (normalize is None or normalize is False or isinstance(normalize, VecNormalize)):
        raise ValueError(f"normalize must be a VecNormalize or False, got {normalize!r:.80}")
    if not (isinstance(ignore, Sequence) and all(isinstance(kind, type) for kind in ignore)):
        raise ValueError(f"ignore must be a list of wrapper classes, got {ignore!r:.80}")
    return ModelTeam(model, normalize, examine(model.get_env(), tuple(ignore)))


class ModelTeam(HasGreedy):
    """`config` is the task of the model's environment, or None if it has none."""

    def __init__(
        self,
        model: BaseAlgorithm,
        normalize: VecNormalize | Literal[False] | None,
        pipeline: Pipeline,
    ) -> None:
        self._pipeline = pipeline
        self.config = pipeline.config
        self.network: Any = model.policy
        self._shared = list(pipeline.shared)
        if normalize is None:
            normalize = model.get_vec_normalize_env()
            records.check_normalization(model, normalize)
        else:
            self._shared = [part for part in self._shared if not isinstance(part, Normalize)]
            if normalize and normalize.norm_obs:
                self._insert(Normalize(normalize))
        self.normalize = cast(Any, normalize if normalize and normalize.norm_obs else None)
        if self.normalize and model.num_timesteps and self.normalize.obs_rms.count < 1:
            raise ValueError(
                "this VecNormalize is new, and lacks the statistics that the model was trained on: "
                "restore them with VecNormalize.load"
            )
        self._last_inputs = None if self._shared else records.last_inputs(model)
        self._checked: set[str] = set()

    def _insert(self, normalize: Normalize) -> None:
        """Place the normalization among the frame stacks, where its statistics' width fits."""
        place, width = len(self._shared), int(np.prod(self.network.observation_space.shape))
        while width != normalize.source.obs_rms.mean.size:
            stack = self._shared[place - 1] if place else None
            if not isinstance(stack, Stack):
                raise ValueError(
                    f"the VecNormalize is for observations of shape "
                    f"{normalize.source.obs_rms.mean.shape}, but the model takes "
                    f"{self.network.observation_space.shape}: if a frame stack lay between them, "
                    "load the model with an environment that has it"
                )
            place, width = place - 1, width // stack.frames
        self._shared.insert(place, normalize)

    def __call__(self, spec: Spec, seat: int, rng: np.random.Generator) -> "ModelAgent":
        seats, widths = self._pipeline.seats, self._pipeline.widths
        if seats is None:
            if isinstance(spec.config.rules, GameRules) or str(spec.config) not in self._checked:
                space = self._pipeline.space or self.network.observation_space
                actions = self.network.action_space
                records.check_unwrapped(space, actions, self._last_inputs, spec)
                self._checked.add(str(spec.config))
            return ModelAgent(self, self._shared, spec, rng)
        own = seat if len(seats) > 1 else 0
        width = spec.observation_space.shape[0]
        if widths[own : own + 1] != (width,) or self.network.action_space != spec.action_space:
            raise ValueError(
                f"the model was trained on observations of width {widths[min(own, len(seats) - 1)]}"
                f" and acts in {self.network.action_space}, but on {spec.config} agent_{seat} has "
                f"{width} and {spec.action_space}: name the task and options that it was trained on"
            )
        if self.config is not None:
            check_conventions(self.config, spec)
        return ModelAgent(self, [*seats[own], *self._shared], spec, rng)

    def __deepcopy__(self, memo: dict[int, Any]) -> "ModelTeam":
        return self  # play changes no weight, and torch cannot copy a policy during training


class ModelAgent:
    def __init__(
        self, team: ModelTeam, transforms: list[Transform], spec: Spec, rng: np.random.Generator
    ) -> None:
        self._team, self._spec, self._rng = team, spec, rng
        self._transforms = transforms
        self._memories: list[Any] | None = None
        self._noise: dict[str, Any] = {}
        self._lstm_state: tuple[Array, ...] | None = None

    def act(self, obs: Array, first: Array) -> Array:
        first = restarts(self._spec, first)
        if first.all():
            self._memories, self._noise, self._lstm_state = None, {}, None
        inputs, self._memories = self._inputs(torch.tensor(obs), first)
        with sampling_from(self._rng, self._team.network.device), self._own_noise(len(obs)):
            actions, self._lstm_state = self._team.network.predict(
                inputs.cpu().numpy(),
                state=self._lstm_state,
                episode_start=first,
                deterministic=self._team.deterministic,
            )
        return actions

    def policy(self, obs: torch.Tensor) -> torch.Tensor:
        """Move probabilities or forces, differentiably. For DQN, the softmax of its values."""
        network, (inputs, _) = self._team.network, self._inputs(obs)
        moves = self._spec.layout.moves
        if isinstance(network, DQNPolicy):
            return network.q_net(inputs).softmax(-1).to(obs.device)
        if moves.discrete:
            parts = self._distribution(inputs).distribution
            return (parts[0] if isinstance(parts, list) else parts).probs.to(obs.device)
        if hasattr(network, "lstm_actor"):
            forces = self._distribution(inputs).mode()[:, : moves.width]
        else:
            forces = network._predict(inputs, deterministic=True)[:, : moves.width]
        return ((forces + 1) / 2 if network.squash_output else forces.clamp(0, 1)).to(obs.device)

    def _distribution(self, inputs: torch.Tensor) -> Any:
        network, rows = self._team.network, len(inputs)
        if not hasattr(network, "lstm_actor"):
            return network.get_distribution(inputs)
        state = self._lstm_state or [np.zeros(network.lstm_hidden_state_shape)] * 2
        # Attribution passes several inputs for each row.
        tiled = [inputs.new_tensor(part).repeat(1, rows // part.shape[1], 1) for part in state]
        with torch.backends.cudnn.flags(enabled=False):  # its LSTM has no gradient in eval mode
            return network.get_distribution(inputs, tuple(tiled), inputs.new_zeros(rows))[0]

    def _inputs(
        self, obs: torch.Tensor, first: Array | None = None
    ) -> tuple[torch.Tensor, list[Any]]:
        network = self._team.network
        obs = obs.to(network.device, torch.float32)
        obs, memories = apply(self._transforms, obs, self._memories, first)
        return obs.reshape(len(obs), *network.observation_space.shape), memories

    @contextlib.contextmanager
    def _own_noise(self, rows: int) -> Iterator[None]:
        """gSDE stores noise on the shared policy. Swap in this seat's, drawn once an episode."""
        actor = getattr(self._team.network, "actor", self._team.network)
        if not getattr(actor, "use_sde", False):
            yield
            return
        state = vars(actor.action_dist)
        theirs = dict(state)
        try:
            if not self._noise:
                with torch.no_grad():
                    actor.reset_noise(rows)
                self._noise = {
                    key: state[key] for key in ("exploration_mat", "exploration_matrices")
                }
            state.update(self._noise)
            yield
        finally:
            state.update(theirs)
