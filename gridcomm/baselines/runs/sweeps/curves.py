"""A sweep's learning curves."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure

from gridcomm.baselines.runs.logs import Metrics
from gridcomm.baselines.runs.sweeps.grid import Labels, grid_of, note_with_caveats, panels_of
from gridcomm.baselines.runs.sweeps.table import Cell, measure_of
from gridcomm.evaluation.export import panels

LOGGED_AS = {"success": "success", "return": "return", "steps": "episode_steps"}

_POOLED_POINTS = 12
_NOTE = (
    "Means over seeds in training, with its aids on, and approximate 95% intervals (Student's t). "
    "Horizontal lines are from the evaluation."
)


def curves(cells: Mapping[str, Cell], label: Labels) -> Figure:
    """One panel for each task: the mean over seeds in training, and its interval."""
    drawn = panels_of(grid_of(cells), label, _curves_of)
    return panels.curves(drawn, note_with_caveats(_NOTE, cells.values()))


def _curves_of(cell: Cell) -> list[panels.Curve]:
    metric = LOGGED_AS[measure_of(cell)]
    return [(run["curve"]["steps"], run["curve"][metric]) for run in cell["runs"]]


def curve_of(rows: list[Metrics], measure: str) -> dict[str, list[float]]:
    """A run's learning curve. Success and length are pooled by their counts of episodes.

    A batch's episodes start together, so they time out together. In between, only successes end,
    and an unweighted mean of the logged rows would overstate success.
    """
    steps, values = (np.array([row[name] for row in rows]) for name in ("steps", measure))
    if rows and measure != "return":
        counts = np.diff([row.get("episodes", 0) for row in rows], prepend=0).clip(1)
        window = np.ceil(_POOLED_POINTS * steps / steps[-1])
        pools = [window == index for index in np.unique(window)]
        values = np.array([np.average(values[pool], weights=counts[pool]) for pool in pools])
        steps = np.array([steps[pool][-1] for pool in pools])
    return {"steps": steps.tolist(), measure: values.round(4).tolist()}
