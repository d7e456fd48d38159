"""The one message channel that every task uses."""

from gridcomm.channel.medium import Fate, Medium
from gridcomm.channel.options import Channel, as_channel

__all__ = ["Channel", "Fate", "Medium", "as_channel"]
