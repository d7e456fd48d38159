"""Finding a team from its name, path or factory."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from gridcomm.common import checks, importing, shipped
from gridcomm.common.trust import Trust
from gridcomm.engine import Config, configure
from gridcomm.teams import scripted
from gridcomm.teams.mixed import mixed
from gridcomm.teams.protocol import Team, blame

OneTeam: TypeAlias = Team | str | os.PathLike[str]
TeamLike: TypeAlias = OneTeam | Sequence[OneTeam]

SCRIPTED: dict[str, Team] = {
    "random": scripted.random,
    "silent": scripted.silent,
    "talker": scripted.talker,
}
DEFAULT_TASK = "Forced-v0"

load_checkpoint: Callable[[Path, Trust], Team]
"""Opens a trained team. `gridcomm` sets it, because the baselines lie above this layer."""
load_language_team: Callable[[str], Team]
"""Makes the team that follows "llm:". `gridcomm` sets it, for the same reason."""


def find_team(team: TeamLike, greedy: bool = False, *, trust: Trust = False) -> Team:
    """Take a factory, a name, a run directory, "module:factory" or "path/to/file.py:factory".

    "llm:MODEL" is a language model. A list of these is a mixed team, with one for each seat.
    A saved run's own modules are imported only with `trust`, as in `load_team`.
    """
    if isinstance(team, list | tuple):
        names = [f"team {i}" if callable(each) else str(each) for i, each in enumerate(team)]
        found = mixed([each if callable(each) else _by_name(each, trust) for each in team], names)
    else:
        found = team if callable(team) else _by_name(team, trust)
    if not greedy:
        return found
    if not hasattr(found, "greedy"):
        raise ValueError(f"only a trained team has a deterministic policy, and {team!r} is not one")
    return found.greedy()


def task_for(team: Team, task: str | Config | None, /, **options: Any) -> Config:
    """The task to play, with training aids off.

    Without `task`, it is what a trained team was trained on, and otherwise Forced-v0.
    """
    if task is None:
        trained_on = getattr(team, "config", None)
        task = trained_on if isinstance(trained_on, Config) else DEFAULT_TASK
    return configure(task, **options).without_aids()


def _by_name(team: Any, trust: Trust) -> Team:
    if not isinstance(team, str | os.PathLike):
        raise ValueError(f"a team is a factory, a name or a path, got {team!r}")
    checkpoints = shipped.checkpoints()
    if isinstance(team, str) and team in SCRIPTED:
        return SCRIPTED[team]
    if isinstance(team, str) and team.startswith("llm:"):
        return load_language_team(team.removeprefix("llm:"))  # noqa: F821
    path = checkpoints.get(team, Path(team)) if isinstance(team, str) else Path(team)
    if path.suffix == ".py" and not path.is_dir():
        raise ValueError(f"name the factory in the file too, as in {team}:team")
    if path.exists():
        return load_checkpoint(path, trust)  # noqa: F821
    if importing.is_reference(str(team)):
        with blame(f"importing {team}"):
            factory = importing.resolve(str(team))
        if not callable(factory):
            raise ValueError(f"{team} is not a team: it cannot be called as team(spec, seat, rng)")
        return factory
    if len(path.parts) > 1 or not isinstance(team, str):
        raise ValueError(f"there is no run directory or checkpoint at {path}")
    return checks.one_of("team", team, [*SCRIPTED, *checkpoints])
