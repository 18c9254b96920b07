"""Private copies of files that must not, or cannot, go through git's objects."""

import shutil
from pathlib import Path

from aiox_delegate.process.atomic_files import replacing
from aiox_delegate.process.file_digest import digest

FOLDER = "kept"


def keep(path: Path, record_folder: Path) -> str:
    name = digest(path)
    if name:
        _copy(path, record_folder / FOLDER / name, 0o600)
    return name


def put_back(path: Path, name: str, record_folder: Path) -> None:
    """An empty name means that there was no file."""
    if not name:
        path.unlink(missing_ok=True)
    elif digest(path) != name:
        mode = int(name.rpartition("-")[2], 8)
        _copy(record_folder / FOLDER / name, path, mode)
        path.chmod(mode)


def _copy(source: Path, target: Path, mode: int) -> None:
    with source.open("rb") as original, replacing(target, mode) as copy:
        shutil.copyfileobj(original, copy)
