"""Putting back what a run's reject, iterate or accept, or a gc, overwrote or removed."""

import os
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from msgspec import Struct

from aiox_delegate.api import decision
from aiox_delegate.model.change import STASH, Kept, KeptFile, KeptRef, KeptSetting
from aiox_delegate.model.errors import InputError, some
from aiox_delegate.model.run import Run
from aiox_delegate.run import start_run
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets import redactor
from aiox_delegate.system.git import history
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tree import ignored_data, observe, safekeeping
from aiox_delegate.tree.safekeeping import Keeper, is_in_place


class Restored(Struct, frozen=True, kw_only=True):
    restored: tuple[str, ...]
    kept: str | None = None  # What this overwrote in turn, which `undo` puts back.
    notes: tuple[str, ...] = ()


class _Restorable(Struct, frozen=True):
    record: Record  # The attempt that holds it.
    kept: Kept


def restore(record: Record, paths: Sequence[str | Path] = (), *, undo: bool = False, dry_run: bool = False) -> Restored:
    """Puts back these files and folders, or else all that the run's last command displaced.

    A relative path starts at the top of the repository. With `undo`, it is what the last restore overwrote.
    """
    run = observe.ended(record)
    with redactor.in_errors(record), record.store.lock_tree(run.checkout):
        if paths and run.decision is None and not (undo or dry_run):  # Such as a `.env` that the executor changed.
            decision.keep_originals(Keeper(record, "executor"), run, {run.root / path for path in paths})
        items, older = _choose(record, run, paths, undo=undo)
        labels = tuple(safekeeping.labels(record, [item.kept for item in items], run.checkout))
        notes = [_where_to_find(item, run) for item in older]
        if dry_run:
            return Restored(restored=labels, notes=tuple(notes))
        start_run.require_vacant(record.store, run.checkout)
        already_kept = len(safekeeping.ledger(record))
        notes += redactor.Redactor.of(record).within(_put_back(Keeper(record, "restore"), items, run))
        displaced = safekeeping.ledger(record)[already_kept:]
        kept = some(safekeeping.labels(record, displaced, run.checkout))
        return Restored(restored=labels, kept=kept or None, notes=tuple(notes))


def _choose(
    record: Record, run: Run, paths: Sequence[str | Path], *, undo: bool
) -> tuple[list[_Restorable], list[_Restorable]]:
    """One version of each thing that is wanted, and the further versions of those files."""
    rounds = _rounds(record, undo=undo) or _rounds(record.latest(), undo=undo)
    if not rounds:
        done_by = "a restore" if undo else "a reject, iterate or accept"
        hint = f"check the run's name; `aiox-review {run.name}` says where its own work is"
        if run.saved and not undo:
            hint = (
                f"to take up its rejected work, run `git diff --binary {run.ref('baseline')} {run.saved} | git apply`"
            )
        raise InputError(f"nothing of {run.name} was overwritten or removed by {done_by}", hint)
    candidates = _at_paths(rounds, run, paths) if paths else rounds[0]
    chosen: dict[object, _Restorable] = {}
    older = []
    for item in candidates:
        first = chosen.setdefault(_identity(item.kept), item)
        if undo or item.kept == first.kept:
            continue
        if isinstance(item.kept, KeptFile) and not is_in_place(item.record, item.kept):
            older.append(item)
    return list(chosen.values()), older


def _rounds(record: Record, *, undo: bool) -> list[list[_Restorable]]:
    """What each command kept, the last command first."""
    rounds: list[list[_Restorable]] = []
    for attempt in record.attempts():
        by_command: dict[str, list[_Restorable]] = {}
        for kept in safekeeping.ledger(attempt):
            if (kept.by == "restore") == undo:
                by_command.setdefault(kept.by, []).append(_Restorable(attempt, kept))
        rounds += by_command.values()
    # A command that was cut short and run again kept some files twice. The first copy is the one that it found.
    # Each restore is a command of its own, though, so there it is the last.
    return [items[::-1] if undo else items for items in reversed(rounds)]


def _at_paths(rounds: list[list[_Restorable]], run: Run, paths: Sequence[str | Path]) -> list[_Restorable]:
    files = [(item, item.kept.path) for item in chain(*rounds) if isinstance(item.kept, KeptFile)]
    found = []
    for path in paths:
        places = {Path(os.path.normpath(top / path)) for top in (run.checkout, run.root)}
        places |= {place.parent.resolve() / place.name for place in places}  # A link may lead to the repository.
        matching = [item for item, file in files if any(file.is_relative_to(place) for place in places)]
        if not matching:
            hint = f"`aiox-delegate restore {run.name} --dry-run` lists what was kept"
            raise InputError(f"no copy of {path} was kept", hint)
        found += matching
    return list(dict.fromkeys(found))


def _identity(kept: Kept) -> object:
    if isinstance(kept, KeptFile):
        return kept.path
    if isinstance(kept, KeptRef):
        return kept.root, kept.oid if kept.name == STASH else kept.name
    return kept.root, kept.scope, kept.key


def _where_to_find(item: _Restorable, run: Run) -> str:
    assert isinstance(item.kept, KeptFile)
    [name] = safekeeping.labels(item.record, [item.kept], run.checkout)
    return f"another version of {name} is kept in {safekeeping.copy_of(item.record, item.kept)}"


def _put_back(keeper: Keeper, items: list[_Restorable], run: Run) -> list[str]:
    """Gives a note on each thing that no longer fits where it was."""
    files = [(item.record, item.kept) for item in items if isinstance(item.kept, KeptFile)]
    parents = {folder for _, kept in files for folder in kept.path.parents}
    removed = ignored_data.removed_folders(keeper.record)
    folders = {path: mode for path, mode in removed.items() if run.checkout / path in parents}
    ignored_data.put_files_back(keeper, files, folders, run.checkout)
    notes = []
    for item in reversed(items):  # Stashes were dropped from the top down.
        if isinstance(item.kept, KeptSetting):
            keeper.set_setting(Git.discover(item.kept.root), item.kept.scope, item.kept.key, item.kept.values)
        elif isinstance(item.kept, KeptRef) and not _put_ref_back(keeper, item.kept):
            notes.append(f"{item.kept.label} was not put back, since that ref is in use; it is at {item.kept.pin}")
    return notes


def _put_ref_back(keeper: Keeper, kept: KeptRef) -> bool:
    git = Git.discover(kept.root)
    if kept.name == STASH:
        if kept.oid not in dict(history.reflog(git, STASH)):
            git("stash", "store", "-m", kept.message, kept.oid)
        return True
    current = git.resolve(kept.name)
    if current == kept.oid:
        return True
    is_head = kept.name == (git.branch() or "HEAD")
    is_in_use_elsewhere = not is_head and (kept.name == "HEAD" or kept.name in history.checked_out_branches(git))
    if current != kept.replaced_by or is_in_use_elsewhere:
        return False
    if is_head:
        _follow_in_index(keeper, git, current or git.empty_tree(), kept.oid)
    keeper.set_ref(git, kept.name, kept.oid)
    return True


def _follow_in_index(keeper: Keeper, git: Git, old: str, new: str) -> None:
    """The index would otherwise stage a revert of the commits that come back."""
    if not git.succeeds("diff-index", "--cached", "--quiet", old, "--"):
        staged = git.text("write-tree", ok=(0, 128))
        if staged:
            keeper.pin(git, git.commit(staged, [], "Staged files"))
    deltas = Checkout({"": git}).diff_one("", old, new)
    git.set_entries({delta.path: delta.new for delta in deltas}, None, len(new))
