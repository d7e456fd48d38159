"""How a command's failure is shown: bad input, a crash, and `--debug`."""

import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from gridcomm.common.extras import MissingExtraError
from gridcomm.common.importing import is_installed

_DEBUG = "gridcomm.debug"


def _note_debug(ctx: click.Context, param: click.Parameter, given: bool) -> None:
    if given:
        ctx.meta[_DEBUG] = True  # nested contexts share `meta`


debug_option = click.option(
    "--debug",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_note_debug,
    help="Show the traceback of an error.",
)


@contextmanager
def reported(ctx: click.Context) -> Iterator[None]:
    """Turn any failure into a short message, after its traceback under `--debug`."""
    try:
        yield
    except (click.ClickException, click.Abort, click.exceptions.Exit, BrokenPipeError):
        raise  # click ends these in its own way
    except Exception as error:  # EOFError too, which click would report as "Aborted!"
        debugging = ctx.meta.get(_DEBUG)
        if debugging:
            traceback.print_exc()
        if _is_bad_input(error):
            raise click.ClickException(str(error)) from error
        cause = "".join(traceback.format_exception_only(error)).strip()
        advice = "" if debugging else "\nRun again with --debug to see the traceback."
        raise click.ClickException(f"unexpected {cause}{advice}") from error


def _is_bad_input(error: Exception) -> bool:
    """Whether gridcomm or the user's code raised it on purpose.

    The type is not enough, since numpy raises a ValueError for a bug such as mismatched shapes.
    """
    if not isinstance(error, ValueError):
        return isinstance(error, OSError | MissingExtraError)
    origin = traceback.extract_tb(error.__traceback__)[-1]
    file = Path(origin.filename)
    in_library = is_installed(file) or file.is_relative_to(sysconfig.get_path("stdlib"))
    in_gridcomm = file.is_relative_to(Path(__file__).parents[1])
    return "raise " in str(origin.line) and (in_gridcomm or not in_library)
