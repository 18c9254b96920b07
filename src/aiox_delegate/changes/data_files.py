"""Finding the user's ignored data: the ignored files that no build or install brings back, and nested clones."""

import os
import re
import stat
from collections.abc import Collection
from pathlib import Path

from aiox_delegate.changes.file_stats import Manifest, Stat
from aiox_delegate.git import ignore
from aiox_delegate.model.change import Baseline
from aiox_delegate.model.untracked import is_cache, is_generated
from aiox_delegate.process.git_folders import is_linked

_MADE_BY_TOOLS = re.compile(
    r"(?:^|/)(?:\.aiox|\.idea|\.cache|__pycache__|__pypackages__|\.yarn|\.pnpm-store|\.terraform|\.dart_tool"
    r"|\.angular|\.direnv|\.pixi|\.build|_build|Pods|obj|bin/(?:Debug|Release))/\Z"
    r"|\.(?:log|pid|swp|pyc|class|o)\Z"
)
# A folder named `out` holds a build beside one of these files. Anywhere else it may hold results.
_BUILT_INTO_OUT = ("package.json", "pom.xml", "build.gradle", "build.gradle.kts", "CMakeLists.txt")


def find(root: Path, baseline: Baseline) -> Manifest:
    """No folder of caches or dependencies is entered, so their size costs nothing."""
    found: Manifest = {}
    clones = [prefix for prefix in baseline.layers if prefix and (root / prefix / ".git").is_dir()]
    pending = [*baseline.ignored, *clones]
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
    if is_cache(path, ()) or _MADE_BY_TOOLS.search(path):
        return True
    if not path.endswith("/"):
        return False
    folder = root / path
    if folder.name == "out":
        return any(os.path.exists(folder.parent / name) for name in _BUILT_INTO_OUT)
    is_environment = os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")
    is_other_work_tree = os.path.isfile(folder / ".git") and is_linked(folder)
    return is_generated(f"{folder.name}/") or is_environment or is_other_work_tree


def _entries(root: Path, folder: str) -> list[str]:
    try:
        with os.scandir(root / folder) as entries:
            return [folder + each.name + ("/" if each.is_dir(follow_symlinks=False) else "") for each in entries]
    except OSError:
        return []
