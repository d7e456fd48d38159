"""A recording's file: a zip of arrays, one of which is a JSON header."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from gridcomm.common import files
from gridcomm.common.arrays import Array
from gridcomm.common.trust import Trust, check_trust
from gridcomm.engine import TASKS, Config, configure

RECORDING_FORMAT = 2
"""Format 2 adds the task's module, and the arrays from `occupied` on."""
MAX_RECORDING_BYTES = 4 * 2**30

_WAY_OUT = "restore it from a copy, or record it again"


class Header(files.Document):
    format: int
    task: str
    options: dict[str, Any]
    module: str | None = None
    """The module that registers a user's task."""

    def config(self, trust: Trust) -> Config:
        """The recording's task. Importing its module runs code, so that needs the user's trust."""
        check_trust(trust)
        prefix, _, task = self.task.rpartition(":")
        module = prefix or self.module
        if module and task not in TASKS:
            if not trust:
                raise ValueError(
                    f"its task {task} comes from the module {module!r}, and importing that runs "
                    "it. If you trust it, add --trust (trust=True in Python)"
                )
            task = f"{module}:{task}"
        return configure(task, **self.options)


def pack(config: Config, arrays: dict[str, Any]) -> bytes:
    task = config.task
    module = None if task.module == "__main__" else task.module
    header = Header(format=RECORDING_FORMAT, task=task.id, options=config.options(), module=module)
    content, text = io.BytesIO(), header.model_dump_json().encode()
    # This is np.savez_compressed, at a compression level that is several times as fast.
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in {**arrays, "header": np.frombuffer(text, np.uint8)}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
    return content.getvalue()


def unpack(path: Path) -> tuple[Header, dict[str, Array]]:
    arrays = _read(path)
    try:
        raw = json.loads(arrays["header"].tobytes())
        version = raw["format"]
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"{path} is not a gridcomm recording: it has no header") from None
    files.check_format(path, version, RECORDING_FORMAT)
    return files.validate(Header, raw, path), arrays


def is_recording(path: Path) -> bool:
    try:
        unpack(path)
    except ValueError:
        return False
    return True


def _read(path: Path) -> dict[str, Array]:
    if not path.is_file():
        raise ValueError(f"{path} is not a file")
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty: {_WAY_OUT}")
    with path.open("rb") as file:
        try:
            archive = zipfile.ZipFile(file)
            if sum(member.file_size for member in archive.infolist()) <= MAX_RECORDING_BYTES:
                return {
                    name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                    for name in archive.namelist()
                }
        except Exception as error:  # zipfile, its codecs and numpy each fail in their own ways
            raise ValueError(
                f"{path} is cut off, damaged or not a recording ({error}): {_WAY_OUT}"
            ) from error
    raise ValueError(f"{path} unpacks to more than the limit of {MAX_RECORDING_BYTES >> 30} GiB")
