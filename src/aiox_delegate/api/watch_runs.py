"""What each run and batch task is doing now, for a screen that asks every second."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from aiox_delegate.api import run_status
from aiox_delegate.api.read_logs import LogView
from aiox_delegate.batch import batch_branch
from aiox_delegate.model.caps import Caps
from aiox_delegate.model.errors import AioxError
from aiox_delegate.model.execution import Usage, total
from aiox_delegate.model.run import Run
from aiox_delegate.providers import spending
from aiox_delegate.store.records import Record, Store
from aiox_delegate.tree import observe

_TAIL_BYTES = 16_000
_MOST_RECORDS = 500
_ASK_AGAIN_SECONDS = 10  # Git, and not only the records, tells where a batch stands.
_BY_VERDICT = {
    "pass": "it passed: accept it",
    "needs-review": "settle what is open",
    "fail": "it failed: iterate or reject",
    None: "review it",
}


class RunRow(Struct, frozen=True, kw_only=True):
    name: str
    status: str
    doing: str = ""
    attempt: int | None = None
    seconds: float | None = None
    used: Usage = Usage()
    caps: Caps = Caps()
    needs_a_person: bool = False
    tasks: tuple["RunRow", ...] = ()


class _Capped(Struct):
    """The one field of a job that is needed here."""

    caps: Caps = Caps()


class _Known(Struct):
    """What was read of one record. It holds for as long as the record's folder is unchanged."""

    stamp: int
    run: Run
    owner: str | None
    caps: Caps
    row: RunRow | None = None
    made_at: float = 0.0


class Watcher:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._known: dict[str, _Known] = {}
        self._activity: dict[str, tuple[LogView, int, str]] = {}  # By run: its log, that log's size, its last line.

    def rows(self, only: str | None = None) -> list[RunRow]:
        """What runs comes first, then what waits for a person, then the rest, each newest first."""
        rows = []
        for name in self._refreshed():
            known = self._known[name]
            is_current = known.owner is None and (known.run.next is None or known.run.is_best_of)
            if is_current and only in (None, name):
                with suppress(AioxError, OSError):  # A record may be collected while it is read.
                    rows.append(self._row(known))
        return sorted(rows, key=lambda row: (row.status not in ("running", "waiting"), not row.needs_a_person))

    def _refreshed(self) -> list[str]:
        names = []
        for name in self._store.names()[:_MOST_RECORDS]:
            with suppress(AioxError, OSError):
                self._refresh(self._store.record(name))
                names.append(name)
        return names

    def _refresh(self, record: Record) -> None:
        stamp = os.stat(record.folder).st_mtime_ns  # Each document is written by a rename, which changes this.
        known = self._known.get(record.name)
        if known and known.stamp == stamp and (known.run.status != "running" or record.is_live()):
            return
        run, owner = record.load(), spending.owner_of(record)
        caps = (record.job.part(_Capped) or _Capped()).caps
        self._known[record.name] = _Known(stamp, run, owner, caps)
        if owner in self._known:
            self._known[owner].row = None

    def _row(self, known: _Known) -> RunRow:
        record = self._store.record(known.run.name)
        if known.row is None or time.monotonic() - known.made_at > _ASK_AGAIN_SECONDS:
            known.row, known.made_at = self._slow_part(record, known), time.monotonic()
        tasks = tuple(self._with_activity(task, self._run_of(record, task)) for task in known.row.tasks)
        return replace(self._with_activity(known.row, known.run), tasks=tasks)

    def _slow_part(self, record: Record, known: _Known) -> RunRow:
        run = known.run
        members = self._members(record)
        shown = record.latest().load() if run.has_winner else run
        is_undecided = shown.status != "running" and shown.decision is None and not run.reviews_a_branch
        needs_a_person = is_undecided and not observe.is_displaced(record, shown)
        return RunRow(
            name=run.slug,
            status=shown.decision or shown.status,
            doing=_what_is_left(shown) if needs_a_person else "",
            attempt=run.attempt if run.has_executor else None,
            used=spending.spent(record),
            caps=members[0].caps if members else known.caps,
            needs_a_person=needs_a_person,
            tasks=tuple(self._tasks(record, run, members)) if shown.decision is None else (),
        )

    def _members(self, record: Record) -> list[_Known]:
        """The attempts at a batch's tasks, or at a best-of run's candidates, newest first."""
        if self._known[record.name].run.has_executor:
            return []
        members = [known for known in self._known.values() if known.owner == record.name]
        return sorted(members, key=lambda known: -known.run.created_ns)

    def _tasks(self, record: Record, run: Run, members: list[_Known]) -> Iterator[RunRow]:
        if not run.is_batch:
            for member in (each.run for each in members if each.run.next is None):
                yield RunRow(name=member.name, status=member.status, attempt=member.attempt, used=member.usage)
            return
        for state in batch_branch.states(record):
            yield RunRow(
                name=state.id,
                status=state.status,
                doing=state.reason or "",
                attempt=state.run.attempt if state.run else None,
                used=total(each.run.usage for each in members if each.run.task_id == state.id),
                needs_a_person=state.status == "blocked",
            )

    def _run_of(self, record: Record, task: RunRow) -> Run | None:
        for member in self._members(record):
            if task.name in (member.run.task_id, member.run.name):
                return member.run
        return None

    def _with_activity(self, row: RunRow, run: Run | None) -> RunRow:
        if run is None:
            return row
        row = replace(row, seconds=run_status.seconds(run))
        if run.status != "running" or not run.has_executor:
            return row
        record = self._store.record(run.name)
        resumes_at = spending.waiting_until(record) if record.waiting_until.exists() else None
        if resumes_at:
            clock = time.strftime("%H:%M", time.localtime(resumes_at))
            return replace(row, status="waiting", doing=f"a usage limit resets at {clock}")
        return replace(row, doing="being reviewed" if record.end.exists() else self._last_line(record))

    def _last_line(self, record: Record) -> str:
        view, size, line = self._activity.get(record.name) or (LogView(record), 0, "starting")
        current_size = view.path.stat().st_size
        if current_size > size:
            new_bytes = current_size - size + 1  # With the line feed before them, which shows that a line starts.
            line = "".join(view.tail(1, min(new_bytes, _TAIL_BYTES))).strip() or line
        self._activity[record.name] = (view, current_size, line)
        return line


def _what_is_left(run: Run) -> str:
    if run.status != "completed":
        return run.reason or _BY_VERDICT["fail"]
    return _BY_VERDICT[run.verdict]
