"""Keeping the ignored data that an executor deletes or overwrites, since git holds no copy of it.

All of it is held while the executor works. When that ends, what was altered joins the files that `restore` brings
back, and the rest is let go.
"""

import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.changes import data_files, file_stats
from aiox_delegate.changes.baseline import MANIFEST
from aiox_delegate.changes.file_stats import CTIME, MODE, Manifest, Stat
from aiox_delegate.model.change import Baseline
from aiox_delegate.model.errors import some
from aiox_delegate.model.kept import KeptFile
from aiox_delegate.model.run import Run
from aiox_delegate.process.atomic_files import clone
from aiox_delegate.store.own_writes import is_own
from aiox_delegate.store.private_copies import DISPLACED
from aiox_delegate.store.records import Record

_INODE = 4  # Its place in a `Stat`.
_SHELF = "held"  # In a record. Each file there is named by its place in the list.
_LIST, _FOLDER_LIST = "list.msgpack", "folders.msgpack"
_DOCUMENT = "ignored_data"
_BEFORE_WAIT = "ignored_data_before_wait"  # The same, for what this attempt altered before it waited.
_REMOVED_FOLDERS = "ignored_folders"
_BROUGHT_BACK = "ignored_data_back"  # The paths that a rollback put back before this attempt.


class Altered(Struct, frozen=True):
    """A file that was deleted or overwritten while an executor worked."""

    record: str  # The name of that attempt.
    original: KeptFile | None  # None if the file was past the limits.
    left: Stat | None = None  # The file as that attempt left it. None if it was deleted.
    is_executors: bool = True  # False if it was written after a lost run had last been seen alive.


def hold(record: Record, run: Run) -> None:
    """Called before the executor starts. A run in a worktree leaves the user's files alone."""
    if record.has(_DOCUMENT):  # The executor goes on after a wait.
        record.write(_BEFORE_WAIT, _altered_by([record]))
        record.discard(_DOCUMENT)
    baseline = None if run.in_worktree else record.get("baseline", Baseline)
    data = data_files.find(run.root, baseline) if baseline else data_files.Data()
    found = data.files
    if not (found or data.folders) and not altered(record):
        return
    shelf = record.folder / _SHELF
    shelf.mkdir(0o700, exist_ok=True)
    ways = data_files.ways_to_keep(run.root, found, shelf)
    for number, (path, way) in enumerate(ways.items()):
        _shelve(f"{run.root}/{path}", f"{shelf}/{number}", way)
    if linked := {path: found[path] for path, way in ways.items() if way == "link"}:
        _overlook_links(record, run.root, linked)
    modes = {path: (0, mode, 0, 0, 0) for path, mode in data.folders.items()}
    file_stats.save(modes, shelf / _FOLDER_LIST)
    file_stats.save({path: found[path] for path in ways}, shelf / _LIST)


def _shelve(source: str, target: str, way: data_files.Way) -> None:
    try:
        if way == "copy":
            shutil.copy2(source, target, follow_symlinks=False)
        elif way == "clone":
            clone(source, target)
        elif way == "link":
            os.link(source, target, follow_symlinks=False)
    except OSError:  # The file is unreadable, or lies on another disk.
        Path(target).unlink(missing_ok=True)


def _overlook_links(record: Record, root: Path, linked: Manifest) -> None:
    """A new link changes a file's ctime, which the review would take for the executor's doing."""
    manifest = file_stats.load(record.folder / MANIFEST)
    for path, before in linked.items():
        if manifest.get(path) == before:
            manifest[path] = data_files.stat_of(root, path) or before
    file_stats.save(manifest, record.folder / MANIFEST)


def settle(record: Record, run: Run, ended_at: float | None) -> None:
    """Called when the executor has ended. `ended_at` is given if that was some time ago."""
    shelf = record.folder / _SHELF
    if not shelf.exists():
        return
    if (shelf / _LIST).exists() and not record.has(_DOCUMENT):
        _note_removed_folders(record, run.root, shelf)
        record.write(_DOCUMENT, _keep_altered(record, run.root, shelf, ended_at))
    shutil.rmtree(shelf, ignore_errors=True)


def _note_removed_folders(record: Record, root: Path, shelf: Path) -> None:
    folders = file_stats.load(shelf / _FOLDER_LIST) if (shelf / _FOLDER_LIST).exists() else {}
    ignored = set(record.read("baseline", Baseline).ignored)
    gone = [path for path in folders if not is_folder(root / path)]
    removed = {path: folders[path][MODE] for path in gone if not data_files.is_left_to_git(root, path, ignored)}
    if removed:
        record.write(_REMOVED_FOLDERS, removed | (record.get(_REMOVED_FOLDERS, dict[str, int]) or {}))


def is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _keep_altered(record: Record, root: Path, shelf: Path, ended_at: float | None) -> dict[str, Altered]:
    files = file_stats.load(shelf / _LIST)
    # An earlier attempt has kept the user's version of these, and nobody else has touched them since.
    found = {path: file for path, file in altered(record).items() if is_same(files.get(path), file.left)}
    ignored = set(record.read("baseline", Baseline).ignored)
    copies = {}
    for number, (path, before) in enumerate(files.items()):
        now = data_files.stat_of(root, path)
        if path in found or is_same(now, before) or (now and data_files.is_running_record(path)):
            continue
        if data_files.is_left_to_git(root, path, ignored) or is_own(record.store.home, root / path):
            continue
        held = data_files.stat_of(shelf, str(number))
        if _is_intact(held, before) or (held and data_files.is_running_record(path)):
            copies[root / path] = shelf / str(number)
        else:
            found[path] = Altered(record.name, original=None)
    if copies:
        from aiox_delegate.changes.safekeeping import Keeper  # Start-up: most runs alter no ignored data.

        for file, original in Keeper(record, "executor").take_in(copies).items():
            found[str(file.relative_to(root))] = Altered(record.name, original)
    return {path: _as_left(file, data_files.stat_of(root, path), ended_at) for path, file in found.items()}


def _is_intact(held: Stat | None, before: Stat) -> bool:
    """A write in place changes a hard link too."""
    return held is not None and (held[_INODE] != before[_INODE] or is_same(held, before))


def _as_left(file: Altered, now: Stat | None, ended_at: float | None) -> Altered:
    is_later = now and ended_at and now[CTIME] > ended_at * 1e9
    return replace(file, left=now, is_executors=not is_later)


def is_same(one: Stat | None, other: Stat | None) -> bool:
    """The ctime does not count, since our own links change it."""
    if one is None or other is None:
        return one == other
    return one[:CTIME] == other[:CTIME] and one[_INODE] == other[_INODE]


def altered(record: Record) -> dict[str, Altered]:
    """Over all attempts."""
    return _altered_by(record.attempts())


def altered_after(record: Record, number: int) -> dict[str, Altered]:
    """Less the files that are as the attempt with this number left them."""
    earlier = _altered_by([attempt for attempt in record.attempts() if attempt.stored().attempt <= number])
    return {path: file for path, file in altered(record).items() if not _is_as_left(file, earlier.get(path))}


def _is_as_left(file: Altered, earlier: Altered | None) -> bool:
    return earlier is not None and is_same(file.left, earlier.left)


def _altered_by(attempts: list[Record]) -> dict[str, Altered]:
    found: dict[str, Altered] = {}
    for attempt in attempts:
        for path in attempt.get(_BROUGHT_BACK, list[str]) or ():
            found.pop(path, None)
        for document in (_BEFORE_WAIT, _DOCUMENT):
            found |= attempt.get(document, dict[str, Altered]) or {}
    return found


def removed_folders(record: Record, after: int = 0) -> dict[str, int]:
    """Those that the attempts after this one removed, each with its permissions."""
    folders: dict[str, int] = {}
    for attempt in reversed(record.attempts()):
        if attempt.stored().attempt > after:
            folders |= attempt.get(_REMOVED_FOLDERS, dict[str, int]) or {}
    return folders


def note_brought_back(next_attempt: Record, paths: Collection[str]) -> None:
    """These files are the user's again."""
    next_attempt.write(_BROUGHT_BACK, sorted(paths))


def launch_versions(record: Record) -> dict[str, Path | None]:
    """Each altered file with the copy of what it held before, or None if there is no copy."""
    versions: dict[str, Path | None] = {}
    for path, file in altered(record).items():
        versions[path] = None
        if file.original and file.original.kind == "file":
            versions[path] = record.store.record(file.record).folder / DISPLACED / file.original.content
    return versions


def notes(record: Record) -> Iterator[str]:
    files = altered(record)
    kept = {"".join(path.partition("/.git/")[:2]) for path, file in files.items() if file.original}
    lost = [path for path, file in files.items() if not file.original]
    what = "ignored files were deleted or overwritten during the run"
    if kept:
        yield f"{what}, and a reject or `aiox-delegate restore {record.name} PATH` puts them back: {some(sorted(kept))}"
    if lost:
        yield f"{what}, and cannot be restored, since they were too large or too many to copy: {some(sorted(lost))}"
