"""Which ignored files are protected: their content stays out of git's objects, and a private copy is kept."""

import os
from collections.abc import Collection, Container, Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path

from aiox_delegate.model import scope
from aiox_delegate.model.job import Job
from aiox_delegate.model.run import Run
from aiox_delegate.model.scope import literal_start, matcher
from aiox_delegate.model.untracked import holds_secrets, is_generated, kind_of_folder
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets import redactor
from aiox_delegate.system.git import ignore
from aiox_delegate.system.git.runner import Git, split
from aiox_delegate.tree import file_stats

_MOST_FILES_A_FOLDER = 20_000  # An untracked folder may hold a data set.


def is_protected(path: str, patterns: tuple[str, ...], files: Container[str]) -> bool:
    if not (holds_secrets(path) or matcher(patterns, caseless=True)(path)):
        return False
    # Installed packages hold sample keys, so only a pattern that points into them protects one of their files.
    return not is_generated(path, files) or matcher(_pointing(patterns), caseless=True)(path)


@cache
def _pointing(patterns: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(pattern for pattern in patterns if literal_start(pattern))


def to_copy(files: Collection[str], ignored: set[str], patterns: tuple[str, ...], also: Collection[str]) -> list[str]:
    """The ignored files of which reject needs a copy: the protected ones, and those of `also`."""
    folders = [entry for entry in ignored if entry.endswith("/")]
    searched = [folder for folder in folders if not is_generated(folder, files)]
    starts = (*searched, *map(literal_start, _pointing(patterns)))
    candidates = [path for path in sorted(ignored) if path in files]
    if starts:
        candidates += [path for path in files if path.startswith(starts) and path not in ignored]
    protected = [path for path in candidates if is_protected(path, patterns, files)]
    return [path for path in (*protected, *also) if path in files and ignore.covering(path, ignored)]


def note(record: Record, run: Run, job: Job) -> None:
    """An executor in a worktree can still read the checkout, and git may not be told to ignore a `.env` file."""
    baseline = record.baseline.get()
    candidates = baseline.dirty if baseline and not run.in_worktree else untracked(run.checkout, record.store.runs)
    paths = among(candidates, run.checkout, job.config.review.protected, job.project)
    if baseline:
        paths += baseline.overlooked  # People mark a file skip-worktree to keep a local password in it.
    redactor.note_files(record, run.checkout, paths)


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
