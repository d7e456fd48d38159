"""The baseline without communication."""

from gridcomm.baselines.agents.network import Network


class Silent(Network):
    """The common body with no message head. It is trained without a channel, and ignores one."""

    talks = False
