"""Randomised trials of an intervention on the inboxes.

A coin decides for each episode whether it gets the intervention. If the team ignores what was
changed, its play is independent of the coins, so its drift or memory cannot look like an effect.

A small batch takes almost as long as a large one. A stateless team is therefore shown several
copies of the episodes in one batch, each with its own intervention. The dicts in this module are
keyed by the number of the copy.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gridcomm.analysis.interventions.inboxes import InboxEditor, replacements
from gridcomm.analysis.recording import Recording
from gridcomm.analysis.recording.moves import are_choices
from gridcomm.analysis.recording.playback import Playback, inboxes_of, seeded_globals
from gridcomm.common import streams
from gridcomm.common.arrays import Array
from gridcomm.evaluation.play import batches, make_condition, play, seat_rngs
from gridcomm.evaluation.statistics import p_value
from gridcomm.teams import Team

_ROUNDING = 1e-6
_SPARE_COINS = 4
_NOISY_COINS = 200
_MOST_ROWS = 2500
_MOST_NUMBERS = 5_000_000


class Treatment(NamedTuple):
    """What is done to one copy of the episodes."""

    intervention: str
    mask: Array
    """(episodes, listener, sender, place) bool: the parts of the inboxes to replace."""
    lengths: Array
    """(episodes, seats): the number of steps whose moves are needed."""


class Contrast(NamedTuple):
    """An intervention on the `treated` mask against the same on the `control` mask."""

    intervention: str
    control: Array
    treated: Array
    listeners: list[int]

    def where(self, treated: Array, lengths: Array) -> Treatment:
        """Treat the episodes at which `treated` is true, and leave the others as controls."""
        mask = np.where(treated[:, None, None, None], self.treated, self.control)
        return Treatment(self.intervention, mask, lengths)


class Pilot(NamedTuple):
    """The listeners' moves when all episodes are controls, and when all are treated.

    Attributes:
        move_change: The share of moves that differ. It is an effect size, and not a test.
        noise: The share that differ between two showings with no intervention.
    """

    contrast: Contrast
    control: Array
    treated: Array
    move_change: float
    noise: float
    changed_inboxes: bool


class MoveTest(NamedTuple):
    """The p-value of a pilot's effect, and the share of moves that changed in control episodes."""

    pilot: Pilot
    p: float
    null: float


class Trial:
    """One team, and recorded episodes that it is shown repeatedly.

    Attributes:
        copies: How many copies of the episodes share a batch.
        skips_rows: Whether the team is shown only the rows, seats and steps that are needed. That
            is done if it is stateless, and makes the same moves when other rows are left out.
    """

    def __init__(self, team: Team, recording: Recording, seed: int, contrasts: int) -> None:
        """`contrasts` is how many will be tried, which limits the number of copies."""
        episodes, n = recording.episodes, recording.config.n_agents
        self.team, self.recording, self.seed, self.episodes = team, recording, seed, episodes
        self.playback = Playback(team, recording)
        self.arena, self.copies = self.playback.arena, 1
        if self.playback.stateless:
            rows = min(_MOST_ROWS, _MOST_NUMBERS // (n * recording.layout.observation_width))
            rounds = math.ceil(contrasts / max(1, rows // episodes))
            self.copies = math.ceil(contrasts / rounds)
        with seeded_globals(seed):
            self._donors = {
                batch: make_condition("shuffled", team, self.arena, batch, seed)
                for batch in batches(self.arena, episodes)
            }
        self._moved = np.zeros((recording.lengths.max(), episodes, n), np.bool_)
        self._moved[recording.step, recording.episode] = recording.moved
        self._lengths = recording.lengths[:, None].repeat(n, axis=1)
        self.empty_mask = np.zeros((episodes, n, n, 1 + recording.channel.length), np.bool_)
        self.skips_rows = self.playback.stateless
        self._plain = self._repeated = self._untreated([self._lengths] * self.copies)
        if self.skips_rows:
            short = self.rng("sham").integers(self._lengths + 1, size=(self.copies, episodes, n))
            expected = self._plain * np.array([self._first_steps(each) for each in short])
            self.skips_rows = np.allclose(self._untreated(short), expected, 0, _ROUNDING)
        if not self.skips_rows:
            self._repeated = self._untreated([self._lengths] * self.copies)

    def rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng(streams.hashed("trial", self.seed, purpose))

    def pilots(self, contrasts: Mapping[int, Contrast]) -> dict[int, Pilot]:
        """Show every episode on both sides of each contrast."""
        controls, treatments = {}, {}
        for copy, (intervention, control, treated, listeners) in contrasts.items():
            lengths = self._lengths * np.isin(range(self._lengths.shape[1]), listeners)
            treatments[copy] = Treatment(intervention, treated, lengths)
            if control.any():
                controls[copy] = Treatment(intervention, control, lengths)
        (before, _), (after, changed), pilots = self._show(controls), self._show(treatments), {}
        for copy, contrast in contrasts.items():
            seats, control = contrast.listeners, before.get(copy, self._plain[copy])
            count = max(1.0, self._count(seats).sum())
            change = float(self._distance(control, after[copy], seats).sum() / count)
            noise = self._distance(self._plain[copy], self._repeated[copy], seats).sum() / count
            pilots[copy] = Pilot(
                contrast, control, after[copy], change, float(noise), changed[copy]
            )
        return pilots

    def tests(
        self,
        pilots: Mapping[int, Pilot],
        levels: Sequence[float],
        rngs: Sequence[np.random.Generator],
    ) -> dict[int, MoveTest]:
        """Treat a random half of the episodes, and test whether the moves reveal which half."""
        coins, lengths = {}, {}
        for copy, pilot in pilots.items():
            coins[copy] = (
                rngs[copy].random((self._rounds(pilot, levels[copy]), self.episodes)) < 0.5
            )
            lengths[copy] = self._until_a_change(pilot) if self.skips_rows else self._lengths
        shown = []
        for index in range(max(map(len, coins.values()))):
            treatments = {
                copy: pilots[copy].contrast.where(heads[index], lengths[copy])
                for copy, heads in coins.items()
                if index < len(heads)
            }
            shown.append(self._show(treatments)[0])
        found = {copy: MoveTest(pilot, 1.0, pilot.noise) for copy, pilot in pilots.items()}
        for copy, heads in coins.items():
            if len(heads):
                moves = [each[copy] for each in shown[: len(heads)]]
                found[copy] = self._test(pilots[copy], heads, moves, lengths[copy])
        return found

    def losses(self, contrasts: Sequence[Contrast], rngs: Sequence[np.random.Generator]) -> Array:
        """(copies, episodes): the return lost in fresh episodes, with the sides in random order."""
        heads = np.array([rng.random(self.episodes) < 0.5 for rng in rngs])
        domain = f"swaps/{rngs[0].integers(2**62)}"
        first, second = (self._returns(contrasts, treated, domain) for treated in (heads, ~heads))
        return np.where(heads, 1, -1) * (second - first)

    def _rounds(self, pilot: Pilot, level: float) -> int:
        """Each coin that the moves reveal halves p, so a rare effect needs several rounds."""
        distances = self._distance(pilot.control, pilot.treated, pilot.contrast.listeners)
        if not (differing := np.count_nonzero(distances)):
            return 0
        enough = (1 if self.skips_rows else _SPARE_COINS) - math.log2(level)
        return math.ceil(min((_NOISY_COINS if pilot.noise else enough) / differing, enough))

    def _until_a_change(self, pilot: Pilot) -> Array:
        """(episodes, seats) lengths that end at the first move which reveals an episode's coin."""
        seats = pilot.contrast.listeners
        gaps = self._gaps(pilot.control, pilot.treated, seats).max(axis=3).swapaxes(0, 1)
        differs, lengths = (gaps > 0).reshape(self.episodes, -1), np.zeros_like(self._lengths)
        rows = np.flatnonzero(differs.any(axis=1))
        step, seat = np.divmod(differs[rows].argmax(axis=1), len(seats))
        lengths[rows, np.take(seats, seat)] = step + 1
        return lengths

    def _test(self, pilot: Pilot, heads: Array, moves: list[Array], lengths: Array) -> MoveTest:
        """`heads` is (rounds, episodes), and `moves` has the moves of each round."""
        seats, shown = pilot.contrast.listeners, self._first_steps(lengths)
        from_control, from_treated = (
            np.array([self._distance(each, side * shown, seats) for each in moves])
            for side in (pilot.control, pilot.treated)
        )
        p = p_value((np.where(heads, 1, -1) * (from_control - from_treated)).ravel())
        null = from_control[~heads].sum() / max(1, (self._count(seats) * ~heads).sum())
        return MoveTest(pilot, p, float(null))

    def _untreated(self, lengths: Iterable[Array]) -> Array:
        treatments = (Treatment("", self.empty_mask, each) for each in lengths)
        return np.array(list(self._show(dict(enumerate(treatments)))[0].values()))

    def _show(self, treatments: Mapping[int, Treatment]) -> tuple[dict[int, Array], list[bool]]:
        """Each copy's moves (steps, episodes, seats, width), and whether its inboxes changed."""
        if not treatments:
            return {}, []
        move, (steps, _, n) = self.recording.layout.action["move"], self._moved.shape
        moves = np.zeros((self.copies, steps, self.episodes, n, move.stop), np.float32)
        changed = np.zeros(self.copies, np.bool_)
        lengths = np.zeros((self.copies, self.episodes, n), int)
        for copy, treatment in treatments.items():
            lengths[copy] = treatment.lengths
        shown = lengths if self.skips_rows else np.broadcast_to(self._lengths, lengths.shape)
        for batch in self._donors:
            editor = self._editor(treatments, self.copies, batch)
            episodes, stream = np.tile(batch, self.copies), f"same/{self.seed}/{batch.start}"
            played = self.playback.steps(
                episodes, stream, np.concatenate(shown[:, batch]), editor.in_playback
            )
            for step, actions in enumerate(played):
                moves[:, step, batch] = actions[..., move].reshape(self.copies, len(batch), n, -1)
            changed |= editor.changed.reshape(self.copies, -1).any(axis=1)
        counted = {c: self._moved[..., None] & self._first_steps(lengths[c]) for c in treatments}
        return {copy: moves[copy] * counted[copy] for copy in treatments}, changed.tolist()

    def _returns(self, contrasts: Sequence[Contrast], treated: Array, domain: str) -> Array:
        """(copies, episodes). Each copy plays fresh episodes of its own."""
        treatments = {c: each.where(treated[c], self._lengths) for c, each in enumerate(contrasts)}
        returns, arena = [], self.arena
        for batch in self._donors:
            editor = self._editor(treatments, len(contrasts), batch)
            stream = f"{domain}/{self.seed}/{batch.start}"
            numbers = np.add.outer(self.episodes * np.arange(len(contrasts)), batch)
            obs, total = arena.start(numbers.ravel(), self.seed, domain), np.zeros(numbers.size)
            with seeded_globals(stream):
                for turn in play(self.team, arena, obs, seat_rngs(arena, stream)):
                    total += turn.outcome.rewards.mean(axis=1) * turn.active
                    coming = inboxes_of(np.asarray(turn.outcome.obs).swapaxes(0, 1), arena.layout)
                    editor.in_play(coming, turn.step + 1, arena.env.senders)
            returns.append(total.reshape(numbers.shape))
        return np.hstack(returns)

    def _editor(
        self, treatments: Mapping[int, Treatment], copies: int, batch: range
    ) -> InboxEditor:
        donors = self._donors[batch]
        assert donors is not None
        names = np.full(copies, "", object)
        masks = np.zeros((copies, len(batch), *self.empty_mask.shape[1:]), np.bool_)
        for copy, treatment in treatments.items():
            names[copy], masks[copy] = treatment.intervention, treatment.mask[batch]
        return InboxEditor(replacements(self.recording.channel, donors), names, masks)

    def _first_steps(self, lengths: Array) -> Array:
        """(steps, episodes, seats, 1) bool: the first `lengths` (episodes, seats) steps."""
        return np.less.outer(np.arange(len(self._moved)), lengths)[..., None]

    def _count(self, seats: list[int]) -> Array:
        """(episodes,) the mean number of moves that each of `seats` made."""
        return self._moved[..., seats].mean(axis=2).sum(axis=0)

    def _distance(self, one: Array, other: Array, seats: list[int]) -> Array:
        """(episodes,) how far apart the moves of `seats` are, summed over the steps."""
        return self._gaps(one, other, seats).mean(axis=(2, 3), dtype=np.float64).sum(axis=0)

    def _gaps(self, one: Array, other: Array, seats: list[int]) -> Array:
        gaps = np.abs(one[:, :, seats] - other[:, :, seats])
        return gaps > 0 if are_choices(self.arena.layout.moves) else gaps * (gaps > _ROUNDING)
