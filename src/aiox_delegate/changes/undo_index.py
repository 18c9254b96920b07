"""Taking what an executor staged out of the user's index. Each step is safe to repeat."""

import os
from collections.abc import Collection, Mapping

from aiox_delegate.changes import file_stats
from aiox_delegate.changes.baseline import MANIFEST, listing_path
from aiox_delegate.changes.safekeeping import Keeper
from aiox_delegate.git import index_listing
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git, joined
from aiox_delegate.model.change import Baseline, Entry, Snapshot
from aiox_delegate.store.records import Record

Entries = Mapping[str, Entry | None]


def keep_staged(keeper: Keeper, checkout: Checkout, now: Snapshot, paths: Collection[str]) -> None:
    """Before these paths' rows are replaced: what only the index holds of them is kept under a ref."""
    rows = {path: row for path, row in now.staged.items() if row and path in paths and path not in now.guarded}
    as_staged = checkout.overlay(now.trees, {path: index_listing.entry_of(row) for path, row in rows.items()})
    for prefix in checkout.changed(now.trees, as_staged):
        git = checkout.gits[prefix]
        keeper.pin(git, git.commit(as_staged[prefix], [], "Staged files"))


def staged_commit(checkout: Checkout, prefix: str, now: Snapshot) -> str | None:
    """A commit that holds the staged files of one repository, but for protected ones."""
    entries = {}
    for path, row in checkout.by_repository(now.staged)[prefix].items():
        if row and prefix + path not in now.guarded:
            entries[path] = index_listing.entry_of(row)
    if not entries:
        return None
    git = checkout.gits[prefix]
    return git.commit(git.overlay(git.empty_tree(), entries), [], "Staged files")


def committed_since_launch(checkout: Checkout, record: Record, heads: Mapping[str, str | None]) -> Entries:
    """Where each repository's HEAD has left that of the launch, whose index would therefore stage a revert."""
    layers = record.read("baseline", Baseline).layers
    entries: dict[str, Entry | None] = {}
    for prefix, head in heads.items():
        at_launch = layers[prefix].state.head
        if head and head != at_launch:
            deltas = checkout.diff_one(prefix, at_launch or checkout.gits[prefix].empty_tree(), head)
            entries |= {delta.path: delta.new for delta in deltas}
    return entries


def restore(checkout: Checkout, record: Record, paths: Collection[str], instead: Entries) -> None:
    """Gives these paths their rows of the launch, or their entries in `instead` where they have one."""
    as_at_launch = checkout.by_repository({path: None for path in paths if path not in instead})
    otherwise = checkout.by_repository({path: instead[path] for path in paths if path in instead})
    for prefix, git in checkout.gits.items():
        if otherwise[prefix]:
            _replace_rows(git, otherwise[prefix])
        if as_at_launch[prefix]:
            _restore_rows(git, record, prefix, as_at_launch[prefix])


def _replace_rows(git: Git, entries: Entries) -> None:
    git.set_entries(dict(entries), None, len(git.empty_tree()))


def _restore_rows(git: Git, record: Record, prefix: str, paths: Collection[str]) -> None:
    at_launch = index_listing.rows(listing_path(record, prefix).read_bytes())
    rows = {path: at_launch[path] for path in paths if path in at_launch}
    intended = _only_intended(git, record, prefix, rows)
    rows = {path: row for path, row in rows.items() if path not in intended}

    _replace_rows(git, dict.fromkeys(paths))
    lines = []
    for path, row in rows.items():
        lines += [f"{side.partition(' ')[2]}\t{path}" for side in row.split("\n")]
    git("update-index", "-z", "--index-info", stdin=joined(lines))

    flags = {"--assume-unchanged": index_listing.is_assumed_unchanged, "--skip-worktree": index_listing.is_skipped}
    for flag, is_set in flags.items():
        flagged = [path for path, row in rows.items() if is_set(row)]
        if flagged:
            git("update-index", flag, "-z", "--stdin", stdin=joined(flagged))
    if intended:
        from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
        git("--literal-pathspecs", "add", "--intent-to-add", "--force", *from_stdin, stdin=joined(intended))


def _only_intended(git: Git, record: Record, prefix: str, rows: dict[str, str]) -> set[str]:
    marked = rows.keys() & record.read("baseline", Baseline).layers[prefix].intended
    if not marked:
        return set()
    empty_blob = git.text("hash-object", "--stdin")
    return {path for path in marked if empty_blob in rows[path] and os.path.lexists(git.root / path)}


def left_out_by_sparse_checkout(record: Record, prefix: str) -> list[str]:
    """The files that the index had at launch and the disk had not."""
    before = file_stats.load(record.folder / MANIFEST)
    rows = index_listing.rows(listing_path(record, prefix).read_bytes())
    skipped = [prefix + path for path, row in rows.items() if index_listing.is_skipped(row)]
    return [path for path in skipped if path not in before]
