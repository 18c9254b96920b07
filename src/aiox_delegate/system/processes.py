"""Running one command under supervision, and ending everything that it started."""

import ctypes
import fcntl
import os
import selectors
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import IO, Literal, Protocol

import psutil
from msgspec import Struct

from aiox_delegate.model.errors import AioxError, InputError
from aiox_delegate.system.files import try_lock, until

TOKENS = "AIOX_RUN_TOKENS"  # One word for each run that a process is inside of.
_CHECK_TOKENS = "AIOX_CHECK_TOKENS"
GRACE_SECONDS = 5.0
_TERM_SECONDS = 2.0
_TICK_SECONDS = 0.05
_INTERRUPT_SECONDS = 3.0

Stop = Literal["timeout", "idle", "cancelled", "lingered", "hopeless", "capped"]

TAIL_BYTES = 256 * 1024
_TRICKLE_BYTES, _TRICKLE_PAUSE_SECONDS = 200, 0.005

News = Literal["finished", "hopeless", "capped"]


class Ending(Struct, frozen=True):
    exit_code: int
    stop: Stop | None
    stdout: str  # Only its end, if it was long.
    stderr: str


class Cancelled(BaseException):
    """The supervisor was told to stop."""


class Supervision:
    """What a signal told this process, and whether it adopts its descendants' orphans."""

    cancelled = False
    adopts = False
    life_lock: int | None = None  # Touched while a command runs, so that a lost run shows when it was last alive.
    on_the_side: set[psutil.Process] = set()  # Children that outlive each command, with their own descendants.
    called_off: set[str] = set()  # The tokens of runs whose commands nobody waits for any longer.


def become_supervisor() -> None:
    def cancel(*_: object) -> None:
        Supervision.cancelled = True

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, cancel)
    hear_exit_codes()
    _adopt(True)


def hear_exit_codes() -> None:
    """While SIGCHLD is ignored, which a caller passes on, every command seems to exit with 0."""
    if signal.getsignal(signal.SIGCHLD) != signal.SIG_IGN:
        return
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    except ValueError as error:  # Only the main thread can change it.
        problem = "this program ignores SIGCHLD, so a command that fails would seem to pass"
        raise InputError(problem, "set SIGCHLD to SIG_DFL, or call from the main thread") from error


def _adopt(orphans: bool) -> None:
    if sys.platform == "linux":
        set_child_subreaper = 36
        Supervision.adopts = ctypes.CDLL(None).prctl(set_child_subreaper, int(orphans), 0, 0, 0) == 0 and orphans


@contextmanager
def not_adopting() -> Iterator[None]:
    """A process that is orphaned meanwhile leaves this one's family."""
    adopted = Supervision.adopts
    _adopt(False)
    try:
        yield
    finally:
        _adopt(adopted)


@contextmanager
def calling_off(token: str) -> Iterator[None]:
    was_called_off = token in Supervision.called_off
    Supervision.called_off.add(token)
    try:
        yield
    finally:
        if not was_called_off:
            Supervision.called_off.discard(token)


@contextmanager
def if_cut_short(argv: Sequence[str]) -> Iterator[None]:
    """Has `argv` run if the block does not reach its end, even because this process is killed."""
    listen, speak = os.pipe()
    try:
        with open(listen, "rb") as pipe, not_adopting():  # A supervisor ends its own family after each command.
            subprocess.run(
                ["/bin/sh", "-c", 'exec 3<&0; { read -r _ <&3 || exec "$@"; } &', "sh", *argv],
                cwd="/",
                stdin=pipe,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                check=True,
            )
        yield
        with suppress(BrokenPipeError):
            os.write(speak, b"\n")
    finally:
        os.close(speak)


def log_if_unexpected(error: Exception) -> None:
    """A bug's traceback goes to the supervisor's log. The supervisor lives on, so that `on_done` hears of the end."""
    if not isinstance(error, AioxError | OSError):
        sys.excepthook(type(error), error, error.__traceback__)


def depth() -> int:
    return len(os.environ.get(TOKENS, "").split())


def marking(token: str, nests: bool = True) -> dict[str, str]:
    """A check's processes are marked too, but a check is no level of delegation."""
    name = TOKENS if nests else _CHECK_TOKENS
    return {name: f"{os.environ.get(name, '')} {token}".strip()}


class Listener(Protocol):
    """Hears a command's two streams, and is asked several times a second whether the command should go on."""

    def on_stdout(self, chunk: bytes) -> None: ...

    def on_stderr(self, chunk: bytes) -> None: ...

    def news(self) -> News | None: ...


class Log(Protocol):
    def write(self, chunk: bytes, /) -> object: ...


def run(
    argv: Sequence[str],
    *,
    cwd: Path,
    environment: Mapping[str, str],
    token: str,
    log: Log,
    timeout: float,
    idle_timeout: float = 0,
    nests: bool = True,
    stdin: IO[bytes] | None = None,
    listener: Listener | None = None,
    interrupt_first: bool = False,
) -> Ending:
    """A timeout of 0 is none. Without a listener, both outputs share one stream. Memory stays constant.

    With `interrupt_first`, a command that has to be stopped gets SIGINT and a moment for its last words.
    """
    hear_exit_codes()
    try:
        child = subprocess.Popen(
            argv,
            cwd=cwd,
            env={**environment, "PWD": str(cwd), **marking(token, nests)},
            stdin=stdin or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if listener else subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        complaint = f"cannot start {argv[0]}: {error}"
        log.write(os.fsencode(f"{complaint}\n"))
        return Ending(127, None, complaint, complaint)
    with child, Streams(child, log, listener) as streams:
        try:
            cause = _watch(child, streams, token, timeout, idle_timeout)
            if interrupt_first and cause not in (None, "lingered"):
                _interrupt(child, streams)
        finally:
            _end_family(child, token)
        while streams.pump(0):
            pass
        return Ending(child.returncode, cause, *streams.tails())


class Streams:
    def __init__(self, child: "subprocess.Popen[bytes]", log: Log, listener: Listener | None) -> None:
        self.log, self.listener = log, listener
        self.heard_at = time.monotonic()
        self.stdout, self.stderr = bytearray(), bytearray()
        self.selector = selectors.DefaultSelector()
        for pipe, tail in ((child.stdout, self.stdout), (child.stderr, self.stderr)):
            if pipe:
                self.selector.register(pipe, selectors.EVENT_READ, tail)

    def __enter__(self) -> "Streams":
        return self

    def __exit__(self, *_: object) -> None:
        self.selector.close()

    def pump(self, seconds: float) -> bool:
        """Takes in what either stream has to give within this time, and says whether there was any."""
        ready = self.selector.select(seconds) if self.selector.get_map() else []
        for key, _ in ready:
            chunk = os.read(key.fd, TAIL_BYTES)
            if not chunk:
                self.selector.unregister(key.fileobj)
            self._keep(chunk, key.data)
            # A runner prints a dot for each test. Waking for every one would take time from the tests themselves.
            if seconds and not self.listener and 0 < len(chunk) < _TRICKLE_BYTES:
                time.sleep(_TRICKLE_PAUSE_SECONDS)
        return bool(ready)

    def _keep(self, chunk: bytes, tail: bytearray) -> None:
        self.heard_at = time.monotonic()
        with suppress(OSError):  # A full disk costs the log, not the run.
            self.log.write(chunk)
        tail.extend(chunk)
        del tail[:-TAIL_BYTES]
        if self.listener:
            hear = self.listener.on_stdout if tail is self.stdout else self.listener.on_stderr
            hear(chunk)

    def tails(self) -> list[str]:
        return [tail.decode(errors="replace") for tail in (self.stdout, self.stderr)]


def _watch(
    child: "subprocess.Popen[bytes]", streams: Streams, token: str, timeout: float, idle_timeout: float
) -> Stop | None:
    started = time.monotonic()
    finished_at = None
    while child.poll() is None:
        now = time.monotonic()
        _show_life()
        news = streams.listener.news() if streams.listener else None
        finished_at = (finished_at or now) if news == "finished" else None
        if Supervision.cancelled or token in Supervision.called_off:
            return "cancelled"
        if news == "hopeless" or news == "capped":
            return news
        if finished_at is not None:
            if now - finished_at > GRACE_SECONDS:
                return "lingered"
        elif timeout and now - started > timeout:
            return "timeout"
        elif idle_timeout and now - streams.heard_at > idle_timeout:
            return "idle"
        _tick(child, streams)
    return None


def _show_life() -> None:
    lock = Supervision.life_lock
    with suppress(OSError):
        if lock is not None and time.time() - os.fstat(lock).st_mtime >= 1:
            os.utime(lock)


def _tick(child: "subprocess.Popen[bytes]", streams: Streams) -> None:
    if streams.selector.get_map():
        streams.pump(_TICK_SECONDS)
    else:
        until(lambda: child.poll() is not None, _TICK_SECONDS)


def _interrupt(child: "subprocess.Popen[bytes]", streams: Streams) -> None:
    with suppress(psutil.Error, IndexError):
        command = psutil.Process(child.pid)
        while command.name() == "bwrap":  # bubblewrap would die of the signal, and take the command with it.
            command = command.children()[0]
        command.send_signal(signal.SIGINT)
    patience = time.monotonic() + _INTERRUPT_SECONDS
    while child.poll() is None and time.monotonic() < patience:
        _tick(child, streams)


def _end_family(child: "subprocess.Popen[bytes]", token: str) -> None:
    if child.poll() is not None and Supervision.adopts and not reap_orphans():
        return

    def family() -> list[psutil.Process]:
        with suppress(psutil.Error):
            if Supervision.adopts:
                children = set(psutil.Process().children()) - Supervision.on_the_side
                return [each for top in children for each in (top, *_descendants(top))]
        return _descendants_and_marked(child, token)

    end(family)
    child.wait()
    if Supervision.adopts:
        reap_orphans()


def _descendants(process: psutil.Process) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return process.children(recursive=True)
    return []


def _descendants_and_marked(child: "subprocess.Popen[bytes]", mark: str) -> list[psutil.Process]:
    with suppress(psutil.Error):
        if child.poll() is None:
            leader = psutil.Process(child.pid)
            return [leader, *leader.children(recursive=True), *marked(mark)]
    return marked(mark)


def reap_orphans() -> bool:
    """Whether a descendant still lives."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def marked(token: str) -> list[psutil.Process]:
    """The processes of a run whose supervisor cannot vouch for them."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            variables = process.environ()
            tokens = f"{variables.get(TOKENS)} {variables.get(_CHECK_TOKENS)}".split()
            if token in tokens and process.pid != os.getpid():
                found.append(process)
    return found


def end(find: Callable[[], list[psutil.Process]]) -> None:
    """Asks, then insists, until `find` gives nothing alive. psutil never signals a PID that has changed hands."""
    known: set[psutil.Process] = set()

    def lives(process: psutil.Process) -> bool:
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False

    def signal_all(number: int) -> bool:
        known.update(find())
        living = list(filter(lives, known))
        for process in living:
            with suppress(psutil.Error):
                process.send_signal(number)
        return not living

    signal_all(signal.SIGTERM)
    until(lambda: not any(map(lives, known)), _TERM_SECONDS)
    until(lambda: signal_all(signal.SIGKILL), 10)


def start_time(pid: int) -> float:
    """Changes when a PID changes hands."""
    if sys.platform == "linux":
        return float(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[19])
    # psutil shifts its answer when the clock is set, and the kernel's own stays.
    asked = ["/bin/ps", "-o", "lstart=", "-p", str(pid)]
    said = subprocess.run(asked, capture_output=True, text=True, env={"TZ": "UTC", "LC_ALL": "C"}).stdout.strip()
    if not said:
        raise ProcessLookupError(pid)
    return datetime.strptime(f"{said} +0000", "%a %b %d %H:%M:%S %Y %z").timestamp()


def is_alive(pid: int | None, started: float | None) -> bool:
    """Whether that very process still runs, and not a later owner of its number."""
    try:
        return pid is not None and start_time(pid) == started and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except (OSError, psutil.Error):
        return False


def stop(pid: int | None, started: float | None, *, by_force: bool = False) -> None:
    if pid and is_alive(pid, started):
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL if by_force else signal.SIGTERM)
            os.kill(pid, signal.SIGCONT)  # A suspended process would not hear it.


@contextmanager
def on_interrupt(action: Callable[[], None]) -> Iterator[None]:
    numbers = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, lambda *_: action()) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


@contextmanager
def patient_lock(path: Path, *, shared: bool = False) -> Iterator[None]:
    """Waits for as long as it takes, unless the run is cancelled meanwhile."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        until(lambda: Supervision.cancelled or try_lock(descriptor, kind), None)
        if Supervision.cancelled:
            raise Cancelled
        yield
    finally:
        os.close(descriptor)
