"""A team's play, scene by scene."""

from collections.abc import Iterator

from gridcomm.engine import Config
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.conditions import CONDITIONS
from gridcomm.evaluation.experiment import assign
from gridcomm.evaluation.play import EVALUATION_DOMAIN, play, seat_rngs
from gridcomm.rendering.scene import Scene, ending
from gridcomm.teams import Team


def scenes_of_play(team: Team, config: Config, episodes: int, seed: int) -> Iterator[Scene]:
    """The episodes start as the first `normal` ones of `evaluate` do with the same seed."""
    arena = TaskArena(config)
    caveat = "unfinished run" if getattr(team, "unfinished", None) else ""
    rngs = seat_rngs(arena, seed)
    for episode in assign(episodes, seed, CONDITIONS if arena.channel else ["normal"])["normal"]:
        obs = arena.start(range(episode, episode + 1), seed, EVALUATION_DOMAIN)
        yield Scene.of(arena.env, note=caveat)
        for turn in play(team, arena, obs, rngs):
            success = turn.success[0] if config.rules.has_success else None
            yield Scene.of(arena.env, note=ending(success, config) if turn.ended[0] else "")
