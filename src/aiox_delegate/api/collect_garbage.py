"""Freeing the space of decided runs. Undecided work is never touched."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from aiox_delegate.changes import observe, worktree
from aiox_delegate.git.runner import Git
from aiox_delegate.model.errors import RepositoryError
from aiox_delegate.model.run import Run, ref_folder
from aiox_delegate.store.records import Store

DEFAULT_AGE = "30d"
_HUSK_SECONDS = 3600


class Garbage(Struct, frozen=True):
    kind: Literal["worktree", "run"]
    name: str
    paths: tuple[Path, ...]
    bytes: int


def gc(folder: Path, older_than: float, *, dry_run: bool = False) -> list[Garbage]:
    store = Store.near(folder)
    runs = {run.name: run for run in store.newest_first() if isinstance(run, Run)}
    found = list(_garbage(store, runs, older_than))
    if dry_run:
        return found
    for item in found:
        if item.kind == "worktree":
            _keep_last_edits(store, runs.get(item.name))
            worktree.remove(store, item.paths[0])
    gone = [item for item in found if item.kind == "run"]
    if gone and (store.home.parent / "HEAD").exists():
        git, folders = Git(store.home.parent), {ref_folder(item.name) for item in gone}
        refs = git.text("for-each-ref", "--format=%(refname)", "refs/aiox").split()
        # What a reject saved stays: its ref was promised to the user.
        git.set_refs(
            {ref: None for ref in refs if ref[: ref.rindex("/") + 1] in folders and not ref.endswith("/saved")}
        )
    for path in (path for item in gone for path in item.paths):
        worktree.remove_tree(path)
    return found


def _garbage(store: Store, runs: dict[str, Run], older_than: float) -> Iterator[Garbage]:
    for run in reversed(runs.values()):  # Oldest first: an attempt that outlived its successor would seem undecided.
        last = run
        while last.next and last.next in runs:
            last = runs[last.next]
        batch = runs.get(run.batch or "")
        # A damaged successor or batch may still hold undecided work.
        decided = (last.decision and not last.next) or last.kind == "audit"
        if "running" in (run.status, last.status) or not decided or (run.batch and not (batch and batch.decision)):
            continue
        if run is last and run.in_worktree and run.root.exists():
            yield _item("worktree", run.name, run.root)
        if time.time() - (last.ended_ns or last.created_ns) / 1e9 >= older_than:
            yield _item("run", run.name, run.run_dir, store.record(run.name).folder)
    for record in map(store.record, set(store.names()).difference(runs)):
        if not (record.has("run") or record.is_live()) and time.time() - record.folder.stat().st_mtime > _HUSK_SECONDS:
            yield _item("run", record.name, record.folder)
    yield from (_item("worktree", path.name, path) for path in worktree.abandoned(store))


def _item(kind: Literal["worktree", "run"], name: str, *paths: Path) -> Garbage:
    files = (f"{folder}/{file}" for path in paths for folder, _, names in os.walk(path) for file in names)
    return Garbage(kind, name, paths, sum(os.lstat(file).st_size for file in files))


def _keep_last_edits(store: Store, run: Run | None) -> None:
    """Someone may have gone on working in the worktree after the decision."""
    try:
        if run:
            worktree.reconnect(store, run.root)
        git = Git.discover(run.root) if run else None
    except RepositoryError:
        return
    if run and git and git.root == run.root:
        surveyed = observe.survey(store, run, git)
        git.set_refs({run.ref("worktree"): git.commit(surveyed.trees()[""], [git.resolve("HEAD")], "Worktree at gc")})
