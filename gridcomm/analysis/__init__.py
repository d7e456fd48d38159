"""What messages mean, from recorded episodes and a team.

`explain` runs everything. Each method is also a function here, and the measures on bare arrays
are in `gridcomm.analysis.measures`.
"""

from gridcomm.analysis.attribution.attribution import Attribution, attribute
from gridcomm.analysis.causal.discovery import CausalGraph, Link, Variable, causal_graph, discover
from gridcomm.analysis.errors import NotApplicableError
from gridcomm.analysis.explanation import Explanation, explain
from gridcomm.analysis.interventions.ablation import group_effects, swap_effects
from gridcomm.analysis.interventions.influence import influence_of_messages
from gridcomm.analysis.protocol.listening import what_is_heard
from gridcomm.analysis.protocol.permutation import Estimate
from gridcomm.analysis.protocol.signalling import what_is_said
from gridcomm.analysis.recording import Recording
from gridcomm.analysis.recording.recorder import record
from gridcomm.analysis.report.corpus import messages_with_meanings
from gridcomm.analysis.report.page import graph_svg

__all__ = [
    "Attribution",
    "CausalGraph",
    "Estimate",
    "Explanation",
    "Link",
    "NotApplicableError",
    "Recording",
    "Variable",
    "attribute",
    "causal_graph",
    "discover",
    "explain",
    "graph_svg",
    "group_effects",
    "influence_of_messages",
    "messages_with_meanings",
    "record",
    "swap_effects",
    "what_is_heard",
    "what_is_said",
]
