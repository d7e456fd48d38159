"""A report's tables, in ASCII so that they print under any code page."""

import io
from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from gridcomm.evaluation.score import Score

_RULED = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


def scores(
    team: Mapping[str, Score],
    references: Mapping[str, Score],
    ceilings: Mapping[str, float | None],
    return_ceiling: float | None,
    gated: bool,
) -> str:
    normal = team["normal"]
    headings = [] if normal.success is None else ["success", "95% interval"]
    table = _table("", [*headings, "return", "95% interval", "steps", *normal.metrics])
    if gated:
        table.add_column("send rate", justify="right")
    for name, score in team.items():
        send_rate = [f"{score.send_rate or 0:.1%}"] if gated else []
        table.add_row(name, *_cells(score), *send_rate)
    table.add_section()
    for name, score in references.items():
        table.add_row(name, *_cells(score))
    for name, ceiling in ceilings.items():
        if ceiling is not None:
            table.add_row(name, f"{ceiling:.2%}")
    if return_ceiling is not None:
        table.add_row("silent ceiling", *[""] * len(headings), f"{return_ceiling:.3f}")
    return _text(table)


def agent_returns(agents: Sequence[str], conditions: Mapping[str, Score]) -> str:
    rows = [
        [agent, *(f"{score.agent_returns[seat]:z.3f}" for score in conditions.values())]
        for seat, agent in enumerate(agents)
    ]
    return as_text(["return of", *conditions], rows)


def as_text(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    table = _table(headings[0], headings[1:])
    for row in rows:
        table.add_row(*map(str, row))
    return _text(table)


def _cells(score: Score) -> list[str]:
    cells = [f"{score.mean_return:z.3f}", "{:z.3f} to {:z.3f}".format(*score.return_ci)]
    cells += [f"{score.steps:.1f}", *(f"{value:.3f}" for value in score.metrics.values())]
    if score.success_ci is None:
        return cells
    return [f"{score.success:.2%}", "{:.2%} to {:.2%}".format(*score.success_ci), *cells]


def _table(corner: str, headings: Sequence[str]) -> Table:
    table = Table(corner, box=_RULED, show_edge=False, padding=(0, 1, 0, 0))
    for heading in headings:
        table.add_column(heading, justify="right")
    return table


def _text(table: Table) -> str:
    text = io.StringIO()
    plain = Console(
        file=text, width=10_000, color_system=None, force_jupyter=False, markup=False, emoji=False
    )
    plain.print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())
