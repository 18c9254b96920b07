"""Following a provider's output as it comes: its events, what it spends, and whether it should be stopped."""

import time

from aiox_delegate.calls.spending import Account
from aiox_delegate.model.caps import Caps
from aiox_delegate.model.execution import Usage, less
from aiox_delegate.process.output_streams import News
from aiox_delegate.providers.base import Transcript

MAX_EVENT_BYTES = 8 * 1024 * 1024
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
    def __init__(self, transcript: Transcript, account: Account, caps: Caps, budget_usd: float | None) -> None:
        self.transcript, self.account, self.caps, self.budget_usd = transcript, account, caps, budget_usd
        self.cap: str | None = None  # The cap at which this call is to be stopped.
        self._booked = Usage()
        self._events = _Lines(b"{")
        self._complaints = _Lines(transcript.watched_prefix) if transcript.watched_prefix else None

    def on_stdout(self, chunk: bytes) -> None:
        for line in self._events.take(chunk):
            self.transcript.feed(line)

    def on_stderr(self, chunk: bytes) -> None:
        for line in self._complaints.take(chunk) if self._complaints else ():
            self.transcript.complaint(line.decode(errors="replace"))

    def news(self) -> News | None:
        transcript = self.transcript
        if transcript.hopeless or (transcript.hopeless_at and time.monotonic() >= transcript.hopeless_at):
            return "hopeless"
        if transcript.finished:
            return "finished"
        if self.caps.limits_usage and transcript.so_far != self._booked:
            self.book(transcript.so_far)
            self.cap = self._usage_cap()
        if self.cap and not transcript.may_be_done:  # A closing report is let through, so that its work counts.
            return "capped"
        if overdue := self.account.overdue(self.caps):
            self.cap = overdue
            return "capped"
        return None

    def book(self, used: Usage) -> None:
        """Brings the ledger up to `used`, which is all that this call has used so far."""
        self.account.add(less(used, self._booked))
        self._booked = used

    def _usage_cap(self) -> str | None:
        if self.caps.cost_usd is not None and self.transcript.is_unpriced:
            return _UNPRICED
        if reached := self.account.cap_reached(self.caps):
            return reached
        if self.budget_usd is not None and (self._booked.cost_usd or 0) >= self.budget_usd:
            self.transcript.out_of_budget = True
            return "the call has spent its share of --max-cost"
        return None
