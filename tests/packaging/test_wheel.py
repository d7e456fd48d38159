import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from gridcomm.common import shipped

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]

MAIN_JOB = """
import gridcomm
from gridcomm.common import shipped

print(gridcomm.__file__, *shipped.recipes(), *shipped.checkpoints(), sep="\\n")
print(len(shipped.results(2)))
gridcomm.train("quickstart", "run", settings={"steps": 2000})
print(gridcomm.evaluate("forced-10-ldc", episodes=100).verdict)
"""


def test_the_wheel_has_one_package_and_does_the_main_job_away_from_the_checkout(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    site = tmp_path / "site"
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site)
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["gridcomm"]
    assert Path(wheel).stat().st_size < 12e6

    environment = {**os.environ, "PYTHONPATH": str(site)}
    command = [sys.executable, "-c", MAIN_JOB]
    result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    where, *names, verdict = result.stdout.splitlines()
    assert Path(where).is_relative_to(site)
    assert names == [*shipped.recipes(), *shipped.checkpoints(), str(len(shipped.results(2)))]
    assert verdict == "certified"
