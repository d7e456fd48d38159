"""What a seat's process runs: it makes that seat's agents, and has them act."""

import functools
import inspect
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from gridcomm.common import importing
from gridcomm.common.arrays import Array
from gridcomm.engine import Layout, configure
from gridcomm.teams import Agent, Spec, Team, TeamError, find_team, spec_of


class SeatProgram:
    def __init__(self, seat: int, team: str, several_seeds: bool) -> None:
        """`team` is that of `submission.toml`: a factory, or a pattern of checkpoint paths."""
        self.seat, self.name, self.several_seeds = seat, team, several_seeds
        self.agents: dict[int, tuple[Agent, Layout]] = {}
        self.trained_teams: list[Any] = []
        """Those that the factory has used. A trained team announces itself by an audit event, so
        it is found however the factory wraps its agents."""
        sys.addaudithook(self._note_trained_team)

    def load(self) -> None:
        if importing.is_reference(self.name):
            try:
                self.team: Any = find_team(self.name)
            except TeamError as error:
                raise TeamError(f"agent_{self.seat}: {error}") from None
            missing = "training_seed parameter"
            knows_its_seed = "training_seed" in inspect.signature(self.team).parameters
        else:
            self.team, missing = self._agent_of_checkpoint, "{training_seed} in its path"
            knows_its_seed = "{training_seed}" in self.name
        if self.several_seeds and not knows_its_seed:
            raise TeamError(
                f"several training seeds are listed, but {self.name} has no {missing}, so one team "
                "would be counted several times"
            )

    def provenance(self, task: str, training_seed: int) -> bytes:
        return json.dumps(_provenance(_load_checkpoint(self.name, task, training_seed))).encode()

    def make_agent(
        self, number: int, task: str, options: dict[str, Any], seed: int, extras: dict[str, Any]
    ) -> bytes:
        """The reply is the JSON of a `remote.AgentInfo`."""
        self.trained_teams.clear()
        config, parameters = configure(task, **options), inspect.signature(self.team).parameters
        layout = spec_of(config, self.seat).layout  # not the team's own, which it could alter
        wanted = {name: value for name, value in extras.items() if name in parameters}
        rng = np.random.default_rng(seed)
        agent = self.team(spec_of(config, self.seat), self.seat, rng, **wanted)
        # The previous agent stays, since it may be playing the donor episodes of `shuffled`.
        self.agents = dict(list(self.agents.items())[-1:])
        self.agents[number] = agent, layout
        notes = [getattr(x, "unfinished", None) for x in (agent, self.team, *self.trained_teams)]
        reply = {
            "skips_rows": hasattr(type(agent), "act_on"),
            "unfinished": next((note for note in notes if note and isinstance(note, str)), ""),
            "trained": list(map(_provenance, self.trained_teams)),
        }
        return json.dumps(reply, ensure_ascii=False).encode(errors="replace")

    def act(self, number: int, obs: Array, first: Array, playing: Array | None) -> bytes:
        agent: Any
        agent, layout = self.agents[number]
        action = agent.act(obs, first) if playing is None else agent.act_on(playing, obs, first)
        return layout.flatten(action, (len(first),)).tobytes()

    def _agent_of_checkpoint(
        self, spec: Spec, seat: int, rng: np.random.Generator, task: str, training_seed: int
    ) -> Agent:
        return _load_checkpoint(self.name, task, training_seed)(spec, seat, rng)

    def _note_trained_team(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "gridcomm.trained_team" and arguments[0].checkpoint:
            self.trained_teams.append(arguments[0])


@functools.lru_cache(maxsize=1)
def _load_checkpoint(pattern: str, task: str, training_seed: int) -> Team:
    """Whoever runs an entry runs its code, so the run's own modules are trusted."""
    path = Path(pattern.replace("{task}", task).replace("{training_seed}", str(training_seed)))
    team: Any = find_team(path, trust=True)
    # This import comes after `find_team`, which names the extra if torch is missing.
    from gridcomm.baselines.runs.user_code.loading import trained_file

    for source in team.checkpoint.code:
        file = trained_file(source, path).resolve()
        if not file.is_relative_to(Path.cwd()) and not importing.is_installed(file):
            raise ValueError(
                f"{path} needs {source.file}, which is not among the entry's hashed files: copy "
                "it into the entry's folder"
            )
    return team


@functools.lru_cache(maxsize=1)
def _provenance(team: Any) -> dict[str, Any]:
    from torch import nn

    from gridcomm.benchmark.entries.provenance import Provenance

    parts = [each if isinstance(each, list) else [each] for each in vars(team).values()]
    networks = nn.ModuleList(each for part in parts for each in part if isinstance(each, nn.Module))
    parameters = sum(each.numel() for each in networks.parameters())
    return Provenance.of(team.checkpoint, parameters).model_dump()
