"""Following a provider's output as it comes: its events, what it spends, and whether it should be stopped."""

import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from aiox_delegate.calls.spending import Account, OpenCall
from aiox_delegate.model.caps import Caps
from aiox_delegate.model.execution import Usage, greater
from aiox_delegate.process.output_streams import News
from aiox_delegate.providers.base import Provider
from aiox_delegate.providers.transcript import MAX_EVENT_BYTES, SessionFile

_SESSION_POLL_SECONDS = 0.25
_UNPRICED = "the provider knows no price for this model, so --max-cost cannot be enforced; use --max-tokens"


class _Lines:
    """Picks the whole lines with a given start out of a stream, in bounded memory."""

    def __init__(self, start: bytes) -> None:
        self.start = start
        self.pending = bytearray()

    def take(self, chunk: bytes) -> list[bytes]:
        whole, newline, rest = chunk.rpartition(b"\n")
        found = []
        if newline:
            text = b"\n" + self.pending + whole
            self.pending.clear()
            # Splitting at the start spares every other line a turn of the loop.
            found = [self.start + part.partition(b"\n")[0] for part in text.split(b"\n" + self.start)[1:]]
        self.pending.extend(rest)
        may_match = self.start.startswith(self.pending[: len(self.start)])
        if len(self.pending) > MAX_EVENT_BYTES or not may_match:
            self.pending[:] = b" "
        return found


class CallListener:
    def __init__(
        self, provider: Provider, call: OpenCall, account: Account, caps: Caps, budget_usd: float | None
    ) -> None:
        self.call, self.account, self.caps, self.budget_usd = call, account, caps, budget_usd
        self.transcript = transcript = provider.transcript()
        self.cap: str | None = None  # The cap at which this call is to be stopped.
        self._events = _Lines(b"{")
        self._complaints = _Lines(transcript.watched_prefix) if transcript.watched_prefix else None
        self._reader = provider.session_file
        self._file: SessionFile | None = None
        self._read_at = 0.0
        if file := self._session_file(call.session, search=True):
            self.call = replace(call, before=file.read())

    def on_stdout(self, chunk: bytes) -> None:
        for line in self._events.take(chunk):
            self.transcript.feed(line)

    def on_stderr(self, chunk: bytes) -> None:
        for line in self._complaints.take(chunk) if self._complaints else ():
            self.transcript.complaint(line.decode(errors="replace"))

    def news(self) -> News | None:
        transcript = self.transcript
        if self.cap and not (transcript.may_be_done or transcript.finished):  # A closing report is let through.
            return "capped"
        self._book_what_is_new()
        if transcript.hopeless or (transcript.hopeless_at and time.monotonic() >= transcript.hopeless_at):
            return "hopeless"
        if transcript.finished:
            return "finished"
        if overdue := self.account.overdue(self.caps):
            self.cap = overdue
            return "capped"
        return None

    def read_session_file(self, *, search: bool) -> None:
        transcript = self.transcript
        self._read_at = time.monotonic()
        if transcript.session not in (None, self.call.session):
            self.call = replace(self.call, session=transcript.session, before=Usage())
        if file := self._session_file(self.call.session, search=search):
            transcript.so_far = greater(transcript.so_far, self.call.used_by(file))

    def close(self, used: Usage, may_have_worked: Callable[[], bool]) -> None:
        """`may_have_worked` is asked if neither the events nor the session file tell."""
        call = replace(self.call, booked=greater(used, self.call.booked))
        did_work = self.transcript.progressed or call.booked.tokens > 0
        has_file = self._file is not None and self._file.is_found
        if call.lacks_capped_figure() and not (did_work or has_file):
            did_work = may_have_worked()
        with self.account.changing() as ledger:
            ledger.close(call, did_work=did_work)

    def _session_file(self, session: str | None, *, search: bool) -> SessionFile | None:
        if not (self._reader and session):
            return None
        if self._file is None or self._file.session != session:
            self._file = self._reader(self.call.folder, session)
        if search or not self._file.is_found:
            self._file.search(session)
        return self._file

    def _book_what_is_new(self) -> None:
        on_ledger, transcript = self.call, self.transcript
        is_new_session = transcript.session not in (None, on_ledger.session)
        if is_new_session or time.monotonic() - self._read_at > _SESSION_POLL_SECONDS:
            self.read_session_file(search=False)
        self.call = replace(self.call, booked=transcript.so_far)
        if self.call == on_ledger:
            return
        with suppress(OSError), self.account.changing() as ledger:  # A full disk need not end the call.
            ledger.book(self.call)
        self.cap = self._usage_cap()

    def _usage_cap(self) -> str | None:
        if self.caps.cost_usd is not None and self.transcript.is_unpriced:
            return _UNPRICED
        if reached := self.account.used_up(self.caps):
            return reached
        if self.budget_usd is not None and (self.call.booked.cost_usd or 0) >= self.budget_usd:
            self.transcript.out_of_budget = True
            return "the call has spent its share of --max-cost"
        return None
