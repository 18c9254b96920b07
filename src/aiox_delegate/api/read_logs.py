"""The executor's activity, as it was printed or made readable."""

import time
from collections.abc import Iterator
from typing import IO

from aiox_delegate import providers
from aiox_delegate.model.job import Job
from aiox_delegate.model.run import Run
from aiox_delegate.model.text import printable, shorten
from aiox_delegate.providers.base import Transcript
from aiox_delegate.store.records import Record

_BLOCK = 1 << 20
_LONGEST_EVENT = 8 * _BLOCK
_TAIL_BYTES = 256 * 1024


def _open(record: Record, run: Run) -> IO[bytes]:
    places = (record.folder / run.log.name, run.log)
    return open(next((path for path in places if path.is_file()), "/dev/null"), "rb")


def raw(record: Record, follow: bool = False) -> Iterator[bytes]:
    """In runs of whole lines. Following goes on through further attempts."""
    while True:
        with _open(record, record.stored()) as file:
            pending = b""
            while True:
                live = follow and record.is_live()
                while block := file.read(_BLOCK):
                    whole, newline, pending = (pending + block).rpartition(b"\n")
                    if len(pending) > _LONGEST_EVENT:
                        whole, newline, pending = whole + newline + pending, b"", b""
                    yield whole + newline
                if not live:
                    break
                time.sleep(0.05)
            yield pending
        if not (follow and (following := record.stored().next)):
            return
        record = record.store.record(following)


def readable(record: Record, follow: bool = False) -> Iterator[str]:
    reader = _reader(record)
    return (text for block in raw(record, follow) if (text := _render(block, reader)))


def logs(record: Record, lines: int = 30) -> list[str]:
    """The last readable lines."""
    with _open(record, record.stored()) as file:
        start = file.seek(max(0, file.seek(0, 2) - _TAIL_BYTES))
        block = file.read(_TAIL_BYTES)
    text = _render(block.partition(b"\n")[2] if start else block, _reader(record))
    return [shorten(line, 400) for line in text.splitlines()[-lines:]]


def _reader(record: Record) -> Transcript | None:
    run = record.stored()
    return (
        providers.find(run.provider, record.read("job", Job).config.providers).transcript()
        if run.kind == "task"
        else None
    )


def _render(block: bytes, reader: Transcript | None) -> str:
    if reader and (block.startswith(b"{") or b"\n{" in block):
        lines = (
            reader.feed(line) if line.startswith(b"{") else line.decode(errors="replace") for line in block.split(b"\n")
        )
        text = "\n".join(filter(None, lines))
    else:
        text = block.decode(errors="replace").rstrip("\n")
    return printable(text.replace("\r\n", "\n"))
