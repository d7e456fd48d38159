"""Ablations: what changes when a component, or a group of them, is swapped, zeroed or cut."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gridcomm.analysis.interventions.inboxes import FORCED, mask_of
from gridcomm.analysis.interventions.trial import Contrast, Trial
from gridcomm.analysis.protocol.components import Component, components_of
from gridcomm.analysis.recording import Recording
from gridcomm.analysis.recording.playback import seeded_globals
from gridcomm.analysis.recording.recorder import record_episodes
from gridcomm.common import checks
from gridcomm.common.arrays import Array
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
        name: That of the component, or of the group.
        components: Those that were changed together.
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

    name: str
    components: list[Component]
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

    @property
    def component(self) -> Component:
        """The only component, in a result of `swap_effects`."""
        return self.components[0]

    def to_dict(self) -> dict[str, Any]:
        names = [component.name for component in self.components]
        return vars(self) | {"components": names, "exact": self.exact, "forced": self.forced}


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
) -> list[InterventionEffect]:
    """Intervene on each component in turn, on every step.

    The arguments are those of `record`. `progress` wraps a range with an item for each episode of
    each component.

    Both sides of a comparison get the same random numbers: the team's `rng`, and the global
    generators of Python, NumPy and torch. For `heeded`, the episodes are shown again, and a coin
    picks those that get the change. The test asks whether the moves reveal the coins. The return is
    tested in the same way, which finds a message that a listener only relays.
    """
    players, recording = _record(team, task, options, episodes, seed)
    return effects(players, recording, each_component(recording), seed, None, progress)


def group_effects(
    team: TeamLike,
    task: str | Config | None = None,
    *,
    groups: Mapping[str, Sequence[str]] | None = None,
    episodes: int = 250,
    seed: int = 0,
    **options: Any,
) -> list[InterventionEffect]:
    """Intervene on all messages, on each sender's, and on each position across the senders.

    `groups` adds more, each a list of names such as "agent_0.message[1]". The other arguments are
    those of `record`.
    """
    players, recording = _record(team, task, options, episodes, seed)
    return effects(players, recording, each_group(recording, groups), seed)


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
) -> list[InterventionEffect]:
    """The effect of each subject, on episodes that the team played."""
    trial = Trial(team, recording, seed, len(subjects))
    everything = Subject(EVERYTHING, components_of(recording), LEVEL, True, True)
    listens = functools.cache(lambda: trial.pilot(_swaps(trial, [everything])).move_change.any())
    rounds = [subjects[at : at + trial.copies] for at in range(0, len(subjects), trial.copies)]
    work = [
        Work(recording.episodes * len(each), functools.partial(_effects, trial, each, listens))
        for each in rounds
    ]
    jobs = jobs if trial.playback.stateless else 1
    return list(itertools.chain(*schedule.run(work, jobs, progress)))


def _record(
    team: TeamLike, task: str | Config | None, options: dict[str, Any], episodes: int, seed: int
) -> tuple[Team, Recording]:
    players = find_team(team)
    arena = TaskArena(task_for(players, task, **options))
    episodes, seed = checks.whole("episodes", episodes, 2), checks.whole("seed", seed, 0)
    with seeded_globals(seed):
        return players, record_episodes(players, arena, episodes, seed, "swaps")


def _effects(
    trial: Trial, subjects: Sequence[Subject], listens: Callable[[], Any]
) -> list[InterventionEffect]:
    """Try one subject on each copy of the episodes."""
    rng, swaps = trial.rng(subjects[0].name), _swaps(trial, subjects)
    levels = np.resize([each.level / _TESTS for each in subjects], trial.copies)
    alone = trial.pilot(swaps)
    p, null = trial.test(swaps, alone, levels, rng)
    # A component with no effect alone is retried with others, unless the team ignores all messages.
    retried = (p > levels) & np.resize([not each.is_group for each in subjects], trial.copies)
    names, sizes, with_others = alone.intervention, alone.move_change, np.zeros_like(retried)
    if retried[: len(subjects)].any() and (sizes.any() or listens()):
        mixed = _with_others(trial, swaps, subjects, retried)
        together = trial.pilot(mixed)
        p_together, null_together = trial.test(mixed, together, levels, rng)
        p, with_others = np.minimum(p, p_together), p_together <= levels
        names = np.where(with_others, together.intervention, names)
        sizes = np.where(with_others, together.move_change, sizes)
        null = np.where(with_others, null_together, null)
        swaps.control[with_others] = mixed.control[with_others]
        swaps.treated[with_others] = mixed.treated[with_others]
    losses, span, found = trial.losses(swaps, names, rng), trial.arena.return_range, []
    for copy, (subject, loss) in enumerate(zip(subjects, losses, strict=False)):
        # A relayed message changes the return, although it changes no move of its first listener.
        least = min(1.0, _TESTS * min(float(p[copy]), 2 * p_value(loss), 2 * p_value(-loss)))
        changes = {name: float(each[copy]) for name, each in alone.move_changes.items()}
        effect = InterventionEffect(
            name=subject.name,
            components=subject.components,
            heeded=least <= subject.level,
            p=least,
            intervention=names[copy],
            with_others=bool(with_others[copy]),
            move_change=float(sizes[copy]),
            move_change_null=float(null[copy]),
            move_changes={name: size for name, size in changes.items() if not np.isnan(size)},
            return_loss=float(loss.mean()),
            return_loss_ci=mean_interval(loss, span and (span[0] - span[1], span[1] - span[0])),
            approximate=span is None,
        )
        found.append(effect)
    return found


def _swaps(trial: Trial, subjects: Sequence[Subject]) -> Contrast:
    """Changing each subject, against changing nothing. Any further copies are unused."""
    recording, treated = trial.recording, trial.nothing.copy()
    listeners = np.zeros((trial.copies, recording.config.n_agents), np.bool_)
    audible = np.flatnonzero(recording.audible.any(axis=0))
    for copy, subject in enumerate(subjects):
        treated[copy] = mask_of(recording, subject.components)
        if subject.whole:
            treated[copy, ..., 0] = treated[copy].any(axis=-1)
        heard = [each for each in subject.components if each.sender in audible]
        for component in heard or subject.components:
            listeners[copy, component.listeners(recording)] = True
    return Contrast(trial.nothing.copy(), treated, listeners)


def _with_others(
    trial: Trial, swaps: Contrast, subjects: Sequence[Subject], copies: Array
) -> Contrast:
    """Both sides also change a random share of the other components, as in a Shapley value."""
    recording, others = trial.recording, trial.nothing.copy()
    masks = np.array([mask_of(recording, [each]) for each in components_of(recording)])
    for copy, subject in enumerate(subjects):
        rng = trial.rng(f"others/{subject.name}")
        chosen = rng.random((recording.episodes, len(masks))) < rng.random((recording.episodes, 1))
        others[copy] = [masks[each].any(axis=0) for each in chosen]
    listeners = swaps.listeners & copies[:, None]
    return Contrast(others & ~swaps.treated, others | swaps.treated, listeners)
