"""Ablations: what changes when a component, or a group of them, is swapped, zeroed or cut."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gridcomm.analysis.errors import NotApplicableError
from gridcomm.analysis.interventions.inboxes import CROSSED, CUT, FORCED, SWAPPED, ZEROED, marks_of
from gridcomm.analysis.interventions.trial import Contrast, Copy, Experiment, Pilot, Trial
from gridcomm.analysis.protocol.components import Component, components_of
from gridcomm.analysis.recording import Recording
from gridcomm.analysis.recording.playback import seeded_globals
from gridcomm.analysis.recording.recorder import record_episodes
from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.engine import Config
from gridcomm.engine.batch import layout_of
from gridcomm.evaluation import schedule
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.statistics import mean_interval, p_value
from gridcomm.teams import Team, TeamLike, find_team, task_for

LEVEL = 0.005
"""A bound on the probability that any component or group is called heeded, if it is not."""
EVERYTHING = "all messages"

_TESTS = 3  # of the moves, of the moves with others changed too, and of the return


@dataclasses.dataclass(frozen=True)
class InterventionEffect:
    """The effect of an intervention on the listeners.

    Attributes:
        heeded: Whether a randomisation test found that their moves or the return change.
        p: The least p of its tests, times their number.
        intervention: The one that the sizes below are of. It is "swapped" for another episode's
            values, or "forced" to other values if every episode has the same. It is "zeroed",
            "crossed" with another sender's, or "cut" if that changes over twice as many moves.
        with_others: It only matters when other components change too, as in a repetition code.
            The sizes are then what it adds to a random set of them.
        move_change: The share of the listeners' moves that change, or the mean change of a force,
            when they are shown the same episodes with the same random numbers.
        move_change_null: The same with no intervention: 0, unless the team drifts, remembers
            episodes, or has random numbers that cannot be seeded.
        move_changes: `move_change` under each intervention that was tried on it alone.
        return_loss: The return that is lost when the team plays with the intervention.
        return_loss_ci: Its 95% interval, paired by episode.
        approximate: The task declares no range of returns, so that interval is Student's t.
    """

    heeded: bool
    p: float
    intervention: str
    with_others: bool
    move_change: float
    move_change_null: float
    move_changes: dict[str, float]
    return_loss: float
    return_loss_ci: tuple[float, float]
    approximate: bool

    @property
    def exact(self) -> bool:
        """Whether the team repeats itself, so that all of `move_change` is the effect."""
        return not self.move_change_null

    @property
    def forced(self) -> bool:
        return self.intervention == FORCED

    def to_dict(self) -> dict[str, Any]:
        fields = {f.name: getattr(self, f.name) for f in dataclasses.fields(InterventionEffect)}
        return fields | {"exact": self.exact, "forced": self.forced}


@dataclasses.dataclass(frozen=True)
class SwapEffect(InterventionEffect):
    """The effect of intervening on one component."""

    component: Component


@dataclasses.dataclass(frozen=True)
class GroupEffect(InterventionEffect):
    """The effect of intervening on several components at once."""

    name: str
    components: list[Component]

    def to_dict(self) -> dict[str, Any]:
        members = [component.name for component in self.components]
        return {"name": self.name, "components": members, **super().to_dict()}


class Subject(NamedTuple):
    """What is intervened on: one component, or a group.

    Attributes:
        level: The p at which it is called heeded.
        whole: It is made of whole messages, so that a message came at all is part of it.
    """

    name: str
    components: list[Component]
    level: float
    is_group: bool = False
    whole: bool = False


def swap_effects(
    team: TeamLike,
    task: str | Config | None = None,
    *,
    episodes: int = 250,
    seed: int = 0,
    progress: schedule.Progress = iter,
    **options: Any,
) -> list[SwapEffect]:
    """Intervene on each component in turn, on every step.

    The arguments are those of `record`. `progress` wraps a range with an item for each episode of
    each component.

    Both sides of a comparison get the same random numbers: the team's `rng`, and the global
    generators of Python, NumPy and torch. For `heeded`, the episodes are shown again with a coin
    picking those that get the change, and the test asks whether the moves reveal the coins. The
    return is tested likewise, which finds a message that is only passed on.
    """
    return _on_fresh_episodes(team, task, options, each_component, episodes, seed, progress)[0]


def group_effects(
    team: TeamLike,
    task: str | Config | None = None,
    *,
    groups: Mapping[str, Sequence[str]] | None = None,
    episodes: int = 250,
    seed: int = 0,
    **options: Any,
) -> list[GroupEffect]:
    """Intervene on all messages, on each sender's, and on each position across the senders.

    `groups` adds more, each a list of names such as "agent_0.message[1]". The other arguments are
    those of `record`.
    """
    subjects = functools.partial(each_group, more=groups)
    return _on_fresh_episodes(team, task, options, subjects, episodes, seed)[1]


def message_of(sender: int) -> str:
    """The name of the group that is one sender's whole message."""
    return f"agent_{sender}'s message"


def each_component(config: Config, senders: Collection[int] | None = None) -> list[Subject]:
    own = [each for each in _components(config) if senders is None or each.sender in senders]
    return [Subject(each.name, [each], LEVEL / 2 / len(own)) for each in own]


def each_group(
    config: Config,
    more: Mapping[str, Sequence[str]] | None = None,
    senders: Collection[int] | None = None,
) -> list[Subject]:
    """All messages, each of the `senders`' own, each position of every message, and `more`."""
    components = _components(config)
    whole: dict[str, list[Component]] = {EVERYTHING: components}
    parts: dict[str, list[Component]] = {}
    for each in components:
        if senders is None or each.sender in senders:
            whole.setdefault(message_of(each.sender), []).append(each)
        parts.setdefault(f"every sender's {each.part}", []).append(each)
    parts = parts if len(parts) > 1 else {}
    by_name = {component.name: component for component in components}
    for name, members in (more or {}).items():
        if not members or name in whole:
            raise ValueError(f"the group {name!r} needs a name of its own, and some components")
        checks.all_known("component", members, by_name)
        parts[name] = [by_name[member] for member in members]
    level = LEVEL / 2 / (len(whole) + len(parts))
    return [Subject(name, own, level, True, name in whole) for name, own in (whole | parts).items()]


def effects(
    team: Team,
    recording: Recording,
    subjects: Sequence[Subject],
    seed: int,
    jobs: int | None = None,
    progress: schedule.Progress = iter,
) -> tuple[list[SwapEffect], list[GroupEffect]]:
    """The effect of each subject, on episodes that the team played."""
    trial = Trial(team, recording, seed, len(subjects))
    listens = functools.cache(lambda: trial.run([_listens(trial)])[0])
    rounds = [subjects[start : start + trial.size] for start in range(0, len(subjects), trial.size)]
    work = [
        schedule.Job(trial.episodes * len(each), functools.partial(_effects, trial, each, listens))
        for each in rounds
    ]
    swaps, groups = [], []
    found = schedule.run(work, jobs if trial.playback.stateless else 1, progress)
    for subject, effect in zip(subjects, itertools.chain(*found), strict=True):
        name, components = subject[:2]
        if subject.is_group:
            groups.append(GroupEffect(**vars(effect), name=name, components=components))
        else:
            swaps.append(SwapEffect(**vars(effect), component=components[0]))
    return swaps, groups


def _on_fresh_episodes(
    team: TeamLike,
    task: str | Config | None,
    options: dict[str, Any],
    subjects_of: Callable[[Config], list[Subject]],
    episodes: int,
    seed: int,
    progress: schedule.Progress = iter,
) -> tuple[list[SwapEffect], list[GroupEffect]]:
    players = find_team(team)
    config = task_for(players, task, **options)
    episodes, seed = checks.whole("episodes", episodes, 2), checks.whole("seed", seed, 0)
    subjects = subjects_of(config)
    with seeded_globals(seed):
        recording = record_episodes(players, TaskArena(config), episodes, seed, "swaps")
    return effects(players, recording, subjects, seed, None, progress)


class _OnMoves(NamedTuple):
    p: float
    pilot: Pilot
    null: float
    with_others: bool
    alone: list[Pilot]


def _components(config: Config) -> list[Component]:
    if config.channel is None:
        raise NotApplicableError("there is no channel, so there is nothing to swap")
    return components_of(layout_of(config))


def _listens(trial: Trial) -> Experiment[bool]:
    """Whether any intervention on all messages changes a move."""
    everything = components_of(trial.layout), ~trial.unmarked[0], trial.unmarked
    pilots = yield from _pilots(trial.copies[0], *everything, until_a_change=True)
    return bool(pilots[-1].move_change)


def _effects(
    trial: Trial, subjects: Sequence[Subject], listens: Callable[[], bool]
) -> list[InterventionEffect]:
    """One subject on each copy of the episodes."""
    rngs = [trial.rng("group/" * each.is_group + each.name) for each in subjects]
    pilots: list[Pilot] = []
    on_moves = trial.run(
        [
            _on_moves(copy, each, rng, pilots, listens)
            for copy, each, rng in zip(trial.copies, subjects, rngs, strict=False)
        ]
    )
    losses = trial.losses([each.pilot.contrast for each in on_moves], rngs)
    span, found = trial.arena.return_range, []
    for subject, moves, loss in zip(subjects, on_moves, losses, strict=True):
        # A listener that only passes a message on changes no move of its own, but the return.
        p = min(1.0, _TESTS * min(moves.p, 2 * p_value(loss), 2 * p_value(-loss)))
        effect = InterventionEffect(
            heeded=p <= subject.level,
            p=p,
            intervention=moves.pilot.contrast.intervention,
            with_others=moves.with_others,
            move_change=moves.pilot.move_change,
            move_change_null=moves.null,
            move_changes={each.contrast.intervention: each.move_change for each in moves.alone},
            return_loss=float(loss.mean()),
            return_loss_ci=mean_interval(loss, span and (span[0] - span[1], span[1] - span[0])),
            approximate=span is None,
        )
        found.append(effect)
    return found


def _on_moves(
    copy: Copy,
    subject: Subject,
    rng: np.random.Generator,
    so_far: list[Pilot],
    listens: Callable[[], bool],
) -> Experiment[_OnMoves]:
    """`so_far` gathers the pilots of all copies. Any change in one shows that the team listens."""
    trial, components, level = copy.trial, subject.components, subject.level / _TESTS
    marks = marks_of(trial.recording, components)
    if subject.whole:
        marks[..., 0] = marks.any(axis=-1)
    pilots = yield from _pilots(copy, components, marks, trial.unmarked)
    so_far += pilots
    pilot, with_others = _strongest(copy, pilots), False
    p, null = yield from copy.test(pilot, level, rng)
    if p > level and not subject.is_group and (any(x.move_change for x in so_far) or listens()):
        # Each episode changes a share of the others, from none to all, as a Shapley value does.
        others = np.zeros_like(trial.unmarked)
        shares = rng.random(trial.episodes)
        for other in components_of(trial.layout):
            others[rng.random(trial.episodes) < shares] |= marks_of(trial.recording, [other])
        # In a team that repeats itself, the first change is already an effect.
        tried = yield from _pilots(copy, components, marks, others & ~marks, trial.sparse)
        again = _strongest(copy, tried)
        p_again, null_again = yield from copy.test(again, level, rng)
        if with_others := p_again <= level:
            pilot, null = again, null_again
        p = min(p, p_again)
    return _OnMoves(p, pilot, null, with_others, pilots)


def _pilots(
    copy: Copy,
    components: Sequence[Component],
    marks: Array,
    others: Array,
    until_a_change: bool = False,
) -> Experiment[list[Pilot]]:
    """One for each intervention that suits these marks. The first is the usual one."""
    recording = copy.trial.recording
    audible = np.flatnonzero(recording.audible.any(axis=0))
    heard = [each for each in components if each.sender in audible] or components
    one_of_each = {(each.sender, each.receiver): each for each in heard}.values()
    seats = sorted({seat for each in one_of_each for seat in each.listeners(recording)})

    def pilot(intervention: str) -> Experiment[Pilot]:
        return copy.pilot(Contrast(intervention, others, others | marks), seats)

    content, arrival = marks[..., 1:].any(), marks[..., 0].any()
    pilots = [(yield from pilot(SWAPPED))]
    if not pilots[0].changed_inboxes:
        pilots = [(yield from pilot(FORCED if content else CUT))]
    for each in [ZEROED, CROSSED] * bool(content) + [CUT] * bool(arrival):
        if until_a_change and pilots[-1].move_change:
            break
        if each != pilots[0].contrast.intervention:
            pilots.append((yield from pilot(each)))
    return pilots


def _strongest(copy: Copy, pilots: list[Pilot]) -> Pilot:
    """The earliest, unless a later one changes over twice as many moves."""
    best, noise = pilots[0], copy.noise(pilots[0].seats)
    for pilot in pilots[1:]:
        if pilot.move_change - noise > 2 * max(0, best.move_change - noise):
            best = pilot
    return best
