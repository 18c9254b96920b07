"""Trees to work in: a run's worktree, and scratch copies for trying checks on other code."""

from msgspec.structs import replace

from aiox_delegate.calls.worktree_setup import set_up
from aiox_delegate.changes import observe, worktree
from aiox_delegate.git.runner import Git
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record


def prepare_worktree(record: Record, run: Run, job: Job, turn: Turn) -> None:
    """Checks out the base, sets it up, takes the baseline, and only then lays earlier work on top."""
    assert turn.base
    was_set_up = run.previous is not None and record.store.record(run.previous).has("baseline")
    git = worktree.add(record.store, run.root, turn.base, reuse=was_set_up)
    if (run.checkout / worktree.INCLUDE_FILE).is_file():
        included = worktree.included(Git.discover(run.checkout))
        worktree.copy_in(run.checkout, run.root, included)
        worktree.unshare(run.root, included)
    run.workdir.mkdir(parents=True, exist_ok=True)
    set_up(record, run, job, run.root)
    surveyed = observe.survey(record.store, run, git)
    observe.freeze(surveyed, record, run, job)
    if turn.carry:
        deltas = surveyed.checkout.diff({"": turn.base}, {"": turn.carry})
        surveyed.checkout.write_out({delta.path: delta.new for delta in deltas}, {"": turn.carry})
        record.write("turn", replace(turn, carry=None))
