"""Starting a run's supervisor as a process that outlives its caller."""

import gc
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from aiox_delegate.model import transitions
from aiox_delegate.model.errors import AioxError, RepositoryError
from aiox_delegate.process import supervise_process
from aiox_delegate.store.records import Record, Store

_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def detach(record: Record, life_lock: int, work: str, *, may_fork: bool = True) -> int:
    """Hands the lock to a new process that calls `work`, a `module:function` that only it has to import.

    Gives that process's PID.
    """
    announced, announce = os.pipe()
    with open(announced, "rb", buffering=0) as answer:
        try:
            # A fork saves starting Python again, but is safe only without threads.
            if may_fork and threading.active_count() == 1:
                sys.stdout.flush()
                sys.stderr.flush()
                if (middle := os.fork()) == 0:
                    _become(record, work, life_lock, announce)
                os.waitpid(middle, 0)
            else:
                passed = (life_lock, announce)
                argv = [
                    sys.executable,
                    "-P",
                    "-m",
                    __name__,
                    *map(str, (record.store.home, record.name, work, *passed)),
                ]
                subprocess.call(argv, pass_fds=passed, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        finally:
            os.close(life_lock)
            os.close(announce)
        if pid := answer.read(32):
            return int(pid)
    raise RepositoryError("the supervisor could not start", f"check the free space and permissions of {record.folder}")


def _become(record: Record, work: str, life_lock: int, announce: int) -> NoReturn:
    """Forks once more, so that the supervisor is nobody's child and leaves no zombie with a caller."""
    try:
        os.setsid()
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)  # Until there is a handler.
        if os.fork():
            os._exit(0)
        _let_go_of_caller(record, keep=(life_lock, announce))
        record.apply(transitions.supervised, os.getpid(), supervise_process.start_time(os.getpid()))
        with suppress(BrokenPipeError):  # The run goes on without its caller.
            os.write(announce, b"%d" % os.getpid())
        os.close(announce)
        supervise_process.become_supervisor()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        module, _, function = work.partition(":")
        getattr(import_module(module), function)(record, life_lock)
    except BaseException:
        import traceback

        traceback.print_exc()
    finally:
        os._exit(0)


def log_if_unexpected(error: Exception) -> None:
    """A bug's traceback goes to the supervisor's log. The supervisor lives on, so that `on_done` hears of the end."""
    if not isinstance(error, AioxError | OSError):
        sys.excepthook(type(error), error, error.__traceback__)


def _let_go_of_caller(record: Record, keep: tuple[int, int]) -> None:
    """A caller waits on its pipes, and others on its locks, for as long as any process holds them."""
    gc.freeze()  # The caller's objects would close descriptors that have been given out again.
    gc.enable()
    os.chdir("/")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    os.dup2(os.open(record.folder / "supervisor.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), 2)
    sys.stdout, sys.stderr = (open(number, "w", buffering=1, closefd=False) for number in (1, 2))  # noqa: SIM115
    for descriptor in set(map(int, os.listdir("/dev/fd"))) - {0, 1, 2, *keep}:
        os.closerange(descriptor, descriptor + 1)
    os.set_inheritable(keep[0], False)


if __name__ == "__main__":
    _become(Store(Path(sys.argv[1])).record(sys.argv[2]), sys.argv[3], int(sys.argv[4]), int(sys.argv[5]))
