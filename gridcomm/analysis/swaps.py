"""What changes when one component alone is taken from another episode."""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy import stats

from gridcomm.analysis.components import Component, components_of, slot_of
from gridcomm.analysis.recorder import record
from gridcomm.analysis.rehearsal import RecordedArena, Rehearsal, global_dice
from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.engine import Config, Layout
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.conditions import Condition
from gridcomm.evaluation.play import EVALUATION_DOMAIN, batches, make_condition, play, seat_rngs
from gridcomm.evaluation.statistics import mean_interval
from gridcomm.teams import Team, TeamLike, find_team, task_for

LEVEL = 0.005
"""The chance that any component of a team is called heeded, if none is."""

_ROUNDING = 1e-6


@dataclasses.dataclass(frozen=True)
class SwapEffect:
    """The effect of swapping one component.

    Attributes:
        heeded: Whether the listeners' moves change.
        move_change: The share of their moves that change, or the mean change of a force, when
            they are shown the same episodes with the same dice.
        move_change_null: The same with no swap: 0, unless the team has dice that cannot be seeded.
        exact: The dice were the same, so any change proves an effect. Otherwise `p` decides.
        p: Of the hypothesis that the moves are distributed as before. None if `exact`.
        forced: Every episode had the same value at each step, so another value was forced.
        return_loss: The return that is lost when the team plays with the swap.
        return_loss_ci: Its 95% interval, paired by episode.
    """

    component: Component
    heeded: bool
    move_change: float
    move_change_null: float
    exact: bool
    p: float | None
    forced: bool
    return_loss: float
    return_loss_ci: tuple[float, float]


def swap_effects(
    team: TeamLike,
    task: str | Config | None = None,
    *,
    episodes: int = 250,
    seed: int = 0,
    progress: Callable[[Sequence[Any]], Iterable[Any]] = iter,
    **options: Any,
) -> list[SwapEffect]:
    """Swap each component in turn, on every step, for its value in another episode.

    The arguments are those of `record`. `progress` wraps the list of components.
    """
    players = find_team(team)
    config = task_for(players, task, **options)
    if config.channel is None:
        raise ValueError("there is no channel, so there is nothing to swap")
    trial = _Trial(players, config, checks.whole("episodes", episodes, 2), seed)
    components = components_of(trial.layout)
    return [trial.effect(each, LEVEL / len(components)) for each in progress(components)]


class _Swap:
    """A condition: one component comes from `donors`, or without them is forced to change."""

    def __init__(self, layout: Layout, component: Component, donors: Condition | None) -> None:
        assert layout.channel is not None
        self.component, self.donors, self.changed = component, donors, False
        self.listeners = component.listeners(layout)
        width = layout.channel.vocab or 1
        self.columns = slice(1 + component.index * width, 1 + (component.index + 1) * width)

    def __call__(self, inboxes: Array, step: int) -> Array:
        heard = inboxes.copy()
        donated = self.donors(inboxes, step) if self.donors else None
        for listener in self.listeners:
            where = (slice(None), listener, slot_of(self.component.sender, listener))
            slots = heard[where]
            donor = self._forced(slots) if donated is None else donated[where]
            if self.component.kind == "gate":  # what a quiet sender would have said is not known
                slots[donor[:, 0] == 0] = 0
            else:
                both = (slots[:, 0] > 0) & (donor[:, 0] > 0)
                slots[both, self.columns] = donor[both, self.columns]
        self.changed = self.changed or not np.array_equal(heard, inboxes)
        return heard

    def _forced(self, slots: Array) -> Array:
        if self.component.kind == "gate":
            return np.zeros_like(slots)
        donor, values = slots.copy(), slots[:, self.columns]
        if self.component.kind == "symbol":
            donor[:, self.columns] = np.roll(values, 1, axis=1)
        else:
            donor[:, self.columns] = np.where(values > 0, values - 1, values + 1)
        return donor


class _Trial:
    """One team on one set of episodes, with what every component's test shares."""

    def __init__(self, team: Team, config: Config, episodes: int, seed: int) -> None:
        self.team, self.seed = team, seed
        self.arena = TaskArena(config)
        with global_dice(seed):
            recording = record(team, config, episodes=episodes, seed=seed)
            self.batches = batches(self.arena, episodes)
            self.donors = [
                make_condition("shuffled", team, self.arena, batch, seed) for batch in self.batches
            ]
        self.layout, self.lengths = recording.layout, recording.lengths
        self.stage = RecordedArena(recording)
        unchanged = [None] * len(self.batches)
        self.returns = self._returns(unchanged)
        self.plain, self.sham = (self._rehearse(unchanged, "same") for _ in range(2))
        self.other_dice = self._rehearse(unchanged, "other")

    def effect(self, component: Component, level: float) -> SwapEffect:
        swaps = [_Swap(self.layout, component, donors) for donors in self.donors]
        swapped = self._rehearse(swaps, "same")
        if forced := not any(swap.changed for swap in swaps):
            swaps = [_Swap(self.layout, component, None) for _ in swaps]
            swapped = self._rehearse(swaps, "same")
        listeners = component.listeners(self.layout)
        change, sham = (self._distance(self.plain, run, listeners) for run in (swapped, self.sham))
        same_dice = all(a.dice == b.dice for a, b in zip(self.plain, swapped, strict=True))
        exact = not sham.any() and (same_dice or not change.any())
        p = None if exact else self._p(swapped, self._rehearse(swaps, "other"), listeners)
        loss = self.returns - self._returns(swaps)
        return SwapEffect(
            component,
            heeded=bool(change.any()) if p is None else p <= level,
            move_change=float(change.sum() / self.lengths.sum()),
            move_change_null=float(sham.sum() / self.lengths.sum()),
            exact=exact,
            p=p,
            forced=forced,
            return_loss=float(loss.mean()),
            return_loss_ci=mean_interval(loss),
        )

    def _p(self, swapped: list[Rehearsal], again: list[Rehearsal], listeners: list[int]) -> float:
        """An energy test: are two runs further apart across the swap than on one side of it?"""
        energy = (
            self._distance(self.plain, again, listeners)
            + self._distance(self.other_dice, swapped, listeners)
            - self._distance(self.plain, self.other_dice, listeners)
            - self._distance(swapped, again, listeners)
        ).round(9)
        if not energy.any():
            return 1.0
        # With no effect, an episode's energy is as likely to be negative as positive.
        return float(stats.wilcoxon(energy, alternative="greater").pvalue)

    def _distance(self, one: list[Rehearsal], other: list[Rehearsal], seats: list[int]) -> Array:
        """(episodes,) how far apart the moves of `seats` are, summed over the steps."""
        move, sums = self.layout.action["move"], []
        for a, b in zip(one, other, strict=True):
            gap = np.abs(a.actions[:, :, seats, move] - b.actions[:, :, seats, move])
            gap = gap > 0 if self.layout.moves.discrete else np.where(gap > _ROUNDING, gap, 0)
            sums.append(gap.mean(axis=(2, 3), dtype=np.float64).sum(axis=0))
        return np.concatenate(sums)

    def _rehearse(self, conditions: Sequence[Condition | None], dice: str) -> list[Rehearsal]:
        return [
            self.stage.rehearse(
                self.team, np.array(batch), f"{dice}/{self.seed}/{batch.start}", condition
            )
            for batch, condition in zip(self.batches, conditions, strict=True)
        ]

    def _returns(self, conditions: Sequence[Condition | None]) -> Array:
        returns = []
        for batch, condition in zip(self.batches, conditions, strict=True):
            dice = f"same/{self.seed}/{batch.start}"
            obs = self.arena.start(batch, self.seed, EVALUATION_DOMAIN)
            with global_dice(dice):
                turns = play(self.team, self.arena, obs, seat_rngs(self.arena, dice), condition)
                returns.append(sum(t.outcome.rewards.mean(axis=1) * t.active for t in turns))
        return np.concatenate(returns)
