"""A ledger of this tool's writes to a work tree, so that they never count as anyone else's change."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from aiox_delegate.model.text import key
from aiox_delegate.store.records import records_home
from aiox_delegate.system.files import replacing, write_atomic


def write_own(path: Path, data: bytes) -> None:
    """The ledger knows the content before the write and the very file after it, so a kill between loses neither."""
    path = path.resolve()
    records = records_home(path.parent)
    entry = _entry(records, path)
    last_write = _stamp(path) if is_own(records, path) else ""
    write_atomic(entry, f"{last_write}\n{_digest(data)}", 0o600)
    with replacing(path) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())  # It is the user's story, and a power cut must not leave it empty.
    write_atomic(entry, _stamp(path), 0o600)


def is_own(records: Path, path: Path) -> bool:
    """Whether nobody has touched the file since we wrote it."""
    try:
        stamp, _, coming = _entry(records, path).read_text().partition("\n")
        return (stamp != "" and stamp == _stamp(path)) or (coming != "" and coming == _digest(path.read_bytes()))
    except OSError:
        return False


def note_report(records: Path, path: Path) -> None:
    """Notes a report that we have just written where the caller asked, which may be in the work tree."""
    if path.is_file():
        write_atomic(_report_entry(records, path), _stamp(path.resolve()), 0o600)


def is_report(records: Path, path: Path) -> bool:
    """Whether the file is a noted report that nobody has touched, or the one that our own output is going to."""
    with suppress(OSError):
        if any(os.path.samestat(path.lstat(), os.fstat(stream)) for stream in (1, 2)):
            return True
    try:
        return _report_entry(records, path).read_text() == _stamp(path)
    except OSError:
        return False


def _report_entry(records: Path, path: Path) -> Path:
    return records / "written" / f"report-{key(path.resolve())}"


def _entry(records: Path, path: Path) -> Path:
    return records / "written" / key(path)


def _stamp(path: Path) -> str:
    stat = path.lstat() if path.exists() else None
    return f"{stat.st_ino} {stat.st_size} {stat.st_ctime_ns}" if stat else ""


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
