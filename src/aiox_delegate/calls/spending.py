"""The ledger of a run or a batch: what its calls have used, and which providers are at a usage limit.

One ledger serves all attempts, passes and judges of a run, and all tasks or candidates of a batch.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec import Struct

from aiox_delegate.model.errors import InputError
from aiox_delegate.model.execution import Failure, Usage, total
from aiox_delegate.process import atomic_files
from aiox_delegate.store.records import Record

if TYPE_CHECKING:  # Start-up: `status` reads the ledger, and needs no job.
    from aiox_delegate.model.caps import Caps

WAITING = "waiting"
_DOCUMENT = "spending"
_SHARE_OF_FREE = 0.25
_SMALLEST_SHARE = 0.05  # Of the cap. A call with less would be interrupted before it got anywhere.


class Limit(Struct, frozen=True):
    failure: Failure
    met_at: float


class Ledger(Struct):
    used: dict[str, Usage] = {}  # By the name of the run for which the calls were made.
    granted: dict[str, float] = {}  # The dollars that each call under way may still spend, by the same names.
    limits: dict[str, Limit] = {}  # By `PROVIDER` or `PROVIDER:MODEL`.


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
        reached = caps.reached(self.spent()) if caps.limits_usage else None
        return reached or self.overdue(caps)

    def overdue(self, caps: "Caps") -> str | None:
        """The deadline binds unattended work, and not a judge that a person asks for afterwards."""
        passed = caps.overdue(time.time())
        return passed if passed and self.record.is_live() else None

    def add(self, usage: Usage) -> None:
        if usage == Usage():
            return
        name = self.record.name
        with self._changing() as ledger:
            ledger.used[name] = total([ledger.used.get(name, Usage()), usage])

    @contextmanager
    def grant(self, cap_usd: float | None) -> Iterator[float | None]:
        """Sets dollars aside for one call, so that calls at the same time cannot each spend all that is left."""
        if cap_usd is None:
            yield None
            return
        with self._changing() as ledger:
            ledger.granted[self.record.name] = amount = self._share(ledger, cap_usd)
        try:
            yield amount
        finally:
            with self._changing() as ledger:
                ledger.granted.pop(self.record.name, None)

    def _share(self, ledger: Ledger, cap_usd: float) -> float:
        """A task of a batch gets a part of what is free, and comes back for more. It gets 0 if it has to wait."""
        left = max(0.0, cap_usd - (total(ledger.used.values()).cost_usd or 0))
        if not self._is_shared():
            return left
        others = (name for name in ledger.granted if name != self.record.name and self._is_live(name))
        promised = sum(ledger.granted[name] for name in others)
        free, smallest = left - promised, cap_usd * _SMALLEST_SHARE
        if free >= smallest:
            return max(free * _SHARE_OF_FREE, smallest)
        return 0.0 if promised else left

    def note_limit(self, provider: str, failure: Failure) -> None:
        with self._changing() as ledger:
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
    def _changing(self) -> Iterator[Ledger]:
        with atomic_files.locked(self.holder.folder / "spending.lock"):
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
