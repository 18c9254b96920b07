"""Running a function in a forked process, so that the scheduler can go on meanwhile."""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Generic, TypeVar

from aiox_delegate.model.errors import AioxError, RepositoryError
from aiox_delegate.process import supervise_process

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")


class SideProcess(Generic[T]):
    """A supervisor ends all its descendants after each check. The scheduler's are its tasks, so it runs none itself."""

    def __init__(self, work: Callable[[], T], life_lock: int) -> None:
        import multiprocessing  # Start-up: the first tasks of a batch do not wait for this.

        self._answer, sender = multiprocessing.Pipe(duplex=False)
        self._pid = os.fork()
        if self._pid == 0:
            try:
                os.close(life_lock)  # The batch must not seem alive once its scheduler is dead.
                self._answer.close()
                _answer_with(work, sender)
            finally:
                os._exit(0)
        sender.close()

    def has_ended(self) -> bool:
        return self._answer.poll()

    def result(self) -> T:
        try:
            with self._answer:
                value: T
                value, problem = self._answer.recv()
        except EOFError as error:
            problem = "the process that was checking a merge died"
            raise RepositoryError(problem, "run the same `batch` command again") from error
        if problem:
            raise RepositoryError(*problem)
        return value

    def stop(self, seconds: float) -> None:
        if not self.has_ended():
            with suppress(ProcessLookupError):
                os.kill(self._pid, signal.SIGTERM)
            self._answer.poll(seconds)
        self._answer.close()


def _answer_with(work: Callable[[], object], sender: "Connection") -> None:
    supervise_process.become_supervisor()
    try:
        sender.send((work(), None))
    except AioxError as error:
        sender.send((None, (error.message, error.hint)))
    except Exception as error:
        sender.send((None, (f"the check of a merge failed: {error!r}", "run the same `batch` command again")))
