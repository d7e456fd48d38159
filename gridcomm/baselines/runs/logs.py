"""A run's metrics, as lines of JSON and as events for TensorBoard, and its learning curve."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from gridcomm.common import files
from gridcomm.common.arrays import Array

METRICS_FILE, TENSORBOARD_FOLDER = "metrics.jsonl", "tensorboard"
LOGGED_AS = {"success": "success", "return": "return", "steps": "episode_steps"}
"""The name in the log of each measure that a task may be judged by."""

_POOLED_POINTS = 12

Metrics = dict[str, float]


def read_metrics(run: Path) -> list[Metrics]:
    """The logged rows. A last line that a kill cut short is left out."""
    path, rows = run / METRICS_FILE, []
    try:
        lines = files.read_text(path, 1024 * files.MEBIBYTE).split("\n") if path.exists() else []
    except ValueError as error:
        raise ValueError(f"{error}, or delete it to go on without the curve so far") from None
    for number, line in enumerate(lines, 1):
        if row := _parse_row(line):
            rows.append(row)
        elif line.strip() and number < len(lines):
            raise ValueError(
                f"{path} is damaged: line {number} is not a row of metrics. Delete that line, or "
                "the file to go on without the curve so far"
            )
    return rows


@contextmanager
def open_log(run: Path, kept: Sequence[Metrics], steps: int) -> Iterator[Callable[[Metrics], None]]:
    """Yield a function that logs a row. The log restarts from the rows `kept`, up to `steps`.

    Events are written directly, since TensorBoard's threaded writer can hang after Ctrl-C.
    """
    files.write_bytes(run / METRICS_FILE, "".join(json.dumps(row) + "\n" for row in kept).encode())
    (run / TENSORBOARD_FOLDER).mkdir(exist_ok=True)
    seconds, rest = divmod(time.time_ns(), 10**9)  # TensorBoard reads files in the order of names
    events_path = run / TENSORBOARD_FOLDER / f"events.out.tfevents.{seconds:010d}.{rest:09d}"
    with (run / METRICS_FILE).open("a", buffering=1) as lines, events_path.open("xb") as events:

        def write_event(**fields: object) -> None:
            RecordWriter(events).write(Event(wall_time=time.time(), **fields).SerializeToString())
            events.flush()

        def log(row: Metrics) -> None:
            lines.write(json.dumps(row) + "\n")
            values = [Summary.Value(tag=name, simple_value=value) for name, value in row.items()]
            write_event(step=row["steps"], summary=Summary(value=values))

        write_event(file_version="brain.Event:2")
        write_event(step=steps + 1, session_log=SessionLog(status=SessionLog.START))
        yield log


def learning_curve(rows: Sequence[Metrics], metric: str) -> dict[str, list[float]]:
    """The steps and the metric. Success and episode length are pooled into a few points.

    Each row is weighted by its episodes. A batch's failures all time out on the same step, so most
    rows hold only successes, and an unweighted mean would be too high.
    """
    steps, values, episodes = series(rows, "steps", metric)
    if len(steps) and metric != "return":
        window = np.ceil(_POOLED_POINTS * steps / steps[-1])
        pools = [window == index for index in np.unique(window)]
        values = np.array([np.average(values[pool], weights=episodes[pool]) for pool in pools])
        steps = np.array([steps[pool][-1] for pool in pools])
    return {"steps": steps.tolist(), metric: values.round(4).tolist()}


def series(rows: Sequence[Metrics], x: str, metric: str) -> tuple[Array, Array, Array]:
    """For each row that has the metric: `x`, the metric, and the episodes that it is a mean of."""
    rows = [row for row in rows if metric in row]
    episodes = np.diff([row.get("episodes", 0) for row in rows], prepend=0).clip(1)
    return np.array([row[x] for row in rows]), np.array([row[metric] for row in rows]), episodes


def _parse_row(line: str) -> Metrics | None:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        return None
    is_row = isinstance(row, dict) and "steps" in row
    return row if is_row and all(type(value) in (int, float) for value in row.values()) else None
