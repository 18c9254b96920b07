"""Ending a run and all that it started."""

from aiox_delegate.attempt.follow_run import interrupt, wait
from aiox_delegate.changes import observe
from aiox_delegate.changes.leftovers import clear_leftovers
from aiox_delegate.model import transitions
from aiox_delegate.model.run import Run
from aiox_delegate.process import supervise_process
from aiox_delegate.process.atomic_files import until
from aiox_delegate.store.records import Record

_PATIENCE_SECONDS = 20


def cancel(record: Record) -> Run:
    """Returns when no process of the run is left. Its work so far is kept."""
    interrupt(record)
    run = wait(record, _PATIENCE_SECONDS)
    record = record.store.record(run.name)
    if run.status == "running":
        supervise_process.stop(run.pid, run.pid_started, by_force=True)
        if wait(record, _PATIENCE_SECONDS).status == "lost":
            record.apply(transitions.cancelled)
    for task in record.members():
        if task.load().status in ("running", "lost"):
            cancel(task)
    until(lambda: not supervise_process.is_alive(run.pid, run.pid_started), 5)
    observe.ended(record)
    if run.batch:
        from aiox_delegate.batch.workers import remote_upkeep  # Start-up: only a batch's task can be on a worker.

        remote_upkeep.withdraw(record)
    with record.store.lock_tree(run.root):
        supervise_process.end(lambda: supervise_process.marked(run.token))
        return clear_leftovers(record, observe.seal(record))
