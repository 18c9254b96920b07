"""The executor's activity, as it was printed or made readable."""

import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from aiox_delegate import providers
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import printable, shorten
from aiox_delegate.store.records import Record
from aiox_delegate.store.secrets.redactor import Redactor

_BLOCK = 1 << 20
_LONGEST_EVENT = 8 * _BLOCK
_TAIL_BYTES = 256 * 1024
_LONGEST_LINE = 400


class LogView:
    """Makes one run's log readable. The log was redacted as it was written, but an event may have split a secret."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._run = record.stored()
        self._redactor = Redactor.of(record)
        self._provider = None
        if self._run.has_executor:
            self._provider = providers.find(self._run.provider, record.job.read().config.providers)

    @property
    def path(self) -> Path:
        return _log_path(self._record, self._run)

    def whole(self, follow: bool) -> Iterator[str]:
        for text in self._rendered(_blocks(self._record, follow)):
            yield self._shown(text)

    def tail(self, lines: int, most_bytes: int = _TAIL_BYTES) -> list[str]:
        with self.path.open("rb") as file:
            start = file.seek(max(0, file.seek(0, os.SEEK_END) - most_bytes))
            block = file.read(most_bytes)
        if start:
            block = block.partition(b"\n")[2]
        last_lines = "".join(self._rendered(iter([block]))).split("\n")[-lines:]
        return [shorten(line, _LONGEST_LINE) for line in self._shown("\n".join(last_lines)).splitlines()]

    def _rendered(self, blocks: Iterator[bytes]) -> Iterator[str]:
        reader = self._provider.transcript() if self._provider else None
        for block in blocks:
            has_events = block.startswith(b"{") or b"\n{" in block
            if reader is None or not has_events:
                text = block.decode(errors="replace").rstrip("\n")
            else:
                lines = []
                for line in block.split(b"\n"):
                    lines.append(reader.feed(line) if line.startswith(b"{") else line.decode(errors="replace"))
                text = "\n".join(filter(None, lines))
            if text:
                yield text

    def _shown(self, text: str) -> str:
        return printable(self._redactor.text(text).replace("\r\n", "\n"))


def raw(record: Record, follow: bool = False) -> Iterator[bytes]:
    """The provider's own bytes, less any secret, in runs of whole lines."""
    return map(Redactor.of(record).data, _blocks(record, follow))


def readable(record: Record, follow: bool = False) -> Iterator[str]:
    return LogView(record).whole(follow)


def logs(record: Record, lines: int = 30) -> list[str]:
    """The last readable lines."""
    return LogView(record).tail(lines)


def _log_path(record: Record, run: Run) -> Path:
    for path in (record.folder / run.log.name, run.log):
        if path.is_file():
            return path
    return Path(os.devnull)


def _blocks(record: Record, follow: bool) -> Iterator[bytes]:
    """Following goes on through further attempts."""
    while True:
        with _log_path(record, record.stored()).open("rb") as file:
            yield from _whole_lines(file, record if follow else None)
        following = record.stored().next
        if not (follow and following):
            return
        record = record.store.record(following)


def _whole_lines(file: IO[bytes], writer: Record | None) -> Iterator[bytes]:
    """Reads on for as long as `writer` lives."""
    pending = b""
    while True:
        is_growing = writer is not None and writer.is_live()
        while block := file.read(_BLOCK):
            pending += block
            length = pending.rfind(b"\n") + 1
            if len(pending) - length > _LONGEST_EVENT:
                length = len(pending)
            yield pending[:length]
            pending = pending[length:]
        if not is_growing:
            yield pending
            return
        time.sleep(0.05)
