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
from gridcomm.engine import Layout
from gridcomm.evaluation.arena import TaskArena
from gridcomm.evaluation.experiment import is_stateless
from gridcomm.evaluation.play import act, seat_rngs
from gridcomm.teams import Team
from gridcomm.teams.protocol import blame

Edit: TypeAlias = Callable[[Array, int], None]
"""Changes one listener's inboxes (batch, slot, flag and message) in place, given its seat."""
Editor: TypeAlias = Callable[[Array, int, Array | None], Edit]
"""Makes a step's Edit from the distinct episodes' inboxes, the step, and `Recording.senders`."""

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
        recording, arena, layout = self.recording, self.arena, self.arena.layout
        rngs, agents, lasts = seat_rngs(arena, seed), {}, lengths.max(axis=0)
        origins = [rng.bit_generator.state for rng in rngs]
        distinct, index = np.unique(episodes, return_inverse=True)
        starts = recording.starts[distinct]
        last_rows = starts + recording.lengths[distinct] - 1
        with seeded_globals(seed):
            for seat in np.flatnonzero(lasts).tolist():
                with blame(f"agent_{seat}"):
                    agents[seat] = self.team(arena.specs[seat], seat, rngs[seat])
            for step in range(lasts.max()):
                rows = np.minimum(starts + step, last_rows)
                seen, playing = recording.observations[rows], (step < lengths).T
                senders = None if recording.senders is None else recording.senders[rows]
                edit = editor and editor(inboxes_of(seen, layout), step, senders)
                first = playing & (step == 0)
                if step and recording.first is not None:
                    first = playing & recording.first[rows[index]].T
                actions = np.zeros((len(rngs), len(index), layout.action_width), np.float32)
                for seat in np.flatnonzero(step < lasts).tolist():
                    # A row that is not playing takes the zeros at index -1.
                    own = np.vstack([seen[:, seat], np.zeros_like(seen[0, seat])])
                    obs = own.take(np.where(playing[seat], index, -1), axis=0)
                    if edit:
                        edit(inboxes_of(obs, layout), seat)
                    bits: Any = rngs[seat].bit_generator
                    bits.state = origins[seat]
                    bits.advance((1 + step) * _DRAWS_A_STEP)
                    agent, made = agents[seat], actions[seat]
                    with blame(f"agent_{seat}"):
                        act(agent, arena, seat, obs, first[seat], playing[seat], made)
                yield actions.swapaxes(0, 1)


def inboxes_of(obs: Array, layout: Layout) -> Array:
    """A view of (..., D) as (..., slot, flag and message)."""
    return obs[..., layout.inbox].reshape(*obs.shape[:-1], layout.n_agents - 1, -1)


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
