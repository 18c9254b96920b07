"""Working out what a reject in the user's tree will do. Nothing is changed here."""

from collections.abc import Collection

from aiox_delegate.changes import undo_index, undo_repository
from aiox_delegate.changes.observe import Observation
from aiox_delegate.git.merge import merge
from aiox_delegate.model.change import Delta, Entry
from aiox_delegate.model.errors import some
from aiox_delegate.model.intent import Intent
from aiox_delegate.store.records import Record

Entries = dict[str, Entry | None]


def plan(record: Record, seen: Observation) -> Intent:
    checkout, result, now = seen.checkout, seen.end.trees, seen.now.trees
    back = {delta.path: delta for delta in checkout.diff(result, seen.baseline.trees) if delta.path not in seen.end.own}
    since = {delta.path: delta for delta in checkout.diff(result, now)}
    merged = merge(checkout, since.values(), back.values(), adjacent=True)
    tangled = [path for path in merged.conflicts if path in since and path not in merged.obstructed]
    entries = merged.entries | {path: back[path].new for path in tangled}

    heads = _heads_afterwards(seen)
    committed = undo_index.committed_since_launch(checkout, record, heads)
    reversal = _reversal(seen, heads, [delta for path, delta in back.items() if path in committed])
    staged = [path for path, entry in reversal.items() if entry != committed[path]]
    unstaged = {path for path in seen.now.staged if path in seen.end.staged or path in entries}
    entangled = {*tangled, *seen.entangled}
    remarks: dict[str, Collection[str]] = {
        "later edits to these files could not be told from the executor's, and are kept with them": entangled,
        "files that were added later are in the way, so these were not put back": merged.obstructed,
        "the executor's work is in commits that stay on the branch, so its reversal is staged for you": staged,
    }
    return Intent(
        decision="rejected",
        deltas=tuple(Delta(path, None, entry) for path, entry in entries.items()),
        trees=checkout.overlay(now, entries),
        now=seen.now,
        start=seen.baseline,
        unstaged=tuple(unstaged),
        index={path: reversal.get(path, committed[path]) for path in unstaged if path in committed},
        exact=tuple(path for path, entry in entries.items() if entry == back[path].new),
        notes=tuple(f"{remark}: {some(sorted(names))}" for remark, names in remarks.items() if names),
    )


def _heads_afterwards(seen: Observation) -> dict[str, str | None]:
    heads = {}
    for prefix in seen.repositories:
        start, end, now = seen.states(prefix)
        heads[prefix] = start.head if undo_repository.head_is_executors(start, end, now) else now.head
    return heads


def _reversal(seen: Observation, heads: dict[str, str | None], back: list[Delta]) -> Entries:
    """HEAD's files without the executor's work, for those that commits have changed since the launch."""
    if not back:
        return {}
    committed = seen.checkout.diff(seen.end.trees, {prefix: head for prefix, head in heads.items() if head})
    return merge(seen.checkout, committed, back, adjacent=True).entries
