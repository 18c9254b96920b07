"""Private copies of files that must not, or cannot, go through git's objects. A copy is named by its digest."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from aiox_delegate.system.files import digest, replacing

FOLDER = "kept"  # In a record: files as they were at launch, until the run is decided.
DISPLACED = "displaced"  # In a record: files that a command overwrote or removed, for `restore`.


def keep(path: Path, record_folder: Path, shelf: str = FOLDER) -> str:
    """Gives the name of the copy, which is empty if there is no such file to read."""
    name = digest(path)
    if name:
        _copy(path, record_folder / shelf / name, 0o600)
    return name


def put_back(path: Path, name: str, record_folder: Path, shelf: str = FOLDER) -> None:
    """An empty name means that there was no file."""
    if not name:
        path.unlink(missing_ok=True)
    elif digest(path) != name:
        mode = int(name.rpartition("-")[2], 8)
        _copy(record_folder / shelf / name, path, mode)
        with suppress(OSError):  # exFAT has no permissions.
            path.chmod(mode)


def link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # exFAT has no hard links.
        shutil.copy(source, target)


def _copy(source: Path, target: Path, mode: int) -> None:
    with source.open("rb") as original, replacing(target, mode) as copy:
        shutil.copyfileobj(original, copy)
