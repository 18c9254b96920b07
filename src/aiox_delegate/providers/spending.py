"""The ledger of a run or a batch: what its calls have used, and which providers are at a usage limit.

One ledger serves all attempts, passes and judges of a run, and all tasks or candidates of a batch. A call is on it
before it starts, so that it can still be ended and counted if its caller is killed.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.model.caps import Caps
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Failure, Usage, greater, less, total
from aiox_delegate.providers.transcript import SessionFile
from aiox_delegate.store.records import Record, Store
from aiox_delegate.system import files, processes

WAITING = "waiting"
_DOCUMENT = "spending"
_SHARE_OF_FREE = 0.25
_SMALLEST_SHARE = 0.05  # Of the cap. A call with less would be interrupted before it got anywhere.
_ROUNDING_USD = 1e-8
_UNKNOWN = "the usage of a call could not be learnt, so it counts as all that its cap had left"


class Limit(Struct, frozen=True):
    failure: Failure
    met_at: float


class OpenCall(Struct, frozen=True, kw_only=True):
    """A call under way, with all that it takes to count it without its caller."""

    mark: str  # In the environment of its processes.
    run: str
    provider: str
    folder: Path  # Where the provider's session files are.
    cap: Usage
    session: str | None = None
    before: Usage = Usage()  # What the conversation's file held when the call began.
    booked: Usage = Usage()

    def used_by(self, file: "SessionFile") -> Usage:
        """This call's part of what the file holds."""
        own = less(file.read(), self.before)
        has_cost = own.cost_usd and own.cost_usd > 0 and not file.lacks_cost
        return own if has_cost else replace(own, cost_usd=None)

    def lacks_capped_figure(self) -> bool:
        return bool((self.cap.tokens and not self.booked.tokens) or (self.cap.cost_usd and not self.booked.cost_usd))


class Ledger(Struct):
    used: dict[str, Usage] = {}  # By the name of the run for which the calls were made.
    granted: dict[str, float] = {}  # The dollars that each call under way may still spend, by the same names.
    limits: dict[str, Limit] = {}  # By `PROVIDER` or `PROVIDER:MODEL`.
    calls: dict[str, OpenCall] = {}  # By their marks.
    presumed: Usage = Usage()  # For calls whose usage could not be learnt. It counts towards caps, and is never shown.

    @property
    def charged(self) -> Usage:
        return total([*self.used.values(), self.presumed])

    def add(self, run: str, usage: Usage) -> None:
        self.used[run] = total([self.used.get(run, Usage()), usage])

    def book(self, call: OpenCall) -> None:
        self.add(call.run, less(call.booked, self.calls.get(call.mark, call).booked))
        self.calls[call.mark] = call

    def close(self, call: OpenCall, *, did_work: bool) -> None:
        self.book(call)
        del self.calls[call.mark]
        if did_work and call.lacks_capped_figure():
            self.presume(call.cap)

    def presume(self, cap: Usage) -> None:
        """Unknown usage is not free. It takes all that is left, so only a higher cap lets the work go on."""
        charged = self.charged
        tokens = max(0, cap.tokens - charged.tokens)
        cost = cap.cost_usd and max(0.0, cap.cost_usd - (charged.cost_usd or 0) + _ROUNDING_USD)
        self.presumed = total([self.presumed, Usage(input_tokens=tokens, cost_usd=cost)])


class _Sharing(Struct):
    """The part of a `Turn` that matters here."""

    account: str | None = None


class Account:
    """The ledger, as one run uses it."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.holder = _holder(record)

    def read(self) -> Ledger:
        return self.holder.get(_DOCUMENT, Ledger) or self._opening_balance()

    def spent(self) -> Usage:
        return total(self.read().used.values())

    def spent_on_run(self) -> Usage:
        """By this run, the attempts before it, and their passes and judges."""
        used = self.read().used
        return total(used.get(each.name) or each.stored().usage for each in self.record.attempts())

    def cap_reached(self, caps: "Caps") -> str | None:
        """Why no further call may start."""
        return self.used_up(caps) or self.overdue(caps)

    def used_up(self, caps: "Caps") -> str | None:
        """The same, for cost and tokens alone."""
        if not caps.limits_usage:
            return None
        ledger = self.close_abandoned_calls()
        if reached := caps.reached(total(ledger.used.values())):
            return reached
        reached = caps.reached(ledger.charged)
        return reached and f"{reached}: {_UNKNOWN}"

    def overdue(self, caps: "Caps") -> str | None:
        """The deadline binds unattended work, and not a judge that a person asks for afterwards."""
        passed = caps.overdue(time.time())
        return passed if passed and self.record.is_live() else None

    def add(self, usage: Usage) -> None:
        with self.changing() as ledger:
            ledger.add(self.record.name, usage)

    def presume(self, caps: "Caps") -> None:
        with self.changing() as ledger:
            ledger.presume(caps.as_usage)

    @contextmanager
    def calling(self, call: OpenCall) -> Iterator[None]:
        """The block makes the call, and closes it. If it gets no further, the call is ended and closed for it."""
        closer = [sys.executable, "-P", "-m", __name__, str(self.record.store.home), self.record.name, call.mark]
        with processes.if_cut_short(closer), files.locked(self._lock_of(call)):
            with self.changing() as ledger:
                ledger.book(call)
            yield
            self._lock_of(call).unlink()

    def close_abandoned_calls(self) -> Ledger:
        """Ends and counts the calls whose callers have died."""
        ledger = self.read()
        if not self._abandoned(ledger):
            return ledger
        with self.changing() as ledger:
            for call in self._abandoned(ledger):
                _close_abandoned(ledger, call)
                self._lock_of(call).unlink(missing_ok=True)
        return ledger

    def _abandoned(self, ledger: Ledger) -> list[OpenCall]:
        return [call for call in ledger.calls.values() if not files.is_locked(self._lock_of(call))]

    def _lock_of(self, call: OpenCall) -> Path:
        return self.holder.folder / f"call-{call.mark}.lock"

    @contextmanager
    def grant(self, cap_usd: float | None) -> Iterator[float | None]:
        """Sets dollars aside for one call, so that calls at the same time cannot each spend all that is left."""
        if cap_usd is None:
            yield None
            return
        with self.changing() as ledger:
            ledger.granted[self.record.name] = amount = self._share(ledger, cap_usd)
        try:
            yield amount
        finally:
            with self.changing() as ledger:
                ledger.granted.pop(self.record.name, None)

    def _share(self, ledger: Ledger, cap_usd: float) -> float:
        """A task of a batch gets a part of what is free, and comes back for more. It gets 0 if it has to wait."""
        left = max(0.0, cap_usd - (ledger.charged.cost_usd or 0))
        if not self._is_shared():
            return left
        others = (name for name in ledger.granted if name != self.record.name and self._is_live(name))
        promised = sum(ledger.granted[name] for name in others)
        free, smallest = left - promised, cap_usd * _SMALLEST_SHARE
        if free >= smallest:
            return max(free * _SHARE_OF_FREE, smallest)
        return 0.0 if promised else left

    def note_limit(self, provider: str, failure: Failure) -> None:
        with self.changing() as ledger:
            ledger.limits[provider] = Limit(failure, time.time())

    def last_limit_on(self, provider: str, caps: "Caps") -> Failure | None:
        """A limit from before a person last continued the work is forgotten, since they may have lifted it."""
        limit = self.read().limits.get(provider)
        return limit.failure if limit and limit.met_at >= caps.started_at else None

    def limit_on(self, provider: str, caps: "Caps") -> Failure | None:
        """The usage limit that still holds."""
        limit = self.last_limit_on(provider, caps)
        has_reset = limit and limit.resets_at and limit.resets_at <= time.time()
        return None if has_reset else limit

    @contextmanager
    def changing(self) -> Iterator[Ledger]:
        with files.locked(self.holder.folder / "spending.lock"):
            ledger = self.read()
            yield ledger
            self.holder.write(_DOCUMENT, ledger)

    def _opening_balance(self) -> Ledger:
        """Runs that were saved before there were ledgers hold their usage themselves."""
        records = self.holder.members() or self.record.attempts()
        return Ledger(used={each.name: each.stored().usage for each in records if each.stored().kind != "batch"})

    def _is_live(self, name: str) -> bool:
        return self.record.store.record(name).is_live()

    def _is_shared(self) -> bool:
        return self.holder.name != self.record.attempts()[0].name


def _close_abandoned(ledger: Ledger, call: OpenCall) -> None:
    _end_processes(call.mark)  # Some CLIs would work on without a reader, and claude saves its cost as it ends.
    reader = providers.find(call.provider, {}).session_file if call.provider in providers.BUILT_IN else None
    did_work = call.session is not None
    if reader and call.session:
        file = reader(call.folder, call.session)
        file.search(call.session)
        call = replace(call, booked=greater(call.booked, call.used_by(file)))
        did_work = not file.is_found
    ledger.close(call, did_work=did_work or call.booked.tokens > 0)


def _end_processes(mark: str) -> None:
    processes.end(lambda: processes.marked(mark))


def spent(record: Record) -> Usage:
    return Account(record).spent()


def cap_reached(record: Record, caps: "Caps") -> str | None:
    return Account(record).cap_reached(caps)


def waiting_until(record: Record) -> float | None:
    """When a run that is waiting for a usage limit to reset will go on."""
    try:
        return record.get(WAITING, float) if record.is_live() else None
    except InputError:  # The wait ended while the document was being read.
        return None


def owner_of(record: Record) -> str | None:
    """The batch, or the run with several candidates, that this run is a part of."""
    turn = record.get("turn", _Sharing)
    return (turn and turn.account) or record.stored().batch


def _holder(record: Record) -> Record:
    """The record that keeps the ledger: that of the batch, if there is one, else that of the first attempt."""
    owner = owner_of(record)
    return (record.store.record(owner) if owner else record).attempts()[0]


if __name__ == "__main__":
    home, name, mark = sys.argv[1:]
    _end_processes(mark)  # This comes first, since the record may be gone.
    Account(Store(Path(home)).record(name)).close_abandoned_calls()
