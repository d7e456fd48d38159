"""Reading the files that users type, and writing files that survive a kill."""

import errno
import io
import json
import lzma
import os
import re
import secrets
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from gridcomm.common import checks

MEBIBYTE = 2**20

_PREFIX, _PARTIAL = ".gridcomm-", ".partial"
_LOCK_FILE = ".lock"

Model = TypeVar("Model", bound=pydantic.BaseModel)


class Document(pydantic.BaseModel):
    """A table in a user's file: unknown keys and wrong types are refused."""

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, strict=True, allow_inf_nan=False
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _name_the_nearest_key(cls, data: Any) -> Any:
        if isinstance(data, dict):
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            checks.all_known("key", data, keys)
        return data

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _read_as_annotated(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        """Accept 1e3 for an int, and a list for a tuple, since TOML and JSON have no tuples."""
        annotation: Any = cls.model_fields[str(info.field_name)].annotation
        value = checks.ints_as_annotated(annotation, value)
        if isinstance(value, list) and "tuple" in str(annotation).lower():
            return pydantic.TypeAdapter(annotation).validate_json(json.dumps(value), strict=True)
        return value


def validate(model: type[Model], data: Any, source: object, within: str = "") -> Model:
    """Build `model`, or raise a one-line ValueError that names `source` and the key at fault."""
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(str(part) for part in (within, *fault["loc"]) if part != "")
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] not in ("value_error", "missing"):
            cause += f", got {fault['input']!r:.60}"
        raise ValueError(": ".join(filter(None, [str(source), key, cause]))) from None


def read_toml(path: Path, limit: int = MEBIBYTE) -> dict[str, Any]:
    text = read_text(path, limit)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        message = f"{path} is not valid TOML: {error}"
    if at := re.search(r"at line (\d+)", message.rpartition("(")[2]):
        line = text.split("\n")[int(at[1]) - 1]
        message += f": {line.strip(' ')!r:.80}"  # repr shows a no-break space
    if "Invalid value" in message:
        message += '. TOML spells its values as true, 0.1 and "text"'
    raise ValueError(message)


def read_json(path: Path, limit: int = 64 * MEBIBYTE) -> Any:
    text = read_text(path, limit)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None


def read_versioned(path: Path, newest: int) -> Any:
    """A JSON object whose `format` is one that this version reads."""
    stored = read_json(path)
    check_format(path, isinstance(stored, dict) and stored.get("format"), newest)
    return stored


def read_text(path: Path, limit: int) -> str:
    """UTF-8 text, with any byte-order mark removed and any line ending read as a newline."""
    if not path.is_file():
        raise ValueError(f"{path} is not a file")
    too_large = f"{path} is larger than the limit of {limit / MEBIBYTE:g} MiB"
    if path.stat().st_size > limit:
        raise ValueError(too_large)
    try:
        content = read_start(path, limit + 1) if is_compressed(path) else path.read_bytes()
        if len(content) > limit:
            raise ValueError(f"{too_large}, once it is unpacked")
        return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except (lzma.LZMAError, EOFError) as error:
        raise ValueError(f"{path} is not a whole compressed file: {error}") from None


def read_start(path: Path, size: int) -> bytes:
    with lzma.open(path) if is_compressed(path) else path.open("rb") as file:
        return file.read(size)


def is_compressed(path: Path) -> bool:
    return path.name.endswith(".json.xz")


def check_format(source: object, found: Any, newest: int) -> None:
    """Refuse a stored file whose format version this release does not read."""
    found = checks.int_if_whole(found)
    if isinstance(found, str):
        raise ValueError(f"{source} has no valid format version: {found!r:.60} is not a number")
    if type(found) is not int or found < 1:
        raise ValueError(f"{source} has no valid format version, so gridcomm did not write it")
    if found > newest:
        raise ValueError(
            f"{source} has format version {found}, newer than this gridcomm reads ({newest}): "
            "upgrade gridcomm"
        )


def check_writable(directory: Path) -> None:
    """Refuse a folder in which no file can be made. It need not exist, and is not created."""
    wanted = Path(os.path.normpath(directory.absolute()))
    nearest = next(folder for folder in (wanted, *wanted.parents) if os.path.lexists(folder))
    try:
        if not nearest.is_dir():
            raise ValueError(f"cannot write in {directory}: {nearest} is not a folder")
        # The trial is in a temporary folder, since another process may be making the real one.
        with tempfile.TemporaryDirectory(_PARTIAL, _PREFIX, nearest) as private:
            trial = private / wanted.relative_to(nearest)
            trial.mkdir(parents=True, exist_ok=True)
            (trial / "trial").write_bytes(b"\0")
    except OSError as error:
        raise ValueError(f"cannot write in {directory}: {error.strerror}") from None


def check_new_folder(folder: Path) -> None:
    if not is_unused(folder):
        raise ValueError(f"{folder} exists and is not an empty folder: choose another name")
    check_writable(folder)


def is_unused(folder: Path) -> bool:
    """Whether it is missing, or holds only what a killed gridcomm command leaves behind."""
    if not os.path.lexists(folder):
        return True
    return folder.is_dir() and all(map(is_leftover, folder.iterdir()))


def is_leftover(path: Path) -> bool:
    if path.name == _LOCK_FILE:
        return not path.stat().st_size
    # The second name is what version 0.1.0 left if it was killed as a run began.
    return path.match(f"{_PREFIX}*{_PARTIAL}") or path.name == ".config.json.partial"


@contextmanager
def locked(folder: Path, activity: str) -> Iterator[None]:
    """Make the folder, and keep other processes from working in it."""
    import filelock  # it comes with the `baselines` extra

    check_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / _LOCK_FILE).acquire(blocking=False)
    except filelock.Timeout:
        raise ValueError(f"another process is {activity} in {folder}") from None
    with lock:
        yield


def write_bytes(path: Path, content: bytes) -> None:
    """Replace `path` in one step: a reader finds the old content or the new, never a part."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _staged(path, content) as staged:
        staged.replace(path)


def write_all(contents: Mapping[Path, bytes]) -> None:
    """Write every file, making its folder. On any failure, all is left as it was."""
    set_aside = []
    with ExitStack() as undo:
        for path in contents:
            for folder in reversed(path.parents):
                if not folder.is_dir():
                    folder.mkdir(exist_ok=True)
                    undo.callback(_remove_if_empty, folder)
        staged = {path: undo.enter_context(_staged(path, contents[path])) for path in contents}
        for path in filter(os.path.lexists, contents):
            set_aside.append(path.replace(_temporary(path)))
            undo.callback(set_aside[-1].replace, path)
        for path in contents:
            undo.callback(path.unlink, missing_ok=True)
            staged[path].replace(path)
        undo.pop_all()
    for old in set_aside:
        old.unlink()


def as_json(data: Any) -> Any:
    """The data as a JSON file would give it back, with tuples as lists."""
    return json.loads(json.dumps(data))


def write_json(path: Path, data: Any, indent: int | None = 1) -> None:
    write_bytes(path, (json.dumps(data, indent=indent, allow_nan=False) + "\n").encode())


@contextmanager
def _staged(path: Path, content: bytes) -> Iterator[Path]:
    """A temporary file beside `path` that holds `content`. An error names `path`."""
    staged = _temporary(path)
    try:
        if path.is_dir():
            raise OSError(errno.EISDIR, os.strerror(errno.EISDIR))
        with staged.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield staged
    except BaseException as error:
        with suppress(OSError):
            staged.unlink()
        if isinstance(error, OSError) and error.filename in (None, str(staged)):
            raise OSError(error.errno, error.strerror or str(error), str(path)) from None
        raise


def _temporary(path: Path) -> Path:
    return path.with_name(f"{_PREFIX}{secrets.token_hex(8)}{_PARTIAL}")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
