"""The ledger of a run or a batch: what its calls have used, and which providers are at a usage limit.

One ledger serves all attempts, passes and judges of a run, and all tasks or candidates of a batch. A call is on it
before it starts, so that it can still be ended and counted if its caller is killed.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from aiox_delegate import providers
from aiox_delegate.model.caps import Caps, Ledger, Limit, OpenCall
from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Failure, Usage, greater, less, total
from aiox_delegate.providers.transcript import SessionFile
from aiox_delegate.store.records import Record, Store
from aiox_delegate.system import files, processes

_SHARE_OF_FREE = 0.25
_SMALLEST_SHARE = 0.05  # Of the cap. A call with less would be interrupted before it got anywhere.
_UNKNOWN = "the usage of a call could not be learnt, so it counts as all that its cap had left"


def used_by(call: OpenCall, file: SessionFile) -> Usage:
    """This call's part of what the file holds."""
    own = less(file.read(), call.before)
    has_cost = own.cost_usd and own.cost_usd > 0 and not file.lacks_cost
    return own if has_cost else replace(own, cost_usd=None)


class Account:
    """The ledger, as one run uses it."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.holder = _holder(record)

    def read(self) -> Ledger:
        return self.holder.spending.get() or self._opening_balance()

    def spent(self) -> Usage:
        return total(self.read().used.values())

    def spent_on_run(self) -> Usage:
        """By this run, the attempts before it, and their passes and judges."""
        used = self.read().used
        return total(used.get(each.name) or each.stored().usage for each in self.record.attempts())

    def cap_reached(self, caps: Caps) -> str | None:
        """Why no further call may start."""
        return self.used_up(caps) or self.overdue(caps)

    def used_up(self, caps: Caps) -> str | None:
        """The same, for cost and tokens alone."""
        if not caps.limits_usage:
            return None
        ledger = self.close_abandoned_calls()
        if reached := caps.reached(total(ledger.used.values())):
            return reached
        reached = caps.reached(ledger.charged)
        return reached and f"{reached}: {_UNKNOWN}"

    def overdue(self, caps: Caps) -> str | None:
        """The deadline binds unattended work, and not a judge that a person asks for afterwards."""
        passed = caps.overdue(time.time())
        return passed if passed and self.record.is_live() else None

    def add(self, usage: Usage) -> None:
        with self.changing() as ledger:
            ledger.add(self.record.name, usage)

    def presume(self, caps: Caps) -> None:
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

    def last_limit_on(self, provider: str, caps: Caps) -> Failure | None:
        """A limit from before a person last continued the work is forgotten, since they may have lifted it."""
        limit = self.read().limits.get(provider)
        return limit.failure if limit and limit.met_at >= caps.started_at else None

    def limit_on(self, provider: str, caps: Caps) -> Failure | None:
        """The usage limit that still holds."""
        limit = self.last_limit_on(provider, caps)
        has_reset = limit and limit.resets_at and limit.resets_at <= time.time()
        return None if has_reset else limit

    @contextmanager
    def changing(self) -> Iterator[Ledger]:
        with files.locked(self.holder.folder / "spending.lock"):
            ledger = self.read()
            yield ledger
            self.holder.spending.write(ledger)

    def _opening_balance(self) -> Ledger:
        """Runs that were saved before there were ledgers hold their usage themselves."""
        records = self.holder.members() or self.record.attempts()
        return Ledger(used={each.name: each.stored().usage for each in records if not each.stored().is_batch})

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
        call = replace(call, booked=greater(call.booked, used_by(call, file)))
        did_work = not file.is_found
    ledger.close(call, did_work=did_work or call.booked.tokens > 0)


def _end_processes(mark: str) -> None:
    processes.end(lambda: processes.marked(mark))


def spent(record: Record) -> Usage:
    return Account(record).spent()


def cap_reached(record: Record, caps: Caps) -> str | None:
    return Account(record).cap_reached(caps)


def waiting_until(record: Record) -> float | None:
    """When a run that is waiting for a usage limit to reset will go on."""
    try:
        return record.waiting_until.get() if record.is_live() else None
    except InputError:  # The wait ended while the document was being read.
        return None


def owner_of(record: Record) -> str | None:
    """The batch, or the run with several candidates, that this run is a part of."""
    turn = record.turn.get()
    return (turn and turn.account) or record.stored().batch


def _holder(record: Record) -> Record:
    """The record that keeps the ledger: that of the batch, if there is one, else that of the first attempt."""
    owner = owner_of(record)
    return (record.store.record(owner) if owner else record).attempts()[0]


if __name__ == "__main__":
    home, name, mark = sys.argv[1:]
    _end_processes(mark)  # This comes first, since the record may be gone.
    Account(Store(Path(home)).record(name)).close_abandoned_calls()
