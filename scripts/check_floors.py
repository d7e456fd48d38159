"""Install the lowest version that pyproject.toml allows of each dependency, and test with them.

    python scripts/check_floors.py
    python scripts/check_floors.py --use torch==2.13.0    # another version in place of a floor
    python scripts/check_floors.py --venv /tmp/floors tests/rendering

Run it on the oldest Python that gridcomm supports, since old releases lack wheels for a newer one.
The `dev` extra's own tools and all indirect dependencies come at their newest.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import tomllib
import venv
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]

TESTS = {
    "tests/adapters/test_checkers.py": "gymnasium pettingzoo",
    "tests/adapters/gymnasium_env/test_gymnasium.py": "gymnasium",
    "tests/adapters/pettingzoo_env/test_pettingzoo.py": "pettingzoo",
    "tests/adapters/test_register.py": "gymnasium pettingzoo",
    "tests/adapters/sb3/test_model.py": "stable-baselines3",
    "tests/adapters/torchrl/test_torchrl.py": "torchrl",
    "tests/analysis/attribution/test_attribution.py": "torch",
    "tests/analysis/recording/test_recording.py": "pandas",
    "tests/baselines/runs/sweeps/test_runner.py": "cloudpickle distributed loky psutil",
    "tests/baselines/runs/tuning/test_search.py": "optuna",
    "tests/benchmark/entries/test_train.py": "tomlkit",
    "tests/benchmark/entries/test_own_code.py": "tomli-w",
    "tests/cli": "click rich",
    "tests/common": "annotated-types numba pydantic",
    "tests/docs/test_site.py": "mkdocs mkdocs-material mkdocstrings",
    "tests/evaluation/test_statistics.py": "scipy",
    "tests/language": "accelerate inspect-ai openai platformdirs transformers",
    "tests/released/test_checkpoints.py": "safetensors torch",
    "tests/released/test_reports.py": "jinja2 joblib tigramite",
    "tests/released/test_runs.py": "filelock matplotlib safetensors tensorboard torch",
    "tests/released/test_trajectories.py": "numba numpy",
    "tests/rendering": "pillow pygame-ce",
}
"""The tests to run, and the dependencies that each is there for."""

APART = ("dev", "benchmarl")  # BenchMARL does not install beside the rest: .ci/run tries its floor


def floors(project):
    """Each dependency that a user can ask for, pinned to its lower bound, by name."""
    extras = project["optional-dependencies"]
    lines = project["dependencies"] + [
        line for extra in extras if extra not in APART for line in extras[extra]
    ]
    pins = {}
    for requirement in map(Requirement, lines):
        if requirement.name == project["name"]:
            continue
        bounds = [bound.version for bound in requirement.specifier if bound.operator == ">="]
        if not bounds:
            raise ValueError(f"{requirement} has no lower bound: give it one with >=")
        pins[requirement.name] = f"{requirement.name}=={bounds[0]}"
    return pins


def check(pins, tests, folder):
    venv.create(folder, with_pip=True)
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    # Another numba would replace the checkout's compiled kernels.
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "numba")}
    install = ["pip", "install", "--quiet", "--no-compile", "-e", ".[dev]", *pins]
    for command in (install, ["pytest", "-q", *tests]):
        if status := subprocess.call([python, "-m", *command], cwd=ROOT, env=environment):
            return status
    return 0


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tests", nargs="*", default=list(TESTS), help="default: a quick set")
    parser.add_argument(
        "--use", action="append", default=[], type=Requirement, metavar="NAME==VERSION"
    )
    parser.add_argument("--venv", type=Path, help="keep the environment here, and reuse it")
    arguments = parser.parse_args()

    lowest = floors(tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"])
    pins = lowest | {requirement.name: str(requirement) for requirement in arguments.use}
    print("Trying", *pins.values(), flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        status = check(pins.values(), arguments.tests, (arguments.venv or Path(scratch)).resolve())
    if untried := [pin for name, pin in lowest.items() if pins[name] != pin]:
        print("Not tried:", *untried)
    return status


if __name__ == "__main__":
    sys.exit(main())
