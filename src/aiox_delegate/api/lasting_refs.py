"""Which of a run's refs outlive its record, because they may hold the only copy of someone's work."""

from aiox_delegate.changes.safekeeping import PINS
from aiox_delegate.merging import batch_branch
from aiox_delegate.model.change import Baseline
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.review import Review
from aiox_delegate.model.run import Run
from aiox_delegate.store.records import Record, Store

_PROMISED = ("saved", "worktree", PINS)
_WORK = ("result", "reviewed", "commits")
_LAUNCH = ("baseline", "head", "staged", "stash-")


def among(refs: list[str], store: Store, runs: list[Run]) -> set[str]:
    """Of other runs' refs, these are the promised ones alone."""
    starts: list[str] = []
    landed = _landed_tasks(store, runs)
    for run in runs:
        if run.batch and run.next is None and run.name not in landed:
            starts += map(run.ref, _WORK)
        if run.decision == "accepted" and _overwrote_users_work(store.record(run.name), run):
            starts += map(run.ref, _LAUNCH)
    return {ref for ref in refs if ref.rpartition("/")[2].startswith(_PROMISED) or ref.startswith(tuple(starts))}


def _landed_tasks(store: Store, runs: list[Run]) -> set[str]:
    """The tasks whose work is in the user's tree, or in what a batch's reject saved."""
    landed = set()
    for batch in runs:
        if batch.kind != "batch":
            continue
        for state in batch_branch.states(store.record(batch.name)):
            if state.run and state.status == "integrated" and state.run.decision == batch.decision:
                landed.add(state.run.name)
    return landed


def _overwrote_users_work(record: Record, run: Run) -> bool:
    """An executor in the user's tree may have edited uncommitted work, or dropped a stash under a waiver."""
    if run.in_worktree:
        return False
    try:
        start, result = record.get("baseline", Baseline), record.get("review", Review)
    except InputError:
        return True
    if start is None or result is None:
        return False
    changed = {change.path for change in result.changes}
    return bool(result.rulings.waived) or not changed.isdisjoint((*start.dirty, *start.overlooked))
