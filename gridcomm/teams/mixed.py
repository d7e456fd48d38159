"""Agents of different teams, playing together."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gridcomm.engine import Config
from gridcomm.teams.greedy import greedy_of
from gridcomm.teams.protocol import Agent, Spec, Team


class MixedTeam:
    """Seat i is played by what `members[i]` would put in that seat."""

    def __init__(self, members: Sequence[Team], names: Sequence[str] | None = None) -> None:
        self.members: Sequence[Any] = members
        self.names = list(names or (f"team {index}" for index in range(len(members))))
        self.stateless = all(getattr(member, "stateless", False) for member in members)
        trained_on = [getattr(member, "config", None) for member in members]
        configs = [config for config in trained_on if isinstance(config, Config)]
        # Prefer a task with a channel: a member that was trained without one can ignore it.
        self.config = min(configs, key=lambda config: config.channel is None, default=None)
        notes = [
            f"{name} {note}"
            for name, member in zip(self.names, self.members, strict=True)
            if (note := getattr(member, "unfinished", None))
        ]
        self.unfinished = "; ".join(dict.fromkeys(notes)) or None

    def __call__(self, spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
        if len(self.members) != spec.config.n_agents:
            raise ValueError(
                f"a mixed team needs one team for each of {spec.config.n_agents} seats, "
                f"got {len(self.members)}. To compare teams, use crossplay"
            )
        return self.members[seat](spec, seat, rng)


class TrainedMixedTeam(MixedTeam):
    def greedy(self) -> "MixedTeam":
        members = [greedy_of(member) for member in self.members]
        return self if members == list(self.members) else TrainedMixedTeam(members, self.names)


def mixed(members: Sequence[Team], names: Sequence[str] | None = None) -> Team:
    trained = any(hasattr(member, "greedy") for member in members)
    return TrainedMixedTeam(members, names) if trained else MixedTeam(members, names)
