"""What ties an order's process to its worker. The worker renews the lease by writing to the process's input."""

import os
import signal
import sys
import time
from contextlib import suppress

from msgspec import Struct

from aiox_delegate.process import supervise_process

LEASE_SECONDS = 45


class Assignment(Struct, frozen=True):
    workdir: str
    remote: str
    sandbox: str
    worker: str
    folder: str


class Outcome(Struct, frozen=True):
    summary: str
    spent_provider: str | None = None  # This worker's login for it is of no use for now.
    spent_until: float = 0.0


def hold_lease() -> None:
    """Cancels this process's run once the worker has died, has closed the lease, or has been frozen for too long."""
    os.set_blocking(sys.stdin.fileno(), False)
    renewed_at = time.monotonic()

    def check(*_: object) -> None:
        nonlocal renewed_at
        is_closed = False
        with suppress(BlockingIOError):
            while os.read(sys.stdin.fileno(), 4096):
                renewed_at = time.monotonic()
            is_closed = True
        if is_closed or time.monotonic() - renewed_at > LEASE_SECONDS:
            supervise_process.Supervision.cancelled = True

    signal.signal(signal.SIGALRM, check)
    signal.setitimer(signal.ITIMER_REAL, 0.2, 0.2)
