"""Importing the review's modules while the executor works, so that the verdict does not wait for them."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module

from aiox_delegate.model.job import Job

# In the order in which a review comes to need them.
_FOR_EVERY_REVIEW = (
    "changes.snapshot",
    "attempt.after_attempt",
    "testcode.read_text",
    "testcode.changed_code",
    "testcode.tells.find_tells",
)
_FOR_CHECKS = ("evidence.gather", "testcode.read_tests", "testcode.added_functions")


@contextmanager
def meanwhile(job: Job) -> Iterator[None]:
    """The block must not fork, since a thread runs beside it. That thread has ended when the block has."""
    modules = _FOR_EVERY_REVIEW + _FOR_CHECKS if job.checks else _FOR_EVERY_REVIEW
    thread = threading.Thread(target=_import_all, args=(modules,))
    thread.start()
    try:
        yield
    finally:
        thread.join()


def _import_all(modules: Sequence[str]) -> None:
    with suppress(ImportError):  # The review meets this itself, and tells.
        for module in modules:
            import_module(f"aiox_delegate.{module}")
