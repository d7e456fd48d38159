"""The causal influence of communication of Lowe et al., for teams that only expose `act`."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from gridcomm.analysis.errors import NotApplicableError, refuse_text
from gridcomm.analysis.measures import causal_influence, influence_by_state
from gridcomm.analysis.recording import Recording
from gridcomm.analysis.recording.moves import move_codes, move_names
from gridcomm.analysis.recording.playback import Editor, Playback
from gridcomm.channel.slots import slot_of
from gridcomm.common import checks, streams
from gridcomm.common.arrays import Array
from gridcomm.evaluation import schedule
from gridcomm.evaluation.statistics import mean_interval
from gridcomm.teams import TeamLike, find_team

STATES = 64
MESSAGES = 16
SAMPLES = 8
HORIZON = 10


@dataclasses.dataclass(frozen=True)
class CausalInfluence:
    """I(message; the listener's next move), in bits, when the message is set by intervention.

    Attributes:
        cic: As Lowe et al. define it: messages are drawn from the sender's own policy in that
            state. It is therefore 0 for a deterministic sender, however closely it is obeyed.
        across_episodes: Messages are those that the sender sent at that step of other episodes.
        null: The same measure with the message unchanged. It is 0, unless the team drifts,
            remembers episodes or cannot be seeded. It has been subtracted from the other two.
        cic_ci: A 95% interval over the states, as is `across_episodes_ci`.
        approximate: Always true: those intervals are Student's t, around a biased estimate.
    """

    sender: int
    listener: int
    cic: float
    cic_ci: tuple[float, float]
    across_episodes: float
    across_episodes_ci: tuple[float, float]
    null: float
    approximate: bool = True


def influence_of_messages(
    team: TeamLike,
    recording: Recording,
    *,
    states: int = STATES,
    seed: int = 0,
    senders: Sequence[int] | None = None,
    jobs: int | None = None,
    progress: schedule.Progress = iter,
) -> list[CausalInfluence]:
    """Estimate the one-step causal influence of each sender on each listener.

    Fresh agents are shown an episode up to a step, which restores their memory, and then one of 16
    messages. The listener answers each message with the same 8 sets of random numbers.

    Args:
        team: The team that played `recording`.
        recording: Its episodes.
        states: How many steps to try, from the first 10 on which a message can arrive.
        seed: Picks the steps and the random numbers.
        senders: The seats to measure. By default all.
        jobs: The most processes for a stateless team. By default one for each core.
        progress: Wraps a range with an item for each episode shown.
    """
    playback = Playback(find_team(team), recording)
    states = checks.whole("states", states, 2, 10_000)
    refuse_text(recording.channel)

    def probe(sender: int) -> list[CausalInfluence]:
        return list(_Probe(playback, sender, seed).influences(states))

    shown = states * MESSAGES * (1 + 3 * SAMPLES)
    work = [
        schedule.Work(shown, functools.partial(probe, seat)) for seat in recording.seats(senders)
    ]
    jobs = jobs if playback.stateless else 1
    found = list(itertools.chain(*schedule.run(work, jobs, progress)))
    if not found:
        raise NotApplicableError("every episode ends before a message can arrive")
    return found


def _excess(responses: Array, null: Array) -> tuple[float, tuple[float, float]]:
    low, high = mean_interval(influence_by_state(responses) - influence_by_state(null))
    bits = causal_influence(responses) - causal_influence(null)
    return max(0.0, bits), (max(0.0, low), max(0.0, high))


class _Probe:
    """Measures one sender. A message is given as its flat action, in (MESSAGES, states, A)."""

    def __init__(self, playback: Playback, sender: int, seed: int) -> None:
        self.playback, self.recording = playback, playback.recording
        self.channel, self.sender, self.seed = self.recording.channel, sender, seed
        self.rng = np.random.default_rng(streams.hashed("influence", seed))
        self.lag = 1 + self.channel.delay

    def influences(self, states: int) -> Iterator[CausalInfluence]:
        recording = self.recording
        links = recording.links_from(self.sender) & recording.moved[..., None]
        usable = links.any(axis=(1, 2)) & (recording.step >= self.lag)
        if not usable.any():
            return
        horizon = np.unique(recording.step[usable])[:HORIZON]
        rows = self.rng.choice(np.flatnonzero(usable & (recording.step <= horizon[-1])), states)
        self.episodes, self.steps = recording.episode[rows], recording.step[rows]
        self.links = links[rows]
        self.listeners = self.playback.seats(np.flatnonzero(self.links.any(axis=(0, 2))))
        own, others = self.own_messages(), self.other_messages()
        actual = np.broadcast_to(recording.actions[rows - self.lag], own.shape)
        responses = self.responses(np.stack([own, others, actual])[:, :, :, self.sender])
        for listener, hears in enumerate(self.links.any(axis=2).T):
            if hears.sum() > 1:
                cic, across, null = responses[:, listener, hears]
                effects = *_excess(cic, null), *_excess(across, null)
                yield CausalInfluence(self.sender, listener, *effects, causal_influence(null))

    def own_messages(self) -> Array:
        speaker = self.playback.seats([self.sender])
        return self._actions(MESSAGES, self.steps - self.lag, speaker, "speak")

    def other_messages(self) -> Array:
        """The sender's messages on the same step of other episodes in which it could be heard."""
        recording, heard = self.recording, self.recording.audible[:, self.sender]
        rows = []
        for step in self.steps:
            sent = recording.starts[recording.lengths > step] + step - self.lag
            rows.append(self.rng.choice(sent[heard[sent]], MESSAGES))
        return recording.actions[np.transpose(rows)]

    def responses(self, candidates: Array) -> Array:
        """(sets, n_agents, states, MESSAGES, moves): each agent's p(move | do(message)).

        `candidates` is (sets, MESSAGES, states, A), and the last set repeats the message that was
        sent. A stateless team that repeats its moves hears each distinct message once. Any other
        team hears them in random order, so that its drift or memory affects every set equally.
        """
        sets, _, count, width = candidates.shape
        messages, states = candidates.reshape(-1, count, width), np.arange(count)
        sent = messages[-1]
        if self.playback.stateless and np.array_equal(
            usual := self._moves(sent), self._moves(sent)
        ):
            others = {each.tobytes(): each for each in messages if not np.array_equal(each, sent)}
            known = {key: self._moves(each) for key, each in others.items()}
            probabilities = np.array([known.get(each.tobytes(), usual) for each in messages])
        else:
            order = self.rng.random((len(messages), count)).argsort(axis=0)
            observed = np.array(list(map(self._moves, messages[order, states])))
            probabilities = observed[order.argsort(axis=0), states]
        by_set = probabilities.reshape(sets, MESSAGES, *probabilities.shape[1:])
        return by_set.transpose(0, 3, 2, 1, 4)

    def _moves(self, actions: Array) -> Array:
        """(states, n_agents, moves): each move's frequency after the messages in `actions`."""
        steps, links = np.tile(self.steps, SAMPLES), np.tile(self.links, (SAMPLES, 1, 1))
        messages = np.tile(self._delivered(actions), (SAMPLES, 1, 1))

        def editor(inboxes: Array, step: int, senders: Array | None) -> None:
            row, listener, slot = np.nonzero(links & (steps == step)[:, None, None])
            inboxes[row, listener, slot] = messages[row, listener]

        played = self._actions(SAMPLES, self.steps, self.listeners, "hear", editor)
        one_hot = np.eye(len(move_names(self.recording)))
        return one_hot[move_codes(self.recording, played)].mean(axis=0)

    def _actions(
        self, copies: int, steps: Array, seats: Array, purpose: str, editor: Editor | None = None
    ) -> Array:
        """(copies, states, n_agents, A): what the `seats` do on each state's step."""
        episodes, steps = np.tile(self.episodes, copies), np.tile(steps, copies)
        shape = len(seats), self.recording.layout.action_width
        made, lengths = np.zeros((len(steps), *shape), np.float32), np.outer(steps + 1, seats)
        played = self.playback.steps(episodes, f"{purpose}/{self.seed}", lengths, editor)
        for step, actions in enumerate(played):
            made[steps == step] = actions[steps == step]
        return made.reshape(copies, -1, *shape)

    def _delivered(self, actions: Array) -> Array:
        """(states, listener, flag and message): the inbox slots that these actions would fill."""
        channel, n = self.channel, self.recording.config.n_agents
        talk = actions[:, self.recording.layout.moves.width :]
        outboxes = talk.reshape(len(talk), -1, channel.length + channel.gated)
        values = outboxes[..., : channel.length]
        if channel.vocab:
            values = (values[..., None] == np.arange(channel.vocab)).reshape(*values.shape[:2], -1)
        is_open = outboxes[..., channel.length :].min(axis=-1, initial=1, keepdims=True) > 0
        filled = np.concatenate([is_open, is_open * values.clip(-1, 1)], axis=-1)
        listeners = np.arange(n)
        # A broadcast is in the first outbox, and so is the message of a sender that hears itself.
        is_addressed = (listeners != self.sender) & channel.targeted
        return filled[:, np.where(is_addressed, slot_of(self.sender, listeners), 0)]
