"""Working out a value in a forked process, since Python's threads share one core."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn, TypeVar

from aiox_delegate.model.errors import AioxError

T = TypeVar("T")


def is_usable() -> bool:
    """A fork is safe only without threads."""
    return threading.active_count() == 1 and (os.cpu_count() or 1) > 1


def start(work: Callable[[], T]) -> Callable[[], T]:
    """`work` runs beside the caller. The function that this returns waits for it, and gives its value.

    `work` must change nothing. An `AioxError` is passed on. After any other failure the caller does the work itself.
    """
    import pickle  # Start-up: small inputs never come here.

    if not is_usable():
        return work
    reading, writing = os.pipe()
    try:
        child = os.fork()
    except OSError:
        os.close(reading)
        os.close(writing)
        return work
    if child == 0:
        _answer(lambda: pickle.dumps(_value_or_error(work)), reading, writing)
    os.close(writing)

    def result() -> T:
        with open(reading, "rb") as pipe:
            answer = pipe.read()
        with suppress(ChildProcessError):  # The program may ignore SIGCHLD.
            os.waitpid(child, 0)
        try:
            outcome: T | AioxError = pickle.loads(answer)
        except (EOFError, pickle.UnpicklingError):
            return work()
        if isinstance(outcome, AioxError):
            raise outcome
        return outcome

    return result


def _value_or_error(work: Callable[[], T]) -> T | AioxError:
    try:
        return work()
    except AioxError as error:
        return error


def _answer(work: Callable[[], bytes], reading: int, writing: int) -> NoReturn:
    try:
        os.close(reading)  # Otherwise the write would wait for ever, if the caller were killed.
        with open(writing, "wb") as pipe:
            pipe.write(work())
    finally:
        os._exit(0)
