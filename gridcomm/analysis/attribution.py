"""Integrated Gradients, by captum: which inputs a policy's moves rest on."""

import dataclasses
import re
from typing import TYPE_CHECKING, Any

import numpy as np

from gridcomm.analysis.recording import Recording
from gridcomm.analysis.rehearsal import RecordedArena
from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.common.extras import needs
from gridcomm.teams import Agent, Spec, TeamLike, find_team

if TYPE_CHECKING:
    from gridcomm.analysis.gradients import Gradients

BASELINES = ("neutral", "data", "zero")

_PATH_STEPS, _FINE_PATH_STEPS = 50, 200
_COMPLETE_ENOUGH = 0.05
_MOST_VISITS = 10


@dataclasses.dataclass(frozen=True)
class Attribution:
    """One agent's attributions. A symbol's one-hot columns are added up first, as one input.

    Attributes:
        values: (inputs, moves): the mean absolute attribution. A signed mean would cancel.
        is_message: (inputs,) bool: the inputs that come through the channel.
        completeness_error: By how much the attributions miss f(x) − f(baseline), as a share of it.
            Far above 0, the policy has steps that gradients cannot see: do not trust `values`.
        baseline_error: How far, on average, an output at the baseline is from their mean.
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
    team: TeamLike, recording: Recording, baseline: str = "neutral", *, episodes: int = 30
) -> list[Attribution]:
    """Attribute each agent's move probabilities, or forces, to what it observes.

    An Agent takes part by having `policy(obs)`: a differentiable torch function from observations
    (rows, D) to (rows, moves). One with a memory uses what its next `act` would, for rows that
    are several copies of its batch, one after another.

    Args:
        team: The team that played `recording`.
        recording: Its episodes. Up to 10 steps of each are used, spread evenly.
        baseline: "neutral", an input whose outputs are all equal (Meli et al.);
            "data", the mean observation; or "zero".
        episodes: How many of the recording's first episodes to use.
    """
    checks.one_of("baseline", baseline, BASELINES)
    players, stage = find_team(team), RecordedArena(recording)
    chosen = np.arange(min(checks.whole("episodes", episodes, 1), recording.episodes))
    watched: list[_Watched] = []

    def watch(spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
        agent = players(spec, seat, rng)
        if not callable(getattr(agent, "policy", None)):
            return agent
        watched.append(_Watched(agent, recording, seat, chosen, baseline))
        return watched[-1]

    stage.rehearse(watch, chosen, "attribution")
    if not watched:
        raise ValueError("the team's agents have no torch policy(obs) to differentiate")
    return [agent.result() for agent in watched]


class _Watched:
    """An Agent whose policy is attributed just before it acts, while its memory is right."""

    def __init__(
        self, agent: Any, recording: Recording, seat: int, episodes: Array, baseline: str
    ) -> None:
        with needs("analysis"):
            from gridcomm.analysis import gradients

        self.gradients = gradients
        self.agent, self.seat, self.baseline, self.layout = agent, seat, baseline, recording.layout
        observed = recording.observations[:, seat]
        centre = observed.mean(axis=0, dtype=np.float64) * (baseline != "zero")
        self.start = np.tile(centre.astype(np.float32), (len(episodes), 1))
        self.scale = observed[: 100 * len(episodes)].std(axis=0)
        self.lengths = recording.lengths[episodes]
        steps = recording.step[: self.lengths.sum()]
        spread = np.linspace(0, 1, _MOST_VISITS, endpoint=False) + 0.5 / _MOST_VISITS
        self.visits = set(np.quantile(steps, spread, method="lower").tolist())
        self.step, self.path_steps = 0, _PATH_STEPS
        self.at_start: Array = np.zeros(0)
        self.found: list[tuple[Array, ...]] = []

    def act(self, obs: Array, first: Array) -> Any:
        if self.step in self.visits:
            found = self._attribute(obs)
            self.found.append(tuple(part[self.step < self.lengths] for part in found))
        self.step += 1
        return self.agent.act(obs, first)

    def _attribute(self, obs: Array) -> "Gradients":
        policy, gradients = self.agent.policy, self.gradients
        # Only a memory can make the last step's baseline less neutral than it was.
        if self.baseline == "neutral" and not np.array_equal(
            gradients.outputs_at(policy, self.start), self.at_start
        ):
            self.start = gradients.neutral_baseline(policy, self.start, self.scale)
        found = gradients.integrated_gradients(policy, obs, self.start, self.path_steps)
        if found.completeness_error > _COMPLETE_ENOUGH and self.path_steps == _PATH_STEPS:
            self.path_steps = _FINE_PATH_STEPS
            found = gradients.integrated_gradients(policy, obs, self.start, self.path_steps)
        self.at_start = found.at_baseline
        return found

    def result(self) -> Attribution:
        found = self.gradients.Gradients(*map(np.concatenate, zip(*self.found, strict=True)))
        values, outputs, at_baseline = found
        moves = list(self.layout.moves.names)
        if outputs.shape[1] != len(moves):
            raise ValueError(
                f"agent_{self.seat}'s policy must give one output for each of {', '.join(moves)}, "
                f"got {outputs.shape[1]}"
            )
        columns = [re.sub(r"=\d+$", "", name) for name in self.layout.observation_names(self.seat)]
        inputs = list(dict.fromkeys(columns))
        firsts = np.array([columns.index(name) for name in inputs])
        return Attribution(
            agent=f"agent_{self.seat}",
            baseline=self.baseline,
            inputs=inputs,
            moves=moves,
            values=np.abs(np.add.reduceat(values, firsts, axis=1)).mean(axis=0, dtype=np.float64),
            is_message=firsts >= self.layout.inbox.start,
            completeness_error=found.completeness_error,
            baseline_error=float(
                np.abs(at_baseline - at_baseline.mean(axis=1, keepdims=True)).mean()
            ),
        )
