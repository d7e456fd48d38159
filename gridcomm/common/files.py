"""Reading the files that users type, and writing files that survive a kill."""

import json
import os
import tomllib
from pathlib import Path
from typing import Any, TypeVar

import pydantic

from gridcomm.common import checks

MEBIBYTE = 2**20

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


def validate(model: type[Model], data: Any, source: object) -> Model:
    """Build `model`, or raise a one-line ValueError that names `source` and the key at fault."""
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(str(part) for part in fault["loc"])
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] not in ("value_error", "missing"):
            cause += f", got {fault['input']!r:.60}"
        raise ValueError(": ".join(filter(None, [str(source), key, cause]))) from None


def read_toml(path: Path, limit: int = MEBIBYTE) -> dict[str, Any]:
    text = read_text(path, limit)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid TOML: {error}") from None


def read_json(path: Path, limit: int = 64 * MEBIBYTE) -> Any:
    text = read_text(path, limit)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON: {error}") from None


def read_text(path: Path, limit: int) -> str:
    if not path.is_file():
        raise ValueError(f"{path} is not a file")
    if path.stat().st_size > limit:
        raise ValueError(f"{path} is larger than the limit of {limit / MEBIBYTE:g} MiB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as UTF-8") from None


def check_format(source: object, found: Any, newest: int) -> None:
    """Refuse a stored file whose format version this release does not read."""
    if type(found) is not int or found < 1:
        raise ValueError(f"{source} has no valid format version, so gridcomm did not write it")
    if found > newest:
        raise ValueError(
            f"{source} has format version {found}, newer than this gridcomm reads ({newest}): "
            "upgrade gridcomm"
        )


def write_bytes(path: Path, content: bytes) -> None:
    """Replace `path` in one step: a reader finds the old content or the new, never a part."""
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def write_json(path: Path, data: Any, indent: int | None = 1) -> None:
    write_bytes(path, (json.dumps(data, indent=indent, allow_nan=False) + "\n").encode())
