"""Freeing the space of decided runs. Undecided work is never touched, and no only copy goes unless it is named."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from aiox_delegate.batch import batch_branch
from aiox_delegate.batch.workers import remote_refs
from aiox_delegate.checks import scratch_copy
from aiox_delegate.model.errors import InputError, RepositoryError, some
from aiox_delegate.model.run import Run, ref_folder
from aiox_delegate.store.records import Record, Store, forget_place, vacated_places
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tree import free_worktree, observe, safekeeping, worktree
from aiox_delegate.tree.safekeeping import PINS

DEFAULT_AGE = "30d"
_LONGEST_LAUNCH_SECONDS = 3600  # A launch that has saved no run by then was killed.

Kind = Literal["worktree", "run", "refs", "remote-refs", "scratch"]
Runs = dict[str, Run]

_PROMISED = ("saved", "worktree", PINS)
_WORK = ("result", "reviewed", "commits")
_LAUNCH = ("baseline", "head", "staged", "stash-")


class Garbage(Struct, frozen=True):
    kind: Kind
    name: str
    paths: tuple[Path, ...]
    bytes: int


class Spared(Struct, frozen=True):
    name: str
    reason: str


class Collected(Struct, frozen=True):
    items: tuple[Garbage, ...]
    kept: tuple[str, ...]  # What was saved from worktrees before they went, and how to get it.
    spared: tuple[Spared, ...]


def gc(folder: Path, older_than: float, *, discard: Sequence[str] = (), dry_run: bool = False) -> Collected:
    """`discard` names runs that go whatever their age, with all that they kept and saved."""
    store = Store.near(folder)
    runs = {run.name: run for run in store.newest_first() if isinstance(run, Run)}
    named = _to_discard(store, runs, discard)
    # The oldest goes first, since an attempt that outlived its successor would seem undecided.
    done = [run for run in reversed(runs.values()) if run.name in named or _is_done(run, runs)]
    worktrees, spared = _free_worktrees(store, done, named, dry_run=dry_run)
    kept = list(_kept_from(store, runs, worktrees))
    on_remotes = _free_remote_refs(store, done, spared, dry_run=dry_run)

    old = _old_enough(done, runs, named, older_than)
    refs = _refs(store) if old or named else []
    lasting = _lasting_refs(refs, store, old)
    spared += _holding_only_copies(store, [run for run in old if run.name not in named], lasting)
    records = _records_to_remove(store, old, runs, spared)
    if not dry_run:
        _remove(store, records, named, lasting)
    copies = _free_scratch_copies(store, dry_run=dry_run)
    bare_refs = [Garbage("refs", name, (), 0) for name in named.difference(runs)]
    return Collected((*worktrees, *records, *bare_refs, *on_remotes, *copies), tuple(kept), tuple(spared))


def _old_enough(done: Sequence[Run], runs: Runs, named: set[str], older_than: float) -> list[Run]:
    return [run for run in done if run.name in named or _age(_last(run, runs)) >= older_than]


def _records_to_remove(store: Store, old: Sequence[Run], runs: Runs, spared: Sequence[Spared]) -> list[Garbage]:
    """A run that is spared keeps the records of its whole family."""
    spared_families = {_family(runs[each.name], runs) for each in spared}
    gone = [run for run in old if _family(run, runs) not in spared_families]
    records = [_item("run", run.name, run.run_dir, store.record(run.name).folder) for run in gone]
    return [*records, *_killed_launches(store, runs)]


def _to_discard(store: Store, runs: Runs, references: Sequence[str]) -> set[str]:
    """The named runs, with their other attempts and the rest of their batches."""
    found: set[str] = set()
    for reference in references:
        name = Path(reference).name
        if name in runs:
            found.update(_decided_family(store, runs[name], runs))
        elif not store.record(name).run.exists() and any(ref.startswith(ref_folder(name)) for ref in _refs(store)):
            found.add(name)  # An earlier gc took the record, and left the refs.
        else:
            raise InputError(f"there is no run {name}", "give its full name, as `aiox-delegate list` shows it")
    return found


def _decided_family(store: Store, member: Run, runs: Runs) -> list[str]:
    """The names of the runs in this one's family. Raises `RepositoryError` if one can still be decided."""
    family = _family(member, runs)
    relatives = [run for run in runs.values() if _family(run, runs) == family]
    for run in relatives:
        is_displaced = run.status != "running" and observe.is_displaced(store.record(run.name), run)
        if not (_is_done(run, runs) or is_displaced):
            raise RepositoryError(f"the run {run.name} is undecided, so its work is kept", "accept or reject it first")
    return [run.name for run in relatives]


def _last(run: Run, runs: Runs) -> Run:
    while run.next and run.next in runs:
        run = runs[run.next]
    return run


def _family(run: Run, runs: Runs) -> str:
    """A run's attempts, and a batch's tasks, stay or go together."""
    return run.batch or _last(run, runs).name


def _is_done(run: Run, runs: Runs) -> bool:
    """A successor or a batch whose record is damaged may still hold undecided work."""
    last = _last(run, runs)
    if "running" in (run.status, last.status):
        return False
    if run.batch and (run.batch not in runs or runs[run.batch].decision is None):
        return False
    return last.reviews_a_branch or (last.decision is not None and last.next is None)


def _age(run: Run) -> float:
    return time.time() - (run.ended_ns or run.created_ns) / 1e9


def _free_worktrees(
    store: Store, done: list[Run], named: set[str], *, dry_run: bool
) -> tuple[list[Garbage], list[Spared]]:
    freed, spared = [], []
    for run in done:
        if run.next or not run.in_worktree or not run.root.exists():
            continue
        record = store.record(run.name)
        reason = None if run.name in named else free_worktree.salvage(record, run, "gc", dry_run=dry_run)
        if reason:
            spared.append(Spared(run.name, f"{run.root} stays, since {reason}"))
        else:
            freed.append(_item("worktree", run.name, run.root))
    if not dry_run:
        for item in freed:
            worktree.remove(store, item.paths[0])
    return freed, spared


def _free_remote_refs(store: Store, done: list[Run], spared: list[Spared], *, dry_run: bool) -> list[Garbage]:
    """A batch whose remote is out of reach is added to `spared`, so that a later gc still knows of its refs."""
    freed = []
    for record in (store.record(run.name) for run in done if run.is_batch):
        if not record.remotes.exists():
            continue
        try:
            if not dry_run:
                remote_refs.remove_refs(record)
            freed.append(Garbage("remote-refs", record.name, (), 0))
        except RepositoryError as error:
            spared.append(Spared(record.name, error.message))
    return freed


def _free_scratch_copies(store: Store, *, dry_run: bool) -> list[Garbage]:
    """Checks run in these copies, which hold no only copy and are made again when needed.

    They do hold protected files, so those of a repository that was moved or deleted go too.
    """
    vacated = [Store(place) for place in vacated_places()]
    copies = []
    for each in (store, *vacated):
        copies += [_item("scratch", folder.name, folder) for folder in scratch_copy.idle_copies(each)]
    if not dry_run:
        for item in copies:
            scratch_copy.remove_copy(item.paths[0])
        for each in vacated:
            forget_place(each.home)
    return copies


def _kept_from(store: Store, runs: Runs, worktrees: list[Garbage]) -> Iterator[str]:
    for run in (runs[item.name] for item in worktrees if item.name in runs):
        yield from free_worktree.salvaged(store.record(run.name), run, "gc")


def _holding_only_copies(store: Store, runs: list[Run], lasting: set[str]) -> Iterator[Spared]:
    held = safekeeping.only_copies_in(_git(store), [store.record(run.name) for run in runs], lasting)
    for run in runs:
        labels = safekeeping.labels(store.record(run.name), held[run.name], run.root)
        if labels:
            yield Spared(run.name, f"it holds the only copy of {some(labels)}")


def _killed_launches(store: Store, runs: Runs) -> Iterator[Garbage]:
    for record in map(store.record, set(store.names()).difference(runs)):
        is_abandoned = not record.run.exists() and not record.is_live()
        if is_abandoned and time.time() - record.folder.stat().st_mtime > _LONGEST_LAUNCH_SECONDS:
            yield _item("run", record.name, record.folder)


def _remove(store: Store, records: list[Garbage], named: set[str], lasting: set[str]) -> None:
    _remove_refs(store, records, named, lasting)
    for item in records:
        for path in item.paths:
            worktree.remove_tree(path)


def _remove_refs(store: Store, records: list[Garbage], named: set[str], lasting: set[str]) -> None:
    """A run that was named loses all its refs. Any other keeps the lasting ones."""
    wholly = {ref_folder(name) for name in named}
    partly = {ref_folder(item.name) for item in records}
    refs = _refs(store) if wholly or partly else []
    doomed = [ref for ref in refs if _folder_of(ref) in wholly or (_folder_of(ref) in partly and ref not in lasting)]
    if doomed:
        _git(store).set_refs(dict.fromkeys(doomed))


def _folder_of(ref: str) -> str:
    return "/".join(ref.split("/")[:3]) + "/"


def _git(store: Store) -> Git:
    return Git.of_objects(store.home.parent)


def _refs(store: Store) -> list[str]:
    if not (store.home.parent / "HEAD").exists():  # These runs were made outside git.
        return []
    return _git(store).porcelain.refs_under("refs/aiox")


def _item(kind: Kind, name: str, *paths: Path) -> Garbage:
    size = 0
    for path in paths:
        for folder, _, files in os.walk(path):
            size += sum(os.lstat(f"{folder}/{file}").st_size for file in files)
    return Garbage(kind, name, paths, size)


def _lasting_refs(refs: list[str], store: Store, runs: list[Run]) -> set[str]:
    """The refs that outlive these runs' records, because they may hold the only copy of someone's work.

    Of other runs' refs, these are the promised ones alone.
    """
    starts: dict[str, tuple[str, ...]] = defaultdict(tuple)
    landed = _landed_tasks(store, runs)
    for run in runs:
        if run.batch and run.next is None and run.name not in landed:
            starts[run.ref()] += tuple(map(run.ref, _WORK))
        if run.decision == "accepted" and _overwrote_users_work(store.record(run.name), run):
            starts[run.ref()] += tuple(map(run.ref, _LAUNCH))
    promised = {ref for ref in refs if ref.rpartition("/")[2].startswith(_PROMISED)}
    return promised | {ref for ref in refs if ref.startswith(starts[_folder_of(ref)])}


def _landed_tasks(store: Store, runs: list[Run]) -> set[str]:
    """The tasks whose work is in the user's tree, or in what a batch's reject saved."""
    landed = set()
    for batch in runs:
        if not batch.is_batch:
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
        start, result = record.baseline.get(), record.review.get()
    except InputError:
        return True
    if start is None or result is None:
        return False
    changed = {change.path for change in result.changes}
    return bool(result.rulings.waived) or not changed.isdisjoint((*start.dirty, *start.overlooked))
