"""EPyMARL's saved agents as a team. EPyMARL cannot be installed, so we read its files directly."""

import contextlib
import os
import pickle
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pydantic

from gridcomm.adapters.epymarl.env import discrete_action
from gridcomm.adapters.registry import TUPLE_NAMESPACE
from gridcomm.adapters.trained import check_inputs, restarts
from gridcomm.channel import as_channel
from gridcomm.common import files
from gridcomm.common.arrays import Array
from gridcomm.common.extras import needs
from gridcomm.engine import configure
from gridcomm.engine.batch import layout_of
from gridcomm.teams import Spec
from gridcomm.teams.greedy import HasGreedy

with needs("baselines"):
    import torch
    from torch import nn


def epymarl_team(model: str | os.PathLike[str], config: str | os.PathLike[str]) -> "SavedTeam":
    """Make a team of EPyMARL's stock agents, `rnn` or `rnn_ns`. Opening the files runs no code.

    Policies are sampled, and Q-values are played greedily. A change to the agents' code cannot be
    detected. If the task is your own, import its module first.

    Args:
        model: The folder with `agent.th`, which `save_model=True` wrote.
        config: The run's `config.json`, which Sacred wrote.
    """
    run = files.validate(_Run, files.read_json(Path(config)), config)
    path = Path(model) / "agent.th"
    if not path.is_file():
        raise ValueError(f"there is no agent.th in {model}")
    try:
        weights = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, IndexError, OSError) as error:
        raise ValueError(f"{path} is not a file of weights: {error!r:.120}") from None
    try:
        return SavedTeam(run, weights)
    except ValueError:
        # Runs from gridcomm 0.2.0 filled a channel's missing fields from `Channel`'s defaults.
        options = run.env_args.model_extra or {}
        if isinstance(options.get("channel"), dict):
            with contextlib.suppress(ValueError):
                options["channel"] = as_channel(options["channel"])
                return SavedTeam(run, weights)
        raise


class _Environment(pydantic.BaseModel, extra="allow"):
    """A run's `env_args`. The keys that are not listed here are the task's options."""

    key: str
    pretrained_wrapper: None = None
    time_limit: int | None = None
    seed: int | None = None
    render_mode: str | None = None


class _Run(pydantic.BaseModel):
    """A run's config. Other controllers and agents are refused, since they may join the seats."""

    mac: Literal["basic_mac", "non_shared_mac", "maddpg_mac"]
    agent: Literal["rnn", "rnn_ns"]
    agent_output_type: Literal["pi_logits", "q"]
    hidden_dim: int = pydantic.Field(ge=1)
    use_rnn: bool
    obs_agent_id: bool
    obs_last_action: bool
    env_args: _Environment


class _Network(nn.Module):
    """Its layers have the names under which EPyMARL saves them."""

    def __init__(self, inputs: int, width: int, outputs: int, recurrent: bool) -> None:
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(inputs, width), nn.Linear(width, outputs)
        self.rnn = (nn.GRUCell if recurrent else nn.Linear)(width, width)

    def forward(self, inputs: torch.Tensor, state: torch.Tensor) -> tuple[torch.Tensor, ...]:
        features = self.fc1(inputs).relu()
        recurrent = isinstance(self.rnn, nn.GRUCell)
        state = self.rnn(features, state) if recurrent else self.rnn(features).relu()
        return self.fc2(state), state


class SavedTeam(HasGreedy):
    def __init__(self, run: _Run, weights: Any) -> None:
        # Drop the key's "module:" prefix, since opening a file must not import anything.
        namespace, _, task = run.env_args.key.rpartition(":")[2].partition("/")
        if namespace != TUPLE_NAMESPACE:
            raise ValueError(f"this run trained on {run.env_args.key!r}, not a gridcomm task")
        self.run, self.config = run, configure(task, **(run.env_args.model_extra or {}))
        self.flat = discrete_action(self.config)
        self.deterministic = run.agent_output_type == "q"
        n, self.choices = self.config.n_agents, self.flat.size
        inputs = layout_of(self.config).observation_width
        inputs += self.choices * run.obs_last_action + n * run.obs_agent_id
        with torch.device("meta"):  # allocate nothing, since the config's sizes are unchecked
            shape = inputs, run.hidden_dim, self.choices, run.use_rnn
            self.networks = [_Network(*shape) for _ in range(n)]
        saved: nn.Module = nn.ModuleDict({"agents": nn.ModuleList(self.networks)})
        if run.agent == "rnn":
            saved = self.networks[0]
            self.networks = [self.networks[0]] * n
        try:
            saved.load_state_dict(weights, assign=True)
        except (RuntimeError, TypeError) as error:
            raise ValueError(
                f"these weights are not those of EPyMARL's {run.agent!r} agent with this config, "
                f"on {self.config}: {' '.join(str(error).split()):.300}"
            ) from None

    def __call__(self, spec: Spec, seat: int, rng: np.random.Generator) -> "SavedAgent":
        check_inputs(self.config, spec, seat)
        return SavedAgent(self, spec, seat, rng)


class SavedAgent:
    def __init__(self, team: SavedTeam, spec: Spec, seat: int, rng: np.random.Generator) -> None:
        self._team, self._spec, self._seat, self._rng = team, spec, seat, rng
        self._state = torch.zeros(1, team.run.hidden_dim, dtype=torch.float32)
        self._last_action = torch.zeros(1, team.choices, dtype=torch.float32)

    @torch.no_grad()
    def act(self, obs: Array, first: Array) -> Any:
        team, run = self._team, self._team.run
        kept = torch.tensor(~restarts(self._spec, first))[:, None]
        inputs = [torch.tensor(obs, dtype=torch.float32)]
        if run.obs_last_action:
            inputs.append(self._last_action * kept)
        if run.obs_agent_id:
            ids = torch.eye(team.config.n_agents, dtype=torch.float32)
            inputs.append(ids[self._seat].expand(len(obs), -1))
        outputs, self._state = team.networks[self._seat](torch.cat(inputs, 1), self._state * kept)
        noise = 0 if team.deterministic else self._rng.gumbel(size=outputs.shape)
        chosen = (outputs.numpy() + noise).argmax(-1)
        self._last_action = nn.functional.one_hot(torch.tensor(chosen), team.choices).float()
        return self._spec.layout.unflatten(team.flat.decode(chosen, (len(obs),)))
