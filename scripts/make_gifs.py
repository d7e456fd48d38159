"""Redraw the GIFs of the README and the task pages: python -m scripts.make_gifs [NAME]..."""

import subprocess
import sys
from pathlib import Path

from scripts.families import base_of, families

MEDIA = Path(__file__).resolve().parents[1] / "docs" / "media"

# A family that is not named here shows one episode of its talker.
CHOSEN = {
    "hero": "talker --task Forced-v0 --set channel.length=2 --set channel.vocab=10 --episodes 3",
    "forced": "talker --task Forced-v0 --set n_agents=3 --set channel.drop=0.3 --episodes 1",
    "navigate": "talker --task Navigate-v0 --episodes 2",
    "paper": "silent --task Paper-10x10-v0 --episodes 1",
    "spread": "talker --task Spread-Blind-v0 --episodes 2",
    "traffic-junction": "talker --task TrafficJunction-Medium-v0 --set max_steps=24 --episodes 1",
    "switch-riddle": "talker --task SwitchRiddle-v0 --episodes 2 --seed 1",
    "referential": "talker --task Referential-v0 --set game=discrimination --episodes 3 --fps 1",
    "speaker-listener": "talker --task SpeakerListener-v0 --episodes 2",
}


def main(names):
    plain = {name: f"talker --task {base_of(ids)} --episodes 1" for name, ids in families().items()}
    gifs = plain | CHOSEN
    for name in names or gifs:
        command = ["watch", *gifs[name].split(), "--out", MEDIA / f"{name}.gif", "--force"]
        subprocess.run([sys.executable, "-m", "gridcomm", *command], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])
