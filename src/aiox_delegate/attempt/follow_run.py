"""Following runs: status, waiting and cancelling."""

import time
from collections.abc import Callable
from pathlib import Path

from aiox_delegate.model.run import Run
from aiox_delegate.process.atomic_files import until
from aiox_delegate.store import records
from aiox_delegate.store.records import Record


def find(run: Run | Path | str) -> Record:
    """The handle that the other functions take, for a run, a run directory, its name, a slug or `last`."""
    if isinstance(run, Run):
        return records.Store.near(run.checkout).record(run.name).or_winner()
    return records.find(str(run), Path.cwd())


def wait(record: Record, seconds: float | None = None, watch: Callable[[Record], None] | None = None) -> Run:
    """Follows further attempts to the last. If the time runs out, the run that it gives is still running."""
    deadline = None if seconds is None else time.monotonic() + seconds

    def has_ended() -> bool:
        if watch:
            watch(record)
        return not record.is_live()

    while True:
        record = record.latest()
        in_time = until(has_ended, deadline and deadline - time.monotonic())
        run = record.load()
        if run.next is None and (run.status != "running" or not in_time):
            return run


def interrupt(record: Record) -> None:
    """Tells the supervisor to stop, and does not wait."""
    from aiox_delegate.process import supervise_process

    record = record.latest()
    until(lambda: record.stored().pid is not None or not record.is_live(), 10)
    run = record.stored()
    if record.is_live():
        supervise_process.stop(run.pid, run.pid_started)
