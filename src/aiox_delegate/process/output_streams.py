"""A command's output as it comes: into a log, to a listener, and the last of it kept."""

import os
import selectors
import subprocess
import time
from contextlib import suppress
from typing import Literal, Protocol

TAIL_BYTES = 256 * 1024
_TRICKLE_BYTES, _TRICKLE_PAUSE_SECONDS = 200, 0.005

News = Literal["finished", "hopeless", "capped"]


class Listener(Protocol):
    """Hears a command's two streams, and is asked several times a second whether the command should go on."""

    def on_stdout(self, chunk: bytes) -> None: ...

    def on_stderr(self, chunk: bytes) -> None: ...

    def news(self) -> News | None: ...


class Log(Protocol):
    def write(self, chunk: bytes, /) -> object: ...


class Streams:
    def __init__(self, child: "subprocess.Popen[bytes]", log: Log, listener: Listener | None) -> None:
        self.log, self.listener = log, listener
        self.heard_at = time.monotonic()
        self.stdout, self.stderr = bytearray(), bytearray()
        self.selector = selectors.DefaultSelector()
        for pipe, tail in ((child.stdout, self.stdout), (child.stderr, self.stderr)):
            if pipe:
                self.selector.register(pipe, selectors.EVENT_READ, tail)

    def __enter__(self) -> "Streams":
        return self

    def __exit__(self, *_: object) -> None:
        self.selector.close()

    def pump(self, seconds: float) -> bool:
        """Takes in what either stream has to give within this time, and says whether there was any."""
        ready = self.selector.select(seconds) if self.selector.get_map() else []
        for key, _ in ready:
            chunk = os.read(key.fd, TAIL_BYTES)
            if not chunk:
                self.selector.unregister(key.fileobj)
            self._keep(chunk, key.data)
            # A runner prints a dot for each test. Waking for every one would take time from the tests themselves.
            if seconds and not self.listener and 0 < len(chunk) < _TRICKLE_BYTES:
                time.sleep(_TRICKLE_PAUSE_SECONDS)
        return bool(ready)

    def _keep(self, chunk: bytes, tail: bytearray) -> None:
        self.heard_at = time.monotonic()
        with suppress(OSError):  # A full disk costs the log, not the run.
            self.log.write(chunk)
        tail.extend(chunk)
        del tail[:-TAIL_BYTES]
        if self.listener:
            hear = self.listener.on_stdout if tail is self.stdout else self.listener.on_stderr
            hear(chunk)

    def tails(self) -> list[str]:
        return [tail.decode(errors="replace") for tail in (self.stdout, self.stderr)]
