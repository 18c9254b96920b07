"""Following runs from outside: finding one, waiting for it, and telling it to stop."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.run import Run
from aiox_delegate.store import records
from aiox_delegate.store.records import Record
from aiox_delegate.system import callers_sandbox, processes
from aiox_delegate.system.files import is_locked, until


def find(run: Run | Path | str) -> Record:
    """The handle that the other functions take, for a run, a run directory, its name, a slug or `last`."""
    if isinstance(run, Run):
        return records.Store.near(run.checkout).record(run.name).or_winner()
    return records.find(str(run), Path.cwd())


def wait(record: Record, seconds: float | None = None, watch: Callable[[Record], None] | None = None) -> Run:
    """Follows further attempts to the last. If the time runs out, the run that it gives is still running."""
    deadline = _deadline(seconds)
    redirection = redirection_lock(record)

    def has_ended() -> bool:
        if watch:
            watch(record)
        return not (record.is_live() or is_locked(redirection))

    while True:
        record = record.latest()
        in_time = until(has_ended, _left(deadline))
        run = record.load()
        if run.next is None and (run.status != "running" or not in_time):
            return run


def wait_all(records: Sequence[Record], seconds: float | None = None) -> list[Run]:
    deadline = _deadline(seconds)
    for record in records:
        wait(record, _left(deadline))
    return [wait(record, 0) for record in records]


def wait_any(records: Sequence[Record], seconds: float | None = None) -> Run:
    """The run that ends first. If the time runs out, the first of them, which is still running."""
    if not records:
        raise InputError("no run to wait for was given", "name at least one run")
    redirections = [redirection_lock(record) for record in records]
    ended: list[Run] = []

    def one_has_ended() -> bool:
        for record, redirection in zip(records, redirections, strict=True):
            last = record.latest()
            if not (last.is_live() or is_locked(redirection) or last.stored().next):
                ended.append(last.load())
        return bool(ended)

    until(one_has_ended, seconds)
    return min(ended, key=lambda run: run.ended_ns or 0) if ended else wait(records[0], 0)


def redirection_lock(record: Record) -> Path:
    """Held while `iterate --now` has stopped one attempt and not yet started the next."""
    return record.attempts()[0].folder / "redirection.lock"


def _deadline(seconds: float | None) -> float | None:
    return None if seconds is None else time.monotonic() + seconds


def _left(deadline: float | None) -> float | None:
    return None if deadline is None else deadline - time.monotonic()


def interrupt(record: Record) -> None:
    """Tells the supervisor to stop, and does not wait."""
    record = record.latest()
    callers_sandbox.require_outside(record.stored().checkout)  # No process outside can be seen from there.
    until(lambda: record.stored().pid is not None or not record.is_live(), 10)
    run = record.stored()
    if record.is_live():
        processes.stop(run.pid, run.pid_started)
