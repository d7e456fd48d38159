"""Take a task through every interface and tool, at the smallest sizes."""

import contextlib
import dataclasses
import functools
import io
import tempfile
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import gymnasium

from gridcomm.adapters import pettingzoo_env
from gridcomm.analysis.explanation import LEAST_EPISODES, explain
from gridcomm.benchmark.board.page import write_board
from gridcomm.benchmark.scoring import runner
from gridcomm.benchmark.scoring.standings import read_standings
from gridcomm.common import checks
from gridcomm.common.extras import MissingExtraError, needs
from gridcomm.common.settings import to_toml
from gridcomm.engine import Config, configure
from gridcomm.evaluation import evaluate
from gridcomm.evaluation.watching import scenes_of_play
from gridcomm.rendering import Renderer
from gridcomm.teams import Team, find_team
from gridcomm.testing import contract

STAGES = (
    *("bounds", "seeding", "batch size", "pettingzoo", "gymnasium"),
    *("train", "sweep", "evaluate", "watch", "explain", "bench"),
)

_TINY = {"steps": 64, "num_envs": 4, "rollout_steps": 8}
_CYCLES = 10


class ConformanceError(ValueError):
    """A stage of `check_task` failed. The error that it met is the `__cause__`."""

    def __init__(self, task: str, stage: str, cause: BaseException) -> None:
        kind = "" if isinstance(cause, ValueError) else f"{type(cause).__name__}: "
        super().__init__(f"{task} fails the stage {stage!r}: {kind}{cause}")
        self.stage = stage


def check_task(
    task: str,
    *,
    kind: str | None = None,
    skip: Collection[str] = (),
    scheduler: str | None = None,
    progress: Callable[[Sequence[str]], Iterable[str]] = iter,
    **options: Any,
) -> list[str]:
    """Take a task through each of `STAGES` in turn, and return the names of those that ran.

    It shows that everything runs, and not that anything is learned. It leaves no file behind.

    - "bounds": observations, states and returns stay finite and within their declared bounds.
    - "seeding" and "batch size": a seed gives the same episodes again, alone or in a batch.
    - "pettingzoo" and "gymnasium": those libraries' own checkers pass.
    - "train", "evaluate", "watch" and "explain": the recipe `default` trains for 64 steps, and each
      command takes its team.
    - "sweep" and "bench": other processes train and play it, so it must be registered in a module.

    Args:
        task: A task id, such as "my_module:Corridor-v0".
        kind: The agent to train, such as "my_module:Mine". By default the recipe `default`'s.
        skip: Stages to leave out. "sweep" and "bench" start processes, and take longest.
        scheduler: The address of a Dask scheduler, for the sweep to use its workers.
        progress: Wraps the list of stages, as `rich.progress.track` does.
        **options: Any option of the task.

    Raises:
        ConformanceError: A stage failed. Its `stage` says which.
    """
    checks.all_known("stage", skip, STAGES)
    stages = [stage for stage in STAGES if stage not in skip]
    config = configure(task, **options)
    with tempfile.TemporaryDirectory(prefix="gridcomm-", ignore_cleanup_errors=True) as folder:
        checker = _Checker(task, config, kind, scheduler, Path(folder))
        for stage in progress(stages):
            try:
                getattr(checker, stage.replace(" ", "_"))()
            except MissingExtraError:
                raise
            except Exception as error:
                raise ConformanceError(task, stage, error) from error
    return stages


@dataclasses.dataclass
class _Checker:
    """One method for each stage."""

    task: str
    config: Config
    kind: str | None
    scheduler: str | None
    folder: Path

    def bounds(self) -> None:
        contract.check_bounds(self.config)

    def seeding(self) -> None:
        contract.check_seeding(self.config)

    def batch_size(self) -> None:
        contract.check_batch_size(self.config)

    def pettingzoo(self) -> None:
        parallel = functools.partial(pettingzoo_env.parallel_env, self.task, **self.config.given)
        with _quietly():
            from pettingzoo import test

            test.parallel_api_test(parallel(), _CYCLES)
            test.parallel_seed_test(parallel, _CYCLES)
            test.api_test(pettingzoo_env.env(self.task, **self.config.given), _CYCLES)

    def gymnasium(self) -> None:
        from gymnasium.utils.env_checker import check_env

        with _quietly():
            env = gymnasium.make(f"gridcomm/{self.config.task.id}", **self.config.given)
            check_env(env.unwrapped, skip_render_check=True)

    def train(self) -> None:
        self._run()

    def sweep(self) -> None:
        with needs("baselines"):
            from gridcomm.baselines.runs.sweeps import sweep

        file = self.folder / "sweep.toml"
        runs = [{"recipes": ["default"], "set": self._settings()}]
        file.write_text(to_toml({"seeds": [0], "episodes": 2, "runs": runs}), "utf-8")
        jobs = None if self.scheduler else 1
        sweep(file, self.folder / "sweep", jobs=jobs, scheduler=self.scheduler)

    def evaluate(self) -> None:
        str(evaluate(self._team(), episodes=4))

    def watch(self) -> None:
        team = self._team()
        scenes = list(scenes_of_play(team, self.config.without_aids(), episodes=1, seed=0))
        for mode, shown in [("ansi", scenes), ("rgb_array", [scenes[0], scenes[-1]])]:
            with contextlib.closing(Renderer(mode)) as renderer:
                for scene in shown:
                    renderer.draw(scene)

    def explain(self) -> None:
        explain(self._team(), episodes=LEAST_EPISODES).save(self.folder / "report")

    def bench(self) -> None:
        from gridcomm.benchmark.entries.from_runs import entry_from_runs

        entry, result = self.folder / "entry", self.folder / "result.json"
        entry_from_runs(entry, [self._run()], own_episodes=4)
        for play in runner.run(entry, result).plays:
            if play.error:
                raise ValueError(play.error)
        write_board(read_standings([result]), self.folder / "board")

    def _settings(self) -> dict[str, Any]:
        from gridcomm.baselines.algorithms.recipe import dotted

        agent = {"kind": self.kind} if self.kind else {}
        changed = {name: self.config.options()[name] for name in self.config.given}
        return {"task": self.task, **_TINY, **agent, **dict(dotted({"options": changed}))}

    def _run(self) -> Path:
        """The run directory, trained on first use."""
        from gridcomm.baselines import train

        if not (run := self.folder / "run").exists():
            train("default", run, settings=self._settings())
        return run

    def _team(self) -> Team:
        return find_team(self._run())


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The other libraries' checkers print, and warn about matters of style."""
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
        yield
