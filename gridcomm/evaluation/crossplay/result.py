"""A cross-play matrix, and self-play against cross-play."""

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gridcomm.common import checks
from gridcomm.common.arrays import Array
from gridcomm.engine import Config
from gridcomm.evaluation.export.estimates import IntervalEstimate, success_and_return
from gridcomm.evaluation.export.tables import Table, Value
from gridcomm.evaluation.measures import limits_of, measure_of, span_of
from gridcomm.evaluation.score import Score
from gridcomm.evaluation.statistics import Span, mean_interval
from gridcomm.evaluation.tables import as_text
from gridcomm.evaluation.verdict import ReturnCeiling, ceiling_of
from gridcomm.language import metering
from gridcomm.language.transcript import Transcript

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CROSSPLAY_FORMAT = 1
MEASURES = ("success", "return", "steps")

_INTERVALS = (
    "The 95% intervals cover teams, taken as independent seeds, and episodes. They are approximate."
)


@dataclass(frozen=True)
class CrossPlay:
    """Print it, take `to_dict()`, or `save` it for a paper.

    Attributes:
        teams: Their names.
        scores: At `[row][column]`, team `row` is in seat 0 and team `column` in every other seat.
        references: The scores of `random`, `silent` and `oracle` on the same episodes.
        by_episode: For each measure, (2, episodes): the means of self-play and of cross-play.
        unfinished: For each team, how far its training got if it did not finish, or else None.
        deterministic: Whether the trained teams played their deterministic policies.
        language: The counts of a language model's calls, as in a report, over all pairs.
        transcript: A language model's conversations, by pair.
    """

    teams: Sequence[str]
    config: Config
    episodes: int
    seed: int
    scores: Sequence[Sequence[Score]]
    references: dict[str, Score]
    by_episode: Mapping[str, Array] = field(repr=False, compare=False)
    unfinished: Sequence[str | None]
    deterministic: bool
    language: dict[str, int] | None
    transcript: Transcript | None = field(repr=False, compare=False)

    @property
    def measure(self) -> str:
        """What the task is judged by: "success", "return" or "steps"."""
        measure = measure_of(self.config)
        return measure if measure in self._measures() else "return"

    def matrix(self, measure: str | None = None) -> Array:
        """(teams, teams) means of `measure`, by default the task's own."""
        measure = checks.one_of("measure", measure or self.measure, self._measures())
        return np.array([[score.to_dict()[measure] for score in row] for row in self.scores])

    def summary(self, measure: str | None = None) -> dict[str, IntervalEstimate]:
        """The mean of the diagonal (`self_play`), that of the rest (`cross_play`), and the `gap`.

        Cells that share a team are not independent, so the error over teams comes from the
        jackknife, which needs three teams. The error of sampling episodes is added in quadrature.
        """
        measure = measure or self.measure
        matrix, share = self.matrix(measure), measure == "success"
        count, own = len(matrix), matrix.diagonal()
        total = matrix.sum() - own.sum()
        cross = np.array([total / (count * (count - 1))])
        if count > 2:  # each team's pseudovalue, from the mean of the pairs without that team
            without = total - matrix.sum(0) - matrix.sum(1) + 2 * own
            cross = count * cross - without / (count - 2)
        gap = own - cross if count > 2 else own.mean() - cross

        def estimate(
            teams: Array, episodes: Array, span: Span | None, limits: Span
        ) -> IntervalEstimate:
            below, above = np.array(mean_interval(episodes, span)) - episodes.mean()
            runs = [IntervalEstimate(each, each + below, each + above) for each in teams.tolist()]
            return IntervalEstimate.of_runs(runs, limits)._replace(share=share)

        alone, together = self.by_episode[measure]
        span, limits = span_of(self.config, measure), limits_of(self.config, measure)
        widest = limits[1] - limits[0]
        return {
            "self_play": estimate(own, alone, span, limits),
            "cross_play": estimate(cross, together, span, limits),
            "gap": estimate(gap, alone - together, span and (-widest, widest), (-widest, widest)),
        }

    def caveats(self) -> list[str]:
        """What a reader of the numbers must know. Every output carries these sentences."""
        names, scores = self.short_names(), self.scores
        found = [
            f"{name} is an unfinished run: {note}."
            for name, note in zip(names, self.unfinished, strict=True)
            if note
        ]
        if self.deterministic:
            found.append("Trained teams played their deterministic policies.")
        if self.language:
            found.append(metering.in_words(self.language))
        if self.config.channel and (why := self.config.why_unheard()):
            found.append(f"No message can be of use here: {why}.")
        for later, name in enumerate(names):
            for earlier in range(later):
                pairs = itertools.product((earlier, later), repeat=2)
                if all(scores[row][column] == scores[later][later] for row, column in pairs):
                    found.append(f"{name} played exactly as {names[earlier]} did, as a copy would.")
                    break
        return found

    def levels(self) -> dict[str, float | None]:
        """The silent script's score, the silent ceiling and the oracle's score, in `measure`."""
        ceiling, measure = ceiling_of(self.config), self.measure
        levels = {name: score.to_dict()[measure] for name, score in self.references.items()}
        bound = ceiling.value if isinstance(ceiling, ReturnCeiling) else ceiling
        silent, bound = levels.get("silent"), None if measure == "steps" else bound
        if silent is not None and bound is not None:
            silent = min(silent, bound)  # any excess over a proven bound is sampling error
        return {"silent": silent, "ceiling": bound, "oracle": levels.get("oracle")}

    def short_names(self) -> list[str]:
        """The teams' names, without the folder that they share."""
        folders = [Path(name).parent.parts for name in self.teams]
        alike = itertools.takewhile(lambda each: len({*each}) == 1, zip(*folders, strict=False))
        shared = len(list(alike))
        return [str(Path(*Path(name).parts[shared:])) for name in self.teams]

    def to_dict(self) -> dict[str, Any]:
        measures = self._measures()
        summaries = {measure: self.summary(measure) for measure in measures}
        return {
            "format": CROSSPLAY_FORMAT,
            "task": self.config.task.id if self.config.task.registered else None,
            "options": self.config.options(),
            "episodes": self.episodes,
            "seed": self.seed,
            "teams": list(self.teams),
            "unfinished": list(self.unfinished),
            "deterministic": self.deterministic,
            "language": self.language,
            "caveats": self.caveats(),
            "measure": self.measure,
            **{name: self.matrix(name).tolist() if name in measures else None for name in MEASURES},
            **{
                part: {name: _as_dict(summaries[name][part]) for name in measures}
                for part in summaries["return"]
            },
            "levels": self.levels(),
        }

    def figure(self) -> "Figure":
        """The heat map."""
        from gridcomm.evaluation.crossplay.heat_map import heat_map

        return heat_map(
            self.matrix(),
            teams=self.short_names(),
            measure=self.measure,
            summary=self.summary(),
            levels=self.levels(),
            captions=[str(self.config), *self.caveats()],
        )

    def save(self, out: str | os.PathLike[str], format: str = "pdf") -> list[Path]:
        """Write `crossplay.csv`, `crossplay.tex` and the heat map, as "pdf", "svg" or "png"."""
        from gridcomm.evaluation.export import folder

        contents: list[Any] = [self.figure(), self._pairs(), self._matrix_table()]
        return folder.write(Path(out), dict(zip(file_names(format), contents, strict=True)))

    def __str__(self) -> str:
        table, share = self._matrix_table(), self.measure == "success"
        names = {"silent": "silent script", "ceiling": "silent ceiling", "oracle": "oracle"}
        levels = [
            f"{names[key]} {IntervalEstimate(level, share=share)}"
            for key, level in self.levels().items()
            if level is not None
        ]
        header = f"{self.config}\n{self.episodes:,} episodes for each pair, seed {self.seed}"
        notes = "\n".join(filter(None, [table.note, ", ".join(levels), *table.footnotes]))
        return "\n\n".join([header, as_text(table.headings, table.rows), notes])

    def _measures(self) -> Sequence[str]:
        has_success = all(score.success is not None for row in self.scores for score in row)
        return MEASURES if has_success else MEASURES[1:]

    def _matrix_table(self) -> Table:
        share, names = self.measure == "success", self.short_names()
        rows: list[list[Value]] = [
            [name, *(IntervalEstimate(value, share=share) for value in row)]
            for name, row in zip(names, self.matrix().tolist(), strict=True)
        ]
        notes = ["The row's team is in seat 0, and the column's in the other seats."]
        notes += [f"{name.replace('_', '-')}: {each}" for name, each in self.summary().items()]
        return Table([self.measure, *names], rows, "\n".join([*notes, _INTERVALS]), self.caveats())

    def _pairs(self) -> Table:
        caveats = " ".join(self.caveats())
        rows: list[list[Value]] = [
            [first, others, *success_and_return(score), score.steps, caveats]
            for first, row in zip(self.teams, self.scores, strict=True)
            for others, score in zip(self.teams, row, strict=True)
        ]
        return Table(["seat_0", "other_seats", *MEASURES, "caveats"], rows)


def file_names(format: str) -> list[str]:
    return [f"crossplay.{suffix}" for suffix in (format, "csv", "tex")]


def _as_dict(estimate: IntervalEstimate) -> dict[str, Any]:
    interval = None if estimate.low is None else [estimate.low, estimate.high]
    return {"mean": estimate.value, "ci": interval}
