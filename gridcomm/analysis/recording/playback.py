"""Showing recorded episodes to fresh agents, with the same random numbers each time."""

import contextlib
import random
import sys
from collections.abc import Callable, Collection, Iterator
from typing import Any, TypeAlias

import numpy as np

from gridcomm.analysis.recording import Recording
from gridcomm.common import streams
from gridcomm.common.arrays import Array
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.experiment import is_stateless
from gridcomm.evaluation.play import act, inboxes_of, seat_rngs
from gridcomm.teams import Team
from gridcomm.teams.protocol import blame

Editor: TypeAlias = Callable[[Array, int, Array | None], None]
"""Changes inboxes (batch, listener, slot, flag and message), given the step and their senders."""

_DRAWS_A_STEP = 3**40  # odd, since strides of a power of two give correlated streams


class Playback:
    """Shows a team recorded observations. Its actions have no effect, so a seat can play alone."""

    def __init__(self, team: Team, recording: Recording) -> None:
        self.team, self.recording, self.arena = team, recording, TaskArena(recording.config)
        self.stateless = is_stateless(team, self.arena)

    def seats(self, needed: Collection[int]) -> Array:
        """(n_agents,) bool: the seats to play. That is all, unless the team is stateless."""
        return np.isin(range(len(self.arena.specs)), list(needed)) | (not self.stateless)

    def steps(
        self,
        episodes: Array,
        seed: int | str,
        lengths: Array,
        editor: Editor | None = None,
    ) -> Iterator[Array]:
        """Show each row's episode, and yield each step's flat actions (batch, n_agents, A).

        A seat sees a row's first `lengths` (batch, n_agents) steps, and then its actions are zeros.
        A step's random numbers do not depend on how many were drawn on earlier steps.
        """
        recording, arena = self.recording, self.arena
        rngs, agents, lasts = seat_rngs(arena, seed), {}, lengths.max(axis=0)
        origins = [rng.bit_generator.state for rng in rngs]
        starts = recording.starts[episodes]
        ends = starts + recording.lengths[episodes] - 1
        obs = recording.observations[starts]  # one buffer, since a large one is slow to allocate
        with seeded_globals(seed):
            for seat in np.flatnonzero(lasts).tolist():
                with blame(f"agent_{seat}"):
                    agents[seat] = self.team(arena.specs[seat], seat, rngs[seat])
            for step in range(lasts.max()):
                rows, playing = np.minimum(starts + step, ends), step < lengths
                recording.observations.take(rows, axis=0, out=obs, mode="clip")
                if editor:
                    inboxes = inboxes_of(obs, arena.layout)
                    inboxes[starts + step > ends, ..., 0] = 0  # these episodes have ended
                    senders = None if recording.senders is None else recording.senders[rows]
                    editor(inboxes, step, senders)
                first = playing & (step == 0)
                if step and recording.first is not None:
                    first = playing & recording.first[rows]
                actions = np.zeros((*playing.shape, arena.layout.action_width), np.float32)
                for seat in np.flatnonzero(step < lasts).tolist():
                    bits: Any = rngs[seat].bit_generator
                    bits.state = origins[seat]
                    bits.advance((1 + step) * _DRAWS_A_STEP)
                    own = obs[:, seat], first[:, seat], playing[:, seat], actions[:, seat]
                    act(agents[seat], arena, seat, *own)
                yield actions


@contextlib.contextmanager
def seeded_globals(seed: int | str) -> Iterator[None]:
    """Seed Python's, numpy's and torch's global generators, and put them back afterwards.

    A team should use the generator that it is given, but other libraries' models do not.
    """
    key = streams.hashed("global", seed) % 2**32
    with contextlib.ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(key)
        np.random.seed(key)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(key)
        yield
