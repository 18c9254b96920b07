"""A ledger of this tool's writes to a work tree, so that they never count as anyone else's change."""

from pathlib import Path

from aiox_delegate.system.files import write_atomic
from aiox_delegate.system.location import key, records_home


def write_own(path: Path, data: bytes) -> None:
    path = path.resolve()
    write_atomic(path, data)
    write_atomic(_entry(records_home(path.parent), path), _stamp(path))


def is_own(records: Path, path: Path) -> bool:
    """Whether nobody has touched the file since we wrote it."""
    try:
        return _entry(records, path).read_text() == _stamp(path)
    except OSError:
        return False


def _entry(records: Path, path: Path) -> Path:
    return records / "written" / key(path)


def _stamp(path: Path) -> str:
    stat = path.lstat()
    return f"{stat.st_ino} {stat.st_size} {stat.st_ctime_ns}"
