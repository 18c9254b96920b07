"""A provider at its usage limit: who takes over, or how long the run waits."""

import time
from contextlib import suppress

from aiox_delegate.attempt import carry_work
from aiox_delegate.calls import describe_call
from aiox_delegate.calls.spending import WAITING, Account
from aiox_delegate.changes import ignored_data, protected_files
from aiox_delegate.model.config import seconds
from aiox_delegate.model.errors import ProviderMissingError
from aiox_delegate.model.execution import Failure, Report
from aiox_delegate.model.job import Job, Turn
from aiox_delegate.model.run import Run
from aiox_delegate.process import atomic_files
from aiox_delegate.process.supervise_process import Supervision
from aiox_delegate.store import run_dir
from aiox_delegate.store.records import Record

_MOST_FRUITLESS_WAITS = 8
_MOST_TURNS = 3  # How often the work may come to one provider.
_FIRST_PAUSE = 1.0
_TICK_SECONDS = 0.1


class UsageLimits:
    def __init__(self, record: Record, run: Run, job: Job, turn: Turn) -> None:
        self.record, self.run, self.job, self.turn = record, run, job, turn
        self.account = Account(record)
        self._fruitless_waits = 0

    def successor(self) -> str | None:
        """A fallback that has not had its turn, else the provider whose limit resets first, if that is another."""
        others = self._installed_others()
        for name in others:
            if name not in self.turn.providers_tried and not self._limit_on(name):
                return name
        resets = {name: self._ready_at(name) for name in (self.run.provider, *others)}
        in_time = {name: moment for name, moment in resets.items() if moment and self._may_wait_until(moment)}
        first = min(in_time, key=in_time.__getitem__, default=None)
        return None if first == self.run.provider else first

    def wait_out(self, report: Report) -> bool:
        """Waits for the limit in `report` to reset, unless it is too far off or another provider can go on sooner."""
        failure = report.failure
        if failure is None or failure.resets_at is None:
            return False
        if failure.kind == "quota" and self.successor():
            return False
        self._fruitless_waits = 0 if report.progressed else self._fruitless_waits + 1
        # A reset that is given to the minute may come up to a minute late, so each further pause is longer.
        moment = max(failure.resets_at, time.time() + _FIRST_PAUSE * 2**self._fruitless_waits)
        if self._fruitless_waits > _MOST_FRUITLESS_WAITS or not self._may_wait_until(moment):
            return False
        if self.account.used_up(self.job.caps):
            return True  # The next call is refused in any case, and need not wait for that.
        said = f"{self.run.provider} is at its usage limit: waiting until {atomic_files.at(moment)}"
        run_dir.note_decision(self.record, self.run, said)
        carry_work.over_a_wait(self.record, self.run, self.job, lambda: self._sleep_until(moment))
        protected_files.note(self.record, self.run, self.job)
        ignored_data.hold(self.record, self.run)
        return not Supervision.cancelled

    def _sleep_until(self, moment: float) -> None:
        """By the wall clock, since a timer stands still while the machine sleeps."""
        self.record.write(WAITING, moment)
        try:
            while time.time() < moment and not Supervision.cancelled:
                time.sleep(_TICK_SECONDS)
        finally:
            self.record.discard(WAITING)

    def _may_wait_until(self, moment: float) -> bool:
        is_unattended = self.turn.last_attempt is not None or self.run.batch or self.turn.account
        longest = seconds(self.job.config.external_executors.max_wait, "external_executors.max_wait")
        deadline = self.job.caps.ends_at
        return bool(is_unattended) and moment - time.time() <= longest and (deadline is None or moment < deadline)

    def _installed_others(self) -> list[str]:
        found = []
        for name in dict.fromkeys((*self.job.config.external_executors.fallback, *self.turn.providers_tried)):
            if name != self.run.provider and self.turn.providers_tried.count(name) < _MOST_TURNS:
                with suppress(ProviderMissingError):
                    describe_call.executable(describe_call.usable(name, self.job), self.run.checkout / self.job.project)
                    found.append(name)
        return found

    def _limit_on(self, name: str) -> Failure | None:
        return self.account.limit_on(self._choice(name), self.job.caps)

    def _ready_at(self, name: str) -> float | None:
        """None if that is not known, as after a refused login."""
        limit = self.account.last_limit_on(self._choice(name), self.job.caps)
        return limit.resets_at if limit else None

    def _choice(self, name: str) -> str:
        """`PROVIDER[:MODEL]`, as the ledger knows it."""
        if name == self.run.provider:
            return describe_call.with_model(name, self.run, self.job)
        model = self.turn.models.get(name)
        return f"{name}:{model}" if model else name
