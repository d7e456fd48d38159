"""Generalisation: how a team scores on the episodes that training holds out."""

from typing import Any, NamedTuple

from gridcomm.analysis.errors import NotApplicableError
from gridcomm.engine import Config
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.play import play_episodes
from gridcomm.evaluation.score import Score
from gridcomm.teams import Team


class SplitScore(NamedTuple):
    """The team's score on one split, beside the most that a silent team could get there."""

    split: str
    episodes: int
    score: Score
    silent_ceiling: float | None

    def to_dict(self) -> dict[str, Any]:
        fields = self._asdict()
        return fields.pop("score").to_dict() | fields


def generalisation(team: Team, config: Config, episodes: int, seed: int) -> list[SplitScore]:
    """Play each of the task's splits. The list is empty for a task that holds nothing out."""
    splits, trained = config.rules.splits(), getattr(team, "config", None)
    if splits and isinstance(trained, Config) and trained != trained.replace(**splits["train"]):
        raise NotApplicableError("the team was not trained on this task's training split")
    scores = []
    for name, options in splits.items():
        try:
            arena = TaskArena(config.replace(**options))
        except ValueError as error:  # a split can be too small for the other options
            raise NotApplicableError(str(error)) from error
        score = Score.of(play_episodes(team, arena, episodes, seed), arena.return_range)
        scores.append(SplitScore(name, episodes, score, arena.config.rules.silent_ceiling()))
    return scores
