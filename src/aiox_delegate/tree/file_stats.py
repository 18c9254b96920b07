"""The size, mode, times and inode of every file. No git setting, index flag or ignore rule can hide a write from it.

Git may know `src/core/a.py` while the disk lists `src/Core/A.py`. Scope patterns, trees and the index all use git's
spelling, so each scan is put into it. The aliases are those of the launch, so a later rename by case is a change.
"""

import os
import re
import stat
from collections.abc import Callable, Collection, Iterable, Mapping
from operator import attrgetter
from pathlib import Path

import msgspec

from aiox_delegate.model.change import Stat
from aiox_delegate.model.text import composed, folded
from aiox_delegate.system.callers_sandbox import is_placeholder
from aiox_delegate.system.files import is_linked, until, write_atomic
from aiox_delegate.system.git.runner import joined, split

Manifest = dict[str, Stat]
SIZE, MODE, CTIME, INODE = 0, 1, 3, 4
MARKER: Stat = (0, 0, 0, 0, 0)  # A `.git` entry, or a folder that cannot be read: only its presence counts.
_fields_of = attrgetter("st_size", "st_mode", "st_mtime_ns", "st_ctime_ns", "st_ino")
_CLOCK_TICK_NS, _SECOND_NS = 20_000_000, 1_000_000_000
_STAMPED_FOLDER = re.compile(r"(?<![^/])\d{8}-\d{6}-[^/]*(?=/)")

Aliases = dict[str, str]  # From the disk's spelling to git's. A folder ends in "/".
_CACHE_SECONDS = 3


class OnDisk:
    """Answers whether a file exists, as a manifest would, where a scan would cost too much."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def __contains__(self, path: object) -> bool:
        return os.path.lexists(f"{self.root}/{path}")


def scan(root: Path, runs: Path, run_base: str | None) -> Manifest:
    """Every file and link under `root`, but for git's folders, other work trees and our run directories."""
    is_run_dir = _run_dir_test(runs, run_base)
    found: Manifest = {}
    pending = [""]
    while pending:
        folder = pending.pop()
        files, folders = _list(root, folder)
        if folder and f"{folder}.git" in files and is_linked(root / folder):
            found[f"{folder}.git"] = MARKER  # Someone else works there, and its files are not this tree's.
            continue
        found.update(files)
        pending += [f"{folder}{name}/" for name in folders if not is_run_dir(folder, name)]
    found.pop(f"{run_base}.gitignore", None)
    return found


def _list(root: Path, folder: str) -> tuple[Manifest, list[str]]:
    """One folder's files, and the names of its subfolders."""
    try:
        descriptor = os.open(f"{root}/{folder}", os.O_RDONLY | os.O_DIRECTORY)
    except (FileNotFoundError, NotADirectoryError):
        return {}, []
    except OSError:
        return {folder: MARKER}, []
    files: Manifest = {}
    folders = []
    with os.scandir(descriptor) as entries:
        # This loop runs for every file, and calls of our own in it would add a fifth to the time of a scan.
        for entry in entries:
            name = entry.name
            if name[0] == "." and name.lower() == ".git":
                if not _is_empty_folder(f"{root}/{folder}{name}"):  # codex's sandbox can leave one behind.
                    files[folder + name] = MARKER
            elif entry.is_dir(follow_symlinks=False):
                folders.append(name)
            elif entry.is_file(follow_symlinks=False) or entry.is_symlink():
                try:
                    files[folder + name] = _fields_of(entry.stat(follow_symlinks=False))
                except FileNotFoundError:
                    pass
                except OSError:
                    files[folder] = MARKER
    os.close(descriptor)
    for path in [path for path, info in files.items() if not info[SIZE]]:
        if is_placeholder(root, path):
            del files[path]
    return files, folders


def _is_empty_folder(path: str) -> bool:
    try:
        return not os.listdir(path)
    except OSError:
        return False


def outside_run_dirs(paths: Iterable[str], runs: Path, run_base: str | None) -> list[str]:
    """Leaves out what a scan leaves out as ours. A folder ends in "/"."""
    is_run_dir = _run_dir_test(runs, run_base)

    def is_in_one(path: str) -> bool:
        stamped_folders = _STAMPED_FOLDER.finditer(path)
        return any(is_run_dir(path[: found.start()], found[0]) for found in stamped_folders)

    return [path for path in paths if not is_in_one(path)]


def _run_dir_test(runs: Path, run_base: str | None) -> Callable[[str, str], bool]:
    def is_run_dir(folder: str, name: str) -> bool:
        stamped = name[8:9] == name[15:16] == "-" and (name[:8] + name[9:15]).isdigit()
        return stamped and (folder == run_base or (runs / name).is_dir())

    return is_run_dir


def is_same(one: Stat | None, other: Stat | None) -> bool:
    """The ctime does not count, since our own links change it."""
    if one is None or other is None:
        return one == other
    return one[:CTIME] == other[:CTIME] and one[INODE] == other[INODE]


def stat_of(root: Path, path: str) -> Stat | None:
    """None unless a file or a link is there."""
    try:
        info = os.lstat(f"{root}/{path}")
    except OSError:
        return None
    if not (stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode)):
        return None
    fields: Stat = _fields_of(info)
    return fields


def too_fresh(manifest: Manifest, since_ns: int) -> list[str]:
    """Files so new that a further write could fall within the same tick of the file system's clock."""
    fine, coarse = since_ns - _CLOCK_TICK_NS, since_ns - 2 * _SECOND_NS
    recent = {path: info[CTIME] for path, info in manifest.items() if info[CTIME] > coarse}
    # A time in whole seconds shows a coarse clock, such as FAT's.
    return [path for path, changed in recent.items() if changed > fine or changed % _SECOND_NS == 0]


def differing(old: Manifest, new: Manifest) -> set[str]:
    return {path for path, _ in old.items() ^ new.items()}


def save(manifest: Manifest, path: Path) -> None:
    write_atomic(path, msgspec.msgpack.encode((joined(manifest), list(manifest.values()))), 0o600)


def load(path: Path) -> Manifest:
    names, stats = msgspec.msgpack.decode(path.read_bytes(), type=tuple[bytes, list[Stat]])
    return dict(zip(split(names), stats, strict=True))


def find_aliases(root: Path, tracked: Collection[str], on_disk: Collection[str]) -> Aliases:
    unlisted = {folded(path): path for path in tracked if path not in on_disk}
    if not unlisted:
        return {}
    aliases = {}
    for path in on_disk:
        in_git = None if path in tracked else unlisted.get(folded(path))
        if in_git and os.path.lexists(root / in_git):
            aliases[path] = in_git
    return aliases | _folder_aliases(aliases, tracked)


def _folder_aliases(files: Aliases, tracked: Collection[str]) -> Aliases:
    """These give a new file the spelling of its neighbours."""
    folders = {}
    for on_disk, in_git in files.items():
        for disk_folder, git_folder in zip(Path(on_disk).parents, Path(in_git).parents, strict=True):
            if disk_folder != git_folder:
                folders[f"{disk_folder}/"] = f"{git_folder}/"
    # Git can hold two spellings of one folder. Then the disk's own is as good as the other.
    return {name: alias for name, alias in folders.items() if not any(path.startswith(name) for path in tracked)}


def respelled(path: str, aliases: Mapping[str, str]) -> str:
    if not aliases:
        return path
    if path in aliases:
        return aliases[path]
    end = len(path)
    while (end := path.rfind("/", 0, end)) > 0:
        folder = path[: end + 1]
        if folder in aliases:
            return aliases[folder] + path[end + 1 :]
    return path


def await_agreement(root: Path, manifest: Manifest, aliases: Aliases) -> list[str]:
    """A FUSE disk caches each spelling apart, so git's can show an old size for a second. Gives those that did."""

    def is_stale(path: str) -> bool:
        try:
            return os.lstat(root / path).st_size != manifest[path][SIZE]
        except OSError:
            return False

    stale = [path for path in aliases.values() if path in manifest and is_stale(path)]
    until(lambda: not any(map(is_stale, stale)), _CACHE_SECONDS)
    return stale


def in_gits_spelling(manifest: Manifest, aliases: Aliases, *, composes_accents: bool) -> Manifest:
    """`composes_accents` is git's `core.precomposeUnicode`, which it sets on macOS."""
    if composes_accents and not all(path.isascii() for path in manifest):
        manifest = {composed(path): info for path, info in manifest.items()}
    if aliases:
        manifest = {respelled(path, aliases): info for path, info in manifest.items()}
    return manifest
