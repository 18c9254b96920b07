"""Starting a run's supervisor as a process that outlives its caller."""

import gc
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import NoReturn

from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.system import process
from aiox_delegate.system.store import Record

Work = Callable[[Record, int], None]
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def detach(record: Record, life_lock: int, work: Work) -> None:
    """Hands the lock over, and returns once the supervisor's PID is in the record."""
    try:
        if threading.active_count() == 1:  # A fork saves starting Python again, but is safe only without threads.
            sys.stdout.flush()
            sys.stderr.flush()
            if (middle := os.fork()) == 0:
                become(record, life_lock, work)
            failed = os.waitpid(middle, 0)[1]
        else:
            argv = [sys.executable, "-P", "-m", work.__module__, str(record.store.home), record.name, str(life_lock)]
            failed = subprocess.call(argv, pass_fds=[life_lock], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
    finally:
        os.close(life_lock)
    if failed:
        raise RepositoryError(
            "the supervisor could not start", f"check the free space and permissions of {record.folder}"
        )


def become(record: Record, life_lock: int, work: Work) -> NoReturn:
    """Forks once more, so that the supervisor is nobody's child and leaves no zombie with a caller."""
    code = 1
    try:
        os.setsid()
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)  # Until there is a handler.
        go_ahead, told = os.pipe()
        if supervisor := os.fork():
            record.update(pid=supervisor, pid_started=process.start_time(supervisor))
            os.write(told, b"!")
        else:
            os.close(told)
            _let_go_of_caller(record, keep=(life_lock, go_ahead))
            process.become_supervisor()
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
            if os.read(go_ahead, 1):
                work(record, life_lock)
        code = 0
    except BaseException:
        import traceback

        if os.getsid(0) != os.getpid():
            traceback.print_exc()
    finally:
        os._exit(code)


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
