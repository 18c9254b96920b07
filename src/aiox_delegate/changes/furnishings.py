"""What a scratch copy holds beside git's tree: installed dependencies, and the ignored files of the launch."""

import hashlib
import os
import time
from collections.abc import Callable, Collection, Container, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct

from aiox_delegate.changes import file_stats
from aiox_delegate.changes.file_stats import Manifest, OnDisk
from aiox_delegate.git import ignore
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import joined, split
from aiox_delegate.model.change import Trees
from aiox_delegate.model.installed import dependency_folders
from aiox_delegate.model.untracked import kind_of_folder, never_lands, outermost

_MOST_COPIED_FILES, _MOST_COPIED_BYTES = 2000, 50 << 20  # For each ignored entry.


class Furnishings(Struct, frozen=True, kw_only=True):
    """Paths are from the repository's root, and a folder's ends in a slash."""

    dependencies: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # Copied one by one, so that a file that was added to their folder stays out.
    empty_folders: tuple[str, ...] = ()
    bulky: tuple[str, ...] = ()  # Too large to copy.
    withheld: tuple[str, ...] = ()  # Files that were added to a bulky folder since the launch.
    originals: dict[str, Path] = {}  # For each of `files` that the run altered, the copy that the baseline gets.
    lent: dict[str, Path] = {}  # Those of `files` and `bulky` that a worktree lacks, each with the user's own.
    built_until: int = 0  # The last second in which something may have been built into a bulky folder.
    stamp: str = ""  # Changes when any of these does.


def choose(manifest: Manifest, ignored: Collection[str], dependencies: Collection[str]) -> Furnishings:
    """`ignored` holds the topmost ignored entries, as `git status` lists them."""
    installed = tuple(dependencies)
    groups: dict[str, list[str]] = {entry: [] for entry in ignored if _is_wanted(entry, installed, manifest)}
    folders = tuple(entry for entry in groups if entry.endswith("/"))
    for path in manifest if groups else ():
        if path.startswith(installed):
            continue
        entry = path if path in groups else path.startswith(folders) and ignore.covering(path, groups)
        if entry and manifest[path] != file_stats.MARKER and _is_wanted(path, installed, manifest):
            groups[entry].append(path)
    files: list[str] = []
    bulky: list[str] = []
    for entry, paths in groups.items():
        size = sum(manifest[path][file_stats.SIZE] for path in paths)
        if len(paths) > _MOST_COPIED_FILES or size > _MOST_COPIED_BYTES:
            bulky.append(entry)
        else:
            files += paths
    watched = [path for paths in groups.values() for path in paths if not path.endswith(".log")]
    watched += [path for path in manifest if path.startswith(installed) and not path.endswith(".pyc")]
    return Furnishings(
        dependencies=installed,
        files=tuple(files),
        empty_folders=tuple(folder for folder in folders if not groups[folder]),
        bulky=tuple(bulky),
        built_until=int(time.time()),
        stamp=stamp(manifest, watched),
    )


def stamp(manifest: Manifest, paths: Collection[str]) -> str:
    ordered = sorted(paths)
    digest = hashlib.sha256(joined(ordered))
    # A hard link made elsewhere changes a file's ctime, so only its size, mode and mtime count.
    digest.update(msgspec.msgpack.encode([manifest.get(path, file_stats.MARKER)[:3] for path in ordered]))
    return digest.hexdigest()[:32]


def installed_in(manifest: Manifest, ignored: Collection[str], checkout: Checkout, trees: Trees) -> list[str]:
    return untracked_only(dependency_folders(manifest, manifest), checkout, trees)


def untracked_only(folders: Collection[str], checkout: Checkout, trees: Trees) -> list[str]:
    """A project may commit a `node_modules`, as a test's fixture for one. That is then part of its tree."""
    tracked: set[str] = set()
    for prefix, own in checkout.by_repository(dict.fromkeys(folders)).items():
        if own and prefix in trees:
            names = [f":(literal){folder.rstrip('/')}" for folder in own if folder]
            listed = checkout.gits[prefix]("ls-tree", "-z", "--name-only", trees[prefix], "--", *names)
            tracked.update(f"{prefix}{name}/" for name in split(listed))
    return [folder for folder in folders if folder not in tracked]


def whole_folder(root: Path, runs: Path) -> Furnishings:
    """Outside git there is no tree, so every file is a furnishing."""
    manifest = file_stats.scan(root, runs, None)
    present = [path for path in manifest if manifest[path] != file_stats.MARKER]
    return choose(manifest, present, dependency_folders(manifest, manifest))


def _is_wanted(entry: str, installed: tuple[str, ...], files: Container[str]) -> bool:
    """A cache is left out, since what it holds came from other code."""
    if entry.startswith(installed) or "/.aiox/" in f"/{entry}" or outermost("cache", entry, files):
        return False
    return not never_lands(entry, files) or outermost("build", entry, files) is not None


def for_a_worktree(
    root: Path, ignored: Collection[str], runs: Path, is_private: Callable[[str], bool]
) -> tuple[list[str], list[str]]:
    """Of a checkout's ignored entries: the files to copy into a worktree, and what only its checks are lent.

    Installing and building leave files that the code needs. The smallest entries are copied, and no secret is.
    """
    on_disk = OnDisk(root)
    entries = [entry for entry in file_stats.outside_run_dirs(ignored, runs, None) if _is_wanted(entry, (), on_disk)]
    entries = [entry for entry in entries if not outermost("dependency", entry, on_disk)]
    sizes = {entry: dict(islice(_sizes(root, entry, runs), _MOST_COPIED_FILES + 1)) for entry in entries}
    copied: list[str] = []
    lent: list[str] = []
    room = _MOST_COPIED_BYTES
    for entry in sorted(sizes, key=lambda each: sum(sizes[each].values())):
        room -= sum(sizes[entry].values())
        if room < 0 or len(copied) + len(sizes[entry]) > _MOST_COPIED_FILES:
            lent.append(entry)
            continue
        for path in sizes[entry]:
            (lent if is_private(path) else copied).append(path)
    return copied, lent


def _sizes(root: Path, entry: str, runs: Path) -> Iterator[tuple[str, int]]:
    """Each wanted file of an entry. Another repository is no part of this one's build."""
    pending = [entry]
    for path in pending:
        with suppress(OSError):
            if not path.endswith("/"):
                yield path, (root / path).lstat().st_size
            elif not os.path.lexists(root / path / ".git") and kind_of_folder(path, OnDisk(root)) in ("build", "data"):
                with os.scandir(root / path) as children:
                    names = [each.name + "/" * each.is_dir(follow_symlinks=False) for each in children]
                pending += file_stats.outside_run_dirs([path + name for name in names], runs, None)
