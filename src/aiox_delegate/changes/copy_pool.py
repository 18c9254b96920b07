"""A repository's scratch copies. Each check that runs has one to itself, and there are as many as ran at once."""

import fcntl
import itertools
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aiox_delegate.changes import kept_copy
from aiox_delegate.model.text import key
from aiox_delegate.process.atomic_files import state_home, try_lock
from aiox_delegate.store.records import Store


def home(store: Store) -> Path:
    """Outside the repository, where no tool that looks upwards finds the user's own files."""
    return state_home() / "copies" / key(store.home)


@contextmanager
def lease(
    pool: Path, fitness: Callable[[kept_copy.State], tuple[object, ...]], *, spare_first: bool = False
) -> Iterator[Path]:
    """The folder of the free copy that fits best, or of a new one.

    Among copies that fit alike the first is taken, so its caches are the warmest. Short runs leave it to the main one.
    """
    pool.mkdir(mode=0o700, parents=True, exist_ok=True)
    states = {folder: kept_copy.read_state(folder) for folder in sorted(pool.glob("[0-9]*/"))}
    ranks = {folder: fitness(state) for folder, state in states.items() if state}
    best_first = sorted(ranks, key=ranks.__getitem__, reverse=True)
    for folder in itertools.chain(best_first, (pool / str(number) for number in itertools.count())):
        if spare_first and folder.name == "0":
            continue
        with claim(folder) as is_ours:
            if is_ours:
                folder.mkdir(exist_ok=True)
                yield folder
                return


@contextmanager
def claim(folder: Path) -> Iterator[bool]:
    """Whether the copy was free. If so, it is the caller's until the block ends."""
    descriptor = os.open(folder.with_name(f"lock-{folder.name}"), os.O_RDWR | os.O_CREAT, 0o600)
    try:
        yield try_lock(descriptor, fcntl.LOCK_EX)
    finally:
        os.close(descriptor)


def idle(store: Store) -> list[Path]:
    """The copies that no check is using."""
    found = []
    for folder in sorted(home(store).glob("*/[0-9]*/")):
        with claim(folder) as is_free:
            if is_free:
                found.append(folder)
    return found


def remove(folder: Path) -> None:
    with claim(folder) as is_free:
        if is_free:
            kept_copy.discard(folder)
