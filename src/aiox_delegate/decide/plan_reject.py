"""Working out what a reject in the user's tree will do. Nothing is changed here."""

from collections.abc import Collection

from aiox_delegate.changes import reversal, undo_index, undo_repository
from aiox_delegate.changes.observe import Observation
from aiox_delegate.git.merge import merge
from aiox_delegate.model.change import Delta, Entry
from aiox_delegate.model.errors import some
from aiox_delegate.model.intent import Intent
from aiox_delegate.store.records import Record

Entries = dict[str, Entry | None]


def plan(record: Record, seen: Observation) -> Intent:
    checkout, undoing = seen.checkout, reversal.plan(seen)
    entries = undoing.entries
    heads = _heads_afterwards(seen)
    committed = undo_index.committed_since_launch(checkout, record, heads)
    in_head = _reversed_in_head(seen, heads, [delta for path, delta in undoing.back.items() if path in committed])
    staged = [path for path, entry in in_head.items() if entry != committed[path]]
    unstaged = {path for path in seen.now.staged if path in seen.end.staged or path in entries}
    entangled = {*undoing.tangled, *seen.entangled}
    remarks: dict[str, Collection[str]] = {
        "later edits to these files could not be told from the executor's, and are kept with them": entangled,
        "files that were added later are in the way, so these were not put back": undoing.obstructed,
        "the executor's work is in commits that stay on the branch, so its reversal is staged for you": staged,
    }
    return Intent(
        decision="rejected",
        deltas=tuple(Delta(path, None, entry) for path, entry in entries.items()),
        trees=checkout.overlay(seen.now.trees, entries),
        now=seen.now,
        start=seen.baseline,
        unstaged=tuple(unstaged),
        index={path: in_head.get(path, committed[path]) for path in unstaged if path in committed},
        exact=undoing.exact,
        notes=tuple(f"{remark}: {some(sorted(names))}" for remark, names in remarks.items() if names),
    )


def _heads_afterwards(seen: Observation) -> dict[str, str | None]:
    heads = {}
    for prefix in seen.repositories:
        start, end, now = seen.states(prefix)
        heads[prefix] = start.head if undo_repository.head_is_executors(start, end, now) else now.head
    return heads


def _reversed_in_head(seen: Observation, heads: dict[str, str | None], back: list[Delta]) -> Entries:
    """HEAD's files without the executor's work, for those that commits have changed since the launch."""
    if not back:
        return {}
    committed = seen.checkout.diff(seen.end.trees, {prefix: head for prefix, head in heads.items() if head})
    return merge(seen.checkout, committed, back, adjacent=True).entries
