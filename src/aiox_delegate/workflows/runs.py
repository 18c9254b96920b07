"""Following runs: status, waiting and cancelling."""

import time
from collections.abc import Callable
from pathlib import Path

from aiox_delegate.model.run import Run
from aiox_delegate.system import store
from aiox_delegate.system.files import until
from aiox_delegate.system.store import Record

CALLS = "calls"  # In a record: a private folder for each call of a provider, for as long as that lasts.
_PATIENCE_SECONDS = 20


def find(run: Run | Path | str) -> Record:
    """The handle that the other functions take, for a run, a run directory, its name, a slug or `last`."""
    if isinstance(run, Run):
        return store.Store.near(run.checkout).record(run.name)
    return store.find(str(run), Path.cwd())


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
    from aiox_delegate.system import process

    record = record.latest()
    until(lambda: record.stored().pid is not None or not record.is_live(), 10)
    run = record.stored()
    if record.is_live():
        process.stop(run.pid, run.pid_started)


def cancel(record: Record) -> Run:
    """Returns when no process of the run is left. Its work so far is kept."""
    from aiox_delegate.system import process
    from aiox_delegate.workflows.reviewing import observe

    interrupt(record)
    run = wait(record, _PATIENCE_SECONDS)
    record = record.store.record(run.name)
    if run.status == "running":
        process.stop(run.pid, run.pid_started, by_force=True)
        if wait(record, _PATIENCE_SECONDS).status == "lost":
            record.update(status="cancelled", reason="cancelled", ended_ns=time.time_ns())
    for task in record.members():
        if task.load().status in ("running", "lost"):
            cancel(task)
    until(lambda: not process.is_alive(run.pid, run.pid_started), 5)
    observe.ended(record)
    with record.store.lock_tree(run.root):
        process.end(lambda: process.marked(run.token))
        return clear_leftovers(record, observe.seal(record))


def clear_leftovers(record: Record, run: Run) -> Run:
    """Removes what a killed supervisor or review left behind. The caller holds the run's tree."""
    from aiox_delegate.system import process, worktree

    calls = list(record.folder.glob(f"{CALLS}/*"))
    scratches = worktree.abandoned(record.store)
    if calls or scratches or run.status == "lost":
        process.end(lambda: process.marked(run.token))
    for call in calls:
        worktree.remove_tree(call)
    for scratch in scratches:
        worktree.remove(record.store, scratch)
    return run
