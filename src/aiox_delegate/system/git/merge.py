"""Three-way merges of snapshots, path by path, with no work tree involved."""

import io
import os
import tempfile
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from msgspec import Struct
from unidiff.patch import PatchSet

from aiox_delegate.model.change import Delta, Entry
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.system.git.runner import Git, joined, split

_Edit = tuple[int, int, list[bytes]]  # The start and the end of some lines of the base, and what replaces them.


class Merge(Struct, frozen=True):
    entries: dict[str, Entry | None]  # These are to be laid over our side.
    conflicts: tuple[str, ...]
    obstructed: tuple[str, ...]  # Those conflicts where one side has a file and the other a folder.


def merge(checkout: Checkout, ours: Iterable[Delta], theirs: Iterable[Delta], *, adjacent: bool = False) -> Merge:
    """Both sides are deltas from one base. With `adjacent`, edits of neighbouring lines are no conflict.

    That serves to tell whose lines are whose, so then a file's `merge` attribute does not count.
    """
    our_changes = {delta.path: delta for delta in ours}
    our_files = {path for path, delta in our_changes.items() if delta.new}
    our_folders = {folder for path in our_files for folder in _folders(path)}
    entries: dict[str, Entry | None] = {}
    conflicts, obstructed = [], []
    for delta in theirs:
        our = our_changes.get(delta.path)
        if delta.new and (delta.path in our_folders or not our_files.isdisjoint(_folders(delta.path))):
            obstructed.append(delta.path)
        elif our is None:
            entries[delta.path] = delta.new
        elif our.new != delta.new:
            merged = _merge_file(checkout, delta.path, our.new, delta.old, delta.new, adjacent)
            if merged:
                entries[delta.path] = merged
            else:
                conflicts.append(delta.path)
    return Merge(entries, (*conflicts, *obstructed), tuple(obstructed))


def _folders(path: str) -> list[str]:
    return [path[:index] for index, character in enumerate(path) if character == "/"]


def _merge_file(
    checkout: Checkout, path: str, ours: Entry | None, base: Entry | None, theirs: Entry | None, adjacent: bool
) -> Entry | None:
    if not (ours and base and theirs and ours.is_file and base.is_file and theirs.is_file):
        return None
    mode = theirs.mode if ours.mode == base.mode else ours.mode
    if base.oid in (ours.oid, theirs.oid):
        return Entry(mode, theirs.oid if ours.oid == base.oid else ours.oid)
    prefix = checkout.owner(path)
    git = checkout.gits[prefix]
    driver = None if adjacent else _driver(git, path.removeprefix(prefix))
    if driver in ("binary", "unset"):
        return None
    contents = [content or b"" for content in checkout.blobs((path, entry) for entry in (ours, base, theirs))]
    our_text, base_text, their_text = contents
    merged = _merged_by_git(git, contents, keep_both=driver == "union")
    if merged is None and adjacent and not any(b"\0" in content for content in contents):
        edits = _edits(git, base, ours, our_text) + _edits(git, base, theirs, their_text)
        merged = _apply_side_by_side(base_text, edits)
    if merged is None:
        return None
    return Entry(mode, git("hash-object", "-w", "--stdin", stdin=merged).decode().strip())


def _driver(git: Git, path: str) -> str:
    """Only git's built-in drivers are honoured. Any other is a command, which may run the executor's files."""
    return split(git("check-attr", "-z", "--stdin", "merge", stdin=joined([path])))[2]


def _merged_by_git(git: Git, contents: list[bytes], *, keep_both: bool) -> bytes | None:
    with tempfile.TemporaryDirectory(prefix="aiox-") as folder:
        sides = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for side, content in zip(sides, contents, strict=True):
            side.write_bytes(content)
        options = ["-q", "--union"] if keep_both else ["-q"]
        is_clean = git.succeeds("merge-file", *options, *map(str, sides))
        return sides[0].read_bytes() if is_clean else None


def _edits(git: Git, base: Entry, side: Entry, content: bytes) -> list[_Edit]:
    plain = ("--no-ext-diff", "--no-textconv", "--no-color", "--text", "-U0", "--inter-hunk-context=0")
    patch = io.BytesIO(git("diff", *plain, "--src-prefix=a/", "--dst-prefix=b/", base.oid, side.oid))
    lines = io.BytesIO(content).readlines()
    edits = []
    for hunk in PatchSet(map(os.fsdecode, patch), metadata_only=True)[0]:
        # For an insertion, git names the line before it.
        start = hunk.source_start - 1 if hunk.source_length else hunk.source_start
        first = hunk.target_start - 1
        edits.append((start, start + hunk.source_length, lines[first : first + hunk.target_length]))
    return edits


def _apply_side_by_side(base: bytes, edits: list[_Edit]) -> bytes | None:
    ordered = sorted(edits)
    if any(second[0] < first[1] or first[:2] == second[:2] for first, second in pairwise(ordered)):
        return None
    lines = io.BytesIO(base).readlines()
    for start, end, replacement in reversed(ordered):
        lines[start:end] = replacement
    return b"".join(lines) if all(line.endswith(b"\n") for line in lines[:-1]) else None
