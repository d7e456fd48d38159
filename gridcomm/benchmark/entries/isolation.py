"""A process that runs an entry's code and answers requests. It is not a sandbox.

A request is a pickled method name with its arguments. A reply is plain bytes, so the scoring
process never unpickles what an entry wrote.

On Linux the processes come from multiprocessing's fork server, so that they share the cost of
importing torch. The server is a fresh interpreter, which never learns the seed of the episodes.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
import time
import types
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from threading import Timer
from typing import Any

import numpy as np

from gridcomm.benchmark.snapshot import Snapshot
from gridcomm.common import importing, processes
from gridcomm.common.extras import MissingExtraError
from gridcomm.teams import TeamError
from gridcomm.teams.protocol import ProviderError, blame

KEPT_CHARACTERS = 300

_CONTEXT: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
_POLL_SECONDS = 0.2
_LONGEST_SOCKET_FOLDER = 70  # the fork server's socket has a path of at most 107 bytes
_SUCCEEDED, _FAILED, _PROVIDER_FAILED = b"0", b"1", b"2"


class IsolatedProcess:
    """It runs in the hashed copy of the entry, and serves the object that `program()` makes."""

    def __init__(
        self, name: str, code: Snapshot, program: Callable[[], Any], preload: list[str]
    ) -> None:
        """The fork server imports the modules in `preload`, unless it is running already."""
        self.name, self.code = name, code
        self.printed = ""
        """The end of what the process wrote to stdout and stderr."""
        self._output = tempfile.NamedTemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._pipe, theirs = _CONTEXT.Pipe()
        # Seats take turns, so the thread pools of the idle ones would only waste CPU.
        environment = {"OMP_NUM_THREADS": "1", **os.environ}
        arguments = (name, program, theirs, code.copy, self._output.name, environment)
        self._process = _CONTEXT.Process(target=_serve, args=arguments)
        _CONTEXT.set_forkserver_preload(preload)
        with theirs, _starting_cleanly():
            self._process.start()

    @property
    def closed(self) -> bool:
        return self._output.closed

    def ask(self, method: str, arguments: tuple[Any, ...], seconds: float, doing: str) -> bytes:
        """Call a method of the program. A process that hangs or exits is closed."""
        deadline, timer, reply = time.monotonic() + seconds, Timer(seconds, self._kill), b""
        timer.start()
        try:
            self._pipe.send((method, arguments))
            while not self._pipe.poll(_POLL_SECONDS) and self._process.is_alive():
                self._collect_output()
            if self._pipe.poll():
                reply = self._pipe.recv_bytes()
        except (EOFError, OSError):  # it has ended
            pass
        finally:
            timer.cancel()
        if time.monotonic() > deadline:
            self.close()
            raise TeamError(f"{self.name} was stopped: {doing} took more than {seconds:g} s")
        if not reply:
            self.close()
            raise TeamError(f"{self.name} {_how_it_ended(self._process.exitcode)} while {doing}")
        self._collect_output()
        outcome, body = reply[:1], reply[1:]
        if outcome != _SUCCEEDED:
            error = ProviderError if outcome == _PROVIDER_FAILED else TeamError
            raise error(self.readable(body))
        return body

    def close(self) -> None:
        if not self.closed:
            self._kill()
            self._process.join()
            self._collect_output()
            self._output.close()
            self._pipe.close()

    def readable(self, text: bytes) -> str:
        """One printable line, in which paths lead to the user's folder and not to its copy."""
        line = text.decode(errors="replace").replace(str(self.code.copy), str(self.code.original))
        return " ".join("".join(c if c.isprintable() else " " for c in line).split())

    def _kill(self) -> None:
        """End the process, and every process that it started."""
        if sys.platform != "win32":
            with suppress(OSError):  # it has gone, or has not made its group yet
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()

    def _collect_output(self) -> None:
        """Keep the end and empty the file, so that a flood of prints cannot fill the disk."""
        if size := self._output.seek(0, os.SEEK_END):
            self._output.seek(max(0, size - KEPT_CHARACTERS))
            latest = self.readable(self._output.read(KEPT_CHARACTERS))
            self.printed = f"{self.printed} {latest}".strip()[-KEPT_CHARACTERS:]
            self._output.truncate(0)


@contextmanager
def _starting_cleanly() -> Iterator[None]:
    """Hide the user's folders, and the user's script, which multiprocessing would run again."""
    with importing.hiding_user_folders(), ExitStack() as undo:
        undo.callback(sys.modules.update, __main__=sys.modules["__main__"])
        sys.modules["__main__"] = types.ModuleType("__main__")
        if "OMP_NUM_THREADS" not in os.environ:  # torch reads it when the server imports it
            undo.callback(os.environ.pop, "OMP_NUM_THREADS")
            os.environ["OMP_NUM_THREADS"] = "1"
        if sys.platform == "linux" and len(tempfile.gettempdirb()) > _LONGEST_SOCKET_FOLDER:
            undo.callback(setattr, tempfile, "tempdir", tempfile.tempdir)
            tempfile.tempdir = "/tmp"
        yield


def _serve(
    name: str,
    make_program: Callable[[], Any],
    pipe: Connection,
    folder: os.PathLike[str],
    output: str,
    environment: dict[str, str],
) -> None:
    _end_with_parent(pipe)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND | getattr(os, "O_TEMPORARY", 0)), 2)
    os.dup2(2, 1)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    sys.path.insert(0, os.fspath(folder))
    # Forks of one server would otherwise draw the same numbers from the global generators.
    np.random.seed()  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.default_generator.seed()
    program = make_program()
    while True:
        method, arguments = pipe.recv()
        try:
            with blame(name):
                reply = _SUCCEEDED + (getattr(program, method)(*arguments) or b"")
        except ProviderError as error:
            reply = _PROVIDER_FAILED + str(error).encode(errors="replace")
        except TeamError as error:
            reply = _FAILED + str(error).encode(errors="replace")
        except MissingExtraError as error:
            reply = _FAILED + f"{name}: {error}".encode()
        sys.stdout.flush()
        sys.stderr.flush()
        pipe.send_bytes(reply)


def _end_with_parent(pipe: Connection) -> None:
    """End this process, and any that it starts, when the scoring process dies.

    The watchdog is a process, since a thread cannot run while the entry's code holds the GIL.
    """
    parent: Any = multiprocessing.parent_process()
    if sys.platform == "win32":
        processes.exit_when_closed(parent.sentinel)
        return
    os.setsid()
    if os.fork() == 0:
        pipe.close()
        parent.join()
        os.killpg(0, signal.SIGKILL)


def _how_it_ended(status: int) -> str:
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"exited with status {status}"
