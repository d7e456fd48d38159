"""What an evaluation found, as data and in words."""

import io
import textwrap
from dataclasses import dataclass, field
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from gridcomm.evaluation import statistics
from gridcomm.evaluation.play import Episodes
from gridcomm.evaluation.statistics import Effect

REPORT_FORMAT = 1


@dataclass(frozen=True)
class Score:
    """Means over episodes, with 95% intervals. Success is None where a task has none."""

    success: float | None
    success_ci: tuple[float, float] | None
    mean_return: float
    return_ci: tuple[float, float]
    steps: float
    steps_on_success: float | None
    metrics: dict[str, float] = field(default_factory=dict)
    """The world's own measures at the end of an episode, such as Spread's coverage."""

    @classmethod
    def of(cls, played: Episodes) -> "Score":
        won = played.success
        return cls(
            success=None if won is None else float(won.mean()),
            success_ci=None if won is None else statistics.success_interval(won),
            mean_return=float(played.returns.mean()),
            return_ci=statistics.mean_interval(played.returns),
            steps=float(played.steps.mean()),
            steps_on_success=None
            if won is None or not won.any()
            else float(played.steps[won].mean()),
            metrics={name: float(values.mean()) for name, values in played.metrics.items()},
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "success": self.success,
            "success_ci": self.success_ci and list(self.success_ci),
            "return": self.mean_return,
            "return_ci": list(self.return_ci),
            "steps": self.steps,
            "steps_on_success": self.steps_on_success,
            "metrics": dict(self.metrics),
        }

    def cells(self) -> list[str]:
        low, high = self.return_ci
        cells = [f"{self.mean_return:.3f} ± {(high - low) / 2:.3f}", f"{self.steps:.1f}"]
        cells += [f"{value:.3f}" for value in self.metrics.values()]
        if self.success_ci is None:
            return cells
        return [f"{self.success:.2%}", "{:.2%} – {:.2%}".format(*self.success_ci), *cells]


@dataclass(frozen=True)
class Report:
    """Print it, or take `to_dict()`.

    Attributes:
        conditions: The team's score under each condition that applies.
        references: The scores of `random`, `silent` and `oracle` on the same episodes.
        greedy: The score of a trained team's greedy twin under `normal`.
        effects: The return under `normal` less that under `cut` and `shuffled`, and less that of
            the `silent` reference, paired by episode.
    """

    title: str
    task: str | None
    options: dict[str, Any]
    episodes: int
    seed: int
    conditions: dict[str, Score]
    references: dict[str, Score]
    greedy: Score | None
    effects: dict[str, Effect]
    silent_ceiling: float | None
    verdict: str | None

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": REPORT_FORMAT,
            "task": self.task,
            "options": self.options,
            "episodes": self.episodes,
            "seed": self.seed,
            "conditions": {name: score.to_dict() for name, score in self.conditions.items()},
            "references": {name: score.to_dict() for name, score in self.references.items()},
            "greedy": self.greedy and self.greedy.to_dict(),
            "effects": {name: effect._asdict() for name, effect in self.effects.items()},
            "silent_ceiling": self.silent_ceiling,
            "verdict": self.verdict,
        }

    def in_words(self) -> str:
        """What the verdict means for this team, and whether it beats silence."""
        return " ".join(filter(None, [self._meaning(), self._against_silence()]))

    def __str__(self) -> str:
        table = Table("", box=box.SIMPLE_HEAD, show_edge=False)
        normal = self.conditions["normal"]
        headings = ["success", "95% interval"] * (normal.success is not None)
        for heading in [*headings, "return", "steps", *normal.metrics]:
            table.add_column(heading, justify="right")
        for name, score in self.conditions.items():
            table.add_row(name, *score.cells())
        if self.greedy:
            table.add_row("normal, greedy", *self.greedy.cells())
        table.add_section()
        for name, score in self.references.items():
            table.add_row(f"{name} reference", *score.cells())
        if self.silent_ceiling is not None:
            table.add_row("silent ceiling", f"{self.silent_ceiling:.2%}")
        text = io.StringIO()
        Console(file=text, width=200, color_system=None, force_jupyter=False, markup=False).print(
            table
        )
        rows = "\n".join(line.rstrip() for line in text.getvalue().splitlines())
        words = textwrap.fill(f"verdict: {self.verdict or 'none'}. {self.in_words()}", 80)
        return f"{self.title}\n{self.episodes:,} episodes, seed {self.seed}\n\n{rows}\n\n{words}"

    def _meaning(self) -> str:
        match self.verdict:
            case "leak":
                return (
                    "The team beats the silent ceiling without its messages, so its agents share "
                    "information some other way, such as a global or a common object."
                )
            case "certified":
                return (
                    f"No silent team can succeed more than {self.silent_ceiling:.1%} of the time, "
                    "and this one does."
                )
            case "used":
                return (
                    f"The team depends on its messages: its return falls by "
                    f"{self.effects['cut'].mean:.3f} when they are cut, and by "
                    f"{self.effects['shuffled'].mean:.3f} when they come from another episode."
                )
            case "unused":
                most = max(0, min(self.effects[name].high for name in ("cut", "shuffled")))
                return (
                    "No effect of the messages was found. The interval allows them to be worth "
                    f"at most {most:.3f} in return."
                )
        return "There is no channel, so there are no messages to judge."

    def _against_silence(self) -> str:
        gain = self.effects.get("silent")
        if gain is None:
            return ""
        if gain.positive:
            return f"It beats the silent reference by {gain.mean:.3f} in return."
        return f"It does not beat the silent reference ({gain.mean:+.3f} in return)."
