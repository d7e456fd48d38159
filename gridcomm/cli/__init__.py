"""The `gridcomm` command: thin commands over the library, one module each."""

import importlib
import sys
from pathlib import Path
from typing import Any

import click

from gridcomm.common.extras import MissingExtraError

_MODULES = {
    "list": "listing",
    "train": "train",
    "evaluate": "evaluate",
    "watch": "watch",
    "explain": "explain",
    "sweep": "sweep",
    "bench": "bench",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        return importlib.import_module(f"{__name__}.{_MODULES[cmd_name]}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly on this one
        except (ValueError, OSError, MissingExtraError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="gridcomm")
def main() -> None:
    """Find out whether your agents really communicate."""
    sys.path.append(str(Path.cwd()))  # so that module:factory finds a user's own file
