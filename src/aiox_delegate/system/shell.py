"""A shell that runs commands one after another, so that they share one sandbox and whatever they start in it."""

import os
import re
import selectors
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil
from msgspec import Struct

from aiox_delegate.system import processes
from aiox_delegate.system.processes import Cancelled, Log, Supervision

KEPT_BYTES = 4 << 20  # Of the start of a command's output, and as much of its end.
_CHUNK_BYTES = 1 << 18  # More than a pipe holds.
_TICK_SECONDS = 0.05
_TRICKLE_BYTES, _TRICKLE_PAUSE_SECONDS = 200, 0.005
_WEIGHING_SECONDS = 0.25
_STATUS = re.compile(rb"(?m)^status (\d+)\n")
_STOPPED = 124


class Finished(Struct, frozen=True, kw_only=True):
    exit_code: int
    output: str
    is_whole: bool  # False if the middle of the output was left out.
    was_stopped: bool  # It took too long, or too much memory. The shell is gone with it.


class Shell:
    """`launcher` is what seals it. It takes commands on its input, and tells their exit codes on its error stream."""

    def __init__(self, launcher: Sequence[str], folder: Path, token: str) -> None:
        self._token, self._mark = token, os.urandom(8).hex()
        self._child = subprocess.Popen(
            [*launcher, "/bin/sh", "-s"],
            cwd=folder,
            env={"PATH": os.defpath, **processes.marking(f"{token} {self._mark}", nests=False)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self.is_usable = True
        # Scripts end their children with `kill 0`, which a terminal's shell survives.
        self._send("trap : HUP INT TERM")

    def __enter__(self) -> "Shell":
        return self

    def __exit__(self, *_: object) -> None:
        """Ends everything that the commands have left running."""
        family = self._family()
        assert self._child.stdin
        with suppress(OSError):
            self._child.stdin.close()
        processes.end(lambda: [*family, *processes.marked(self._mark)])
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)  # A process may have emptied its environment.
        self._child.__exit__(None, None, None)  # Closes the pipes, and waits.

    def prepare(self, argv: Sequence[str]) -> None:
        """Runs a program of ours before the next command."""
        self._send(f"{shlex.join(argv)} </dev/null >/dev/null 2>&1")

    def run(
        self,
        command: str,
        *,
        folder: Path,
        environment: Mapping[str, str],
        log: Log,
        timeout: float,
        most_memory: int | None = None,
        output_file: Path | None = None,
    ) -> Finished:
        """A timeout of 0 is none. `output_file` is for a server, whose later output belongs to no other command."""
        settings = [shlex.quote(f"{name}={value}") for name, value in environment.items() if _is_shell_name(name)]
        start = shlex.join([_users_shell(), "-c", command])
        redirection = f">{shlex.quote(str(output_file))}" if output_file else ""
        steps = f"export {' '.join(settings)} && cd {shlex.quote(str(folder))} && exec {start}"
        self._send(f'({steps}) </dev/null {redirection} 2>&1; echo "status $?" >&2')
        output = _BoundedOutput(log)
        try:
            exit_code = self._watch(output, timeout, most_memory)
        finally:
            output.finish()
        self.is_usable &= exit_code is not None
        return Finished(
            exit_code=_STOPPED if exit_code is None else exit_code,
            output=output.text(),
            is_whole=not output.left_out,
            was_stopped=exit_code is None,
        )

    def _send(self, line: str) -> None:
        assert self._child.stdin
        with suppress(BrokenPipeError):  # The sandbox did not start, which its output tells.
            self._child.stdin.write(os.fsencode(line) + b"\n")
            self._child.stdin.flush()

    def _watch(self, output: "_BoundedOutput", timeout: float, most_memory: int | None) -> int | None:
        """The command's exit code, or None if it has to be stopped."""
        assert self._child.stdout and self._child.stderr
        started = weighed = time.monotonic()
        with selectors.DefaultSelector() as selector:
            for pipe in (self._child.stdout, self._child.stderr):
                selector.register(pipe, selectors.EVENT_READ)
            while not (timeout and time.monotonic() - started > timeout):
                if Supervision.cancelled or self._token in Supervision.called_off:
                    raise Cancelled
                if most_memory and time.monotonic() - weighed > _WEIGHING_SECONDS:
                    weighed = time.monotonic()
                    if self._memory() > most_memory:
                        return None
                exit_code = self._take_in(selector, output)
                if exit_code is not None:
                    self._take_in(selector, output, wait=False)
                    return exit_code
        return None

    def _take_in(self, selector: selectors.BaseSelector, output: "_BoundedOutput", *, wait: bool = True) -> int | None:
        """Reads what has come, and gives the exit code if that is among it."""
        exit_code = None
        for key, _ in selector.select(_TICK_SECONDS if wait else 0):
            chunk = os.read(key.fd, _CHUNK_BYTES)
            if key.fileobj is self._child.stdout:
                output.write(chunk)
                # A runner prints a dot for each test. Waking for every one would take time from the tests themselves.
                if wait and len(chunk) < _TRICKLE_BYTES:
                    time.sleep(_TRICKLE_PAUSE_SECONDS)
            elif chunk:
                status = _STATUS.search(chunk)
                exit_code = int(status[1]) if status else None
                output.write(_STATUS.sub(b"", chunk))
            else:  # The shell is gone, so the command has not passed.
                self.is_usable = False
                exit_code = abs(self._child.wait()) or 1
        return exit_code

    def _family(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            if self._child.poll() is None:
                launcher = psutil.Process(self._child.pid)
                return [launcher, *launcher.children(recursive=True)]
        return []

    def _memory(self) -> int:
        total = 0
        for process in self._family():
            with suppress(psutil.Error):
                total += process.memory_info().rss
        return total


class _BoundedOutput:
    """Passes on the start of an output at once, and its end afterwards. No cut halves a word, or a secret."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._start, self._end = bytearray(), bytearray()
        self._is_start_whole = False
        self.left_out = 0

    def write(self, chunk: bytes) -> None:
        if not self._is_start_whole:
            length = len(chunk)
            if len(self._start) >= KEPT_BYTES:
                length = _first_gap(chunk)
                self._is_start_whole = length < len(chunk) or len(self._start) >= 2 * KEPT_BYTES
            self._start += chunk[:length]
            self._pass_on(chunk[:length])
            chunk = chunk[length:]
        self._end += chunk
        if len(self._end) > 2 * KEPT_BYTES:
            self.left_out += len(self._end) - KEPT_BYTES
            del self._end[:-KEPT_BYTES]

    def finish(self) -> None:
        if self.left_out:
            gap = min(_first_gap(self._end), _CHUNK_BYTES)
            self._end[:gap] = f"\n[{self.left_out + gap} bytes are left out here]\n".encode()
        self._pass_on(bytes(self._end))

    def text(self) -> str:
        return (self._start + self._end).decode(errors="replace")

    def _pass_on(self, data: bytes) -> None:
        with suppress(OSError):  # A full disk costs the log, not the run.
            self._log.write(data)


def _first_gap(data: bytes | bytearray) -> int:
    gap = re.search(rb"\s", data)
    return gap.start() if gap else len(data)


def _is_shell_name(name: str) -> bool:
    return name.isascii() and name.isidentifier()


def _users_shell() -> str:
    """People write their commands for bash or zsh, in which `source` and `[[` work."""
    return shutil.which("bash", path=os.defpath) or "/bin/sh"
