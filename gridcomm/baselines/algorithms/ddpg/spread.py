"""The inputs of DDPG's networks, which are made for Spread.

Tensors are (agents, features, samples).

All agents can share weights because each lists the world from its own viewpoint. Where everyone
sees everything, goals and teammates come nearest first. Elsewhere agents cannot agree on who is
nearest, so the lists are rotated instead: agent i's start at goal i and at agent i + 1.
"""

import torch
from torch import Tensor

from gridcomm.channel.slots import seat_in
from gridcomm.engine import Config
from gridcomm.engine.batch import layout_of
from gridcomm.tasks.spread.rules import SpreadRules

_NEAR = 0.15


class SpreadFeatures:
    """The networks' inputs for the agents in `seats`."""

    def __init__(self, config: Config, seats: range) -> None:
        self.n = n = config.n_agents
        self.layout = layout_of(config)
        rules = config.rules_as(SpreadRules)
        self.see_teammates = rules.see_teammates
        self.nearest_first = rules.see_teammates and not rules.blind_agents
        own = torch.tensor(seats)[:, None]
        self.own, self.seat = own, torch.eye(n)[seats, :, None]
        self.rotation = (own + torch.arange(n)) % n
        self.slots = (own + torch.arange(n - 1)) % (n - 1)
        """Agents i + 1, i + 2, … as agent i numbers its teammates."""
        self.sighted = own[:, :, None] < rules.sighted
        self.net_force = torch.tensor([[-1.0, 1, 0, 0], [0, 0, -1, 1]]).repeat(len(seats), 1, 1)

    def of_actor(self, obs: Tensor, sorted_as: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Each agent's inputs, from its own observation alone. They end in its inbox.

        Also returns the sender of each slot of that inbox, (agents, n - 1, samples). With
        `sorted_as`, goals and teammates keep the order that they have in those observations.
        """
        layout, keys = self.layout, obs if sorted_as is None else sorted_as
        goals, order = self._goals(obs), self._order(self._goals(keys), self.rotation)
        slots = self.slots[:, :, None].expand(-1, -1, obs.shape[2])
        parts = [obs[:, layout.observation["velocity"]], obs[:, layout.observation["position"]]]
        if self.see_teammates:
            teammates, slots = self._teammates(obs), self._order(self._teammates(keys), self.slots)
            parts += [
                _described(goals, order, _nearest_teammate(goals, teammates)),
                _described(teammates, slots),
            ]
        else:
            parts.append(_described(goals, order))
        parts += [self._identity(obs), obs[:, layout.frame_width : layout.frames.stop]]
        if layout.channel:
            inbox = obs[:, layout.inbox].unflatten(1, (self.n - 1, -1))
            parts.append(reordered(inbox, slots).flatten(1, 2))
        return torch.cat(parts, dim=1), seat_in(self.own[:, :, None], slots)

    def of_critic(self, state: Tensor) -> Tensor:
        """The whole `state` (S, samples), from each agent's point of view."""
        agents = state[: 4 * self.n].unflatten(0, (self.n, 4))
        goals = state[4 * self.n :].unflatten(0, (self.n, 2)) - agents[:, None, :2]
        numbered = torch.arange(self.n - 1)
        teammates = agents[seat_in(self.own, numbered)] - agents[:, None]
        offsets, velocities = teammates.split(2, dim=2)
        parts = [
            _described(goals, self._order(goals, self.rotation), _nearest_teammate(goals, offsets)),
            _described(offsets, self._order(offsets, self.slots), velocities),
            self._identity(agents),
            agents,
        ]
        return torch.cat(parts, dim=1)

    def of_moves(self, moves: Tensor) -> Tensor:
        """Opposite forces cancel, so the critic is given their differences."""
        return torch.bmm(self.net_force, moves)

    def closest_target(self, obs: Tensor) -> Tensor:
        """The position of the closest goal. A blind agent knows of none, and sends zeros."""
        goals = self._goals(obs)
        closest = reordered(goals, _length(goals)[:, :, 0].argmin(dim=1, keepdim=True))[:, 0]
        position = obs[:, self.layout.observation["position"]]
        return (position + closest).clamp(-1, 1) * self.sighted

    def _goals(self, obs: Tensor) -> Tensor:
        """(agents, n, 2, samples) offsets, in the frame's order."""
        return self._offsets(obs, "goal", self.n)

    def _teammates(self, obs: Tensor) -> Tensor:
        return self._offsets(obs, "teammate", self.n - 1)

    def _offsets(self, obs: Tensor, kind: str, count: int) -> Tensor:
        start = self.layout.observation[f"{kind}_0"].start
        return obs[:, start : start + 2 * count].unflatten(1, (count, 2))

    def _order(self, offsets: Tensor, rotation: Tensor) -> Tensor:
        """The order in which each agent lists these things, (agents, things, samples)."""
        if self.nearest_first:
            return _length(offsets)[:, :, 0].argsort(dim=1, stable=True)
        return rotation[:, :, None].expand(-1, -1, offsets.shape[3])

    def _identity(self, like: Tensor) -> Tensor:
        return self.seat.expand(-1, -1, like.shape[2])


def reordered(things: Tensor, order: Tensor) -> Tensor:
    """Pick from `things` (agents, things, features, samples) by (agents, picks, samples)."""
    return things.gather(1, order[:, :, None].expand(-1, -1, things.shape[2], -1))


def _length(offsets: Tensor) -> Tensor:
    """The lengths of (..., 2, samples) vectors. The gradient is finite at zero too."""
    x, y = offsets.split(1, dim=-2)
    return (x * x + y * y + 1e-10).sqrt()


def _described(offsets: Tensor, order: Tensor, *more: Tensor) -> Tensor:
    """Each thing's offset, distance and direction, in the given order."""
    distance = _length(offsets)
    things = torch.cat([offsets, distance, offsets / (distance + _NEAR), *more], dim=2)
    return reordered(things, order).flatten(1, 2)


def _nearest_teammate(goals: Tensor, teammates: Tensor) -> Tensor:
    """Each goal's distance to the teammate that is nearest to it."""
    return _length(goals[:, :, None] - teammates[:, None]).amin(dim=2)
