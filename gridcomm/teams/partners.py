"""A frozen team in some seats of a batch whose episodes start at different times."""

from dataclasses import dataclass

import numpy as np

from gridcomm.common.arrays import Array
from gridcomm.engine import BatchEnv, Config
from gridcomm.teams.protocol import Agent, Spec, Team, blame, seat_rng, spec_of


@dataclass
class _Cohort:
    """Episodes that began on the same step. They share Agents, each of which plays a batch."""

    playing: Array
    """(batch,) bool."""
    seats: dict[int, tuple[Agent, Array]]
    """Each seat's Agent, and the rows that it is shown."""
    reused: Array
    """(batch,) bool: the rows whose next episodes these Agents play too."""
    config: Config


class Partners:
    """Plays the seats that `theirs` (batch, n_agents) marks.

    New episodes get fresh Agents, so a step makes one call for each cohort in play. Agents with
    `reuses_rows = True` reset a row when its `first` is true, so they need only one cohort.
    """

    def __init__(self, team: Team, batch: BatchEnv, theirs: Array) -> None:
        self._team, self._batch, self.theirs = team, batch, theirs
        self._specs: dict[int, Spec] = {}
        self._cohorts: list[_Cohort] = []
        self.restart()
        self._new_cohort(np.ones(len(theirs), np.bool_))  # raises now if the team cannot play
        self.restart()

    def restart(self) -> None:
        """Episodes from now on get new Agents, whose random numbers follow the batch's seed."""
        self._seed, self._cohorts_begun = self._batch.seed, 0
        for cohort in self._cohorts:
            cohort.reused[:] = False

    def note(self, obs: Array) -> None:
        """Take the batch's newest observations."""
        batch, self._obs = self._batch, obs.copy()
        if self._seed != batch.seed:
            self.restart()
        beginning = batch.ticks == 0
        for cohort in self._cohorts:
            cohort.playing[beginning | batch.ended] = False
        for cohort in self._cohorts:
            cohort.reused &= cohort.config is batch.config
            cohort.playing |= beginning & cohort.reused
            beginning &= ~cohort.reused
        self._cohorts = [each for each in self._cohorts if (each.playing | each.reused).any()]
        if beginning.any():
            self._cohorts.append(self._new_cohort(beginning))

    def act(self, flat: Array) -> None:
        """Write their actions into `flat` (batch, n_agents, A)."""
        batch = self._batch
        flat[self.theirs] = 0  # for the episodes that have ended
        first = batch.first | (batch.ticks == 0)[:, None]
        for cohort in self._cohorts:
            for seat, (agent, rows) in cohort.seats.items():
                layout, playing = batch.layouts[seat], cohort.playing[rows]
                obs = np.where(playing[:, None], layout.crop(self._obs[rows, seat]), 0)
                with blame(f"the partner agent_{seat}"):
                    action = agent.act(obs, playing & first[rows, seat])
                    action = batch.layout.pad(layout.flatten(action, rows.shape), layout)
                    flat[rows[playing], seat] = action[playing]

    def _next_seed(self) -> int | str:
        """Each cohort has its own generators, so new episodes do not affect running ones."""
        earlier, self._cohorts_begun = self._cohorts_begun, self._cohorts_begun + 1
        return f"partner/{self._seed}/{earlier}" if earlier else self._batch.seed

    def _new_cohort(self, rows: Array) -> _Cohort:
        config, seed, seats = self._batch.config, self._next_seed(), {}
        for seat, theirs in enumerate(self.theirs.T & rows):
            if not theirs.any():
                continue
            if seat not in self._specs or self._specs[seat].config is not config:  # a new max_steps
                self._specs[seat] = spec_of(config, seat)
            with blame("the partner"):
                agent = self._team(self._specs[seat], seat, seat_rng(seed, seat))
            seats[seat] = agent, theirs.nonzero()[0]
        # Reuse would put talk rounds out of phase, and saves nothing if there is only one row.
        reuses = len(rows) > 1 and not (config.channel and config.channel.talk_rounds)
        reuses &= all(getattr(type(agent), "reuses_rows", False) for agent, _ in seats.values())
        return _Cohort(rows.copy(), seats, rows & reuses, config)
