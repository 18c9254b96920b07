"""Running a function in a forked process, so that a supervisor or a scheduler can go on meanwhile."""

import multiprocessing
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Generic, TypeVar

import psutil

from aiox_delegate.model.errors import AioxError, RepositoryError, described
from aiox_delegate.system import processes
from aiox_delegate.system.processes import Cancelled, Supervision

T = TypeVar("T")
_FORK = multiprocessing.get_context("fork")


class SideProcess(Generic[T]):
    """It supervises its own commands, and is cancelled if its parent dies. The parent must have no threads."""

    def __init__(self, work: Callable[[], T], life_lock: int) -> None:
        self._answer, sender = _FORK.Pipe(duplex=False)
        process = _FORK.Process(target=_answer_with, args=(work, sender, life_lock))
        process.start()
        sender.close()
        self._started = process  # Its end of a pipe tells the child that this process lives.
        self._process = psutil.Process(process.pid)
        Supervision.on_the_side.add(self._process)

    def has_ended(self) -> bool:
        return self._answer.poll()

    def result(self) -> T:
        try:
            outcome: T | AioxError = self._answer.recv()
        except EOFError as error:
            raise RepositoryError("a helper process died", "run the same command again") from error
        finally:
            self.stop()
        if isinstance(outcome, AioxError):
            raise outcome
        return outcome

    def stop(self, seconds: float = 0) -> None:
        """It gets this long to end by itself, once it has been asked to."""
        with suppress(psutil.Error):
            if seconds:
                self._process.terminate()
                self._answer.poll(seconds)
            family = [self._process, *self._process.children(recursive=True)]
            processes.end(lambda: family)
        Supervision.on_the_side.discard(self._process)
        self._answer.close()


def _answer_with(work: Callable[[], object], sender: Connection, life_lock: int) -> None:
    os.close(life_lock)  # The run must not seem alive once its supervisor is dead.
    Supervision.life_lock = None
    Supervision.on_the_side.clear()
    processes.become_supervisor()
    threading.Thread(target=_cancel_when_orphaned, daemon=True).start()
    with suppress(Cancelled, BrokenPipeError):
        try:
            sender.send(work())
        except AioxError as error:
            sender.send(error)
        except Exception as error:
            processes.log_if_unexpected(error)
            sender.send(RepositoryError(described(error), "run the same command again"))


def _cancel_when_orphaned() -> None:
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    Supervision.cancelled = True
