"""Keeping copies of untracked files equal to their originals, at the cost of looking at both."""

import os
import shutil
import stat
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from aiox_delegate.model.change import Stat
from aiox_delegate.model.untracked import holds_secrets, is_stored_result, is_tool_output
from aiox_delegate.system.files import write_atomic
from aiox_delegate.system.git.runner import joined, split
from aiox_delegate.tree import file_stats, worktree
from aiox_delegate.tree.file_stats import Manifest

Pairs = dict[str, tuple[Stat, Stat]]  # For each path, the original and the copy as they were just after copying.
_LONG_AGO, _YEAR = 946_684_800, 31_536_001


class Mirror:
    def __init__(self, source: Path, target: Path, notes: Path, seen_at: Path) -> None:
        """A link or an editable install that leads into `source` is turned to where checks see `target`."""
        self._source, self._target, self._notes, self._seen_at = source, target, notes, seen_at

    def update(self, files: Collection[str], folders: Collection[str], spared: Collection[str]) -> None:
        """Leaves the paths in `spared` as they are."""
        known = self._load()
        for folder in folders:
            known |= self._copy_if_absent(folder)
        originals = _stats(self._source, files, folders)
        originals = {path: info for path, info in originals.items() if not is_stored_result(path)}
        copies = _stats(self._target, files, folders)
        for path in copies.keys() - originals.keys():
            if path not in spared and not _is_bytecode(path):
                remove(self._target, path)
        stale = [
            path
            for path, original in originals.items()
            if known.get(path) != (original, copies.get(path)) and path not in spared and not _is_bytecode(path)
        ]
        loose = set(files)
        for path in stale:
            self._copy(path, is_installed=path not in loose)
        copies |= _stats(self._target, stale, ())
        if stale or len(known) != len(originals):
            self._save({path: (info, copies[path]) for path, info in originals.items() if path in copies})

    def substitute(self, versions: Mapping[str, Path]) -> None:
        """Gives these paths other content, until the next update."""
        for path, version in versions.items():
            self._copy(path, is_installed=False, version=version)

    def _copy_if_absent(self, folder: str) -> Pairs:
        """One `cp` is several times faster than copying file by file."""
        if os.path.lexists(self._target / folder) or not is_inside(self._target, folder):
            return {}
        originals = _stats(self._source, (), [folder])
        worktree.copy_in(self._source, self._target, [folder], self._seen_at)
        copies = _stats(self._target, (), [folder])
        pairs = {path: (info, copies[path]) for path, info in originals.items() if path in copies}
        self._save(self._load() | pairs)
        return pairs

    def _copy(self, path: str, *, is_installed: bool, version: Path | None = None) -> None:
        if not is_inside(self._target, path):
            return
        copy = self._target / path
        remove(self._target, path)
        forget_bytecode(self._target, path)
        # The original may be unreadable or gone by now, and a file and a folder may have changed places.
        with suppress(PermissionError, FileNotFoundError, FileExistsError, NotADirectoryError, IsADirectoryError):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(version or self._source / path, copy, follow_symlinks=False)
            worktree.relocate_file(copy, path, self._source, self._seen_at)
            if not (is_installed or holds_secrets(path)):
                # It may have been built from other code, so `make` must never take it for up to date.
                # Each version still gets a time of its own, for the caches that compare times.
                moment = _LONG_AGO + copy.lstat().st_mtime_ns % _YEAR
                os.utime(copy, (moment, moment), follow_symlinks=False)

    def _load(self) -> Pairs:
        if not self._notes.exists():
            return {}
        names, pairs = msgspec.msgpack.decode(self._notes.read_bytes(), type=tuple[bytes, list[tuple[Stat, Stat]]])
        return dict(zip(split(names), pairs, strict=True))

    def _save(self, pairs: Pairs) -> None:
        write_atomic(self._notes, msgspec.msgpack.encode((joined(pairs), list(pairs.values()))))


def is_inside(root: Path, path: str) -> bool:
    """Whether no link stands on the way to this path. A check could have left one that leads anywhere."""
    parent = os.path.dirname(f"{root}/{path.rstrip('/')}")
    return os.path.realpath(parent) == parent


def remove(root: Path, path: str) -> None:
    target = root / path
    if not is_inside(root, path) or not os.path.lexists(target):
        return
    if stat.S_ISDIR(target.lstat().st_mode):
        worktree.remove_tree(target)
    else:
        target.unlink()


def forget_bytecode(root: Path, path: str) -> None:
    """Python would trust old bytecode for a new source of the same size and second."""
    if not path.endswith(".py"):
        return
    folder, name = os.path.split(path)
    cache = os.path.join(folder, "__pycache__")
    with suppress(OSError):
        for compiled in os.listdir(root / cache):
            if compiled.startswith(name.removesuffix("py")):
                remove(root, f"{cache}/{compiled}")


def _is_bytecode(path: str) -> bool:
    return path.endswith(".pyc") and is_tool_output(path)


def _stats(root: Path, files: Iterable[str], folders: Iterable[str]) -> Manifest:
    found: Manifest = {}
    for path in files:
        with suppress(OSError):
            info = os.lstat(f"{root}/{path}")
            found[path] = (info.st_size, info.st_mode, info.st_mtime_ns, info.st_ctime_ns, info.st_ino)
    for folder in folders:
        scanned = file_stats.scan(root / folder, Path(os.devnull), None)
        found |= {folder + path: info for path, info in scanned.items() if info != file_stats.MARKER}
    return found
