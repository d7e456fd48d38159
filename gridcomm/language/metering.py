"""Bounding, counting and recording the model calls of one evaluation."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any

import numpy as np

from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.engine import Config
from gridcomm.language.dialogue import Dialogue
from gridcomm.language.team import ATTEMPTS, LanguageAgent, LanguageTeam
from gridcomm.language.transcript import Transcript
from gridcomm.teams import Agent, Spec, Team
from gridcomm.teams.mixed import MixedTeam

USAGE = ("calls", "cached", "unparsed", "truncated", "tokens", "turns")
_ANNOUNCED = ContextVar("announced", default=False)


def is_language(team: Any) -> bool:
    """Whether a language model plays any seat."""
    if isinstance(team, MixedTeam):
        return any(map(is_language, team.members))
    return isinstance(team, LanguageTeam)


@contextlib.contextmanager
def already_announced() -> Iterator[None]:
    """Print no bound on calls, since that of an enclosing run has been printed."""
    token = _ANNOUNCED.set(True)
    try:
        yield
    finally:
        _ANNOUNCED.reset(token)


def in_words(usage: Mapping[str, int]) -> str:
    rate = usage["unparsed"] / max(usage["turns"], 1)
    tokens = f", of {usage['tokens']:,} tokens," if usage["tokens"] else ""
    return (
        f"{rate:.1%} of the model's {usage['turns']:,} turns were unparsed, and "
        f"{usage['truncated']:,} were truncated. It made {usage['calls']:,} calls{tokens} "
        f"and took {usage['cached']:,} replies from the cache."
    )


class Meter:
    """Counts a run's model calls. Call `allow` first, and then play the teams from `watch`."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.agents: list[LanguageAgent] = []
        self.episodes: list[tuple[str | None, dict[str, Any]]] = []

    def allow(self, plays: Iterable[tuple[Team, int]], max_calls: int | None = None) -> None:
        """Print the most calls that these (team, episodes) can make, or refuse too many."""
        if max_calls is not None:
            max_calls = checks.whole("max_calls", max_calls, 1)
        turns = [Dialogue(self.config, seat).most_turns for seat in range(self.config.n_agents)]
        calls, teams = 0, []
        for team, episodes in plays:
            for seat, count in enumerate(turns):
                if isinstance(seated := _in_seat(team, seat), LanguageTeam):
                    calls += episodes * count * ATTEMPTS
                    teams.append(seated)
        for team in teams:
            team.check_calls(calls, max_calls)
        if not _ANNOUNCED.get():
            print(f"This run makes at most {calls:,} model calls.", file=sys.stderr)

    def watch(
        self, team: Team, label: str | None = None, state: Callable[[], Array] | None = None
    ) -> "WatchedTeam":
        """The team, with its calls counted. With `state` it plays the `informed` control."""
        return WatchedTeam(self, team, label, state)

    def usage(self) -> dict[str, int]:
        occupants = [occupant for agent in self.agents for occupant in agent.occupants]
        return {name: sum(occupant.usage[name] for occupant in occupants) for name in USAGE}

    def transcript(self, title: str, assigned: Mapping[str, Array] | None = None) -> Transcript:
        """`assigned` gives the condition of each episode that was played without a label."""
        names = {int(n): name for name, numbers in (assigned or {}).items() for n in numbers}
        groups: dict[str, list[dict[str, Any]]] = {name: [] for name in assigned or ()}
        for label, episode in self.episodes:
            groups.setdefault(label or names[episode["episode"]], []).append(episode)
        return Transcript(title, in_words(self.usage()), groups)


class WatchedTeam:
    """A team whose calls are counted. Conversations are separate, so models are stateless."""

    def __init__(
        self, meter: Meter, team: Team, label: str | None, state: Callable[[], Array] | None
    ) -> None:
        self._meter, self._team, self._label, self._state = meter, team, label, state
        self._latest: dict[int, LanguageAgent] = {}
        seated = [_in_seat(team, seat) for seat in range(meter.config.n_agents)]
        self.stateless = all(is_language(t) or getattr(t, "stateless", False) for t in seated)

    def __call__(self, spec: Spec, seat: int, rng: np.random.Generator) -> Agent:
        agent = self._team(spec, seat, rng)
        if isinstance(agent, LanguageAgent):
            agent.metered, self._latest[seat] = True, agent
            self._meter.agents.append(agent)
            if self._state:
                agent.inform(self._state)
        return agent

    def note_batch(self, numbers: Iterable[int], success: Array | None, returns: Array) -> None:
        """Record the latest agents' conversations, with these episodes' numbers and outcomes."""
        won = [None] * len(returns) if success is None else success.tolist()
        episodes: list[dict[str, Any]] = [
            {"episode": int(number), "success": has_won, "return": total, "seats": []}
            for number, has_won, total in zip(numbers, won, returns.tolist(), strict=True)
        ]
        for seat, agent in self._latest.items():
            for occupant in agent.occupants:
                if occupant.calls:
                    seats = episodes[occupant.row]["seats"]
                    seats.append({"agent": f"agent_{seat}", "calls": occupant.calls})
        self._meter.episodes += [(self._label, episode) for episode in episodes]


def _in_seat(team: Any, seat: int) -> Any:
    while isinstance(team, MixedTeam) and seat < len(team.members):
        team = team.members[seat]
    return team
