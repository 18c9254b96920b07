"""The user's ignored data, which no build or install brings back: finding it, and choosing how to keep each file."""

import os
import shutil
import stat
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct

from aiox_delegate.changes.file_stats import MODE, SIZE, Manifest, OnDisk, Stat
from aiox_delegate.git import ignore
from aiox_delegate.model.change import Baseline
from aiox_delegate.model.errors import some
from aiox_delegate.model.untracked import kind_of_folder, never_lands, outermost
from aiox_delegate.process.atomic_files import clone
from aiox_delegate.process.git_folders import is_linked

# Where git ignores one of these by itself, it lies among the sources that it was compiled from.
_COMPILED = (".pyc", ".class", ".o")
_OF_A_LIVE_PROCESS = (".pid", ".swp")  # One that came back would claim that its process still runs.

_MOST_COPIED_BYTES, _MOST_COPIED_FILES = 1 << 30, 10_000
_MOST_HELD_FILES = 100_000
_LARGE = 1 << 20  # The limit on bytes leaves room for so few such files that their number needs no limit.
_BLOCK = 4096

# A hard link outlasts a deletion, but not a write in place.
Way = Literal["copy", "clone", "link", "none"]


class Data(Struct, frozen=True):
    files: Manifest = {}
    folders: dict[str, int] = {}  # Each with its permissions. A database needs those, and its empty folders too.


def find(root: Path, baseline: Baseline) -> Data:
    """No folder of caches or dependencies is entered, so their size costs nothing."""
    found = Data()
    clones = [prefix for prefix in baseline.layers if prefix and (root / prefix / ".git").is_dir()]
    pending = [entry for entry in (*baseline.ignored, *clones) if not _is_part_of_a_tools_work(root, entry)]
    while pending:
        path = pending.pop()
        if path in baseline.kept or path == baseline.run_base or _is_replaceable(root, path):
            continue
        if path.endswith("/"):
            pending += _entries(root, path)
            with suppress(OSError):
                found.folders[path] = stat.S_IMODE(os.lstat(root / path).st_mode)
        elif info := stat_of(root, path):
            found.files[path] = info
    return found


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
    ways = ways_to_keep(root, find(root, baseline).files, folder)
    at_risk = [path for path, way in ways.items() if way == "none" or (way == "link" and not is_running_record(path))]
    if not at_risk:
        return []
    ignored = set(baseline.ignored)
    by_entry: dict[str, list[str]] = {}
    for path in reversed(at_risk):
        by_entry.setdefault(ignore.covering(path, ignored) or f"{path.partition('/')[0]}/", []).append(path)
    names = [paths[0] if len(paths) == 1 else f"{len(paths)} files in {entry}" for entry, paths in by_entry.items()]
    problem = f"this ignored data is too large to keep, so the executor could destroy it: {some(names)}"
    return [f"{problem}; with --worktree it works away from your files"]


def is_running_record(path: str) -> bool:
    """The user's own programs write to logs and an editor's settings all day, so only their deletion is undone."""
    return path.endswith(".log") or "/.idea/" in f"/{path}"


def is_left_to_git(root: Path, path: str, ignored: Collection[str]) -> bool:
    """A nested clone counts as data only once it has been deleted. Until then, git follows what happens in it."""
    work_tree, git_folder, _ = path.partition("/.git/")
    if git_folder:
        return os.path.exists(f"{root}/{work_tree}/.git")
    if ignore.covering(path, ignored):
        return False
    return any((root / folder / ".git").exists() for folder in Path(path).parents[:-1])


def stat_of(root: Path, path: str) -> Stat | None:
    """None unless a file or a link is there."""
    try:
        info = os.lstat(f"{root}/{path}")
    except OSError:
        return None
    if not (stat.S_ISREG(info.st_mode) or stat.S_ISLNK(info.st_mode)):
        return None
    return info.st_size, info.st_mode, info.st_mtime_ns, info.st_ctime_ns, info.st_ino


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
