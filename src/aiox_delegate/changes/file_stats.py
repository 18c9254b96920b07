"""The size, mode, times and inode of every file. No git setting, index flag or ignore rule can hide a write from it."""

import os
import re
from collections.abc import Callable, Iterable
from operator import attrgetter
from pathlib import Path

import msgspec

from aiox_delegate.git.runner import joined, split
from aiox_delegate.process.atomic_files import write_atomic
from aiox_delegate.process.git_folders import is_linked

Stat = tuple[int, int, int, int, int]  # size, mode, mtime, ctime, inode
Manifest = dict[str, Stat]
SIZE, MODE, CTIME = 0, 1, 3
MARKER: Stat = (0, 0, 0, 0, 0)  # A `.git` entry, or a folder that cannot be read: only its presence counts.
_fields_of = attrgetter("st_size", "st_mode", "st_mtime_ns", "st_ctime_ns", "st_ino")
_CLOCK_TICK_NS, _SECOND_NS = 20_000_000, 1_000_000_000
_STAMPED_FOLDER = re.compile(r"(?<![^/])\d{8}-\d{6}-[^/]*(?=/)")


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
    write_atomic(path, msgspec.msgpack.encode((joined(manifest), list(manifest.values()))), 0o600)


def load(path: Path) -> Manifest:
    names, stats = msgspec.msgpack.decode(path.read_bytes(), type=tuple[bytes, list[Stat]])
    return dict(zip(split(names), stats, strict=True))
