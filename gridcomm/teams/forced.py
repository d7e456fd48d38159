"""Scripts for Forced."""

from gridcomm.teams.scripted import random as silent
from gridcomm.teams.scripted import random as talker

__all__ = ["silent", "talker"]
