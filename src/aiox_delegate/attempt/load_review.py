"""Loading the review while there is something else to wait for, so that the verdict does not wait for that."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module

_FOR_EVERY_RUN = ("aiox_delegate.attempt.supervisor", "aiox_delegate.attempt.after_attempt")
_FOR_CHECKS = (
    "aiox_delegate.evidence.gather",
    "aiox_delegate.testcode.added_functions",
    "aiox_delegate.testcode.read_tests",
    "psutil",
)
_HEAD_START_SECONDS = 0.05  # Threads share one core, and the executor should start first.


@cache
def load(*, has_checks: bool) -> None:
    """A process that is forked afterwards starts with all of it loaded."""
    with suppress(ImportError):  # The review meets this itself, and tells.
        for module in _FOR_EVERY_RUN + _FOR_CHECKS if has_checks else _FOR_EVERY_RUN:
            import_module(module)
        from aiox_delegate.verdict.rehearse import rehearse

        rehearse()


@contextmanager
def meanwhile(*, has_checks: bool) -> Iterator[None]:
    """Loads in a thread, which has ended when the block has. The block must not review, since parsers are shared."""
    timer = threading.Timer(_HEAD_START_SECONDS, load, kwargs={"has_checks": has_checks})
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        timer.join()
