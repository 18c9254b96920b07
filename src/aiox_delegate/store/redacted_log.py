"""A log that hides secrets before they reach the disk."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from aiox_delegate.store.redactor import Redactor

_LONGEST_LINE = 1 << 20
_LONGEST_KEY = 1 << 15
_MOST_WRAPPED_LINES = 100
_WRAPPED_LINE = re.compile(rb"[\w+/-]{60,76}\r?\n")


class RedactedLog:
    """Output arrives in arbitrary chunks, so an unfinished line or private key is held back until it is whole."""

    def __init__(self, file: IO[bytes], redactor: Redactor) -> None:
        self._file = file
        self._redactor = redactor
        self._pending = b""

    def write(self, chunk: bytes) -> None:
        self._pending += chunk
        self._release(_safe_length(self._pending))

    def finish(self) -> None:
        self._release(len(self._pending))

    def _release(self, length: int) -> None:
        ready, self._pending = self._pending[:length], self._pending[length:]
        if ready:
            self._file.write(self._redactor.data(ready))


@contextmanager
def redacting(file: IO[bytes], redactor: Redactor) -> Iterator[RedactedLog]:
    log = RedactedLog(file, redactor)
    try:
        yield log
    finally:
        with suppress(OSError):  # A full disk costs the log, not the run.
            log.finish()


def _safe_length(data: bytes) -> int:
    """How much can be released without cutting a secret in two."""
    length = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1  # A progress bar ends its lines with a return.
    if len(data) - length > _LONGEST_LINE:
        gap = data.rfind(b" ", length, -_LONGEST_KEY)
        return gap if gap > length else len(data) - _LONGEST_KEY
    header = data.rfind(b"-----BEGIN ", max(0, length - _LONGEST_KEY), length)
    if header >= 0 and re.fullmatch(rb"[A-Z0-9 -]+\r?\n(?>(?:[\w+/=:, -]*\r?\n)*)", data[header:length]):
        is_finished = b"-----END " in data[header:length]
        return length if is_finished else data.rfind(b"\n", 0, header) + 1
    return _before_wrapped_lines(data, length)


def _before_wrapped_lines(data: bytes, length: int) -> int:
    """A value may go on in the next line of wrapped base64 or hex. An endless run of such lines is not held."""
    start = length
    for _ in range(_MOST_WRAPPED_LINES):
        line_start = data.rfind(b"\n", 0, max(start - 1, 0)) + 1
        if not _WRAPPED_LINE.fullmatch(data, line_start, start):
            return start
        start = line_start
    return length
