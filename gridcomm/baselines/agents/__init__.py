"""The reference agents. A new one is a subclass of `Network` in a file, and a line here."""

from gridcomm.baselines.agents.intention import Intention
from gridcomm.baselines.agents.ldc import LDC
from gridcomm.baselines.agents.network import AgentOptions, Network
from gridcomm.baselines.agents.silent import Silent

AGENTS: dict[str, type[Network]] = {"silent": Silent, "ldc": LDC, "intention": Intention}

__all__ = ["AGENTS", "LDC", "AgentOptions", "Intention", "Network", "Silent"]
