"""A report's tables, in ASCII so that they print under any code page."""

import io
from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table

from gridcomm.evaluation.score import Score

_RULED = box.Box("    \n    \n -- \n    \n    \n    \n    \n    \n", ascii=True)


def scores(
    team: Mapping[str, Score],
    references: Mapping[str, Score],
    ceilings: Mapping[str, float | None],
    return_ceiling: float | None,
    gated: bool,
) -> str:
    on_success = [] if team["normal"].success is None else ["success", "95% interval"]
    headings = ["", *on_success, "return", "95% interval", "steps", *team["normal"].metrics]
    rows = [[name, *_cells(score)] for name, score in team.items()]
    if gated:
        headings.append("send rate")
        for row, score in zip(rows, team.values(), strict=True):
            row.append(f"{score.send_rate or 0:.1%}")
    rows += [[], *([name, *_cells(score)] for name, score in references.items())]
    rows += [[name, f"{ceiling:.2%}"] for name, ceiling in ceilings.items() if ceiling is not None]
    if return_ceiling is not None:
        rows.append(["silent ceiling", *[""] * len(on_success), f"{return_ceiling:.3f}"])
    return as_text(headings, rows)


def agent_returns(agents: Sequence[str], conditions: Mapping[str, Score]) -> str:
    rows = [
        [agent, *(f"{score.agent_returns[seat]:z.3f}" for score in conditions.values())]
        for seat, agent in enumerate(agents)
    ]
    return as_text(["return of", *conditions], rows)


def as_text(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    columns = [Column(heading, justify="right") for heading in headings[1:]]
    table = Table(headings[0], *columns, box=_RULED, show_edge=False, padding=(0, 1, 0, 0))
    for row in rows:
        table.add_row(*map(str, row))
    text = io.StringIO()
    plain = Console(
        file=text, width=10_000, color_system=None, force_jupyter=False, markup=False, emoji=False
    )
    plain.print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _cells(score: Score) -> list[str]:
    cells = [f"{score.mean_return:z.3f}", "{:z.3f} to {:z.3f}".format(*score.return_ci)]
    cells += [f"{score.steps:.1f}", *(f"{value:.3f}" for value in score.metrics.values())]
    if score.success_ci is None:
        return cells
    return [f"{score.success:.2%}", "{:.2%} to {:.2%}".format(*score.success_ci), *cells]
