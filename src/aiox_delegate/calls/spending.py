"""The ledger of a run or a batch: what its calls have used, and which providers are at a usage limit.

One ledger serves all attempts, passes and judges of a run, and all tasks or candidates of a batch.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from aiox_delegate.model.caps import Caps
from aiox_delegate.model.execution import Failure, Usage, total
from aiox_delegate.model.job import Turn
from aiox_delegate.process import atomic_files
from aiox_delegate.store.records import Record

_DOCUMENT = "spending"


class Limit(Struct, frozen=True):
    failure: Failure
    met_at: float


class Ledger(Struct):
    used: dict[str, Usage] = {}  # By the name of the run for which the calls were made.
    granted: dict[str, float] = {}  # The dollars that each call under way may still spend, by the same names.
    limits: dict[str, Limit] = {}  # By `PROVIDER` or `PROVIDER:MODEL`.


class Account:
    """The ledger, as one run uses it."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.holder = _holder(record)

    def read(self) -> Ledger:
        return self.holder.get(_DOCUMENT, Ledger) or self._opening_balance()

    def spent(self) -> Usage:
        return total(self.read().used.values())

    def cap_reached(self, caps: Caps) -> str | None:
        """Why no further call may start. The deadline binds unattended work, not a judge that is asked for later."""
        overdue = caps.overdue(time.time())
        if overdue and self.record.is_live():
            return overdue
        return caps.reached(self.spent()) if caps.limits_usage else None

    def add(self, usage: Usage) -> None:
        name = self.record.name
        with self._changing() as ledger:
            ledger.used[name] = total([ledger.used.get(name, Usage()), usage])

    def grant(self, cap_usd: float) -> float:
        """Sets dollars aside for one call, so that calls at the same time cannot each spend all that is left.

        A call in a batch gets half of what is free. It comes back for more if that was too little.
        """
        with self._changing() as ledger:
            ledger.granted.pop(self.record.name, None)
            promised = sum(amount for name, amount in ledger.granted.items() if self._is_live(name))
            free = max(0.0, cap_usd - (total(ledger.used.values()).cost_usd or 0) - promised)
            ledger.granted[self.record.name] = free / 2 if self._is_shared() else free
            return ledger.granted[self.record.name]

    def release(self) -> None:
        with self._changing() as ledger:
            ledger.granted.pop(self.record.name, None)

    def note_limit(self, provider: str, failure: Failure) -> None:
        with self._changing() as ledger:
            ledger.limits[provider] = Limit(failure, time.time())

    def limit_on(self, provider: str, caps: Caps) -> Failure | None:
        """The usage limit that still holds. A person who continues the work may have lifted an earlier one."""
        limit = self.read().limits.get(provider)
        if limit is None or limit.met_at < caps.started_at:
            return None
        resets_at = limit.failure.resets_at
        return limit.failure if resets_at is None or resets_at > time.time() else None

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


def cap_reached(record: Record, caps: Caps) -> str | None:
    return Account(record).cap_reached(caps)


def _holder(record: Record) -> Record:
    """The record that keeps the ledger: that of the batch, if there is one, else that of the first attempt."""
    turn = record.get("turn", Turn) or Turn()
    owner = turn.account or record.stored().batch
    return (record.store.record(owner) if owner else record).attempts()[0]
