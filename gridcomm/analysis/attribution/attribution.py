"""Attributing a team's moves on recorded episodes to its inputs."""

import dataclasses
import inspect
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from gridcomm.analysis.errors import NotApplicableError
from gridcomm.analysis.recording import Recording
from gridcomm.analysis.recording.playback import Playback
from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.common.extras import needs
from gridcomm.teams import Agent, Spec, TeamLike, find_team
from gridcomm.worlds.base import MASK, Moves

if TYPE_CHECKING:
    from gridcomm.analysis.attribution.gradients import PathIntegrals

BASELINES = ("neutral", "data", "zero")
ATTRIBUTED_EPISODES = 30

_MOST_ERROR = 0.05
_STEPS_USED = 10
_MOST_VALUES = 64


@dataclasses.dataclass(frozen=True)
class Attribution:
    """One agent's attributions. A symbol's one-hot columns are added up first, as one input.

    Attributes:
        values: (inputs, moves): the mean absolute attribution. A signed mean would cancel.
        is_message: (inputs,) bool: the inputs that come through the channel.
        completeness_error: The gap between the attributions' sum and f(x) − f(baseline), as a
            share of the latter. Above 5%, `attribute` gives no result.
        baseline_error: The mean distance of the outputs at the baseline from being all equal.
    """

    agent: str
    baseline: str
    inputs: list[str]
    moves: list[str]
    values: Array
    is_message: Array
    completeness_error: float
    baseline_error: float

    @property
    def shares(self) -> Array:
        """(inputs,) each input's share of all attribution."""
        return self.values.sum(axis=1) / (self.values.sum() or 1)

    @property
    def message_share(self) -> float:
        return float(self.shares[self.is_message].sum())

    def to_dict(self) -> dict[str, Any]:
        return {
            "agent": self.agent,
            "baseline": self.baseline,
            "moves": self.moves,
            "inputs": dict(zip(self.inputs, self.values.tolist(), strict=True)),
            "message_share": self.message_share,
            "completeness_error": self.completeness_error,
            "baseline_error": self.baseline_error,
        }


def attribute(
    team: TeamLike,
    recording: Recording,
    baseline: str = "neutral",
    *,
    episodes: int = ATTRIBUTED_EPISODES,
    seats: Sequence[int] | None = None,
) -> list[Attribution]:
    """Attribute each agent's move probabilities, or forces, to what it observes.

    An agent needs `policy(obs)`: a differentiable torch function from observations (rows, D) to
    (rows, moves). The rows are several copies of the agent's batch, one after another, and a
    recurrent agent uses the memory that its next `act` would. An agent that sorts or selects its
    inputs can add `policy_around(obs)`, which returns `policy` with those choices fixed at `obs`.

    A flag or action mask that the policy reads as a boolean is held fixed, and gets no attribution.
    A move of several whole numbers has a probability for each value of each, up to 64 in all.
    Forces are neutral when they are all equal, whatever their size.

    Args:
        team: The team that played `recording`.
        recording: Its episodes. Up to 10 steps of each are used, spread evenly.
        baseline: "neutral", an input whose outputs are all equal (Meli et al.);
            "data", the mean observation; or "zero".
        episodes: How many of the recording's first episodes to use.
        seats: The agents to attribute. By default all.

    Raises:
        NotApplicableError: No agent has a policy, one cannot be differentiated, or its
            attributions from this baseline do not converge.
    """
    checks.one_of("baseline", baseline, BASELINES)
    players = find_team(team)
    chosen = np.arange(min(checks.whole("episodes", episodes, 1), recording.episodes))
    usable, seats = _usable(recording, chosen), recording.seats(seats)
    watched: list[_AttributedAgent] = []

    def watch(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
        agent = players(spec, seat, rng)
        if seat not in seats or not _has_policy(agent) or not usable[:, seat].any():
            return agent
        watched.append(_AttributedAgent(agent, recording, seat, chosen, baseline))
        return watched[-1]

    lengths = np.outer(recording.lengths[chosen], Playback(players, recording).seats(seats))
    list(Playback(watch, recording).steps(chosen, "attribution", lengths))
    if not watched:
        raise NotApplicableError("the team's agents have no torch policy(obs) to differentiate")
    return [agent.result() for agent in watched]


def _usable(recording: Recording, episodes: Array) -> Array:
    """(rows, n_agents) bool: the moves of these episodes, except each late arrival's first."""
    usable = recording.moved
    if recording.first is not None:  # `policy` cannot be told that an occupant is new
        usable = usable & ~(recording.first & (recording.step > 0)[:, None])
    return usable[: recording.lengths[episodes].sum()]


def _outputs(moves: Moves) -> list[str]:
    """The names of a policy's outputs. A move of whole numbers has one for each value."""
    if not (moves.whole and moves.bounds):
        return list(moves.names)
    spans = (range(int(low), int(high) + 1) for low, high in moves.bounds)
    return [f"{name}={x}" for name, span in zip(moves.names, spans, strict=True) for x in span]


def _has_policy(agent: Agent) -> bool:
    """Whether it has a `policy` that takes one argument. The name may mean something else."""
    policy: Any = getattr(agent, "policy", None)
    try:
        inspect.signature(getattr(policy, "forward", policy)).bind("obs")
    except TypeError:
        return False
    except ValueError:
        pass  # a compiled function has no signature to check
    return True


class _AttributedAgent:
    """Wraps an agent, and attributes its policy just before it acts, with that step's memory."""

    def __init__(
        self, agent: Any, recording: Recording, seat: int, episodes: Array, baseline: str
    ) -> None:
        with needs("analysis"):
            from gridcomm.analysis.attribution import gradients

        self.gradients = gradients
        self.agent, self.seat, self.baseline = agent, seat, baseline
        self.layout = recording.layouts[seat]
        self.outputs = _outputs(self.layout.moves)
        observed = self.layout.crop(recording.observations[recording.active[:, seat], seat])
        centre = observed.mean(axis=0, dtype=np.float64)
        if baseline == "zero":
            centre[:] = 0
        self.centre = self.start = np.tile(centre.astype(np.float32), (len(episodes), 1))
        self.scale = observed[: 100 * len(episodes)].std(axis=0)
        rows = np.flatnonzero(_usable(recording, episodes)[:, seat])
        steps = recording.step[rows]
        self.moved = np.zeros((recording.lengths.max(), len(episodes)), np.bool_)
        self.moved[steps, recording.episode[rows]] = True
        spread = np.linspace(0, 1, _STEPS_USED, endpoint=False) + 0.5 / _STEPS_USED
        self.steps_used = set(np.quantile(steps, spread, method="lower").tolist())
        self.step = 0
        self.refusal: NotApplicableError | None = None
        if self.layout.moves.whole and len(self.outputs) > _MOST_VALUES:
            self.refusal = NotApplicableError(f"has over {_MOST_VALUES} outputs, the limit")
        self.at_start: Array = np.zeros(0)
        self.found: list[tuple[Array, ...]] = []

    def act(self, obs: Array, first: Array) -> Any:
        if self.step in self.steps_used and not self.refusal:
            try:
                self.found.append(self._attribute(obs, self.moved[self.step]))
            except NotApplicableError as error:  # inside `act` it would look like a crash
                self.refusal = error
        self.step += 1
        return self.agent.act(obs, first)

    def _attribute(self, obs: Array, running: Array) -> tuple[Array, ...]:
        gradients = self.gradients
        policy = gradients.policy_of(self.agent, obs, len(self.outputs))
        named = self.layout.observation
        flags = [named[name] for name in named if name == MASK or name.startswith("received_")]
        policy = gradients.holding_flags(policy, obs, flags)
        # The previous step's baseline is still neutral unless its outputs have changed.
        if self.baseline == "neutral" and not np.array_equal(
            gradients.outputs_at(policy, self.start), self.at_start
        ):
            # The last baseline is a good start, unless the agent has reordered its inputs.
            origin = self.centre if hasattr(self.agent, "policy_around") else self.start
            self.start = gradients.neutral_baseline(policy, origin, self.scale, running)
            self.at_start = gradients.outputs_at(policy, self.start)
        starts = np.where(running[:, None], self.start, obs)
        return tuple(part[running] for part in gradients.integrated_gradients(policy, obs, starts))

    def _converged(self) -> "PathIntegrals":
        subject = f"agent_{self.seat}'s policy"
        if self.refusal:
            raise NotApplicableError(f"{subject} {self.refusal}") from self.refusal
        found = self.gradients.PathIntegrals(*map(np.concatenate, zip(*self.found, strict=True)))
        error, path = found.piecewise_error, f"the path from the {self.baseline} baseline"
        if not np.isfinite(error):
            raise NotApplicableError(f"{subject} has non-finite outputs or gradients on {path}")
        if error <= _MOST_ERROR:
            return found
        cause = "jumps, or hides an input from its gradient,"
        if not found.attributions.any():
            cause = "has no gradient"
        raise NotApplicableError(
            f"{subject} {cause} on {path}, as after sorting, rounding, argmax or detach: the "
            f"attributions miss {error:.1%} of the change in its outputs, and the limit is "
            f"{_MOST_ERROR:.0%}"
        )

    def result(self) -> Attribution:
        found = self._converged()
        values, at_baseline = found.attributions, found.at_baseline
        columns = [re.sub(r"=\d+$", "", name) for name in self.layout.observation_names(self.seat)]
        inputs = list(dict.fromkeys(columns))
        firsts = np.array([columns.index(name) for name in inputs])
        return Attribution(
            agent=f"agent_{self.seat}",
            baseline=self.baseline,
            inputs=inputs,
            moves=self.outputs,
            values=np.abs(np.add.reduceat(values, firsts, axis=1)).mean(axis=0, dtype=np.float64),
            is_message=firsts >= self.layout.inbox.start,
            completeness_error=found.completeness_error,
            baseline_error=float(
                np.abs(at_baseline - at_baseline.mean(axis=1, keepdims=True)).mean()
            ),
        )
