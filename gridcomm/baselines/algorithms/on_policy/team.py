"""Trained networks as a team."""

import copy
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gridcomm.baselines import hardware
from gridcomm.baselines.agents.policy import PolicyOutput, observed_columns
from gridcomm.baselines.algorithms.base import Tensors
from gridcomm.baselines.algorithms.on_policy.actor import Actor
from gridcomm.baselines.algorithms.on_policy.contract import EMPTY_INBOX
from gridcomm.baselines.algorithms.on_policy.network import Inputs, SeatNetwork
from gridcomm.baselines.algorithms.on_policy.recipe import OnPolicyRecipe
from gridcomm.baselines.algorithms.on_policy.trees import map_tensors
from gridcomm.baselines.algorithms.recipe import differences
from gridcomm.baselines.algorithms.team import TrainedTeam
from gridcomm.baselines.nn.categorical import Generator
from gridcomm.baselines.seeding import seeded, seeded_weights
from gridcomm.common.arrays import Array
from gridcomm.engine import Config
from gridcomm.engine.training import Memory, TaskAids
from gridcomm.teams import Agent, Spec, spec_of
from gridcomm.worlds.base import TALK_ROUND

STATISTICS = ".encoder.statistics."


class NetworkTeam(TrainedTeam):
    recipe: OnPolicyRecipe

    def __init__(self, recipe: OnPolicyRecipe, weights: Tensors) -> None:
        super().__init__(recipe)
        with seeded_weights(recipe.seed):
            self.networks = recipe.build_networks().requires_grad_(False).eval()
        # Checkpoints before format 3 have no running statistics, and play without any.
        blank = {k: v for k, v in self.networks.state_dict().items() if STATISTICS in k}
        self.networks.load_state_dict(blank | weights)

    def team_size_ties(self) -> list[str]:
        policy, channel = self.networks[0].policy, self.config.channel
        ties = {
            "its policy does not declare any_team_size": not policy.any_team_size,
            "its seats have separate weights (agent.shared=false)": len(self.networks) > 1,
            "it reads a one-hot agent id (agent.seat=true)": policy.reads_seat,
            "its channel is targeted": channel and channel.targeted,
        }
        return [tie for tie, holds in ties.items() if holds]

    def misread_inputs(self, config: Config) -> list[str]:
        if causes := super().misread_inputs(config):
            return causes
        for network in self.networks:
            spec = spec_of(config.replace(channel=self.config.channel), network.seats.start)
            encoder, played = network.encoder, observed_columns(spec, self.recipe.agent)
            for trained, column in zip(encoder.columns, played, strict=True):
                covered = encoder.clamped_range(trained)
                if covered and (column.low < covered[0] or column.high > covered[1]):
                    changed = differences(self.config.options(), spec.config.options())
                    return [
                        f"{encoder.encoding} encoder reads {column.name} from {covered[0]:g} to "
                        f"{covered[1]:g}, and would clamp values from {column.low:g} to "
                        f"{column.high:g} (its {'; '.join(changed)})"
                    ]
        return []

    def agent(self, spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
        # A copy for each seat, so that nothing which a policy keeps can pass between seats.
        network = self.networks[seat % len(self.networks)]
        fixed = network.policy.spec, network.layout, network.encoder
        own = copy.deepcopy(network, {id(part): part for part in fixed})
        if spec.config.n_agents != self.config.n_agents:
            own.layout = spec_of(spec.config.replace(channel=self.config.channel), seat).layout
            own.policy.n_teammates = spec.config.n_agents - 1
        aids = TaskAids.offered_by(spec.config)(spec.config, self.recipe.agent)
        return NetworkAgent(own, spec, seat, aids, None if self.deterministic else rng)


class NetworkAgent:
    """One seat. A network that was trained without a channel waits out its talk rounds."""

    reuses_rows = True
    actor: Actor
    memory: Memory | None
    held: Array
    """The rows of the batch that the actor and the memory hold."""

    def __init__(
        self, network: SeatNetwork, spec: Spec, seat: int, aids: TaskAids, rng: Generator
    ) -> None:
        self.network, self.layout, self.aids, self.rng = network, spec.layout, aids, rng
        self.seats = range(seat, seat + 1)
        names = spec.layout.observation_names(seat)
        self.frames: Any = network.layout.frames
        if spec.layout.frame_width != network.layout.frame_width:
            self.frames = [names.index(name) for name in network.layout.observation_names(seat)]
        self._allocate(1)

    def act(self, obs: Array, first: Array) -> Any:
        if len(obs) != self.batch:  # the first call tells the batch size
            self._allocate(len(obs))
        obs, first = np.array(obs, np.float32), np.array(first, np.bool_)
        return self._in_action_space(self._step(obs, first, self.rng))

    def act_on(self, playing: Array, obs: Array, first: Array) -> Any:
        if len(playing) != self.batch:
            self._allocate(len(playing))
        rows = playing.nonzero()[0]
        if self.memory and not hasattr(self.memory, "select"):  # so all rows must be played
            padded, starts = np.zeros((self.batch, obs.shape[1]), np.float32), playing & False
            padded[rows], starts[rows] = obs, first
            return self._in_action_space(self._step(padded, starts, self.rng)[rows])
        if not np.array_equal(rows, self.held):
            # A row that joins has a new occupant, so `first` clears whichever state it gets here.
            sources = self.held.searchsorted(rows).clip(max=len(self.held) - 1)
            self.actor, self.held = self.actor.select(sources), rows
            if select := getattr(self.memory, "select", None):
                select(sources)
        rng: Any = self.rng and _RowsOfDraws(self.rng, rows, self.batch)
        return self._in_action_space(self._step(obs, first, rng))

    def _step(self, obs: Array, first: Array, rng: Generator) -> Array:
        actor, talk_round = self.actor, self.layout.observation.get(TALK_ROUND)
        talking = obs[:, talk_round.start] > 0 if talk_round else np.zeros_like(first)
        seed = 0 if self.rng is None else int(self.rng.integers(2**63))
        settings = hardware.one_thread() if self.network.is_reference else seeded(seed)
        with torch.no_grad(), settings:
            inputs = self._inputs(actor, torch.from_numpy(obs), first, rng)
            before = actor.state
            output = self.network(inputs, before)
            self._refuse_nan(inputs, output)
            action = actor.act(output, first, talking, rng)
            if talk_round and not self.network.messages:
                waiting = torch.from_numpy(talking.nonzero()[0])
                actor.state = map_tensors(
                    lambda new, old: new.index_copy(0, waiting, old[waiting]),
                    actor.state,
                    self.network.restarted(before, inputs.first),
                )
        if self.memory and (self.network.messages or not talking.all()):
            self.memory.update(obs[:, None, self.frames], action.move * ~talking[:, None])
        return action.flat

    def _refuse_nan(self, inputs: Inputs, output: PolicyOutput) -> None:
        for part in (output.move, output.message, output.gate):
            if part is not None and part.max().isnan():
                rows = part.flatten(1).isnan().any(1)
                heard = self.network.messages is None or inputs.received[rows].any()
                cause = "in play" if heard else EMPTY_INBOX
                raise ValueError(f"{self.network.name} gives NaN {cause}")

    def _in_action_space(self, flat: Array) -> Any:
        if self.network.messages:
            return self.layout.unflatten(flat)
        return self.layout.pack(flat[:, 0] if self.layout.moves.discrete else flat)

    def policy(self, obs: Tensor) -> Tensor:
        """Move probabilities, or mean moves, for `obs` (rows, D), differentiably.

        No state changes. An agent with a memory uses what its next `act` would, repeated to fill
        the rows.
        """
        actor = self.actor.select(np.arange(len(obs)) % self.batch)
        with seeded(0):
            inputs = self._inputs(actor, obs.float(), np.zeros(len(obs), np.bool_), None)
            output = self.network(inputs, actor.state)
        return self.network.moves.expected(output.move)

    def attention(self, obs: Array, first: Array) -> Array | None:
        """(rows, teammates): the weight that the next `act` gives each slot of this inbox.

        It is None unless the policy has a method `attention`.
        """
        network: Any = self.network
        if not (network.messages and hasattr(network.policy, "attention")):
            return None
        if len(obs) != self.batch:
            self._allocate(len(obs))
        obs, first = np.array(obs, np.float32), np.array(first, np.bool_)
        with torch.no_grad(), seeded(0):
            inputs = self._inputs(self.actor, torch.from_numpy(obs), first, None)
            state = network.restarted(self.actor.state, inputs.first)
            weights = network.policy.attention(inputs.obs(), inputs.inbox, inputs.received, state)
        return weights.numpy()

    def _allocate(self, batch: int) -> None:
        with seeded(0):
            self.batch, self.actor = batch, Actor(self.network, self.seats, batch)
        self.memory, self.held = self.aids.memory(batch, 1), np.arange(batch)

    def _inputs(self, actor: Actor, obs: Tensor, first: Array, rng: Generator) -> Inputs:
        numbers = obs[:, self.frames]
        if self.memory:
            readings = self.memory.read(np.resize(first, len(self.held)))[:, 0]
            if len(readings) != len(obs):
                readings = np.resize(readings, (len(obs), readings.shape[1]))
            numbers = torch.cat([numbers, torch.from_numpy(readings)], dim=1)
        return actor.inputs(numbers, obs[:, self.layout.inbox], first, rng)


class _RowsOfDraws:
    """Draws for the whole batch, so that a row's samples do not depend on which others play."""

    def __init__(self, rng: np.random.Generator, rows: Array, batch: int) -> None:
        self.rng, self.rows, self.batch = rng, rows, batch

    def __getattr__(self, distribution: str) -> Any:
        def draw(size: Any, dtype: Any = None) -> Array:
            each = math.prod(np.atleast_1d(size)) // len(self.rows)
            options = {"size": (self.batch, each)} | ({"dtype": dtype} if dtype else {})
            return getattr(self.rng, distribution)(**options).take(self.rows, axis=0).reshape(size)

        return draw
