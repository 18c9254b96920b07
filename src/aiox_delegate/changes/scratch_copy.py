"""Scratch copies of a tree, for trying checks on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aiox_delegate.changes import worktree
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.git.runner import Git, split
from aiox_delegate.model.change import Trees
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.untracked import is_dependency
from aiox_delegate.store.records import Store

_MOST_COPIED_BYTES = 200 * 1024 * 1024  # For each ignored entry that is no installed dependency.


class Scratch:
    def __init__(self, root: Path, source: Checkout, head: str) -> None:
        self.root, self.source = root, source
        self.trees = dict.fromkeys(source.gits, "") | {"": head}

    def show(self, trees: Trees) -> None:
        """Makes the files those of `trees`."""
        for prefix in self.trees:
            self.trees[prefix] = self.trees[prefix] or self.source.gits[prefix].empty_tree()
        deltas = self.source.diff(self.trees, trees)
        self.source.write_out({delta.path: delta.new for delta in deltas}, trees, self.root)
        self.trees |= trees


@contextmanager
def scratch(store: Store, source: Checkout, trees: Trees, furnished_from: Path | None) -> Iterator[Scratch]:
    """A throwaway worktree that holds `trees`, with copies of the ignored files that checks are likely to need."""
    root = worktree.scratch_path(store)
    try:
        commit = source.top.commit(trees[""], [source.top.resolve("HEAD")], "Scratch copy")
        worktree.add(store, root, commit)
        copy = Scratch(root, source, trees[""])
        copy.show(trees)
        if furnished_from:
            worktree.reconnect(store, furnished_from)
            worktree.copy_in(furnished_from, root, _furniture(Git.discover(furnished_from)))
        yield copy
    except OSError as error:
        raise RepositoryError(f"cannot make a scratch copy: {error}", "check the free space") from error
    finally:
        worktree.remove(store, root)


def _furniture(git: Git) -> list[str]:
    listed = git("status", "--porcelain", "-z", "--no-renames", "--ignored=matching", "--untracked-files=normal")
    found = []
    for code, entry in ((line[:2], line[3:]) for line in split(listed)):
        path = git.root / entry
        if (code in ("!!", "??") and is_dependency(entry, (path / "pyvenv.cfg").exists())) or (
            code == "!!" and not {".aiox", "__pycache__"}.intersection(entry.split("/")) and _is_small(path)
        ):
            found.append(entry)
    return [*found, *worktree.included(git)]


def _is_small(path: Path) -> bool:
    size = 0
    for file in path.rglob("*") if path.is_dir() else [path]:
        if (size := size + file.lstat().st_size) > _MOST_COPIED_BYTES:
            return False
    return True
