"""A lock that is waited for as long as it takes, unless the run is cancelled meanwhile."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aiox_delegate.process.atomic_files import try_lock, until
from aiox_delegate.process.supervise_process import Cancelled, Supervision


@contextmanager
def held(path: Path, *, shared: bool = False) -> Iterator[None]:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        until(lambda: Supervision.cancelled or try_lock(descriptor, kind), None)
        if Supervision.cancelled:
            raise Cancelled
        yield
    finally:
        os.close(descriptor)
