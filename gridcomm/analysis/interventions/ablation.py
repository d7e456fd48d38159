"""Ablations: what changes when a component, or a group of them, is swapped, zeroed or cut."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gridcomm.analysis.interventions.inboxes import CROSSED, CUT, FORCED, SWAPPED, ZEROED, mask_of
from gridcomm.analysis.interventions.trial import Contrast, Pilot, Trial
from gridcomm.analysis.protocol.components import Component, components_of
from gridcomm.analysis.recording import Recording
from gridcomm.analysis.recording.playback import seeded_globals
from gridcomm.analysis.recording.recorder import record_episodes
from gridcomm.common import checks
from gridcomm.engine import Config
from gridcomm.evaluation import schedule
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.schedule import Work
from gridcomm.evaluation.statistics import mean_interval, p_value
from gridcomm.teams import Team, TeamLike, find_team, task_for

LEVEL = 0.005
"""The most probability of calling any component or group heeded when none is."""
EVERYTHING = "all messages"

_TESTS = 3  # of the moves, of the moves with others changed too, and of the return


@dataclasses.dataclass(frozen=True)
class InterventionEffect:
    """The effect of an intervention on the listeners.

    Attributes:
        heeded: Whether a randomisation test found that their moves or the return change.
        p: The least p-value of its tests, times their number (Bonferroni).
        intervention: The one that the sizes below describe. By default the values are "swapped"
            for another episode's, or "forced" to other values if all episodes have the same. It is
            "zeroed", "crossed" with another sender's, or "cut" if that changes twice as many moves.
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
        """Whether the team repeats its moves exactly, so that `move_change` has no noise."""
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
        level: The p-value at which it is called heeded.
        whole: It consists of whole messages, so their arrival is intervened on too.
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
    generators of Python, NumPy and torch. For `heeded`, the episodes are shown again, and a coin
    picks those that get the change. The test asks whether the moves reveal the coins. The return is
    tested in the same way, which finds a message that a listener only relays.
    """
    players, recording = _record(team, task, options, episodes, seed)
    return effects(players, recording, each_component(recording), seed, None, progress)[0]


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
    players, recording = _record(team, task, options, episodes, seed)
    return effects(players, recording, each_group(recording, groups), seed)[1]


def message_of(sender: int) -> str:
    """The name of the group that is one sender's whole message."""
    return f"agent_{sender}'s message"


def each_component(recording: Recording, senders: Collection[int] | None = None) -> list[Subject]:
    own = [each for each in components_of(recording) if senders is None or each.sender in senders]
    return [Subject(each.name, [each], LEVEL / 2 / len(own)) for each in own]


def each_group(
    recording: Recording,
    more: Mapping[str, Sequence[str]] | None = None,
    senders: Collection[int] | None = None,
) -> list[Subject]:
    """All messages, each of the `senders`' own, each position of every message, and `more`."""
    components = components_of(recording)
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
    listens = functools.cache(lambda: _listens(trial))
    rounds = [subjects[at : at + trial.copies] for at in range(0, len(subjects), trial.copies)]
    work = [
        Work(trial.episodes * len(each), functools.partial(_effects, trial, each, listens))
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


def _record(
    team: TeamLike, task: str | Config | None, options: dict[str, Any], episodes: int, seed: int
) -> tuple[Team, Recording]:
    players = find_team(team)
    arena = TaskArena(task_for(players, task, **options))
    episodes, seed = checks.whole("episodes", episodes, 2), checks.whole("seed", seed, 0)
    with seeded_globals(seed):
        return players, record_episodes(players, arena, episodes, seed, "swaps")


def _listens(trial: Trial) -> bool:
    """Whether any intervention on all messages changes a move."""
    everything = Subject(EVERYTHING, components_of(trial.recording), LEVEL, True, True)
    return any(pilot.move_change for pilot in _pilots(trial, {0: _swap(trial, everything)})[0])


def _effects(
    trial: Trial, subjects: Sequence[Subject], listens: Callable[[], bool]
) -> list[InterventionEffect]:
    """Try one subject on each copy of the episodes."""
    rngs = [trial.rng(f"group/{each.name}" if each.is_group else each.name) for each in subjects]
    levels = [each.level / _TESTS for each in subjects]
    swaps = {copy: _swap(trial, subject) for copy, subject in enumerate(subjects)}
    pilots = _pilots(trial, swaps)
    alone = trial.tests(_strongest(pilots), levels, rngs)
    # A component with no effect alone is retried with others, unless the team ignores all messages.
    retried = [c for c in swaps if alone[c].p > levels[c] and not subjects[c].is_group]
    together = {}
    if retried and (any(x.move_change for each in pilots.values() for x in each) or listens()):
        contrasts = {copy: _with_others(trial, swaps[copy], rngs[copy]) for copy in retried}
        together = trial.tests(_strongest(_pilots(trial, contrasts)), levels, rngs)
    chosen = alone | {copy: test for copy, test in together.items() if test.p <= levels[copy]}
    losses = trial.losses([test.pilot.contrast for test in chosen.values()], rngs)
    span, found = trial.arena.return_range, []
    for (copy, test), loss in zip(chosen.items(), losses, strict=True):
        # A relayed message changes the return, although it changes no move of its first listener.
        of_return = 2 * min(p_value(loss), p_value(-loss))
        p = min(1.0, _TESTS * min(test.p, together.get(copy, test).p, of_return))
        effect = InterventionEffect(
            heeded=p <= subjects[copy].level,
            p=p,
            intervention=test.pilot.contrast.intervention,
            with_others=test is not alone[copy],
            move_change=test.pilot.move_change,
            move_change_null=test.null,
            move_changes={each.contrast.intervention: each.move_change for each in pilots[copy]},
            return_loss=float(loss.mean()),
            return_loss_ci=mean_interval(loss, span and (span[0] - span[1], span[1] - span[0])),
            approximate=span is None,
        )
        found.append(effect)
    return found


def _swap(trial: Trial, subject: Subject) -> Contrast:
    """Swapping the subject, against changing nothing."""
    recording = trial.recording
    mask = mask_of(recording, subject.components)
    if subject.whole:
        mask[..., 0] = mask.any(axis=-1)
    audible = np.flatnonzero(recording.audible.any(axis=0))
    heard = [each for each in subject.components if each.sender in audible] or subject.components
    listeners = sorted({seat for each in heard for seat in each.listeners(recording)})
    return Contrast(SWAPPED, trial.empty_mask, trial.empty_mask | mask, listeners)


def _with_others(trial: Trial, swap: Contrast, rng: np.random.Generator) -> Contrast:
    """Both sides also change a random share of the other components, as in a Shapley value."""
    others, shares = trial.empty_mask.copy(), rng.random(trial.episodes)
    for other in components_of(trial.recording):
        others[rng.random(trial.episodes) < shares] |= mask_of(trial.recording, [other])
    return swap._replace(control=others & ~swap.treated, treated=others | swap.treated)


def _pilots(trial: Trial, swaps: Mapping[int, Contrast]) -> dict[int, list[Pilot]]:
    """For each copy, a pilot of each intervention that applies. The first is the default."""
    found, queues = {}, {}
    for copy, pilot in trial.pilots(swaps).items():
        mask = pilot.contrast.treated & ~pilot.contrast.control
        found[copy], queues[copy] = [pilot] if pilot.changed_inboxes else [], list[str]()
        if mask[..., 1:].any():
            queues[copy] += [ZEROED, CROSSED] if found[copy] else [FORCED, ZEROED, CROSSED]
        if mask[..., 0].any():
            queues[copy].append(CUT)
    while waiting := [copy for copy in queues if queues[copy]]:
        contrasts = {c: swaps[c]._replace(intervention=queues[c].pop(0)) for c in waiting}
        for copy, pilot in trial.pilots(contrasts).items():
            found[copy].append(pilot)
    return found


def _strongest(pilots: Mapping[int, list[Pilot]]) -> dict[int, Pilot]:
    """Each copy's first pilot, unless a later one changes over twice as many moves."""
    found = {}
    for copy, (best, *others) in pilots.items():
        for pilot in others:
            if pilot.move_change - pilot.noise > 2 * max(0, best.move_change - best.noise):
                best = pilot
        found[copy] = best
    return found
