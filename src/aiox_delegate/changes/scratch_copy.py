"""A throwaway worktree: for reading a tree's files, and for running a project's setup on a merged tree."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from aiox_delegate.changes import launch_furnishings, submodules, worktree
from aiox_delegate.git.checkout import Checkout
from aiox_delegate.model.change import Trees
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.store.records import Store


class Scratch(Struct, frozen=True):
    root: Path


@contextmanager
def scratch(store: Store, source: Checkout, trees: Trees, furnished_from: Path | None) -> Iterator[Scratch]:
    """Submodules, dependencies and ignored files are copied from `furnished_from`."""
    root = worktree.scratch_path(store)
    try:
        commit = source.top.commit(trees[""], [source.top.resolve("HEAD")], "Scratch copy")
        git = worktree.add(store, root, commit)
        if furnished_from:
            worktree.reconnect(store, furnished_from)
            submodules.check_out(git, furnished_from)
            found = launch_furnishings.as_found(furnished_from, store.runs)
            worktree.copy_in(furnished_from, root, (*found.dependencies, *found.files))
        yield Scratch(root)
    except OSError as error:
        raise RepositoryError(f"cannot make a scratch copy: {error}", "check the free space") from error
    finally:
        worktree.remove(store, root)
