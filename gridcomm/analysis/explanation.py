"""Run every method on a team, and write the report."""

import os
import textwrap
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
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

_MOST_PROBED_MOVES = 320  # causal influence's states, times the seats
_NOT_FOR_TEXT = ("said", "heard", "swaps", "influence", "attribution", "graph")
_REPLAYING = ("swaps", "influence", "attribution", "graph", "attention")
_NEED_THE_TEAM = ("evaluation", "generalisation", "swaps", "influence", "attribution", "graph")
_TOO_MANY_CALLS = "it would call a language model far too often"


class Explanation(Findings):
    """Print it, take `to_dict()`, or `save` the report."""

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
        """The report as one self-contained page."""
        return render_page(self)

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
        return outputs.save(self, Path(directory), force, export)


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
    players: Any = None
    if given := as_recording(team, task, trust):
        _check_match(given, task, options, episodes, greedy)
        config, episodes = given.config, given.episodes
    else:
        assert not isinstance(team, Recording)
        players = find_team(team, greedy, trust=trust)
        config = task_for(players, task, **options)
    default_size = episodes is None
    if default_size:
        episodes = LANGUAGE_EPISODES if is_language(players) else scope.default_episodes(config)
    episodes = checks.whole("episodes", episodes, LEAST_EPISODES)
    if senders is not None:
        senders = checks.whole("senders", senders, 1, config.n_agents)
    jobs = None if jobs is None else checks.whole("jobs", jobs, 1, 1024)
    _check_components(config)
    arena = TaskArena(config)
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
    labels = iter(progress([_STEPS[step] for step in chosen]))

    def run(step: str, method: Callable[[], Any], otherwise: Any = None) -> Any:
        """Run a step if it was chosen. If it does not apply, note why."""
        if step not in chosen:
            return otherwise
        label = next(labels)
        try:
            if step in _NOT_FOR_TEXT:
                refuse_text(config.channel)
            if step in _NEED_THE_TEAM and not players:
                raise NotApplicableError("it needs the team itself, and only a recording was given")
            return method()
        except (NotApplicableError, MissingExtraError) as error:
            skipped[label] = str(error)
            return otherwise
        except Exception as error:
            error.add_note(f"This happened in the step {label!r} of explain.")
            raise

    with seeded_globals(seed), already_announced():
        # The evaluation comes first, so that a team that remembers episodes has seen none.
        evaluation = run(
            "evaluation",
            lambda: evaluate(
                players,
                config,
                episodes=episodes,
                seed=seed,
                jobs=jobs,
                max_calls=max_calls,
                progress=episode_progress,
            ),
        )
        next(labels)  # the recording, which cannot be skipped
        recording = given or record_episodes(playing, arena, episodes, seed, "explanation")
        name = _name_of(team) if name is None else str(name)
        found = Explanation(name, recording, seed, evaluation, skipped=skipped, facts=facts)
        found.unfinished = getattr(players, "unfinished", None)
        found.mixed = players.names if isinstance(players, MixedTeam) else None
        found.said = run(
            "said",
            lambda: what_is_said(
                recording, facts=facts, attributes=attributes, seed=seed, jobs=jobs
            ),
        )
        found.in_detail = scope.senders_in_detail(found.said, senders) if found.said else []
        found.generalisation = run(
            "generalisation", lambda: generalisation(playing, config, episodes, seed), ()
        )
        found.responses = run(
            "heard", lambda: what_is_heard(recording, seed=seed, senders=found.in_detail), ()
        )
        found.swaps, found.groups = run(
            "swaps", lambda: _swaps(found, playing, default_size, jobs, episode_progress), ((), ())
        )
        found.influence = run(
            "influence",
            lambda: _influence(found, playing, jobs=jobs, progress=episode_progress),
            (),
        )
        found.attribution = run("attribution", lambda: _attribution(found, playing), ())
        found.graph = run("graph", lambda: _graph(found, playing, jobs))
        # Most teams have no attention weights, so their absence is not listed as a skipped step.
        watched = min(episodes, WATCHED_EPISODES)
        found.attention = run(
            "attention", lambda: who_listens(playing, arena, watched, seed) if playing else None
        )
        found.pictures = run("pictures", lambda: replay_pictures(recording), ())
    next(labels, None)  # this ends a progress bar
    return found


def as_recording(source: Any, task: str | Config | None, trust: Trust) -> Recording | None:
    """The recording that `source` is or names; None for a team."""
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".npz":
        if isinstance(task, str):  # a module that the user names may register the file's task
            find_task(task)
        return Recording.load(source, trust)
    return source if isinstance(source, Recording) else None


def task_of(recording: Recording, task: str | Config | None) -> str | Config:
    """The recording's own task and options, unless `task` names another task."""
    own = recording.config
    if task is None or (isinstance(task, str) and find_task(task).id == own.task.id):
        return own
    return task


def _metered(
    team: Team, config: Config, episodes: int, steps: list[str], max_calls: int | None
) -> Team:
    """The language team with its calls counted, if all these steps are within the limit."""
    plays = {
        "evaluation": 4 if config.channel else 1,  # three conditions, and the donors
        "recording": 1,
        "generalisation": len(config.rules.splits()),
    }
    meter = Meter(config)
    meter.allow([(team, episodes * plays.get(step, 0)) for step in steps], max_calls)
    return meter.watch(team)


def _swaps(found: Findings, team: Team, bounded: bool, jobs: int | None, progress: Progress) -> Any:
    recording = found.recording
    groups = each_group(recording, _by_topic(found), found.in_detail)
    subjects = groups + each_component(recording, found.in_detail)
    count = scope.swap_episodes(recording, len(subjects), bounded)
    shown = recording.select(np.arange(recording.episodes) < count)
    every = effects(team, shown, subjects, found.seed, jobs, progress)
    return every[len(groups) :], every[: len(groups)]


def _influence(found: Findings, team: Team, **options: Any) -> Any:
    recording = found.recording
    states = min(STATES, recording.episodes, _MOST_PROBED_MOVES // recording.config.n_agents)
    return influence_of_messages(
        team, recording, states=states, seed=found.seed, senders=found.in_detail, **options
    )


def _attribution(found: Findings, team: Team) -> Any:
    recording, seats = found.recording, found.in_detail or None
    count, results, reasons = min(ATTRIBUTED_EPISODES, recording.episodes // 8), [], []
    for baseline in ("neutral", "data"):
        try:
            results += attribute(team, recording, baseline, episodes=count, seats=seats)
        except NotApplicableError as error:  # the other baseline may converge
            reasons.append(str(error))
    if reasons:
        found.skipped[_STEPS["attribution"]] = "; ".join(dict.fromkeys(reasons))
    return results


def _graph(found: Findings, team: Team, jobs: int | None) -> Any:
    arena = TaskArena(found.recording.config)
    live, cut = record_with_placebo(team, arena, episodes_needed(found.recording), found.seed)
    return causal_graph(live, cut, jobs=jobs)


def _by_topic(found: Findings) -> dict[str, list[str]]:
    """Groups of two or more components of one sender that are mainly about the same fact."""
    groups = defaultdict(list)
    for part in found.said.components if found.said else []:
        if part.informative and part.component.sender in found.in_detail:
            name = f"agent_{part.component.sender}'s components about {part.about[0]}"
            groups[name].append(part.component.name)
    return {name: members for name, members in groups.items() if len(members) > 1}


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
    if config.channel is None or config.channel.is_text:
        return
    count = config.n_agents * config.channel.action_width(config.n_agents)
    if count > MAX_COMPONENTS:
        raise ValueError(
            f"the team sends {count:,} components a step, past the limit of {MAX_COMPONENTS} "
            "that one report explains"
        )


def _name_of(team: Any) -> str:
    if isinstance(team, str | os.PathLike):
        return os.fspath(team)
    return getattr(team, "__name__", type(team).__name__)
