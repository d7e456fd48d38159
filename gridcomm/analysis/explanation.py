"""Run every method on a team, and write the report."""

import contextlib
import json
import os
import textwrap
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gridcomm.analysis import scope
from gridcomm.analysis.attribution.attribution import ATTRIBUTED_EPISODES, attribute
from gridcomm.analysis.causal.discovery import causal_graph, episodes_needed
from gridcomm.analysis.errors import NotApplicableError, refuse_text
from gridcomm.analysis.facts import FactFinder
from gridcomm.analysis.interventions.ablation import each_component, each_group, effects
from gridcomm.analysis.interventions.influence import STATES, influence_of_messages
from gridcomm.analysis.protocol.attention import WATCHED_EPISODES, who_listens
from gridcomm.analysis.protocol.generalisation import generalisation
from gridcomm.analysis.protocol.listening import what_is_heard
from gridcomm.analysis.protocol.signalling import what_is_said
from gridcomm.analysis.recording import Recording
from gridcomm.analysis.recording.playback import seeded_globals
from gridcomm.analysis.recording.recorder import (
    check_size,
    record_episodes,
    record_with_placebo,
)
from gridcomm.analysis.report import outputs, wording
from gridcomm.analysis.report.export import exported
from gridcomm.analysis.report.findings import Findings
from gridcomm.analysis.report.page import render_page, replay_pictures
from gridcomm.analysis.report.summary import summary_of
from gridcomm.analysis.scope import LEAST_EPISODES
from gridcomm.common import checks
from gridcomm.common.extras import MissingExtraError
from gridcomm.common.trust import Trust
from gridcomm.engine import Config, configure, find_task
from gridcomm.evaluation import evaluate
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.evaluator import LANGUAGE_EPISODES
from gridcomm.evaluation.schedule import Progress
from gridcomm.language.metering import Meter, already_announced, is_language
from gridcomm.teams import Team, TeamLike, find_team, task_for
from gridcomm.teams.mixed import MixedTeam

MAX_COMPONENTS = 512

_STEPS = {
    "evaluation": "evaluation",
    "recording": "recording episodes",
    "said": "what is said",
    "generalisation": "held-out accuracy",
    "heard": "what is heard",
    "swaps": "component swaps",
    "influence": "causal influence",
    "attribution": "Integrated Gradients",
    "graph": "causal discovery",
    "attention": "who listens to whom",
    "pictures": "replay pictures",
}
OPTIONAL_STEPS = [step for step in _STEPS if step not in ("recording", "said")]

_STATES_OF_ALL_SEATS = 320
_ON_COMPONENTS = ("heard", "swaps", "influence", "attribution", "graph")
_REPLAYING = ("swaps", "influence", "attribution", "graph", "attention")
_TOO_MANY_CALLS = "it would call a language model far too often"


class Explanation(Findings):
    """Print it, take `to_dict()`, or `save` the report."""

    facts: FactFinder | None = None
    pictures: Sequence[str] = ()

    @property
    def headline(self) -> str:
        """One claim about the team, which follows the evaluator's verdict and the effect sizes."""
        return wording.headline(self)

    def in_words(self) -> list[str]:
        """The headline, a sentence for each sender and for all messages, then the evaluator's."""
        return wording.in_words(self)

    def to_dict(self) -> dict[str, Any]:
        """The content of summary.json. What is undefined or infinite is null."""
        return summary_of(self)

    def __str__(self) -> str:
        header = f"{self.recording.config}\n{self.recording.episodes:,} episodes, seed {self.seed}"
        skipped = [f"Not run: {method}: {reason}" for method, reason in self.skipped.items()]
        return "\n\n".join([header, *(textwrap.fill(p, 80) for p in self.in_words() + skipped)])

    def to_html(self) -> str:
        """One page that needs no other file."""
        return render_page(self, self.facts, self.pictures)

    def save(
        self, directory: str | os.PathLike[str], force: bool = False, export: Collection[str] = ()
    ) -> Path:
        """Write report.html, summary.json and recording.npz, and return the report's path.

        It writes every file or none. A language team's evaluation adds transcript.html.

        Args:
            directory: The report's folder.
            force: Replace an earlier report with its exports, and never other files.
            export: Formats to add in the folder `export`: "pdf", "svg" or "png" for figures,
                "csv" or "tex" for tables, and "jsonl" for the messages with their meanings.
        """
        export = [export] if isinstance(export, str) else export
        transcript = self.evaluation and self.evaluation.transcript
        outputs.check_outputs(Path(directory), force, export, bool(transcript))
        summary = json.dumps(self.to_dict(), indent=1, allow_nan=False)
        contents = {
            outputs.PAGE: self.to_html().encode(errors="replace"),
            outputs.SUMMARY: f"{summary}\n".encode(),
            outputs.RECORDING: self.recording.to_bytes(),
            **exported(self, self.facts, export),
        }
        if transcript:
            contents[outputs.TRANSCRIPT] = transcript.to_html().encode(errors="replace")
        outputs.write_outputs(Path(directory), contents)
        return Path(directory) / outputs.PAGE


def explain(
    team: TeamLike | Recording,
    task: str | Config | None = None,
    *,
    episodes: int | None = None,
    seed: int = 0,
    greedy: bool = False,
    trust: Trust = False,
    facts: FactFinder | None = None,
    attributes: Sequence[str] | None = None,
    name: str | None = None,
    skip: Collection[str] = (),
    senders: int | None = None,
    jobs: int | None = None,
    max_calls: int | None = None,
    progress: Callable[[Sequence[str]], Iterable[str]] = iter,
    episode_progress: Progress = iter,
    **options: Any,
) -> Explanation:
    """Find out what a team's messages mean, and whether they are heeded.

    A method that does not apply, or whose extra is missing, is named in `skipped` with the reason.
    Any other error in a method is raised.

    Args:
        team: Anything that `evaluate` takes. Or a Recording, or its .npz file: then the methods
            that need the team itself are skipped.
        task: A task id. By default what a trained team was trained on, otherwise Forced-v0.
        episodes: Episodes to record, and to evaluate under each condition. By default 1,000, or
            fewer if they are long or the team is large. The swaps play a quarter as many.
            A language team gets 30, and no step that would replay it with other messages.
        seed: Picks the episodes, the agents' random numbers and the permutations.
        greedy: Explain a trained team's deterministic (argmax) policy.
        trust: Import the modules that a saved run or a recording names, which runs them.
        facts: `facts(recording, seat)` gives more facts than the task's own, by name.
        attributes: The facts for topographic similarity and disentanglement, as in `what_is_said`.
        name: What the report calls the team.
        skip: Steps to leave out: "evaluation", "generalisation", "heard", "swaps", "influence",
            "attribution", "graph", "attention" or "pictures".
        senders: How many senders to examine in detail, from the one that says the most.
            By default all of up to four agents, and fewer in a larger team.
        jobs: The most processes, as in `evaluate`. The results do not depend on it.
        max_calls: The limit on calls of a language model, over all steps, as in `evaluate`.
        progress: Wraps the list of steps, as `rich.progress.track` does.
        episode_progress: Wraps a range with an item for each episode of a long step.
        **options: Any option of the task. Training aids, such as shaping, are set to 0.
    """
    seed = checks.whole("seed", seed, 0)
    skip = [skip] if isinstance(skip, str) else list(skip)
    checks.all_known("step to skip", skip, OPTIONAL_STEPS)
    players = None
    if given := as_recording(team, task, trust):
        _check_match(given, task, options, episodes, greedy)
        config, episodes = given.config, given.episodes
    else:
        assert not isinstance(team, Recording)
        players = find_team(team, greedy, trust=trust)
        config = task_for(players, task, **options)
    by_default = episodes is None
    if by_default:
        episodes = LANGUAGE_EPISODES if is_language(players) else scope.default_episodes(config)
    episodes = checks.whole("episodes", episodes, LEAST_EPISODES)
    if senders is not None:
        senders = checks.whole("senders", senders, 1, config.n_agents)
    jobs = None if jobs is None else checks.whole("jobs", jobs, 1, 1024)
    _check_components(config)
    arena, evaluation = TaskArena(config), None
    if not given:
        check_size(arena, episodes)
    unused = [] if config.rules.splits() else ["generalisation"]
    chosen = [step for step in _STEPS if step not in skip + unused]
    skipped = {_STEPS[step]: "it was skipped on request" for step in skip if step not in unused}
    playing = players
    if players and is_language(players):
        skipped |= {_STEPS[step]: _TOO_MANY_CALLS for step in chosen if step in _REPLAYING}
        chosen = [step for step in chosen if step not in _REPLAYING]
        playing = _metered(players, config, episodes, chosen, max_calls)
    steps = iter(progress([_STEPS[step] for step in chosen]))
    with seeded_globals(seed), already_announced():
        if "evaluation" in chosen:  # first, so that a team that remembers episodes has seen none
            with _running(next(steps), skipped):
                evaluation = evaluate(
                    _need(players),
                    config,
                    episodes=episodes,
                    seed=seed,
                    jobs=jobs,
                    max_calls=max_calls,
                    progress=episode_progress,
                )
        next(steps)
        recording = given or record_episodes(_need(playing), arena, episodes, seed, "explanation")
        name = _name_of(team) if name is None else str(name)
        found = Explanation(name, recording, seed, evaluation, skipped=skipped)
        found.facts, found.unfinished = facts, getattr(players, "unfinished", None)
        found.mixed = players.names if isinstance(players, MixedTeam) else None
        with _running(next(steps), skipped):
            refuse_text(config.channel)
            found.said = what_is_said(
                recording, facts=facts, attributes=attributes, seed=seed, jobs=jobs
            )
            found.in_detail = scope.senders_in_detail(found.said, senders)
        methods = _methods(found, playing, by_default, jobs, episode_progress)
        for step, label in zip(chosen[chosen.index("said") + 1 :], steps, strict=True):
            field, method = methods[step]
            with _running(label, skipped):
                if step in _ON_COMPONENTS:
                    refuse_text(config.channel)
                setattr(found, field, method())
    return found


def as_recording(source: Any, task: str | Config | None, trust: Trust) -> Recording | None:
    """The recording that `source` is or names; None for a team."""
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".npz":
        if isinstance(task, str):  # a module that the user names may register the file's task
            find_task(task)
        return Recording.load(source, trust)
    return source if isinstance(source, Recording) else None


def task_of(recording: Recording, task: str | Config | None) -> str | Config:
    """`task`, with the recording's options if it is the recording's own."""
    own = recording.config
    is_own = task is None or (isinstance(task, str) and find_task(task).id == own.task.id)
    return own if task is None or is_own else task


def _metered(
    team: Team, config: Config, episodes: int, steps: list[str], max_calls: int | None
) -> Team:
    """A language team to play, once the calls of all these steps are within the limit."""
    plays = {
        "evaluation": 4 if config.channel else 1,  # three conditions, and the donors
        "recording": 1,
        "generalisation": len(config.rules.splits()),
    }
    meter = Meter(config)
    meter.allow([(team, episodes * plays.get(step, 0)) for step in steps], max_calls)
    return meter.watch(team)


def _methods(
    found: Explanation, team: Team | None, bounded: bool, jobs: int | None, progress: Progress
) -> dict[str, tuple[str, Callable[[], Any]]]:
    """For each step after "said": the field that it fills, and how."""
    recording, seed, senders = found.recording, found.seed, found.in_detail or None
    config, episodes, arena = recording.config, recording.episodes, TaskArena(recording.config)

    def swaps() -> Any:
        players = _need(team)
        subjects = each_group(config, _by_topic(found), senders) + each_component(config, senders)
        count = scope.swap_episodes(recording, len(subjects), bounded)
        shown = recording.select(np.arange(episodes) < count)
        singly, found.groups = effects(players, shown, subjects, seed, jobs, progress)
        return singly

    def influence() -> Any:
        states = min(STATES, episodes, _STATES_OF_ALL_SEATS // config.n_agents)
        return influence_of_messages(
            _need(team),
            recording,
            states=states,
            seed=seed,
            senders=senders,
            jobs=jobs,
            progress=progress,
        )

    def attribution() -> Any:
        players, count = _need(team), min(ATTRIBUTED_EPISODES, episodes // 8)
        results, reasons = [], []
        for baseline in ("neutral", "data"):
            try:
                results += attribute(players, recording, baseline, episodes=count, seats=senders)
            except NotApplicableError as error:  # the other baseline may converge
                reasons.append(str(error))
        if reasons:
            found.skipped[_STEPS["attribution"]] = "; ".join(dict.fromkeys(reasons))
        return results

    def graph() -> Any:
        both = record_with_placebo(_need(team), arena, episodes_needed(recording), seed)
        return causal_graph(*both, jobs=jobs)

    def attention() -> Any:
        """Most teams have no such weights, so their absence is not worth a warning."""
        count = min(episodes, WATCHED_EPISODES)
        return None if team is None else who_listens(team, arena, count, seed)

    return {
        "generalisation": (
            "generalisation",
            lambda: generalisation(_need(team), config, episodes, seed),
        ),
        "heard": ("responses", lambda: what_is_heard(recording, seed=seed, senders=senders)),
        "swaps": ("swaps", swaps),
        "influence": ("influence", influence),
        "attribution": ("attribution", attribution),
        "graph": ("graph", graph),
        "attention": ("attention", attention),
        "pictures": ("pictures", lambda: replay_pictures(recording)),
    }


@contextlib.contextmanager
def _running(step: str, skipped: dict[str, str]) -> Iterator[None]:
    """Note why a step does not apply. Any other error is a failure."""
    try:
        yield
    except (NotApplicableError, MissingExtraError) as error:
        skipped[step] = str(error)
    except Exception as error:
        error.add_note(f"This happened in the step {step!r} of explain.")
        raise


def _by_topic(found: Findings) -> dict[str, list[str]]:
    """Each sender's components that are most about the same fact, where there are several."""
    groups = defaultdict(list)
    for part in found.said.components if found.said else []:
        if part.informative and part.component.sender in found.in_detail:
            name = f"agent_{part.component.sender}'s components about {part.about[0]}"
            groups[name].append(part.component.name)
    return {name: members for name, members in groups.items() if len(members) > 1}


def _need(team: Team | None) -> Team:
    if team is None:
        raise NotApplicableError("it needs the team itself, and only a recording was given")
    return team


def _check_match(
    recording: Recording,
    task: str | Config | None,
    options: dict[str, Any],
    episodes: int | None,
    greedy: bool,
) -> None:
    if episodes not in (None, recording.episodes) or greedy:
        raise ValueError("a recording is explained as it is: episodes and greedy need a team")
    if recording.episodes < LEAST_EPISODES:
        raise ValueError(
            f"the recording has {recording.episodes} episodes, but explain needs {LEAST_EPISODES}"
        )
    asked = configure(task_of(recording, task), **options)
    if asked != recording.config:
        raise ValueError(f"the recording is of {recording.config}, not of {asked}")


def _check_components(config: Config) -> None:
    n = config.n_agents
    count = (
        n * config.channel.action_width(n) if config.channel and not config.channel.is_text else 0
    )
    if count > MAX_COMPONENTS:
        raise ValueError(
            f"the team sends {count:,} components a step, past the limit of {MAX_COMPONENTS} "
            "that one report explains"
        )


def _name_of(team: Any) -> str:
    if isinstance(team, str | os.PathLike):
        return os.fspath(team)
    return getattr(team, "__name__", type(team).__name__)
