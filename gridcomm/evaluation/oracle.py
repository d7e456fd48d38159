"""The oracle reference. It reads the world's state, which no team may do."""

from gridcomm.common.arrays import Array
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.episodes import Episodes
from gridcomm.evaluation.play import play_episodes
from gridcomm.teams import Team


def oracle_in(arena: TaskArena) -> Team:
    """A task's `oracle` hook is `oracle(env, seat) -> Agent`, called once the batch has started."""
    oracle = arena.config.task.hook("oracle")
    return lambda spec, seat, rng: oracle(arena.env, seat)


def play_oracle(arena: TaskArena, episodes: int | Array, seed: int) -> Episodes:
    return play_episodes(oracle_in(arena), arena, episodes, seed)
