"""Finding the user's protected files that a run's baseline does not list, so that their values are known."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from aiox_delegate.changes import file_stats
from aiox_delegate.changes.protected_paths import is_protected
from aiox_delegate.git.runner import Git, split
from aiox_delegate.model import scope
from aiox_delegate.model.change import Baseline
from aiox_delegate.model.job import Job
from aiox_delegate.model.run import Run
from aiox_delegate.model.untracked import kind_of_folder
from aiox_delegate.store import known_secrets
from aiox_delegate.store.records import Record

_MOST_FILES_A_FOLDER = 20_000  # An untracked folder may hold a data set.


def note(record: Record, run: Run, job: Job) -> None:
    """An executor in a worktree can still read the checkout, and git may not be told to ignore a `.env` file."""
    baseline = record.get("baseline", Baseline)
    candidates = baseline.dirty if baseline and not run.in_worktree else untracked(run.checkout, record.store.runs)
    paths = among(candidates, run.checkout, job.config.review.protected, job.project)
    if baseline:
        paths += baseline.overlooked  # People mark a file skip-worktree to keep a local password in it.
    known_secrets.note_files(record, run.checkout, paths)


def among(candidates: Iterable[str], checkout: Path, written_patterns: tuple[str, ...], project: str) -> list[str]:
    patterns, files = scope.anchor(written_patterns, project, forbidding=True), file_stats.OnDisk(checkout)
    return [path for path in candidates if is_protected(path, patterns, files) and not _is_template(path)]


def _is_template(path: str) -> bool:
    return path.endswith((".example", ".sample", ".template", ".dist"))


def untracked(checkout: Path, runs: Path) -> Iterator[str]:
    entries = [""]
    if (checkout / ".git").exists():
        entries = split(Git.of_checkout(checkout)("ls-files", "-z", "--others", "--directory"))
    for entry in entries:
        if entry and not entry.endswith("/"):
            yield entry
        elif _may_hold_secrets(checkout, entry):
            yield from islice(_files_under(checkout, entry, runs), _MOST_FILES_A_FOLDER)


def _files_under(checkout: Path, start: str, runs: Path) -> Iterator[str]:
    """Shallow files come first, since that is where people keep their keys."""
    folders = [start]
    for folder in folders:
        _, subfolders, names = next(os.walk(checkout / folder), ("", [], []))
        yield from (folder + name for name in names)
        for path in file_stats.outside_run_dirs([f"{folder}{name}/" for name in subfolders], runs, None):
            if not (checkout / path).is_symlink() and _may_hold_secrets(checkout, path):
                folders.append(path)


def _may_hold_secrets(checkout: Path, folder: str) -> bool:
    return kind_of_folder(folder, file_stats.OnDisk(checkout)) == "data" and not folder.endswith(".git/")
