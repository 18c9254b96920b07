"""Which values are secret for a run: those in its protected files, at launch and now, and in the environment."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from aiox_delegate.model.change import Baseline
from aiox_delegate.store import private_copies
from aiox_delegate.store.records import Record
from aiox_delegate.text import protected_values
from aiox_delegate.text.protected_values import Values

_PROTECTED = "protected_files"  # Those that the baseline does not list: each path with the name of its private copy.
_PASTED = "pasted_values"
_LARGEST_FILE = 1 << 20


def of(record: Record) -> Values:
    """A run's values include those of its earlier attempts, and a batch's those of its tasks."""
    values = Values()
    users: set[Path] = set()
    editable: set[Path] = set()
    for each in (*record.attempts(), *record.members()):
        values |= Values(frozenset(each.get(_PASTED, list[str]) or ()))
        for path, is_editable in _sources(each):
            (editable if is_editable else users).add(path)
    values |= in_files(users)
    for content in set(map(_read, editable)):
        found = protected_values.in_file(content)
        values |= Values(private=found.telling | found.private)  # The executor may have written these itself.
    return values


def in_files(paths: Iterable[Path]) -> Values:
    """With those of the environment."""
    values = protected_values.in_environment(os.environ)
    for content in set(map(_read, paths)):
        values |= protected_values.in_file(content)
    return values


def in_folder(folder: Path) -> Values:
    """The values of its `.env` files, which no run may have noted yet."""
    values = Values()
    for path in folder.glob(".env*"):
        values |= protected_values.in_file(_read(path))
    return values


def note_files(record: Record, checkout: Path, paths: Iterable[str]) -> None:
    """Keeps a private copy of each file, so that a value stays known when the user replaces it during the run."""
    copies = {}
    for path in paths:
        if _read(checkout / path):
            copies[path] = private_copies.keep(checkout / path, record.folder)
    if copies:
        record.write(_PROTECTED, copies)


def note_pasted(record: Record, values: set[str]) -> None:
    """Values that the change holds are in git's objects already. They must stay hidden when the copies are gone."""
    known = set(record.get(_PASTED, list[str]) or ())
    if not values <= known:
        record.write(_PASTED, sorted(known | values))


def _sources(record: Record) -> Iterator[tuple[Path, bool]]:
    """Each protected file and its copy from the launch, with whether the file may be part of the change."""
    baseline = record.get("baseline", Baseline)
    ignored = baseline.kept if baseline else {}
    noted = record.get(_PROTECTED, dict[str, str]) or {}
    run = record.stored()
    for path, name in (*ignored.items(), *noted.items()):
        if not path.endswith((".md", ".pub")):  # A story is kept like a protected file if git ignores it.
            yield record.folder / private_copies.FOLDER / name, False
            yield run.checkout / path, path in noted and not run.in_worktree


def _read(path: Path) -> bytes:
    """A password manager may put a pipe in the place of `.env`, and reading that would block."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size < _LARGEST_FILE:
            return path.read_bytes()
    return b""
