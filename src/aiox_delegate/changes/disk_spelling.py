"""Giving files the names that git has for them, on a disk that takes several spellings for one name.

Git may know `src/core/a.py` while the disk lists `src/Core/A.py`. Scope patterns, trees and the index all use git's
spelling, so each scan is put into it. The aliases are those of the launch, so a later rename by case is a change.
"""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from aiox_delegate.changes.file_stats import SIZE, Manifest
from aiox_delegate.model.spelling import composed, folded
from aiox_delegate.process.atomic_files import until

Aliases = dict[str, str]  # From the disk's spelling to git's. A folder ends in "/".
_CACHE_SECONDS = 3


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
