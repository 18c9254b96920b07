"""Removing what a killed supervisor or review left behind."""

import os
from pathlib import Path

from aiox_delegate.model.run import Run
from aiox_delegate.process import supervise_process
from aiox_delegate.store.records import Record

CALLS = "calls"  # In a record: a private folder for each call of a provider, for as long as that lasts.


def cache_of(run: Run) -> Path:
    """The executor's own cache, for as long as a call lasts. Every sandbox lets it write to the temporary folder."""
    return Path(os.environ.get("TMPDIR") or "/tmp", f"aiox-cache-{run.token}").resolve()


def clear_leftovers(record: Record, run: Run) -> Run:
    """Removes what a killed supervisor or review left behind. The caller holds the run's tree."""
    from aiox_delegate.changes import worktree  # Start-up: the first launch in a tree has nothing to clear.

    calls = list(record.folder.glob(f"{CALLS}/*"))
    scratches = worktree.abandoned(record.store)
    if calls or scratches or run.status == "lost":
        supervise_process.end(lambda: supervise_process.marked(run.token))
    for folder in (*calls, cache_of(run)):
        worktree.remove_tree(folder)
    for scratch in scratches:
        worktree.remove(record.store, scratch)
    return run
