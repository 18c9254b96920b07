"""Starting a run's supervisor as a process that outlives its caller."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from aiox_delegate.model import transitions
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.store.records import Record
from aiox_delegate.system import processes

Work = Callable[[Record, int], None]
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def detach(record: Record, life_lock: int, work: Work, *, may_fork: bool = True) -> int:
    """Hands the lock to a new process that calls `work`, and gives that process's PID."""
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
                order = pickle.dumps((record, work, *passed))
                argv = [sys.executable, "-P", "-m", __name__]
                subprocess.run(argv, input=order, pass_fds=passed, stdout=subprocess.DEVNULL)
        finally:
            os.close(life_lock)
            os.close(announce)
        if pid := answer.read(32):
            return int(pid)
    raise RepositoryError("the supervisor could not start", f"check the free space and permissions of {record.folder}")


def _become(record: Record, work: Work, life_lock: int, announce: int) -> NoReturn:
    """Forks once more, so that the supervisor is nobody's child and leaves no zombie with a caller."""
    try:
        os.setsid()
        signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)  # Until there is a handler.
        if os.fork():
            os._exit(0)
        _let_go_of_caller(record, keep=(life_lock, announce))
        record.apply(transitions.supervised, os.getpid(), processes.start_time(os.getpid()))
        with suppress(BrokenPipeError):  # The run goes on without its caller.
            os.write(announce, b"%d" % os.getpid())
        os.close(announce)
        processes.become_supervisor()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)
        work(record, life_lock)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


def _let_go_of_caller(record: Record, keep: tuple[int, int]) -> None:
    """A caller waits on its pipes, and others on its locks, for as long as any process holds them."""
    gc.freeze()  # The caller's objects would close descriptors that have been given out again.
    os.chdir("/")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    os.dup2(os.open(record.supervisor_log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), 2)
    sys.stdout, sys.stderr = (open(number, "w", buffering=1, closefd=False) for number in (1, 2))  # noqa: SIM115
    for descriptor in set(map(int, os.listdir("/dev/fd"))) - {0, 1, 2, *keep}:
        os.closerange(descriptor, descriptor + 1)
    os.set_inheritable(keep[0], False)


if __name__ == "__main__":
    _become(*pickle.load(sys.stdin.buffer))
