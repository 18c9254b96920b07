"""Checking the baseline while the executor works, so that the review does not have to wait for it."""

import gc
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from aiox_delegate.attempt.detach import log_if_unexpected
from aiox_delegate.model.errors import AioxError
from aiox_delegate.model.job import Job
from aiox_delegate.model.run import Run
from aiox_delegate.process import supervise_process
from aiox_delegate.store.records import Record

_COPIES = 2  # One for the change, and one for the evidence that is gathered beside it.


@contextmanager
def checking(record: Record, run: Run, job: Job) -> Iterator[None]:
    """A process of its own does the work, and is ended with the block."""
    has_work = job.checks and record.has("baseline") and not job.options.temporal  # A worker checks its own baseline.
    if not has_work or threading.active_count() > 1:  # A fork is unsafe with threads.
        yield
        return
    told_to_stop, stop = os.pipe()
    ended, alive = os.pipe()
    # The supervisor ends all of its descendants with the executor, so this process must not be one of them.
    with supervise_process.not_adopting():
        middle = os.fork()
        if middle == 0:
            _become_helper(record, run, job, told_to_stop, alive)
        os.waitpid(middle, 0)
    os.close(told_to_stop)
    os.close(alive)
    try:
        yield
    finally:
        os.close(stop)
        os.read(ended, 1)
        os.close(ended)


def _become_helper(record: Record, run: Run, job: Job, told_to_stop: int, alive: int) -> NoReturn:
    try:
        if os.fork():
            os._exit(0)
        os.setsid()
        gc.freeze()  # The supervisor's objects would close descriptors that have been given out again.
        for descriptor in set(map(int, os.listdir("/dev/fd"))) - {0, 1, 2, told_to_stop, alive}:
            os.closerange(descriptor, descriptor + 1)
        mark = os.urandom(8).hex()
        os.environ.update(supervise_process.marking(mark, nests=False))
        threading.Thread(target=_stop_when_told, args=(told_to_stop, mark), daemon=True).start()
        with suppress(AioxError, OSError, supervise_process.Cancelled):  # The review meets these itself, and tells.
            _check(record, run, job)
    except Exception as error:
        log_if_unexpected(error)
    finally:
        os._exit(0)


def _stop_when_told(told_to_stop: int, mark: str) -> None:
    """The pipe also closes if the supervisor is killed."""
    os.read(told_to_stop, 1)
    supervise_process.Supervision.cancelled = True
    supervise_process.end(lambda: supervise_process.marked(mark))
    os.killpg(0, signal.SIGKILL)


def _check(record: Record, run: Run, job: Job) -> None:
    # Start-up: only this process loads the sandbox before the executor has ended.
    from aiox_delegate.evidence import gather

    gather.check_early(record, run, job, _COPIES)
