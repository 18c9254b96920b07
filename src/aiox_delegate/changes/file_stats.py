"""The size, mode, times and inode of every file. No git setting, index flag or ignore rule can hide a write from it."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from pathlib import Path

import msgspec

from aiox_delegate.git.runner import joined, split
from aiox_delegate.process import second_core
from aiox_delegate.process.atomic_files import write_atomic
from aiox_delegate.process.git_folders import is_linked

Stat = tuple[int, int, int, int, int]  # size, mode, mtime, ctime, inode
Manifest = dict[str, Stat]
SIZE, MODE, CTIME = 0, 1, 3
MARKER: Stat = (0, 0, 0, 0, 0)  # A `.git` entry, or a folder that cannot be read: only its presence counts.
_fields_of = attrgetter("st_size", "st_mode", "st_mtime_ns", "st_ctime_ns", "st_ino")
_CLOCK_TICK_NS, _SECOND_NS = 20_000_000, 1_000_000_000
_STAMPED_FOLDER = re.compile(r"(?<![^/])\d{8}-\d{6}-[^/]*(?=/)")
_FOLDERS_WORTH_SHARING = 500  # Fewer take less time than starting a second process does.


class OnDisk:
    """Answers whether a file exists, as a manifest would, where a scan would cost too much."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def __contains__(self, path: object) -> bool:
        return os.path.lexists(f"{self.root}/{path}")


def scan(root: Path, runs: Path, run_base: str | None) -> Manifest:
    """Every file and link under `root`, but for git's folders, other work trees and our run directories."""
    walk = _Walk(root, _run_dir_test(runs, run_base))
    pending = deque([""])
    while pending and not (len(pending) >= _FOLDERS_WORTH_SHARING and second_core.is_usable()):
        pending += walk.visit(pending.popleft())
    if pending:
        folders = list(pending)
        other_half = second_core.start(lambda: _packed(_Walk(root, walk.is_run_dir).descend(folders[1::2])))
        walk.descend(folders[::2])
        walk.found.update(_unpacked(other_half()))
    walk.found.pop(f"{run_base}.gitignore", None)
    return walk.found


class _Walk:
    def __init__(self, root: Path, is_run_dir: Callable[[str, str], bool]) -> None:
        self.root, self.is_run_dir = root, is_run_dir
        self.found: Manifest = {}

    def visit(self, folder: str) -> list[str]:
        """Notes the folder's files, and gives the subfolders that are still to be visited."""
        files, folders = _list(self.root, folder)
        if folder and f"{folder}.git" in files and is_linked(self.root / folder):
            self.found[f"{folder}.git"] = MARKER  # Someone else works there, and its files are not this tree's.
            return []
        self.found.update(files)
        return [f"{folder}{name}/" for name in folders if not self.is_run_dir(folder, name)]

    def descend(self, pending: list[str]) -> Manifest:
        while pending:
            pending += self.visit(pending.pop())
        return self.found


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
    placeholder = f"{folder}.codex"  # The sandbox of an older codex leaves this empty file behind.
    if placeholder in files and not files[placeholder][SIZE]:
        del files[placeholder]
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


def too_fresh(manifest: Manifest, since_ns: int) -> list[str]:
    """Files so new that a further write could fall within the same tick of the file system's clock."""
    fine, coarse = since_ns - _CLOCK_TICK_NS, since_ns - 2 * _SECOND_NS
    recent = {path: info[CTIME] for path, info in manifest.items() if info[CTIME] > coarse}
    # A time in whole seconds shows a coarse clock, such as FAT's.
    return [path for path, changed in recent.items() if changed > fine or changed % _SECOND_NS == 0]


def differing(old: Manifest, new: Manifest) -> set[str]:
    return {path for path, _ in old.items() ^ new.items()}


def save(manifest: Manifest, path: Path) -> None:
    write_atomic(path, _packed(manifest), 0o600)


def load(path: Path) -> Manifest:
    return dict(_unpacked(path.read_bytes()))


def _packed(manifest: Manifest) -> bytes:
    return msgspec.msgpack.encode((joined(manifest), list(manifest.values())))


def _unpacked(packed: bytes) -> Iterator[tuple[str, Stat]]:
    names, stats = msgspec.msgpack.decode(packed, type=tuple[bytes, list[Stat]])
    return zip(split(names), stats, strict=True)
