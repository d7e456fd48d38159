"""An entry as a team whose seats each run in a process of their own."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gridcomm.benchmark.entries import claims
from gridcomm.benchmark.entries.isolation import KEPT_CHARACTERS, IsolatedProcess
from gridcomm.benchmark.entries.provenance import Provenance
from gridcomm.benchmark.entries.seat import SeatProgram
from gridcomm.benchmark.entries.submission import Submission
from gridcomm.benchmark.snapshot import Snapshot
from gridcomm.common import checks, streams
from gridcomm.common.arrays import Array
from gridcomm.common.files import Document
from gridcomm.teams import Agent, Spec, TeamError, scripted

STEP_SECONDS = 10.0
START_SECONDS = 60.0


class SeatPool:
    """An entry's processes. Each serves every task, and is replaced if it hangs or exits."""

    def __init__(self, submission: Submission, code: Snapshot, step_seconds: float) -> None:
        self.submission, self.code = submission, code
        self.step_seconds = checks.real("the time limit", step_seconds, 0.1, 86_400)
        self.start_seconds = max(START_SECONDS, step_seconds)
        self._processes: dict[str, IsolatedProcess] = {}

    def process(self, name: str, program: Callable[[], Any], *modules: str) -> IsolatedProcess:
        """The process of this name. If it is not running, it is started and its program loaded."""
        if name not in self._processes or self._processes[name].closed:
            preload = [IsolatedProcess.__module__, SeatProgram.__module__, *modules]
            self._processes[name] = process = IsolatedProcess(name, self.code, program, preload)
            try:
                process.ask("load", (), self.start_seconds, "importing the team")
            except TeamError:
                process.close()
                raise
        return self._processes[name]

    def seats(self, count: int) -> list[IsolatedProcess]:
        team, several_seeds = self.submission.team, len(self.submission.training.seeds) > 1
        # Seats that play checkpoints share one import of torch.
        modules = ["gridcomm.baselines"] if self.submission.is_checkpoints else []
        programs = (functools.partial(SeatProgram, i, team, several_seeds) for i in range(count))
        return [self.process(f"agent_{i}", each, *modules) for i, each in enumerate(programs)]

    def check_checkpoints(self) -> None:
        """Refuse false claims before any play. A factory's checkpoints are checked as it plays."""
        if self.submission.is_checkpoints:
            claims.check_checkpoints(self.submission, self._provenance)

    def take_printed(self) -> list[str]:
        """A line for each process that has printed since the last call."""
        lines = []
        for process in self._processes.values():
            if process.printed:
                lines.append(f"{process.name} printed: {process.printed}")
                process.printed = ""
        return lines

    def close(self) -> None:
        for process in self._processes.values():
            process.close()

    def _provenance(self, task: str, training_seed: int) -> Provenance | None:
        [seat] = self.seats(1)
        try:
            reply = seat.ask("provenance", (task, training_seed), self.start_seconds, "loading")
        except TeamError:
            return None  # the play of this checkpoint will report why it does not load
        return Provenance.model_validate_json(reply)


class AgentInfo(Document):
    """What a seat reports about the agent that it has made."""

    skips_rows: bool
    unfinished: str
    trained: list[Provenance]


class RemoteTeam:
    """An entry on one task.

    A seat's random numbers depend on the task and the training seed, and not on the world's seed.
    So they reveal nothing about the episodes, and stay the same when the result is verified.
    """

    def __init__(self, pool: SeatPool, n_agents: int, task: str, training_seed: int) -> None:
        self.pool, self.task, self.training_seed = pool, task, training_seed
        self.seats = pool.seats(n_agents)
        self.trained: dict[str, Provenance] = {}
        """The checkpoints that have played, by the checksum of their weights."""
        self.unfinished: str | None = None
        """What a seat has reported about a training run that was cut short."""
        self._agents_made = 0
        # Only gridcomm's own teams are known to be stateless. Suite 1 was scored as if none were.
        entry = pool.submission
        is_built_in = entry.is_checkpoints or entry.team.startswith(f"{scripted.__name__}:")
        self.stateless = is_built_in and entry.suite > 1

    def __call__(self, spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
        process, number = self.seats[seat], self._agents_made
        self._agents_made += 1
        seed = streams.hashed("benchmark seat", self.task, self.training_seed, seat, number)
        extras = {"task": self.task, "training_seed": self.training_seed}
        task_id = self.pool.submission.listed(self.task).id
        arguments = (number, task_id, spec.config.options(), seed, extras)
        reply = process.ask("make_agent", arguments, self.pool.start_seconds, "making its agent")
        info = AgentInfo.model_validate_json(reply)
        for team in info.trained:
            claims.check_team(self.pool.submission, self.task, team)
            self.trained[team.weights] = team
        note = process.readable(info.unfinished.encode())
        self.unfinished = note[:KEPT_CHARACTERS] or self.unfinished
        kind = SkippingAgent if info.skips_rows else RemoteAgent
        return kind(process, number, spec, self.pool.step_seconds)


@dataclass(frozen=True)
class RemoteAgent:
    process: IsolatedProcess
    number: int
    """Identifies this agent among those in its seat's process."""
    spec: Spec
    seconds: float

    def act(self, obs: Array, first: Array, playing: Array | None = None) -> Array:
        reply = self.process.ask("act", (self.number, obs, first, playing), self.seconds, "acting")
        # Actions stay floats, so that the engine can refuse a NaN or a fraction.
        flat = np.frombuffer(reply).reshape(len(obs), -1)
        return flat[:, 0] if self.spec.action_space.shape == () else flat


class SkippingAgent(RemoteAgent):
    """An agent that has `act_on`, so that only the rows still in play are sent to it."""

    def act_on(self, playing: Array, obs: Array, first: Array) -> Array:
        return self.act(obs, first, playing)
