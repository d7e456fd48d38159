"""Follow the README and the tutorials as a reader does, with only the files that they print."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.pages import PAGES, blocks, commands

pytestmark = pytest.mark.slow

SMALL = {
    "train": "--set steps=2560 --episodes 20",
    "evaluate": "--episodes 100",
    "watch": "--episodes 1",
    "check": "--skip sweep --skip explain --skip bench",  # tests/testing runs these on this task
    "compare": "--set steps=2560 --seed 0 --jobs 1",
}
PRINTS = {
    "README.md": "Forced-6x6-v0, step 1",
    "docs/tutorials/train.md": "noise 0.2",
    "docs/tutorials/own-agent.md": "verdict: ",
    "docs/tutorials/own-task.md": "verdict: certified",
    "docs/tutorials/benchmark.md": "mine.json is verified",
    "docs/tutorials/language-model.md": "informed reference",
}


def small(arguments):
    return arguments + SMALL.get(arguments[0], "").split()


@pytest.mark.parametrize("name", ["README.md", *(name for name in PAGES if "tutorials" in name)])
def test_a_reader_can_follow(name, tmp_path):
    for page in PRINTS:
        for block in blocks(PAGES[page], "python"):
            if block.file:
                (tmp_path / block.file).write_text(block.code, encoding="utf-8")
    typed = [small(arguments) for arguments in commands(PAGES[name], excused=False)]
    result = subprocess.run(
        [sys.executable, Path(__file__).with_name("follow.py"), json.dumps(typed)],
        cwd=tmp_path,
        env=os.environ | {"SDL_VIDEODRIVER": "offscreen", "OMP_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    assert PRINTS[name] in result.stdout
