"""How much of a team `explain` examines by default. Unbounded, the work grows as its size cubed."""

from gridcomm.analysis.protocol.signalling import Said
from gridcomm.analysis.recording import Recording
from gridcomm.analysis.recording.recorder import DEFAULT_EPISODES
from gridcomm.engine import Config

LEAST_EPISODES = 20

_LONG_HORIZON = 50
_LONG_EPISODE_OF_ALL_SEATS = 150
_LONG_EPISODE_OF_ALL_LINKS = 2400
_LEAST_SWAP_EPISODES = 200
_SWAP_STEPS_OF_ALL_SEATS = 160_000
_PAIRS_OF_SEATS = 16


def default_episodes(config: Config, usual: int = DEFAULT_EPISODES) -> int:
    """Fewer where episodes are long or the team is large, so that the work stays about the same."""
    n = config.n_agents
    long = min(_LONG_HORIZON, _LONG_EPISODE_OF_ALL_SEATS / n, _LONG_EPISODE_OF_ALL_LINKS / n**2)
    share = min(1, long / config.max_ticks)
    return max(LEAST_EPISODES, round(usual * share))


def swap_episodes(recording: Recording, subjects: int, bounded: bool) -> int:
    """A quarter of the recording's. If `bounded`, fewer where there is very much to swap."""
    config, episodes = recording.config, recording.episodes
    usual = max(min(episodes, default_episodes(config, _LEAST_SWAP_EPISODES)), episodes // 4)
    room = _SWAP_STEPS_OF_ALL_SEATS / (subjects * config.n_agents * recording.lengths.mean())
    return min(usual, max(LEAST_EPISODES, int(room))) if bounded else usual


def senders_in_detail(said: Said, count: int | None) -> list[int]:
    """The seats of the `count` senders that say the most. By default, all of up to four."""
    count = count or max(1, _PAIRS_OF_SEATS // len(said.senders))
    ranked = sorted(said.senders, key=lambda each: (-each.bits_used, -each.entropy.value))
    return sorted(each.sender for each in ranked[:count])
