"""The clock, files that are replaced whole, locks, digests, and what a `.git` entry says without starting git."""

import ctypes
import fcntl
import hashlib
import os
import shutil
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from aiox_delegate.model.errors import RepositoryError

PARTIAL_SUFFIX = ".aiox-partial"
_FICLONE = 0x40049409  # From linux/fs.h. Python names it only from 3.12.


def now(nanoseconds: int | None = None) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(nanoseconds and nanoseconds // 10**9))


def at(seconds: float) -> str:
    return now(int(seconds * 10**9))


def moment(nanoseconds: int | None = None) -> str:
    """To the millisecond, since news for a task file is told from a repeat by its time."""
    nanoseconds = nanoseconds or time.time_ns()
    return f"{now(nanoseconds)[:-1]}.{nanoseconds // 10**6 % 1000:03}Z"


def state_home() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state").resolve() / "aiox-delegate"


@contextmanager
def replacing(path: Path, mode: int | None = None) -> Iterator[BinaryIO]:
    """A file that takes `path`'s place only once it is whole. Without `mode`, an existing file keeps its own."""
    path.parent.mkdir(0o700 if mode == 0o600 else 0o777, parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name[:50]}{PARTIAL_SUFFIX}")
    with _claim(partial, mode or 0o666) as file:
        try:
            file.truncate()
            if mode is None:
                with suppress(FileNotFoundError):
                    os.fchmod(file.fileno(), path.stat().st_mode)
            yield file
            file.flush()
            partial.replace(path)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise


def _claim(partial: Path, mode: int) -> BinaryIO:
    """Writers share one name and take turns, so that the next one clears away what a killed one left."""
    while True:
        descriptor = os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, mode)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), partial.lstat()):
                return open(descriptor, "wb")
        os.close(descriptor)


def write_atomic(path: Path, data: bytes | str, mode: int | None = None) -> None:
    with replacing(path, mode) as file:
        file.write(data if isinstance(data, bytes) else data.encode(errors="backslashreplace"))


def copy_atomic(source: Path, target: Path, mode: int) -> None:
    with source.open("rb") as original, replacing(target, mode) as copy:
        shutil.copyfileobj(original, copy)


def link_or_copy(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # exFAT has no hard links.
        shutil.copy(source, target)


def clone(source: str | Path, target: str | Path) -> bool:
    """Makes a copy that shares the source's blocks, and so takes no time or room. False if the disk cannot."""
    if sys.platform == "darwin":
        return bool(ctypes.CDLL(None).clonefile(os.fsencode(source), os.fsencode(target), 0) == 0)
    try:
        with open(source, "rb") as original, open(target, "wb") as copy:
            fcntl.ioctl(copy, _FICLONE, original.fileno())
        shutil.copystat(source, target)
    except OSError:
        Path(target).unlink(missing_ok=True)
        return False
    return True


def until(condition: Callable[[], bool], seconds: float | None) -> bool:
    """Polls, quickly at first and at least every 20 ms. False if the time ran out."""
    started = time.monotonic()
    while not condition():
        waited = time.monotonic() - started
        if seconds is not None and waited >= seconds:
            return False
        time.sleep(min(0.02, 0.001 + waited / 100))
    return True


def try_lock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def acquire(path: Path, seconds: float | None = None) -> int:
    """An exclusive lock, held until every copy of the returned descriptor is closed."""
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    if not until(lambda: try_lock(descriptor, fcntl.LOCK_EX), seconds):
        os.close(descriptor)
        problem = "another command is reviewing, accepting or rejecting in this tree"
        raise RepositoryError(problem, "try again when it has ended")
    return descriptor


@contextmanager
def locked(path: Path, seconds: float | None = None) -> Iterator[None]:
    descriptor = acquire(path, seconds)
    try:
        yield
    finally:
        os.close(descriptor)


def is_locked(path: Path) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except FileNotFoundError:
        return False
    try:
        return not try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def is_file_or_link(path: Path) -> bool:
    return os.path.islink(path) or os.path.isfile(path)


def digest(path: Path) -> str:
    """Of content and permissions, through links. Empty if there is no such file."""
    try:
        mode = path.stat().st_mode
        if not stat.S_ISREG(mode):
            return ""
        with path.open("rb") as file:
            return f"{hashlib.file_digest(file, 'sha256').hexdigest()}-{stat.S_IMODE(mode):o}"
    except OSError:
        return ""


def git_dir_of(folder: Path) -> Path:
    """Where the `.git` of this folder leads."""
    entry = folder / ".git"
    if not entry.is_file():
        return entry
    return folder / os.fsdecode(entry.read_bytes().removeprefix(b"gitdir:").strip())


def is_linked(folder: Path) -> bool:
    """Whether `git worktree add` made this folder."""
    try:
        return (git_dir_of(folder) / "commondir").is_file()
    except (OSError, ValueError):
        return False
