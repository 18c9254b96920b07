"""Linked worktrees, and the ignored files that make them work."""

import os
import shutil
import stat
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import groupby
from pathlib import Path

from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.system import ignore
from aiox_delegate.system.files import write_atomic
from aiox_delegate.system.git import Git, split
from aiox_delegate.system.store import Store

INCLUDE_FILE = ".worktreeinclude"
_COPY = ("cp", "-cRPp") if sys.platform == "darwin" else ("cp", "-a", "--reflink=auto")
_PER_COPY = 500


def add(store: Store, path: Path, commit: str) -> Git:
    """Makes a detached worktree or, if it is there, brings it to `commit` and drops all but its ignored files."""
    shared = _shared(store)
    with store.lock("worktrees"):  # Git stumbles over another worktree that is half registered.
        if (path / ".git").is_file():
            shared("worktree", "repair", str(path), ok=(0, 1))
        else:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            shared("worktree", "add", "--force", "--detach", "--no-checkout", str(path), commit)
    git = Git.discover(path)
    git.set_refs({"HEAD": commit})
    git("read-tree", "--reset", "-u", "--no-recurse-submodules", commit)
    git("clean", "-dfq")
    return git


def _shared(store: Store) -> Git:
    return Git(store.home.parent)


def remove(store: Store, path: Path) -> None:
    """Forgets this worktree alone: `git worktree prune` would also drop the user's on a drive that is not mounted."""
    remove_tree(path)
    with store.lock("worktrees"):
        _shared(store).succeeds("worktree", "remove", "--force", "--force", str(path))


def remove_tree(path: Path) -> None:
    shutil.rmtree(path, ignore_errors=True)
    if path.exists():  # Go's module cache, for one, makes its folders read-only.
        for folder, names, _ in os.walk(path):
            for name in names:
                if not Path(folder, name).is_symlink():
                    Path(folder, name).chmod(stat.S_IRWXU)
        shutil.rmtree(path)


def included(git: Git) -> list[str]:
    """The ignored files and folders that `.worktreeinclude` names, in gitignore's syntax."""
    file = git.root / INCLUDE_FILE
    if not file.is_file():
        return []
    others = ("ls-files", "-z", "--others", "--ignored", "--directory")
    ignored, named = (set(split(git(*others, rules))) for rules in ("--exclude-standard", f"--exclude-from={file}"))
    both = {path for path in named if ignore.covering(path, ignored)}
    both |= {path for path in ignored if ignore.covering(path, named)}
    return sorted(path for path in both if ignore.covering(path.rstrip("/"), both) in (None, path))


def copy_in(source: Path, target: Path, entries: Collection[str]) -> None:
    """Copies, sharing blocks where the file system can, and turns paths into `source` towards `target`."""
    paths = sorted((Path(entry) for entry in entries), key=lambda path: path.parent)
    wanted = [path for path in paths if os.path.lexists(source / path) and not os.path.lexists(target / path)]
    for folder, group in groupby(wanted, key=lambda path: path.parent):
        sources = [source / path for path in group]
        (target / folder).mkdir(parents=True, exist_ok=True)
        for start in range(0, len(sources), _PER_COPY):
            argv: list[str | Path] = [*_COPY, *sources[start : start + _PER_COPY], target / folder]
            done = subprocess.run(argv, capture_output=True, text=True, errors="replace")
            if done.returncode:
                raise RepositoryError(f"cannot copy into {target}: {done.stderr[-300:]}", "check the free space")
    for path in wanted:
        _relocate(target / path, source, target)


def _relocate(copy: Path, source: Path, target: Path) -> None:
    """An editable install or a workspace link would otherwise load the original's code."""
    for path in _pointers(copy):
        with suppress(OSError):
            if path.is_symlink():
                leads_to = Path(os.path.normpath(source / path.relative_to(target).parent / path.readlink()))
                moved = target / leads_to.relative_to(source) if leads_to.is_relative_to(source) else leads_to
                if Path(os.path.normpath(path.parent / path.readlink())) != moved:
                    path.unlink()
                    path.symlink_to(moved)
            elif path.stat().st_size < 1 << 20 and bytes(source) in (text := path.read_bytes()) and b"\0" not in text:
                write_atomic(path, text.replace(bytes(source), bytes(target)))


def _pointers(copy: Path) -> Iterator[Path]:
    if copy.is_symlink():
        yield copy
        return
    for folder, folders, files in os.walk(copy):
        scripts = folder.endswith(("/bin", "/.bin"))
        for name in (*folders, *files):
            names_paths = scripts or name.endswith((".pth", ".egg-link")) or name.startswith("__editable__")
            if names_paths or os.path.islink(f"{folder}/{name}"):
                yield Path(folder, name)
