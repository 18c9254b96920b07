"""Three-way merges of snapshots, path by path, with no work tree involved."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from aiox_delegate.model.change import Delta, Entry
from aiox_delegate.system.checkout import Checkout


class Merge(Struct, frozen=True):
    entries: dict[str, Entry | None]  # To lay over our side.
    conflicts: tuple[str, ...]


def merge(checkout: Checkout, ours: Iterable[Delta], theirs: Iterable[Delta]) -> Merge:
    """Both sides are deltas from one base."""
    our_changes = {delta.path: delta for delta in ours}
    our_files = {path for path, delta in our_changes.items() if delta.new}
    our_folders = {folder for path in our_files for folder in _folders(path)}
    entries: dict[str, Entry | None] = {}
    conflicts = []
    for delta in theirs:
        our = our_changes.get(delta.path)
        if delta.new and (delta.path in our_folders or not our_files.isdisjoint(_folders(delta.path))):
            conflicts.append(delta.path)
        elif our is None:
            entries[delta.path] = delta.new
        elif our.new != delta.new:
            if merged := _merge_file(checkout, delta.path, our.new, delta.old, delta.new):
                entries[delta.path] = merged
            else:
                conflicts.append(delta.path)
    return Merge(entries, tuple(conflicts))


def _folders(path: str) -> list[str]:
    return [path[:index] for index, character in enumerate(path) if character == "/"]


def _merge_file(
    checkout: Checkout, path: str, ours: Entry | None, base: Entry | None, theirs: Entry | None
) -> Entry | None:
    if not (ours and base and theirs and ours.is_file and base.is_file and theirs.is_file):
        return None
    mode = theirs.mode if ours.mode == base.mode else ours.mode
    if base.oid in (ours.oid, theirs.oid):
        return Entry(mode, theirs.oid if ours.oid == base.oid else ours.oid)
    git = checkout.gits[checkout.owner(path)]
    with tempfile.TemporaryDirectory(prefix="aiox-") as folder:
        sides = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for side, content in zip(sides, checkout.blobs((path, entry) for entry in (ours, base, theirs)), strict=True):
            side.write_bytes(content or b"")
        if not git.succeeds("merge-file", "-q", *map(str, sides)):
            return None
        return Entry(mode, git.text("hash-object", "-w", "--no-filters", str(sides[0])))
