"""Limits on the work of `explain`, which would otherwise grow with the cube of a team's size."""

from gridcomm.analysis.protocol.signalling import Said
from gridcomm.analysis.recording import Recording
from gridcomm.analysis.recording.recorder import DEFAULT_EPISODES
from gridcomm.engine import Config

LEAST_EPISODES = 20

# Past any of these sizes of one episode, fewer episodes are recorded.
_MOST_STEPS = 50
_MOST_AGENT_STEPS = 150
_MOST_LINK_STEPS = 2400

_LEAST_SWAP_EPISODES = 200
_MOST_SWAPPED_AGENT_STEPS = 160_000
_MOST_PAIRS_OF_SEATS = 16


def default_episodes(config: Config, usual: int = DEFAULT_EPISODES) -> int:
    """The episodes to record. Long episodes and large teams get fewer, to limit the work."""
    n = config.n_agents
    steps = min(_MOST_STEPS, _MOST_AGENT_STEPS / n, _MOST_LINK_STEPS / n**2)
    share = min(1, steps / config.max_ticks)
    return max(LEAST_EPISODES, round(usual * share))


def swap_episodes(recording: Recording, subjects: int, bounded: bool) -> int:
    """A quarter of the recording's episodes or, if `bounded`, fewer for very many swaps."""
    config, episodes = recording.config, recording.episodes
    usual = max(min(episodes, default_episodes(config, _LEAST_SWAP_EPISODES)), episodes // 4)
    most = _MOST_SWAPPED_AGENT_STEPS / (subjects * config.n_agents * recording.lengths.mean())
    return min(usual, max(LEAST_EPISODES, int(most))) if bounded else usual


def senders_in_detail(said: Said, count: int | None) -> list[int]:
    """The seats of the `count` senders that say the most. By default, all of up to four."""
    count = count or max(1, _MOST_PAIRS_OF_SEATS // len(said.senders))
    ranked = sorted(said.senders, key=lambda each: (-each.bits_used, -each.entropy.value))
    return sorted(each.sender for each in ranked[:count])
