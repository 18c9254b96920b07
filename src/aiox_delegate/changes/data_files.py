"""Finding the user's ignored data: the ignored files that no build or install brings back, and nested clones."""

import os
import re
import stat
from collections.abc import Collection
from pathlib import Path

from aiox_delegate.changes.file_stats import Manifest, OnDisk, Stat
from aiox_delegate.git import ignore
from aiox_delegate.model.change import Baseline
from aiox_delegate.model.untracked import kind_of_folder, never_lands
from aiox_delegate.process.git_folders import is_linked

# Where git ignores one of these by itself, it lies among the sources that it was compiled from.
_COMPILED = (".pyc", ".class", ".o")
_WRITTEN_WHILE_WORKING = re.compile(r"(?:^|/)\.idea/|\.(?:log|pid|swp)\Z")


def find(root: Path, baseline: Baseline) -> Manifest:
    """No folder of caches or dependencies is entered, so their size costs nothing."""
    found: Manifest = {}
    clones = [prefix for prefix in baseline.layers if prefix and (root / prefix / ".git").is_dir()]
    pending = [entry for entry in (*baseline.ignored, *clones) if not entry.endswith(_COMPILED)]
    while pending:
        path = pending.pop()
        if path in baseline.kept or path == baseline.run_base or _is_replaceable(root, path):
            continue
        if path.endswith("/"):
            pending += _entries(root, path)
        elif info := stat_of(root, path):
            found[path] = info
    return found


def is_left_to_git(root: Path, path: str, ignored: Collection[str]) -> bool:
    """A nested clone counts as data only once it has been deleted. Until then, git follows what happens in it."""
    clone, git_folder, _ = path.partition("/.git/")
    if git_folder:
        return os.path.exists(f"{root}/{clone}/.git")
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
        return never_lands(path, ()) or _WRITTEN_WHILE_WORKING.search(path) is not None
    folder = root / path
    is_other_work_tree = os.path.isfile(folder / ".git") and is_linked(folder)
    return kind_of_folder(path, OnDisk(root)) != "data" or folder.name == ".aiox" or is_other_work_tree


def _entries(root: Path, folder: str) -> list[str]:
    try:
        with os.scandir(root / folder) as entries:
            return [folder + each.name + ("/" if each.is_dir(follow_symlinks=False) else "") for each in entries]
    except OSError:
        return []
