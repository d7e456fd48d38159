"""Randomised trials of an intervention on the inboxes.

A coin decides for each episode whether it gets the intervention. If the team ignores what was
changed, its play is independent of the coins, so its drift or memory cannot look like an effect.

A small batch takes almost as long as a large one. A stateless team is therefore shown several
copies of the episodes in one batch, each with its own intervention. The copy is the first axis of
the arrays in this module, and moves are (copies, episodes, seats, steps, width).
"""

import math
from typing import NamedTuple

import numpy as np

from gridcomm.analysis.interventions.inboxes import (
    CROSSED,
    CUT,
    FORCED,
    SWAPPED,
    ZEROED,
    InboxEditor,
)
from gridcomm.analysis.recording import Recording
from gridcomm.analysis.recording.moves import are_choices
from gridcomm.analysis.recording.playback import Playback, seeded_globals
from gridcomm.common import streams
from gridcomm.common.arrays import Array
from gridcomm.evaluation.play import batches, inboxes_of, play, seat_rngs, start_donors
from gridcomm.evaluation.statistics import p_value
from gridcomm.teams import Team

_ROUNDING = 1e-6
_SPARE_COINS = 4
_NOISY_COINS = 200
_MOST_ROWS = 2500
_MOST_NUMBERS = 5_000_000


class Contrast(NamedTuple):
    """An intervention on the `treated` parts of the inboxes, against the same on `control`.

    Attributes:
        control: (copies, episodes, listener, sender, place) bool, as is `treated`.
        listeners: (copies, seats) bool: whose moves are compared. An unused copy has none.
    """

    control: Array
    treated: Array
    listeners: Array

    def masks(self, heads: Array) -> Array:
        """Treat the episodes at which `heads` (copies, episodes) is true."""
        return np.where(heads[..., None, None, None], self.treated, self.control)


class Pilot(NamedTuple):
    """Each copy's strongest intervention, and the moves when no episode and when each gets it.

    Attributes:
        move_change: The share of the moves that differ. It is an effect size, and not a test.
        move_changes: The same under each intervention, or NaN where that does not apply.
        noise: The share that differ between two showings with no intervention.
    """

    intervention: Array
    control: Array
    treated: Array
    move_change: Array
    move_changes: dict[str, Array]
    noise: Array


class Trial:
    """One team, and recorded episodes that it is shown repeatedly.

    Attributes:
        copies: How many copies of the episodes share a batch.
        skips_rows: Whether the team is shown only the episodes and seats that are needed. That is
            done if it is stateless, and makes the same moves when other rows are left out.
    """

    def __init__(self, team: Team, recording: Recording, seed: int, contrasts: int) -> None:
        """`contrasts` is how many will be tried, which limits the number of copies."""
        episodes, n = recording.episodes, recording.config.n_agents
        self.team, self.recording, self.seed = team, recording, seed
        self.playback = Playback(team, recording)
        self.arena, self.copies, self.skips_rows = self.playback.arena, 1, self.playback.stateless
        if self.playback.stateless:
            rows = min(_MOST_ROWS, _MOST_NUMBERS // (n * recording.layout.observation_width))
            rounds = math.ceil(contrasts / max(1, rows // episodes))
            self.copies = math.ceil(contrasts / rounds)
        with seeded_globals(seed):
            self._donors = {
                batch: start_donors(team, self.arena, batch, seed).play_to_the_end()
                for batch in batches(self.arena, episodes)
            }
        self._moved = np.zeros((episodes, n, recording.lengths.max()), np.bool_)
        self._moved[recording.episode, :, recording.step] = recording.moved
        self.nothing = np.zeros((self.copies, episodes, n, n, 1 + recording.channel.length), bool)
        everyone = np.ones((self.copies, episodes, n), np.bool_)
        self._plain = self._repeated = self._show(CUT, self.nothing, everyone)[0]
        if self.skips_rows:
            some = self.rng("sham").random(everyone.shape) < 0.5
            moves = self._show(CUT, self.nothing, some)[0]
            self.skips_rows = np.allclose(moves[some], self._plain[some], 0, _ROUNDING)
        if not self.skips_rows:
            self._repeated = self._show(CUT, self.nothing, everyone)[0]

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(streams.hashed("trial", self.seed, purpose))

    def pilot(self, contrast: Contrast) -> Pilot:
        """Try each intervention that applies. The first is kept unless one is twice as strong."""
        listeners, own = contrast.listeners, contrast.treated & ~contrast.control
        has_gate, has_values = own[..., 0].any(axis=(1, 2, 3)), own[..., 1:].any(axis=(1, 2, 3, 4))
        noise = self._share(self._plain, self._repeated, listeners)
        names, sizes = np.full(self.copies, "", object), np.zeros(self.copies)
        best = Pilot(names, self._plain.copy(), self._plain.copy(), sizes, {}, noise)
        for name in (SWAPPED, FORCED, ZEROED, CROSSED, CUT):
            # Values are forced only if all episodes are alike, so that swapping changed nothing.
            applies = {SWAPPED: True, FORCED: has_values & (names == ""), CUT: has_gate}
            tried = listeners.any(axis=1) & applies.get(name, has_values)
            needed, control = (listeners & tried[:, None])[:, None], self._plain
            if contrast.control.any():
                control = self._show(name, contrast.control, needed)[0]
            treated, changed = self._show(name, contrast.treated, needed)
            if name == SWAPPED:
                tried &= changed
            size = self._share(control, treated, listeners)
            better = tried & ((names == "") | (size - noise > 2 * (sizes - noise).clip(0)))
            names[better], sizes[better] = name, size[better]
            best.control[better], best.treated[better] = control[better], treated[better]
            best.move_changes[name] = np.where(tried, size, np.nan)
        return best

    def test(
        self, contrast: Contrast, pilot: Pilot, levels: Array, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Treat a random half of the episodes, and test whether the moves reveal which half.

        Returns each copy's p-value, and the share of moves that changed in its control episodes.
        """
        weights = _weights(contrast.listeners)
        gaps = self._gaps(pilot.control, pilot.treated) * weights
        if self.skips_rows:  # one listener whose moves differ is enough to reveal an episode's coin
            strongest = gaps.argmax(axis=2, keepdims=True) == np.arange(gaps.shape[2])
            weights = weights * (strongest & (gaps > 0))
        # Each coin that the moves reveal halves p, so a rare effect needs several rounds.
        revealing = gaps.any(axis=2).sum(axis=1)
        enough = (1 if self.skips_rows else _SPARE_COINS) - np.log2(levels)
        coins = np.where(pilot.noise > 0, _NOISY_COINS, enough)
        rounds = np.ceil(np.minimum(coins / revealing.clip(1), enough)) * (revealing > 0)
        gains = [np.zeros(gaps.shape[:2])]
        drift, moves = np.zeros((2, self.copies))
        for index in range(int(rounds.max())):
            heads = rng.random(gaps.shape[:2]) < 0.5
            counted = weights * (index < rounds)[:, None, None]
            made = self._show(pilot.intervention, contrast.masks(heads), counted > 0)[0]
            from_control, from_treated = (
                (self._gaps(made, side) * counted).sum(axis=2)
                for side in (pilot.control, pilot.treated)
            )
            gains.append(np.where(heads, 1, -1) * (from_control - from_treated))
            drift += (from_control * ~heads).sum(axis=1)
            moves += self._moves(counted * ~heads[..., None])
        p = np.array([p_value(each) for each in np.hstack(gains)])
        return p, np.where(rounds > 0, drift / moves.clip(1), pilot.noise)

    def losses(self, contrast: Contrast, names: Array, rng: np.random.Generator) -> Array:
        """(copies, episodes): the return lost in fresh episodes, with the sides in random order."""
        heads, domain = rng.random(self.nothing.shape[:2]) < 0.5, f"swaps/{rng.integers(2**62)}"
        first, second = (self._returns(names, contrast.masks(x), domain) for x in (heads, ~heads))
        return np.where(heads, 1, -1) * (second - first)

    def _show(self, names: str | Array, masks: Array, needed: Array) -> tuple[Array, Array]:
        """The moves of the `needed` (copies, episodes, seats), and whose inboxes were changed."""
        move, n = self.recording.layout.action["move"], self.recording.config.n_agents
        moves = np.zeros((self.copies, *self._moved.shape, move.stop), np.float32)
        changed = np.zeros(self.copies, np.bool_)
        lengths = self.recording.lengths[:, None] * (needed | (not self.skips_rows))
        masks = masks & (lengths > 0)[..., None, None]
        for batch in self._donors if needed.any() else ():
            editor, stream = self._editor(names, masks, batch), f"same/{self.seed}/{batch.start}"
            episodes, own = np.tile(batch, self.copies), lengths[:, batch].reshape(-1, n)
            for step, actions in enumerate(self.playback.steps(episodes, stream, own, editor)):
                made = actions[..., move].reshape(self.copies, len(batch), n, -1)
                moves[:, batch.start : batch.stop, :, step] = made
            changed |= editor.changed
        return moves * self._moved[..., None], changed

    def _returns(self, names: Array, masks: Array, domain: str) -> Array:
        """(copies, episodes). Each copy plays fresh episodes of its own."""
        returns, arena = [], self.arena
        for batch in self._donors:
            editor = self._editor(names, masks, batch)
            stream = f"{domain}/{self.seed}/{batch.start}"
            numbers = np.add.outer(self.recording.episodes * np.arange(self.copies), batch)
            obs, total = arena.start(numbers.ravel(), self.seed, domain), np.zeros(numbers.size)
            with seeded_globals(stream):
                for turn in play(self.team, arena, obs, seat_rngs(arena, stream)):
                    total += turn.rewards.mean(axis=1) * turn.active
                    coming = inboxes_of(turn.next_obs, arena.layout)
                    editor(coming, turn.step + 1, arena.env.senders)
            returns.append(total.reshape(numbers.shape))
        return np.hstack(returns)

    def _editor(self, names: str | Array, masks: Array, batch: range) -> InboxEditor:
        names, own = np.broadcast_to(names, self.copies), np.ascontiguousarray(masks[:, batch])
        return InboxEditor(self.recording.channel, self._donors[batch], names, own)

    def _gaps(self, one: Array, other: Array) -> Array:
        """(copies, episodes, seats): how far apart the moves are, summed over the steps."""
        gaps = np.abs(one - other)
        gaps = gaps > 0 if are_choices(self.arena.layout.moves) else gaps * (gaps > _ROUNDING)
        return gaps.sum(axis=(3, 4), dtype=np.float64) / gaps.shape[4]

    def _moves(self, weights: Array) -> Array:
        """(copies,) the number of moves, with these weights for each episode and seat."""
        return (weights * self._moved.sum(axis=2)).sum(axis=(1, 2))

    def _share(self, one: Array, other: Array, listeners: Array) -> Array:
        """(copies,) the share of the listeners' moves that differ, or a force's mean change."""
        weights = _weights(listeners)
        return (self._gaps(one, other) * weights).sum(axis=(1, 2)) / self._moves(weights).clip(1)


def _weights(listeners: Array) -> Array:
    """(copies, 1, seats): the weights of a mean over each copy's listeners."""
    return (listeners / listeners.sum(axis=1, keepdims=True).clip(1))[:, None]
