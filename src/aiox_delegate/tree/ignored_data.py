"""Keeping the ignored data that an executor deletes or overwrites, since no build, install or git brings it back.

All of it is held while the executor works. When that ends, what was altered goes to `safekeeping`, from where a reject
or `restore` puts it back. The rest is let go.
"""

import os
import re
import shutil
import stat
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import psutil
from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.model.change import (
    Altered,
    Baseline,
    KeptFile,
    Stat,
)
from aiox_delegate.model.errors import some
from aiox_delegate.model.run import Run
from aiox_delegate.model.untracked import is_named_as_data, kind_of_folder, may_hold_data, never_lands, outermost
from aiox_delegate.store.own_writes import is_own
from aiox_delegate.store.records import Record
from aiox_delegate.system.files import clone, is_linked
from aiox_delegate.system.git import ignore
from aiox_delegate.system.git.checkout import Checkout
from aiox_delegate.tree import file_stats, safekeeping
from aiox_delegate.tree.file_stats import CTIME, INODE, MODE, SIZE, Manifest, OnDisk, is_same, stat_of
from aiox_delegate.tree.safekeeping import Keeper

_LIST, _FOLDER_LIST = "list.msgpack", "folders.msgpack"

# Where git ignores one of these by itself, it lies among the sources that it was compiled from.
_COMPILED = (".pyc", ".class", ".o")
_OF_A_LIVE_PROCESS = (".pid", ".swp")  # One that came back would claim that its process still runs.

_MOST_COPIED_BYTES, _MOST_COPIED_FILES = 1 << 30, 10_000
_MOST_HELD_FILES = 100_000
_LARGE = 1 << 20  # The limit on bytes leaves room for so few such files that their number needs no limit.
_BLOCK = 4096

# A hard link outlasts a deletion, but not a write in place.
Way = Literal["copy", "clone", "link", "none"]

_JOURNALS = ("-wal", "-shm", "-journal")  # SQLite would replay one of these into the database that comes back.


def hold(record: Record, run: Run) -> None:
    """Called before the executor starts. A run in a worktree leaves the user's files alone."""
    if record.altered_data.exists():  # The executor goes on after a wait.
        record.altered_before_wait.write(_altered_by([record]))
        record.altered_data.discard()
    baseline = None if run.in_worktree else record.baseline.get()
    data = _find_data(run.root, baseline) if baseline else Data()
    found = data.files
    if not (found or data.folders) and not altered(record):
        return
    shelf = record.held_data
    shelf.mkdir(0o700, exist_ok=True)
    ways = ways_to_keep(run.root, found, shelf)
    for number, (path, way) in enumerate(ways.items()):
        _shelve(f"{run.root}/{path}", f"{shelf}/{number}", way)
    if linked := {path: found[path] for path, way in ways.items() if way == "link"}:
        _overlook_links(record, run.root, linked)
    modes = {path: (0, mode, 0, 0, 0) for path, mode in data.folders.items()}
    file_stats.save(modes, shelf / _FOLDER_LIST)
    file_stats.save({path: found[path] for path in ways}, shelf / _LIST)


def _shelve(source: str, target: str, way: Way) -> None:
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
    manifest = file_stats.load(record.manifest)
    for path, before in linked.items():
        if manifest.get(path) == before:
            manifest[path] = stat_of(root, path) or before
    file_stats.save(manifest, record.manifest)


def settle(record: Record, run: Run, ended_at: float | None) -> None:
    """Called when the executor has ended. `ended_at` is given if that was some time ago."""
    shelf = record.held_data
    if not shelf.exists():
        return
    if (shelf / _LIST).exists() and not record.altered_data.exists():
        _note_removed_folders(record, run.root, shelf)
        record.altered_data.write(_keep_altered(record, run.root, shelf, ended_at))
    shutil.rmtree(shelf, ignore_errors=True)


def _note_removed_folders(record: Record, root: Path, shelf: Path) -> None:
    folders = file_stats.load(shelf / _FOLDER_LIST) if (shelf / _FOLDER_LIST).exists() else {}
    ignored = set(record.baseline.read().ignored)
    gone = [path for path in folders if not is_folder(root / path) or safekeeping.files_above(root, [path])]
    removed = {path: folders[path][MODE] for path in gone if not _is_left_to_git(root, path, ignored)}
    if removed:
        record.removed_folders.write(removed | (record.removed_folders.get() or {}))


def is_folder(path: Path) -> bool:
    return os.path.isdir(path) and not os.path.islink(path)


def _keep_altered(record: Record, root: Path, shelf: Path, ended_at: float | None) -> dict[str, Altered]:
    files = file_stats.load(shelf / _LIST)
    # An earlier attempt has kept the user's version of these, and nobody else has touched them since.
    found = {path: file for path, file in altered(record).items() if is_same(files.get(path), file.left)}
    ignored = set(record.baseline.read().ignored)
    on_disk = _stats(root, files.keys() | found.keys())
    copies = {}
    for number, (path, before) in enumerate(files.items()):
        now = on_disk[path]
        if path in found or now == before or (now and _is_running_record(path)):
            continue
        held = stat_of(shelf, str(number))
        # `cp -p` may change only the ctime, and so does a new link. A copy can tell which it was.
        if is_same(now, before) and not _is_a_copy(held, before):
            continue
        if _is_left_to_git(root, path, ignored) or is_own(record.store.home, root / path):
            continue
        if _is_intact(held, before) or (held and _is_running_record(path)):
            copies[root / path] = shelf / str(number)
        else:
            found[path] = Altered(record.name, original=None)
    if copies:
        for file, original in Keeper(record, "executor").take_in(copies).items():
            found[str(file.relative_to(root))] = Altered(record.name, original)
    return {path: _as_left(file, on_disk[path], ended_at) for path, file in found.items()}


def _stats(root: Path, paths: Collection[str]) -> dict[str, Stat | None]:
    """A file is gone if a link has taken the place of its folder, wherever that link leads."""
    links = {f"{link.relative_to(root)}/" for link in safekeeping.files_above(root, paths)}
    return {path: None if ignore.covering(path, links) else stat_of(root, path) for path in paths}


def _is_a_copy(held: Stat | None, before: Stat) -> bool:
    return held is not None and held[INODE] != before[INODE]


def _is_intact(held: Stat | None, before: Stat) -> bool:
    """A write in place changes a hard link too."""
    return _is_a_copy(held, before) or is_same(held, before)


def _as_left(file: Altered, now: Stat | None, ended_at: float | None) -> Altered:
    is_later = now and ended_at and now[CTIME] > ended_at * 1e9
    return replace(file, left=now, is_executors=not is_later)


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
        for path in attempt.data_brought_back.get() or ():
            found.pop(path, None)
        for document in (attempt.altered_before_wait, attempt.altered_data):
            found |= document.get() or {}
    return found


def removed_folders(record: Record, after: int = 0) -> dict[str, int]:
    """Those that the attempts after this one removed, each with its permissions."""
    folders: dict[str, int] = {}
    for attempt in reversed(record.attempts()):
        if attempt.stored().attempt > after:
            folders |= attempt.removed_folders.get() or {}
    return folders


def note_brought_back(next_attempt: Record, paths: Collection[str]) -> None:
    """These files are the user's again."""
    next_attempt.data_brought_back.write(sorted(paths))


def launch_versions(record: Record) -> dict[str, Path | None]:
    """Each altered file with the copy of what it held before, or None if there is no copy."""
    versions: dict[str, Path | None] = {}
    for path, file in altered(record).items():
        versions[path] = None
        if file.original and file.original.kind == "file":
            versions[path] = record.store.record(file.record).displaced_copies.path(file.original.content)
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


def put_back(keeper: Keeper, checkout: Checkout, baseline: Baseline, after: int = 0) -> tuple[set[str], list[str]]:
    """Undoes the attempts after this one. Gives the paths that are as at launch again, and a note on those left."""
    record, root = keeper.record, checkout.root
    altered = altered_after(record, after)
    originals = {path: file.original for path, file in altered.items() if file.original}
    holders = {path: record.store.record(altered[path].record) for path in originals}
    missing = [path for path in originals if not safekeeping.is_in_place(holders[path], originals[path])]
    folders = removed_folders(record, after)
    if not missing:
        put_files_back(keeper, [], folders, root)
        return set(originals), []
    in_use = _in_use(root, baseline, {path: altered[path] for path in missing})
    wanted = {path: originals[path] for path in missing if path not in in_use}

    launched_ns = record.attempts()[0].stored().created_ns
    journals = [path for path in _written_journals(root, wanted, launched_ns) if path not in originals]
    keeper.write_out(checkout, dict.fromkeys(journals), {})
    put_files_back(keeper, [(holders[path], kept) for path, kept in wanted.items()], folders, root)

    back = originals.keys() - in_use
    if not in_use:
        return back, []
    way_back = f"`aiox-delegate restore {record.name} PATH` gives their versions from before the run"
    why = "they or others of their folder have been in use since the run"
    return back, [f"these ignored files were not put back, as {why}; {way_back}: {some(sorted(in_use))}"]


def put_files_back(
    keeper: Keeper, files: Sequence[tuple[Record, KeptFile]], folders: Mapping[str, int], root: Path
) -> None:
    """Also makes these folders again. Each stays private until it is filled, and then gets its old permissions."""
    missing = [folder for folder in sorted(folders) if not is_folder(root / folder)]
    for folder in missing:
        if not safekeeping.files_above(root, [folder]):  # A link there would lead somewhere else.
            with suppress(OSError):  # A file has taken its name.
                (root / folder).mkdir(0o700, parents=True)
    safekeeping.put_files_back(keeper, files, root)
    for folder in reversed(missing):
        if is_folder(root / folder) and not safekeeping.files_above(root, [folder]):
            with suppress(OSError):  # exFAT has no permissions.
                (root / folder).chmod(folders[folder])


def _in_use(root: Path, baseline: Baseline, altered: dict[str, Altered]) -> set[str]:
    """The files of one ignored folder may be one database, so they go back together or not at all."""
    entries = set(baseline.ignored)

    def group_of(path: str) -> str:
        return re.sub(f"(?:{'|'.join(_JOURNALS)})$", "", ignore.covering(path, entries) or path)

    busy = {group_of(path) for path in _open_files(root)}
    for path, now in _stats(root, altered).items():
        if not altered[path].is_executors or not is_same(now, altered[path].left):
            busy.add(group_of(path))
    return {path for path in altered if group_of(path) in busy}


def _open_files(root: Path) -> list[str]:
    """A server that has a file open would go on writing to the one that was replaced."""
    paths = []
    for process in psutil.process_iter(["open_files"]):
        paths += [Path(file.path) for file in process.info["open_files"] or ()]
    return [str(path.relative_to(root)) for path in paths if path.is_relative_to(root)]


def _written_journals(root: Path, databases: Collection[str], since_ns: int) -> list[str]:
    written = []
    for journal in (database + ending for database in databases for ending in _JOURNALS):
        info = file_stats.stat_of(root, journal)
        if info and info[CTIME] >= since_ns:
            written.append(journal)
    return written


class Data(Struct, frozen=True):
    files: Manifest = {}
    folders: dict[str, int] = {}  # Each with its permissions. A database needs those, and its empty folders too.


def _find_data(root: Path, baseline: Baseline) -> Data:
    """No folder of caches or dependencies is entered, so their size costs nothing."""
    found = Data()
    clones = [prefix for prefix in baseline.layers if prefix and (root / prefix / ".git").is_dir()]
    pending = [entry for entry in (*baseline.ignored, *clones) if not _is_part_of_a_tools_work(root, entry)]
    while pending:
        path = pending.pop()
        if path in baseline.kept or path == baseline.run_base:
            continue
        if _is_replaceable(root, path):
            found.files.update(_data_among_build_output(root, path))
        elif path.endswith("/"):
            pending += _entries(root, path)
            with suppress(OSError):
                found.folders[path] = stat.S_IMODE(os.lstat(root / path).st_mode)
        elif info := stat_of(root, path):
            found.files[path] = info
    return found


def _data_among_build_output(root: Path, folder: str) -> Iterator[tuple[str, Stat]]:
    """People also save results in a folder such as `out/`."""
    pending = [folder] if folder.endswith("/") and may_hold_data(folder, OnDisk(root)) else []
    while pending:
        for path in _entries(root, pending.pop()):
            if path.endswith("/") and kind_of_folder(path, OnDisk(root)) in ("data", "build"):
                pending.append(path)
            elif is_named_as_data(path) and (info := stat_of(root, path)):
                yield path, info


def _is_part_of_a_tools_work(root: Path, entry: str) -> bool:
    """Under a rule such as `node_modules/*`, git lists what the folder holds. A `build/` may be tracked, though."""
    files = OnDisk(root)
    return entry.endswith(_COMPILED) or bool(outermost("cache", entry, files) or outermost("dependency", entry, files))


def ways_to_keep(root: Path, files: Manifest, folder: Path) -> dict[str, Way]:
    """How each file can be kept in `folder`. Small files come first, and a crowded folder counts as a large file."""
    neighbours = Counter(map(os.path.dirname, files))
    order = sorted(files, key=lambda path: files[path][SIZE] + _BLOCK * neighbours[os.path.dirname(path)])
    room = min(_MOST_COPIED_BYTES, shutil.disk_usage(folder).free // 4)
    ways: dict[str, Way] = {}
    for number, path in enumerate(order):
        size = files[path][SIZE]
        if size <= room and (number < _MOST_COPIED_FILES or size >= _LARGE):
            ways[path] = "copy"
            room -= size
        else:
            ways[path] = "link" if number < _MOST_HELD_FILES else "none"
    linked = [path for path in order if ways[path] == "link" and stat.S_ISREG(files[path][MODE])]
    if linked and _can_clone(root / linked[0], folder):
        ways |= dict.fromkeys(linked, "clone")
    return ways


def _can_clone(file: Path, folder: Path) -> bool:
    trial = folder / "clone-trial"
    is_cloned = clone(file, trial)
    trial.unlink(missing_ok=True)
    return is_cloned


def warnings(root: Path, baseline: Baseline, folder: Path) -> list[str]:
    """Names, before the executor starts, the data that a reject could not bring back."""
    ways = ways_to_keep(root, _find_data(root, baseline).files, folder)
    at_risk = [path for path, way in ways.items() if way == "none" or (way == "link" and not _is_running_record(path))]
    if not at_risk:
        return []
    ignored = set(baseline.ignored)
    by_entry: dict[str, list[str]] = {}
    for path in reversed(at_risk):
        by_entry.setdefault(ignore.covering(path, ignored) or f"{path.partition('/')[0]}/", []).append(path)
    names = [paths[0] if len(paths) == 1 else f"{len(paths)} files in {entry}" for entry, paths in by_entry.items()]
    problem = f"this ignored data is too large to keep, so the executor could destroy it: {some(names)}"
    return [f"{problem}; with --worktree it works away from your files"]


def _is_running_record(path: str) -> bool:
    """The user's own programs write to logs and an editor's settings all day, so only their deletion is undone."""
    return path.endswith(".log") or "/.idea/" in f"/{path}"


def _is_left_to_git(root: Path, path: str, ignored: Collection[str]) -> bool:
    """A nested clone counts as data only once it has been deleted. Until then, git follows what happens in it."""
    work_tree, git_folder, _ = path.partition("/.git/")
    if git_folder:
        return os.path.exists(f"{root}/{work_tree}/.git")
    if ignore.covering(path, ignored):
        return False
    return any((root / folder / ".git").exists() for folder in Path(path).parents[:-1])


def _is_replaceable(root: Path, path: str) -> bool:
    if "/.git/" in path:
        return False
    if not path.endswith("/"):
        return never_lands(os.path.basename(path), ()) or path.endswith(_OF_A_LIVE_PROCESS)
    folder = root / path
    is_other_work_tree = os.path.isfile(folder / ".git") and is_linked(folder)
    return kind_of_folder(path, OnDisk(root)) != "data" or folder.name == ".aiox" or is_other_work_tree


def _entries(root: Path, folder: str) -> list[str]:
    try:
        with os.scandir(root / folder) as entries:
            return [folder + each.name + ("/" if each.is_dir(follow_symlinks=False) else "") for each in entries]
    except OSError:
        return []
