"""Where a causal graph's boxes and lines go: causes on the left, effects on the right."""

from typing import NamedTuple

from gridcomm.analysis.causal.discovery import CausalGraph, Link, Variable

MOST_LINKS = 40
FEW_LINKS = 8

_ROW = 26
_TOP = 48


class Drawing(NamedTuple):
    """The y of each box, and the links to draw. The strongest is last, so it is drawn on top."""

    sources: dict[Variable, int]
    targets: dict[Variable, int]
    links: list[Link]
    height: int


def lay_out(graph: CausalGraph) -> Drawing:
    """The strongest links between one agent's messages and another agent."""
    return _drawing(graph, [link for link in graph.links if link.crosses][:MOST_LINKS])


def lay_out_beyond_placebo(graph: CausalGraph) -> Drawing:
    """The first few links that beat the placebo."""
    return _drawing(graph, graph.beyond_placebo[:FEW_LINKS])


def _drawing(graph: CausalGraph, links: list[Link]) -> Drawing:
    sides = [
        [variable for variable in graph.variables if variable in ends]
        for ends in ({link.source for link in links}, {link.target for link in links})
    ]
    span = _ROW * max(map(len, sides))
    sources, targets = (
        {
            variable: _TOP + round(span * (row + 0.5) / len(side))
            for row, variable in enumerate(sorted(side, key=lambda variable: variable.agent))
        }
        for side in sides
    )
    return Drawing(sources, targets, links[::-1], _TOP + span + 24)
