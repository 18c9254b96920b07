"""Removing a run's worktree, once what it alone holds has been kept."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from aiox_delegate.model.change import Command, KeptFile, Snapshot
from aiox_delegate.model.errors import RepositoryError, some
from aiox_delegate.model.run import Run
from aiox_delegate.model.untracked import is_generated, never_lands
from aiox_delegate.store.records import Record
from aiox_delegate.system.files import digest, write_atomic
from aiox_delegate.system.git import filters, ignore
from aiox_delegate.system.git.runner import Git
from aiox_delegate.tree import baseline, extras, file_stats, safekeeping, worktree
from aiox_delegate.tree.ignored_changes import MOST_LISTED
from aiox_delegate.tree.safekeeping import Keeper
from aiox_delegate.tree.working_state import Survey

_SIGN = "REJECTED.txt"


def after_decision(record: Record, run: Run, by: Command) -> list[str]:
    """Removes a decided run's worktree, once what it alone holds has been kept. Gives notes on that."""
    if not run.in_worktree or not run.root.exists() or _holds_only_a_sign(run.root):
        return []
    if Path.cwd().is_relative_to(run.root):
        return [f"{run.root} stays until `aiox-delegate gc`, since you are working in it"]
    if reason := salvage(record, run, by):
        return [f"{run.root} stays, since {reason}"]
    worktree.remove(record.store, run.root)
    if run.saved and run.decision == "rejected":  # People come back here to look for what was thrown out.
        write_atomic(run.root / _SIGN, f"{run.name} was rejected. `git show {run.saved}` gives its work.\n")
    return [f"kept {what}" for what in salvaged(record, run, by)]


def after_merge(record: Record) -> None:
    """For a batch's task that is merged. The worktree stays if its checks could not be run again without it."""
    run, ignored = record.stored(), extras.changed_since_launch(record)
    has_own_files = ignored.added or ignored.edited or ignored.installed_stamp
    has_submodules = len(record.baseline.read().layers) > 1
    if has_own_files or has_submodules or record.job.read().config.worktree.setup or not run.root.exists():
        return
    with suppress(RepositoryError), record.store.lock_tree(run.root, 0):  # Somebody may be reviewing it.
        if salvage(record, run, "gc") is None:
            record.freed.write(True)
            worktree.remove(record.store, run.root)


def _holds_only_a_sign(folder: Path) -> bool:
    return os.listdir(folder) == [_SIGN]


def salvaged(record: Record, run: Run, by: Command) -> Iterator[str]:
    """What `salvage` kept, and how to get it."""
    if Git.of_objects(record.store.home.parent).resolve(run.ref("worktree")):
        yield f"later work in the worktree of {run.name}, in the commit {run.ref('worktree')}"
    files = [kept for kept in safekeeping.ledger(record) if isinstance(kept, KeptFile) and kept.by == by]
    own = [kept for kept in files if kept.path.is_relative_to(run.root)]
    if labels := safekeeping.labels(record, own, run.root):
        yield f"{some(labels)}, for `aiox-delegate restore {run.name}`"


def salvage(record: Record, run: Run, by: Command, *, dry_run: bool = False) -> str | None:
    """Keeps what a worktree alone holds. If that cannot be done, this gives the reason."""
    if _holds_only_a_sign(run.root):
        return None
    try:
        worktree.reconnect(record.store, run.root)
        git = Git.discover(run.root)
        if git.root != run.root:
            return "it is no longer a worktree"
        surveyed = baseline.survey_for(record.store, run, git)
    except RepositoryError:
        return "it is no longer a worktree"
    end = record.end.get()
    for prefix, found in surveyed.repositories.items():
        at_end = end.states.get(prefix) if end else None
        if prefix and (found.dirty or at_end is None or at_end.head != found.state.head):
            return f"the repository {prefix} in it has work of its own"
    ignored = extras.changed_since_launch(record)
    if len(ignored.added) + len(ignored.edited) >= MOST_LISTED:  # The lists are cut off, so not all could be kept.
        return f"it holds many ignored files of the executor's; `aiox-delegate gc --discard {run.name}` removes it"
    if not dry_run:
        _save_tree(record, run, surveyed, end)
        to_keep = _files_to_keep(run, surveyed, never_landed=(*ignored.added, *ignored.edited))
        Keeper(record, by).keep(run.root / path for path in to_keep)
    return None


def _save_tree(record: Record, run: Run, surveyed: Survey, end: Snapshot | None) -> None:
    """Someone may have gone on working in the worktree."""
    top, tree = surveyed.repositories[""], surveyed.trees()[""]
    result = record.review.get()
    known_trees = [each.trees.get("") for each in (end, result) if each]
    if end and tree in known_trees and top.state.head == end.states[""].head:
        return
    top.git.set_refs({run.ref("worktree"): top.git.commit(tree, [top.state.head], "Later work in a worktree")})


def _files_to_keep(run: Run, surveyed: Survey, never_landed: Iterable[str]) -> set[str]:
    """Later writes, the executor's ignored source files, and work that did not land and that no blob holds."""
    manifest, ignored, dirty = surveyed.manifest, set(surveyed.ignored), set(surveyed.dirty)
    ended_ns = run.ended_ns or run.created_ns
    files = set(never_landed)
    for path, info in manifest.items():
        if info[file_stats.CTIME] <= ended_ns or never_lands(path, manifest):
            continue
        if path in dirty or (ignore.covering(path, ignored) and not is_generated(path, manifest)):
            files.add(path)
    top = surveyed.repositories[""]
    if run.decision == "accepted" and run.status == "completed":  # All has landed but what a filter strips.
        dirty.intersection_update(filters.stripped_files(top.git, top.state.conversion))
    files.update(filters.without_a_blob(top.git, [path for path in dirty if (run.root / path).is_file()]))
    return {path for path in files if digest(run.root / path) != digest(run.checkout / path)}
