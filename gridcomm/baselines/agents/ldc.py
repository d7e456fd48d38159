"""Learned Direct Communication (Hill et al., §4)."""

from torch import Tensor

from gridcomm.baselines.agents.network import AgentOptions, Network
from gridcomm.engine import Config


class LDC(Network):
    """The message is one more head on the features that choose the move."""

    def __init__(self, config: Config, options: AgentOptions) -> None:
        super().__init__(config, options)
        self.message_head = self.make_message_head()

    def speak(self, features: Tensor, dice: Tensor | None) -> Tensor:
        return self.message_head(features)
