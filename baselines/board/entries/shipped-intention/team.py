"""Plays each task with the shipped checkpoint that sources.json names."""

import json
from pathlib import Path

from gridcomm.benchmark.snapshot import content_hash
from gridcomm.common import shipped
from gridcomm.teams import find_team

SOURCES = json.loads(Path(__file__).with_name("sources.json").read_text("utf-8"))


def team(spec, seat, rng, task):
    name = SOURCES["tasks"][task]
    # The weights lie outside this folder, so its hash covers them through theirs.
    if content_hash(shipped.checkpoints()[name].read_bytes()) != SOURCES[name]["hash"]:
        raise ValueError(f"the checkpoint {name} is not the one that this entry was made from")
    return find_team(name)(spec, seat, rng)
